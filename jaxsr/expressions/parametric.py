"""A formula as a function of named constants."""

import itertools
from collections.abc import Callable, Sequence

import numpy as np

from jaxsr.expressions.expression import Expression
from jaxsr.expressions.nodes import Apply, Node, Number, Variable, call
from jaxsr.expressions.polish.least_squares import Tape
from jaxsr.expressions.printing import as_printed


class Parametric:
    """In `root`, the constants are further columns, after those of the table."""

    def __init__(self, root: Node, columns: Sequence[str], constants: Sequence[str]) -> None:
        self.columns, self.constants = tuple(columns), tuple(constants)
        self.template = Expression(root, (*columns, *constants))

    def filled(self, values: Sequence[float] | np.ndarray, *, freeze_others: bool = False) -> Node:
        width = len(self.columns)

        def fill(leaf: Variable | Number) -> Node:
            if isinstance(leaf, Number):
                return Number(leaf.value, leaf.exact or freeze_others)
            return leaf if leaf.column < width else Number(float(values[leaf.column - width]))

        return _with_leaves(self.template.root, fill)

    def linear(self) -> np.ndarray:
        """Marks constants in which the formula is jointly linear."""
        root, width = self.template.root, len(self.columns)
        chosen: set[int] = set()
        for column in range(width, width + len(self.constants)):
            if _degree(root, chosen | {column}) < 2:
                chosen.add(column)
        return np.array([width + k in chosen for k in range(len(self.constants))], bool)


class Curve:
    """The formula's values and derivatives on fixed rows, in float64."""

    def __init__(self, formula: Parametric, X: np.ndarray) -> None:
        # A tape knows a parameter by the number that stands for it.
        labels = [k + 1.0 for k in range(len(formula.constants))]
        self._tape = Tape(formula.filled(labels, freeze_others=True), labels, list(X.T))
        self._ones = np.ones(len(X))

    def values(self, constants: np.ndarray) -> np.ndarray:
        return self._tape.values(constants) * self._ones

    def jacobian(self, constants: np.ndarray, scale: np.ndarray | float = 1.0) -> np.ndarray:
        """One row for each constant, with each of the table's rows multiplied by `scale`."""
        self._tape.values(constants)
        return self._tape.jacobian(scale * self._ones)


def name_constants(expression: Expression) -> tuple[Parametric, np.ndarray]:
    """Call its fitted constants c0, c1, ... as printed. Those of equal magnitude are one."""
    width = len(expression.names)
    found: dict[float, tuple[Variable, float]] = {}

    def name(leaf: Variable | Number) -> Node:
        if isinstance(leaf, Variable) or leaf.exact:
            return leaf
        column, value = found.setdefault(
            abs(leaf.value), (Variable(width + len(found)), leaf.value)
        )
        return column if value == leaf.value else call("neg", column)

    root, taken = _with_leaves(expression.root, name), set(expression.names)
    unused = (f"c{k}" for k in itertools.count() if f"c{k}" not in taken)
    constants = list(itertools.islice(unused, len(found)))
    return Parametric(root, expression.names, constants), np.array([v for _, v in found.values()])


def _with_leaves(node: Node, replace: Callable[[Variable | Number], Node]) -> Node:
    node = as_printed(node)
    if isinstance(node, Apply):
        return call(node.name, *[_with_leaves(argument, replace) for argument in node.arguments])
    return replace(node)


def _degree(node: Node, columns: set[int]) -> int:
    """As a polynomial in those columns; 2 or more for anything that is not linear."""
    if not isinstance(node, Apply):
        return int(isinstance(node, Variable) and node.column in columns)
    degrees = [_degree(argument, columns) for argument in node.arguments]
    if node.name in ("add", "sub", "neg"):
        return max(degrees)
    if node.name == "mul" or (node.name == "div" and not degrees[1]):
        return sum(degrees)
    return 2 * any(degrees)
