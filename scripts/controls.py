"""Time the controls beside the default: a custom operator, a custom loss, and many targets.

python scripts/controls.py

The cases take turns, and each figure is the median of three rounds, without compilation.
"""

import time
from statistics import median

import jax.numpy as jnp
import numpy as np
from jax.scipy.special import erfc
from machine import describe_machine

import jaxsr
from jaxsr.trees.operators import DEFAULT_OPERATORS

ROUNDS, TARGETS = 3, 32
CASES = {
    "default": {},
    "custom operator (erfc)": {"operators": [*DEFAULT_OPERATORS, jaxsr.Operator("erfc", erfc)]},
    "custom loss (weighted square)": {"loss": lambda y, p: (y - p) ** 2 / (1 + y * y)},
    "custom loss (log cosh)": {"loss": lambda y, p: jnp.logaddexp(y - p, p - y) - jnp.log(2)},
    "huber": {"loss": "huber"},
    "constraints": {"constraints": jaxsr.Constraints(max_depth=8, nesting={"sin": {"sin": 0}})},
}


def main() -> None:
    print(describe_machine())
    rng = np.random.default_rng(0)
    X = rng.uniform(1, 3, (1000, 4))
    y = X[:, 0] * np.sin(X[:, 1]) + X[:, 2] + 0.1 * rng.normal(size=len(X))
    rates: dict[str, list[float]] = {name: [] for name in CASES}
    for seed in range(ROUNDS):
        for name, options in CASES.items():
            model = jaxsr.SymbolicRegressor(max_evaluations=600_000, random_state=seed, **options)
            report = model.fit(X, y).report_
            rates[name].append(report.evaluations / report.seconds)
    for name, rate in rates.items():
        share = median(rate) / median(rates["default"])
        print(f"{name:32} {median(rate):9,.0f} evaluations a second  {share:.2f} of the default")

    rates_of_decay = rng.uniform(0.2, 2, TARGETS)
    Y = X[:, :1] * np.exp(-rates_of_decay * X[:, 1:2])
    Y[:, ::2] += 0.01 * rng.normal(size=Y[:, ::2].shape)
    model = jaxsr.SymbolicRegressor(max_evaluations=60_000, random_state=0)
    model.fit(X, Y[:, :8])
    ways = {
        "as one batch": lambda: model.fit(X, Y),
        "apart": lambda: [model.fit(X, y) for y in Y.T],
    }
    seconds: dict[str, list[float]] = {name: [] for name in ways}
    for _ in range(ROUNDS):
        for name, fit in ways.items():
            began = time.perf_counter()
            fit()
            seconds[name].append(time.perf_counter() - began)
    for name, times in seconds.items():
        print(f"{TARGETS} targets {name:21} {median(times):6.1f} s")


if __name__ == "__main__":
    main()
