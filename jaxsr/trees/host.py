"""Where work that is of no use to an accelerator runs."""

from functools import cache

import jax


@cache
def host_device() -> jax.Device:
    """The CPU, unless `JAX_PLATFORMS` leaves it out."""
    try:
        return jax.local_devices(backend="cpu")[0]
    except RuntimeError:
        return jax.local_devices()[0]
