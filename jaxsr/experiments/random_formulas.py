"""Seeded random formulas with decimal constants, in which every part matters."""

import itertools

import numpy as np
import sympy

from jaxsr.experiments.decimals import count_decimals, scaled_slopes
from jaxsr.experiments.problems import Input, Problem
from jaxsr.expressions.expression import Expression
from jaxsr.expressions.nodes import Apply, Node, Number, Variable, call, evaluate, size, walk

_RANGES = ((0.5, 3.0), (1.0, 5.0), (0.2, 2.0), (1.0, 10.0), (-2.0, 2.0))
_BINARY = {"add": 0.3, "sub": 0.15, "mul": 0.35, "div": 0.2}
_UNARY = ("exp", "log", "sqrt", "pow", "square", "sin", "cos", "tanh")
_ROWS = 512


def random_problem(seed: int) -> Problem:
    """A formula of 1 to 4 variables, 1 to 5 decimals and 7 to 24 nodes.

    The number of variables and the size are drawn first, so that rejecting unsound formulas does
    not favour the small ones. Odd seeds are held out.
    """
    rng = np.random.default_rng(seed)
    columns = int(rng.integers(1, 5))
    smallest = int(rng.integers(5 + 2 * columns, 14 + 2 * columns))
    inputs = tuple(
        Input(f"x{column}", *_RANGES[rng.integers(len(_RANGES))]) for column in range(columns)
    )
    corners = list(itertools.product(*((variable.low, variable.high) for variable in inputs)))
    X = np.vstack([np.column_stack([variable.draw(rng, _ROWS) for variable in inputs]), corners])
    while True:
        root = _grow(rng, smallest, columns)
        if smallest <= size(root) <= smallest + 3 and _is_sound(root, X):
            formula = str(Expression(root, tuple(variable.name for variable in inputs)))
            return Problem(f"random-{seed}", formula, inputs, held_out=seed % 2 == 1)


def _grow(rng: np.random.Generator, nodes: int, columns: int) -> Node:
    """A tree of about `nodes` nodes."""
    if nodes <= 1:
        return Variable(int(rng.integers(columns)))
    kind = rng.random()
    if nodes == 2 or kind < 0.25:
        name = _UNARY[rng.integers(len(_UNARY))]
        argument = _grow(rng, nodes - 1, columns)
        if name == "pow":
            return call(name, argument, _decimal(rng, 0.3, 3.0))
        return call(name, argument)
    name = str(rng.choice(list(_BINARY), p=list(_BINARY.values())))
    if kind < 0.65:
        return call(name, _decimal(rng, 0.2, 8.0), _grow(rng, nodes - 2, columns))
    left = int(rng.integers(1, nodes - 1))
    return call(name, _grow(rng, left, columns), _grow(rng, nodes - 1 - left, columns))


def _decimal(rng: np.random.Generator, low: float, high: float) -> Number:
    """A log-uniform number with two decimal places that is not close to a multiple of 1/2."""
    while True:
        value = round(float(np.exp(rng.uniform(np.log(low), np.log(high)))), 2)
        if abs(2 * value - round(2 * value)) > 0.1:
            return Number(value)


def _is_sound(root: Node, X: np.ndarray) -> bool:
    used = [node.column for node in walk(root) if isinstance(node, Variable)]
    if len(set(used)) < X.shape[1] or not 1 <= count_decimals(root) <= 5:
        return False
    operations = [node for node in walk(root) if isinstance(node, Apply)]
    with np.errstate(all="ignore"):
        return (
            not any(_is_roundabout(node) for node in operations)
            and all(_is_tame(node, X) for node in operations)
            and _every_part_matters(root, X)
            and _decimals_are_independent(root, X)
            and not _cancels(root, X.shape[1], len(used))
        )


def _values(node: Node, X: np.ndarray) -> np.ndarray:
    return np.broadcast_to(evaluate(node, list(X.T), np), len(X))


def _is_roundabout(node: Apply) -> bool:
    """Whether a function is applied straight to another, as in log(exp(x)) or sqrt(x**1.3)."""
    inner = node.arguments[0]
    return node.name in _UNARY and isinstance(inner, Apply) and inner.name in _UNARY


def _is_tame(node: Apply, X: np.ndarray) -> bool:
    """Whether the operation stays clear of poles, domain edges, overflow and fast oscillation."""
    first, last = _values(node.arguments[0], X), _values(node.arguments[-1], X)
    match node.name:
        case "div":
            return bool(last.min() > 0.1 or last.max() < -0.1)
        case "log" | "sqrt" | "pow":
            return bool(first.min() > 0.1)
        case "exp" | "tanh":
            return bool(np.abs(first).max() < 6)
        case "sin" | "cos":
            return bool(1 < np.ptp(first) < 15)
    return True


def _every_part_matters(root: Node, X: np.ndarray) -> bool:
    """Whether every subtree varies, and freezing it would change y by 2% of its spread or more."""
    y = _values(root, X)
    for part in walk(root):
        if isinstance(part, Number):
            continue
        values = _values(part, X)
        if not values.std() > 0.02 * np.abs(values).mean():
            return False
        frozen = _values(_replace(root, part, Number(float(values.mean()))), X)
        if (frozen - y).std() < 0.02 * y.std():
            return False
    return True


def _replace(node: Node, old: Node, new: Node) -> Node:
    if node is old:
        return new
    if isinstance(node, Apply):
        return Apply(node.name, tuple(_replace(argument, old, new) for argument in node.arguments))
    return node


def _decimals_are_independent(root: Node, X: np.ndarray) -> bool:
    """Whether every change of the decimals shows in y, so that none can make up for another."""
    slopes = scaled_slopes(root, np.ones(count_decimals(root)), X)
    weakest = np.linalg.svd(slopes, compute_uv=False)[-1] / np.sqrt(len(X))
    return bool(weakest > 0.01 * _values(root, X).std())


def _cancels(root: Node, columns: int, variables: int) -> bool:
    """Whether SymPy merges some of the `variables` on sight, as in x*y/x or x + 1.3*x."""
    form = Expression(root, tuple(f"x{column}" for column in range(columns))).sympy()
    return sum(part.is_Symbol for part in sympy.preorder_traversal(form)) < variables
