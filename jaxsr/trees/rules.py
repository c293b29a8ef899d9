"""Limits on the shape of trees, so that the search breeds none that could not be returned."""

from collections.abc import Sequence
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool

from jaxsr.trees.operators import Operator
from jaxsr.trees.tensors import Trees, is_constant, opcode_of, span_of

LEAVES = ("variable", "constant")  # In the order of their opcodes.


class Rules(NamedTuple):
    """Static. None, or nothing, is no limit."""

    max_depth: int | None = None
    max_constants: int | None = None
    # An outer operator, an inner one, and how many of the inner may be stacked inside the outer.
    nesting: tuple[tuple[str, str, int], ...] = ()
    costs: tuple[tuple[str, float], ...] = ()  # Of operators and `LEAVES`; the rest cost one.


def obeys(
    rules: Rules, operators: Sequence[Operator], max_cost: int, trees: Trees
) -> Bool[Array, " trees"]:
    names = [*LEAVES, *(str(operator.name) for operator in operators)]
    at, opcode = jnp.arange(trees.code.shape[-1], dtype=jnp.int32), opcode_of(trees.code)
    # Whether the node on the last axis is in the subtree of the node on the axis before it.
    within = (at <= at[:, None]) & (at > (at - span_of(trees.code))[..., None])

    def stacked(counted: Array) -> Array:
        """For each node, how many counted nodes lie on its path to the root."""
        return jnp.einsum("ti,tij->tj", counted.astype(jnp.float32), within.astype(jnp.float32))

    used, faults = at < trees.length[:, None], []
    if rules.max_depth is not None:
        faults.append(stacked(used).max(-1) > rules.max_depth)
    if rules.max_constants is not None:
        faults.append(is_constant(trees).sum(-1) > rules.max_constants)
    if rules.costs:
        costs = np.float32([dict(rules.costs).get(name, 1) for name in names])
        faults.append(jnp.where(used, jnp.asarray(costs)[opcode], 0).sum(-1) > max_cost)
    for outer, inner, most in rules.nesting:
        if outer in names and inner in names:
            levels = stacked(opcode == names.index(inner))
            inside = jnp.where(within, levels[:, None], 0).max(-1) - levels
            faults.append(((opcode == names.index(outer)) & (inside > most)).any(-1))
    return ~jnp.stack(faults).any(0) if faults else jnp.ones_like(trees.length, bool)
