"""Trees as functions that users call, and differentiate, in their own JAX code."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax.custom_derivatives import SymbolicZero
from jaxtyping import Array, Float, Int

from jaxsr.engine.engine import Engine
from jaxsr.engine.routes import Route, route_to
from jaxsr.trees.indexing import pick, place, running_total
from jaxsr.trees.tensors import CONSTANT, VARIABLE, Trees, column_of, opcode_of, span_of


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class Formulas:
    """A batch of formulas or, after indexing or under `vmap`, one. It is a pytree.

    `constants` has a row for each formula, from left to right and padded to one length.
    """

    constants: Float[Array, "*trees constants"]
    _shape: Trees  # Its constants are out of date.
    _route: Route  # To every leaf.
    _slots: Int[Array, "*trees constants"]  # Which of those leaves each constant is.
    _engine: Engine = field(metadata={"static": True})
    _columns: int = field(metadata={"static": True})

    @classmethod
    def of(cls, engine: Engine, trees: Trees, columns: int, constants: int) -> "Formulas":
        most = (trees.code.shape[-1] + 1) // 2
        route = route_to(trees, engine.operators, span_of(trees.code) == 1, most)
        is_constant = opcode_of(_at_leaves(trees, route)) == CONSTANT
        turn = jnp.where(is_constant, running_total(is_constant) - 1, constants)
        none = jnp.full((*trees.length.shape, constants), most, jnp.int32)
        slots = place(none, turn, jnp.broadcast_to(jnp.arange(most, dtype=jnp.int32), turn.shape))
        values = jnp.where(slots < most, pick(pick(trees.value, route.leaves), slots), 0.0)
        return cls(values, trees, route, slots, engine, columns)

    @property
    def trees(self) -> Trees:
        leaves, nowhere = self._route.leaves, self._shape.code.shape[-1]
        nodes = jnp.where(self._slots < leaves.shape[-1], pick(leaves, self._slots), nowhere)
        return self._shape._replace(value=place(self._shape.value, nodes, self.constants))

    @property
    def size(self) -> Int[Array, " *trees"]:
        """The number of nodes in each tree."""
        return self._shape.length

    def with_constants(self, constants: Any) -> "Formulas":
        constants = jnp.asarray(constants, jnp.float32)
        if constants.shape != self.constants.shape:
            raise ValueError(
                f"constants must have shape {self.constants.shape}, not {constants.shape}."
            )
        return replace(self, constants=constants)

    def __len__(self) -> int:
        return len(self.size)

    def __getitem__(self, index: Any) -> "Formulas":
        if isinstance(index, int) and not -len(self) <= index < len(self):
            raise IndexError(f"There are {len(self)} formulas, so none at {index}.")
        return jax.tree.map(lambda array: array[index], self)

    def __repr__(self) -> str:
        return f"Formulas(shape={jnp.shape(self.size)}, columns={self._columns})"

    def __call__(self, X: Any) -> Array:
        """For X of shape (..., columns), float32 values of shape (...) from each formula."""
        X = jnp.asarray(X, jnp.float32)
        if X.shape[-1:] != (self._columns,):
            raise ValueError(f"X must have shape (..., {self._columns}), not {X.shape}.")
        if self.size.ndim:
            return jax.vmap(lambda formula: formula(X))(self)
        return _values(self, X.reshape(-1, self._columns).T).reshape(X.shape[:-1])


def _at_leaves(trees: Trees, route: Route) -> Array:
    """The word of each leaf on the route; where there is none, one that is no leaf's."""
    return jnp.where(route.leaves < trees.code.shape[-1], pick(trees.code, route.leaves), 255)


def _batch_of_one(arrays: Any) -> Any:
    return jax.tree.map(lambda array: array[None], arrays)


@jax.custom_jvp
def _values(formula: Formulas, X: Float[Array, "columns rows"]) -> Float[Array, " rows"]:
    return formula._engine.values(_batch_of_one(formula.trees), X)[0]


@partial(_values.defjvp, symbolic_zeros=True)
def _values_and_change(point: tuple[Formulas, Array], change: Any) -> tuple[Array, Array]:
    """One reverse pass on the engine's own launcher serves `grad` and all of `jacfwd`."""
    (formula, X), by_constants, by_X = point, change[0].constants, change[1]
    trees, route = _batch_of_one((formula.trees, formula._route))
    values, slopes = formula._engine.slopes(trees, route, X)
    total = jnp.zeros_like(values[0])
    if not isinstance(by_constants, SymbolicZero):
        own = slopes[0].at[formula._slots].get(mode="fill", fill_value=0)
        total += jnp.sum(own * by_constants[:, None], 0)
    if not isinstance(by_X, SymbolicZero):
        words = _at_leaves(formula._shape, formula._route)
        column = jnp.where(opcode_of(words) == VARIABLE, column_of(words), -1)
        is_column = column[:, None, None] == jnp.arange(len(X))[:, None]
        total += jnp.sum(jnp.where(is_column, slopes[0][:, None], 0.0).sum(0) * by_X, 0)
    return values[0], total
