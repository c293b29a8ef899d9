"""Nothing finished is lost, and nothing foreign is mixed in."""

import errno
import os
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from sweeping import TABLE, InlinePool, pretend, results, sweep, write_table

import jaxsr
from jaxsr.estimators import documents
from jaxsr.experiments.reports.report import write_report
from jaxsr.experiments.sweeps import ledger, models
from jaxsr.experiments.sweeps.folder import read_rows, recorded_ids

GRID = TABLE + "seeds = 2\n[grid]\nmax_size = "


def test_a_grown_grid_reuses_runs_and_a_changed_one_sets_them_aside(tmp_path):
    assert len(sweep(GRID + "[10]", tmp_path)) == 2
    assert len(sweep(GRID + "[20, 10]", tmp_path)) == 2
    assert results(tmp_path)["test_error"].tolist() == [20, 20.01, 10, 10.01]
    assert results(tmp_path)["max_size"].tolist() == [20, 20, 10, 10]
    write_table(tmp_path / "table.csv", seed=1)
    assert len(sweep(GRID + "[10]", tmp_path)) == len(results(tmp_path)) == 2
    write_table(tmp_path / "table.csv", seed=0)
    assert not sweep(GRID + "[10, 20]", tmp_path) and len(results(tmp_path)) == 4


def test_results_are_current_while_the_sweep_runs(tmp_path):
    counts = []
    sweep(GRID + "[10, 20]", tmp_path, watch=lambda *_: counts.append(len(results(tmp_path))))
    assert counts == [1, 2, 3, 4]


class Before(jaxsr.FFXRegressor):
    def __init__(self, *, max_size=None, time_limit=None):
        super().__init__(max_size=max_size, time_limit=time_limit)


class NewOption(Before):
    def __init__(self, *, max_size=None, time_limit=None, novelty=1):
        super().__init__(max_size=max_size, time_limit=time_limit)
        self.novelty = novelty


class NewDefault(Before):
    def __init__(self, *, max_size=None, time_limit=5):
        super().__init__(max_size=max_size, time_limit=time_limit)


@pytest.mark.parametrize(
    ("later", "table", "redone"),
    [("NewOption", "", 0), ("NewOption", "novelty = 2", 2), ("NewDefault", "", 2)],
)
def test_a_later_release_keeps_runs_unless_a_setting_differs(
    tmp_path, monkeypatch, later, table, redone
):
    name = f"{later}{redone}"  # A process remembers the defaults of each estimator.
    text = f"estimator = '{name}'\n{GRID}[10]\n[model]\n"
    monkeypatch.setitem(models.ESTIMATORS, name, (__name__, "Before"))
    sweep(text, tmp_path)
    monkeypatch.setitem(models.ESTIMATORS, name, (__name__, later))
    assert len(sweep(text + table, tmp_path)) == redone
    assert len(read_rows(tmp_path / "out", print)) == 2
    assert len(recorded_ids(tmp_path / "out")) == 2 + redone


def test_a_folder_in_the_first_format_resumes_and_reports(tmp_path):
    shutil.copytree(Path(__file__).parents[1] / "data/sweep_version_1", tmp_path / "sweep")
    folder = tmp_path / "sweep"
    before = results(folder)
    page = write_report(folder / "out", pytest.fail)[0].read_text()
    assert "4 runs finished" in page and "<math" in page
    assert not sweep((folder / "sweep.toml").read_text(), folder, notify=pytest.fail)
    assert results(folder)[before.columns].equals(before)
    model = jaxsr.load(folder / f"out/runs/{before['run'][0]}.json")
    assert str(model.best_) == before["formula"][0]


def test_a_damaged_record_is_run_again_and_a_newer_folder_is_refused(tmp_path, monkeypatch):
    first, _ = sweep(GRID + "[10]", tmp_path)
    path, notes = tmp_path / f"out/runs/{first.id}.json", []
    path.write_text(path.read_text().replace("10.0", "1.0"))
    assert [run.id for run in sweep(GRID + "[10]", tmp_path, notify=notes.append)] == [first.id]
    assert "edited or damaged" in notes[0]
    monkeypatch.setattr(documents, "VERSION", documents.VERSION - 1)
    with pytest.raises(ValueError, match="Upgrade"):
        sweep(GRID + "[10]", tmp_path)


def test_a_users_own_results_file_is_not_replaced(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/results.csv").write_text("mine")
    with pytest.raises(ValueError, match="was not written by a sweep"):
        sweep(TABLE, tmp_path)
    assert (tmp_path / "out/results.csv").read_text() == "mine"


def test_a_second_sweep_waits_and_does_only_what_is_left(tmp_path):
    started, is_waiting = threading.Event(), threading.Event()

    def slow(task):
        started.set()
        assert is_waiting.wait(60)
        return pretend(task)

    with ThreadPoolExecutor() as threads:
        first = threads.submit(sweep, GRID + "[10, 20]", tmp_path, slow)
        assert started.wait(60)
        second = sweep(GRID + "[10, 20, 30]", tmp_path, notify=lambda _: is_waiting.set())
    assert (len(first.result()), len(second), len(results(tmp_path))) == (4, 2, 6)


def test_ctrl_c_keeps_what_has_finished(tmp_path):
    def interrupted(task):
        if task.seed == 2:
            signal.raise_signal(signal.SIGINT)
        return pretend(task)

    with pytest.raises(KeyboardInterrupt):
        sweep(TABLE + "seeds = 9", tmp_path, interrupted)
    assert results(tmp_path)["seed"].tolist() == [0, 1, 2]


@pytest.mark.parametrize("room", range(1, 8))
def test_a_full_disk_costs_no_run_that_was_started(tmp_path, monkeypatch, room):
    """After `room` files, the disk takes more only once the sweep lets go of its reserve."""
    reserves, started, writes = [], [], iter(range(room))
    make, fsync = ledger.tempfile.TemporaryFile, os.fsync

    def reserve(**options):
        reserves.append(make(**options))
        return reserves[-1]

    def sync(descriptor):
        if next(writes, None) is None and not reserves[0].closed:
            raise OSError(errno.ENOSPC, "No space left on device")
        fsync(descriptor)

    def work(task):
        started.append(task.seed)
        return pretend(task)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="disk is full"):
        patch.setattr(ledger.tempfile, "TemporaryFile", reserve)
        patch.setattr(os, "fsync", sync)
        sweep(TABLE + "seeds = 20", tmp_path, work, InlinePool(3))
    assert results(tmp_path)["seed"].tolist() == started and len(started) < 20
    assert not list(tmp_path.rglob("*.tmp"))
    assert len(sweep(TABLE + "seeds = 20", tmp_path)) == 20 - len(started)


def test_a_finished_run_is_held_until_there_is_room(tmp_path, monkeypatch):
    def work(task):
        monkeypatch.setattr(os, "fsync", refuse)
        return pretend(task)

    def refuse(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(OSError, match="disk is full"):
        sweep(TABLE + "seeds = 5", tmp_path, work, notify=lambda _: monkeypatch.undo())
    assert results(tmp_path)["seed"].tolist() == [0]


KILLER = """
import os, random, signal, sys, time
from pathlib import Path
import pandas as pd
from sweeping import TABLE, InlinePool, plan_of, pretend
from jaxsr.experiments.sweeps import folder, ledger, runner

out, plan = Path(sys.argv[1], "out"), plan_of(TABLE + "seeds = 1000", Path(sys.argv[1]))
rng, announced = random.Random(0), set()
for attempt in range(25):
    reader, writer = os.pipe()
    if not (child := os.fork()):
        with ledger.open_ledger(out, plan, print) as book:
            os.write(writer, b"ready\\n")
            tell = lambda run, _: os.write(writer, run.id.encode() + b"\\n")
            runner.run_all(plan.to_do(book.finished), InlinePool(2), book, tell, pretend)
        os._exit(0)
    os.close(writer)
    with open(reader) as pipe:
        if attempt % 5 != 4:  # The others are killed while they start.
            assert pipe.readline() == "ready\\n"
        time.sleep(rng.uniform(0, 0.03))
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
        announced |= set(pipe.read().split()) - {"ready"}
    kept = ledger.finished_runs(out, sys.exit)
    table = pd.read_csv(out / "results.csv")
    assert announced <= kept.keys() and len(kept) == len(folder.recorded_ids(out))
    assert table.notna().all(axis=None) and set(table.get("run", ())) <= kept.keys()
with ledger.open_ledger(out, plan, sys.exit):
    assert not list(out.rglob("*.tmp")) and len(pd.read_csv(out / "results.csv")) == len(kept)
print(len(announced))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_kills_at_random_moments_lose_nothing_and_break_nothing(tmp_path):
    done = subprocess.run(
        [sys.executable, "-c", KILLER, tmp_path],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert int(done.stdout) > 0
