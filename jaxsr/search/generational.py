"""Generational GP as Icke and Bongard (2013) set it up: a pure `init` and `step`.

A tree has no constants. It is scored as `a*tree + b`, through the additive head.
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
from jaxsr.fitting.heads import Head, loss_of, make_head
from jaxsr.search.records import Records, with_records
from jaxsr.trees.indexing import pick
from jaxsr.trees.subtrees import Genomes, graft, joined, random_integers, random_trees
from jaxsr.trees.tensors import (
    FIRST_OPERATOR,
    PADDING,
    VARIABLE,
    Trees,
    choose,
    column_of,
    opcode_of,
    padded_nodes,
)

_LENGTH_BITS = 7
_SPARE_DRAWS = 2  # Trees drawn for each place in the first population; some are too large.


@dataclass(frozen=True)
class Evolution:
    """The static settings. The defaults are those of the paper's Table I."""

    engine: Engine
    max_size: int  # Of a tree as printed, below 2**_LENGTH_BITS.
    population: int = 500
    max_depth: int = 7  # A lone terminal has a depth of 1.
    tournament: int = 7
    crossover: float = 0.85
    mutation: float = 0.1  # The rest of a generation is copied.
    elites: int = 1

    @property
    def nodes(self) -> int:
        return padded_nodes(self.max_size)


class Terminals(NamedTuple):
    """The leaves that trees are built on, padded to any number."""

    values: Float[Array, "terminals rows"]
    size: Int[Array, " terminals"]  # As printed: a basis such as `x*y` has three symbols.
    used: Int[Array, ""]


class Population(NamedTuple):
    key: Array
    terminals: Terminals
    head: Head
    genomes: Genomes
    loss: Float[Array, " trees"]
    records: Records  # By printed size. Losses are shares of y's variance.


@partial(jax.jit, static_argnums=0)
def init(
    settings: Evolution, key: Array, terminals: Terminals, y: Array, weight: Array
) -> Population:
    """The first generation, by ramped half-and-half. `weight` multiplies residuals."""
    key, tree_key = jax.random.split(key)
    at = jnp.arange(_SPARE_DRAWS * settings.population, dtype=jnp.int32)
    depth = 1 + at // 2 % settings.max_depth
    drawn = _random_trees(settings, tree_key, terminals, depth, full=at % 2 == 0)
    allowed = _is_allowed(settings, terminals, drawn)
    stubs = Genomes(
        jnp.full_like(drawn.code, PADDING),
        jnp.zeros_like(drawn.level).at[:, 0].set(1),
        jnp.ones_like(drawn.length),
    )
    genomes = choose(allowed, drawn, stubs).take(jnp.argsort(~allowed)[: settings.population])

    head = make_head(jnp.bool_(False), jnp.zeros((0, len(y)), y.dtype), y, weight)
    sizes = settings.max_size + 1
    records = Records(
        stubs.take(jnp.zeros(sizes, jnp.int32)), jnp.full(sizes, jnp.inf, jnp.float32)
    )
    unscored = jnp.full(settings.population, jnp.inf, jnp.float32)
    return _scored(settings, Population(key, terminals, head, genomes, unscored, records))


@partial(jax.jit, static_argnums=0)
def step(settings: Evolution, state: Population, generations: Array | int = 1) -> Population:
    """Replace the whole population, `generations` times over."""
    return lax.fori_loop(
        0, generations, lambda _, state: _scored(settings, _bred(settings, state)), state
    )


def ranks(loss: Float[Array, " trees"], length: Int[Array, " trees"]) -> Int[Array, " trees"]:
    """Numbers that order trees by loss, then by length.

    The length takes the place of the loss's last bits, which hold only rounding.
    """
    return lax.bitcast_convert_type(loss, jnp.int32) >> _LENGTH_BITS << _LENGTH_BITS | length


def _bred(settings: Evolution, state: Population) -> Population:
    key, pair_key, node_key, tree_key = jax.random.split(state.key, 4)
    count = settings.population - settings.elites
    crossed, mutated = round(settings.crossover * count), round(settings.mutation * count)
    varied = crossed + mutated

    rank = ranks(state.loss, state.genomes.length)
    shape = (count + crossed, settings.tournament)
    entrants = random_integers(pair_key, shape) % settings.population
    winners = pick(entrants, rank[entrants].argmin(1, keepdims=True))[:, 0]
    parents, mates = state.genomes.take(winners[:varied]), state.genomes.take(winners[count:])
    copied = jnp.concatenate([winners[varied:count], lax.top_k(-rank, settings.elites)[1]])

    draws = random_integers(node_key, (2, varied))
    cut = draws[0] % parents.length
    room = settings.max_depth + 1 - pick(parents.level, cut[:, None])[crossed:, 0]
    depth = 1 + draws[1, crossed:] % room
    fresh = _random_trees(settings, tree_key, state.terminals, depth, jnp.zeros(mutated, bool))
    root = jnp.concatenate([draws[1, :crossed] % mates.length, fresh.length - 1])
    children = graft(parents, cut, joined(mates, fresh), root)

    is_whole = root < settings.nodes
    children = choose(
        is_whole & _is_allowed(settings, state.terminals, children), children, parents
    )
    return state._replace(key=key, genomes=joined(children, state.genomes.take(copied)))


def _scored(settings: Evolution, state: Population) -> Population:
    values = settings.engine.values(as_trees(state.genomes), state.terminals.values)
    values /= jnp.abs(values).max(1, keepdims=True)  # The head expects sizes near one.
    loss = loss_of(state.head, values).astype(jnp.float32)

    size = _printed_size(settings, state.terminals, state.genomes)
    return state._replace(loss=loss, records=with_records(state.records, state.genomes, size, loss))


def as_trees(genomes: Genomes) -> Trees:
    return Trees(genomes.code, np.zeros(genomes.code.shape, np.float32), genomes.length)  # type: ignore[arg-type]


def _random_trees(
    settings: Evolution, key: Array, terminals: Terminals, depth: Array, full: Array
) -> Genomes:
    operators = settings.engine.operators
    return random_trees(
        key, operators, terminals.used, depth, full, settings.max_depth, settings.nodes
    )


def _printed_size(settings: Evolution, terminals: Terminals, genomes: Genomes) -> Array:
    opcode = opcode_of(genomes.code)
    is_leaf = (opcode == VARIABLE) & (genomes.level > 0)
    extra = jnp.where(is_leaf, terminals.size[column_of(genomes.code)] - 1, 0)
    for code, operator in enumerate(settings.engine.operators, FIRST_OPERATOR):
        if operator.name == "square":  # Printed as `x**2`.
            extra += opcode == code
    return genomes.length + extra.sum(1, dtype=jnp.int32)


def _is_allowed(
    settings: Evolution, terminals: Terminals, genomes: Genomes
) -> Bool[Array, " trees"]:
    is_small = _printed_size(settings, terminals, genomes) <= settings.max_size
    return is_small & (genomes.level.max(1) <= settings.max_depth)
