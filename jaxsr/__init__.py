"""Symbolic regression in JAX: from a table to the law behind it."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jaxsr.estimators.ffx.features import FFXFeatures
    from jaxsr.estimators.ffx.regressor import FFXRegressor
    from jaxsr.estimators.formulas.fit import fit_formula
    from jaxsr.estimators.formulas.result import FormulaFit
    from jaxsr.estimators.implicit.regressor import ImplicitRegressor
    from jaxsr.estimators.pure.search import Search
    from jaxsr.estimators.regressor import SymbolicRegressor
    from jaxsr.estimators.storage import load, save
    from jaxsr.estimators.thesis import ThesisOptions
    from jaxsr.expressions.constraints import Constraints
    from jaxsr.expressions.expression import Expression
    from jaxsr.expressions.front import Front
    from jaxsr.expressions.losses import Loss
    from jaxsr.expressions.parsing import parse
    from jaxsr.expressions.units import Units
    from jaxsr.ffx.elastic_net import elastic_net_path
    from jaxsr.ffx.options import FFXOptions
    from jaxsr.tables import ReadOptions, read_table
    from jaxsr.trees.custom import Operator

    __version__: str

__all__ = [
    "Constraints",
    "Expression",
    "FFXFeatures",
    "FFXOptions",
    "FFXRegressor",
    "FormulaFit",
    "Front",
    "ImplicitRegressor",
    "Loss",
    "Operator",
    "ReadOptions",
    "Search",
    "SymbolicRegressor",
    "ThesisOptions",
    "Units",
    "__version__",
    "elastic_net_path",
    "fit_formula",
    "load",
    "parse",
    "read_table",
    "save",
]

# Names are imported on first use: JAX and scikit-learn take seconds to load.
_HOMES = {
    "Constraints": "jaxsr.expressions.constraints",
    "Expression": "jaxsr.expressions.expression",
    "FFXFeatures": "jaxsr.estimators.ffx.features",
    "FFXOptions": "jaxsr.ffx.options",
    "FFXRegressor": "jaxsr.estimators.ffx.regressor",
    "FormulaFit": "jaxsr.estimators.formulas.result",
    "Front": "jaxsr.expressions.front",
    "ImplicitRegressor": "jaxsr.estimators.implicit.regressor",
    "Loss": "jaxsr.expressions.losses",
    "Operator": "jaxsr.trees.custom",
    "ReadOptions": "jaxsr.tables",
    "Search": "jaxsr.estimators.pure.search",
    "SymbolicRegressor": "jaxsr.estimators.regressor",
    "ThesisOptions": "jaxsr.estimators.thesis",
    "Units": "jaxsr.expressions.units",
    "elastic_net_path": "jaxsr.ffx.elastic_net",
    "fit_formula": "jaxsr.estimators.formulas.fit",
    "load": "jaxsr.estimators.storage",
    "parse": "jaxsr.expressions.parsing",
    "read_table": "jaxsr.tables",
    "save": "jaxsr.estimators.storage",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("jaxsr-gp")
    if name not in _HOMES:
        raise AttributeError(f"module 'jaxsr' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
