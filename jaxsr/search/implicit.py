"""The objective for implicit equations.

A run's pivot is one column or its square. Runs that would have the power-law head solve for it:
their trees see the next column in its place. The others' trees may hold any column.
"""

from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxsr.engine.engine import Engine
from jaxsr.fitting.zero_set import STEPS, ZeroSetTask
from jaxsr.search.pool import FEATURE_SLOTS, Pool, Sample
from jaxsr.search.recipes import Run
from jaxsr.search.terms import POWER
from jaxsr.trees.tensors import Trees


def with_cloud(pool: Pool, directions: np.ndarray, groups: np.ndarray) -> Pool:
    """With no target, `y` holds the rows' groups, and the features' slots their directions."""
    X = np.array(pool.X)
    X[-FEATURE_SLOTS:][: len(directions)] = directions
    columns = np.full(len(groups), len(directions), np.float32)
    fields: dict[str, Any] = {"X": X, "y": groups.astype(np.float32), "y_offset": columns}
    return pool._replace(**fields)


@dataclass(frozen=True)
class ZeroSet:
    def task(self, sample: Sample, run: Run) -> ZeroSetTask:
        points = sample.X[:-FEATURE_SLOTS]
        directions = sample.X[-FEATURE_SLOTS:][: len(points)]
        X = jnp.concatenate([points + step * directions for step in STEPS], 1)
        columns, is_solved = sample.y_offset[0].astype(jnp.int32), run.head == POWER
        column, is_squared = run.first_row % columns, run.first_row // columns % 3 == 2
        pivot = jnp.where(is_squared, X[column] ** 2, X[column])
        X = X.at[column].set(X[jnp.where(is_solved, (column + 1) % columns, column)])

        counts = sample.weight > 0
        together = (sample.y[:, None] == sample.y) & counts & counts[:, None]
        counts &= together.sum(0) > 1
        centring = (jnp.eye(len(counts)) - together / jnp.maximum(together.sum(0), 1)) * counts
        weight = counts / jnp.maximum(counts.sum(), 1)
        return ZeroSetTask(
            X, centring.astype(jnp.float32), weight.astype(jnp.float32), pivot, is_solved
        )

    def score(
        self, engine: Engine, sample: Sample, run: Run, trees: Trees
    ) -> Float[Array, " trees"]:
        return 2 * jnp.log(self.task(sample, run).score(engine, trees))
