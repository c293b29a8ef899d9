import os
import pickle
import subprocess
import sys
import time
from contextlib import closing
from functools import partial

import pandas as pd
import pytest
from sweeping import TABLE, die_once, results, sweep, write_table
from typer.testing import CliRunner

from jaxsr.cli.main import app
from jaxsr.experiments.sweeps import placement, worker
from jaxsr.experiments.sweeps.cluster import DaskPool
from jaxsr.experiments.sweeps.local import LocalPool
from jaxsr.experiments.sweeps.placement import Place, places


@pytest.fixture
def machine(monkeypatch):
    def describe(cores, platform="cpu", devices=1):
        monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(cores), raising=False)
        monkeypatch.setattr(placement, "cpu_count", lambda: len(cores))
        monkeypatch.setattr(placement, "accelerators", lambda: (platform, devices))

    return describe


def test_workers_get_equal_groups_of_cores_or_a_gpu_each(machine, monkeypatch):
    machine(range(4, 9))
    assert places() == [Place((4, 5), 2), Place((6, 7), 2)]
    assert places(1) == [Place((4, 5, 6, 7, 8), 5)]
    assert places(6) == [Place((), 1)] * 6
    machine(range(6), "gpu", 2)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5")
    assert places() == [Place((0, 1, 2), 3, "3"), Place((3, 4, 5), 3, "5")]
    assert places()[1].variables()["CUDA_VISIBLE_DEVICES"] == "5"
    with pytest.raises(ValueError, match="GPUs can take 2"):
        places(3)


def test_a_local_worker_lives_on_and_is_replaced_if_it_dies(tmp_path):
    with closing(LocalPool(places(1))) as pool:
        sweep(TABLE + "seeds = [0, 1, 9, 2]", tmp_path, partial(die_once, tmp_path / "died"), pool)
    table = results(tmp_path)
    assert table["status"].tolist() == ["finished", "finished", "failed", "finished"]
    assert table["pid"][0] != table["pid"][1] == table["pid"][3]
    assert "signal 9" in table["error"][2]


def test_a_busy_worker_ends_with_its_parent(tmp_path):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-P", worker.__file__]
    with subprocess.Popen(command, stdin=subprocess.PIPE, env=environment) as process:
        pickle.dump(pickle.dumps((time.sleep, 600)), process.stdin)
        process.stdin.close()  # As the parent's death does.
        assert process.wait(60) == 0


def test_dask_survives_a_killed_worker_and_agrees_with_local_workers(tmp_path):
    distributed = pytest.importorskip("distributed")
    write_table(tmp_path / "table.csv")
    config = tmp_path / "sweep.toml"
    config.write_text(
        TABLE + "suites = 'polynomials'\nonly = ['table', 'v1-o2-b2-0']\nsrbench_rule = true\n"
        "estimator = 'ffx'\nseeds = 2\nnoise = 0.01"
    )

    def run(out, *flags):
        done = CliRunner().invoke(app, ["sweep", str(config), "--out", str(tmp_path / out), *flags])
        assert done.exit_code == 0, done.output
        table = pd.read_csv(tmp_path / out / "results.csv")
        return table.drop(columns=["seconds", "compile_seconds"])

    with distributed.LocalCluster(
        n_workers=1,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        worker_dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False, "allowed_failures": 1},
    ) as cluster:
        with closing(DaskPool(cluster.scheduler_address)) as pool:
            sweep(TABLE + "seeds = [0, 1]", tmp_path, partial(die_once, tmp_path / "died"), pool)
        assert (tmp_path / "died").exists() and set(results(tmp_path)["status"]) == {"finished"}
        remote = run("remote", "--scheduler", cluster.scheduler_address)
    local = run("local", "--workers", "1")
    pd.testing.assert_frame_equal(remote, local)
    assert len(local) == 4
