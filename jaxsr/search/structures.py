"""A fixed-size memory of the tree structures that have been tried. It needs 64-bit integers."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, UInt64

from jaxsr.trees.tensors import Trees

# A full bucket forgets a structure, so one may be tried again after some tens of thousands.
_BUCKET_BITS, _SLOTS = 14, 8

Memory = UInt64[Array, "buckets slots"]


def empty_memory() -> Memory:
    return jnp.zeros((2**_BUCKET_BITS, _SLOTS), jnp.uint64)


def remembered(
    memory: Memory, trees: Trees, wanted: Bool[Array, " trees"]
) -> tuple[Memory, Bool[Array, " trees"]]:
    """The memory with the `wanted` trees, and which of them are new to it and to the batch.

    The values of constants are no part of a structure.
    """
    multipliers = np.random.default_rng(0).bit_generator.random_raw(trees.code.shape[1]) | 1
    hashes = jnp.sum(trees.code.astype(jnp.uint64) * multipliers, 1) | 1
    bucket = (hashes >> (64 - _BUCKET_BITS)).astype(jnp.int32)
    held, is_earlier = memory[bucket], np.tri(len(hashes), k=-1, dtype=bool)
    is_known = (held == hashes[:, None]).any(1)
    is_new = wanted & ~is_known & ~(is_earlier & wanted & (hashes == hashes[:, None])).any(1)

    slot = (held != 0).sum(1) + (is_earlier & is_new & (bucket == bucket[:, None])).sum(1)
    slot = jnp.where(slot < _SLOTS, slot, (hashes >> 32).astype(jnp.int64) % _SLOTS)
    return memory.at[jnp.where(is_new, bucket, len(memory)), slot].set(hashes, mode="drop"), is_new
