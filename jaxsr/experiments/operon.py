"""Operon, set up at its best, as a peer that sweeps can run. It needs the `bench` extra."""

import time
from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any, Self

import numpy as np
from joblib import cpu_count

from jaxsr.estimators.formula_model import FormulaModel
from jaxsr.estimators.job import Callback, Report
from jaxsr.estimators.options import require_integer
from jaxsr.estimators.validation import training_data
from jaxsr.expressions.expression import Expression
from jaxsr.expressions.front import Entry, Front
from jaxsr.expressions.nodes import Node, Number, Variable, call
from jaxsr.trees.operators import resolve_operators

# pyoperon 0.6 swaps fmin and fmax in its settings, so asking for either gives Operon both.
_OPERON_NAMES = {"min": "fmin,fmax", "max": "fmin,fmax"}
_OUR_NAMES = {"+": "add", "-": "sub", "*": "mul", "/": "div", "fmin": "min", "fmax": "max"}
_UNLIMITED = 10**15


class Operon(FormulaModel):
    """Its front is the one model that BIC chooses. The operators default to jaxsr's."""

    def __init__(
        self, *, operators: Sequence[str] | None = None, time_limit: int = 10, random_state: int = 0
    ) -> None:
        self.operators = operators
        self.time_limit = time_limit
        self.random_state = random_state

    def check_options(self) -> None:
        if find_spec("pyoperon") is None:
            raise ValueError("Operon is not installed. Run: pip install pyoperon")
        resolve_operators(self.operators)
        require_integer("For Operon, time_limit", self.time_limit, 1)

    def fit(self, X: Any, y: Any, *, callback: Callback | None = None) -> Self:
        """Operon shows no progress, so `callback` is never called."""
        self.check_options()
        from pyoperon.sklearn import SymbolicRegressor

        X, y, _, names = training_data(self, X, y)
        symbols = [_OPERON_NAMES.get(o.name, o.name) for o in resolve_operators(self.operators)]
        peer = SymbolicRegressor(
            allowed_symbols=",".join([*symbols, "constant", "variable"]),
            optimizer_iterations=5,
            objectives=["r2", "length"],
            model_selection_criterion="bayesian_information_criterion",
            # At their defaults these two end the run before `max_time` does.
            generations=_UNLIMITED,
            max_evaluations=_UNLIMITED,
            max_time=int(self.time_limit),
            n_threads=cpu_count(),
            random_state=self.random_state,
        )
        began = time.perf_counter()
        peer.fit(X, y)
        seconds = time.perf_counter() - began
        best = Expression(to_expression(peer.model_, list(peer.variables_)).root, names)
        with np.errstate(all="ignore"):
            self.front_ = Front([Entry(best, float(np.mean((best(X) - y) ** 2)))], chosen=0)
        work = int(peer.stats_["evaluation_count"])
        self.report_ = Report(len(y), work, seconds, 0.0, self.random_state, "cpu", "time")
        return self


def to_expression(tree: Any, hashes: Sequence[int]) -> Expression:
    """Convert a postfix Operon tree, whose columns have these `hashes`.

    Operon's own text has a fixed number of decimal places, which would lose small constants.
    """
    stack: list[Node] = []
    for node in tree.Nodes:
        if node.IsConstant:
            stack.append(Number(node.Value))
            continue
        part: Node
        if node.IsVariable:
            part = Variable(hashes.index(node.HashValue))
        else:
            name = _OUR_NAMES.get(node.Name, node.Name)
            # Operon stores the first argument last.
            part = call(name, *(stack.pop() for _ in range(node.Arity)))
        stack.append(part if node.Value == 1 else call("mul", Number(node.Value), part))
    return Expression(stack.pop(), [f"x{column}" for column in range(len(hashes))])
