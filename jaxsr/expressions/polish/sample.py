"""The rows that forms are fitted on."""

from collections.abc import Callable

import numpy as np

from jaxsr.expressions.losses import RowLoss
from jaxsr.expressions.polish.algebra import GROUP, TEMPLATE, Atom, Sum
from jaxsr.expressions.polish.targets import Target
from jaxsr.trees.operators import operator_named


class Sample:
    # The values of a template's atom, which only the template can give.
    fill_template: Callable[[Atom], np.ndarray]

    def __init__(
        self, X: np.ndarray, weights: np.ndarray, row_loss: RowLoss, targets: list[Target]
    ) -> None:
        self.columns = list(np.ascontiguousarray(X.T))
        self.y, self.weights, self.rows = row_loss.y, weights, len(weights)
        self.row_loss, self.targets = row_loss, targets
        self.reweigh(np.full(self.rows, row_loss.ideal.mean()))
        self._known: dict[Atom, np.ndarray] = {}

    def reweigh(self, predictions: np.ndarray) -> None:
        """Set the least squares, near `predictions`, by which heads are solved."""
        self.working_y, self.working_weights = stand_in(self.row_loss, self.weights, predictions)

    def loss(self, predictions: np.ndarray) -> float:
        return float(np.average(self.row_loss.values(predictions), weights=self.weights))

    def likeliest_target(self, values: np.ndarray) -> Target:
        if len(self.targets) == 1:
            return self.targets[0]
        return min(self.targets, key=lambda target: target.cost(values))

    def values(self, form: Sum) -> np.ndarray:
        total = np.zeros(self.rows)
        for factors, coefficient in form:
            term: np.ndarray | float = coefficient.value
            for atom, (exponent, _) in factors:
                base = self.atom_values(atom)
                term = term * (base if exponent == 1 else _power(base, exponent))
            total += term
        return total

    def atom_values(self, atom: Atom) -> np.ndarray:
        if not atom.arguments:
            values = self.columns[atom.column]
            return values - atom.origin if atom.origin else values
        if atom.name == TEMPLATE:
            return self.fill_template(atom)
        if atom not in self._known:
            arguments = [self.values(argument) for argument in atom.arguments]
            is_group = atom.name == GROUP
            values = arguments[0] if is_group else operator_named(atom.name).apply(np, *arguments)
            if len(self._known) >= 256:
                self._known.clear()
            self._known[atom] = values
        return self._known[atom]


def stand_in(
    loss: RowLoss, weights: np.ndarray, predictions: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A target and weights, at most one, for least squares that finds what the loss favours."""
    y, shares = loss.working(predictions)
    if loss.shape.is_robust:
        # Outliers get less than the loss gives them, or their errors would drown the rest.
        shares = np.minimum(1.0, shares / np.quantile(shares, 0.25)) ** 2
    shares = weights * (shares / shares.max())
    return y, shares / shares.max()


def _power(base: np.ndarray, exponent: float) -> np.ndarray:
    # NumPy has quick routes for the exponents 2, 1/2 and -1 only.
    return 1 / base**-exponent if exponent in (-2, -0.5) else base**exponent
