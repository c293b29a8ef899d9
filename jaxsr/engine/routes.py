"""Plans for the reverse pass, which visits only the nodes between the root and wanted leaves."""

from collections.abc import Sequence
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int

from jaxsr.trees.indexing import pick, place, running_total
from jaxsr.trees.operators import Operator
from jaxsr.trees.tensors import Trees, arities, opcode_of, span_of


class Route(NamedTuple):
    """Which derivatives to take. It depends on a tree's shape alone, not on its constants."""

    edges: Int[Array, "*trees nodes"]  # Parents first; see `unpack_edge`. Zero is padding.
    length: Int[Array, " *trees"]
    leaves: Int[Array, "*trees wanted"]  # Left to right; the number of nodes stands for none.
    found: Int[Array, " *trees"]  # How many of those there are.


class Edge(NamedTuple):
    """The derivative by a node is kept in the place of the last wanted leaf below it.

    So the pass needs a row for each wanted leaf alone, and ends with the answers in order.
    """

    parent: Array
    slope: Array  # Which derivative applies, counting through the slopes of all operators.
    source: Array  # The parent's place.
    target: Array  # The child's.


def unpack_edge(word: Array) -> Edge:
    return Edge(word >> 24, (word >> 16) & 255, (word >> 8) & 255, word & 255)


def route_to(
    trees: Trees, operators: Sequence[Operator], wanted: Bool[Array, "*trees nodes"], count: int
) -> Route:
    """The route to each tree's first `count` leaves among `wanted`."""
    nodes = trees.code.shape[-1]
    at = jnp.broadcast_to(jnp.arange(nodes, dtype=jnp.int32), trees.code.shape)
    wanted &= at < trees.length[..., None]
    so_far = running_total(wanted)
    wanted, so_far = wanted & (so_far <= count), jnp.minimum(so_far, count)
    start, last_start = at + 1 - span_of(trees.code), at - span_of(jnp.roll(trees.code, 1, -1))
    is_operator = start < at
    in_first = pick(so_far, jnp.where(last_start > start, last_start, at) - 1)
    to_first = is_operator & (in_first > pick(so_far - wanted, start))
    to_second = is_operator & (so_far > in_first)

    arity = arities(operators)
    slope = jnp.asarray(arity.cumsum(dtype=np.int32) - arity)[opcode_of(trees.code)]
    word = at << 24 | slope << 16 | (so_far - 1) << 8
    done = running_total(to_first.astype(jnp.int32) + to_second)
    turn = done[..., -1:] - done
    turns = [jnp.where(to_first, turn, nodes), jnp.where(to_second, turn + to_first, nodes)]
    words = [word + in_first - 1, word + (1 << 16) + so_far - 1]
    edges = place(jnp.zeros_like(at), jnp.concatenate(turns, -1), jnp.concatenate(words, -1))
    none = jnp.full((*trees.length.shape, count), nodes, jnp.int32)
    leaves = place(none, jnp.where(wanted, so_far - 1, count), at)
    return Route(edges, done[..., -1], leaves, so_far[..., -1])
