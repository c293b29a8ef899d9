"""Shares this machine's GPUs and cores among workers."""

import os
import subprocess
import sys
from importlib.metadata import entry_points
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np
from joblib import cpu_count

_CORES_PER_WORKER = 2
_THREAD_LIMITS = ("LOKY_MAX_CPU_COUNT", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS")
_PROBE = "import jax; print(jax.default_backend(), jax.local_device_count())"


class Place(NamedTuple):
    cores: tuple[int, ...]  # Empty where the system cannot pin a process.
    threads: int
    gpu: str | None = None

    def variables(self) -> dict[str, str]:
        limits = dict.fromkeys(_THREAD_LIMITS, str(self.threads))
        return limits if self.gpu is None else limits | {"CUDA_VISIBLE_DEVICES": self.gpu}


def places(workers: int | None = None) -> list[Place]:
    """By default, one for each GPU or, without any, for every two cores."""
    platform, devices = accelerators()
    gpus: list[str | None] = []
    if platform == "cpu":
        workers = workers or max(1, cpu_count() // _CORES_PER_WORKER)
    else:
        most = devices if platform == "gpu" else 1  # One process owns all of a host's TPU chips.
        if (workers := workers or most) > most:
            raise ValueError(
                f"There are {workers} workers, but this machine's {platform.upper()}s can take "
                f"{most}. To run on its cores instead, set JAX_PLATFORMS=cpu."
            )
        if platform == "gpu":
            visible = os.environ.get("CUDA_VISIBLE_DEVICES")
            gpus = [*visible.split(",")] if visible else [*map(str, range(devices))]
    cores = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []
    # Groups are equal, so that a run's result does not depend on which worker takes it.
    size = len(cores) // workers
    groups = np.reshape(cores[: size * workers], (workers, size)).tolist()
    threads = max(1, cpu_count() // workers)
    return [Place(tuple(g), threads, gpus[n] if gpus else None) for n, g in enumerate(groups)]


def accelerators() -> tuple[str, int]:
    """JAX's platform and device count. Asking in this process would claim the devices."""
    if not (entry_points(group="jax_plugins") or find_spec("libtpu")):
        return "cpu", 1
    probe = subprocess.run([sys.executable, "-P", "-c", _PROBE], capture_output=True, text=True)
    if probe.returncode:
        raise OSError(f"JAX cannot start: {probe.stderr.strip().rpartition(chr(10))[2]}")
    platform, devices = probe.stdout.split()[-2:]
    return platform, int(devices)
