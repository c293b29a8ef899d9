"""Between formulas and FFX's arrays: the primitives of a table, and its models written out."""

import math
from collections.abc import Iterator, Sequence
from functools import reduce

import numpy as np

from jaxsr.expressions import nodes
from jaxsr.expressions.nodes import Apply, Node, Number, Variable, call
from jaxsr.expressions.polish import algebra
from jaxsr.expressions.polish.constants import Constant
from jaxsr.expressions.polish.traversal import read
from jaxsr.expressions.polish.writing import Writer
from jaxsr.ffx.bases import Atoms, Basis, Rows, is_denominator, without_target
from jaxsr.ffx.models import Model
from jaxsr.ffx.options import FFXOptions
from jaxsr.search.pool import is_offset
from jaxsr.trees.operators import Operator

_MOST_ROWS, _MOST_COLUMNS, _MOST_VALUES = 16_384, 512, 2**24
# Of larger arguments, exponential and periodic functions are spikes and noise.
_LARGEST_ARGUMENT = 30.0
# Longer sums are bracketed in pieces, to stay within the depth that `parse` accepts.
_LONGEST_CHAIN = 100
_NEXT_VALUES = 3
_ZERO, _ONE = Number(0.0, exact=True), Number(1.0, exact=True)


class Library:
    """The primitives that are finite on every row, scaled to at most one on a shuffled sample."""

    def __init__(
        self,
        X: np.ndarray,
        y: np.ndarray,
        weights: np.ndarray | None,
        options: FFXOptions,
        operators: Sequence[Operator],
        extra: Sequence[Node] = (),
    ) -> None:
        names = [operator.name for operator in operators]
        self.writer = Writer([*names, "max"] if options.hinges else names)
        self.options, self._operators = options, operators
        self._primitives: list[Node] = []
        self._scales: list[float] = []
        self._values: list[np.ndarray] = []
        self._written: dict[Basis, Node] = {}
        self.atoms = Atoms()

        per_column = len(options.exponents) + 10 * options.hinges + 1
        room = _MOST_VALUES // (per_column * min(X.shape[1], _MOST_COLUMNS))
        self._sample, weights = _distinct_rows(X, y, weights, min(room, _MOST_ROWS))
        self._y_scale = float(np.abs(y).max()) or 1.0
        y = y[self._sample] / self._y_scale
        self._columns = list(X.T)
        for column in _likeliest_columns(X, self._sample, y, weights):
            self._add_column(column)
        for node in extra:
            if (primitive := self._add(node)) is not None:
                self.atoms.others.append(((primitive, 1.0),))
        self.rows = Rows(np.array(self._values).reshape(-1, len(y)), y, weights)
        self._values.clear()

    def basis(self, basis: Basis) -> Node:
        """The basis in the original columns, without the target that marks a denominator."""
        basis = without_target(basis)
        if basis not in self._written:
            factors = [(self._primitives[primitive], exponent) for primitive, exponent in basis]
            factors.sort(key=lambda factor: (factor[1] < 0, nodes.used_columns(factor[0])))
            node: Node = _ONE
            for base, exponent in factors:
                node = self._times(node, base, exponent)
            self._written[basis] = node
        return self._written[basis]

    def is_representable(self, basis: Basis) -> bool:
        """Whether its values in the original units are within the range of float64."""
        decades = (e * math.log10(self._scales[p]) for p, e in without_target(basis))
        return sum(map(abs, decades)) < 300

    def formula(self, model: Model) -> Node:
        above: list[Node] = []
        below: list[Node] = [_ONE]
        for basis, coef in zip(model.bases, model.coefs, strict=True):
            for primitive, exponent in without_target(basis):
                coef = coef / np.float64(self._scales[primitive]) ** exponent
            if is_denominator(basis):
                below.append(_scaled(float(-coef), self.basis(basis)))
            else:
                above.append(_scaled(float(coef * self._y_scale), self.basis(basis)))
        top = _sum([*above, Number(model.intercept * self._y_scale)])
        return top if len(below) == 1 else call("div", top, _sum(below))

    def _times(self, node: Node, base: Node, exponent: float) -> Node:
        divides = exponent < 0 and "div" in self.writer.allowed
        power = self._power(base, -exponent if divides else exponent)
        if divides:
            return call("div", node, power)
        return power if node == _ONE else call("mul", node, power)

    def _power(self, base: Node, exponent: float) -> Node:
        if exponent == 1:
            return base
        form = algebra.power(read(Variable(0), [True]), Constant(exponent))
        return nodes.substitute(self.writer.write(form), {0: base})

    def _add(self, node: Node) -> int | None:
        """The index of a new primitive, or None if it is constant or not finite."""
        values = nodes.evaluate(node, self._columns, np)
        low, high = float(values.min()), float(values.max())
        if not -np.inf < low < high < np.inf:
            return None
        self._primitives.append(node)
        self._scales.append(max(-low, high))
        self._values.append(values[self._sample] / self._scales[-1])
        return len(self._primitives) - 1

    def _add_column(self, column: int) -> None:
        node: Node = Variable(column)
        low, high = float(self._columns[column].min()), float(self._columns[column].max())
        if is_offset(low, high):  # The powers of such a column are all alike.
            node, low, high = call("add", node, Number(-low)), 0.0, high - low
        if (primitive := self._add(node)) is None:
            return
        distinct = np.unique(np.abs(self._values[-1]))
        is_binary = len(np.unique(self._values[-1][:256])) <= 2
        # A new row may hold zero if that is no farther than the next few values are, inwards.
        may_vanish = distinct[:_NEXT_VALUES].max() >= 2 * distinct[0]
        if may_vanish:
            self.atoms.poles.add((primitive, False))
        for exponent in map(float, self.options.exponents):
            is_defined = (exponent % 1 == 0 or low >= 0) and (exponent > 0 or low > 0 or high < 0)
            if exponent == 1:
                self.atoms.plain.append(((primitive, exponent),))
            elif is_defined and self.writer.permits(self.basis(((primitive, exponent),))):
                self.atoms.others.append(((primitive, exponent),))
        if not is_binary:
            for function in self._functions(node, low, high):
                if (primitive := self._add(function)) is not None:
                    self.atoms.others.append(((primitive, 1.0),))
                    if may_vanish and isinstance(function, Apply) and function.name == "log":
                        self.atoms.poles.add((primitive, True))

    def _functions(self, node: Node, low: float, high: float) -> Iterator[Node]:
        for operator in self._operators if self.options.functions else ():
            name = operator.name
            is_tame = name in ("log", "abs") or max(-low, high) <= _LARGEST_ARGUMENT
            is_new = low < 0 < high if name == "abs" else name not in ("square", "sqrt")
            if operator.arity == 1 and is_tame and is_new:
                yield call(name, node)
        for share in np.linspace(0.2, 0.8, 5).tolist() if self.options.hinges else ():
            knot = low + share * (high - low)
            knot = round(knot, 3 - math.floor(math.log10(min(high - low, 1e308))))
            yield call("max", _ZERO, call("sub", node, Number(knot)))
            yield call("max", _ZERO, call("sub", Number(knot), node))


def _distinct_rows(
    X: np.ndarray, y: np.ndarray, weights: np.ndarray | None, most: int
) -> tuple[np.ndarray, np.ndarray]:
    """Shuffled rows and their weights. Equal rows are merged, so none can validate its twin."""
    rng = np.random.default_rng(0)
    rows = np.arange(len(y)) if len(y) <= 4 * most else rng.choice(len(y), 4 * most, replace=False)
    table = np.ascontiguousarray(np.column_stack([X[rows], y[rows]]) + 0.0)
    records = table.view(np.dtype((np.void, table.strides[0]))).ravel()
    _, first, groups = np.unique(records, return_index=True, return_inverse=True)
    totals = np.bincount(groups, None if weights is None else weights[rows] / weights.max())
    chosen = rng.permutation(len(first))[:most]
    return rows[first[chosen]], totals[chosen].astype(float)


def _likeliest_columns(
    X: np.ndarray, sample: np.ndarray, y: np.ndarray, weights: np.ndarray
) -> list[int]:
    """All the columns or, of too many, those whose values or squares correlate best with y."""
    if X.shape[1] <= _MOST_COLUMNS:
        return list(range(X.shape[1]))
    shares = weights / weights.sum()
    y = shares * (y - shares @ y)

    def relevance(column: np.ndarray) -> float:
        values = column[sample] - shares @ column[sample]
        values /= np.abs(values).max()
        shapes = values, values**2 - shares @ values**2
        return float(np.nan_to_num([(y @ s) ** 2 / (shares @ s**2) for s in shapes]).max())

    ranked = np.argsort([-relevance(column) for column in X.T], kind="stable")
    return sorted(ranked[:_MOST_COLUMNS].tolist())


def _scaled(coef: float, node: Node) -> Node:
    """The product, with the coefficient at the head of the chain so that it needs no brackets."""
    if isinstance(node, Apply) and node.name in ("mul", "div"):
        return call(node.name, _scaled(coef, node.arguments[0]), node.arguments[1])
    return Number(coef) if node == _ONE else call("mul", Number(coef), node)


def _sum(terms: Sequence[Node]) -> Node:
    if len(terms) > _LONGEST_CHAIN:
        terms = [_sum(terms[k : k + _LONGEST_CHAIN]) for k in range(0, len(terms), _LONGEST_CHAIN)]
    return reduce(lambda a, b: call("add", a, b), terms)
