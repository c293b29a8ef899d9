"""The interpreter that every launcher runs: one tree on one tile of rows."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array

from jaxsr.engine.routes import Route, unpack_edge
from jaxsr.trees.operators import Operator
from jaxsr.trees.tensors import column_of, opcode_of, span_of

Reader = Callable[[Array], Array]


class Machine(NamedTuple):
    """How a launcher computes and stores rows. A tape is whatever its `load` and `store` share."""

    operators: Sequence[Operator]
    xp: Any
    nodes: int
    wanted: int  # Derivatives. With none, there is no reverse pass.
    zero: Array
    column: Reader
    load: Callable[[Any, Array], Array]
    store: Callable[[Any, Array, Array], Any]
    in_step: bool = False  # Whether it runs under `vmap`, and so through the padding too.


def wanted_by(route: Route | None) -> int:
    return 0 if route is None else route.leaves.shape[-1]


def tape_slots(nodes: int, wanted: int) -> int:
    """Values alone need a stack. The reverse pass needs them all, and a slot for each answer."""
    return nodes + wanted if wanted else nodes // 2 + 1


def forward(
    machine: Machine, tape: Any, code: Reader, value: Reader, length: Array
) -> tuple[Any, Array]:
    """The tape and the tree's values. For a reverse pass, node `i` leaves its own in slot `i`."""
    # Stores take most of a CPU's time, and the top of the stack needs none until a leaf covers it.
    is_lazy = not (machine.wanted or machine.in_step)

    def visit(i: Array, carry: tuple[Any, Array, Array, Array]) -> tuple[Any, Array, Array, Array]:
        tape, last, last_span, below = carry
        word, constant = code(i), value(i)
        span, column = span_of(word), partial(machine.column, column_of(word))
        if machine.in_step:  # Inside a mapped `switch`, every tree would get a copy of the table.
            column = partial(jnp.asarray, column())
        if machine.wanted:
            top, first = i, i - 1 - last_span
        else:
            top = first = below + jnp.int32(span == 1) - jnp.int32(span > last_span + 1)
        if is_lazy:
            tape = lax.cond(span == 1, machine.store, lambda tape, *_: tape, tape, below, last)

        def apply(operator: Operator) -> Array:
            if operator.arity == 1:
                return operator.apply(machine.xp, last)
            return operator.apply(machine.xp, machine.load(tape, first), last)

        leaves: list[Callable[[], Array]] = [column, lambda: machine.zero + constant]
        row = lax.switch(opcode_of(word), leaves + [partial(apply, o) for o in machine.operators])
        return tape if is_lazy else machine.store(tape, top, row), row, span, jnp.int32(top)

    start = tape, machine.zero, jnp.int32(0), jnp.int32(-1)
    tape, last, *_ = lax.fori_loop(0, machine.nodes if machine.in_step else length, visit, start)
    if machine.in_step:
        last = machine.load(tape, length - 1 if machine.wanted else jnp.int32(0))
    return tape, last


def reverse(
    machine: Machine, tape: Any, code: Reader, edges: Reader, length: Array, found: Array
) -> Any:
    """After `forward`, leave the root's derivative by the `k`th wanted leaf in slot `nodes + k`."""
    nodes = machine.nodes

    def seed(k: Array, tape: Any) -> Any:
        is_root = (k == found - 1).astype(machine.zero.dtype)
        return machine.store(tape, nodes + k, machine.zero + is_root)

    def visit(step: Array, tape: Any) -> Any:
        word = edges(step)
        edge = unpack_edge(word)
        last = edge.parent - 1
        first = last - span_of(code(last))

        def chain(operator: Operator, argument: int) -> Array:
            slots = (edge.parent, first, last) if operator.arity == 2 else (edge.parent, last)
            slope = operator.slopes[argument](machine.xp, *(machine.load(tape, s) for s in slots))
            return machine.load(tape, nodes + edge.source) * slope

        branches = [partial(chain, o, k) for o in machine.operators for k in range(o.arity)]
        row = lax.switch(edge.slope, branches)
        # Padding spoils a spent slot.
        return machine.store(tape, lax.select(word == 0, word, nodes + edge.target), row)

    tape = lax.fori_loop(0, machine.wanted, seed, tape)
    return lax.fori_loop(0, nodes if machine.in_step else length, visit, tape)
