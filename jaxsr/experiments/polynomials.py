"""Icke and Bongard's (2013) suite: random polynomials, by variables, order and number of bases."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from jaxsr.experiments.problems import Input, Problem

POLYNOMIALS_PER_CELL = 30
TRAINING_ROWS, VALIDATION_ROWS, TEST_ROWS = 2500, 1250, 1250

# The paper gives no law for its coefficients. These match the examples that it prints.
_COEFFICIENT_SPREAD, _SMALLEST_COEFFICIENT = 0.6, 0.01


class Cell(NamedTuple):
    variables: int
    order: int
    bases: int

    @property
    def name(self) -> str:
        return f"v{self.variables}-o{self.order}-b{self.bases}"


CELLS = (
    *(Cell(v, order, b) for v in (1, 2, 3) for order in (1, 2, 3, 4) for b in range(1, order + 1)),
    Cell(10, 2, 2),
    Cell(25, 2, 2),
    Cell(25, 4, 3),  # Not in the paper.
)

# Of 30, as the paper reports them, in the order of `CELLS`.
_COUNTS = {
    "paper-gp": (
        *(30, 30, 29, 30, 27, 19, 30, 27, 11, 16),
        *(30, 30, 29, 30, 22, 15, 30, 20, 10, 2),
        *(30, 30, 25, 30, 25, 9, 30, 13, 12, 3),
        *(14, 1),
    ),
    "paper-ffx": (
        *(30, 30, 30, 0, 0, 0, 0, 0, 0, 0),
        *(30, 30, 16, 0, 0, 0, 0, 0, 0, 0),
        *(30, 29, 16, 0, 0, 0, 0, 0, 0, 0),
        *(10, 18),
    ),
    "paper-hybrid": (
        *(30, 30, 27, 30, 26, 19, 30, 28, 16, 17),
        *(30, 30, 30, 30, 19, 14, 30, 20, 11, 3),
        *(30, 30, 26, 30, 28, 14, 30, 17, 12, 6),
        *(22, 26),
    ),
}
PUBLISHED = {method: dict(zip(CELLS[:-1], n, strict=True)) for method, n in _COUNTS.items()}


def polynomial(cell: Cell, number: int) -> Problem:
    """A constant plus one monomial of each of the `bases` highest orders, on inputs in [0, 1].

    Its rows to fit are the paper's training and validation rows together.
    """
    rng = np.random.default_rng([*cell, number])

    def coefficient() -> str:
        while abs(value := rng.normal(0, _COEFFICIENT_SPREAD)) < _SMALLEST_COEFFICIENT:
            pass
        return f"{value:.4f}"

    def monomial(order: int) -> str:
        powers = sorted(Counter(rng.integers(cell.variables, size=order).tolist()).items())
        return "*".join(f"x{k}" if power == 1 else f"x{k}**{power}" for k, power in powers)

    orders = range(cell.order - cell.bases + 1, cell.order + 1)
    terms = [*(f"{coefficient()}*{monomial(order)}" for order in orders), coefficient()]
    return Problem(
        f"{cell.name}-{number}",
        " + ".join(terms).replace("+ -", "- "),
        tuple(Input(f"x{k}", 0.0, 1.0) for k in range(cell.variables)),
        train_rows=TRAINING_ROWS + VALIDATION_ROWS,
        test_rows=TEST_ROWS,
    )
