"""The engine's front: values and derivatives of a batch of trees, under any JAX transformation."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax.custom_batching import custom_vmap
from jaxtyping import Array, Float

from jaxsr.engine.mosaic import mosaic
from jaxsr.engine.routes import Route, route_to
from jaxsr.engine.xla import Rows, branching, in_turn, masked
from jaxsr.trees.indexing import pick
from jaxsr.trees.operators import Operator
from jaxsr.trees.tensors import VARIABLE, Trees, column_of, is_constant, opcode_of

LAUNCHERS: dict[str, Callable[..., Rows]] = {
    "branching": branching,
    "mosaic": mosaic,
    "masked": masked,
}

Columns = Float[Array, "columns rows"]
Values = Float[Array, "trees rows"]


@dataclass(frozen=True)
class Engine:
    """Runs a flat batch of trees on a table stored by columns.

    Under `vmap` the mapped axis joins the launch. Under `jvp` and `grad` the masked launcher
    takes over, which gives derivatives of any order.
    """

    operators: tuple[Operator, ...]
    launcher: str
    reversible: bool = True

    def forward_mode(self) -> "Engine":
        """An engine that keeps the CPU launcher under `jvp` and `jacfwd`, but allows no `grad`."""
        return replace(self, reversible=False)

    def values(self, trees: Trees, X: Columns) -> Values:
        return self._launch(trees, None, X)[:, 0]

    def route_to_constants(self, trees: Trees, count: int) -> Route:
        return route_to(trees, self.operators, is_constant(trees), count)

    def slopes(
        self, trees: Trees, route: Route, X: Columns
    ) -> tuple[Values, Float[Array, "trees wanted rows"]]:
        """Values, and derivatives by each of the route's leaves: zero where it has none."""
        rows = self._launch(trees, route, X)
        return rows[:, 0], rows[:, 1:]

    def input_slopes(
        self, trees: Trees, X: Columns
    ) -> tuple[Values, Float[Array, "trees columns rows"]]:
        """Values, and derivatives by each column."""
        most_leaves = (trees.code.shape[-1] + 1) // 2
        route = route_to(trees, self.operators, opcode_of(trees.code) == VARIABLE, most_leaves)
        values, by_leaf = self.slopes(trees, route, X)
        columns = pick(column_of(trees.code), route.leaves)
        return values, jax.vmap(partial(jax.ops.segment_sum, num_segments=len(X)))(by_leaf, columns)

    def _launch(self, trees: Trees, route: Route | None, X: Columns) -> Array:
        @custom_vmap
        def grouped(*arguments: Any) -> Rows:
            return LAUNCHERS[self.launcher](self.operators, *arguments)

        @grouped.def_vmap
        def join_launch(size: int, mapped: Any, *arguments: Any) -> tuple[Rows, bool]:
            """Tables of their own make more groups. A shared one, never copied, gets more trees."""
            (*batch, X), (*in_batch, in_X) = arguments, mapped
            axis = 0 if in_X else 1

            def merge(array: Array, is_mapped: bool) -> Array:
                full = array if is_mapped else jnp.broadcast_to(array, (size, *array.shape))
                return jax.lax.collapse(jnp.moveaxis(full, 0, axis), axis, axis + 2)

            rows = grouped(*jax.tree.map(merge, batch, in_batch), merge(X, True) if in_X else X)
            shape = *rows.shape[:axis], size, rows.shape[axis] // size, *rows.shape[axis + 1 :]
            return jnp.moveaxis(rows.reshape(shape), axis, 0), True

        launch: Any = partial(in_turn, self.operators)
        if self.reversible or self.launcher != "branching":
            launch = jax.custom_jvp(lambda *arguments: grouped(*arguments))
            launch.defjvp(partial(jax.jvp, partial(masked, self.operators)))
        return launch(*jax.tree.map(lambda array: array[None], (trees, route, X)))[0]
