"""What the file of an implicit model holds, besides the first front and the report."""

from types import NoneType
from typing import Any

import numpy as np

from jaxsr.estimators.documents import field
from jaxsr.estimators.parameters import plain
from jaxsr.estimators.storage import read_front, write_front
from jaxsr.expressions.front import Front


def written(model: Any) -> dict[str, Any]:
    return {
        "equations": [write_front(front) for front in model.fronts_],
        **{name: plain(getattr(model, name + "_")) for name in ("scales", "groups", "levels")},
    }


def read(document: dict[str, Any]) -> tuple[list[Front], np.ndarray, Any, Any]:
    fronts = [read_front(record, document) for record in field(document, "equations", list)]
    scales = np.array(field(document, "scales", list), float)
    if scales.shape != (len(document["names"]),) or not (scales > 0).all():
        raise ValueError("its field 'scales' must hold a positive number for each column")
    if (groups := field(document, "groups", list, NoneType)) is None:
        return fronts, scales, None, None
    levels = np.array(field(document, "levels", list), float).reshape(len(groups), len(fronts))
    return fronts, scales, np.array(groups), levels
