"""Time the sweep machinery. Each figure is for a whole `jaxsr` process, start-up included.

    python scripts/sweep_speed.py overhead   # 200 runs of 1 s: the share spent outside fitting
    python scripts/sweep_speed.py laws       # the same on noisy laws, whose recovery is judged
    python scripts/sweep_speed.py report     # a report over 10,000 runs
    python scripts/sweep_speed.py workers    # two workers on two cores against one on one (Linux)

One run first fills the cache of compiled code, as any earlier use of jaxsr would have.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from machine import describe_machine

from jaxsr.cli.config import read_toml
from jaxsr.estimators.documents import read_document
from jaxsr.experiments.sweeps.config import read_sweep
from jaxsr.experiments.sweeps.ledger import open_ledger

_ONE_SECOND = "[model]\ntime_limit = 1"


def timed(*arguments: object, cores: list[int] | None = None) -> float:
    began = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-m", "jaxsr", *map(str, arguments)],
        capture_output=True,
        text=True,
        preexec_fn=partial(os.sched_setaffinity, 0, cores) if cores else None,
    )
    if done.returncode:
        sys.exit(done.stderr)
    return time.perf_counter() - began


def prepare(folder: Path, settings: str, tables: int = 1) -> Path:
    """A sweep file over noisy tables, on which no fit ends early."""
    rng = np.random.default_rng(0)
    for number in range(tables):
        X = rng.uniform(1, 3, (1000, 3))
        y = X[:, 0] * np.sin(X[:, 1]) + X[:, 2] + rng.normal(0, 0.1, len(X))
        table = pd.DataFrame(X, columns=["a", "b", "c"]).assign(y=y)
        table.to_csv(folder / f"table{number}.csv", index=False)
    config = folder / "sweep.toml"
    config.write_text(f'data = ["table*.csv"]\n{settings}\n')
    timed("sweep", config, "--out", folder / "warm", "--set", "seeds=1", "--only", "table0")
    return config


def overhead(folder: Path, runs: int = 200, *, on_laws: bool = False) -> None:
    config = prepare(folder, f"seeds = {runs}\n{_ONE_SECOND}")
    if on_laws:
        seeds = max(1, round(runs / 36))
        config.write_text(f'suites = "laws-tune"\nnoise = 0.01\nseeds = {seeds}\n{_ONE_SECOND}')
    wall = timed("sweep", config, "--out", folder / "out", "--workers", 1)
    results = pd.read_csv(folder / "out/results.csv")
    fitting, compiling = results["seconds"].sum(), results["compile_seconds"].sum()
    print(
        f"{len(results)} runs took {wall:.1f} s, of which {fitting:.1f} s were fitting. Outside "
        f"it: {1 - fitting / wall:.1%}, with {compiling:.1f} s of loading compiled code."
    )


def report(folder: Path, runs: int = 10_000) -> None:
    """Real records, copied with scattered errors: fitting so many would take hours."""
    grid = "[grid]\ntime_limit = [1, 1.1, 1.2, 1.3, 1.4, 1.5, 1.6, 1.7]"
    config = prepare(folder, f"seeds = {max(1, runs // 200)}\n{grid}", tables=25)
    records = [read_document(path) for path in (folder / "warm/runs").iterdir()]
    plan, rng = read_sweep(read_toml(config), folder), np.random.default_rng(0)
    with open_ledger(folder / "out", plan, print) as ledger:
        for run in plan.runs:
            record = records[run.place[1]]
            results = record["run"]["results"] | {"test_error": rng.lognormal(run.place[1] / 8 - 3)}
            ledger.add(run, record | {"run": record["run"] | {"results": results}})
    seconds, size = timed("report", folder / "out"), (folder / "out/report.html").stat().st_size
    print(f"A report over {len(plan.runs):,} runs took {seconds:.1f} s, for {size / 1e6:.1f} MB.")


def workers(folder: Path, runs: int = 100) -> None:
    if len(cores := sorted(os.sched_getaffinity(0))) < 2:
        sys.exit("This needs two cores.")
    config = prepare(folder, f"seeds = {runs}\n[model]\nmax_evaluations = 150_000")
    one, two = (
        timed("sweep", config, "--out", folder / f"out{n}", "--workers", n, cores=cores[:n])
        for n in (1, 2)
    )
    print(
        f"{runs} runs of fixed work took {one:.1f} s with one worker on one core, and {two:.1f} s "
        f"with two on two: {one / two:.2f} times the throughput."
    )


if __name__ == "__main__":
    cases = {
        "overhead": overhead,
        "laws": partial(overhead, on_laws=True),
        "report": report,
        "workers": workers,
    }
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("case", choices=cases)
    parser.add_argument("--runs", type=int, help="in place of the usual number")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        cases[options.case](Path(scratch), *filter(None, [options.runs]))
    print(describe_machine())
