"""The variation of Ruijter (2017): four local mutations, and crossover by sum or product."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from jaxsr.trees.indexing import pick
from jaxsr.trees.operators import Operator
from jaxsr.trees.subtrees import splice
from jaxsr.trees.tensors import (
    CONSTANT,
    FIRST_OPERATOR,
    VARIABLE,
    Trees,
    arities,
    blank,
    choose,
    encode,
    opcode_of,
    span_of,
)

# Which of the drawn nodes mutate: all, the first in post-order, or the first in pre-order.
WAYS = ("constant", "first", "inverse")


class Mutation(NamedTuple):
    way: Int[Array, ""]  # An index into WAYS.
    rate: Float[Array, ""]  # The chance that a node is drawn.
    double_check: Bool[Array, ""]  # Whether a subtree must be drawn too, to be deleted.


def combined(first: Trees, second: Trees, opcode: Int[Array, " trees"]) -> Trees:
    """The trees `first <opcode> second`."""
    frame = blank(opcode.shape, first.code.shape[1])
    frame = Trees(frame.code.at[:, 2].set(encode(opcode, 3)), frame.value, frame.length + 2)
    at_leaf = jnp.zeros_like(first.length)
    half = splice(frame, at_leaf + 1, second, second.length - 1)
    return splice(half, at_leaf, first, first.length - 1)


def mutated(
    operators: Sequence[Operator], columns: int, mutation: Mutation, key: Array, trees: Trees
) -> tuple[Trees, Bool[Array, " trees"]]:
    """The trees after mutation, and whether any of their nodes was drawn.

    With equal chances, a leaf is redrawn or gets an operator above it (with a new leaf, if that
    takes two arguments), and an operator is swapped for another or for one of its arguments.
    As after any splice, a tree longer than the nodes stored must be discarded.
    """
    draw, kind, which, leaf, number, check = jax.random.uniform(
        key, (6, *trees.code.shape), jnp.float32
    )
    arity = jnp.asarray(arities(operators))
    opcode, is_leaf = opcode_of(trees.code), span_of(trees.code) == 1
    reshapes = kind < 0.5
    is_spared = mutation.double_check & reshapes & (arity[opcode] == 2) & (check >= mutation.rate)
    drawn = _chosen(mutation.way, trees, (draw < mutation.rate) & ~is_spared)

    column = _below(leaf, columns + 1)
    new_leaf = jnp.where(column == columns, encode(CONSTANT, 1), encode(VARIABLE, 1, column))
    new_value = (2 * number - 1).astype(trees.value.dtype)
    swaps, swap_counts = map(jnp.asarray, _swaps(operators))
    swapped = trees.code - opcode + swaps[opcode, _below(which, swap_counts[opcode])]
    relabelled = Trees(
        jnp.where(drawn & ~reshapes, jnp.where(is_leaf, new_leaf, swapped), trees.code),
        jnp.where(drawn & ~reshapes, new_value, trees.value),
        trees.length,
    )
    above = FIRST_OPERATOR + _below(which, len(operators))
    at = jnp.arange(trees.code.shape[1], dtype=jnp.int32)

    def reshape_next(carry: tuple[Trees, Array]) -> tuple[Trees, Array]:
        """Nodes take their turns in post-order, so those still waiting have all moved alike."""
        now, waiting = carry
        node = waiting.argmax(1, keepdims=True).astype(jnp.int32)
        cut = node + (now.length - trees.length)[:, None]
        word, joint = pick(now.code, cut), pick(above, node)

        def with_branch(field: Array, new: Array, top: Array) -> Array:
            own = pick(field, cut)
            last = jnp.where(arity[joint] == 2, pick(new, node), own)
            return jnp.concatenate([field, own, last, top], 1)

        donors = Trees(
            with_branch(now.code, new_leaf, encode(joint, 1 + arity[joint])),
            with_branch(now.value, new_value, jnp.zeros_like(now.value[:, :1])),
            now.length,
        )
        keeps_first = (arity[opcode_of(word)] == 2) & (pick(which, node) < 0.5)
        argument = cut - 1 - keeps_first * span_of(pick(now.code, cut - 1))
        root = jnp.where(span_of(word) == 1, len(at) + 2, argument)
        now = choose(waiting.any(1), splice(now, cut[:, 0], donors, root[:, 0]), now)
        return now, waiting & (at > node) & (now.length <= len(at))[:, None]

    waiting = drawn & reshapes & (trees.length <= len(at))[:, None]
    children = lax.while_loop(lambda carry: carry[1].any(), reshape_next, (relabelled, waiting))[0]
    return children, drawn.any(1)


def _below(uniform: Array, count: Array | int) -> Array:
    return (uniform * count).astype(jnp.int32)


def _chosen(way: Array, trees: Trees, drawn: Bool[Array, "trees nodes"]) -> Array:
    nodes = drawn.shape[1]
    at = jnp.arange(nodes, dtype=jnp.int32)
    drawn &= at < trees.length[:, None]
    pre_order = (at - span_of(trees.code)) * nodes - at  # By first node, and then parents first.
    turn = jnp.where(drawn, jnp.where(way == WAYS.index("first"), at, pre_order), nodes * nodes)
    return drawn & ((way == WAYS.index("constant")) | (turn == turn.min(1, keepdims=True)))


def _swaps(operators: Sequence[Operator]) -> tuple[np.ndarray, np.ndarray]:
    """For each opcode, the others with as many arguments (or else itself), and their number."""
    arity = arities(operators)
    opcodes = np.arange(len(arity), dtype=np.int32)
    others = [
        opcodes[(arity == arity[own]) & (opcodes != own)].tolist() or [own] for own in opcodes
    ]
    table = np.array([np.resize(row, len(arity)) for row in others], np.int32)
    return table, np.array([len(row) for row in others], np.int32)
