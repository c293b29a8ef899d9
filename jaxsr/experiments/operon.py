"""Operon, set up at its best, as a peer that sweeps can run. It needs the `bench` extra."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any, Self
from unittest.mock import patch

import numpy as np
from joblib import cpu_count

from jaxsr.checks import require_integer
from jaxsr.estimators.formula_model import FormulaModel
from jaxsr.estimators.job import Callback, Report
from jaxsr.estimators.validation import training_data
from jaxsr.expressions.expression import Expression
from jaxsr.expressions.front import Entry, Front
from jaxsr.expressions.nodes import Node, Number, Variable, call
from jaxsr.expressions.parsing import parse
from jaxsr.trees.operators import resolve_operators

# pyoperon 0.6 swaps fmin and fmax in its settings, so asking for either gives Operon both.
_OPERON_NAMES = {"min": "fmin,fmax", "max": "fmin,fmax"}
_OUR_NAMES = {"+": "add", "-": "sub", "*": "mul", "/": "div", "fmin": "min", "fmax": "max"}
_UNLIMITED = 10**15
_NEGLIGIBLE = 1e-6


class Operon(FormulaModel):
    """Its front is its own, with the model that BIC chooses. The operators default to jaxsr's."""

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
        """`callback` gets each generation's front, with the most accurate model as the chosen one.

        It is called after the run, and so costs Operon no time.
        """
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
        with _recorded_generations() as generations:
            peer.fit(X, y)
        seconds, hashes = time.perf_counter() - began, list(peer.variables_)

        def entry(tree: Any, *, is_scaled: bool = True) -> Entry:
            formula = Expression(to_expression(tree, hashes).root, names)
            return _entry(formula if is_scaled else _scaled(formula, X, y), X, y)

        members = (entry(member["tree"]) for member in peer.pareto_front_)
        self.front_ = _front(members, chosen=entry(peer.model_))
        work = int(peer.stats_["evaluation_count"])
        self.report_ = Report(len(y), work, seconds, 0.0, self.random_state, "cpu", "time")
        if callback is not None:
            known: dict[tuple[float, ...], Entry] = {}
            for moment, trees in generations:
                known |= {key: entry(trees[key], is_scaled=False) for key in trees.keys() - known}
                entries = [known[key] for key in trees]
                report = self.report_._replace(evaluations=0, seconds=moment, stopped="running")
                callback(_front(entries, min(entries, key=lambda e: e.loss)), report)
        return self


@contextmanager
def _recorded_generations() -> Iterator[list[tuple[float, dict[tuple[float, ...], Any]]]]:
    """The seconds of search, without those spent here, and the front's trees by their fitness.

    Operon's algorithm can report each generation, but its scikit-learn class does not ask it to.
    """
    from pyoperon import NSGA2Algorithm, Tree, sklearn

    generations: list[tuple[float, dict[tuple[float, ...], Any]]] = []

    class Reporting(NSGA2Algorithm):
        def Run(self, rng: Any, _: None, *rest: Any) -> None:
            began = time.perf_counter()

            def record() -> None:
                nonlocal began
                now = time.perf_counter()
                members = {(m.GetFitness(0), m.GetFitness(1)): m for m in self.BestFront}
                trees: dict[tuple[float, ...], Any] = {
                    key: Tree(member.Genotype.Nodes) for key, member in members.items()
                }
                generations.append((now - began, trees))
                began += time.perf_counter() - now

            super().Run(rng, record, *rest)

    with patch.object(sklearn.op, "NSGA2Algorithm", Reporting):
        yield generations


def _scaled(formula: Expression, X: np.ndarray, y: np.ndarray) -> Expression:
    """With the least-squares scale and offset that Operon adds as it ends, where they matter."""
    with np.errstate(all="ignore"):
        values = formula(X)
        scale = float(np.nan_to_num(np.mean((values - values.mean()) * y) / values.var()))
        offset = float(np.nan_to_num(y.mean() - scale * values.mean()))
    root = formula.root
    if abs(scale - 1) > _NEGLIGIBLE:
        root = call("mul", Number(scale), root)
    if abs(offset) > _NEGLIGIBLE * y.std():
        root = call("add", Number(offset), root)
    return Expression(root, formula.names)


def _entry(formula: Expression, X: np.ndarray, y: np.ndarray) -> Entry:
    with np.errstate(all="ignore"):
        loss = float(np.mean((formula(X) - y) ** 2))
    return Entry(formula, loss if np.isfinite(loss) else np.inf)


def _front(entries: Iterable[Entry], chosen: Entry) -> Front:
    distinct = {entry.expression: entry for entry in (*entries, chosen)}
    ordered = sorted(distinct.values(), key=lambda entry: (entry.size, entry.loss))
    return Front(ordered, ordered.index(chosen))


def merged(formula: Expression) -> Expression:
    """Operon puts a weight on every variable. For a fair size, SymPy merges those that it can."""
    try:
        shorter = parse(str(formula.sympy()), formula.names)
    except ValueError:  # SymPy wrote something such as an imaginary number.
        return formula
    return min(formula, shorter, key=lambda candidate: candidate.size)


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
