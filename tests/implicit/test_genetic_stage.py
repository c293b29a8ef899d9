"""Laws outside the dictionary, and the budget. All these fits share one compiled search."""

import os
import signal

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from scipy.linalg import eigh

from jaxsr import ImplicitRegressor
from jaxsr.engine.engine import Engine
from jaxsr.experiments.implicit_sets import implicit_problem, judge_equations
from jaxsr.fitting.newton import advance_fit, start_fit
from jaxsr.fitting.zero_set import STEPS, ZeroSetTask
from jaxsr.trees.operators import resolve_operators
from jaxsr.trees.tensors import from_postfix


def test_the_damped_wave():
    problem = implicit_problem("damped-wave")
    cloud = problem.sample(0, 0)
    model = ImplicitRegressor(random_state=0).fit(pd.DataFrame(cloud.points, columns=problem.names))
    assert judge_equations(problem, cloud, model.equations_).exact, model.text()
    assert model.report_.stopped == "exact"
    assert model.report_.evaluations > 0


def test_a_conserved_quantity_with_a_constant_inside(fit, angles):
    groups = np.arange(len(angles)) % 3
    swing = 0.6 + 0.2 * groups
    x = swing * np.cos(angles)
    y = np.sign(np.sin(angles)) * np.sqrt(3 * (np.cos(2.6 * x) - np.cos(2.6 * swing)))
    assert fit([x, y], groups).text(6) == "y**2 - 3*cos(2.6*x) = const"


def test_search_finds_no_relation_in_skewed_noise_and_repeats_itself(fit):
    points = np.random.default_rng(0).lognormal(0, 2, (2, 300))
    first, second = (fit(points, max_evaluations=60_000) for _ in range(2))
    assert first.equations_ == []
    assert first.front_ == second.front_
    assert first.report_.stopped == "budget"
    assert 60_000 <= first.report_.evaluations < 65_000


def test_an_interrupt_keeps_what_was_found():
    def interrupt(front, report):
        if report.evaluations and not seen:
            seen.append(front)
            os.kill(os.getpid(), signal.SIGINT)

    seen, t = [], np.linspace(0, 8, 200)
    noisy = np.exp(-0.45 * t) - 0.5 + np.random.default_rng(0).normal(0, 0.003, len(t))
    model = ImplicitRegressor(time_limit=600).fit(np.column_stack([t, noisy]), callback=interrupt)
    assert model.report_.stopped == "interrupted"
    assert len(model.equations_) == 1


def test_a_time_limit_ends_the_search(fit):
    assert (
        fit(np.random.default_rng(0).normal(size=(2, 100)), time_limit=0.5).report_.stopped
        == "time"
    )


def test_a_doubtful_equation_that_spends_the_budget_is_not_the_last():
    cloud = implicit_problem("pend2").sample(0, 0)
    assert len(ImplicitRegressor(max_evaluations=1).fit(cloud.points).equations_) == 2


@pytest.fixture
def task(angles):
    """The points of y**2 + sin(1.5*x) = 2, with y**2 as the pivot."""
    x = angles[:64] - np.pi
    points = np.array([x, np.sqrt(2 - np.sin(1.5 * x))])
    directions = np.random.default_rng(0).normal(size=points.shape) * points.std(1, keepdims=True)
    X = jnp.float32(np.hstack([points + step * directions for step in STEPS]))
    centring = jnp.float32(np.eye(64) - 1 / 64)
    return ZeroSetTask(X, centring, jnp.full(64, 1 / 64), X[1] ** 2, jnp.bool_(False))


def test_constants_converge_from_a_fifth_off(task):
    engine = Engine(resolve_operators(["mul", "sin"]), "branching")
    trees = from_postfix([[c, 0, "mul", "sin"] for c in (1.2, 1.8)], engine.operators, 8)
    route = engine.route_to_constants(trees, 1)
    step, state = (
        jax.jit(lambda f: advance_fit(engine, task, trees, route, f)),
        start_fit(trees, route),
    )
    for _ in range(10):
        state = step(state)
    np.testing.assert_allclose(state.constants, 1.5, rtol=1e-4)
    assert state.loss.max() < 1e-8


def test_the_blend_of_tree_and_pivot_is_the_least_eigenvector(task):
    rows = np.float64([np.sin(1.3 * task.X[0]), task.pivot])
    here, near, _ = np.split(rows, 3, 1)
    slopes = (near - here) / STEPS[1]
    least = eigh(np.cov(here, bias=True), slopes @ slopes.T / 64)[0][0]
    found = task._blend(jnp.float32(rows[:1])).equation
    assert np.mean(found.values**2) / np.mean(found.tangent**2) == pytest.approx(least, rel=1e-3)
