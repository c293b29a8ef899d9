"""What is measured of one candidate equation."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from jaxsr.estimators.implicit.geometry import jet_of
from jaxsr.estimators.implicit.spelling import degree
from jaxsr.expressions import nodes
from jaxsr.expressions.gradients import values_and_gradients
from jaxsr.expressions.nodes import Node
from jaxsr.expressions.polish import criterion
from jaxsr.expressions.polish.algebra import Sum
from jaxsr.expressions.polish.traversal import parameters
from jaxsr.implicit import score
from jaxsr.implicit.cloud import Cloud, neighbours
from jaxsr.implicit.score import EXACT, FARTHEST

# A relation has at most this score. Its points lie nearer than shuffled points do, by the first
# ratio or, if its errors are noise, by as little as the second.
_HIGHEST_SCORE = 0.1
STRICT_RATIO, LOOSE_RATIO = 0.15, 0.4
SMOOTH = 0.6
FINE = 0.005  # Nearer than this, what is left is more often drift or distortion than a missed term.

# In nats. Of all that a cloud may be, an ellipse or ellipsoid in any position is likely.
_PARAMETER_COST, _TERM_COST, _ROUND_COST, _ELLIPSOID_LENGTH = 6.0, 4.0, 3.0, 15.0
_DEGREE_COSTS = (0, 2, 5), (0, 6, 42)
_FUNCTION_DEGREE = 2.25
_MOST_ONE_SIDED = 0.85  # The length of the points' mean normal.


class Standard(NamedTuple):
    """What an equation must meet. Earlier ones show how closely the points can be fitted."""

    ratio: float = LOOSE_RATIO
    smooth_distance: float = math.inf  # The most that errors which are not noise may be.

    @classmethod
    def after(cls, records: Sequence["Record"]) -> "Standard":
        if not records:
            return cls()
        earlier = max(records, key=lambda record: record.distance)
        ratio = min(max(3 * earlier.ratio, STRICT_RATIO), LOOSE_RATIO)
        return cls(ratio, max(5 * earlier.distance, FINE))


@dataclass(eq=False)
class Record:
    form: Sum
    node: Node
    cloud: Cloud
    fitted: int  # Constants and levels.
    distance: float  # See `Misfit` for these four.
    outliers: float
    cut: float
    overall: float
    linearity: float
    ratio: float  # Of the points' distance to that of shuffled points.
    standard: Standard
    extent: float  # The share of shuffled points near the zero set.
    hits: float  # The share of them that lie on it.
    cancellation: float  # How much larger its terms are than their sum's gradient.
    inliers: np.ndarray
    is_permitted: bool
    is_polished: bool = False

    @cached_property
    def is_exact(self) -> bool:
        remoteness = np.abs(self.cloud.points[:, self.cloud.rows // 2] / self.cloud.scales).max()
        return bool(self.distance <= EXACT + 1e-15 * remoteness)

    @cached_property
    def length(self) -> float:
        length = criterion.length(self.form) * (1 + 2 / self.cloud.rows)
        return min(length, _ELLIPSOID_LENGTH + length / 10) if self.shape == "ellipsoid" else length

    @cached_property
    def cost(self) -> float:
        """Of the formula and its constants, in nats."""
        each = _PARAMETER_COST + math.log1p(self.cancellation / 30)
        order = float(np.interp(degree(self.form, _FUNCTION_DEGREE), *_DEGREE_COSTS))
        # Under noise, a coefficient may be round by luck.
        terms = min(len(self.form), 3) if self.shape == "ellipsoid" else len(self.form)
        rounds = sum(not term.coefficient.free for term in self.form)
        luck = 0 if self.is_exact else _TERM_COST * terms + _ROUND_COST * rounds
        return self.length + order + luck + each * len(parameters(self.form))

    @cached_property
    def is_relation(self) -> bool:
        """Whether it is close, closer than chance, and too much so to be a coincidence."""
        if self.distance > _HIGHEST_SCORE * self.linearity or self.ratio > self.standard.ratio:
            return False
        if len(used := nodes.used_columns(self.node)) < 2:
            return False
        # On a coarse lattice, shuffled points too may lie exactly on a zero set.
        is_coarse = all(len(np.unique(self.cloud.points[j])) < 0.8 * self.cloud.rows for j in used)
        chance = max(self.ratio, self.hits * is_coarse)
        evidence = (self.cloud.rows - self.fitted) * -math.log(chance)
        is_close = self.ratio <= STRICT_RATIO and self.distance <= self.standard.smooth_distance
        is_clear = is_close or self.smoothness < SMOOTH
        return is_clear and evidence > 0.5 * self.length + 5

    @cached_property
    def smoothness(self) -> float:
        """How far neighbours on the surface share their errors: 0 for noise, and 1 for a flaw."""
        if self.is_exact or self.inliers.sum() < 4:
            return 0.0
        cloud = self.cloud.take(self.inliers)
        jet = jet_of(self.node, cloud)
        along = cloud.tangential(jet.gradient)
        errors = np.nan_to_num(jet.values / score.length(along))
        steps = np.nan_to_num(along * errors / score.length(along))
        feet = (cloud.points / cloud.scales[:, None] - steps)[nodes.used_columns(self.node)]
        nearest = neighbours(cloud, feet, 1)[1][:, 0]
        differences = np.abs(errors - errors[nearest]).mean() / (np.abs(errors).mean() + 1e-300)
        return float(np.clip(1 - differences**2 / 2, 0, 1))

    @cached_property
    def shape(self) -> Literal["plane", "ellipsoid", "quadric", "other"]:
        """A quadric is what has a linear gradient."""
        used, scales = nodes.used_columns(self.node), self.cloud.scales
        if degree(self.form, 3) > 2:
            return "other"
        places = np.random.default_rng(0).uniform(0, 1, (2 * len(used) + 4, len(scales)))
        points = np.median(self.cloud.points, 1) + places * scales
        gradients = (values_and_gradients(self.node, points)[1] * scales)[:, used]
        if not np.isfinite(gradients).all():
            return "other"
        places, changes = (places - places.mean(0))[:, used], gradients - gradients.mean(0)
        hessian, rounding = np.linalg.lstsq(places, changes)[0], 1e-6 * np.abs(gradients).max()
        if np.abs(places @ hessian - changes).max() > rounding:
            return "other"
        bends = np.linalg.eigvalsh(hessian)
        if np.abs(bends).max() < rounding:
            return "plane"
        if max(bends[0], -bends[-1]) <= rounding:
            return "quadric"
        # Any short arc is close to some ellipse. It is one only if the points go well round it.
        gradient = jet_of(self.node, self.cloud).gradient
        facing = np.linalg.norm(np.nanmean(gradient / score.length(gradient), 1))
        return "ellipsoid" if facing < _MOST_ONE_SIDED else "quadric"


def measure(
    form: Sum, node: Node, cloud: Cloud, mixed: Cloud, standard: Standard, is_permitted: bool
) -> Record | None:
    """None if the score does not trust the formula. `mixed` is the cloud shuffled."""
    jet = jet_of(node, cloud)
    if not (linearity := float(score.linearity(cloud, jet))):
        return None
    count, levels = len(parameters(form)), 0 if cloud.groups is None else len(cloud.starts)
    distances = score.distances(cloud, jet)
    distance, outliers, cut, overall = map(float, score.misfit(distances, count, levels))
    by_chance = score.distances(mixed, jet_of(node, mixed))
    return Record(
        form,
        node,
        cloud,
        count + levels,
        distance,
        outliers,
        cut,
        overall,
        linearity,
        ratio=overall / float(score.misfit(by_chance, 0).overall),
        standard=standard,
        extent=float(np.maximum(1 - 2 * by_chance / FARTHEST, 0).mean()) + 0.01,
        hits=float((by_chance < 1e3 * EXACT).mean()),
        cancellation=float(np.nanmedian(jet.magnitude / score.length(jet.gradient))),
        inliers=(distances <= max(cut, EXACT)) & (distances < FARTHEST),
        is_permitted=is_permitted,
    )
