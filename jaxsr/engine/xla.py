"""The two launchers written in plain JAX. They share a tape that is an ordinary array."""

from collections.abc import Sequence
from functools import partial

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

Rows = tuple[Float[Array, "groups trees rows"], Float[Array, "groups trees wanted rows"] | None]

MASKED_TAPE_ELEMENTS = 2**26


def _run(
    operators: Sequence[Operator],
    tape: Array,
    trees: Trees,
    route: Route | None,
    X: Array,
    *which: Array,
) -> tuple[Array, tuple[Array, Array | None]]:
    """The tree numbered `which`, read in place, or else a lone one under `vmap`."""

    def own(array: Array, *index: Array) -> Array:
        return at(array, *which, *index)

    nodes, code, in_step = trees.code.shape[-1], partial(own, trees.code), not which
    xp = Maths() if in_step or X.dtype != jnp.float32 else CpuMaths()
    zero, column = jnp.zeros_like(X[0]), partial(at, X)
    machine = Machine(operators, xp, nodes, wanted_by(route), zero, column, at, store, in_step)
    tape, values = forward(machine, tape, code, partial(own, trees.value), own(trees.length))
    if route is None:
        return tape, (values, None)
    edges = partial(own, route.edges)
    tape = reverse(machine, tape, code, edges, own(route.length), own(route.found))
    return tape, (values, tape[nodes:])


def _empty_tape(trees: Trees, route: Route | None, X: Array) -> Array:
    return jnp.zeros((tape_slots(trees.code.shape[-1], wanted_by(route)), X.shape[-1]), X.dtype)


def in_turn(operators: Sequence[Operator], trees: Trees, route: Route | None, X: Array) -> Rows:
    """One tree after another, so that choosing an operator is a real branch."""

    def group(arguments: tuple[Trees, Route | None, Array]) -> tuple[Array, Array | None]:
        trees, route, X = arguments
        return lax.scan(
            lambda tape, t: _run(operators, tape, trees, route, X, t),
            _empty_tape(trees, route, X),
            jnp.arange(len(trees.length), dtype=jnp.int32),
        )[1]

    return lax.map(group, (trees, route, X))


def branching(operators: Sequence[Operator], trees: Trees, route: Route | None, X: Array) -> Rows:
    """For CPUs: `in_turn` as one native function.

    XLA does that unasked only for small loops, and otherwise dispatches each instruction, which
    takes longer than its work. It cannot for some instructions, which a custom operator may hold.
    """
    if any(operator.is_custom for operator in operators):
        return in_turn(operators, trees, route, X)
    rows = jax.jit(in_turn, static_argnums=0)(tuple(operators), trees, route, X)
    return set_xla_metadata(rows, inlineable="false", xla_cpu_small_call="true")


def masked(operators: Sequence[Operator], trees: Trees, route: Route | None, X: Array) -> Rows:
    """For any device: all trees in step, computing every operator at each node and keeping one."""
    tape = _empty_tape(trees, route, X)
    at_once = max(1, MASKED_TAPE_ELEMENTS // (tape.size * len(X)))

    def group(trees: Trees, route: Route | None, X: Array) -> tuple[Array, Array | None]:
        return lax.map(
            lambda one: _run(operators, tape, one[0], one[1], X)[1],
            (trees, route),
            batch_size=min(at_once, len(trees.length)),
        )

    return jax.vmap(group)(trees, route, X)
