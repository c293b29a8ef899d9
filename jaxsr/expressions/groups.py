"""Buckingham's reduction: the target over a product of columns, as a function of pure numbers."""

import itertools
from functools import reduce
from typing import NamedTuple

import numpy as np

from jaxsr.expressions.dimensions import Dimensions
from jaxsr.expressions.nodes import Node, Number, Variable, call

_MOST_SUBSETS, _MOST_GROUPS, _SPARE_GROUPS, _WIDEST_GAP = 4096, 12, 3, 8


class Reduction(NamedTuple):
    scales: tuple[Node, ...]  # Products with the target's unit, simplest first; perhaps none.
    groups: tuple[Node, ...]  # Products without units that span all such, and a few more.
    sums: tuple[Node, ...]  # Differences, then sums, of two columns with one unit.


def reduction(dimensions: Dimensions) -> Reduction:
    matrix = np.array(dimensions.columns) @ dimensions.meanings
    target = dimensions.target @ dimensions.meanings
    count, rank = len(matrix), int(np.linalg.matrix_rank(matrix, tol=1e-9)) if matrix.size else 0
    sizes = (itertools.combinations(range(count), size) for size in range(rank + 2))
    groups: list[np.ndarray] = []
    scales: list[np.ndarray] = []
    for subset in map(list, itertools.islice(itertools.chain(*sizes), _MOST_SUBSETS)):
        if (powers := _powers(matrix, subset, target)) is not None:
            scales.append(powers)
        if subset and (powers := _powers(matrix, subset[1:], -matrix[subset[0]])) is not None:
            powers[subset[0]] = 1.0
            multiples = (k * powers for k in range(1, 7))
            groups += [next((p for p in multiples if np.allclose(p, p.round())), powers)]
    spanning: list[np.ndarray] = []
    spare: list[np.ndarray] = []
    for group in sorted(groups, key=_weight):
        is_new = np.linalg.matrix_rank(np.array([*spanning, group])) > len(spanning)
        (spanning if is_new else spare).append(group)
    # Columns that belong together are mostly neighbours.
    pairs = ((k, k + gap) for gap in range(1, min(count, _WIDEST_GAP)) for k in range(count - gap))
    alike = [(Variable(a), Variable(b)) for a, b in pairs if np.allclose(matrix[a], matrix[b])]
    return Reduction(
        tuple(map(_product, sorted(scales, key=_weight)[:4])),
        tuple(map(_product, [*spanning, *spare[:_SPARE_GROUPS]][:_MOST_GROUPS])),
        tuple(call(name, *pair) for name in ("sub", "add") for pair in alike[:_MOST_GROUPS]),
    )


def _powers(matrix: np.ndarray, subset: list[int], unit: np.ndarray) -> np.ndarray | None:
    """Exponents that make `unit` from just these columns, if one set does and needs them all."""
    exponents, _, rank, _ = np.linalg.lstsq(matrix[subset].T, unit, rcond=1e-9)
    exponents = np.round(exponents * 720) / 720
    is_made = np.allclose(exponents @ matrix[subset], unit, atol=1e-9)
    if rank < len(subset) or not exponents.all() or not is_made:
        return None
    powers = np.zeros(len(matrix))
    powers[subset] = exponents
    return powers


def _weight(powers: np.ndarray) -> float:
    return float(np.count_nonzero(powers) + 0.3 * np.abs(powers).sum() + (powers % 1 != 0).sum())


def _product(powers: np.ndarray) -> Node:
    factors: list[Node] = [
        Variable(k) if p == 1 else call("pow", Variable(k), Number(p, exact=True))
        for k, p in enumerate(powers.round(12).tolist())
        if p
    ]
    return reduce(lambda a, b: call("mul", a, b), factors) if factors else Number(1.0, exact=True)
