"""One generation on one island: breed, score, fit, replace."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from jaxsr.fitting.race import race
from jaxsr.fitting.task import Task
from jaxsr.search.archive import NICHES_PER_SIZE, Archive, admit, niche_of, select
from jaxsr.search.settings import Settings
from jaxsr.trees.rules import obeys
from jaxsr.trees.tensors import Trees, blank, choose
from jaxsr.trees.variation import DRAWS, Limits, Palette, vary

_TOURNAMENT = 5


class Conditions(NamedTuple):
    """What stays the same from one generation to the next."""

    palette: Palette
    limits: Limits
    rounds: Int[Array, ""]  # Of fitting.
    visitors: Trees  # Mates from other islands.


class Brood(NamedTuple):
    trees: Trees
    valid: Bool[Array, " trees"]  # The others must not be admitted, whatever their loss.
    parent: Int[Array, " trees"]  # Its niche.


def generation(
    settings: Settings, task: Task, conditions: Conditions, archive: Archive, key: Array
) -> Archive:
    brood = breed(settings, conditions, archive, key)
    return settle(settings, archive, *fit(settings, task, conditions.rounds, archive, brood))


def breed(settings: Settings, conditions: Conditions, archive: Archive, key: Array) -> Brood:
    operators, children = settings.engine.operators, settings.children
    palette, limits, _, visitors = conditions
    uniform = jax.random.uniform(key, (DRAWS + 2 * (1 + _TOURNAMENT), children), jnp.float32)
    parent, mate = select(archive, uniform[DRAWS:].reshape(-1, 2 * children)).reshape(2, children)
    mates = archive.trees.take(mate)
    mates = jax.tree.map(lambda own, others: own.at[: len(others)].set(others), mates, visitors)
    trees, valid = vary(
        operators, limits, palette, uniform[:DRAWS], archive.trees.take(parent), mates
    )
    if settings.rules:
        valid &= obeys(settings.rules, operators, settings.max_size, trees)
        # A lane with nothing to fit steps any tree, which then has a loss.
        trees = choose(valid, trees, blank((children,), settings.nodes))
    return Brood(trees, valid, parent)


def fit(
    settings: Settings, task: Task, rounds: Array, archive: Archive, brood: Brood
) -> tuple[Brood, Float[Array, " trees"]]:
    """Score the children, and fit the constants of those that may beat their rivals."""
    loss = jnp.where(brood.valid, task.loss(settings.engine, brood.trees), jnp.inf)
    parent_loss, record = _rivals(archive, brood)
    bar = jnp.minimum(parent_loss, 1.0) ** 0.8 * jnp.minimum(record, 1.0) ** 0.2
    trees, loss = race(
        settings.engine,
        task,
        brood.trees,
        loss,
        bar,
        constants=settings.constants,
        lanes=settings.lanes,
        rounds=rounds,
        descent=settings.descent,
    )
    return brood._replace(trees=trees), loss


def settle(settings: Settings, archive: Archive, brood: Brood, loss: Array) -> Archive:
    """Admit the children, given losses that are infinite for those that are not valid."""
    trees, _, parent = brood
    parent_loss, record = _rivals(archive, brood)

    # A child that scores the same as a tree no larger than itself is that tree in disguise.
    def equals(other: Array) -> Array:
        return jnp.abs(loss / other - 1.0) < 1e-3

    repeats = equals(record) | equals(parent_loss) & (trees.length >= archive.trees.length[parent])
    loss = jnp.where(repeats, jnp.inf, loss)
    return admit(archive, trees, loss, niche_of(trees, settings.engine.operators))


def _rivals(archive: Archive, brood: Brood) -> tuple[Array, Array]:
    """The loss of each child's parent, and the lowest of any tree no larger than the child."""
    records = lax.cummin(archive.loss.reshape(-1, NICHES_PER_SIZE).min(1))
    return archive.loss[brood.parent], records[brood.trees.length - 1]
