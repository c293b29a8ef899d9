"""One search on several devices and hosts gives what it gives on one device."""

import json
import os
import socket
import subprocess
import sys
from contextlib import ExitStack

import jax
import numpy as np
import pytest
import sharded_search

import jaxsr
from jaxsr.engine import selection

pytestmark = pytest.mark.skipif(jax.default_backend() != "cpu", reason="compares with a CPU's run")


def outcomes(*argument_lists):
    environment = {k: v for k, v in os.environ.items() if not k.lower().endswith("_proxy")}
    environment["JAX_PLATFORMS"] = "cpu"
    with ExitStack() as stack:
        processes = []
        for arguments in argument_lists:
            command = [sys.executable, sharded_search.__file__, *arguments]
            process = subprocess.Popen(command, env=environment, stdout=subprocess.PIPE)
            processes.append(stack.enter_context(process))
            stack.callback(process.kill)
        outputs = [process.communicate(timeout=600)[0] for process in processes]
        assert not any(process.returncode for process in processes)
    return [json.loads(output.splitlines()[-1]) for output in outputs]


@pytest.fixture(scope="module")
def alone():
    return sharded_search.outcome(jaxsr.Search(**sharded_search.OPTIONS, islands=4))


def assert_same_search(found, alone):
    """Islands draw mates from the hall, so without migration the scores would part at once."""
    np.testing.assert_array_equal(found["scores"], alone["scores"])
    assert (found["best"], found["restarts"]) == (alone["best"], alone["restarts"])


def test_four_devices_serve_the_pure_search_and_the_estimator(alone):
    (found,) = outcomes([])
    assert found["islands"] == [[0], [1], [2], [3]] and found["its devices"] == 4
    assert_same_search(found, alone)
    law = jaxsr.parse(found["estimator"], ["x0", "x1"])
    np.testing.assert_allclose(law(sharded_search.X), sharded_search.Y, atol=1e-9)


def test_two_processes_share_one_search(alone):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    first, second = outcomes([address, "0"], [address, "1"])
    assert (first["islands"], second["islands"]) == ([[0], [1]], [[2], [3]])
    assert_same_search(first, alone)
    assert_same_search(second, alone)


def test_the_estimator_takes_all_accelerators_unless_one_is_picked(monkeypatch):
    cpu = jax.devices()[0]
    monkeypatch.setattr(jax, "local_devices", lambda: ["first", "second"])
    monkeypatch.setattr(jax, "local_device_count", lambda: 2)
    assert selection.accelerators() == ()
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    assert selection.accelerators() == ("first", "second")
    with jax.default_device(cpu):
        assert selection.accelerators() == ()
