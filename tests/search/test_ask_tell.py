"""Formulas in the user's code, and a search on the user's fitness."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import jaxsr
from jaxsr.engine.engine import Engine
from jaxsr.engine.formulas import Formulas
from jaxsr.fitting.fitness import Fitness
from jaxsr.trees.tensors import from_postfix

OPTIONS = {"operators": ["add", "sub", "mul", "div", "sin"], "max_size": 12}
EVOLUTION = jaxsr.Search(**OPTIONS).ask_tell(["a", "b"])
OPERATORS = EVOLUTION.settings.engine.operators
X = np.random.default_rng(0).uniform(-2, 2, (40, 2)).astype(np.float32)
TREES = from_postfix([[0.7, 0, "mul", "sin", 1, -1.5, "mul", 0, "mul", "add"], [1]], OPERATORS, 16)


def first_tree(constants, X):
    return jnp.sin(constants[0] * X[..., 0]) + X[..., 1] * constants[1] * X[..., 0]


def twice_over(f, X):
    """As in a roll-out, the formula's inputs depend on its own values."""
    return f(X.at[:, 0].add(0.1 * f(X)))


@pytest.mark.parametrize("launcher", ["branching", "masked"])
def test_formulas_have_the_values_and_derivatives_of_plain_jax(launcher):
    formulas = jax.jit(Formulas.of, static_argnums=(0, 2, 3))(
        Engine(OPERATORS, launcher), TREES, 2, 3
    )
    np.testing.assert_allclose(formulas.constants, [[0.7, -1.5, 0], [0, 0, 0]])
    first, constants = jax.device_get(formulas)[0], jnp.array([0.4, 1.1, 0.0])

    def everything(function):
        def rolled(constants, X):
            return twice_over(lambda X: function(constants, X), X)

        gradients = jax.grad(lambda *point: jnp.sum(rolled(*point) ** 2), (0, 1))
        return jax.jit(
            lambda *point: (rolled(*point), jax.jacfwd(rolled)(*point), *gradients(*point))
        )(constants, X)

    found = everything(lambda constants, X: first.with_constants(constants)(X))
    for mine, expected in zip(found, everything(first_tree), strict=True):
        np.testing.assert_allclose(mine, expected, rtol=1e-4, atol=1e-4)
    cube = X.reshape(4, 10, 2)
    np.testing.assert_allclose(
        jax.jit(Formulas.__call__)(formulas, cube),
        [first_tree([0.7, -1.5], cube), cube[..., 1]],
        atol=1e-5,
    )


def test_residuals_and_their_mean_square_give_one_gradient():
    def residuals(f):
        return twice_over(f, jnp.asarray(X)) - X[:, 0]

    def plain(constants):
        return residuals(lambda X: first_tree(constants, X))

    start, engine = jnp.array([0.7, -1.5]), EVOLUTION.settings.engine
    error, slopes = jax.device_get(jax.jit(lambda c: (plain(c), jax.jacfwd(plain)(c)))(start))
    for function in (lambda f: jnp.mean(residuals(f) ** 2), residuals):
        task = Fitness(function, 2, 2, jnp.float32(3))
        loss, equations = jax.jit(lambda task=task: task.linearise(engine, TREES, None))()
        np.testing.assert_allclose(loss[0], np.mean(error**2) / 3, rtol=1e-4)
        np.testing.assert_allclose(equations.gradient[0], -error @ slopes / 120, rtol=1e-4)
    np.testing.assert_allclose(equations.matrix[0], slopes.T @ slopes / 120, rtol=1e-4)


def test_a_law_is_found_from_sums_of_its_values():
    def residuals(f):
        return f(X).reshape(-1, 2).sum(1) - totals

    law = jaxsr.parse("1.7*sin(0.8*a*b)", ["a", "b"])
    totals = law(X).reshape(-1, 2).sum(1)
    start = EVOLUTION.init(jax.random.key(0))
    state, lowest = jax.lax.scan(lambda s, _: EVOLUTION.step(s, residuals), start, length=200)
    front = EVOLUTION.front(state)
    assert front.best.size == law.size and np.all(np.diff(lowest) <= 0)
    np.testing.assert_allclose(front.best(3 * X), law(3 * X), atol=1e-3)
    for expression, loss in front:
        assert loss == pytest.approx(np.mean(residuals(expression) ** 2), rel=1e-3, abs=1e-10)


def test_a_fitness_without_derivatives_tunes_constants_and_keeps_constraints():
    def worst_error(values):
        return 1e6 * np.abs(np.asarray(values) - 2.37 * X[:, 0]).max(-1)

    evaluate = jax.jit(lambda formulas: formulas(X))
    fronts = []
    for required in ([], ["b"]):
        constraints = jaxsr.Constraints(required=required)
        evolution = jaxsr.Search(**OPTIONS, constraints=constraints).ask_tell(["a", "b"])
        state = evolution.init(jax.random.key(0))
        for _ in range(60):
            state, formulas = evolution.ask(state)
            state = evolution.tell(state, formulas, worst_error(evaluate(formulas)))
        fronts.append(evolution.front(state))
    short = next(entry for entry in fronts[0] if entry.size == 3)
    assert jax.tree.leaves(short.expression) == pytest.approx([2.37], rel=1e-3)
    assert all("b" in entry.expression.used_names for entry in fronts[1])
    assert fronts[1][-1].loss < 0.01 * worst_error(0)

    on_host = np.array([expression(X) for expression in evolution.expressions(formulas)])
    assert np.mean(np.isclose(on_host, evaluate(formulas), 1e-3, 1e-4, equal_nan=True)) > 0.97


def test_an_optimizer_lets_a_single_loss_be_tuned_in_a_64_bit_program():
    evolution = jaxsr.Search(**OPTIONS, optimizer=optax.adam(0.05)).ask_tell(["a", "b"])
    with jax.enable_x64(True):
        state = jax.eval_shape(evolution.init, jax.random.key(0))
        stepped = jax.eval_shape(lambda s: evolution.step(s, lambda f: f(X).var())[0], state)
    assert stepped == state


def test_mistakes_are_named():
    state, formulas = EVOLUTION.ask(EVOLUTION.init(jax.random.key(0)))
    with pytest.raises(ValueError, match=r"No formula .* finite loss"):
        EVOLUTION.front(EVOLUTION.tell(state, formulas, np.full(256, np.nan)))
    with pytest.raises(ValueError, match="must not be negative"):
        EVOLUTION.tell(state, formulas, -np.ones(256))
    with pytest.raises(ValueError, match="one for each formula"):
        EVOLUTION.tell(state, formulas, np.ones(3))
    with pytest.raises(ValueError, match="Pass all 256"):
        EVOLUTION.tell(state, formulas[:3], np.ones(3))
    with pytest.raises(ValueError, match="need residuals"):
        EVOLUTION.tune(state, formulas, lambda f: f(X).sum())
    with pytest.raises(ValueError, match=r"shape \(\.\.\., 2\)"):
        formulas(X.T)
    with pytest.raises(ValueError, match="names"):
        jaxsr.Search().ask_tell([])
