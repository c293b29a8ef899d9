"""One generation in parts, so that the caller can score the children between them."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from jaxsr.engine.formulas import Formulas
from jaxsr.fitting.fitness import Fitness
from jaxsr.search import steps
from jaxsr.search.archive import Archive
from jaxsr.search.generation import Brood, breed, fit, settle
from jaxsr.search.hall import Hall
from jaxsr.search.islands import Island, conditions_of, entries, fitting_rounds, prepare, review
from jaxsr.search.pool import Pool, make_pool
from jaxsr.search.settings import Settings
from jaxsr.search.sharding import copied, each_island, into_hall, shared_out
from jaxsr.trees.tensors import VARIABLE, Trees, choose, encode

LOWEST = 1e-30  # Stands for a loss of zero, which has no logarithm.
_NUDGED = 8  # One child in so many is its parent with other constants.


class State(NamedTuple):
    """Islands and the hall hold losses as shares of `scale`."""

    search: steps.State  # Its pool has no data: it only says how many columns there are.
    valid: Bool[Array, "islands children"]  # This and `parent` are of the children last asked for.
    parent: Int[Array, "islands children"]
    generation: Int[Array, ""]
    scale: Float[Array, ""]  # The loss of a poor formula, or zero until one is told.
    lowest: Float[Array, ""]  # Of the losses told, in the caller's units.


@partial(jax.jit, static_argnums=(0, 1))
def init(settings: Settings, columns: int, key: Array) -> State:
    search = steps.init(settings, key, make_pool(np.ones((2, columns)), np.ones(2))[0])
    nobody = shared_out(settings, jnp.zeros((settings.islands, settings.children), jnp.int32))
    counts = copied(settings, (jnp.int32(0), jnp.float32(0), jnp.float32(jnp.inf)))
    return State(search, nobody > 0, nobody, *counts)


@partial(jax.jit, static_argnums=(0, 1))
def ask(settings: Settings, columns: int, state: State) -> tuple[State, Formulas]:
    _, pool, islands, hall = state.search

    def one(pool: Pool, hall: Hall, island: Island, key: Array) -> tuple[Island, Brood]:
        for_run, for_brood, for_nudges = jax.random.split(key, 3)
        restarted = partial(prepare, settings, pool, hall, key=for_run)
        island = lax.cond(island.patience > 0, lambda island: island, restarted, island)
        brood = breed(
            settings, conditions_of(settings, hall, island.run), island.archive, for_brood
        )
        return island, _with_nudges(island.archive, brood, for_nudges)

    keys = jax.random.split(state.search.key, 1 + settings.islands)
    islands, brood = each_island(settings, one, (pool, hall), (islands, keys[1:]))
    search = steps.placed(settings, steps.State(keys[0], pool, islands, hall))
    formulas = Formulas.of(settings.engine, _flat(brood.trees), columns, settings.constants)
    return state._replace(search=search, valid=brood.valid, parent=brood.parent), formulas


def tune(
    settings: Settings, columns: int, state: State, formulas: Formulas, function: Callable[..., Any]
) -> tuple[Formulas, Float[Array, " trees"]]:
    def one(scale: Array, island: Island, brood: Brood) -> tuple[Brood, Array]:
        task = Fitness(function, columns, settings.constants, scale)
        return fit(settings, task, fitting_rounds(island.run), island.archive, brood)

    scale, own = _unit(state.scale), (state.search.islands, _brood(state, formulas))
    brood, loss = _flat(each_island(settings, one, (scale,), own))
    return Formulas.of(settings.engine, brood.trees, columns, settings.constants), loss * scale


@partial(jax.jit, static_argnums=(0, 1))
def tell(
    settings: Settings, required: frozenset[int], state: State, formulas: Formulas, losses: Array
) -> State:
    """Trees without the `required` columns may breed, but stay out of the hall."""
    losses = losses.reshape(state.valid.shape)
    losses = jnp.where(state.valid & jnp.isfinite(losses), losses, jnp.inf)
    scale = lax.cond(state.scale > 0, lambda _: state.scale, _poor_loss, losses)
    generation = state.generation + 1

    def one(is_due: Array, island: Island, brood: Brood, loss: Array) -> tuple[Island, Hall]:
        island = island._replace(archive=settle(settings, island.archive, brood, loss))
        best = island.archive.best_by_size()
        island = choose(is_due, review(island, best), island)
        # The archive may hold heirs, whose losses are made up, so the hall takes only children.
        of_size = brood.trees.length == jnp.arange(1, settings.nodes + 1)[:, None]
        by_size = jnp.where(of_size & _has_all(brood.trees, required), loss, jnp.inf)
        winners = brood.trees.take(by_size.argmin(1))
        return island, entries(settings, island.run, winners, jnp.log(by_size.min(1)))

    key, pool, islands, hall = state.search
    shares = jnp.maximum(losses / _unit(scale), LOWEST)
    is_due, own = generation % settings.generations == 0, (islands, _brood(state, formulas), shares)
    islands, hall = into_hall(settings, hall, one, (is_due,), own)
    search = steps.placed(settings, steps.State(key, pool, islands, hall))
    counts = copied(settings, (generation, scale, jnp.minimum(state.lowest, losses.min())))
    return State(search, state.valid, state.parent, *counts)


def _has_all(trees: Trees, columns: frozenset[int]) -> Bool[Array, " trees"]:
    used = jnp.arange(trees.code.shape[-1]) < trees.length[:, None]
    words = np.array([encode(VARIABLE, 1, column) for column in sorted(columns)], np.int32)
    return ((trees.code == words[:, None, None]) & used).any(-1).all(0)


def _unit(scale: Array) -> Array:
    return jnp.where(scale > 0, scale, 1.0)


def _poor_loss(losses: Array) -> Array:
    """The lower quartile, as the worst of a first generation are absurd."""
    usable = jnp.where((losses > 0) & jnp.isfinite(losses), losses, jnp.nan)
    return jnp.nan_to_num(jnp.nanquantile(usable, 0.25)).astype(jnp.float32)


def _with_nudges(archive: Archive, brood: Brood, key: Array) -> Brood:
    """Constants must improve even if the caller does not tune them.

    Children that could not be admitted make way too, so that few are scored in vain.
    """
    parents = archive.trees.take(brood.parent)
    for_reach, for_steps = jax.random.split(key)
    reach = 10 ** jax.random.uniform(for_reach, (len(brood.valid), 1), jnp.float32, -3, 0)
    change = reach * jax.random.laplace(for_steps, parents.value.shape, jnp.float32)
    nudged = parents._replace(value=parents.value * (1 + change))
    is_due = ~brood.valid | (jnp.arange(len(brood.valid)) % _NUDGED == _NUDGED - 1)
    is_due &= jnp.isfinite(archive.loss[brood.parent])
    return Brood(
        choose(is_due, nudged, brood.trees), brood.valid | is_due, brood.parent.astype(jnp.int32)
    )


def _brood(state: State, formulas: Formulas) -> Brood:
    def by_island(field: Array) -> Array:
        return field.reshape(*state.valid.shape, *field.shape[1:])

    trees: Trees = jax.tree.map(by_island, formulas.trees)
    return Brood(trees, state.valid, state.parent)


def _flat(by_island: Any) -> Any:
    return jax.tree.map(lambda field: field.reshape(-1, *field.shape[2:]), by_island)
