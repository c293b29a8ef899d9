"""The options as the search takes them, and its compiled code."""

from functools import lru_cache
from typing import Any

import jax
import numpy as np
from jax import lax

from jaxsr.estimators.thesis.options import CROSSOVERS, ThesisOptions
from jaxsr.fitting.gradient_fitness import FITNESS, Target
from jaxsr.fitting.local_search import Stopping
from jaxsr.fitting.normals import local_normals
from jaxsr.search import steady_state
from jaxsr.search.steady_state import Rules, State, SteadyState
from jaxsr.trees.indexing import bucket
from jaxsr.trees.local_variation import WAYS, Mutation
from jaxsr.trees.operators import Operator
from jaxsr.trees.tensors import FIRST_OPERATOR


def make_target(points: np.ndarray, options: ThesisOptions, seed: int) -> Target:
    distinct = np.unique(points, axis=0)  # Repeats would crowd out a point's neighbours.
    size = min(options.sample_size or 3 * points.shape[1] ** 2, len(distinct))
    sample = np.random.default_rng(seed).choice(distinct, size, replace=False)
    normals = local_normals(distinct, sample, options.neighbors)
    rows = np.arange(bucket(size, 16))
    target = sample[rows % size].T, normals[rows % size].T, rows < size, FITNESS[options.fitness]
    return jax.tree.map(np.asarray, Target(*target))  # type: ignore[arg-type]


def make_rules(options: ThesisOptions, operators: tuple[Operator, ...], max_size: int) -> Rules:
    names = [operator.name for operator in operators]
    joints = [FIRST_OPERATOR + names.index(name) for name in CROSSOVERS[options.crossover]]
    way: Any = WAYS.index(options.mutation), options.mutation_rate, options.double_check
    stopping: Any = options.tolerance, options.optimizer_steps
    rules: Any = (
        options.population,
        max_size,
        Mutation(*way),
        options.force_mutation,
        options.crossover_rate if joints else 0.0,
        np.resize(np.array(joints, np.int32), 2),
        options.reject_duplicates,
        Stopping(*stopping),
    )
    return jax.tree.map(np.asarray, Rules(*rules))


def compile_program(
    settings: SteadyState, rules: Rules, target: Target, device: Any
) -> tuple[Any, Any]:
    """`init(seed)`, and `advance(rules, target, state, limits)`, which uses up its state.

    `limits` holds the most steps to take, and the calls, children and fitness at which to stop.
    """
    shapes = jax.tree.map(lambda a: jax.ShapeDtypeStruct(a.shape, a.dtype), (rules, target))
    return _compiled(settings, *shapes, device)


@lru_cache(maxsize=32)
def _compiled(settings: SteadyState, rules: Rules, target: Target, device: Any) -> tuple[Any, Any]:
    def init(seed: jax.Array) -> State:
        return steady_state.init(settings, jax.random.key(seed))

    def advance(rules: Rules, target: Target, state: State, limits: jax.Array) -> State:
        steps, calls, children, fitness = limits

        def goes_on(carry: tuple[int, State]) -> jax.Array:
            taken, state = carry
            has_budget = (taken < steps) & (state.calls < calls) & (state.children < children)
            return has_budget & (state.records.loss.min() > fitness)

        def step(carry: tuple[int, State]) -> tuple[int, State]:
            return carry[0] + 1, steady_state.step(settings, rules, target, carry[1])

        return lax.while_loop(goes_on, step, (0, state))[1]

    with jax.default_device(device), jax.enable_x64(True):
        first = jax.jit(init).lower(np.uint32(0))
        rest = jax.jit(advance, donate_argnums=2).lower(rules, target, first.out_info, np.zeros(4))
        return first.compile(), rest.compile()
