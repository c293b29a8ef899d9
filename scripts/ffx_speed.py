"""FFX against its peers, in seconds of process CPU time, compilation shown apart.

python scripts/ffx_speed.py net            # the elastic-net grid against scikit-learn
python scripts/ffx_speed.py tables FOLDER  # FFXRegressor against `pip install ffx six`
"""

import argparse
import multiprocessing
import sys
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from machine import describe_machine
from sklearn.linear_model import enet_path
from threadpoolctl import threadpool_limits

import jaxsr

RATIOS = np.linspace(0, 1, 21)


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    began = time.process_time()
    return work(), time.process_time() - began


def net_problems() -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """250 standardised bases on 2,500 rows, ten of which make the target."""
    rng = np.random.default_rng(0)
    columns = rng.random((2500, 21))
    pairs = [columns[:, i] * columns[:, j] for i in range(21) for j in range(i, 21)]
    designs = {
        "FFX's pairs": np.column_stack([columns, *pairs])[:, :250],
        "independent": rng.normal(size=(2500, 250)),
    }
    problems = {}
    for name, X in designs.items():
        X = (X - X.mean(axis=0)) / X.std(axis=0)
        y = X[:, ::25] @ rng.normal(size=10) + rng.normal(size=len(X))
        problems[name] = np.asfortranarray(X), y - y.mean()
    return problems


def worst_gap(X: np.ndarray, y: np.ndarray, alphas: np.ndarray, coefs: np.ndarray) -> float:
    """The largest duality gap of a grid, as a share of y's variance, from the residuals."""
    gaps = []
    for ratio, path, w in zip(RATIOS, alphas, coefs, strict=True):
        l1, l2 = path * ratio, path * (1 - ratio)
        residuals = y - w @ X.T
        pull = residuals @ X / len(y) - l2[:, None] * w
        if ratio == 0:
            gaps.append((pull**2).sum(axis=1) / (2 * l2))
            continue
        scale = np.minimum(1, l1 / np.abs(pull).max(axis=1))
        squares = (residuals**2).mean(axis=1) + l2 * (w**2).sum(axis=1)
        primal = squares / 2 + l1 * np.abs(w).sum(axis=1)
        gaps.append(primal - scale * (residuals @ y) / len(y) + scale**2 * squares / 2)
    return float(np.max(gaps) / y.var())


def sklearn_grid(X: np.ndarray, y: np.ndarray, alphas: np.ndarray, tol: float) -> np.ndarray:
    shared = {"precompute": X.T @ X, "Xy": X.T @ y, "tol": tol, "max_iter": 100_000}
    paths = [
        enet_path(X, y, l1_ratio=ratio, alphas=path, check_input=False, **shared)[1].T
        for ratio, path in zip(RATIOS, alphas, strict=True)
    ]
    return np.array(paths)


def compare_nets(arguments: argparse.Namespace) -> None:
    problems = net_problems()
    X, y = problems["independent"]
    solve = jaxsr.elastic_net_path
    print(f"compilation: {timed(lambda: solve(X, y, 1.0, tol=1.0))[1]:.2f} s")
    print(f"{'bases':<12} {'tol':>6} {'jaxsr s':>8} {'gap':>8} {'sklearn s':>10} {'gap':>8}  ratio")
    for name, (X, y) in problems.items():
        for tol in arguments.tol:
            (alphas, ours, _), seconds = timed(partial(solve, X, y, RATIOS, tol=tol))
            theirs, peer = timed(partial(sklearn_grid, X, y, alphas, tol))
            print(
                f"{name:<12} {tol:>6.0e} {seconds:>8.3f} {worst_gap(X, y, alphas, ours):>8.1e} "
                f"{peer:>10.3f} {worst_gap(X, y, alphas, theirs):>8.1e} {peer / seconds:>6.1f}"
            )


def split(path: Path, seed: int) -> tuple[np.ndarray, ...]:
    """Three quarters of the rows to fit and one to test. The target is `target` or the last."""
    frame = pd.read_csv(path).sample(frac=1, random_state=seed)
    y = frame.pop("target" if "target" in frame else frame.columns[-1]).to_numpy(float)
    X, cut = frame.to_numpy(float), len(y) * 3 // 4
    return X[:cut], y[:cut], X[cut:], y[cut:]


def trial(model: Any, path: Path, seed: int) -> tuple[float, float]:
    """The seconds of the fit, and the test error as a share of the variance."""
    X, y, X_test, y_test = split(path, seed)
    seconds = timed(lambda: model.fit(X, y))[1]
    error = np.mean((np.ravel(model.predict(X_test)) - y_test) ** 2) / y_test.var()
    return seconds, float(np.nan_to_num(error, nan=np.inf, posinf=np.inf))


def peer_trial(path: Path, seed: int) -> tuple[float, float]:
    import ffx

    with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
        return trial(ffx.FFXRegressor(), path, seed)


def capped_peer_trial(path: Path, seed: int, cap: float) -> tuple[float, float]:
    """As `trial`, or NaN for both if the peer is still running after `cap` seconds."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["__main__", "ffx"])
    with context.Pool(1) as pool:
        try:
            return pool.apply_async(peer_trial, (path, seed)).get(cap)
        except multiprocessing.TimeoutError:
            return np.nan, np.nan


def compare_tables(arguments: argparse.Namespace) -> None:
    paths = {path.name.partition(".")[0]: path for path in sorted(arguments.folder.glob("*.csv*"))}
    paths.pop("index", None)
    if unknown := set(arguments.only or ()) - set(paths):
        sys.exit(f"There is no table {sorted(unknown)} in {arguments.folder}.")
    model = jaxsr.FFXRegressor(options=jaxsr.FFXOptions(hinges=arguments.hinges))
    model.fit(np.arange(9.0)[:, None], np.arange(9.0))
    print(f"compilation: {model.report_.compile_seconds:.2f} s")
    print(f"{'table':<30} {'jaxsr s':>8} {'error':>9} {'size':>5} {'ffx s':>8} {'error':>9}")
    rows = []
    for name in arguments.only or paths:
        ours = trial(model, paths[name], arguments.seed)
        peer = (np.nan, np.nan)
        if arguments.cap:
            peer = capped_peer_trial(paths[name], arguments.seed, arguments.cap)
        rows.append((*ours, *peer))
        print(
            f"{name:<30} {ours[0]:>8.2f} {ours[1]:>9.3g} {model.best_.size:>5} "
            f"{peer[0]:>8.1f} {peer[1]:>9.3g}",
            flush=True,
        )
    table = np.array(rows).reshape(-1, 4)
    print(f"jaxsr on all {len(table)}: median error {np.median(table[:, 1]):.3g}")
    if len(both := table[~np.isnan(table[:, 2])]):
        seconds, error, peer_seconds, peer_error = both.T
        print(
            f"on the {len(both)} that ffx finished: median speed-up "
            f"{np.median(peer_seconds / seconds):.0f}, median error {np.median(error):.3g} against "
            f"{np.median(peer_error):.3g}, lower error on {np.sum(error < peer_error)}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    commands = parser.add_subparsers(required=True)
    net = commands.add_parser("net")
    net.add_argument("--tol", type=float, nargs="+", default=[1e-4, 1e-8])
    net.set_defaults(run=compare_nets)
    tables = commands.add_parser("tables")
    tables.add_argument("folder", type=Path)
    tables.add_argument("--only", nargs="+", metavar="NAME")
    tables.add_argument("--cap", type=float, default=15, help="the peer's seconds; 0 skips it")
    tables.add_argument("--seed", type=int, default=0)
    tables.add_argument("--hinges", action="store_true")
    tables.set_defaults(run=compare_tables)
    arguments = parser.parse_args()
    print(describe_machine())
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
        arguments.run(arguments)


if __name__ == "__main__":
    main()
