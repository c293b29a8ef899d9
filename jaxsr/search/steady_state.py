"""The elitist steady state of Ruijter (2017): a pure `init` and `step`, for 64-bit mode.

A step makes a batch of attempts at a child. With a batch of one, it is the thesis's Algorithm 1.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from jaxsr.engine.engine import Engine
from jaxsr.fitting.gradient_fitness import Target, fitness_of
from jaxsr.fitting.local_search import Stopping, optimised
from jaxsr.search.records import Records, with_records
from jaxsr.search.structures import Memory, empty_memory, remembered
from jaxsr.trees.local_variation import Mutation, combined, mutated
from jaxsr.trees.subtrees import random_integers
from jaxsr.trees.tensors import CONSTANT, Trees, blank, choose, encode

_RESTARTS = 5


@dataclass(frozen=True)
class SteadyState:
    """The static settings."""

    engine: Engine
    optimizer: str
    nodes: int  # Stored for each tree.
    capacity: int  # The largest population.
    batch: int


class Rules(NamedTuple):
    """The settings that can change without new code."""

    population: Int[Array, ""]
    max_size: Int[Array, ""]
    mutation: Mutation
    force_mutation: Bool[Array, ""]
    crossover_rate: Float[Array, ""]
    crossover_opcodes: Int[Array, " 2"]  # Either joins the parents, with equal chances.
    reject_duplicates: Bool[Array, ""]
    stopping: Stopping


class State(NamedTuple):
    key: Array
    trees: Trees  # The first `children` places are taken; until then they hold f = 0.
    fitness: Float[Array, " capacity"]
    parents: Trees  # Of the attempts,
    failures: Int[Array, " batch"]  # and how often each has failed; -1 if it needs a parent.
    memory: Memory
    records: Records
    children: Int[Array, ""]
    calls: Int[Array, ""]


def init(settings: SteadyState, key: Array) -> State:
    def zeros(count: int) -> Trees:
        code, value, length = blank((count,), settings.nodes)
        return Trees(code.at[:, 0].set(encode(CONSTANT, 1)), value.astype(jnp.float64), length)

    sizes = settings.nodes + 1
    return State(
        key,
        zeros(settings.capacity),
        jnp.full(settings.capacity, jnp.inf, jnp.float64),
        zeros(settings.batch),
        jnp.full(settings.batch, -1, jnp.int32),
        empty_memory(),
        Records(zeros(sizes), jnp.full(sizes, jnp.inf, jnp.float64)),
        jnp.int64(0),
        jnp.int64(0),
    )


def step(settings: SteadyState, rules: Rules, target: Target, state: State) -> State:
    key, pick_key, cross_key, mutation_key = jax.random.split(state.key, 4)
    living = jnp.clip(state.children, 1, rules.population)
    parent, mate, joint = random_integers(pick_key, (3, settings.batch))
    parents = choose(state.failures < 0, state.trees.take(parent % living), state.parents)

    crosses = jax.random.uniform(cross_key, (settings.batch,)) < rules.crossover_rate

    def crossed() -> Trees:
        mates = state.trees.take(mate % living)
        return choose(
            crosses, combined(parents, mates, rules.crossover_opcodes[joint % 2]), parents
        )

    trees = lax.cond(crosses.any(), crossed, lambda: parents)
    operators, columns = settings.engine.operators, len(target.points)
    trees, changed = mutated(operators, columns, rules.mutation, mutation_key, trees)

    is_attempt = changed | ~rules.force_mutation
    valid = is_attempt & (trees.length <= rules.max_size)
    memory, is_new = remembered(state.memory, trees, valid)
    valid &= is_new | ~rules.reject_duplicates
    failures = jnp.maximum(state.failures, 0) + is_attempt
    failures = jnp.where(valid | (failures > _RESTARTS), -1, failures)

    score = partial(fitness_of, settings.engine.forward_mode(), target)
    trees = choose(valid, trees, parents)
    trees, fitness, calls = optimised(settings.optimizer, score, rules.stopping, trees, valid)
    state = state._replace(
        key=key,
        parents=parents,
        failures=failures,
        memory=memory,
        records=with_records(state.records, trees, trees.length, fitness),
        calls=state.calls + calls.sum(),
    )
    return _admitted(rules.population, state, trees, fitness, valid)


def _admitted(population: Array, state: State, trees: Trees, fitness: Array, valid: Array) -> State:
    """Each valid child in turn takes a free place, or that of the worst if it is no worse."""
    capacity = len(state.fitness)
    is_place = np.arange(capacity) < population

    def admit(carry: tuple[Array, Array], child: tuple[Array, Array]) -> tuple[tuple, Array]:
        (residents, count), (own, is_valid) = carry, child
        worst = jnp.where(is_place, residents, -jnp.inf).argmax()
        place = jnp.where(count < population, count, worst)
        place = jnp.where(is_valid & (own <= residents[place]), place, capacity)
        return (residents.at[place].set(own, mode="drop"), count + is_valid), place

    (residents, count), places = lax.scan(admit, (state.fitness, state.children), (fitness, valid))
    is_ousted = (np.tri(len(places), k=-1, dtype=bool).T & (places == places[:, None])).any(1)
    places = jnp.where(is_ousted, capacity, places)
    trees = jax.tree.map(lambda old, new: old.at[places].set(new, mode="drop"), state.trees, trees)
    return state._replace(trees=trees, fitness=residents, children=count)
