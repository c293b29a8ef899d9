"""An island's life: short runs, each ended as soon as it stops gaining fast."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

from jaxsr.search.archive import NICHES_PER_SIZE, Archive, complexity, empty_archive
from jaxsr.search.generation import Conditions, generation
from jaxsr.search.hall import Hall, empty_hall, shelf_of
from jaxsr.search.pool import Pool, take_sample
from jaxsr.search.recipes import Run, draw_run
from jaxsr.search.settings import Settings
from jaxsr.search.terms import HEADS
from jaxsr.trees.tensors import Trees, choose
from jaxsr.trees.variation import Limits

# A run ends after this many steps in which its loss has not fallen by this many nats. Runs that
# creep on are refining a look-alike, and many short runs find more laws than few long ones.
_PATIENCE, _GAIN = 2, 1.2
_PLAIN_ROUNDS, _RICH_ROUNDS = 4, 12
_LARGEST_VISITOR = 24


class Island(NamedTuple):
    """With zeros in all but `number`, an island starts its first run at the next step."""

    archive: Archive
    run: Run
    number: Int[Array, ""]
    runs: Int[Array, ""]
    patience: Int[Array, ""]  # Steps left before a restart.
    record: Float[Array, ""]


def _restart(settings: Settings, pool: Pool, hall: Hall, island: Island, key: Array) -> Island:
    turn = jnp.where(island.runs == 0, island.number, -1)
    run = draw_run(key, settings.engine.operators, settings.max_size, pool, turn)

    # Inherited trees are only parents: their losses are such that any child displaces them.
    shelf, empty = shelf_of(run), empty_archive(settings.nodes)
    heirs = jax.tree.map(lambda field: field.repeat(NICHES_PER_SIZE, 0), hall.trees.take(shelf))
    heir_loss = jnp.where(run.inherits, 1e4 * jnp.exp(0.2 * hall.score[shelf]), jnp.inf)
    loss = empty.loss.at[::NICHES_PER_SIZE].set(heir_loss)
    archive = Archive(choose(jnp.isfinite(loss), heirs, empty.trees), loss)
    return Island(
        archive, run, island.number, island.runs + 1, jnp.int32(_PATIENCE), jnp.float32(jnp.inf)
    )


def prepare(settings: Settings, pool: Pool, hall: Hall, island: Island, key: Array) -> Island:
    """The island as it is, or at the start of a new run if its patience is spent."""
    return choose(island.patience > 0, island, _restart(settings, pool, hall, island, key))


def fitting_rounds(run: Run) -> Int[Array, ""]:
    return jnp.where(run.rich, _RICH_ROUNDS, _PLAIN_ROUNDS)


def conditions_of(settings: Settings, hall: Hall, run: Run) -> Conditions:
    def visitors(field: Array) -> Array:
        smallest = field[: len(HEADS), :_LARGEST_VISITOR]
        return smallest.reshape(-1, *field.shape[2:])[: settings.children // 2]

    return Conditions(
        run.palette,
        Limits(run.max_size, settings.constants),
        fitting_rounds(run),
        jax.tree.map(visitors, hall.trees),
    )


def review(island: Island, best: Archive) -> Island:
    """Renew the island's patience if its best trees have gained enough, or else spend some."""
    merit = jnp.min(jnp.log(best.loss) + 0.06 * complexity(best.trees))
    gained = merit < island.record - _GAIN
    return island._replace(
        record=jnp.where(gained, merit, island.record),
        patience=jnp.where(gained, _PATIENCE, island.patience - 1),
    )


def entries(settings: Settings, run: Run, trees: Trees, score: Array) -> Hall:
    """A hall that holds only one run's best tree of each size."""
    return jax.tree.map(
        lambda field, entry: field.at[shelf_of(run)].set(entry),
        empty_hall(settings.nodes),
        Hall(trees, run.terms, score),
    )


def advance(
    settings: Settings, pool: Pool, hall: Hall, island: Island, key: Array
) -> tuple[Island, Hall]:
    """One step of an island, and its best trees as entries for the hall."""
    keys = jax.random.split(key, 1 + settings.generations)
    island = prepare(settings, pool, hall, island, keys[0])
    run = island.run
    task = settings.objective.task(take_sample(pool, run.first_row, settings.rows), run)
    conditions = conditions_of(settings, hall, run)
    archive, _ = lax.scan(
        lambda archive, key: (generation(settings, task, conditions, archive, key), None),
        island.archive,
        keys[1:],
    )

    # Every island is judged on the same rows, with its head solved again on them.
    best, check = archive.best_by_size(), take_sample(pool, 0, settings.check_rows)
    score = settings.objective.score(settings.engine, check, run, best.trees)
    score = jnp.where(best.loss <= 1.5, score, jnp.inf)
    return review(island._replace(archive=archive), best), entries(settings, run, best.trees, score)
