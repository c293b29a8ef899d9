"""Classic variation: random depth-limited trees, and putting one subtree in another's place."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int

from jaxsr.trees.indexing import pick, place, running_total
from jaxsr.trees.operators import Operator
from jaxsr.trees.tensors import (
    FIRST_OPERATOR,
    PADDING,
    VARIABLE,
    Trees,
    arities,
    encode,
    span_of,
    with_growth,
)


class Genomes(NamedTuple):
    """Trees as in `Trees`, with each node's level: 1 at the root, and 0 in the padding."""

    code: Int[Array, "trees nodes"]
    level: Int[Array, "trees nodes"]
    length: Int[Array, " trees"]  # May exceed the nodes stored; such a tree must be discarded.

    def take(self, index: Array | slice) -> "Genomes":
        return jax.tree.map(lambda field: field[index], self)


def joined(*parts: Genomes) -> Genomes:
    return jax.tree.map(lambda *fields: jnp.concatenate(fields), *parts)


def random_integers(key: Array, shape: tuple[int, ...]) -> Array:
    """Large whole numbers, to take remainders of. Half the work of `randint`."""
    return (jax.random.bits(key, shape, jnp.uint32) >> 1).astype(jnp.int32)


def _complete_tree(depth: int) -> np.ndarray:
    """The level of each node of a complete binary tree, in postfix order."""
    if depth == 1:
        return np.ones(1, np.int32)
    half = _complete_tree(depth - 1) + 1
    return np.concatenate([half, half, np.ones(1, np.int32)])


def random_trees(
    key: Array,
    operators: Sequence[Operator],
    terminals: Int[Array, ""],
    depth: Int[Array, " trees"],
    full: Bool[Array, " trees"],
    max_depth: int,
    nodes: int,
) -> Genomes:
    """Trees whose branches all reach `depth` if `full`, and otherwise may end at any node."""
    level = _complete_tree(max_depth)
    at = np.arange(len(level), dtype=np.int32)
    reach = 2 ** (max_depth + 1 - level) - 1
    is_inside = (at[:, None] - reach[:, None] < at) & (at < at[:, None])
    is_in_first = is_inside & (at < (at - reach // 2)[:, None])

    draw = random_integers(key, (len(depth), len(level)))
    grows = (level < depth[:, None]) & (full[:, None] | (level == 1) | (draw % 2 == 0))
    opcode = jnp.where(grows, FIRST_OPERATOR + draw // 2 % len(operators), VARIABLE)
    arity = jnp.asarray(arities(operators))[opcode]
    cuts = (arity == 0) @ is_inside.astype(np.float32) + (arity == 1) @ is_in_first.astype("f4")
    kept = cuts == 0

    so_far = running_total(kept)
    span = so_far - (so_far - kept)[:, at + 1 - reach]
    code = encode(opcode, span, jnp.where(grows, 0, draw // 2 % terminals))
    target = jnp.where(kept, so_far - 1, nodes)
    source = place(
        jnp.zeros((len(depth), nodes), jnp.int32), target, jnp.broadcast_to(at, kept.shape)
    )
    used = np.arange(nodes) < so_far[:, -1:]
    return Genomes(
        jnp.where(used, pick(code, source), PADDING),
        jnp.where(used, jnp.asarray(level)[source], 0),
        so_far[:, -1],
    )


def splice(
    parents: Trees, cut: Int[Array, " trees"], donors: Trees, root: Int[Array, " trees"]
) -> Trees:
    """Each parent, with its subtree at node `cut` replaced by its donor's at node `root`.

    A child's length may exceed the nodes stored; such a tree must be discarded.
    """
    cut, root = cut[:, None], root[:, None]
    at = jnp.arange(parents.code.shape[1], dtype=jnp.int32)
    start = cut + 1 - span_of(pick(parents.code, cut))
    end = start + span_of(pick(donors.code, root))
    growth = end - 1 - cut
    length = parents.length[:, None] + growth

    grown = with_growth(parents.code, start, cut, growth)
    donated = len(at) + at + root + 1 - end
    source = jnp.where(at < start, at, jnp.where(at < end, donated, at - growth))
    return Trees(
        jnp.where(at < length, pick(jnp.concatenate([grown, donors.code], 1), source), PADDING),
        jnp.where(at < length, pick(jnp.concatenate([parents.value, donors.value], 1), source), 0),
        length[:, 0],
    )


def graft(
    parents: Genomes, cut: Int[Array, " trees"], donors: Genomes, root: Int[Array, " trees"]
) -> Genomes:
    """A `splice` in which levels travel in the place of constants."""
    sunk = donors.level + pick(parents.level, cut[:, None]) - pick(donors.level, root[:, None])
    return Genomes(*splice(Trees(*parents), cut, Trees(donors.code, sunk, donors.length), root))
