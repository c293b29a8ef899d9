"""Sweeps in the test's own process, and stand-ins for fits that workers can import."""

import os
import signal
import tomllib
from concurrent.futures import Future
from pathlib import Path

import numpy as np
import pandas as pd

from jaxsr.experiments.sweeps.config import read_sweep
from jaxsr.experiments.sweeps.ledger import open_ledger
from jaxsr.experiments.sweeps.runner import run_all

TABLE = 'data = ["table.csv"]\n'


def write_table(path, names=("a", "b", "y"), rows=40, seed=0, **options):
    X = np.random.default_rng(seed).uniform(1, 2, (rows, 2))
    table = pd.DataFrame(np.c_[X, 3 * X[:, 0] * X[:, 1] + 1], columns=names)
    table.to_csv(path, index=False, **options)
    return table


def plan_of(text, folder):
    if not (folder / "table.csv").exists():
        write_table(folder / "table.csv")
    return read_sweep(tomllib.loads(text), folder)


class InlinePool:
    def __init__(self, size=1):
        self.size = size

    def capacity(self):
        return self.size

    def submit(self, work, task):
        future = Future()
        future.set_result(work(task))
        return future

    def result(self, future):
        return future.result()


def pretend(task):
    """A run whose error tells its seed and its max_size."""
    error = task.table.get("max_size", 0) + task.seed / 100
    results = {"status": "finished", "test_error": error, "size": 1, "seconds": 0.5}
    return {"run": {"results": results | {"formula": "1", "pid": os.getpid()}, "rounded": ["1"]}}


def die_once(marker, task):
    """Seed 1 kills its worker the first time, and seed 9 every time."""
    if task.seed == 9 or (task.seed == 1 and not Path(marker).exists()):
        Path(marker).touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return pretend(task)


def sweep(text, folder, work=pretend, pool=None, notify=print, watch=None):
    """Run a sweep into `folder`/out, and return the runs that it had to do."""
    plan = plan_of(text, folder)
    with open_ledger(folder / "out", plan, notify) as ledger:
        runs = plan.to_do(ledger.finished)
        run_all(runs, pool or InlinePool(), ledger, watch or (lambda *_: None), work)
    return runs


def results(folder):
    return pd.read_csv(folder / "out/results.csv")
