"""Saving and loading models. A formula is stored as its text, and loading runs no code.

An estimator with more to keep than its front and report has `_fitted_fields()`, which gives them
in the types of JSON, and `_restore(document)`, which checks and sets them.
"""

import math
import numbers
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import NoneType
from typing import Any

import numpy as np

import jaxsr
from jaxsr.estimators.documents import field, read_document, write_document
from jaxsr.estimators.parameters import from_table, plain, to_table
from jaxsr.expressions.expression import Expression
from jaxsr.expressions.front import Entry, Front
from jaxsr.expressions.parsing import parse

# They are imported only where needed: predicting from a file can do without scikit-learn.
_ESTIMATORS = ("SymbolicRegressor", "FFXRegressor", "ImplicitRegressor")


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted estimator or an `Expression` to a JSON file, replacing any there."""
    write_document(Path(path), to_document(model))


def load(path: str | os.PathLike[str]) -> Any:
    """Read what `save` wrote. A truncated, edited or newer file raises `ValueError`."""
    with _reading(path) as document:
        return from_document(document)


def load_expression(path: str | os.PathLike[str]) -> Expression:
    """The saved expression, or the one that a saved regressor chose."""
    with _reading(path) as document:
        if field(document, "kind", str) == "Expression":
            return read_formula(document, document)
        return _front(document).best


@contextmanager
def _reading(path: str | os.PathLike[str]) -> Iterator[dict[str, Any]]:
    file = Path(path)
    try:
        yield read_document(file)
    except (ValueError, TypeError, OverflowError, RecursionError) as error:
        raise ValueError(f"Cannot load {file}: {str(error).rstrip('.')}.") from None


def to_document(model: Any) -> dict[str, Any]:
    """The content of a model's file."""
    if isinstance(model, Expression):
        return {"kind": "Expression", **write_formula(model), **_columns(model)}
    from sklearn.utils.validation import check_is_fitted

    kind = next((base.__name__ for base in type(model).__mro__ if base.__name__ in _ESTIMATORS), "")
    if not kind:
        raise TypeError(
            f"save(model, path) takes an Expression, or a fitted {' or '.join(_ESTIMATORS)}, "
            f"not {type(model).__name__}."
        )
    check_is_fitted(model, "front_")
    parameters = to_table(model)
    if not isinstance(getattr(model, "random_state", None), numbers.Integral | None):
        parameters["random_state"] = model.report_.seed  # what the generator gave
    return {
        "kind": kind,
        "front": [{**write_formula(e), "loss": plain(loss)} for e, loss in model.front_],
        "chosen": model.front_.chosen,
        **_columns(model.front_.best),
        "named": hasattr(model, "feature_names_in_"),
        "parameters": parameters,
        "report": plain(model.report_._asdict()),
        **model._fitted_fields(),
    }


def from_document(document: dict[str, Any]) -> Any:
    """The inverse of `to_document`."""
    if (kind := field(document, "kind", str)) == "Expression":
        return read_formula(document, document)
    if kind not in _ESTIMATORS:
        raise ValueError(f"it holds a {kind!r}, which this jaxsr does not know")
    from jaxsr.estimators.job import Report

    model = from_table(getattr(jaxsr, kind), field(document, "parameters", dict))
    model.front_ = _front(document)
    model.report_ = Report(**field(document, "report", dict))
    model.n_features_in_ = len(model.front_.best.names)
    if field(document, "named", bool):
        model.feature_names_in_ = np.array(model.front_.best.names, dtype=object)
    model._restore(document)
    return model


def write_formula(expression: Expression) -> dict[str, Any]:
    text = str(expression)
    try:
        parse(text, expression.names)
    except ValueError as error:
        raise ValueError(f"Cannot save {text[:200]}, as it would not load. {error}") from None
    return {"formula": text}


def read_formula(record: Any, document: dict[str, Any]) -> Expression:
    """What `write_formula` wrote, over the document's columns."""
    parsed = parse(field(record, "formula", str), field(document, "names", list))
    return Expression(parsed.root, parsed.names, field(document, "ranges", list, NoneType))


def _columns(expression: Expression) -> dict[str, Iterable[Any] | None]:
    return {"names": plain(expression.names), "ranges": plain(expression.ranges)}


def _front(document: dict[str, Any]) -> Front:
    entries = []
    for record in field(document, "front", list):
        loss = field(record, "loss", float, int, NoneType)
        entries.append(Entry(read_formula(record, document), math.inf if loss is None else loss))
    return Front(entries, field(document, "chosen", int))
