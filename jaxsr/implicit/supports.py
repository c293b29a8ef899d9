"""The search among sets of terms, which needs only two Gram matrices.

The best coefficients c of a set minimise c'Ac / c'Bc, where A is the terms' covariance and B the
Gram matrix of their gradients. That ratio, an eigenvalue, is about the squared distance.
"""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

Support = tuple[int, ...]

# With this on both diagonals, terms that cancel identically have a ratio near 1, and not 0/0.
RIDGE = 1e-13

_BEAM_WIDTH, _BEAM_DEPTH = 100, 7
_ROOTS, _SWAPPED = 400, 12
_CHARGE = 0.01  # For a nat of description, on the logarithm of the ratio.


def eigenpairs(A: np.ndarray, B: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of a batch of pencils, in rising order. The vectors are columns, with c'Bc = 1."""
    ridge = RIDGE * np.eye(A.shape[-1])
    whitener = np.linalg.inv(np.linalg.cholesky(B + ridge))
    values, vectors = np.linalg.eigh(whitener @ (A + ridge) @ whitener.mT)
    return np.maximum(values, RIDGE / 100), whitener.mT @ vectors


class Supports:
    """Remembers the ratio of every set that it has solved. B's diagonal is at most about 1."""

    def __init__(self, A: np.ndarray, B: np.ndarray, costs: np.ndarray, masks: np.ndarray) -> None:
        """`masks` has a bit for each column that a term uses."""
        self._A, self._B, self._costs, self._masks = A, B, costs, masks
        self._keys: defaultdict[int, dict[Support, float]] = defaultdict(dict)
        self._pruned: set[Support] = set()

    @property
    def sizes(self) -> list[int]:
        return sorted(size for size, known in self._keys.items() if known)

    def best(self, size: int, count: int) -> list[Support]:
        known = self._keys[size]
        return sorted(known, key=known.__getitem__)[:count]

    def plainest(self, size: int) -> list[Support]:
        """Those that few as cheap beat, cheapest first. Under noise, a law's multiples beat it."""
        leaders = self.best(size, 2 * _BEAM_WIDTH)
        costs = self._costs[np.array(leaders)].sum(1)
        beaten = np.tril(costs <= costs[:, None], -1).sum(1)
        return [leaders[k] for k in np.argsort(costs, kind="stable") if beaten[k] < 3]

    def rank(self, supports: Iterable[Support]) -> list[Support]:
        """Solve sets of any sizes, and return them best first."""
        by_size = defaultdict(list)
        for support in dict.fromkeys(supports):
            by_size[len(support)].append(support)
        for size, batch in by_size.items():
            if new := [support for support in batch if support not in self._keys[size]]:
                self._solve(new)
        keys = {s: self._keys[len(s)].get(s) for batch in by_size.values() for s in batch}
        return [s for _, s in sorted((key, s) for s, key in keys.items() if key is not None)]

    def prune(self, support: Support) -> None:
        """Drop the least needed term, again and again."""
        while support and support not in self._pruned:
            self._pruned.add(support)
            (values,), (vectors,) = self._solve([support])
            give = (vectors[:, 1:] ** 2 / (values[1:] - values[0] + RIDGE)).sum(1)
            weakest = int(np.argmin(vectors[:, 0] ** 2 / (give + 1e-300)))
            support = support[:weakest] + support[weakest + 1 :]

    def grow(self, largest: int) -> None:
        """A forward beam from the plainest terms, then from what dropping a term leaves."""
        depth = min(_BEAM_DEPTH, largest, len(self._A))
        parents: list[Support] = [
            (term,) for term in np.argsort(self._costs, kind="stable")[:_ROOTS].tolist()
        ]
        for size in range(2, depth + 1):
            self._extend(parents, _BEAM_WIDTH)
            parents = self.best(size, _BEAM_WIDTH)
        for size in range(min(depth + 3, largest), 1, -1):
            leaders = self.best(size, _SWAPPED)
            self._extend([s[:k] + s[k + 1 :] for s in leaders for k in range(size)], _SWAPPED)

    def _solve(self, supports: list[Support]) -> tuple[np.ndarray, np.ndarray]:
        index = np.array(supports)
        block = index[:, :, None], index[:, None, :]
        values, vectors = eigenpairs(self._A[block], self._B[block])
        keys = np.log(values[:, 0] + 10 * RIDGE) + _CHARGE * self._costs[index].sum(1)
        relates = np.bitwise_count(np.bitwise_or.reduce(self._masks[index], 1)) > 1
        solved = zip(supports, keys.tolist(), relates.tolist(), strict=True)
        self._keys[index.shape[1]].update((s, key) for s, key, is_kept in solved if is_kept)
        return values, vectors

    def _extend(self, parents: list[Support], count: int) -> None:
        """Solve the `count` most promising sets that have one more term than some parent."""
        if not (parents := list(dict.fromkeys(parents))):
            return
        index = np.array(parents)
        keys = np.log(self._forecast(index, *self._solve(parents)) + 10 * RIDGE)
        keys += _CHARGE * (self._costs[index].sum(1)[:, None] + self._costs)
        used = np.bitwise_or.reduce(self._masks[index], 1)[:, None] | self._masks
        keys = np.where(np.bitwise_count(used) > 1, keys, np.inf).ravel()
        few = np.argpartition(keys, min(4 * count, len(keys) - 1))[: 4 * count]
        few = few[np.argsort(keys[few], kind="stable")]
        parent, term = np.divmod(few[np.isfinite(keys[few])], len(self._A))
        children = np.sort(np.column_stack([index[parent], term]), 1).tolist()
        self.rank(list(dict.fromkeys(map(tuple, children)))[:count])

    def _forecast(self, index: np.ndarray, values: np.ndarray, vectors: np.ndarray) -> np.ndarray:
        """The ratio of each parent with each term. It is right where it is small.

        In a parent's eigenvectors, one more term makes an arrowhead matrix. All but the least
        eigenvector are eliminated as if the answer were zero, which leaves a 2 by 2 problem.
        """
        a, b, values = vectors.mT @ self._A[index], vectors.mT @ self._B[index], values[..., None]
        novelty = np.diag(self._B) - (b * b).sum(1)
        coupling = (a - values * b) ** 2
        corner = np.diag(self._A) - (b * (2 * a - values * b)).sum(1)
        corner = np.maximum(corner - (coupling[:, 1:] / values[:, 1:]).sum(1), 0) / novelty
        least = values[:, 0]
        gap = np.sqrt((corner - least) ** 2 + 4 * coupling[:, 0] / novelty)
        return np.where(novelty > 100 * RIDGE, np.maximum(corner + least - gap, 0) / 2, np.inf)
