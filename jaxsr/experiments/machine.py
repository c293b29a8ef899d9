"""The hardware and versions behind a result."""

import platform
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jax
from joblib import cpu_count

_PACKAGES = ("jaxsr-gp", "jax", "jaxlib", "numpy", "scipy", "sympy")


@cache
def environment(*, with_operon: bool = False) -> dict[str, Any]:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    models = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    packages = (*_PACKAGES, "pyoperon") if with_operon else _PACKAGES
    return {
        "processor": next(models, platform.machine()),
        "cores": cpu_count(),
        "device": jax.devices()[0].device_kind,
        "versions": {"Python": platform.python_version(), **{p: version(p) for p in packages}},
    }


def describe(machine: dict[str, Any]) -> str:
    """One line for what `environment` gave, here or on a worker."""
    versions = ", ".join(f"{name} {number}" for name, number in machine["versions"].items())
    cores = f"{machine['cores']} core{'s' * (machine['cores'] != 1)}"
    return f"{machine['processor']}, {cores}; device {machine['device']}; {versions}"
