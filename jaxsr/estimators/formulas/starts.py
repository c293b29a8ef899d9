"""Least squares from a start that may be poor, partial or missing. Deterministic."""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from jaxsr.estimators.formulas.descent import Squares
from jaxsr.estimators.formulas.uncertainty import Rows
from jaxsr.expressions.nodes import used_columns
from jaxsr.expressions.parametric import Parametric

_SAMPLE_ROWS = 500
_CHAINS = 16
_DRAWS_FOR_EACH_CONSTANT = 40
_GUESSING_WORK = 150_000  # Draws times the formula's size.
_DESCENT_WORK = 2e8  # Evaluations times rows times the formula's size.


def least_squares(formula: Parametric, rows: Rows, start: np.ndarray) -> np.ndarray:
    """NaN in `start` marks a constant without one. A full start that leads to a sound minimum is
    trusted: the user may have chosen between minima, such as the aliases of a frequency."""
    whole, sample = Squares(formula, rows), Squares(formula, _sample(formula, rows))
    evaluations = int(np.clip(_DESCENT_WORK / (len(rows.y) * formula.template.size), 100, 2000))
    is_missing = np.isnan(start)
    start = np.where(is_missing, 1.0, start)

    def refined(constants: np.ndarray) -> np.ndarray:
        return whole.descend(constants, evaluations)

    def from_guesses(free: np.ndarray) -> np.ndarray:
        found = [sample.descend_projected(g, 100) for g in _guesses(formula, sample, start, free)]
        found.sort(key=lambda c: np.abs(c).sum())  # Of equal fits, the lowest alias.
        return refined(sample.descend_projected(_best(whole, found), evaluations))

    found = [] if is_missing.any() else [refined(start)]
    found.append(refined(sample.descend_projected(start, 300)))
    if (free := is_missing & ~whole.linear).any():
        found.append(from_guesses(free))
    best = _best(whole, found)
    if not (free | whole.linear).all() and not _is_sound(whole, best):
        best = _best(whole, [best, from_guesses(~whole.linear)])
    for k in np.flatnonzero(free & (best < 0)):  # A width or a frequency is better positive.
        mirrored = np.where(np.arange(len(best)) == k, -best, best)
        best = _best(whole, [whole.project(mirrored)[0], best])
    return whole.finish(best) if whole.cost(best) < math.inf else start


def _best(squares: Squares, found: Iterable[np.ndarray]) -> np.ndarray:
    """The first that is as good as any."""
    costs = [(squares.cost(constants), constants) for constants in found]
    enough = min(cost for cost, _ in costs) * (1 + 1e-7) + 100 * squares.rounding
    return next(constants for cost, constants in costs if cost <= enough)


def _is_sound(squares: Squares, constants: np.ndarray) -> bool:
    if squares.cost(constants) == math.inf:
        return False
    step = squares.step(constants)
    return step.is_negligible and step.is_determined


def _columns(formula: Parametric) -> list[int]:
    return [k for k in used_columns(formula.template.root) if k < len(formula.columns)]


def _sample(formula: Parametric, rows: Rows) -> Rows:
    """It has the ends of each range, where a formula is most often undefined."""
    if len(rows.y) <= _SAMPLE_ROWS:
        return rows
    chosen = np.random.default_rng(0).choice(len(rows.y), _SAMPLE_ROWS, replace=False)
    ends = [find(rows.X[:, k]) for k in _columns(formula) for find in (np.argmin, np.argmax)]
    return rows.take(np.unique([*chosen, *ends]))


def _guesses(
    formula: Parametric, sample: Squares, start: np.ndarray, free: np.ndarray
) -> Iterator[np.ndarray]:
    """Each chain redraws one free constant at a time, and keeps the draws that fit better."""
    generator, indices = np.random.default_rng(0), np.flatnonzero(free)
    columns = [sample.rows.X[:, k] for k in _columns(formula)]
    columns = [*columns, *columns, sample.rows.y]
    affordable = _GUESSING_WORK // (_CHAINS * formula.template.size)

    def draw() -> float:
        """A place in a column, a width, a rate, or a pure number."""
        column, kind = columns[generator.integers(len(columns))], generator.integers(5)
        if kind == 0:
            return float(generator.choice(column))
        width, height = np.ptp(column) or 1.0, np.abs(column).max() or 1.0
        scale = (width / 5, 10 / width, 1 / height, 1.0)[kind - 1]
        return scale * 10 ** generator.uniform(-1.3, 1.3) * (-1 if generator.random() < 0.25 else 1)

    for _ in range(_CHAINS):
        best, lowest = start, math.inf
        for turn in range(max(min(_DRAWS_FOR_EACH_CONSTANT * len(indices), affordable), 1)):
            trial = best.copy()
            for k in indices if lowest == math.inf else [indices[turn % len(indices)]]:
                trial[k] = draw()
            if (cost := sample.cost(sample.project(trial)[0])) < lowest:
                best, lowest = trial, cost
        yield best
