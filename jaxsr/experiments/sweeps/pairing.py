"""Checks that a setting suits a problem, so that a mistake shows before any run."""

import inspect
from typing import Any

from jaxsr.estimators.controls import GuessReader, make_limits
from jaxsr.estimators.regressor import SymbolicRegressor
from jaxsr.experiments.sweeps.cases import Case
from jaxsr.expressions.blueprint import Blueprint
from jaxsr.trees.operators import resolve_operators


def check_pairing(model: Any, case: Case) -> None:
    for argument in case.arguments:
        if argument not in inspect.signature(model.fit).parameters:
            raise ValueError(f"{type(model).__name__} takes no {argument}.")
    if isinstance(model, SymbolicRegressor):
        is_file = case.suite == "data"
        names = case.names if is_file else tuple(f"x{k}" for k in range(len(case.names)))
        operators = resolve_operators(model.operators)
        make_limits(model.max_size, model.constraints, model.units, names)
        template = None if model.template is None else Blueprint(model.template, names, operators)
        GuessReader(names, operators, model.max_size, template).read(model.guesses or ())
