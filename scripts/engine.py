"""Time the engine on random trees, with Operon on the same trees, rows and cores.

    python scripts/engine.py [--rows 128 256 1024] [--trees 4096] [--launcher auto] [--no-operon]

Raw evaluation stores every tree's value on every row. A fitted candidate has had five damped
Gauss-Newton (Levenberg-Marquardt) steps on its constants. jaxsr also solves each tree's scale and
offset at every step, which Operon is spared. The tools take turns, and each figure is
the best of its repeats.
"""

import argparse
import multiprocessing
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from joblib import cpu_count
from machine import describe_machine

from jaxsr.engine.engine import Engine
from jaxsr.engine.selection import choose_engine
from jaxsr.fitting.heads import Regression, make_head
from jaxsr.fitting.newton import advance_fit, start_fit
from jaxsr.search.settings import Settings
from jaxsr.trees.operators import OPERATORS, resolve_operators
from jaxsr.trees.tensors import Trees, from_postfix

Formula = list[str | int | float]

BINARY, UNARY = ("add", "sub", "mul", "div"), ("sin", "cos", "exp", "log")
COLUMNS, NODES, MOST_CONSTANTS, STEPS, TURNS = 5, 32, Settings.constants, 5, 3


def random_formula(rng: np.random.Generator, size: int) -> Formula:
    if size == 1:
        return [rng.uniform(0.5, 2)] if rng.random() < 0.3 else [int(rng.integers(COLUMNS))]
    if size == 2 or rng.random() < 0.2:
        return [*random_formula(rng, size - 1), UNARY[rng.integers(4)]]
    first = int(rng.integers(1, size - 1))
    arguments = random_formula(rng, first) + random_formula(rng, size - 1 - first)
    return [*arguments, BINARY[rng.integers(4)]]


def fold(formula: Formula, leaf: Callable[[Any], Any], apply: Callable[..., Any]) -> Any:
    stack: list[Any] = []
    for token in formula:
        if isinstance(token, str):
            arguments = [stack.pop() for _ in range(OPERATORS[token].arity)]
            stack.append(apply(token, *reversed(arguments)))
        else:
            stack.append(leaf(token))
    return stack.pop()


def make_table(rows: int) -> np.ndarray:
    return np.random.default_rng(1).uniform(1, 3, (COLUMNS, rows)).astype(np.float32)


def target_of(X: np.ndarray) -> np.ndarray:
    return X[0] * np.sin(X[1]) + X[2] / X[3]


def make_formulas(count: int, X: np.ndarray) -> list[Formula]:
    """Trees of 15 to 31 nodes that have constants and stay finite, so that both tools fit them."""
    rng, formulas = np.random.default_rng(0), []
    while len(formulas) < count:
        formula = random_formula(rng, int(rng.integers(15, 32)))
        with np.errstate(all="ignore"):
            values = fold(
                formula,
                lambda token: X[token] if isinstance(token, int) else np.float32(token),
                lambda name, *arguments: OPERATORS[name].apply(np, *arguments),
            )
        constants = sum(isinstance(token, float) for token in formula)
        if 1 <= constants <= MOST_CONSTANTS and np.all(np.abs(values) < 1e6):
            formulas.append(formula)
    return formulas


def best_seconds(run: Callable[[], object]) -> float:
    times: list[float] = []
    while len(times) < 3 or sum(times[1:]) < 0.7:
        began = time.perf_counter()
        run()
        times.append(time.perf_counter() - began)
    return min(times)


def shared_out(engine: Engine, formulas: Sequence[Formula], threads: int) -> list[Trees]:
    trees = from_postfix(formulas, engine.operators, NODES)
    return [trees.take(index) for index in np.split(np.arange(len(formulas)), threads)]


def time_values(
    engine: Engine, formulas: Sequence[Formula], X: np.ndarray, threads: int
) -> tuple[float, np.ndarray]:
    """Seconds to evaluate all trees, and the values."""
    shares = shared_out(engine, formulas, threads)

    # Like Operon, jaxsr writes its values over those of the last repeat.
    @partial(jax.jit, donate_argnums=1, keep_unused=True)
    def evaluate(trees: Trees, spent: jax.Array) -> jax.Array:
        return engine.values(trees, jnp.asarray(X))

    values = [jnp.zeros((len(share.length), X.shape[1])) for share in shares]

    def evaluate_share(k: int) -> None:
        values[k] = evaluate(shares[k], values[k]).block_until_ready()

    with ThreadPoolExecutor(threads) as pool:
        seconds = best_seconds(lambda: list(pool.map(evaluate_share, range(threads))))
    return seconds, np.concatenate(values)


def time_fits(
    engine: Engine, formulas: Sequence[Formula], X: np.ndarray, threads: int, steps: int = STEPS
) -> float:
    """Seconds to fit all trees."""
    shares, y = shared_out(engine, formulas, threads), target_of(X)
    head = make_head(jnp.bool_(False), jnp.zeros((0, len(y))), jnp.asarray(y), jnp.ones(len(y)))
    # As in the search, a CPU fits a batch small enough to stay in its cache.
    fitting = 2 ** max(0, min(6, round(np.log2(2048 / len(y)))))
    batch = fitting if engine.launcher == "branching" else len(shares[0].length)

    def fit_batch(trees: Trees) -> jax.Array:
        route = engine.route_to_constants(trees, MOST_CONSTANTS)
        return jax.lax.fori_loop(
            0,
            1 + steps,  # The first pass scores the starting point.
            lambda _, fit: advance_fit(engine, Regression(head, X), trees, route, fit),
            start_fit(trees, route),
        ).constants

    @jax.jit
    def fit(trees: Trees) -> jax.Array:
        batches = jax.tree.map(lambda field: field.reshape(-1, batch, *field.shape[1:]), trees)
        return jax.lax.map(fit_batch, batches)

    with ThreadPoolExecutor(threads) as pool:
        return best_seconds(lambda: list(pool.map(lambda t: fit(t).block_until_ready(), shares)))


def time_jaxsr(
    engine: Engine, formulas: Sequence[Formula], X: np.ndarray, threads: int
) -> tuple[float, float, np.ndarray]:
    evaluating, values = time_values(engine, formulas, X, threads)
    return evaluating, time_fits(engine, formulas, X, threads), values


def operon_job(formulas: Sequence[Formula], X: np.ndarray, y: np.ndarray) -> tuple[Any, list[Any]]:
    import pyoperon as operon

    # Operon copies an array stored by rows. Of one stored by columns it keeps only a pointer.
    dataset = operon.Dataset(np.ascontiguousarray(np.c_[X.T, y]))
    hashes = [v.Hash for v in sorted(dataset.Variables, key=lambda variable: variable.Index)]

    def leaf(token: int | float) -> list[Any]:
        if isinstance(token, float):
            return [operon.Node.Constant(token)]
        node = operon.Node.Variable(1.0)
        node.HashValue, node.Optimize = hashes[token], False
        return [node]

    def apply(name: str, *arguments: list[Any]) -> list[Any]:
        node = getattr(operon.Node, name.capitalize())()
        node.Optimize = False
        return [part for argument in reversed(arguments) for part in argument] + [node]

    return dataset, [operon.Tree(fold(f, leaf, apply)).UpdateNodes() for f in formulas]


def time_operon_fit(formulas: Sequence[Formula], X: np.ndarray, y: np.ndarray) -> float:
    import pyoperon as operon

    dataset, trees = operon_job(formulas, X, y)
    variables = sorted(dataset.Variables, key=lambda variable: variable.Index)
    problem = operon.Problem(dataset)
    problem.TrainingRange = problem.TestRange = operon.Range(0, len(y))
    problem.Target, problem.InputHashes = variables[-1], [v.Hash for v in variables[:-1]]
    table, rng = operon.DispatchTable(), operon.RandomGenerator(0)
    method = operon.LMOptimizer(table, problem, max_iter=STEPS, batch_size=len(y))
    optimise = operon.CoefficientOptimizer(method)
    return best_seconds(lambda: [optimise(rng, tree) for tree in trees])


def time_operon(
    formulas: Sequence[Formula], X: np.ndarray, y: np.ndarray, cores: int
) -> tuple[float, float, np.ndarray]:
    import pyoperon as operon

    dataset, trees = operon_job(formulas, X, y)
    values, rows = np.zeros(len(trees) * len(y), np.float32), operon.Range(0, len(y))
    evaluating = best_seconds(lambda: operon.EvaluateTrees(trees, dataset, rows, values, cores))
    # Its optimiser takes one tree a call, so each core gets a process.
    with ProcessPoolExecutor(cores, multiprocessing.get_context("spawn")) as pool:
        jobs = [pool.submit(time_operon_fit, formulas[k::cores], X, y) for k in range(cores)]
        return evaluating, max(job.result() for job in jobs), values.reshape(len(trees), -1)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--rows", type=int, nargs="+", default=[128, 256, 1024])
    parser.add_argument("--trees", type=int, default=4096)
    parser.add_argument("--launcher", default="auto")
    parser.add_argument("--no-operon", action="store_true")
    options = parser.parse_args(arguments)

    engine = choose_engine(resolve_operators(BINARY + UNARY), options.launcher)
    cores = cpu_count()
    threads = cores if jax.default_backend() == "cpu" else 1
    count = 64 * threads * max(1, options.trees // (64 * threads))
    table = make_table(max(options.rows))
    formulas = make_formulas(count, table)
    nodes = sum(map(len, formulas))
    print(describe_machine([] if options.no_operon else ["operon"]))
    print(f"{count} trees, {engine.launcher} launcher")
    print(f"{'rows':>6} {'tool':8} {'nodes x rows / s':>17} {'fitted trees / s':>17}")
    for rows in options.rows:
        X = np.ascontiguousarray(table[:, :rows])
        tools = {"jaxsr": partial(time_jaxsr, engine, formulas, X, threads)}
        if not options.no_operon:
            tools["Operon"] = partial(time_operon, formulas, X, target_of(X), cores)
        turns = [[time_tool() for time_tool in tools.values()] for _ in range(TURNS)]
        seconds = np.min([[result[:2] for result in turn] for turn in turns], axis=0)
        for tool, (evaluating, fitting) in zip(tools, seconds, strict=True):
            print(f"{rows:6} {tool:8} {nodes * rows / evaluating:17.3g} {count / fitting:17,.0f}")
        if not options.no_operon:
            agreed = np.isclose(turns[0][0][2], turns[0][1][2], rtol=1e-3, atol=1e-4).mean()
            ratios = " ".join(f"{ratio:17.2f}" for ratio in seconds[1] / seconds[0])
            print(f"{rows:6} {'ratio':8} {ratios}   ({agreed:.1%} of values agree)", flush=True)


if __name__ == "__main__":
    main()
