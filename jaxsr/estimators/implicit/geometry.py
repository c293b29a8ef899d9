"""Formulas as surfaces: their values on a cloud, and the way from a point to where they vanish."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import ndimage

from jaxsr.expressions import nodes
from jaxsr.expressions.gradients import values_and_gradients
from jaxsr.expressions.nodes import Apply, Node, Variable
from jaxsr.implicit.cloud import STEP, Cloud
from jaxsr.implicit.score import Jet, length

_NEWTON_STEPS, _SLIDES = 80, 6
_ARRIVED = 1e-7  # A Newton step this short leaves an error of about its square.


def jet_of(node: Node, cloud: Cloud) -> Jet:
    """A conserved quantity's values are taken about the median of each group."""
    values, gradients = values_and_gradients(node, cloud.points.T)
    secant = (nodes.evaluate(node, list(cloud.stepped), np) - values) / STEP
    magnitude = _magnitude(node, cloud.points)[1]
    if cloud.groups is not None:
        values = values - group_levels(values, cloud.groups)[cloud.groups]
    return Jet(
        values, gradients.T * cloud.scales[:, None], secant, magnitude + np.zeros(cloud.rows)
    )


def group_levels(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """The median of each of the groups 0, 1, ..."""
    return np.asarray(ndimage.median(values, groups + 1, np.arange(groups.max() + 1) + 1))


def _magnitude(node: Node, points: np.ndarray) -> tuple[Any, Any]:
    """The value, and a running bound on its rounding in units of the machine's epsilon."""
    if not isinstance(node, Apply):
        return points[node.column] if isinstance(node, Variable) else np.float64(node.value), 0.0
    arguments, bounds = zip(*(_magnitude(part, points) for part in node.arguments), strict=True)
    value = nodes.apply(node, arguments, np)
    total = np.abs(value)
    for k, bound in enumerate(bounds):
        if np.ndim(bound) and node.name in ("neg", "sin", "cos"):
            total = total + bound
        elif np.ndim(bound):
            slope = node.operator.slopes[k](np, value, *arguments)
            total = total + np.where(bound > 0, np.abs(slope) * bound, 0.0)
    return value, total


class Surface(NamedTuple):
    """Where each formula equals its level. Points are (columns, rows), and lengths in `scales`."""

    roots: Sequence[Node]
    levels: np.ndarray  # (formulas, rows)
    scales: np.ndarray

    def take(self, rows: np.ndarray) -> "Surface":
        return self._replace(levels=self.levels[:, rows])

    def frame(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Orthonormal normals, and Newton's step to the surface."""
        normals, step = np.zeros((len(self.roots), *points.shape)), np.zeros(points.shape)
        for k, (root, level) in enumerate(zip(self.roots, self.levels, strict=True)):
            values, gradients = values_and_gradients(root, points.T)
            gradient = gradients.T * self.scales[:, None]
            left = values - level + (gradient * step).sum(0)
            own = gradient - _along(normals[:k], gradient)
            steepness = np.hypot(length(own), 1e-9 * length(gradient)) + 1e-300
            normals[k] = own / steepness
            step -= normals[k] * (left / steepness)
            # Where a formula is flat but not at its level, there is no way to go.
            step[:, (left != 0) & (steepness <= 1e-300)] = np.nan
        return normals, step

    def land(self, points: np.ndarray, steps: int = _NEWTON_STEPS) -> np.ndarray:
        """Points on the surface near the given ones; NaN where Newton's method finds none."""
        here, landed = points.copy(), np.full(points.shape, np.nan)
        rows, scales = np.arange(points.shape[1]), self.scales[:, None]
        last = np.random.default_rng(0).normal(0, 1e-3, (len(points), 1)) + np.zeros(points.shape)
        for _ in range(steps):
            step = self.take(rows).frame(here)[1]
            size = length(step)
            # From outside a formula's domain, go half the way back.
            is_lost = ~np.isfinite(size)
            reach = 0.5 + length((here - points[:, rows]) / scales)
            step = np.where(is_lost, -last / 2, step * np.fmin(1, reach / size))
            here, last = here + step * scales, np.where(is_lost, last / 2, step)
            has_arrived = size <= _ARRIVED + 1e-15 * length(here / scales)
            landed[:, rows[has_arrived]] = here[:, has_arrived]
            here, last, rows = here[:, ~has_arrived], last[:, ~has_arrived], rows[~has_arrived]
            if not len(rows):
                break
        return landed

    def distances(self, points: np.ndarray) -> np.ndarray:
        """Lands each point, and slides it along the surface while that brings it nearer."""
        scales = self.scales[:, None]
        feet = self.land(points)
        shortest = np.nan_to_num(length((points - feet) / scales), nan=np.inf, posinf=np.inf)
        rows, rate = np.flatnonzero(np.isfinite(shortest)), np.ones(len(shortest))
        for _ in range(_SLIDES):
            gap = (points[:, rows] - feet[:, rows]) / scales
            slide = gap - _along(self.take(rows).frame(feet[:, rows])[0], gap)
            is_off = length(slide) > 0.01 * shortest[rows] + _ARRIVED
            rows, slide = rows[is_off], slide[:, is_off]
            trial = self.take(rows).land(feet[:, rows] + rate[rows] * slide * scales, steps=12)
            reached = length((points[:, rows] - trial) / scales)
            is_nearer = reached < shortest[rows]
            feet[:, rows[is_nearer]], shortest[rows[is_nearer]] = (
                trial[:, is_nearer],
                reached[is_nearer],
            )
            rate[rows[~is_nearer]] /= 3
        return shortest


def surface_through(
    roots: Sequence[Node], points: np.ndarray, scales: np.ndarray, groups: np.ndarray | None
) -> Surface:
    """The zero set or, for conserved quantities, the level set of each row's group."""
    levels = np.zeros((len(roots), points.shape[1]))
    if groups is not None:
        for level, root in zip(levels, roots, strict=True):
            level[:] = group_levels(nodes.evaluate(root, list(points), np), groups)[groups]
    return Surface(roots, levels, scales)


def within(roots: Sequence[Node], cloud: Cloud) -> Cloud:
    """The cloud moved onto the equations found so far, where the next one is sought."""
    if not roots:
        return cloud
    surface = surface_through(roots, cloud.points, cloud.scales, cloud.groups)
    points = surface.land(cloud.points, steps=25)
    normals = surface.frame(points)[0]
    is_landed = np.isfinite(normals).all((0, 1)) & np.isfinite(points).all(0)
    cloud = cloud._replace(points=points, normals=normals)
    directions = cloud.tangential(cloud.directions)
    stepped = surface.land(points + STEP * cloud.scales[:, None] * directions, steps=10)
    return cloud._replace(directions=directions, stepped=stepped).take(is_landed)


def _along(normals: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return np.einsum("kjr,kr->jr", normals, np.einsum("kjr,jr->kr", normals, vectors))
