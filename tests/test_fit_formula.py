import pickle

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
import scipy.optimize
import scipy.special
import scipy.stats
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import PoissonRegressor, QuantileRegressor
from sklearn.metrics import mean_pinball_loss

import jaxsr
from jaxsr import fit_formula
from jaxsr.expressions.losses import Loss

pytestmark = pytest.mark.filterwarnings("error")

RISE, START = "b1*(1 - exp(-b2*x))", {"b1": 100, "b2": 1}
x = np.linspace(0.2, 8, 60)
NOISE = np.random.default_rng(0).normal(size=60)
SIGMA = np.linspace(1, 4, 60)
DESIGN = np.c_[np.ones(60), x]


def rise(x, b1, b2):
    return b1 * (1 - np.exp(-b2 * x))


y = rise(x, 210, 0.55) + SIGMA * NOISE


def values(by_name):
    return np.array(list(by_name.values()))


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ({}, {}),
        ({"sample_weight": 7 / SIGMA**2}, {"sigma": SIGMA}),
        ({"sigma": SIGMA}, {"sigma": SIGMA, "absolute_sigma": True}),
        ({"loss": "relative"}, {"sigma": y}),
    ],
)
def test_it_agrees_with_curve_fit(ours, theirs):
    fit = fit_formula(RISE, x, y, START, **ours)
    constants, covariance = scipy.optimize.curve_fit(rise, x, y, [100, 1], ftol=1e-14, **theirs)
    assert list(fit.constants) == ["b1", "b2"]
    assert fit.converged
    np.testing.assert_allclose(values(fit.constants), constants, rtol=1e-7)
    np.testing.assert_allclose(fit.covariance, covariance, rtol=1e-5)
    np.testing.assert_allclose(values(fit.standard_errors), np.diag(covariance) ** 0.5, rtol=1e-5)
    np.testing.assert_allclose(fit.predict(x), rise(x, *constants), rtol=1e-7)


@pytest.mark.parametrize("offset", [0, 1.7e9])
def test_intervals_are_the_textbook_ones_for_a_line(offset):
    fit = pickle.loads(pickle.dumps(fit_formula("a + b*x", x + offset, y)))
    line, new = scipy.stats.linregress(x, y), np.array([-3.0, 4.0, 20.0])
    noise = np.sqrt(np.sum((y - line.intercept - line.slope * x) ** 2) / 58)
    leverage = 1 / 60 + (new - x.mean()) ** 2 / np.sum((x - x.mean()) ** 2)
    centre, multiple = line.intercept + line.slope * new, scipy.stats.t.ppf(0.95, 58) * noise
    for interval, variance in [
        (fit.predict_interval(new + offset, 0.9), leverage + 1),
        (fit.predict_interval(new + offset, 0.9, sample_weight=4), leverage + 1 / 4),
        (fit.confidence_interval(new + offset, 0.9), leverage),
    ]:
        half = multiple * np.sqrt(variance)
        np.testing.assert_allclose(interval, [centre - half, centre + half], atol=1e-3)
    assert (fit.noise, fit.degrees_of_freedom) == (pytest.approx(noise), 58)
    shown = [float(row.split()[1]) for row in repr(fit).splitlines()[2:4]]
    assert shown[0] + shown[1] * (4 + offset) == pytest.approx(centre[1], abs=0.05 * noise)


@pytest.mark.parametrize(
    ("text", "truth", "start"),
    [
        ("a*exp(-((x - m)/s)**2)", {"a": 3e-9, "m": 6500, "s": 400}, {}),
        ("a*sin(w*x) + b*cos(w*x)", {"a": 2, "w": 0.0071, "b": -1}, {}),
        ("a*log(x - c)", {"a": 1e20, "c": 150}, {"a": 1}),
        ("a*log(x - c)", {"a": 2, "c": 150}, {"a": 1, "c": 5000}),
        ("a*(1 - exp(-b*x))", {"a": 5, "b": 4e-4}, {"a": 1, "b": 50}),
        ("a*max(0, x - c) + b", {"a": 2, "c": 3333, "b": 7}, {}),
    ],
)
def test_a_start_may_be_missing_or_bad(text, truth, start):
    column = np.sort(np.random.default_rng(1).uniform(200, 8000, 80))
    target = jaxsr.parse(text, ["x", *truth])(np.c_[column, np.tile(values(truth), (80, 1))])
    assert fit_formula(text, column, target, start).constants == pytest.approx(truth, rel=1e-9)


def test_a_start_chooses_between_equal_minima():
    fit = fit_formula(
        "a*cos(w*x)", np.arange(40), 2 * np.cos(0.5 * np.arange(40)), {"w": 6.8, "a": 1}
    )
    assert fit.constants["w"] == pytest.approx(0.5 + 2 * np.pi)


@pytest.mark.parametrize(
    ("text", "X", "options"),
    [
        (RISE, x[:, None], {}),
        (RISE, x.tolist(), {}),
        (RISE, jnp.asarray(x), {}),
        (RISE, pd.Series(x, name="time"), {}),
        ("b1*(1 - exp(-b2*t))", x, {}),
        ("b1*(1 - exp(-b2*t))", pd.Series(x, name="t"), {}),
        ("b1*(1 - exp(-b2*x1))", DESIGN, {}),
        ("b1*(1 - exp(-b2*x1))", pd.DataFrame(DESIGN), {}),
        ("b1*(1 - exp(-b2*t))", DESIGN, {"names": ["one", "t"]}),
        ("b1*(1 - exp(-b2*`t (s)`))", {"note": ["text"] * 60, "t (s)": x}, {}),
        ("b1*rise(b2*x)", x, {"operators": [jaxsr.Operator("rise", lambda a: -jnp.expm1(-a))]}),
    ],
)
def test_ways_to_give_the_columns(text, X, options):
    fit, plain = fit_formula(text, X, y, START, **options), fit_formula(RISE, x, y, START)
    assert fit.constants == pytest.approx(plain.constants)
    np.testing.assert_allclose(fit.predict_interval(X), plain.predict_interval(x), rtol=1e-6)


def test_numbers_stay_and_constants_may_be_shared():
    fit = fit_formula("a*x - a + 1.0*b**2*2.0", x, 3 * x + 5, {"b": 1})
    assert fit.constants == pytest.approx({"a": 3, "b": 2})


def test_rows_of_weight_zero_are_left_out():
    weights, spoilt = np.r_[0, np.ones(59)], np.r_[np.nan, np.ones(59)]
    fit = fit_formula(RISE, x, y * spoilt, START, sample_weight=weights, sigma=SIGMA * spoilt)
    assert repr(fit) == repr(fit_formula(RISE, x[1:], y[1:], START, sigma=SIGMA[1:]))


def test_constants_that_the_data_do_not_determine_are_named():
    with pytest.warns(UserWarning, match="do not determine 'a', 'b':"):
        fit = fit_formula("a*b*x + c", x, y)
    line = fit_formula("a*x + c", x, y)
    expected = {"a": np.inf, "b": np.inf, "c": line.standard_errors["c"]}
    assert fit.standard_errors == pytest.approx(expected)
    np.testing.assert_allclose(fit.predict_interval(x), line.predict_interval(x))


def test_a_prediction_that_the_data_do_not_determine_is_unbounded():
    with pytest.warns(UserWarning, match="do not determine"):
        fit = fit_formula("a*x0 + b*x1", np.c_[x, 2 * x], y)
    assert np.isinf(fit.predict_interval([[1, 2], [1, 3]])[1]).tolist() == [False, True]


def test_a_constant_that_runs_off_is_not_determined():
    with pytest.warns(UserWarning, match="do not determine 'b2'"):
        fit = fit_formula(RISE, x, 5 + 1 / x, START)
    assert fit.constants["b1"] == pytest.approx(np.mean(5 + 1 / x))


@pytest.mark.parametrize(
    ("text", "target"),
    [(RISE, 2 * x), ("a + b*exp(-c**2*x)", x**2), ("a*sqrt(x - c)", np.sqrt((x - 1).clip(0)))],
)
def test_a_fit_without_a_minimum_says_so(text, target):
    with pytest.warns(ConvergenceWarning, match="did not converge|do not determine"):
        fit = fit_formula(text, x, target)
    assert not fit.converged
    assert not np.isfinite(values(fit.standard_errors)).any()
    with pytest.raises(ValueError, match="did not converge"):
        fit.predict_interval(x)


def test_too_small_a_sigma_and_too_few_rows_are_noted():
    with pytest.warns(UserWarning, match="times as large as sigma allows"):
        fit_formula(RISE, x, y, START, sigma=0.1)
    with pytest.warns(UserWarning, match="no rows are left"):
        assert np.isnan(fit_formula("a + b*x", [0, 1], [1, 3]).standard_errors["a"])
    assert fit_formula("a + b*x", [0, 1], [1, 3], sigma=2).standard_errors["a"] == pytest.approx(2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"formula": "2.5*x"}, "no constants"),
        ({"start": {"b11": 1}}, "Did you mean 'b1'"),
        ({"start": {"b1": np.nan}}, "finite number"),
        ({"start": [100, 1]}, "by name"),
        ({"X": {"x": x, "b1": x}, "start": START}, "'b1' has a start, but it is a column"),
        ({"X": {"time": x}}, r"none of X's columns, which are \['time'\]"),
        ({"formula": "a*x1 + b*x2", "X": DESIGN}, "end at x1"),
        ({"X": DESIGN, "names": ["x"]}, "1 entries, but X has 2"),
        ({"X": {"x": np.r_[np.nan, x[1:]]}}, "column 'x', row 0"),
        ({"y": y[1:]}, "y has 59"),
        ({"sigma": 0}, "sigma must be positive"),
        ({"sigma": [1, 2]}, "one entry for each y"),
        ({"y": np.c_[y, y]}, "y has 2 columns"),
        ({"loss": "hubber"}, "Did you mean 'huber'"),
        ({"formula": "a + b*x + c*x**2", "X": x[:2], "y": y[:2]}, "2 rows cannot determine 3"),
        ({"formula": "a*log(x - 1)"}, "fail on 7 of 60 rows"),
    ],
)
def test_errors_name_the_cause(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fit_formula(**{"formula": RISE, "X": x, "y": y} | arguments)


def pinball(y, prediction):
    return jnp.maximum(0.8 * (y - prediction), 0.2 * (prediction - y))


@pytest.mark.parametrize(("loss", "quantile"), [("absolute", 0.5), (pinball, 0.8)])
def test_quantile_losses_agree_with_linear_programming(loss, quantile):
    fit = fit_formula("a + b*x", x, y, loss=loss)
    line = QuantileRegressor(quantile=quantile, alpha=0).fit(x[:, None], y)
    ours, theirs = (
        mean_pinball_loss(y, model.predict(x[:, None]), alpha=quantile) for model in (fit, line)
    )
    assert ours == pytest.approx(theirs, rel=1e-9)
    with pytest.raises(ValueError, match="confidence_interval"):
        fit.predict_interval(x)


def test_huber_agrees_with_scipy_despite_outliers():
    spoilt = y + 1e5 * (np.arange(60) % 15 == 3)
    fit = fit_formula(RISE, x, spoilt, loss=Loss("huber", delta=3.0))
    tight = {"ftol": 1e-15, "xtol": 1e-15, "gtol": 1e-15}
    expected = scipy.optimize.least_squares(
        lambda b: rise(x, *b) - spoilt, [200, 0.5], loss="huber", f_scale=3, **tight
    )
    np.testing.assert_allclose(values(fit.constants), expected.x, rtol=1e-5)


def test_logistic_errors_are_fishers():
    labels = (x - 4 + 2 * NOISE > 0).astype(float)
    fit = fit_formula("a + b*x", x, labels, loss="logistic")
    chance = scipy.special.expit(fit.predict(x))
    np.testing.assert_allclose((labels - chance) @ DESIGN, 0, atol=1e-5)
    information = DESIGN.T * chance * (1 - chance) @ DESIGN
    np.testing.assert_allclose(fit.covariance, np.linalg.inv(information), rtol=1e-4)


def test_classes_that_separate_give_no_standard_errors():
    with pytest.warns(UserWarning):
        fit = fit_formula("a + b*x", x, x > 4, loss="logistic")
    assert not np.isfinite(values(fit.standard_errors)).any()


def test_poisson_agrees_with_scikit_learn():
    counts = np.random.default_rng(0).poisson(np.exp(3 - 0.6 * x))
    fit = fit_formula("exp(a + b*x)", x, counts, loss="poisson")
    line = PoissonRegressor(alpha=0, tol=1e-12).fit(x[:, None], counts)
    np.testing.assert_allclose(values(fit.constants), [line.intercept_, *line.coef_], rtol=1e-5)


def test_a_custom_squared_loss_has_whites_errors():
    fit = fit_formula("a + b*x", x, y, loss=lambda y, p: 3 * (y - p) ** 2)
    scores = np.linalg.pinv(DESIGN) * (y - DESIGN @ np.linalg.pinv(DESIGN) @ y)
    np.testing.assert_allclose(fit.covariance, scores @ scores.T * 60 / 58, rtol=1e-5)


@pytest.mark.parametrize("loss", ["absolute", Loss("huber", delta=1.0), "poisson"])
def test_sandwich_errors_match_the_scatter_of_repeated_fits(loss):
    generator, column = np.random.default_rng(2), np.linspace(0, 4, 200)
    mean, scores = 5 + 2 * column, []
    for _ in range(40):
        noisy = (
            generator.poisson(mean) if loss == "poisson" else mean + generator.standard_t(3, 200)
        )
        fit = fit_formula("a + b*x", column, noisy, loss=loss)
        scores.append((values(fit.constants) - [5, 2]) / values(fit.standard_errors))
    assert 0.7 < np.sqrt(np.mean(np.square(scores))) < 1.3
