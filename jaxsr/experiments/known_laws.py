"""Small tables whose law is known, and whether a front holds that law or its equal.

The folder holds `<name>.csv`, target last, and `index.csv`, with the columns name, law (whose
constants are c0, c1, ...; empty if none is known) and fitted_constants (separated by spaces).
"""

import warnings
from pathlib import Path

import numpy as np
from jaxtyping import Float
from scipy import stats

from jaxsr.estimators.formulas.fit import fit_formula
from jaxsr.estimators.formulas.result import FormulaFit
from jaxsr.experiments.form_rule import EXACT_TOLERANCE, is_about_as_short, row_scales
from jaxsr.experiments.srbench import read_rows
from jaxsr.experiments.verdicts import Verdict
from jaxsr.expressions.expression import Expression
from jaxsr.expressions.nodes import Apply, Node, Number
from jaxsr.tables import read_table

_ROUNDING = 1e-6  # Of the loss.
_CONFIDENCE = 0.95
_POINTS_BETWEEN = 200


class KnownLaw:
    """`fitted` is the law with its constants refitted by least squares on all the rows."""

    def __init__(
        self,
        law: str,
        start: dict[str, float],
        names: tuple[str, ...],
        X: Float[np.ndarray, "rows columns"],
        y: Float[np.ndarray, " rows"],
    ) -> None:
        self.X, self.y, self._law, self._names = X, y, law, names
        fit = self._fit(X, y, start)
        self.fitted = Expression(_with_signed_numbers(fit.expression.root), names)
        self._constants = fit.constants

    def loss(self, formula: Expression) -> float:
        """The mean squared error; NaN if the formula is undefined on a row."""
        with np.errstate(all="ignore"):
            return float(np.mean((formula(self.X) - self.y) ** 2))

    def judge(self, formula: Expression) -> Verdict:
        """Whether the formula is no longer and no less accurate than the law, or is the law.

        The law may be written otherwise, within the form rule's limit on size, and its constants
        may be anywhere in their joint 95% confidence region, for noise that is even or relative.
        """
        is_as_accurate = self.loss(formula) <= (1 + _ROUNDING) * self.loss(self.fitted)
        if formula.size <= self.fitted.size and is_as_accurate:
            return Verdict(True, "no longer, no less accurate")
        if not (is_about_as_short(self.fitted, formula) and self._is_instance(formula)):
            return Verdict(False, "another form")
        noises = [np.ones(len(self.y))] + ([self.y] if (self.y > 0).all() else [])
        if not any(self._is_plausible(formula, noise) for noise in noises):
            return Verdict(False, "the law, with constants that the rows reject")
        return Verdict(True, "the law")

    def _is_plausible(self, formula: Expression, noise: Float[np.ndarray, " rows"]) -> bool:
        """The F test of an instance's constants, if the errors are in proportion to `noise`."""
        best = self._fit(self.X, self.y, self._constants, noise**-2).expression
        given, least = (np.sum(((f(self.X) - self.y) / noise) ** 2) for f in (formula, best))
        free, spare = len(self._constants), len(self.y) - len(self._constants)
        return bool(given <= least * (1 + free / spare * stats.f.ppf(_CONFIDENCE, free, spare)))

    def _is_instance(self, formula: Expression) -> bool:
        """Whether some constants make the law equal the formula, on the rows and between them."""
        rng = np.random.default_rng(0)
        first, second = rng.choice(self.X, (2, _POINTS_BETWEEN))
        X = np.vstack([self.X, first + rng.random((_POINTS_BETWEEN, 1)) * (second - first)])
        if not np.isfinite(values := formula(X)).all() or not np.ptp(values):
            return False
        with warnings.catch_warnings(action="ignore"):  # Other forms need not converge.
            nearest = self._fit(X, values, self._constants).expression
        return bool(np.linalg.norm((nearest(X) - values) / row_scales(values)) <= EXACT_TOLERANCE)

    def _fit(
        self,
        X: np.ndarray,
        y: np.ndarray,
        start: dict[str, float],
        weights: np.ndarray | None = None,
    ) -> FormulaFit:
        return fit_formula(self._law, X, y, start, sample_weight=weights, names=self._names)


def _with_signed_numbers(node: Node) -> Node:
    """The minus of -c0*x is part of the number, and adds nothing to the size."""
    if not isinstance(node, Apply):
        return node
    arguments = tuple(map(_with_signed_numbers, node.arguments))
    if node.name == "neg" and isinstance(number := arguments[0], Number):
        return Number(-number.value, number.exact)
    return Apply(node.name, arguments)


def load_known_laws(folder: Path) -> dict[str, KnownLaw]:
    laws = {}
    for row in (row for row in read_rows(folder / "index.csv") if row["law"]):
        table = read_table(folder / f"{row['name']}.csv", target=True)
        start = {f"c{k}": float(value) for k, value in enumerate(row["fitted_constants"].split())}
        X, y = table.X, np.asarray(table.y)
        laws[row["name"]] = KnownLaw(row["law"], start, tuple(table.names), X, y)
    return laws
