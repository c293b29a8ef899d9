"""The two launchers written in plain JAX. They share a tape that is an ordinary array."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jax.experimental.xla_metadata import set_xla_metadata
from jaxtyping import Array, Float

from jaxsr.engine.interpreter import Machine, forward, reverse, tape_slots, wanted_by
from jaxsr.engine.maths import CpuMaths, Maths
from jaxsr.engine.routes import Route
from jaxsr.trees.indexing import at, store
from jaxsr.trees.operators import Operator
from jaxsr.trees.tensors import Trees

# For each tree its values, and then any derivatives.
Rows = Float[Array, "groups trees answers rows"]

MASKED_TAPE_ELEMENTS = 2**26


class _Work(NamedTuple):
    trees: Trees
    route: tuple[Array, Array, Array] | None  # Without its leaves, which the pass never reads.

    @classmethod
    def of(cls, trees: Trees, route: Route | None) -> "_Work":
        return cls(trees, (route.edges, route.length, route.found) if route else None)


def _run(
    operators: Sequence[Operator], wanted: int, X: Array, work: _Work, tape: Array, *which: Array
) -> tuple[Array, Array]:
    """The tree numbered `which`, read in place, or else a lone one under `vmap`."""

    def own(array: Array, *index: Array) -> Array:
        return at(array, *which, *index)

    (trees, route), in_step = work, not which
    nodes, code = trees.code.shape[-1], partial(own, trees.code)
    xp = Maths() if in_step or X.dtype != jnp.float32 else CpuMaths()
    zero, column = jnp.zeros_like(X[0]), partial(at, X)
    machine = Machine(operators, xp, nodes, wanted, zero, column, at, store, in_step)
    tape, values = forward(machine, tape, code, partial(own, trees.value), own(trees.length))
    if route is None:
        return tape, values[None]
    edges, length, found = route
    tape = reverse(machine, tape, code, partial(own, edges), own(length), own(found))
    tape = store(tape, jnp.int32(nodes - 1), values)
    return tape, tape[nodes - 1 :]


def _empty_tape(wanted: int, X: Array, work: _Work) -> Array:
    return jnp.zeros((tape_slots(work.trees.code.shape[-1], wanted), X.shape[-1]), X.dtype)


def _in_turn(operators: Sequence[Operator], wanted: int, X: Array, work: _Work) -> Rows:
    def group(X: Array, work: _Work) -> Array:
        numbers = jnp.arange(len(work.trees.length), dtype=jnp.int32)
        run = partial(_run, operators, wanted, X, work)
        return lax.scan(run, _empty_tape(wanted, X, work), numbers)[1]

    return lax.map(lambda parts: group(*parts), (X, work))


def in_turn(operators: Sequence[Operator], trees: Trees, route: Route | None, X: Array) -> Rows:
    """One tree after another, so that choosing an operator is a real branch."""
    return _in_turn(operators, wanted_by(route), X, _Work.of(trees, route))


def branching(operators: Sequence[Operator], trees: Trees, route: Route | None, X: Array) -> Rows:
    """For CPUs: `in_turn` as one native function.

    Unasked, XLA does that only for small loops, and dispatches each instruction of the others,
    which takes longer than its work. It cannot for some that a custom operator may hold.
    """
    if any(operator.is_custom for operator in operators) or not X.size * trees.length.size:
        return in_turn(operators, trees, route, X)
    # XLA aborts if such a function ignores an argument. So it has one result, which needs them
    # all, and the barrier keeps constants from being folded in.
    arguments = lax.optimization_barrier((X, _Work.of(trees, route)))
    rows = jax.jit(_in_turn, static_argnums=(0, 1))(tuple(operators), wanted_by(route), *arguments)
    return set_xla_metadata(rows, inlineable="false", xla_cpu_small_call="true")


def masked(operators: Sequence[Operator], trees: Trees, route: Route | None, X: Array) -> Rows:
    """For any device: all trees in step, computing every operator at each node and keeping one."""
    wanted, work = wanted_by(route), _Work.of(trees, route)
    tape = _empty_tape(wanted, X, work)
    at_once = min(max(1, MASKED_TAPE_ELEMENTS // (tape.size * len(X))), trees.length.shape[1])

    def group(X: Array, work: _Work) -> Array:
        run = partial(_run, operators, wanted, X)
        return lax.map(lambda one: run(one, tape)[1], work, batch_size=at_once)

    return jax.vmap(group)(X, work)
