from functools import cache, partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import sympy

from jaxsr.engine.engine import Engine
from jaxsr.fitting.gradient_fitness import Target, fitness_of
from jaxsr.fitting.local_search import OPTIMIZERS, Stopping, optimised
from jaxsr.trees.operators import resolve_operators
from jaxsr.trees.tensors import from_postfix, is_constant

pytestmark = pytest.mark.usefixtures("float64")

OPERATORS = resolve_operators(["add", "mul"])


def batch(*formulas):
    trees = from_postfix(formulas, OPERATORS, 16)
    return trees._replace(value=trees.value.astype(float))


def constants(trees, tree):
    return np.asarray(trees.value[tree])[np.asarray(is_constant(trees)[tree])]


def bowl(trees):
    """The sum of (c - 1)**2 over the constants."""
    return jnp.sum(is_constant(trees) * (trees.value - 1) ** 2, 1)


@cache
def on_bowl(optimizer):
    return jax.jit(partial(optimised, optimizer, bowl))


TREES = [0.0], [0], [3.0, -2.0, "add", 0.5, "mul"], [5.0]
WANTED = np.array([True, True, True, False])


@pytest.mark.parametrize(
    ("optimizer", "calls"), [("newton", [3, 1, 8, 0]), ("gradient-descent", [4, 1, 6, 0])]
)
def test_one_step_reaches_the_bottom_of_a_bowl(optimizer, calls):
    """With the signs that the thesis prints, (c - 1)**2 would go from 0 to -1."""
    trees, fitness, spent = on_bowl(optimizer)(Stopping(0.1, 1), batch(*TREES), WANTED)
    np.testing.assert_allclose(fitness, [0, 0, 0, np.inf], atol=1e-15)
    np.testing.assert_allclose(constants(trees, 2), 1)
    assert constants(trees, 3) == 5
    assert spent.tolist() == calls


def test_pattern_search_halves_its_steps_in_both_directions_until_the_gain_is_small():
    trees, _, calls = on_bowl("pattern-search")(Stopping(1.0, 50), batch(*TREES), WANTED)
    # The gains are 5, 1.75, 0.9375 for the third tree, and 1, 0 for the first.
    assert constants(trees, 2).tolist() == [2.5, -0.75, 0.5]
    assert constants(trees, 0) == 1
    assert calls.tolist() == [1 + 2 * 2, 1, 1 + 3 * 6, 0]


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_no_step_makes_a_tree_worse(optimizer):
    def waves(trees):
        return jnp.sum(is_constant(trees) * jnp.cos(3 * trees.value), 1)

    start = batch(*([c, 2 * c, "add"] for c in np.linspace(-1, 1, 20).tolist()))
    run = jax.jit(partial(optimised, optimizer, waves))
    trees, fitness, _ = run(Stopping(0.0, 5), start, np.ones(20, bool))
    np.testing.assert_allclose(fitness, waves(trees))
    assert np.all(fitness <= waves(start) + 1e-12) and np.any(fitness < waves(start) - 0.1)


def test_a_newton_step_through_the_engine_matches_sympy():
    a, b, x, y = sympy.symbols("a b x y")
    gradient = sympy.Matrix([x * x + a * y * (y + b)]).jacobian([x, y])
    points = np.array([[0.6, 0.8], [-0.8, 0.6], [0.28, -0.96], [-0.6, -0.8]])
    cosine = (gradient[0] * x + gradient[1] * y) / sympy.sqrt(gradient.dot(gradient))
    h = sum(sympy.log(2 - cosine).subs({x: u, y: v}) for u, v in points)
    start = {a: 1.125, b: 0.0625}
    step = (
        sympy.hessian(h, [a, b]).subs(start).solve(sympy.Matrix([h.diff(a), h.diff(b)]).subs(start))
    )

    target = Target(points.T, points.T, np.ones(4, bool), None)
    fitness = partial(fitness_of, Engine(OPERATORS, "branching").forward_mode(), target)
    trees = batch([0, 0, "mul", 1.125, 1, "mul", 1, 0.0625, "add", "mul", "add"])
    found = jax.jit(partial(optimised, "newton", fitness))(Stopping(0.1, 1), trees, WANTED[:1])[0]
    np.testing.assert_allclose(
        constants(trees, 0) - constants(found, 0), np.float64(step)[:, 0], 1e-7
    )
