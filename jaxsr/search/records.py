"""The best tree that a population has held at each size."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from jaxsr.trees.subtrees import Genomes
from jaxsr.trees.tensors import Trees, choose


class Records(NamedTuple):
    """One entry for each size, from 0 on."""

    trees: Any  # `Trees` or `Genomes`.
    loss: Float[Array, " sizes"]  # Infinite where there is no tree.


def with_records(
    records: Records,
    trees: Trees | Genomes,
    size: Int[Array, " trees"],
    loss: Float[Array, " trees"],
) -> Records:
    lowest = records.loss.at[size].min(loss, mode="drop")
    holds = jnp.where(loss == lowest.at[size].get(mode="clip"), size, len(lowest))
    holder = jnp.zeros(len(lowest), jnp.int32)
    holder = holder.at[holds].max(np.arange(len(loss), dtype=np.int32), mode="drop")
    return Records(choose(lowest < records.loss, trees.take(holder), records.trees), lowest)
