"""Which launcher suits the default device."""

import warnings
from functools import cache, partial

import jax
import numpy as np

from jaxsr.engine.engine import LAUNCHERS, Engine
from jaxsr.trees.operators import Operator
from jaxsr.trees.tensors import Trees, from_postfix


def default_device() -> jax.Device:
    with jax.ensure_compile_time_eval():  # A search may be set up inside `jit`.
        return next(iter(jax.device_put(np.int32(0)).devices()))


def accelerators() -> tuple[jax.Device, ...]:
    """This process's GPUs or TPU cores, if it has several and the user has picked none."""
    is_free = jax.config.jax_default_device is None and jax.default_backend() != "cpu"  # type: ignore[attr-defined]
    return tuple(jax.local_devices()) if is_free and jax.local_device_count() > 1 else ()


def choose_engine(
    operators: tuple[Operator, ...], launcher: str = "auto", device: jax.Device | None = None
) -> Engine:
    if launcher in LAUNCHERS:
        return Engine(operators, launcher)
    if launcher != "auto":
        raise ValueError(f"launcher must be 'auto' or one of {list(LAUNCHERS)}, not {launcher!r}.")
    device = device or default_device()
    if device.platform == "cpu":
        return Engine(operators, "branching")
    is_nvidia = "nvidia" in device.device_kind.lower()
    return Engine(operators, "mosaic" if is_nvidia and kernel_works(operators) else "masked")


@cache
def kernel_works(operators: tuple[Operator, ...]) -> bool:
    """Compare the GPU kernel with the masked launcher, once, and warn if it cannot be used."""
    try:
        _compare_launchers(operators)
    except Exception as error:  # Mosaic's failures have no common class.
        reason = str(error).strip().partition("\n")[0]
        warnings.warn(
            f"The GPU kernel failed its check ({type(error).__name__}: {reason}). "
            "jaxsr is using its portable launcher, which is slower.",
            stacklevel=2,
        )
        return False
    return True


def _compare_launchers(operators: tuple[Operator, ...]) -> None:
    join = next(operator.name for operator in operators if operator.arity == 2)
    formulas = [[0.9, *[0, 0.4][: o.arity], o.name, join] for o in operators]
    with jax.ensure_compile_time_eval():
        trees = from_postfix(formulas, operators, nodes=8)  # type: ignore[arg-type]
    table = np.linspace(0.1, 0.8, 256, dtype=np.float32)[None]

    def launch(engine: Engine, trees: Trees, X: jax.Array) -> list[jax.Array]:
        route = engine.route_to_constants(trees, 2)
        return [engine.values(trees, X), *engine.slopes(trees, route, X)]

    def run(launcher: str) -> list[np.ndarray]:
        """Compiled apart, so that it also runs inside a user's `jit`."""
        code = jax.jit(partial(launch, Engine(operators, launcher))).lower(trees, table).compile()
        return jax.device_get(code(trees, table))

    for found, expected in zip(run("mosaic"), run("masked"), strict=True):
        if not np.allclose(found, expected, rtol=1e-3, atol=1e-4, equal_nan=True):
            raise ArithmeticError("its results differ from the portable launcher's")
