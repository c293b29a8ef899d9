"""The three ways in which Ruijter (2017) fits constants, for a batch of trees and any fitness.

A fitness call is one evaluation of one tree, with up to two directional derivatives. Trees need
different numbers of calls, so those of the whole batch are queued and run a few at a time.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from jaxsr.trees.indexing import pick, running_total
from jaxsr.trees.tensors import Trees, is_constant

Fitness = Callable[[Trees], Float[Array, " trees"]]

_RIDGE = 1e-10  # Of the Hessian's size. It is singular wherever a constant only adds or scales.


class Stopping(NamedTuple):
    tolerance: Float[Array, ""]  # The gain in fitness that earns another step.
    steps: Int[Array, ""]


class _Batch(NamedTuple):
    fitness: Fitness
    trees: Trees
    rank: Int[Array, "trees nodes"]  # Each constant's number in its tree; -1 at other nodes.
    counts: Int[Array, " trees"]  # Of the constants to fit: 0 in a tree that has finished.

    @property
    def most(self) -> int:
        return (self.rank.shape[1] + 1) // 2

    def at_nodes(self, vectors: Float[Array, "trees constants"]) -> Float[Array, "trees nodes"]:
        return jnp.where(self.rank >= 0, pick(vectors, self.rank), 0.0)

    def axis(self, tree: Array, constant: Array) -> Float[Array, "lanes nodes"]:
        return (self.rank[tree] == constant[:, None]).astype(self.trees.value.dtype)


class _Step(NamedTuple):
    value: Float[Array, "trees nodes"]
    fitness: Float[Array, " trees"]
    calls: Int[Array, " trees"]


def optimised(
    optimizer: str,
    fitness: Fitness,
    stopping: Stopping,
    trees: Trees,
    wanted: Bool[Array, " trees"],
) -> tuple[Trees, Float[Array, " trees"], Int[Array, " trees"]]:
    """The `wanted` trees with better constants, their fitness, and the calls that each took.

    A step that does not improve a tree is not taken. Other trees have infinite fitness.
    """
    constant = is_constant(trees)
    so_far = running_total(constant)
    rank = jnp.where(constant, so_far - 1, -1)

    def advance(carry: tuple[_Step, Array, Array]) -> tuple[_Step, Array, Array]:
        best, active, turn = carry
        batch = _Batch(fitness, trees._replace(value=best.value), rank, so_far[:, -1] * active)
        trial = OPTIMIZERS[optimizer](batch, turn)
        better = active & (trial.fitness < best.fitness)
        gain = jnp.where(better, best.fitness - trial.fitness, 0.0)
        best = _Step(
            jnp.where(better[:, None], trial.value, best.value),
            jnp.where(better, trial.fitness, best.fitness),
            best.calls + trial.calls,
        )
        can_differ = better | (optimizer == "pattern-search")  # Its next steps are shorter.
        return best, active & can_differ & (gain >= stopping.tolerance), turn + 1

    start = _Step(trees.value, _scored(fitness, trees, wanted), wanted.astype(jnp.int32))
    best = lax.while_loop(
        lambda carry: carry[1].any() & (carry[2] < stopping.steps),
        advance,
        (start, wanted & (so_far[:, -1] > 0), jnp.int32(0)),
    )[0]
    return trees._replace(value=best.value), best.fitness, best.calls


def _newton(batch: _Batch, turn: Array) -> _Step:
    """c - inverse(Hessian) @ gradient, with one call for each distinct entry of the Hessian."""
    rows, columns = np.tril_indices(batch.most)
    entry = np.zeros((batch.most, batch.most), np.int32)
    entry[rows, columns] = entry[columns, rows] = np.arange(len(rows))

    def derivatives(trees: Trees, tree: Array, call: Array) -> Array:
        axes = (batch.axis(tree, jnp.asarray(index)[call]) for index in (rows, columns))
        return _derivatives(batch.fitness, trees, *axes)

    calls = batch.counts * (batch.counts + 1) // 2
    slopes, curvatures = _queued(derivatives, batch.trees, calls, (2, len(rows)))
    hessian, gradient = curvatures[:, entry], slopes[:, entry.diagonal()]
    size = jnp.abs(hessian).max((1, 2), keepdims=True)
    hessian += jnp.where(size > 0, _RIDGE * size, 1.0) * np.eye(batch.most)
    return _moved(
        batch, -batch.at_nodes(jnp.linalg.solve(hessian, gradient[..., None])[..., 0]), calls
    )


def _gradient_descent(batch: _Batch, turn: Array) -> _Step:
    """Along the gradient, to where the parabola with the same two derivatives is level."""

    def slope(trees: Trees, tree: Array, call: Array) -> Array:
        return _along(batch.fitness, trees, batch.axis(tree, call))(trees.value)[None]

    gradient = batch.at_nodes(_queued(slope, batch.trees, batch.counts, (1, batch.most))[0])
    active = batch.counts > 0
    first, second = _derivatives(batch.fitness, _only(active, batch.trees), gradient, gradient)
    return _moved(batch, -(first / second)[:, None] * gradient, batch.counts + active)


def _pattern_search(batch: _Batch, turn: Array) -> _Step:
    """The best of moving one constant up or down by 2**-turn."""

    def move(tree: Array, call: Array) -> Array:
        return batch.axis(tree, call // 2) * (1 - 2 * (call % 2))[:, None] * 0.5**turn

    def fitness(trees: Trees, tree: Array, call: Array) -> Array:
        return batch.fitness(trees._replace(value=trees.value + move(tree, call)))[None]

    calls, tried = 2 * batch.counts, np.arange(2 * batch.most)
    found = _queued(fitness, batch.trees, calls, (1, len(tried)))[0]
    found = jnp.where(tried < calls[:, None], found, jnp.inf)
    value = batch.trees.value + move(jnp.arange(len(calls)), found.argmin(1))
    return _Step(value, found.min(1), calls)


OPTIMIZERS: dict[str, Callable[[_Batch, Array], _Step]] = {
    "newton": _newton,
    "gradient-descent": _gradient_descent,
    "pattern-search": _pattern_search,
}


def _only(wanted: Bool[Array, " trees"], trees: Trees) -> Trees:
    """The other trees are cut down to their first leaf, which costs next to nothing to run."""
    return trees._replace(length=jnp.where(wanted, trees.length, 1))


def _scored(fitness: Fitness, trees: Trees, wanted: Bool[Array, " trees"]) -> Array:
    return jnp.where(wanted, fitness(_only(wanted, trees)), jnp.inf)


def _moved(batch: _Batch, step: Float[Array, "trees nodes"], calls: Array) -> _Step:
    trees, active = batch.trees._replace(value=batch.trees.value + step), batch.counts > 0
    return _Step(trees.value, _scored(batch.fitness, trees, active), calls + active)


def _along(fitness: Fitness, trees: Trees, direction: Array) -> Callable[[Array], Array]:
    """The derivative along `direction`, as a function of the constants."""
    return lambda value: jax.jvp(
        lambda value: fitness(trees._replace(value=value)), (value,), (direction,)
    )[1]


def _derivatives(fitness: Fitness, trees: Trees, first: Array, second: Array) -> Array:
    """The derivative along `first`, and the derivative of that along `second`."""
    return jnp.stack(jax.jvp(_along(fitness, trees, first), (trees.value,), (second,)))


def _queued(
    work: Callable[[Trees, Array, Array], Float[Array, "results lanes"]],
    trees: Trees,
    calls: Int[Array, " trees"],
    shape: tuple[int, int],
) -> Float[Array, "results trees most"]:
    """`work(trees, which tree, which of its calls)` for every call. The rest is zero."""
    ends = jnp.cumsum(calls)
    lanes = np.arange(max(len(calls), 8))

    def run(turn: Array, results: Array) -> Array:
        place = turn * len(lanes) + lanes
        tree = jnp.sum(ends <= place[:, None], 1)
        call = place - (ends - calls)[tree]
        found = work(_only(place < ends[-1], trees.take(tree)), tree, call)
        return results.at[:, tree, call].set(found, mode="drop")

    empty = jnp.zeros((shape[0], len(calls), shape[1]), trees.value.dtype)
    return lax.fori_loop(0, -(-ends[-1] // len(lanes)), run, empty)
