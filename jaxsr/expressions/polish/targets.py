"""How a sample's errors are measured: under Gaussian noise, or by a loss that the user chose."""

import math
from typing import NamedTuple

import numpy as np

from jaxsr.expressions.losses import RowLoss
from jaxsr.expressions.polish.rounding import FLOAT64_ERROR, Rounding

# What relative noise must gain, in nats, to be preferred to absolute noise.
_RELATIVE_NOISE_COST = 3.0
# A robust loss cuts residuals off at a multiple of this quantile: 3.2 standard deviations.
_SHARE_OF_INLIERS, _CUT = 0.8, 2.5


class Noise(NamedTuple):
    """Gaussian noise on `y / unit` or, if `is_relative`, on `asinh(y / unit)`.

    The latter is the logarithm for all but the smallest values, and is defined through zero.
    """

    unit: float
    is_relative: bool = False

    def transform(self, values: np.ndarray) -> np.ndarray:
        return np.arcsinh(values / self.unit) if self.is_relative else values / self.unit

    def slope(self, values: np.ndarray) -> np.ndarray | float:
        return 1 / np.hypot(values, self.unit) if self.is_relative else 1 / self.unit


def noise_models(y: np.ndarray) -> tuple[Noise, ...]:
    """Absolute noise, then relative noise if `y` spans decades."""
    magnitudes = np.sort(np.abs(y[y != 0]))
    if not len(magnitudes):
        return (Noise(1.0),)
    largest = magnitudes[-1]
    absolute = Noise(float(largest * np.sqrt(np.mean((y / largest) ** 2))))
    tail = len(magnitudes) // 20
    low, high = float(magnitudes[tail]), float(magnitudes[-1 - tail])
    if high < 30 * low or len(magnitudes) < 0.9 * len(y):
        return (absolute,)
    return absolute, Noise(low, is_relative=True)


class Target:
    """A sample's `y` under one noise model."""

    def __init__(self, noise: Noise, y: np.ndarray, weights: np.ndarray, rounding: Rounding):
        self.noise = noise
        self._root_weights = np.sqrt(weights / weights.mean())
        self._y = noise.transform(y)
        slope = self.slope(y)
        scale = np.hypot(y, noise.unit)
        # Variances below these are not gains: float64's error, and a share of the data's rounding.
        self.least_variance = float(np.mean((FLOAT64_ERROR * scale * slope) ** 2))
        self.floor = self.least_variance + float(np.mean((rounding.error(y) * slope) ** 2)) / 30
        # The change of variables that makes likelihoods comparable between noise models.
        self.offset = _RELATIVE_NOISE_COST * noise.is_relative - float(np.log(slope).sum())

    def residual(self, values: np.ndarray) -> np.ndarray:
        return (self._y - self.noise.transform(values)) * self._root_weights

    def slope(self, values: np.ndarray) -> np.ndarray:
        return self.noise.slope(values) * self._root_weights

    def cost(self, values: np.ndarray) -> float:
        residual = self.residual(values)
        variance = float(residual @ residual) / len(residual) + self.floor
        cost = 0.5 * len(residual) * math.log(variance) + self.offset
        return cost if cost < math.inf else math.inf


class LossTarget(Target):
    """A sample's `y` under a loss that is not a squared error.

    Constants minimise the loss itself. Models are judged by residuals that stand for it: the root
    of each row's loss or, for an even and robust loss, the error. A robust loss has them cut off,
    as a few outliers would otherwise hide all that a model gains on the other rows.
    """

    def __init__(self, noise: Noise, loss: RowLoss, weights: np.ndarray, rounding: Rounding):
        self.noise, self.loss, self.offset = noise, loss, 0.0
        self._weights, self._root_weights = weights, np.sqrt(weights / weights.mean())
        self._is_error = loss.shape.is_robust and loss.shape.is_even
        y, self._unit = loss.y, 1.0
        self._unit = float(np.abs(self._roots(loss.ideal + loss.spread)).mean()) or 1.0

        def variance(errors: np.ndarray) -> float:
            return (
                float(np.nansum(self.residual(y + errors) ** 2) / len(y))
                if loss.is_distance
                else 1e-12
            )

        self.least_variance = max(variance(FLOAT64_ERROR * np.hypot(y, noise.unit)), 1e-30)
        self.floor = self.least_variance + variance(rounding.error(y)) / 30

    def total(self, values: np.ndarray) -> float:
        return float(self._weights @ self.loss.values(values))

    def stand_in(self, values: np.ndarray, blur: float) -> Target:
        """The least squares whose step from `values` lowers the loss."""
        y, weights = self.loss.working(values, blur)
        return Target(self.noise, y, weights * self._weights, Rounding())

    def residual(self, values: np.ndarray) -> np.ndarray:
        roots = self._roots(values)
        if self.loss.shape.is_robust and np.isfinite(roots).all():
            rank = int(_SHARE_OF_INLIERS * (len(roots) - 1) + 0.999)
            cut = _CUT * np.partition(np.abs(roots), rank)[rank]
            roots = np.clip(roots, -cut, cut)
        return roots * self._root_weights

    def slope(self, values: np.ndarray) -> np.ndarray:
        if self._is_error:
            return self._root_weights / (self._unit * self._sigma)
        return self._root_weights * np.sqrt(self.loss.working(values, 1.0)[1]) / self._unit

    @property
    def _sigma(self) -> np.ndarray | float:
        return 1.0 if self.loss.sigma is None else self.loss.sigma

    def _roots(self, values: np.ndarray) -> np.ndarray:
        if self._is_error:
            return (self.loss.y - values) / (self._unit * self._sigma)
        excess = np.maximum(self.loss.values(values) - self.loss.lowest, 0.0)
        return np.copysign(np.sqrt(excess), self.loss.ideal - values) / self._unit


def make_targets(
    loss: RowLoss, weights: np.ndarray, noises: tuple[Noise, ...], rounding: Rounding
) -> list[Target]:
    """The ways in which errors may be measured. Only the default loss has more than one."""
    if not loss.is_squared:
        return [LossTarget(noises[0], loss, weights, rounding)]
    if loss.sigma is not None:
        weights = weights * (loss.sigma.min() / loss.sigma) ** 2
    allowed = noises if loss.name == "auto" else noises[:1]
    return [Target(noise, loss.y, weights, rounding) for noise in allowed]
