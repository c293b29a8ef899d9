"""The fitness functions of Ruijter (2017): how far gradients are from the data's normals."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from jaxsr.engine.engine import Engine
from jaxsr.trees.tensors import Trees

_VANISHING = 1e-9  # A component of a unit vector that is too small to divide by.


class Ratios(NamedTuple):
    """How to sum the errors of the implicit derivatives, which are ratios of two components."""

    squared: bool | Bool[Array, ""]
    independent: bool | Bool[Array, ""]  # Of dx/dy and dy/dx, only the smaller error counts.
    averaged: bool | Bool[Array, ""]  # The mean of each pair's logarithm, with dy/dx alone.


# The inner product has no ratios. All the others share their compiled code.
FITNESS: dict[str, Ratios | None] = {
    "inner-product": None,
    "schmidt-lipson": Ratios(squared=False, independent=False, averaged=True),
    "sad": Ratios(squared=False, independent=False, averaged=False),
    "ssd": Ratios(squared=True, independent=False, averaged=False),
    "sisd": Ratios(squared=True, independent=True, averaged=False),
    "siad": Ratios(squared=False, independent=True, averaged=False),
}


class Target(NamedTuple):
    """Points with their unit normals, padded to any number, and how to compare with those."""

    points: Float[Array, "columns rows"]
    normals: Float[Array, "columns rows"]
    used: Bool[Array, " rows"]
    ratios: Ratios | None


def fitness_of(engine: Engine, target: Target, trees: Trees) -> Float[Array, " trees"]:
    """A tree that is not finite loses. A point where it has no gradient counts as the worst."""
    values, gradients = engine.input_slopes(trees, target.points)
    steepness = jnp.sqrt(jnp.sum(gradients**2, 1))
    directions = gradients / steepness[:, None]
    if target.ratios is None:
        misfit, worst = _by_angle(directions, target.normals), jnp.log(2.0)
    else:
        misfit = _by_ratios(target, directions)
        worst = _by_ratios(target, jnp.full_like(directions[:1], jnp.nan))
    misfit = jnp.where(steepness > 0, misfit, worst)
    misfit = jnp.where(jnp.isfinite(values) & jnp.isfinite(steepness), misfit, jnp.inf)
    return jnp.sum(jnp.where(target.used, misfit, 0.0), 1)


def _by_angle(directions: Float[Array, "trees columns rows"], normals: Array) -> Array:
    """log(1 + (1 - |cosine|)), from the vectors' gap, which keeps a small angle's digits."""
    side = jnp.where(jnp.sum(directions * normals, 1, keepdims=True) < 0, -1.0, 1.0)
    return jnp.log1p(0.5 * jnp.sum((directions - side * normals) ** 2, 1))


def _by_ratios(target: Target, directions: Float[Array, "trees columns rows"]) -> Array:
    squared, independent, averaged = target.ratios  # type: ignore[misc]
    first, second = np.triu_indices(len(target.normals), 1)

    def error(above: np.ndarray, below: np.ndarray) -> Array:
        """Two infinite slopes agree. One alone is as wrong as a slope can be."""
        own, true = directions[:, below], target.normals[below]
        gap = jnp.abs(directions[:, above] / own - target.normals[above] / true)
        both_finite = (jnp.abs(own) > _VANISHING) & (jnp.abs(true) > _VANISHING)
        neither = (jnp.abs(own) <= _VANISHING) & (jnp.abs(true) <= _VANISHING)
        gap = jnp.where(both_finite, gap, jnp.where(neither, 0.0, 2 / _VANISHING))
        return jnp.where(squared, gap * gap, gap)

    forth, back = error(first, second), error(second, first)
    total = jnp.where(independent, jnp.minimum(forth, back), forth + back).sum(1)
    return jnp.where(averaged, jnp.log1p(forth).mean(1) / target.used.sum(), jnp.log1p(total))
