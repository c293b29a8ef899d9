"""The implicit score as a task: how near the points lie to where `a*f + b*pivot` is constant.

Slopes along one random direction for each row come from a short step, and are trusted as far as
they predict a long one. Differences, unlike derivatives, show rounding for what it is: a tree
whose values are lost to it has no slope that predicts anything.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from jaxsr.engine.engine import Engine
from jaxsr.engine.routes import Route
from jaxsr.fitting.heads import dot
from jaxsr.fitting.task import NormalEquations
from jaxsr.trees.tensors import Trees

STEPS = (0.0, 0.004, 0.1)

_LEAST_AGREEMENT = 0.6
_LEAST_DISTANCE = 3e-6
# Breeding tells apart trees so poor that the score counts them all alike.
_FARTHEST_BRED, _FARTHEST_SCORED = 1.5, 0.4


class Profile(NamedTuple):
    values: Float[Array, "*functions rows"]  # About the mean of each group.
    tangent: Float[Array, "*functions rows"]
    secant: Float[Array, "*functions rows"]


class _Blend(NamedTuple):
    equation: Profile
    tree: Profile  # At unit length.
    shares: Float[Array, "2 trees 1"]  # Of that, and of the pivot.
    size: Float[Array, "trees 1"]  # Of the tree as it was.
    slope: Float[Array, "trees rows"]  # What values are measured against.


class ZeroSetTask(NamedTuple):
    X: Float[Array, "columns steps_times_rows"]
    centring: Float[Array, "rows rows"]  # Takes out each group's mean, and rows of no weight.
    weight: Float[Array, " rows"]  # Sums to one.
    pivot: Float[Array, " steps_times_rows"]
    # If so, the tree is a plain regression for the pivot, and gains nothing by being steep.
    is_solved: Bool[Array, ""]

    @property
    def floor(self) -> Array:
        return jnp.float32(_LEAST_DISTANCE**2)

    def loss(self, engine: Engine, trees: Trees) -> Float[Array, " trees"]:
        return self._loss(self._blend(engine.values(trees, self.X)))

    def score(self, engine: Engine, trees: Trees) -> Float[Array, " trees"]:
        """The mean distance over the fourth power of the slopes' agreement, whichever the run."""
        equation = self._blend(engine.values(trees, self.X)).equation
        return self._judged(equation, equation.tangent, _FARTHEST_SCORED, 4)

    def linearise(
        self, engine: Engine, trees: Trees, route: Route
    ) -> tuple[Float[Array, " trees"], NormalEquations]:
        """For the values over the root mean square of the slopes, differentiating through both."""
        values, slopes = engine.slopes(trees, route, self.X)
        blend, pivot = self._blend(values), self._unit(self._profile(self.pivot))[0]
        (own, other), residual, steep = blend.shares, blend.equation.values, ~self.is_solved
        by_constant = self._profile(slopes * (own / blend.size)[:, None])
        turned = other * blend.tree.values - own * pivot.values
        turned_slope = other * steep * blend.tree.tangent - own * pivot.tangent
        changes = jnp.concatenate([by_constant.values, turned[:, None]], 1)
        tilts = jnp.concatenate([steep * by_constant.tangent, turned_slope[:, None]], 1)
        leaning = self.weight * blend.slope / self._mean(blend.slope**2)[:, None]
        jacobian = changes - jnp.sum(tilts * leaning[:, None], -1)[..., None] * residual[:, None]
        rows = jnp.concatenate([jacobian, -residual[:, None]], 1)
        gram, loss = dot("tir,tjr->tij", rows, rows), self._loss(blend)
        # In units of the loss, so that a step's forecast is the share that it would take off.
        gram *= (loss / (gram[:, -1, -1] + 1e-30))[:, None, None]
        coupling = gram[:, -2] * jnp.where(gram[:, -2, -2] > 0, gram[:, -2, -2] ** -0.5, 0)[:, None]
        gram -= coupling[:, :, None] * coupling[:, None]
        noise = 1e-6 * coupling[:, :-2] ** 2 + 1e-20
        return loss, NormalEquations(gram[:, :-2, :-2], gram[:, -1, :-2], noise)

    def _mean(self, rows: Array) -> Array:
        return jnp.sum(self.weight * rows, -1)

    def _profile(self, rows: Array) -> Profile:
        here, near, far = jnp.split(rows, len(STEPS), -1)
        centred = dot("...r,rs->...s", here - here[..., :1], self.centring)
        return Profile(centred, (near - here) / STEPS[1], (far - here) / STEPS[2])

    def _unit(self, profile: Profile) -> tuple[Profile, Array]:
        size = jnp.sqrt(self._mean(profile.values**2 + profile.tangent**2))[..., None] + 1e-18
        return Profile(*(field / size for field in profile)), size

    def _blend(self, values: Array) -> _Blend:
        """The least eigenvector of a 2 by 2 pencil (A, B), as the greatest one of adj(A) B."""
        (f, size), p = self._unit(self._profile(values)), self._unit(self._profile(self.pivot))[0]
        counted = f.tangent * ~self.is_solved
        aff, afp, app, bff, bfp, bpp = (
            self._mean(first * second)
            for u, v in ((f.values, p.values), (counted, p.tangent))
            for first, second in ((u, u), (u, v), (v, v))
        )
        top = app * bff - afp * bfp, app * bfp - afp * bpp
        bottom = aff * bfp - afp * bff, aff * bpp - afp * bfp
        half_gap = (top[0] - bottom[1]) / 2
        root = jnp.sqrt(jnp.maximum(half_gap**2 + top[1] * bottom[0], 0))
        first, second = (
            jnp.stack([half_gap + root, bottom[0]]),
            jnp.stack([top[1], root - half_gap]),
        )
        shares = jnp.where(half_gap > 0, first, second)[..., None]
        shares /= jnp.abs(shares).max(0)
        equation = Profile(*(shares[0] * a + shares[1] * b for a, b in zip(f, p, strict=True)))
        return _Blend(equation, f, shares, size, shares[0] * counted + shares[1] * p.tangent)

    def _loss(self, blend: _Blend) -> Array:
        level = jnp.sqrt(self._mean(blend.slope**2))[:, None]
        slope, power = jnp.where(self.is_solved, level, blend.slope), 4 * ~self.is_solved
        return self._judged(blend.equation, slope, _FARTHEST_BRED, power) ** 2

    def _judged(
        self, equation: Profile, slope: Array, farthest: float, power: Array | int
    ) -> Array:
        values, t, s = equation
        distance = self._mean(jnp.fmin(jnp.abs(values / slope), farthest))
        agreement = self._mean(jnp.nan_to_num(2 * s * t / (s * s + t * t), posinf=0, neginf=0))
        score = jnp.maximum(distance / agreement**power, _LEAST_DISTANCE)
        return jnp.where(agreement > _LEAST_AGREEMENT, score, jnp.inf)
