"""The points that an equation is sought for, with all that its score needs to know of them."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

STEP = 0.1  # How far the score steps from each point, in scales.
WIDEST_ANGLE = 20.0  # The greatest scale of a column whose sine and cosine are terms.

_NEIGHBOURS = 12
_FEW_VALUES = 8


class Cloud(NamedTuple):
    """Lengths and gradients are measured in `scales`. Rows of one group are adjacent."""

    points: np.ndarray  # (columns, rows)
    scales: np.ndarray  # (columns,)
    groups: np.ndarray | None  # (rows,) For a conserved quantity, whose level each group sets.
    normals: np.ndarray  # (equations, columns, rows) Orthonormal, of the equations already found.
    directions: np.ndarray  # (columns, rows) Random, and the same for all candidates.
    stepped: np.ndarray  # (columns, rows) A `STEP` in those directions, along earlier equations.

    @property
    def rows(self) -> int:
        return self.points.shape[1]

    @property
    def starts(self) -> np.ndarray:
        """The first row of each group."""
        if self.groups is None:
            return np.zeros(1, int)
        return np.flatnonzero(np.diff(self.groups, prepend=-1))

    def take(self, rows: np.ndarray) -> "Cloud":
        groups = None if self.groups is None else self.groups[rows]
        normals, directions = self.normals[..., rows], self.directions[:, rows]
        return Cloud(
            self.points[:, rows], self.scales, groups, normals, directions, self.stepped[:, rows]
        )

    def tangential(self, vectors: np.ndarray) -> np.ndarray:
        """The part of (..., columns, rows) that lies along the equations already found."""
        for normal in self.normals:
            vectors = vectors - normal * np.einsum("...jr,jr->...r", vectors, normal)[..., None, :]
        return vectors

    def means(self, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """For each row, the weighted mean of its group."""
        starts = self.starts
        totals = np.add.reduceat(values * weights, starts, -1)
        means = totals / (np.add.reduceat(weights, starts, -1) + 1e-300)
        return np.repeat(means, np.diff(starts, append=self.rows), -1)


def make_cloud(points: np.ndarray, scales: np.ndarray, groups: np.ndarray | None) -> Cloud:
    directions = np.random.default_rng(0).standard_normal(points.shape).clip(-3, 3)
    # Steps shrink near zero in a positive column, or they would leave the domain of a logarithm.
    is_positive = (points > 0).mean(1, keepdims=True) > 0.9
    reach = np.where(is_positive, np.minimum(1, 2 * np.abs(points) / scales[:, None]), 1)
    directions *= reach * angle_reach(scales)
    stepped = points + STEP * scales[:, None] * directions
    return Cloud(points, scales, groups, np.zeros((0, *points.shape)), directions, stepped)


def angle_reach(scales: np.ndarray) -> np.ndarray:
    """Steps also shrink to a quarter of a radian, in a column that may be an angle."""
    return np.where(scales < WIDEST_ANGLE, np.minimum(1, 0.25 / (STEP * scales)), 1)[:, None]


def shuffled(cloud: Cloud, at_least: int) -> Cloud:
    """Points with no relation: each column is drawn on its own from the rows of the same group."""
    counts = np.diff(cloud.starts, append=cloud.rows)
    repeats = counts * -(-at_least // cloud.rows)
    first, count = np.repeat(cloud.starts, repeats), np.repeat(counts, repeats)
    rows = first + np.random.default_rng(1).integers(count, size=(len(cloud.points), len(count)))
    groups = None if cloud.groups is None else cloud.groups[first]
    return make_cloud(np.take_along_axis(cloud.points, rows, 1), cloud.scales, groups)


def neighbours(cloud: Cloud, points: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The distances and rows of the nearest others in the same group, for (columns, rows)."""
    apart = np.zeros(cloud.rows) if cloud.groups is None else 1e4 * cloud.groups
    table = np.vstack([points - np.median(points, 1, keepdims=True), apart]).T.clip(-1e100, 1e100)
    return KDTree(table).query(table, list(range(2, 2 + min(count, cloud.rows - 1))))


def is_crowded(cloud: Cloud) -> np.ndarray:
    """False for the few rows that lie far from all others, as most outliers do."""
    gaps = neighbours(cloud, cloud.points / cloud.scales[:, None], 3)[0][:, -1]
    return gaps <= max(2.5 * np.quantile(gaps, 0.8), np.quantile(gaps, 0.9, method="higher"))


def is_discrete(column: np.ndarray) -> bool:
    return len(np.unique(column)) <= min(_FEW_VALUES, len(column) // 2)


def thin_directions(cloud: Cloud) -> int:
    """In how many directions the cloud is flat near most points: a hint at its codimension."""
    varied = [j for j, column in enumerate(cloud.points) if not is_discrete(column)]
    if len(varied) < 2:
        return 0
    points = (cloud.points / cloud.scales[:, None])[varied]
    near = points.T[neighbours(cloud, points, _NEIGHBOURS + 2 * len(points))[1]]
    widths = np.linalg.svd(near - near.mean(1, keepdims=True), compute_uv=False)
    return int((np.median(widths / (widths[:, :1] + 1e-300), 0) < 0.25).sum())
