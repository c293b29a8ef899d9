"""The rows that forms are fitted on, and the two ways of measuring error on them."""

import math
from typing import NamedTuple

import numpy as np

from jaxsr.expressions.polish.algebra import GROUP, Atom, Sum
from jaxsr.expressions.polish.rounding import FLOAT64_ERROR, Rounding
from jaxsr.trees.operators import operator_named

# What relative noise must gain, in nats, to be preferred to absolute noise.
_RELATIVE_NOISE_COST = 3.0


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


class Sample:
    def __init__(
        self,
        X: np.ndarray,
        y: np.ndarray,
        weights: np.ndarray,
        noises: tuple[Noise, ...],
        rounding: Rounding,
    ) -> None:
        self.columns = list(np.ascontiguousarray(X.T))
        self.y, self.weights, self.rows = y, weights, len(y)
        self.targets = [Target(noise, y, weights, rounding) for noise in noises]
        self._known: dict[Atom, np.ndarray] = {}

    def likeliest_target(self, values: np.ndarray) -> Target:
        if len(self.targets) == 1:
            return self.targets[0]
        return min(self.targets, key=lambda target: target.cost(values))

    def values(self, form: Sum) -> np.ndarray:
        total = np.zeros(self.rows)
        for factors, coefficient in form:
            term: np.ndarray | float = coefficient.value
            for atom, (exponent, _) in factors:
                base = self.atom_values(atom)
                term = term * (base if exponent == 1 else _power(base, exponent))
            total += term
        return total

    def atom_values(self, atom: Atom) -> np.ndarray:
        if not atom.arguments:
            return self.columns[atom.column]
        values = self._known.get(atom)
        if values is None:
            arguments = [self.values(argument) for argument in atom.arguments]
            is_group = atom.name == GROUP
            values = arguments[0] if is_group else operator_named(atom.name).apply(np, *arguments)
            if len(self._known) >= 256:
                self._known.clear()
            self._known[atom] = values
        return values


def _power(base: np.ndarray, exponent: float) -> np.ndarray:
    # NumPy has quick routes for the exponents 2, 1/2 and -1 only.
    return 1 / base**-exponent if exponent in (-2, -0.5) else base**exponent
