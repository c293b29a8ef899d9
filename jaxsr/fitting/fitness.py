"""The task of lowering a fitness that the user computes from a formula."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxsr.engine.engine import Engine
from jaxsr.engine.formulas import Formulas
from jaxsr.engine.routes import Route
from jaxsr.fitting.heads import EXACT, dot
from jaxsr.fitting.task import NormalEquations
from jaxsr.trees.tensors import Trees


class Fitness(NamedTuple):
    """`function` gives one formula's loss, or an array of residuals whose mean square it is."""

    function: Callable[[Formulas], Any]
    columns: int
    constants: int
    scale: Float[Array, ""]  # The loss of a worthless formula.

    @property
    def floor(self) -> Array:
        return jnp.float32(EXACT)

    def loss(self, engine: Engine, trees: Trees) -> Array:
        return jax.vmap(lambda formula: self._loss(self._outcome(formula)))(self._of(engine, trees))

    def linearise(
        self, engine: Engine, trees: Trees, route: Route
    ) -> tuple[Array, NormalEquations]:
        return jax.vmap(self._linearise)(self._of(engine, trees))

    def _of(self, engine: Engine, trees: Trees) -> Formulas:
        return Formulas.of(engine, trees, self.columns, self.constants)

    def _outcome(self, formula: Formulas) -> Array:
        return jnp.asarray(self.function(formula), jnp.float32)

    def _loss(self, outcome: Array) -> Array:
        loss = (jnp.mean(outcome**2) if outcome.ndim else outcome) / self.scale
        return jnp.where(jnp.isfinite(loss), loss, jnp.inf)

    def _linearise(self, formula: Formulas) -> tuple[Array, NormalEquations]:
        def twice(constants: Array) -> tuple[Array, Array]:
            return (self._outcome(formula.with_constants(constants)),) * 2

        noise = jnp.full_like(formula.constants, 1e-20)
        if not jax.eval_shape(self._outcome, formula).ndim:
            # A loss alone has no Gauss-Newton matrix, so only a `Descent` can lower it.
            gradient, loss = jax.grad(twice, has_aux=True)(formula.constants)
            downhill = -0.5 * gradient / self.scale
            return self._loss(loss), NormalEquations(jnp.diag(noise), downhill, noise)
        slopes, residuals = jax.jacfwd(twice, has_aux=True)(formula.constants)
        rows = jnp.vstack([slopes.reshape(residuals.size, -1).T, -residuals.ravel()])
        gram = dot("ir,jr->ij", rows, rows)[:, :-1] / (residuals.size * self.scale)
        return self._loss(residuals), NormalEquations(gram[:-1], gram[-1], noise)
