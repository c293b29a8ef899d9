"""Losses of a prediction for one row, and the weighted least squares that stand in for them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from jaxsr.checks import require_positive
from jaxsr.hints import refuse_unknown
from jaxsr.trees.elementwise import Elementwise

NAMES = ("squared", "absolute", "huber", "relative", "logistic", "poisson")
_ALIASES = {"mse": "squared", "l2": "squared", "mae": "absolute", "l1": "absolute"}
_PROBED_ROWS = 512

Rowwise = Callable[[np.ndarray, np.ndarray], np.ndarray]  # Of y and the prediction.


@dataclass(frozen=True)
class Loss:
    """A named loss with its option: `Loss("huber", delta=0.5)`.

    `delta` is the error at which Huber's loss turns from squared to linear. It is in the units of
    y, or of `sigma` if that is given. The default is a tenth of y's median absolute deviation, or
    1.345 with `sigma`.
    """

    name: str = "squared"
    delta: float | None = None

    def __post_init__(self) -> None:
        refuse_unknown([self.name], NAMES, "loss", _ALIASES)
        if self.delta is not None and self.name != "huber":
            raise ValueError(f"Only the loss 'huber' has a delta, not {self.name!r}.")
        if self.delta is not None:
            require_positive("delta", self.delta)


LossLike = str | Loss | Callable[..., Any] | None


class _Shape(NamedTuple):
    value: Rowwise
    slope: Rowwise
    # None for a distance: a loss that is lowest where the prediction is y.
    curvature: Rowwise | None = None
    is_robust: bool = False  # Whether it grows more slowly than the square, on both sides.
    is_even: bool = True


_SQUARED = _Shape(lambda y, p: (p - y) ** 2, lambda y, p: 2 * (p - y))


@dataclass(frozen=True, eq=False)
class RowLoss:
    """A loss bound to the rows of a table. Both y and predictions are divided by `sigma`."""

    name: str  # One of `NAMES`, "custom", or "auto": squared, on whichever scale suits the noise.
    shape: _Shape
    y: np.ndarray
    sigma: np.ndarray | None

    @property
    def is_squared(self) -> bool:
        return self.shape is _SQUARED

    @property
    def is_distance(self) -> bool:
        return self.shape.curvature is None

    def take(self, rows: np.ndarray | slice) -> "RowLoss":
        return replace(self, y=self.y[rows], sigma=None if self.sigma is None else self.sigma[rows])

    def values(self, predictions: np.ndarray) -> np.ndarray:
        return self._apply(self.shape.value, predictions, 0)

    def slopes(self, predictions: np.ndarray) -> np.ndarray:
        return self._apply(self.shape.slope, predictions, 1)

    def _apply(self, function: Rowwise, predictions: np.ndarray, order: int) -> np.ndarray:
        if self.sigma is None:
            return function(self.y, predictions)
        return function(self.y / self.sigma, predictions / self.sigma) / self.sigma**order

    @cached_property
    def ideal(self) -> np.ndarray:
        """The prediction with the least loss in each row, or one far on the way to it."""
        if self.shape.curvature is None:
            return self.y
        starts = np.array([self.y, 0 * self.y, self.y / 2, np.log(np.abs(self.y) + 0.1)])
        losses = np.nan_to_num([self.values(start) for start in starts], nan=np.inf)
        best, reach = starts[losses.argmin(0), np.arange(len(self.y))], np.ones(len(self.y))
        for _ in range(12):
            step = -self.slopes(best) / self._apply(self.shape.curvature, best, 2)
            trial = best + reach * np.where(np.isfinite(step), step, -np.sign(self.slopes(best)))
            is_better = self.values(trial) < self.values(best)
            best, reach = np.where(is_better, trial, best), np.where(is_better, 1.0, reach / 4)
        return best

    @cached_property
    def spread(self) -> float:
        """The scale of predictions."""
        return _spread(self.ideal)

    @cached_property
    def lowest(self) -> np.ndarray:
        """About the least that each row's loss can be. A loss may be undefined just at y."""
        probes = (self.ideal + side * 1e-15 * self.spread for side in (0, 1, -1))
        return np.nan_to_num(np.fmin.reduce([self.values(probe) for probe in probes]))

    def working(self, predictions: np.ndarray, blur: float = 0.1) -> tuple[np.ndarray, np.ndarray]:
        """A target and weights whose squared error has this loss's slope at `predictions`.

        Errors below `blur` times the median count as that large, so no row takes all the weight.
        """
        errors = predictions - self.y
        if self.is_squared:
            return self.y, np.ones(len(self.y)) if self.sigma is None else self.sigma**-2.0
        if self.shape.curvature is None:
            least = 1e-15 * (np.abs(self.y) + self.spread)
            least += blur * np.median(np.abs(errors)) * self.shape.is_robust
            errors = np.copysign(np.maximum(np.abs(errors), least), errors)
            return self.y, _usable(self.slopes(self.y + errors) / (2 * errors))
        slopes = self.slopes(predictions)
        # Where the loss is nearly straight, a Newton step would be far too long.
        bend = self._apply(self.shape.curvature, predictions, 2)
        bend = _usable(np.maximum(bend, np.abs(slopes) / (2 * self.spread + np.std(predictions))))
        return predictions - np.nan_to_num(slopes) / bend, bend / 2


def check_loss(loss: LossLike) -> None:
    if callable(loss):
        _derivatives(loss)
    elif not isinstance(loss, Loss | None):
        Loss(loss)


def bind_loss(loss: LossLike, y: np.ndarray, sigma: np.ndarray | None = None) -> RowLoss:
    """Raises `ValueError` if y or `sigma` does not suit the loss."""
    if callable(loss):
        with np.errstate(all="ignore"):
            return RowLoss("custom", _custom(loss, y if sigma is None else y / sigma), y, sigma)
    if loss is None:
        return RowLoss("auto" if sigma is None else "squared", _SQUARED, y, sigma)
    named = loss if isinstance(loss, Loss) else Loss(loss)
    name, shape = named.name, _SQUARED
    if sigma is not None and name in ("relative", "logistic", "poisson"):
        raise ValueError(f"The {name} loss sets each row's uncertainty itself, so takes no sigma.")
    if name == "relative":
        _require(y != 0, y, "The relative loss divides by y, which must not be 0")
        sigma = np.abs(y)
    elif name == "absolute":
        shape = _Shape(lambda y, p: np.abs(p - y), lambda y, p: np.sign(p - y), is_robust=True)
    elif name == "huber":
        shape = _huber(named.delta or (0.1 * _spread(y) if sigma is None else 1.345))
    elif name == "logistic":
        _require((y >= 0) & (y <= 1), y, "The logistic loss needs y from 0 to 1")
        shape = _LOGISTIC
    elif name == "poisson":
        _require(y >= 0, y, "The Poisson loss needs y that is not negative")
        shape = _Shape(_deviance, lambda y, p: 2 * (p - y) / p, is_even=False)
    return RowLoss(name, shape, y, sigma)


def _require(holds: np.ndarray, y: np.ndarray, rule: str) -> None:
    if not holds.all():
        raise ValueError(f"{rule}, but it holds {y[holds.argmin()]:g}.")


def _spread(y: np.ndarray) -> float:
    """The median absolute deviation; failing that the mean one, or y's size, or one."""
    deviations = np.abs(y - np.median(y))
    return float(np.median(deviations) or deviations.mean() or abs(y[0]) or 1.0)


def _usable(weights: np.ndarray) -> np.ndarray:
    weights = np.nan_to_num(weights, posinf=0.0).clip(0)
    return weights + (1e-12 * weights.max() or 1.0)


def _huber(delta: float) -> _Shape:
    def value(y: np.ndarray, p: np.ndarray) -> np.ndarray:
        inner = np.minimum(np.abs(p - y), delta)
        return inner * (np.abs(p - y) - inner / 2)

    return _Shape(value, lambda y, p: np.clip(p - y, -delta, delta), is_robust=True)


def _deviance(y: np.ndarray, p: np.ndarray) -> np.ndarray:
    excess = (p - y) / np.where(y > 0, y, 1.0)
    return np.where(p < 0, np.inf, 2 * np.where(y > 0, y * (excess - np.log1p(excess)), p))


def _chance(log_odds: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -log_odds))


_LOGISTIC = _Shape(
    lambda y, p: y * np.logaddexp(0, -p) + (1 - y) * np.logaddexp(0, p),
    lambda y, p: _chance(p) - y,
    lambda y, p: _chance(p) * _chance(-p),
    is_even=False,
)


@lru_cache(maxsize=16)
def _derivatives(function: Callable[..., Any]) -> tuple[Rowwise, Rowwise, Rowwise]:
    value = Elementwise(function, 2, "The loss, a function of (y, prediction),")
    slope = value.derivative(1)
    return partial(value, np), partial(slope, np), partial(slope.derivative(1), np)


def _custom(function: Callable[..., Any], y: np.ndarray) -> _Shape:
    """A user's loss, with its traits found by trying it round y."""
    value, slope, curvature = _derivatives(function)
    y = y[:: 1 + len(y) // _PROBED_ROWS]
    spread, at_y = _spread(y), value(y, y)

    def rises(reach: float) -> np.ndarray:
        return np.array([value(y, y + side * reach * spread) - at_y for side in (1, -1)])

    near, far, farther = rises(1e-3), rises(30), rises(300)
    if not any(np.isfinite(value(y, np.full(len(y), p))).all() for p in (y.mean(), 0.01)):
        raise ValueError("The loss is not finite on every row for a prediction of y's mean, or 0.")
    if (near < -1e-12 * np.abs(at_y)).any() or (far < 0).any():
        return _Shape(value, slope, curvature, is_even=False)
    is_even = bool(np.allclose(far[0], far[1], rtol=1e-6, atol=0))
    return _Shape(value, slope, None, bool((farther < 50 * far).all()), is_even)
