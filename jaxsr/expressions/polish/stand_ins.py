"""Polynomials that stand in for a template's holes, to show what values each hole should take."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.polynomial.chebyshev import chebvander

from jaxsr.expressions import nodes
from jaxsr.expressions.blueprint import Blueprint, Use
from jaxsr.expressions.nodes import Node
from jaxsr.expressions.polish.sample import Sample, stand_in

_MOST_ROWS, _MOST_TERMS, _HIGHEST_DEGREE = 768, 45, 12
# Many starts at a low degree, and ever fewer of the best at higher ones: (degree, starts, rows).
_STAGES = ((1, 10, 192), (2, 6, 192), (3, 3, 192), (5, 2, 384), (_HIGHEST_DEGREE, 1, _MOST_ROWS))


class Filling(NamedTuple):
    """Each hole is its part, if it has one, plus a polynomial."""

    parts: tuple[Node | None, ...]
    coefficients: tuple[np.ndarray, ...]
    loss: float = math.inf


class HoleProblem(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray


class StandIns:
    def __init__(self, blueprint: Blueprint, sample: Sample) -> None:
        self._blueprint, self._sample = blueprint, sample
        self._rows = min(sample.rows, _MOST_ROWS)
        room = min(_MOST_TERMS, self._rows // (3 * len(blueprint.holes)))
        self._powers = [_powers(len(hole.arguments), room) for hole in blueprint.holes]

    def from_scratch(self) -> Filling | None:
        """The best fit with polynomials alone, or None if no start is finite."""
        generator, holes = np.random.default_rng(0), self._blueprint.holes
        fillings = []
        for start in range(3 * _STAGES[0][1]):
            slope = (0.1, 0.3, 1.0, 2.0, 4.0)[start % 5]
            drawn = [slope * generator.normal(size=1 + len(hole.arguments)) for hole in holes]
            for coefficients in drawn:
                coefficients[0] += (1.0, 0.3, 5.0)[start % 3]
            fillings.append(self._fitted(Filling((None,) * len(holes), tuple(drawn)), 1, 192, 0))
        fillings = [filling for filling in fillings if filling.loss < math.inf]
        for degree, starts, rows in _STAGES:
            fitted = (self._fitted(filling, degree, rows, 20) for filling in fillings[:starts])
            fillings = sorted(fitted, key=lambda filling: filling.loss)
        return fillings[0] if fillings and fillings[0].loss < math.inf else None

    def around(self, parts: Sequence[Node | None], plain: Filling) -> Filling:
        """The better of `plain` and the parts with corrections. It supplies any missing part."""
        pairs = zip(parts, plain.coefficients, strict=True)
        start = Filling(tuple(parts), tuple(c * (part is None) for part, c in pairs))
        fitted = self._fitted(start, _HIGHEST_DEGREE, _MOST_ROWS, 20)
        return fitted if fitted.loss < plain.loss + abs(plain.loss) / 10 else plain

    def problem(self, filling: Filling, hole: int) -> HoleProblem:
        """The weighted least squares that one hole faces while the others stay as they are."""
        predictions, uses, slopes = self._linearised(filling, self._rows)
        y, weights = self._stand_in(predictions)
        own = [(use, s) for use, s in zip(uses, slopes, strict=True) if use.hole == hole]
        # The calls of one hole share each row's error.
        share = (y - predictions) / sum(slope**2 for _, slope in own)
        X = np.concatenate([np.column_stack(use.arguments) for use, _ in own])
        y = np.concatenate([use.values + share * slope for use, slope in own])
        weights = np.concatenate([weights * slope**2 for _, slope in own])
        usable = np.isfinite(y) & np.isfinite(X).all(1) & (weights > 1e-12 * weights.max())
        if usable.sum() < 2:  # The hole has no effect here.
            X = np.nan_to_num(X, posinf=0, neginf=0)
            return HoleProblem(X, np.zeros(len(X)), np.ones(len(X)))
        return HoleProblem(X[usable], y[usable], weights[usable])

    def _stand_in(self, predictions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows, sample = slice(len(predictions)), self._sample
        return stand_in(sample.row_loss.take(rows), sample.weights[rows], predictions)

    def _basis(self, hole: int, arguments: list[np.ndarray], terms: int) -> np.ndarray:
        powers, basis = self._powers[hole][:terms], np.ones((1, 1))
        columns = self._blueprint.holes[hole].columns
        for values, column, degrees in zip(arguments, columns, powers.T, strict=True):
            low, high = self._sample.columns[column].min(), self._sample.columns[column].max()
            scaled = (2 * values - low - high) / (high - low or 1.0)
            basis = basis * chebvander(scaled, degrees.max())[:, degrees]
        return basis

    def _run(self, filling: Filling, rows: int) -> Iterator[tuple[np.ndarray, list[Use]]]:
        """The template's values and calls; then its slope by each call, in place of the values."""
        known: dict[tuple[int, bytes], np.ndarray] = {}

        def values(hole: int, arguments: list[np.ndarray]) -> np.ndarray:
            if (key := (hole, b"".join(a.tobytes() for a in arguments))) not in known:
                coefficients, part = filling.coefficients[hole], filling.parts[hole]
                known[key] = self._basis(hole, arguments, len(coefficients)) @ coefficients
                if part is not None:
                    own = [np.empty(0)] * self._blueprint.holes[hole].first + arguments
                    known[key] = known[key] + nodes.evaluate(part, own, np)
            return known[key]

        columns = [column[:rows] for column in self._sample.columns]
        predictions, uses = self._blueprint.run(columns, values)
        yield predictions, uses
        for number, use in enumerate(uses):
            step = 1e-6 * (np.abs(use.values) + 1e-3 * (np.abs(use.values).mean() or 1.0))
            up, down = (self._blueprint.run(columns, values, (number, s))[0] for s in (step, -step))
            yield np.nan_to_num((up - down) / (2 * step), posinf=0, neginf=0), uses

    def _linearised(
        self, filling: Filling, rows: int
    ) -> tuple[np.ndarray, list[Use], list[np.ndarray]]:
        (predictions, uses), *slopes = self._run(filling, rows)
        return predictions, uses, [slope for slope, _ in slopes]

    def _measured(self, filling: Filling, rows: int) -> Filling:
        losses = self._sample.row_loss.take(slice(rows)).values(next(self._run(filling, rows))[0])
        loss = float(np.average(losses, weights=self._sample.weights[:rows]))
        return filling._replace(loss=loss if math.isfinite(loss) else math.inf)

    def _fitted(self, filling: Filling, degree: int, rows: int, steps: int) -> Filling:
        """Levenberg-Marquardt on the polynomials, grown to `degree`."""
        rows, sizes = min(rows, self._rows), [(p.sum(1) <= degree).sum() for p in self._powers]
        pairs = zip(filling.coefficients, sizes, strict=True)
        grown = tuple(np.pad(old[:size], (0, size - len(old[:size]))) for old, size in pairs)
        best, damping = self._measured(filling._replace(coefficients=grown), rows), 1e-2
        for _ in range(steps if best.loss < math.inf else 0):
            predictions, uses, slopes = self._linearised(best, rows)
            y, weights = self._stand_in(predictions)
            blocks = [np.zeros((rows, size)) for size in sizes]
            for (hole, arguments, _), slope in zip(uses, slopes, strict=True):
                blocks[hole] += slope[:, None] * self._basis(hole, arguments, sizes[hole])
            jacobian = np.hstack(blocks) * np.sqrt(weights)[:, None]
            norms = np.linalg.norm(jacobian, axis=0) + 1e-300
            if not np.isfinite(norms).all():
                break
            left, singular, right = np.linalg.svd(jacobian / norms, full_matrices=False)
            pull, before = (y - predictions) * np.sqrt(weights) @ left, best.loss
            for _ in range(10):
                step = (pull * singular / (singular**2 + damping**2)) @ right / norms
                moved = np.split(np.concatenate(best.coefficients) + step, np.cumsum(sizes)[:-1])
                trial = self._measured(best._replace(coefficients=tuple(moved)), rows)
                if trial.loss < before:
                    best, damping = trial, max(damping / 6, 1e-9)
                    break
                damping *= 5
            if before - best.loss <= 2e-3 * abs(before):
                break
        return best


def _powers(arity: int, room: int) -> np.ndarray:
    """The exponents of each term, by rising degree: whole degrees, as many as there is room for."""
    degree = max(
        (d for d in range(_HIGHEST_DEGREE + 1) if math.comb(arity + d, d) <= room), default=1
    )
    terms = [
        [choice.count(k) for k in range(arity)]
        for d in range(max(degree, 1) + 1)
        for choice in itertools.combinations_with_replacement(range(arity), d)
    ]
    return np.array(terms, int).reshape(len(terms), arity)
