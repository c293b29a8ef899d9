"""Time a whole step of the search: at several batch sizes, part by part, and within a fit.

python scripts/step.py [--islands 24 48 96] [--seconds 5]
"""

import argparse
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import jax
import numpy as np
from engine import best_seconds
from jax import lax
from machine import describe_machine

import jaxsr
from jaxsr.engine.selection import default_device
from jaxsr.estimators.batches import bytes_needed
from jaxsr.search import generation, steps
from jaxsr.search.islands import conditions_of
from jaxsr.search.pool import make_pool, take_sample
from jaxsr.search.settings import Settings
from jaxsr.search.sharding import each_island

WARM_STEPS = 6  # First generations hold small trees, which are quick.
GOOD_ENOUGH = 0.9  # Of the highest throughput. A smaller batch answers sooner.


def noisy_table() -> tuple[np.ndarray, np.ndarray]:
    """No formula is exact, so a fit runs to its limit."""
    rng = np.random.default_rng(0)
    X = rng.uniform(1, 3, (1000, 5))
    return X, X[:, 0] * np.sin(X[:, 1] * X[:, 4]) + X[:, 2] / X[:, 3] + rng.normal(0, 0.1, 1000)


def seconds_of(function: Callable[..., Any], *arguments: Any) -> float:
    return best_seconds(lambda: jax.block_until_ready(function(*arguments)))


def warmed(settings: Settings) -> tuple[Any, steps.State]:
    """The compiled step, and a state that it has advanced."""
    state = steps.init(settings, jax.random.key(0), make_pool(*noisy_table())[0])
    step = steps.step.lower(settings, state).compile()
    for _ in range(WARM_STEPS):
        state = step(state)[0]
    return step, state


def scan(settings: Settings, counts: Sequence[int]) -> int:
    """Print the speed and memory of a step on each number of islands, and return the best."""
    fixed, per_island = bytes_needed(settings, noisy_table()[0].shape[1], targets=1)
    memory, rates = (default_device().memory_stats() or {}).get("bytes_limit", np.inf), {}
    print(f"{'islands':>8} {'ms a step':>10} {'trees / s':>12} {'MB used':>8} {'MB allowed':>11}")
    for islands in sorted({*counts, settings.islands}):
        allowed = fixed + islands * per_island
        if allowed > memory and islands != settings.islands:
            print(f"{islands:8}  may not fit in the device's memory")
            continue
        sized = replace(settings, islands=islands)
        step, state = warmed(sized)
        seconds, needs = seconds_of(step, state), step.memory_analysis()
        used = needs.temp_size_in_bytes + needs.argument_size_in_bytes + needs.output_size_in_bytes
        rates[islands] = rate = sized.evaluations_per_step / seconds
        figures = f"{1e3 * seconds:10.2f} {rate:12,.0f} {used / 1e6:8.0f} {allowed / 1e6:11.0f}"
        print(f"{islands:8} {figures}", flush=True)
    best = min(count for count, rate in rates.items() if rate >= GOOD_ENOUGH * max(rates.values()))
    print(
        f"Best: {best}, the fewest islands with {GOOD_ENOUGH:.0%} of the highest throughput. "
        f"The default is {settings.islands}."
    )
    return best


def time_parts(settings: Settings) -> dict[str, float]:
    """Seconds in a step. Parts are compiled apart, so the rest is only roughly what is left."""
    step, state = warmed(settings)

    def each_generation(part: Callable[..., Any], given: Any) -> tuple[float, Any]:
        def one(pool: Any, hall: Any, island: Any, own: Any) -> Any:
            sample = take_sample(pool, island.run.first_row, settings.rows)
            task = settings.objective.task(sample, island.run)
            conditions = conditions_of(settings, hall, island.run)
            return lax.map(partial(part, task, conditions, island.archive), own)

        run = jax.jit(partial(each_island, settings, one))
        arguments = (state.pool, state.hall), (state.islands, given)
        return seconds_of(run, *arguments), run(*arguments)

    keys = jax.random.split(jax.random.key(1), (settings.islands, settings.generations))
    breeding, broods = each_generation(lambda _, *rest: generation.breed(settings, *rest), keys)
    scoring, _ = each_generation(
        lambda task, _, __, brood: task.loss(settings.engine, brood.trees), broods
    )
    scoring_and_fitting, fitted = each_generation(
        lambda task, conditions, *rest: generation.fit(settings, task, conditions.rounds, *rest),
        broods,
    )
    admitting, _ = each_generation(
        lambda _, __, archive, found: generation.settle(settings, archive, *found), fitted
    )
    whole, on_host = seconds_of(step, state), jax.device_get((state.pool, state.hall))
    sending = seconds_of(jax.device_put, on_host)
    # An array remembers its copy on the host, so each fetch needs a new one.
    round_trip = seconds_of(lambda: (jax.device_put(on_host[0]), _there_and_back(on_host[1])))
    return {
        "the whole step": whole,
        "  breeding": breeding,
        "  scoring": scoring,
        "  fitting": scoring_and_fitting - scoring,
        "  admitting": admitting,
        "  restarts and the hall": whole - breeding - scoring_and_fitting - admitting,
        "sending rows and hall": sending,
        "fetching the hall": round_trip - sending,
    }


def _there_and_back(arrays: Any) -> Any:
    return jax.device_get(jax.device_put(arrays))


def time_fit(settings: Settings, seconds: float) -> dict[str, float]:
    """Seconds for each step of a default fit. Its own thread only polishes, advises and waits."""
    shape = {"operators": settings.engine.operators, "max_size": settings.max_size}
    jaxsr.SymbolicRegressor(**shape, max_evaluations=1).fit(*noisy_table())  # Compiles.
    began = time.thread_time()
    fit = jaxsr.SymbolicRegressor(**shape, time_limit=seconds, random_state=0).fit(*noisy_table())
    busy, count = (
        time.thread_time() - began,
        fit.report_.evaluations / settings.evaluations_per_step,
    )
    return {"a step within a fit": fit.report_.seconds / count, "  the host's polish": busy / count}


def profile(settings: Settings, seconds: float) -> None:
    parts = time_parts(settings) | time_fit(settings, seconds)
    print(f"{'Islands: ' + str(settings.islands):24} {'ms':>8} {'of a step':>10}")
    for name, spent in parts.items():
        print(f"{name:24} {1e3 * spent:8.2f} {spent / parts['the whole step']:10.0%}")


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--islands", type=int, nargs="*", default=[])
    parser.add_argument("--seconds", type=float, default=5, help="of the fit")
    options = parser.parse_args(arguments)
    print(describe_machine())
    settings = jaxsr.Search().settings
    scan(settings, options.islands)
    profile(settings, options.seconds)


if __name__ == "__main__":
    main()
