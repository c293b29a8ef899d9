"""How well rows determine a formula's constants, to first order, in a summary without the rows."""

import dataclasses
import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import scipy.linalg

from jaxsr.estimators.documents import field
from jaxsr.expressions.parametric import Curve
from jaxsr.expressions.polish.targets import Noise

_SINGULAR = 1e-13  # Of the largest singular value, once each constant's effect has length 1.
_BLIND_SHARE = 1e-6
_MOST_SUSPECTS = 16
NOISE_KINDS = ("equal", "relative", "proportional", "known", "logistic", "unmodelled")


class Rows(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    sigma: np.ndarray | None = None

    @property
    def precision(self) -> np.ndarray:
        """What each residual is multiplied by."""
        return np.sqrt(self.weights) / (1.0 if self.sigma is None else self.sigma)

    def take(self, rows: np.ndarray) -> "Rows":
        sigma = None if self.sigma is None else self.sigma[rows]
        return Rows(self.X[rows], self.y[rows], self.weights[rows], sigma)


class Directions(NamedTuple):
    """The directions, as columns, in which the constants can move."""

    seen: np.ndarray  # Each moves the weighted values by a length of 1, at right angles.
    blind: np.ndarray  # These do not move them. Orthonormal, in units of 1/`lengths`.
    lengths: np.ndarray


def directions(jacobian: np.ndarray) -> Directions:
    count = len(jacobian)
    lengths = np.abs(jacobian).max(axis=1)
    lengths[lengths < 1e-300] = 1.0
    scaled = jacobian / lengths[:, None]
    norms = np.maximum(np.linalg.norm(scaled, axis=1), 1.0)
    _, singular, right = np.linalg.svd(np.linalg.qr(scaled.T, mode="r") / norms)
    rank = np.count_nonzero(singular > _SINGULAR * singular.max(initial=0))
    lengths = lengths * norms
    seen = right[:rank].T / singular[:rank] / lengths.reshape(count, 1)
    return Directions(seen, right[rank:].T, lengths)


@dataclass(frozen=True, eq=False)
class Spread:
    """The covariance is `factor @ factor.T`, but for the directions that the rows are blind to."""

    factor: np.ndarray
    blind: np.ndarray
    lengths: np.ndarray
    rows: int
    kind: str  # Of the noise: one of NOISE_KINDS.
    noise: float = 0.0  # Its standard deviation, for a row of the typical weight.
    typical_weight: float = 1.0
    unit: float = 1.0  # Relative noise is Gaussian on asinh(y/unit).
    chi_squared: float = 0.0  # With known noise.
    refusal: str = ""  # Why there are no standard errors.

    @property
    def degrees_of_freedom(self) -> int:
        return self.rows - len(self.lengths) + self.blind.shape[1]

    @property
    def has_noise(self) -> bool:
        """Whether it can tell how far a new y will be from the formula."""
        return self.kind not in ("logistic", "unmodelled") and not self.refusal

    def errors(self, gradients: np.ndarray) -> np.ndarray:
        """The standard error of each quantity, given a column of its slopes by the constants."""
        scaled = gradients / self.lengths[:, None]
        unseen = np.abs(self.blind.T @ scaled).max(axis=0, initial=0)
        is_blind = unseen > _BLIND_SHARE * np.abs(scaled).max(axis=0, initial=0)
        errors = np.hypot.reduce(self.factor.T @ gradients, axis=0, initial=0)
        return np.where(is_blind, np.inf, np.nan if self.refusal else errors)

    def refused(self, reason: str) -> "Spread":
        return dataclasses.replace(self, refusal=reason)

    @classmethod
    def none(cls, count: int, rows: int, reason: str) -> "Spread":
        empty = np.zeros((count, 0))
        return cls(empty, empty, np.ones(count), rows, "unmodelled", refusal=reason)

    @classmethod
    def from_record(cls, record: Any, count: int) -> "Spread":
        """The inverse of `parameters.plain`, for a formula of `count` constants."""
        values: dict[str, Any] = {}
        for name, dimensions in ("factor", 2), ("blind", 2), ("lengths", 1):
            array = np.array(field(record, name, list), float)
            array = array if array.size or count else np.zeros((0,) * dimensions)
            if array.ndim != dimensions or len(array) != count or not np.isfinite(array).all():
                raise ValueError(f"its field {name!r} does not suit the formula's constants")
            values[name] = array
        for name in "noise", "typical_weight", "unit", "chi_squared":
            values[name] = field(record, name, float, int)
        if (kind := field(record, "kind", str)) not in NOISE_KINDS:
            raise ValueError(f"it has noise of the unknown kind {kind!r}")
        rows, refusal = field(record, "rows", int), field(record, "refusal", str)
        return cls(rows=rows, kind=kind, refusal=refusal, **values)


def least_squares_spread(
    curve: Curve, constants: np.ndarray, rows: Rows, kind: str, relative: Noise | None = None
) -> Spread:
    """The classical covariance, for noise of one size, of a `relative` size, or of known sizes."""
    values, precision, noise = curve.values(constants), rows.precision, relative or Noise(1.0)
    residual = (noise.transform(rows.y) - noise.transform(values)) * precision
    scale = noise.slope(values) * precision
    jacobian = curve.jacobian(constants, scale)
    length, count = _length(residual), len(values)
    jacobian[on_plateau(curve, constants, jacobian, scale, length / math.sqrt(count))] = 0.0
    seen, blind, lengths = directions(jacobian)
    spare = count - seen.shape[1]
    deviation = 1.0 if kind == "known" else length / math.sqrt(max(spare, 1))
    # Constants that are not at these rows' optimum are off by the step to it, as well.
    step = seen @ (seen.T @ jacobian @ residual)
    typical = np.median(np.sqrt(rows.weights) if kind == "proportional" else precision)
    return Spread(
        np.column_stack([seen * deviation, step]),
        blind,
        lengths,
        count,
        kind,
        noise=deviation / float(typical),
        typical_weight=float(np.median(rows.weights)),
        unit=noise.unit,
        chi_squared=min(length, 1e150) ** 2 if kind == "known" else 0.0,
    )


def _length(vector: np.ndarray) -> float:
    """By BLAS, which neither overflows nor underflows."""
    return float(scipy.linalg.norm(vector, check_finite=False))


def on_plateau(
    curve: Curve, constants: np.ndarray, jacobian: np.ndarray, scale: np.ndarray, noise: float
) -> np.ndarray:
    """Marks constants that have run off to where they do nothing, like b in `exp(-b*x)`."""
    values = curve.values(constants)
    visible = max(noise, 1e-9 * _length(values * scale))
    is_flat = np.zeros(len(constants), bool)
    steps = np.minimum(visible / (np.array([*map(_length, jacobian)]) + 1e-300), 1e100)
    looseness = steps / (np.abs(constants) + 1e-200)
    for k in np.argsort(-looseness)[: min(np.sum(looseness > 10), _MOST_SUSPECTS)]:
        moved = constants.copy()
        moved[k] += math.copysign(steps[k], constants[k])
        is_flat[k] = _length((curve.values(moved) - values) * scale) < 0.1 * visible
    return is_flat
