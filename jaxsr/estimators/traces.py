"""Keeps traced programs beside JAX's cache of compiled code.

That cache is keyed by the lowered program, so a new process still traces and lowers, which for the
search takes several times as long as loading its code.
"""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import jax
import jax.export

from jaxsr.estimators.documents import write_atomically

_DIGEST_BYTES = 32


def traced_once(function: Callable[..., Any], name: str, arguments: tuple, result: Any) -> Any:
    """`jax.jit(function)`, for `arguments` of these shapes, on the CPU.

    `name` must tell it from every other function that this package's source can make, and `result`
    has the structure of what it returns.
    """
    leaves, structure = jax.tree.flatten(arguments)
    path = _path(name, leaves)
    # Exported code rounds differently, so it is used without a cache too: one seed, one answer.
    if (program := _read(path) if path else None) is None:
        flat = jax.jit(
            lambda *leaves: jax.tree.leaves(function(*jax.tree.unflatten(structure, leaves)))
        )
        program = bytes(jax.export.export(flat, platforms=["cpu"])(*leaves).serialize())
        if path:
            with suppress(OSError):
                write_atomically(path, _digest(program) + program)
    call, outputs = jax.export.deserialize(bytearray(program)).call, jax.tree.structure(result)
    return jax.jit(lambda *given: jax.tree.unflatten(outputs, call(*jax.tree.leaves(given))))


def _path(name: str, leaves: list[Any]) -> Path | None:
    options = jax.config.values
    folder = options["jax_enable_compilation_cache"] and options["jax_compilation_cache_dir"]
    if not folder:
        return None
    shapes = [(leaf.shape, str(leaf.dtype)) for leaf in leaves]
    settings = sorted(item for item in options.items() if "cache" not in item[0])
    key = name, shapes, jax.__version__, settings, _source_digest()
    return Path(folder) / f"jaxsr-{_digest(repr(key).encode()).hex()}-trace"


def _read(path: Path) -> bytes | None:
    """None if the file is absent or damaged."""
    try:
        content = path.read_bytes()
    except OSError:
        return None
    program = content[_DIGEST_BYTES:]
    return program if content[:_DIGEST_BYTES] == _digest(program) else None


def _digest(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()


@cache
def _source_digest() -> bytes:
    files = sorted(Path(__file__).parents[1].rglob("*.py"))
    return _digest(b"".join(_digest(file.read_bytes()) for file in files))
