"""Steps on arrays with short axes, in the forms that XLA runs fastest."""

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array


def running_total(counts: Array) -> Array:
    """`cumsum` of small whole numbers, as a product: on a CPU that is many times faster.

    Even a TPU's default precision is exact for counts up to 256.
    """
    width = counts.shape[-1]
    triangle = np.triu(np.ones((width, width), np.float32))
    return (counts.astype(jnp.float32) @ triangle).astype(jnp.int32)


def pick(array: Array, index: Array) -> Array:
    return jnp.take_along_axis(array, index, -1, mode="clip")


def place(array: Array, index: Array, values: Array) -> Array:
    """`array` with `values` at `index`. Indices past the end are dropped."""
    return jnp.put_along_axis(array, index, values, -1, inplace=False, mode="drop")


def at(array: Array, *index: Array) -> Array:
    """`array[index]`, for scalars that are not negative."""
    rest = array.shape[len(index) :]
    start, size = [*map(jnp.int32, [*index, *[0] * len(rest)])], (*[1] * len(index), *rest)
    return lax.dynamic_slice(array, start, size, allow_negative_indices=False).reshape(rest)


def store(array: Array, i: Array, row: Array) -> Array:
    """`array` with `row` at `i`, which is not negative."""
    return lax.dynamic_update_index_in_dim(array, row, i, 0, allow_negative_indices=False)


def bucket(count: int, smallest: int) -> int:
    """The power of two to pad `count` to, so that similar counts share compiled code."""
    return max(smallest, 1 << (count - 1).bit_length())
