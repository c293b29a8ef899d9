"""Generational GP on given terminals, as a search that the stepwise host loop can run."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import jax
import numpy as np

from jaxsr.engine.selection import default_device
from jaxsr.estimators.paper.scaled_trees import HEAD_SIZE, ScaledTrees
from jaxsr.estimators.stepwise import engine_for
from jaxsr.expressions import nodes
from jaxsr.expressions.front import Front
from jaxsr.expressions.nodes import Node
from jaxsr.expressions.skeleton import tree_to_node
from jaxsr.search import generational
from jaxsr.search.generational import Evolution, Population, Terminals
from jaxsr.trees.indexing import bucket
from jaxsr.trees.operators import Operator

SCORED_ROWS = 256
_GENERATIONS_PER_CALL = 10
_DEFAULT_GENERATIONS, _PATIENCE = 3000, 300
_NEARLY_EXACT = 1e-9
_FLOAT32_RANGE, _FLOAT32_SPREAD = 1e4, 1e-2
_SECONDS_PER_NODE_AND_ROW = 3e-9  # Of NumPy, for the time that the closing front takes.


class Generations:
    """One run. It feeds `models`, which also holds the table."""

    def __init__(
        self,
        models: ScaledTrees,
        y: np.ndarray,
        terminals: Sequence[Node],
        operators: tuple[Operator, ...],
        max_size: int,
        seed: int,
    ) -> None:
        self._models, self._y, self._seed = models, y, seed
        self._operators, self._tree_size = operators, max_size - HEAD_SIZE
        self._terminals = [node for node in terminals if nodes.size(node) <= self._tree_size]
        self._device = default_device()
        self.device = self._device.device_kind
        self._generations = self.evaluations = self._improved_at = 0
        self._lowest = np.inf

    def is_settled(self) -> str | None:
        return "exact" if self._models.exact else None if self._terminals else "stalled"

    def prepare(self) -> Callable[[], Any]:
        self._table = terminals, y, _ = self._sample()
        self._is_wide = y.dtype == np.float64

        def compile_steps() -> Any:
            self._settings = Evolution(engine_for(self._operators, self._is_wide), self._tree_size)
            self.device += f" ({self._settings.engine.launcher})"
            return _compiled(self._settings, len(terminals.size), y.dtype, self._device)

        return compile_steps

    def start(self, code: Any) -> None:
        init, self._step = code
        self._preview = self._models.copy()
        with jax.enable_x64(self._is_wide):
            self._record(init(np.uint32(self._seed), *self._table), 1)

    def advance(self, evaluations: int) -> None:
        count = min(_GENERATIONS_PER_CALL, -(-evaluations // self._settings.population))
        with jax.enable_x64(self._is_wide):
            self._record(self._step(self._state, np.int32(count)), count)

    def preview(self) -> Front:
        # What is shown depends on the clock, so it is kept apart from the answer.
        self._offer(self._preview)
        return self._preview.front()

    def finish(self) -> Front:
        self._offer(self._models)
        return self._models.front()

    def _sample(self) -> tuple[Terminals, np.ndarray, np.ndarray]:
        """Training rows in a shape that compiled code is shared for. Repeats have no weight."""
        models, count = self._models, len(self._terminals)
        order = np.random.default_rng(self._seed).permutation(models.training)
        rows = np.resize(order, SCORED_ROWS)
        weight = np.sqrt(models.weights[rows]) * (np.arange(SCORED_ROWS) < len(order))
        columns = [column[rows] for column in models.columns]
        values = np.array([nodes.evaluate(node, columns, np) for node in self._terminals])
        y = self._y[rows] / models.unit - np.mean(self._y[rows] / models.unit)

        dtype = np.float32 if _suits_float32(values) else np.float64
        padding = bucket(count, 32) - count
        sizes = np.array([*map(nodes.size, self._terminals), *[1] * padding], np.int32)
        values = np.pad(values, ((0, padding), (0, 0))).astype(dtype)
        terminals = Terminals(values, sizes, np.int32(count))  # type: ignore[arg-type]
        return terminals, (y / (y.std() or 1)).astype(dtype), (weight / weight.max()).astype(dtype)

    def _record(self, state: Population, generations: int) -> None:
        self._state, self._records = state, jax.device_get(state.records)
        self._generations += generations
        self.evaluations += generations * self._settings.population
        if (lowest := self._records.loss.min()) < 0.99 * self._lowest:
            self._lowest, self._improved_at = lowest, self._generations
        if lowest < _NEARLY_EXACT:
            self._offer(self._models)

    def _offer(self, models: ScaledTrees) -> None:
        """Pass on each tree that beats the smaller ones that held up in float64, on all rows."""
        if not self._generations:
            return
        trees, lowest = generational.as_trees(self._records.trees), np.inf
        for size, loss in enumerate(self._records.loss.tolist()):
            if loss < lowest:
                tree = tree_to_node(trees.take(size), self._operators, self._terminals.__getitem__)
                lowest = 0.9999 * loss if models.add(tree) else lowest

    def closing_seconds(self) -> float:
        loss = self._records.loss
        sizes = 1 + np.flatnonzero(loss[1:] < np.minimum.accumulate(loss)[:-1])
        return _SECONDS_PER_NODE_AND_ROW * len(self._y) * float(np.sum(sizes + HEAD_SIZE))

    def default_verdict(self) -> str | None:
        if self._generations >= _DEFAULT_GENERATIONS:
            return "budget"
        return "stalled" if self._generations >= _PATIENCE + 2 * self._improved_at else None


def _suits_float32(values: np.ndarray) -> bool:
    """Trees have no constants that could undo a rescaling, so awkward columns need float64."""
    size, spread = np.abs(values).max(axis=1), np.ptp(values, axis=1)
    is_moderate = (size < _FLOAT32_RANGE) & (size * _FLOAT32_RANGE > 1)
    is_resolved = (spread == 0) | (spread > _FLOAT32_SPREAD * size)
    return bool(np.all((size == 0) | is_moderate & is_resolved))


@lru_cache(maxsize=16)
def _compiled(settings: Evolution, width: int, dtype: np.dtype, device: Any) -> tuple[Any, Any]:
    def init(seed: jax.Array, *table: Any) -> Population:
        return generational.init(settings, jax.random.key(seed), *table)

    row = np.zeros(SCORED_ROWS, dtype)
    table: Any = np.zeros((width, SCORED_ROWS), dtype), np.zeros(width, np.int32), np.int32(1)
    with jax.default_device(device), jax.enable_x64(bool(dtype == np.float64)):
        first = jax.jit(init).lower(np.uint32(0), Terminals(*table), row, row)
        step = generational.step.lower(settings, first.out_info, np.int32(0))
        return first.compile(), step.compile()
