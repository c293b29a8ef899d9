"""The two launchers written in plain JAX. They share a tape that is an ordinary array."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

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
_NODES_AT_ONCE = 2**14  # On a CPU. See `_fill_natively`.


class _Work(NamedTuple):
    trees: Trees
    route: tuple[Array, Array, Array] | None  # Without its leaves, which the pass never reads.

    @classmethod
    def of(cls, trees: Trees, route: Route | None) -> "_Work":
        return cls(trees, (route.edges, route.length, route.found) if route else None)


def _run(machine: Machine, tape: Array, work: _Work, *which: Array) -> tuple[Array, Array]:
    """The tree numbered `which`, read in place, or else a lone one."""

    def own(array: Array, *index: Array) -> Array:
        return at(array, *which, *index)

    (trees, route), code = work, partial(own, work.trees.code)
    tape, values = forward(machine, tape, code, partial(own, trees.value), own(trees.length))
    if route is None:
        return tape, values[None]
    edges, length, found = route
    tape = reverse(machine, tape, code, partial(own, edges), own(length), own(found))
    tape = store(tape, jnp.int32(machine.nodes - 1), values)
    return tape, tape[machine.nodes - 1 :]


def _machine(operators: Sequence[Operator], wanted: int, X: Array, work: _Work) -> Machine:
    nodes, zero = work.trees.code.shape[-1], jnp.zeros(X.shape[-1], X.dtype)
    return Machine(operators, Maths(), nodes, wanted, zero, partial(at, X), at, store)


def _empty_tape(machine: Machine) -> Array:
    return jnp.tile(machine.zero, (tape_slots(machine.nodes, machine.wanted), 1))


def _fill(
    operators: Sequence[Operator],
    wanted: int,
    group_size: int,
    X: Array,
    work: _Work,
    first: Array,
    out: Array,
) -> Array:
    """`out`, with the answers for a stretch of trees from the one numbered `first`."""
    machine = _machine(operators, wanted, X, work)
    machine = machine._replace(xp=CpuMaths()) if X.dtype == jnp.float32 else machine

    def visit(t: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
        column = partial(at, X, (first + t) // group_size)
        tape, rows = _run(machine._replace(column=column), carry[0], work, t)
        return tape, store(carry[1], first + t, rows.ravel())

    return lax.fori_loop(0, len(work.trees.length), visit, (_empty_tape(machine), out))[1]


def _fill_natively(operators: Sequence[Operator], wanted: int, size: int, *arrays: Any) -> Array:
    """`_fill` as one native function: dispatching each instruction takes far longer than its work.

    XLA declines if large arrays might keep several threads busy, so `out` is made outside and trees
    come in stretches. It aborts if the function ignores an argument, so the one result needs them
    all, and the barrier keeps constants from being folded in.
    """
    arrays = lax.optimization_barrier(arrays)
    out = jax.jit(_fill, static_argnums=(0, 1, 2))(tuple(operators), wanted, size, *arrays)
    return set_xla_metadata(out, inlineable="false", xla_cpu_small_call="true")


def in_turn(
    operators: Sequence[Operator],
    trees: Trees,
    route: Route | None,
    X: Array,
    fill: Callable[..., Array] = _fill,
) -> Rows:
    """One tree after another, so that choosing an operator is a real branch."""
    (groups, count, nodes), wanted, rows = trees.code.shape, wanted_by(route), X.shape[-1]
    work = jax.tree.map(lambda array: lax.collapse(array, 0, 2), _Work.of(trees, route))
    total = groups * count
    stretches = -(-total * nodes // _NODES_AT_ONCE)

    def stretch(k: Array, out: Array) -> Array:
        size = -(-total // stretches)
        first = jnp.minimum(k * size, total - size)
        part = jax.tree.map(lambda array: lax.dynamic_slice_in_dim(array, first, size), work)
        return fill(operators, wanted, count, X, part, first, out)

    # With room for only one tree, `fill` would ignore this argument.
    out = jnp.empty((max(total, 2), (1 + wanted) * rows), X.dtype)
    if total and rows:
        out = lax.fori_loop(0, stretches, stretch, out)
    return out[:total].reshape(groups, count, 1 + wanted, rows)


def branching(operators: Sequence[Operator], trees: Trees, route: Route | None, X: Array) -> Rows:
    """For CPUs. Traffic between devices cannot be native, nor all that a custom operator may do."""
    is_local = jax.device_count() == 1 or jax.sharding.get_abstract_mesh().are_all_axes_manual
    is_native = is_local and not any(operator.is_custom for operator in operators)
    return in_turn(operators, trees, route, X, _fill_natively if is_native else _fill)


def masked(operators: Sequence[Operator], trees: Trees, route: Route | None, X: Array) -> Rows:
    """For any device: all trees in step, computing every operator at each node and keeping one."""
    groups, count = trees.length.shape

    def group(X: Array, work: _Work) -> Array:
        machine = _machine(operators, wanted_by(route), X, work)._replace(in_step=True)
        tape = _empty_tape(machine)
        at_once = min(max(1, MASKED_TAPE_ELEMENTS // (tape.size * groups)), count)
        return lax.map(lambda one: _run(machine, tape, one)[1], work, batch_size=at_once)

    return jax.vmap(group)(X, _Work.of(trees, route))
