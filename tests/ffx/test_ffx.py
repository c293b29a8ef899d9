import re
import signal
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import sympy
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import jaxsr
from jaxsr import FFXFeatures, FFXOptions, FFXRegressor
from jaxsr.estimators.ffx.search import compile_ffx, sparse_models
from jaxsr.ffx.descent import compiled_path
from jaxsr.trees.operators import resolve_operators

FUNCTIONS = {"sqrt": np.sqrt, "log": np.log, "abs": np.abs, "max": np.maximum, "sin": np.sin}
QUICK_PAPER = replace(FFXOptions.paper(), l1_ratios=(0, 0.5, 1))


def table(columns, rows=500, seed=0):
    return np.random.default_rng(seed).random((rows, columns))


def noise(rows=500):
    return np.random.default_rng(99).normal(size=rows)


def values(text, X):
    return eval(text, {**FUNCTIONS, **{f"x{j}": column for j, column in enumerate(X.T)}})


def terms(formula):
    parts = sympy.Add.make_args(sympy.expand(formula))
    return {str(part.as_coeff_Mul()[1]) for part in parts} - {"1"}


@pytest.mark.parametrize(
    ("law", "columns"),
    [
        ("0.02*x0 + 0.13*x0**2 + 0.301*x0**3 + 0.32*x0**4 + 0.91", 1),
        ("0.13*x1 - 1.313*x0*x1 - 0.1*x0**3 + 0.4926*x0**2*x1**2 + 0.19", 2),
        ("0.35*x2 - 0.32*x1*x2 - 0.37*x0*x1**2 - 0.39*x2**4 + 0.24", 3),
        ("0.7*x3*x9*x17*x24 - 0.2*x5**2*x11 + 0.05*x1*x20 + 0.4", 25),
        ("2.5*x0*log(x1) + 0.3*sqrt(x2)/x0", 4),
    ],
)
def test_exact_laws_are_recovered_term_by_term(law, columns):
    X = table(columns, 1500)
    model = FFXRegressor().fit(X, values(law, X))
    assert model.report_.stopped == "exact"
    assert terms(model.sympy()) == terms(sympy.sympify(law))
    assert len(sympy.Add.make_args(model.sympy())) == len(sympy.sympify(law).args)
    np.testing.assert_allclose(model.predict(X + 5), values(law, X + 5), rtol=1e-11)


def test_whole_coefficients_are_snapped_and_idle_columns_do_no_harm():
    X = table(3) - 0.3
    X = np.column_stack([X, X[:, 0], np.full(500, 0.1), np.zeros(500)])
    assert str(FFXRegressor().fit(X, values("x0*x1 + x2**2", X)).best_) == "x0*x1 + x2**2"


def test_noise_adds_no_terms():
    X = table(10)
    y = values("2*x0*x1*x2 - x3**2", X) + 0.05 * noise()
    assert terms(FFXRegressor().fit(X, y).sympy()) == {"x0*x1*x2", "x3**2"}
    assert FFXRegressor().fit(X, noise()).best_.size == 1


@pytest.mark.parametrize(
    "options",
    [
        None,
        FFXOptions(hinges=True, rational=True),
        QUICK_PAPER,
        replace(QUICK_PAPER, rational=True),
    ],
)
def test_listed_losses_are_those_of_the_printed_formulas(options, tmp_path):
    X, weights = table(3) + np.array([0, -0.5, 1]), table(1, seed=1)[:, 0]
    y = np.exp(X[:, 0] * X[:, 1]) / X[:, 2] + 0.01 * noise()
    model = FFXRegressor(options=options).fit(X, y, weights)
    assert len(model.front_) > 3 and model.score(X, y) > 0.98
    for expression, loss in model.front_:
        errors = y - values(str(expression), X)
        assert loss == pytest.approx(np.average(errors**2, weights=weights), rel=1e-12)
    jaxsr.save(model, tmp_path / "model.json")
    loaded = jaxsr.load(tmp_path / "model.json")
    assert (loaded.front_, loaded.get_params()) == (model.front_, model.get_params())
    assert loaded.fit(X, y, weights).front_ == model.front_


def test_the_papers_set_up_shrinks_and_stops_at_pairs():
    X = table(3) - 0.5
    model = FFXRegressor(options=FFXOptions.paper()).fit(X, values("x0*x1 + 0.5*x2 + 1", X))
    assert {"x0*x1", "x2"} in [terms(entry.expression.sympy()) for entry in model.front_]
    assert model.front_[-1].loss > 1e-20
    model = FFXRegressor(options=QUICK_PAPER).fit(X, values("x0**3", X))
    assert sympy.total_degree(model.sympy()) == 2


def test_the_papers_set_up_screens_a_wide_table():
    X = table(60)
    model = FFXRegressor(options=replace(QUICK_PAPER, l1_ratios=[1]))
    model.fit(X, values("x7*x50 + x3", X))
    assert {"x50*x7", "x3"} in [terms(entry.expression.sympy()) for entry in model.front_]


@pytest.mark.parametrize("seed", range(5))
def test_ratings_from_one_get_no_pole_at_an_unseen_zero(seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(1, 10, (400, 3)).astype(float)
    y = np.log(X[:, 0] + 0.5) + X[:, 1] / (X[:, 2] + 1) + 0.5 * rng.normal(size=400)
    assert np.isfinite(FFXRegressor().fit(X, y).predict(np.zeros((1, 3)))).all()


def test_a_pole_that_the_rows_call_for_is_kept():
    X = np.random.default_rng(0).integers(1, 10, (500, 2)).astype(float)
    assert str(FFXRegressor().fit(X, values("3/x0 + log(x1)", X)).best_) == "3/x0 + log(x1)"
    assert "1/x0" in terms(FFXRegressor().fit(X, 3 / X[:, 0] + X[:, 1] + 0.01 * noise()).sympy())


def test_hinges_fit_a_kink():
    X = np.linspace(0, 1, 200)[:, None]
    model = FFXRegressor(options=FFXOptions(hinges=True)).fit(X, values("3*max(0, x0 - 0.35)", X))
    assert str(model.best_).count("max") == 1 and model.front_[-1].loss < 1e-25


def test_a_ratio_is_recovered():
    X, law = table(2), "(1.5*x0 + 0.2)/(1 + 4*x1 + 3*x0*x1)"
    model = FFXRegressor(options=FFXOptions(rational=True)).fit(X, values(law, X))
    np.testing.assert_allclose(model.predict(10 * X), values(law, 10 * X), rtol=1e-9)


def test_extreme_scales_and_timestamps():
    X = table(3) * [1e24, 1e-30, 1000] + [0, 0, 1.7e9]
    y = values("3e6*x0*x1 + 1e-6*(x2 - 1.7e9)**2", X)
    assert FFXRegressor().fit(X, y).score(X, y) > 1 - 1e-12
    X = table(2) * 1e200
    y = (X / 1e200).prod(axis=1)
    assert np.isfinite(FFXRegressor().fit(X, y).predict(X)).all()
    assert np.isfinite(FFXFeatures().fit_transform(X, y)).all()


@pytest.mark.parametrize("options", [None, QUICK_PAPER, FFXOptions(hinges=True, rational=True)])
def test_degenerate_tables(options):
    model = FFXRegressor(options=options)
    assert str(model.fit(table(2), np.full(500, 0.1)).best_) == "0.1"
    assert model.fit(np.ones((500, 2)), noise()).best_.size == 1
    assert model.fit(np.ones((5, 1)), np.zeros(5)).best_.size == 1
    for rows in (2, 3, 11):
        X = table(30, rows)
        assert np.isfinite(model.fit(X, noise(rows)).predict(X)).all()


def test_limits_on_size_and_operators_hold():
    X = table(3) + 0.1
    y = values("sqrt(x0)/x1 + log(x2)", X)
    front = FFXRegressor(operators=["add", "mul"], max_size=21).fit(X, y).front_
    assert len(front) > 2 and front[-1].size <= 21
    assert not any(re.search("sqrt|log|/", str(entry.expression)) for entry in front)
    model = FFXRegressor(operators=["add", "mul", "sin"]).fit(X, values("x0*sin(x1)", X))
    assert str(model.best_) == "x0*sin(x1)"


def test_an_early_stop_keeps_a_model():
    X = table(5)
    y = values("sin(3*x0*x1) + x2", X)
    model = FFXRegressor(time_limit=1e-6).fit(X, y)
    assert model.report_.stopped == "time" and model.score(X, y) > 0.9
    model = FFXRegressor().fit(X, y, callback=lambda *_: signal.raise_signal(signal.SIGINT))
    assert model.report_.stopped == "interrupted" and model.score(X, y) > 0.9


def test_given_subtrees_take_part_in_products():
    X = table(4)
    extra = [jaxsr.parse(text).root for text in ("sin(5*x0 + x1)", "log(x0 - 0.5)", "2", "x3")]
    y = values("x2*sin(5*x0 + x1) + x3", X)
    models = sparse_models(
        X, y, None, options=FFXOptions(), operators=resolve_operators(None), extra=extra
    )
    names = ["x0", "x1", "x2", "x3"]
    assert [len(model) for model in models] == [1, 2]
    assert {str(jaxsr.Expression(basis, names)) for basis in models[-1]} == {
        "sin(5*x0 + x1)*x2",
        "x3",
    }


def test_new_tables_compile_nothing():
    compile_ffx(FFXOptions())
    before = compiled_path.cache_info().misses
    for columns, rows in [(1, 30), (7, 333), (600, 200)]:
        X = table(columns, rows)
        assert FFXRegressor().fit(X, X[:, -1] ** 2).best_.used_names == (f"x{columns - 1}",)
    assert compiled_path.cache_info().misses == before


def test_features_feed_a_linear_model():
    X = pd.DataFrame(table(3), columns=["a", "b", "c d"])
    y = 3 * X["a"] * X["b"] + X["c d"] ** 2
    pipeline = make_pipeline(FFXFeatures(), LinearRegression()).fit(X, y)
    assert {"a*b", "`c d`**2"} <= set(pipeline[0].get_feature_names_out())
    assert pipeline.score(X, y) > 1 - 1e-12
    assert FFXFeatures(max_features=1).fit_transform(X, y).shape == (500, 1)


@pytest.mark.parametrize("estimator", [FFXRegressor(), FFXFeatures()], ids=repr)
def test_scikit_learns_contract(estimator):
    check_estimator(estimator, on_skip=None)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"options": {"hinges": True}}, "FFXOptions"),
        ({"operators": ["mul", "div"]}, "'add' and 'mul'"),
        ({"max_size": 0}, "max_size"),
        ({"time_limit": -1}, "time_limit"),
    ],
)
def test_bad_parameters_are_named(parameters, message):
    with pytest.raises(ValueError, match=message):
        FFXRegressor(**parameters).fit(table(1), noise())


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("max_order", 0),
        ("l1_ratios", (2,)),
        ("l1_ratios", 0.5),
        ("exponents", (0, 1)),
        ("validation", 1),
        ("hinges", "yes"),
    ],
)
def test_bad_options_are_named(name, value):
    with pytest.raises(ValueError, match=name):
        FFXOptions(**{name: value})
