"""Measure how a fit's time and memory grow with rows, columns, formula size and duration.

python scripts/scale.py [--long SECONDS]

Each case runs in a new process, after a small fit that compiles what it can. Needs Linux.
"""

import argparse
import multiprocessing
import resource
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from machine import describe_machine

import jaxsr


def table(rows: int, columns: int, noise: float = 0.1) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(rows)
    X = rng.uniform(1, 5, (rows, columns))
    return X, X[:, 0] * np.sin(X[:, 1]) + X[:, 2] + noise * rng.normal(size=rows)


def resident() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 2**20


def one_fit(rows: int, columns: int, noise: float = 0.1, **options: int) -> str:
    options = options if "time_limit" in options else {"max_evaluations": 300_000} | options
    X, y = table(rows, columns, noise)
    model = jaxsr.SymbolicRegressor(random_state=0, **options)
    jaxsr.SymbolicRegressor(max_evaluations=1, max_size=model.max_size).fit(X[:50], y[:50])
    began = time.perf_counter()
    model.fit(X, y)
    seconds, peak = time.perf_counter() - began, resource.getrusage(0).ru_maxrss / 2**10
    data = (X.nbytes + y.nbytes) / 2**20
    return f"{seconds:5.1f} s, peak {peak:5.0f} MB, data {data:4.0f} MB: {model.best_.text(3)}"


def many_fits() -> str:
    sizes = []
    for seed in range(200):
        model = jaxsr.SymbolicRegressor(max_evaluations=16_000, random_state=seed)
        model.fit(*table(200 + seed, 3 + seed % 5))
        sizes.append(resident())
    return ", ".join(f"{sizes[count - 1]:.0f} MB after {count}" for count in (10, 50, 100, 200))


def long_fit(seconds: float) -> str:
    sizes: list[float] = []
    model = jaxsr.SymbolicRegressor(time_limit=seconds, random_state=0)
    model.fit(*table(1000, 4), callback=lambda *_: sizes.append(resident()))
    quarters = ", ".join(f"{part.max():.0f}" for part in np.array_split(sizes, 4))
    return f"at most {quarters} MB in each quarter"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--long", type=float, default=3600, help="seconds for the long fit")
    seconds = parser.parse_args().long
    cases: dict[str, Callable[[], str]] = {
        "10,000 x 10": partial(one_fit, 10_000, 10),
        "100,000 x 10": partial(one_fit, 100_000, 10),
        "10,000 x 100": partial(one_fit, 10_000, 100),
        "10,000 x 1,000": partial(one_fit, 10_000, 1000),
        "10,000 x 10, max_size 12": partial(one_fit, 10_000, 10, max_size=12),
        "10,000 x 10, max_size 120": partial(one_fit, 10_000, 10, max_size=120),
        "10,000,000 x 4, 5 s": partial(one_fit, 10**7, 4, time_limit=5),
        "10,000,000 x 4, 5 s, no noise": partial(one_fit, 10**7, 4, 0.0, time_limit=5),
        "200 fits": many_fits,
        f"one fit of {seconds:g} s": partial(long_fit, seconds),
    }
    print(describe_machine())
    for name, case in cases.items():
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            print(f"{name:30} {pool.apply(case)}", flush=True)


if __name__ == "__main__":
    main()
