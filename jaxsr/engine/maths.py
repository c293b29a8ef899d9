"""The array namespaces that the engine gives to operators."""

import math
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
from jaxtyping import Array

# Taylor series of f(t) / t in t**2, highest power first, for |t| up to tan(pi/8), 1/2 and pi/2.
_ATAN_SERIES = tuple((-1) ** k / (2 * k + 1) for k in reversed(range(9)))
_ASIN_SERIES = tuple(math.comb(2 * k, k) / 4**k / (2 * k + 1) for k in reversed(range(10)))
_SINE_SERIES = tuple((-1) ** k / math.factorial(2 * k + 1) for k in reversed(range(7)))
# The first two have so few bits that their multiples are exact (Cody and Waite's reduction).
_PARTS_OF_PI = 201 / 2**6, 507 / 2**19, math.pi - 201 / 2**6 - 507 / 2**19


class Maths:
    """`jax.numpy`, with `power` composed from functions that vectorise on every back end."""

    def __getattr__(self, name: str) -> Any:
        return getattr(jnp, name)

    def power(self, base: Array, exponent: Array) -> Array:
        size = jnp.exp(exponent * jnp.log(jnp.where(base == 0, 1.0, jnp.abs(base))))
        odd = jnp.abs(exponent - 2.0 * jnp.round(0.5 * exponent))
        negative = jnp.where(odd == 0, size, jnp.where(odd == 1, -size, jnp.nan))
        at_zero = jnp.where(exponent > 0, 0.0, jnp.where(exponent == 0, size, size * jnp.inf))
        return jnp.where(base > 0, size, jnp.where(base == 0, at_zero, negative))


class KernelMaths(Maths):
    """Composes the functions that Mosaic does not lower from those it does."""

    def tan(self, a: Array) -> Array:
        return self.sin(a) / self.cos(a)

    def arctan(self, a: Array) -> Array:
        return _angle(a, jnp.ones_like(a))

    def arcsin(self, a: Array) -> Array:
        size = jnp.abs(a)
        part = _odd_series(_ASIN_SERIES, jnp.minimum(size, jnp.sqrt(0.5 - 0.5 * size)))
        angle = jnp.where(size > 0.5, math.pi / 2 - 2.0 * part, part)
        return jnp.where(a < 0, -angle, angle)

    def arccos(self, a: Array) -> Array:
        return 2.0 * _angle(jnp.sqrt(1.0 - a), jnp.sqrt(1.0 + a))


class CpuMaths(KernelMaths):
    """For float32. XLA's own sine works in float64, or on one row at a time."""

    def sin(self, a: Array) -> Array:
        turns = jnp.round(a * (1 / math.pi))
        return _sine_past(a, turns, turns)

    def cos(self, a: Array) -> Array:
        turns = jnp.ceil(a * (1 / math.pi))
        return _sine_past(a, turns - 0.5, turns)


def _odd_series(series: Sequence[float], t: Array) -> Array:
    square = t * t
    total: Array | float = series[0]
    for coefficient in series[1:-1]:
        total = total * square + coefficient
    return t + t * square * total


def _angle(rise: Array, run: Array) -> Array:
    """atan(rise / run), for run >= 0."""
    height = jnp.abs(rise)
    t = jnp.minimum(height, run) / jnp.maximum(height, run)
    half = _odd_series(_ATAN_SERIES, t / (1.0 + jnp.sqrt(1.0 + t * t)))
    angle = jnp.where(height > run, math.pi / 2 - 2.0 * half, 2.0 * half)
    return jnp.where(rise < 0, -angle, angle)


def _sine_past(a: Array, half_turns: Array, flips: Array) -> Array:
    """sin(a - pi * half_turns) * (-1)**flips. Of a huge `a`, the error is that of rounding it."""
    for part in _PARTS_OF_PI:
        a = a - half_turns * part
    sine = jnp.clip(_odd_series(_SINE_SERIES, a), -1.0, 1.0)
    return jnp.where(0.5 * flips == jnp.round(0.5 * flips), sine, -sine)
