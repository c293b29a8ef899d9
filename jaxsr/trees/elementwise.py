"""A user's JAX function of numbers, run on the rows of the engine or of NumPy."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxsr.trees.host import host_device
from jaxsr.trees.indexing import bucket


class Elementwise:
    """`function`, mapped over arrays. `title` names it in the error if JAX cannot trace it."""

    def __init__(self, function: Callable[..., Any], arity: int, title: str) -> None:
        self._function, self._arity, self._title = function, arity, title
        self._mapped = jnp.vectorize(self._scalar)
        self._compiled = jax.jit(self._mapped)
        try:
            jax.eval_shape(self._mapped, *[jax.ShapeDtypeStruct((2,), jnp.float32)] * arity)
        except Exception as error:  # A user's function may raise anything.
            reason = str(error).strip().partition("\n")[0]
            raise ValueError(
                f"{title} cannot be traced and differentiated by JAX ({type(error).__name__}: "
                f"{reason}). Write it with jax.numpy, and with jnp.where in place of `if`."
            ) from error

    def _scalar(self, *arguments: jax.Array) -> jax.Array:
        value = jnp.asarray(self._function(*arguments))
        if value.shape or jnp.iscomplexobj(value):
            raise TypeError("it must return one real number")
        return value.astype(jnp.result_type(*arguments))

    def derivative(self, argument: int) -> "Elementwise":
        def slope(*arguments: jax.Array) -> jax.Array:
            def along(x: jax.Array) -> jax.Array:
                return self._scalar(*arguments[:argument], x, *arguments[argument + 1 :])

            return jax.jvp(along, (arguments[argument],), (jnp.ones_like(arguments[argument]),))[1]

        return Elementwise(slope, self._arity, self._title)

    def __call__(self, xp: Any, *arguments: Any) -> Any:
        if xp is not np:
            return self._mapped(*arguments)
        arrays = np.broadcast_arrays(*arguments)
        count = arrays[0].size
        # Padding to a few lengths spares a compilation for each new one.
        padded = np.ones((len(arrays), bucket(count, 256)))
        padded[:, :count] = [array.ravel() for array in arrays]
        with (
            jax.enable_x64(True),
            jax.default_device(host_device()),
            jax.ensure_compile_time_eval(),
        ):
            values = np.array(self._compiled(*padded))
        return values[:count].reshape(arrays[0].shape).astype(np.result_type(*arrays, np.float32))
