import jax
import numpy as np
import optax
import pytest
from scipy.optimize import least_squares

from jaxsr.engine.engine import Engine
from jaxsr.fitting.descent import UPDATES, checked_descent
from jaxsr.fitting.heads import Regression, errors_of, loss_of, make_head
from jaxsr.fitting.newton import advance_fit, start_fit
from jaxsr.fitting.race import race
from jaxsr.trees.operators import resolve_operators
from jaxsr.trees.tensors import from_postfix

ENGINE = Engine(resolve_operators(None), "branching")
rng = np.random.default_rng(0)
X = rng.uniform(1, 3, (2, 128)).astype(np.float32)
WEIGHT = rng.uniform(0.5, 2, 128).astype(np.float32)
NOISE = np.exp(0.02 * rng.normal(size=128)).astype(np.float32)


def least_squares_residual(columns, target):
    design = (np.stack([np.ones_like(target), *columns]) * WEIGHT).T.astype(float)
    return target * WEIGHT - design @ np.linalg.lstsq(design, target * WEIGHT)[0]


@pytest.mark.parametrize("is_power", [False, True])
def test_a_head_solves_the_linear_part(is_power):
    y, f = X[0] ** 1.5 * np.exp(X[1]) * NOISE, 2 + np.sin(X[0] * X[1])
    link = np.log if is_power else np.asarray
    head = make_head(np.bool_(is_power), np.stack([X[0], X[1], X[0]]), y, WEIGHT)

    residual = least_squares_residual(link([*X, f]), link(y))
    share = np.sum(residual**2) / np.sum(least_squares_residual([], link(y)) ** 2)
    np.testing.assert_allclose(loss_of(head, f[None]), [share], rtol=1e-3)
    errors = y - y * np.exp(-residual / WEIGHT) if is_power else residual / WEIGHT
    np.testing.assert_allclose(errors_of(head, f[None], y)[0], errors, atol=2e-3)


def test_trees_that_are_not_finite_lose_and_rounding_gains_nothing():
    head = make_head(np.bool_(False), X[:0], X[0], WEIGHT)
    hole = np.where(np.arange(128) == 5, np.nan, X[0])
    losses = loss_of(head, np.float32([hole, 1e30 * X[0], 1 + 1e-7 * X[0], 0 * X[0]]))
    np.testing.assert_allclose(losses, [np.inf, np.inf, 1, 1], rtol=1e-5)


@pytest.mark.parametrize("is_power", [False, True])
def test_constants_reach_scipys_optimum(is_power):
    def core(c):
        return np.exp(c[0] * X[0]) + np.cos(c[1] * X[1]) ** 2

    y, link = 1.7 * core([-0.43, 1.3]) * NOISE, np.log if is_power else np.asarray
    best = least_squares(
        lambda c: least_squares_residual([link(core(c))], link(y)), [-0.3, 1.2], diff_step=1e-4
    )
    formula = [-0.3, 0, "mul", "exp", 1.2, 1, "mul", "cos", "square", "add"]
    trees = from_postfix([[0], formula, [0, 1, "mul"], formula], ENGINE.operators, 16)
    head = make_head(np.bool_(is_power), X[:0], y, WEIGHT)
    task = Regression(head, X)

    @jax.jit
    def run(trees):
        before = loss_of(head, ENGINE.values(trees, X))
        bar = jax.numpy.array([1.0, 1, 1, 0])
        route = ENGINE.route_to_constants(trees, 4)
        fit = jax.lax.fori_loop(
            0,
            12,
            lambda _, fit: advance_fit(ENGINE, task, trees, route, fit),
            start_fit(trees, route),
        )
        return fit, race(ENGINE, task, trees, before, bar, constants=4, lanes=1, rounds=12)

    fit, (fitted, after) = run(trees)
    np.testing.assert_allclose(fit.constants[1, :2], best.x, rtol=2e-3)
    # The race gives up the last few per cent, and leaves alone the tree whose bar is zero.
    np.testing.assert_allclose(after, loss_of(head, ENGINE.values(fitted, X)), rtol=1e-3)
    assert after[1] < 1.05 * fit.loss[1]
    np.testing.assert_array_equal(fitted.value[3], trees.value[3])


@pytest.mark.parametrize("optimizer", [optax.adam(0.02), optax.lbfgs()], ids=["adam", "lbfgs"])
def test_a_descent_goes_where_plain_optax_does(optimizer):
    engine = Engine(resolve_operators(["mul", "sin"]), "branching")
    head = make_head(np.bool_(False), X[:0], np.sin(1.3 * X[0]) * NOISE, WEIGHT)
    trees = from_postfix([[1, 0.5, "mul"], [0.9, 0, "mul", "sin"]], engine.operators, 8)
    descent, route = checked_descent(optimizer), engine.route_to_constants(trees, 1)
    advance = jax.jit(lambda path: descent.advance(engine, Regression(head, X), trees, route, path))
    path = advance(descent.start(trees, route))

    def loss(constants):
        return loss_of(head, jax.numpy.sin(constants * X[0])[None])[0]

    def update(carry, _):
        constants, memory = carry
        value, grad = jax.value_and_grad(loss)(constants)
        step, memory = optimizer.update(
            grad, memory, constants, value=value, grad=grad, value_fn=loss
        )
        return (constants + step, memory), value

    start = jax.numpy.array([0.9])
    (end, _), losses = jax.lax.scan(update, (start, optimizer.init(start)), length=UPDATES)
    np.testing.assert_allclose(path.position[1], end, rtol=1e-3)
    np.testing.assert_allclose(path.loss[1], losses.min(), rtol=1e-3)
    assert path.loss[1] < 0.7 * losses[0]
