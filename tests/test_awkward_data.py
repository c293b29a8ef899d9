"""Inputs that break other tools, each with its right result."""

import jax
import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_diabetes
from sklearn.linear_model import LinearRegression

import jaxsr

rng = np.random.default_rng(0)
X = rng.uniform(0.5, 3, (300, 3))
A, B, C = X.T
LAW = 1.7 * np.exp(-0.43 * A) * B + 0.31
NOISE = rng.normal(size=300)


def fit(X, y, evaluations=80_000, **arguments):
    model = jaxsr.SymbolicRegressor(max_evaluations=evaluations, random_state=0)
    return model.fit(X, y, **arguments)


@pytest.mark.parametrize("scale", [1e-9, 1e20])
@pytest.mark.parametrize("noise", [0, 0.01])
def test_the_scale_of_y_changes_only_the_constants(scale, noise):
    model = fit(X, scale * (LAW + noise * NOISE))
    shown = jaxsr.parse(model.best_.text(4), model.best_.names)
    np.testing.assert_allclose(
        jax.tree.leaves(shown), [1.7 * scale, -0.43, 0.31 * scale], rtol=0.02
    )


@pytest.mark.parametrize(("start", "step"), [(1.7e9, 0.5), (1.7e12 + 41, 2)])
@pytest.mark.parametrize(
    "law", [lambda u: 5.3 * np.exp(-u / 41), lambda u: 2 * np.sin(0.11 * u) + 1], ids=["exp", "sin"]
)
def test_a_law_of_timestamps_is_found_and_printed_whole(start, step, law):
    elapsed = step * np.arange(200.0)
    times = (start + elapsed)[:, None]
    model = fit(times, law(elapsed), 200_000)
    assert model.report_.stopped == "exact"
    np.testing.assert_allclose(jaxsr.parse(model.best_.text(4))(times), law(elapsed), atol=0.02)


def test_a_small_effect_on_a_large_offset_is_found_and_printed():
    model = fit(X, 4000 + 3.1 * A * B + NOISE)
    assert model.best_.used_names == ("x0", "x1")
    shown = jaxsr.parse(model.best_.text(3), model.best_.names)
    np.testing.assert_allclose(shown(X), 4000 + 3.1 * A * B, atol=0.5)


def test_constant_duplicate_integer_and_boolean_columns_do_no_harm():
    table = pd.DataFrame({"a": A, "one": 1, "copy": A, "flag": B > 2, "n": np.arange(300) % 5})
    model = fit(table, y := 2.2 * A * (B > 2) + 1.3)
    np.testing.assert_allclose(model.predict(table), y)
    assert model.best_.size == 7
    assert str(fit(table, np.full(300, 2.5)).best_) == "2.5"


def test_three_rows_give_a_simple_formula_and_a_warning():
    with pytest.warns(UserWarning, match="only 3 distinct rows"):
        model = fit([[1], [2], [3]], [2.1, 3.9, 6.2])
    assert model.best_.size == 3
    assert model.predict([[10]]) == pytest.approx(20.36, abs=0.01)


def test_four_squares_give_the_square():
    assert str(fit([[0], [1], [2], [3]], [0, 1, 4, 9]).best_) == "x0**2"


@pytest.mark.parametrize("shape", [(12, 3), (30, 1), (200, 10)])
def test_pure_noise_gives_a_constant(shape):
    rng = np.random.default_rng(1)
    assert fit(rng.normal(size=shape), rng.normal(size=shape[0])).best_.used_names == ()


def test_a_small_noisy_table_is_predicted_about_as_well_as_by_a_line():
    X, y = load_diabetes(return_X_y=True)
    line = LinearRegression().fit(X[::2], y[::2]).score(X[1::2], y[1::2])
    assert fit(X[::2], y[::2], 150_000).score(X[1::2], y[1::2]) > line - 0.03


def test_rows_of_weight_zero_are_as_if_left_out():
    y, weights = LAW + 0.01 * NOISE, np.arange(300) % 3 > 0
    spoilt = fit(X, np.where(weights, y, np.nan), 30_000, sample_weight=weights)
    assert spoilt.front_ == fit(X[weights], y[weights], 30_000).front_


@pytest.mark.parametrize("seed", range(3))
def test_no_pole_is_chosen_to_fit_a_stray_row(seed):
    rng = np.random.default_rng(seed)
    x = np.sort(rng.uniform(-3, 3, 40))
    y = 0.5 * x + 0.2 * rng.normal(size=40) + 4 * (np.arange(40) == 20)
    grid = np.linspace(x[0], x[-1], 100_001)
    assert np.abs(fit(x[:, None], y).predict(grid[:, None]) - 0.5 * grid).max() < 1


def test_a_pole_that_the_data_call_for_is_chosen():
    x = np.linspace(0, 3, 30)[:, None]
    model = fit(x, 1 / (x[:, 0] - 1.37) + 0.02 * NOISE[:30])
    np.testing.assert_allclose(model.predict([[1.36], [2.0]]), [-100, 1 / 0.63], rtol=0.02)


def test_a_huge_table_has_its_losses_measured_on_every_row():
    X = np.random.default_rng(0).uniform(1, 3, (600_000, 2))
    y = X[:, 0] * X[:, 1]
    assert fit(X, y).report_.stopped == "exact"
    y[77_777] += 1e-3
    model = fit(X, y, 20_000)
    assert model.report_.stopped == "budget"
    assert model.front_[model.front_.chosen].loss == pytest.approx(1e-6 / 600_000, rel=1e-3)
