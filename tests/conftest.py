import os
import shutil
import tempfile

import jax
import pytest

from jaxsr.engine.mosaic import IS_SUPPORTED


def pytest_configure(config):
    """All the processes of a test run share compiled code."""
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        folder = os.environ["JAX_COMPILATION_CACHE_DIR"] = tempfile.mkdtemp()
        jax.config.update("jax_compilation_cache_dir", folder)
        config.add_cleanup(lambda: shutil.rmtree(folder, ignore_errors=True))


def pytest_runtest_setup(item):
    marks = {mark.name for mark in item.iter_markers()}
    if "gpu" in marks and jax.default_backend() != "gpu":
        pytest.skip("needs an NVIDIA GPU")
    if marks & {"gpu", "kernel"} and not IS_SUPPORTED:
        pytest.skip("the GPU kernel needs a newer JAX")
