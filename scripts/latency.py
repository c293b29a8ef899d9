"""Time every feature, cold and warm, small and large, and print a table in Markdown.

    python scripts/latency.py [--cpu]

"First" is a whole process with an empty cache of compiled code, "later" a whole process with the
cache filled, and "again" a second call within that process. Needs Linux or macOS.
"""

import argparse
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

SWEEP = 'data = ["small.csv"]\nseeds = 10\n'
# Runs a statement twice, and prints how long the second time took.
TWICE = """
import time, numpy as np, jaxsr
X = np.load("{table}.npy")
X, y = X[:, :-1], X[:, -1]
for _ in range(2):
    began = time.{clock}()
    {statement}
print(time.{clock}() - began)
"""


class Case(NamedTuple):
    label: str
    table: str
    work: str  # Arguments of the interpreter, which start with "-", or else a statement.
    compiles: bool = False  # Code that no earlier case did.


def cases() -> list[Case]:
    symbolic = "jaxsr.SymbolicRegressor(random_state=0{}).fit(X, y)"
    ffx = "jaxsr.FFXRegressor().fit(X, y)"
    implicit = "jaxsr.ImplicitRegressor(random_state=0).fit(np.c_[X, y])"
    formula = "jaxsr.fit_formula('a*x0*sin(b*x1) + c*x2', X, y, dict(b=1.1))"
    stored = "jaxsr.save(jaxsr.load('fit/model.json'), 'copy.json')"
    predict = "jaxsr.load('fit/model.json').predict(X[:, :3])"
    return [
        Case("`import jaxsr`", "", "-c __import__('jaxsr')"),
        Case("`jaxsr --help`", "", "-m jaxsr --help"),
        Case("`jaxsr fit`", "small", "-m jaxsr fit small.csv --out fit", True),
        Case("`jaxsr fit --time-limit 3`", "large", "-m jaxsr fit large.csv --time-limit 3"),
        Case("`jaxsr predict`", "small", "-m jaxsr predict fit small.csv"),
        Case("`jaxsr predict`", "large", "-m jaxsr predict fit large.csv"),
        Case("`jaxsr sweep`, 10 runs", "small", "-m jaxsr sweep sweep.toml --out sweep"),
        Case("`jaxsr report`", "small", "-m jaxsr report sweep"),
        Case("`jaxsr implicit`", "sphere", "-m jaxsr implicit sphere.csv"),
        Case("`SymbolicRegressor`", "small", symbolic.format(""), True),
        Case("`SymbolicRegressor(time_limit=3)`", "large", symbolic.format(", time_limit=3")),
        Case("`load` and `predict`", "large", predict),
        Case("`load` and `save`", "small", stored),
        Case("`FFXRegressor`", "small", ffx, True),
        Case("`FFXRegressor`", "wide", ffx),
        Case("`fit_formula`", "small", formula),
        Case("`fit_formula`", "large", formula),
        Case("`ImplicitRegressor`", "sphere", implicit),
        Case("`ImplicitRegressor`", "cloud", implicit),
        Case("`ImplicitRegressor`, with genetic search", "wave", implicit, True),
    ]


def tables() -> dict[str, np.ndarray]:
    rng = np.random.default_rng(0)

    def law(rows: int, columns: int, noise: float) -> np.ndarray:
        X = rng.uniform(1, 5, (rows, columns))
        return np.c_[X, X[:, 0] * np.sin(X[:, 1]) + X[:, 2] + noise * rng.normal(size=rows)]

    def sphere(rows: int, columns: int, noise: float) -> np.ndarray:
        X = rng.normal(size=(rows, columns))
        X[:, :3] /= np.linalg.norm(X[:, :3], axis=1, keepdims=True)
        return X + noise * X.std(0) * rng.normal(size=X.shape)

    t = rng.uniform(0, 6, 1000)
    return {
        "small": law(1000, 3, 0),
        "large": law(100_000, 10, 0.1),
        "wide": law(10_000, 200, 0.1),
        "sphere": sphere(1000, 3, 0),
        "cloud": sphere(100_000, 12, 0.01),
        "wave": np.c_[t, np.exp(-0.3 * t) * np.sin(2.5 * t)],
    }


def prepare(folder: Path) -> tuple[str, dict[str, str]]:
    """Write the inputs. Returns a description of the machine, and the shape of each table."""
    from machine import describe_machine

    shapes = {"": ""}
    (folder / "sweep.toml").write_text(SWEEP)
    for table, values in tables().items():
        shapes[table] = "{:,} x {}".format(*values.shape)
        np.save(folder / table, values)
        if any(f"{table}.csv" in case.work for case in cases()):
            header = ",".join(f"x{column}" for column in range(values.shape[1]))
            np.savetxt(folder / f"{table}.csv", values, "%.17g", ",", header=header, comments="")
    return describe_machine(), shapes


def measure(case: Case, folder: Path, cache: Path, cpu: bool) -> tuple[float, float | None, float]:
    """The seconds of the process without any second call, those of that call, and peak MB."""
    arguments, is_twice = case.work.split(), not case.work.startswith("-")
    if is_twice:
        clock = "process_time" if cpu else "perf_counter"
        arguments = ["-c", TWICE.format(table=case.table, statement=case.work, clock=clock)]
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        began = time.perf_counter()
        process = subprocess.Popen(
            [sys.executable, *arguments],
            cwd=folder,
            env=os.environ | {"JAX_COMPILATION_CACHE_DIR": str(cache)},
            stdout=output,
            stderr=errors,
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = usage.ru_utime + usage.ru_stime if cpu else time.perf_counter() - began
        output.seek(0), errors.seek(0)
        if status:
            sys.exit(f"{case.label} failed:\n{errors.read()}")
        again = float(output.read()) if is_twice else None
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return seconds - (again or 0), again, megabytes


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--cpu", action="store_true", help="processor time, for a busy machine")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder, cache = Path(name), Path(name) / "cache"
        # A process inherits its parent's peak memory, so this one must stay small.
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            machine, shapes = pool.apply(prepare, [folder])
        print(machine, end="\n\n")
        print("| Feature | Rows x columns | First, s | Later, s | Again, s | Peak memory, MB |")
        print("|---|---|---:|---:|---:|---:|")
        for number, case in enumerate(cases()):
            first = None
            if case.compiles:
                cache = folder / f"cache{number}"
                first = measure(case, folder, cache, options.cpu)[0]
            later, again, megabytes = measure(case, folder, cache, options.cpu)
            times = " | ".join("" if t is None else f"{t:.3g}" for t in (first, later, again))
            print(
                f"| {case.label} | {shapes[case.table]} | {times} | {megabytes:.0f} |", flush=True
            )


if __name__ == "__main__":
    main()
