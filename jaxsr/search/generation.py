"""One generation on one island: breed, score, fit, replace."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Int

from jaxsr.fitting.race import race
from jaxsr.fitting.task import Task
from jaxsr.search.archive import NICHES_PER_SIZE, Archive, admit, niche_of, select
from jaxsr.search.settings import Settings
from jaxsr.trees.rules import obeys
from jaxsr.trees.tensors import Trees
from jaxsr.trees.variation import DRAWS, Limits, Palette, vary

_TOURNAMENT = 5


class Conditions(NamedTuple):
    """What stays the same from one generation to the next."""

    task: Task
    palette: Palette
    limits: Limits
    rounds: Int[Array, ""]  # Of fitting.
    visitors: Trees  # Mates from other islands.


def generation(settings: Settings, conditions: Conditions, archive: Archive, key: Array) -> Archive:
    engine, children = settings.engine, settings.children
    task, palette, limits, rounds, visitors = conditions
    uniform = jax.random.uniform(key, (DRAWS + 2 * (1 + _TOURNAMENT), children), jnp.float32)
    parent, mate = select(archive, uniform[DRAWS:].reshape(-1, 2 * children)).reshape(2, children)
    mates = archive.trees.take(mate)
    mates = jax.tree.map(lambda own, others: own.at[: len(others)].set(others), mates, visitors)
    trees, valid = vary(
        engine.operators, limits, palette, uniform[:DRAWS], archive.trees.take(parent), mates
    )
    if settings.rules:
        valid &= obeys(settings.rules, engine.operators, settings.max_size, trees)
    loss = jnp.where(valid, task.loss(engine, trees), jnp.inf)

    parent_loss = archive.loss[parent]
    record = lax.cummin(archive.loss.reshape(-1, NICHES_PER_SIZE).min(1))[trees.length - 1]
    bar = jnp.minimum(parent_loss, 1.0) ** 0.8 * jnp.minimum(record, 1.0) ** 0.2
    trees, loss = race(
        engine,
        task,
        trees,
        loss,
        bar,
        constants=settings.constants,
        lanes=settings.lanes,
        rounds=rounds,
    )

    # A child that scores the same as a tree no larger than itself is that tree in disguise.
    def equals(other: Array) -> Array:
        return jnp.abs(loss / other - 1.0) < 1e-3

    repeats = equals(record) | equals(parent_loss) & (trees.length >= archive.trees.length[parent])
    loss = jnp.where(repeats, jnp.inf, loss)
    return admit(archive, trees, loss, niche_of(trees, engine.operators))
