"""The quantities that a model's slopes show it to depend on, however it is written."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from jaxsr.expressions import nodes
from jaxsr.expressions.polish import algebra
from jaxsr.expressions.polish.algebra import Atom, Sum
from jaxsr.expressions.polish.constants import ONE, Constant
from jaxsr.expressions.polish.model import Model
from jaxsr.expressions.polish.traversal import columns

_ROWS, _STEP, _MOST_COLUMNS = 256, 1e-6, 12
# How much of the slopes' size a symmetry may leave unexplained. A look-alike is only roughly right.
_TOLERANCE = 0.3


class Slopes:
    def __init__(self, model: Model) -> None:
        self._atoms = columns(model.form)[:_MOST_COLUMNS]
        table = [column[:_ROWS] for column in model.sample.columns]
        self._values = np.broadcast_to(model.solution.values, model.sample.rows)[:_ROWS]
        self._x = np.reshape([table[atom.column] for atom in self._atoms], (-1, len(self._values)))
        self._slopes = np.zeros_like(self._x)
        for k, atom in enumerate(self._atoms):
            step = _STEP * np.maximum(np.abs(self._x[k]), 1e-9 * np.ptp(self._x[k]))
            moved = [*table[: atom.column], self._x[k] + step, *table[atom.column + 1 :]]
            self._slopes[k] = (nodes.evaluate(model.node, moved, np) - self._values) / step
        # No row may count for much more than the rest.
        self._weight = 1 / np.hypot(self._values, np.quantile(np.abs(self._values), 0.8) + 1e-300)
        self._slopes = np.nan_to_num(self._slopes * self._weight, posinf=0, neginf=0)

    def quantities(self) -> list[Sum]:
        found = [*self.sums(), *(u for _, u in self.products())]
        return [quantity for quantity in found if len(columns(quantity)) > 1]

    def sums(self) -> list[Sum]:
        """Differences and sums of two columns that seem to act only as such, likeliest first."""
        found, elastic = [], self._slopes * self._x
        for (j, a), (k, b) in combinations(enumerate(self._atoms), 2):
            for sign in (-1.0, 1.0):
                gap = _gap(self._slopes[j], sign * self._slopes[k])
                # Columns of like size that act as a product would pass too.
                if gap < min(_TOLERANCE, _gap(elastic[j], sign * elastic[k])):
                    second = algebra.scale(algebra.lone(b), Constant(sign))
                    found.append((gap, algebra.add(algebra.lone(a), second)))
        return [total for _, total in sorted(found)]

    def products(self) -> Iterator[tuple[Sum, Sum]]:
        """Products `scale` and `u`, if the model is near to `scale` times a function of `u`."""
        level, elastic = self._values * self._weight, self._slopes * self._x
        if (
            len(self._atoms) < 2
            or not np.isfinite(exponents := elastic @ level / (level @ level)).all()
        ):
            return
        left, singular, _ = np.linalg.svd(elastic - np.outer(exponents, level), full_matrices=False)
        direction = left[:, 0] / np.abs(left[:, 0]).max()
        is_product = singular[0] < 1e-4 * np.linalg.norm(level)  # Then there is no function.
        if singular[1] < 1.5 * _TOLERANCE * singular[0] and not is_product:
            for unit in (1, 2):
                powers = np.round(unit * direction)
                powers *= np.sign(powers[np.flatnonzero(powers)[0]])
                pivot = int(np.argmax(np.abs(powers)))
                rest = exponents - exponents[pivot] / direction[pivot] * direction
                if unit == 1 or (powers % 2).any():
                    yield (
                        _product(self._atoms, np.round(unit * rest) / unit),
                        _product(self._atoms, powers),
                    )


def _gap(a: np.ndarray, b: np.ndarray) -> float:
    return float(np.linalg.norm(a - b) / np.linalg.norm(a + b))


def _product(atoms: list[Atom], powers: np.ndarray) -> Sum:
    return algebra.product(
        ONE, [(a, Constant(p)) for a, p in zip(atoms, powers.tolist(), strict=True) if p]
    )
