"""The estimators that a sweep file may name. A file cannot import anything else."""

import importlib
from collections.abc import Mapping
from typing import Any

from jaxsr.estimators.parameters import from_table
from jaxsr.hints import refuse_unknown

ESTIMATORS = {
    "symbolic": ("jaxsr", "SymbolicRegressor"),
    "ffx": ("jaxsr", "FFXRegressor"),
    "implicit": ("jaxsr", "ImplicitRegressor"),
    "paper": ("jaxsr.experiments.paper_protocol", "PaperProtocol"),
    "operon": ("jaxsr.experiments.operon", "Operon"),
    "linear": ("jaxsr.experiments.linear", "Linear"),
}


def estimator_class(name: str) -> Any:
    refuse_unknown([name], list(ESTIMATORS), "estimator")
    module, attribute = ESTIMATORS[name]
    return getattr(importlib.import_module(module), attribute)


def build(estimator: str, table: Mapping[str, Any], seed: int | None = None) -> Any:
    model = from_table(estimator_class(estimator), table)
    if seed is not None and hasattr(model, "random_state"):
        model.random_state = seed
    return model
