"""Guesses, templates, warm starts and custom operators, alone and together."""

import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from jax.scipy.special import erfc
from scipy import special
from sklearn.base import clone

import jaxsr
from jaxsr.engine.engine import Engine
from jaxsr.trees.operators import resolve_operators
from jaxsr.trees.tensors import from_postfix

rng = np.random.default_rng(0)
X = rng.uniform(0.5, 3, (400, 3))
A, B, C = X.T
HARD = 2.1 * np.exp(-0.3 * A) * np.sin(5 * B + 0.3) / (1 + 0.7 * C**2)
ERFC = jaxsr.Operator("erfc", erfc)


def regressor(**options):
    return jaxsr.SymbolicRegressor(**{"max_evaluations": 400_000, "random_state": 0} | options)


def test_a_guess_has_its_constants_fitted():
    guesses = ["a*exp(-b*x0)*sin(5.1*x1 + p)/(1 + d*x2**2)"]
    model = regressor(guesses=guesses, max_evaluations=1).fit(X, HARD)
    np.testing.assert_allclose(model.predict(X), HARD, atol=1e-10)


def test_a_partial_guess_is_built_on():
    options = {"max_evaluations": 60_000, "method": "gp"}
    model = regressor(guesses=["exp(-0.3*x0)*sin(5*x1 + 0.3)"], **options).fit(X, HARD)
    np.testing.assert_allclose(model.predict(X), HARD, atol=1e-10)


def test_a_warm_start_goes_on_from_a_saved_model_on_new_rows(tmp_path):
    frame, y = pd.DataFrame(X, columns=list("abc")), HARD + 0.01 * rng.normal(size=400)
    guesses = ["2*exp(-0.3*a)*sin(5*b + 0.3)/(1 + 0.7*c**2)"]
    first = regressor(guesses=guesses, max_evaluations=1).fit(frame[:200], y[:200])
    jaxsr.save(first, tmp_path / "model.json")
    model = jaxsr.load(tmp_path / "model.json").set_params(warm_start=True, guesses=None)
    model.fit(frame[200:][["c", "a", "b"]], 3 * y[200:])
    np.testing.assert_allclose(model.predict(frame), 3 * HARD, atol=0.05)
    with pytest.raises(ValueError, match="warm_start needs the columns"):
        model.fit(frame[["a", "b"]], y)


@pytest.mark.parametrize(
    ("template", "y", "combine"),
    [
        (
            "f(x0)*exp(-g(x1)) + c",
            2.3 * np.sin(2 * A) * np.exp(-0.43 * B**2) + 1.25,
            lambda p: p["f"](X[:, :1]) * np.exp(-p["g"](X[:, 1:2])) + p["c"](X[:, :0]),
        ),
        (
            "f(x0) - f(x1)",
            A / (1 + A) - B / (1 + B),
            lambda p: p["f"](X[:, :1]) - p["f"](X[:, 1:2]),
        ),
        (
            "sin(f(x0, x1)) + g(x2)",
            np.sin(A + 0.5 * B**2) + 2.2 * C**2,
            lambda p: np.sin(p["f"](X[:, :2])) + p["g"](X[:, 2:]),
        ),
    ],
)
def test_a_template_is_filled(template, y, combine, tmp_path):
    model = regressor(template=template).fit(X, y)
    np.testing.assert_allclose(model.predict(X), y, atol=1e-9)
    jaxsr.save(model, tmp_path / "model.json")
    np.testing.assert_allclose(combine(jaxsr.load(tmp_path / "model.json").parts_), y, atol=1e-9)


def test_a_template_holds_even_where_the_data_disagree():
    model = regressor(template="f(x0) + g(x1)", max_evaluations=150_000).fit(X, A * B)
    corners = np.array([[1, 1, 1], [2, 2, 1], [1, 2, 1], [2, 1, 1.0]])
    assert model.score(X, A * B) > 0.85
    for expression, _ in model.front_:
        assert expression(corners) @ [1, 1, -1, -1] == pytest.approx(0, abs=1e-9)


def test_the_controls_work_together_and_survive_saving(tmp_path):
    law = 2.57 * special.erfc(0.73 * A) * B
    y = law + 1e-3 * rng.normal(size=400) + 9 * (np.arange(400) < 15)
    model = regressor(
        operators=["add", "sub", "mul", "div", ERFC],
        loss="huber",
        template="f(x0)*g(x1)",
        guesses=[{"g": "x1"}],
        units=jaxsr.Units(["s", "m", ""], "m"),
        constraints=jaxsr.Constraints(max_constants=3, costs={"erfc": 2}),
        max_evaluations=150_000,
    ).fit(X, y)
    np.testing.assert_allclose(model.predict(X), law, atol=0.01)
    assert "erfc(" in str(model.best_)
    assert "erfc" in model.latex()
    assert {str(c.u) for c in model.constants_with_units()[1].values()} >= {"1 / second"}

    jaxsr.save(model, tmp_path / "model.json")
    with pytest.raises(ValueError, match="custom operator 'erfc'"):
        jaxsr.load(tmp_path / "model.json")
    for copy in (jaxsr.load(tmp_path / "model.json", [ERFC]), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(copy.predict(X), model.predict(X))
        assert copy.parts_ == model.parts_
        clone(copy).check_options()


@pytest.mark.parametrize("launcher", ["branching", "masked"])
def test_a_custom_operator_gets_its_derivatives(launcher):
    hypot = jaxsr.Operator("hypot", lambda a, b: jnp.sqrt(a * a + b * b))
    engine = Engine(resolve_operators(["mul", ERFC, hypot]), launcher)
    trees = from_postfix([[0, 0.7, "mul", "erfc", 0.3, "hypot"]], engine.operators, 8)
    values, slopes = engine.slopes(trees, engine.route_to_constants(trees, 2), np.float32(X.T))
    inner = special.erfc(0.7 * A)
    size = np.hypot(inner, 0.3)
    by_rate = inner / size * -2 / np.sqrt(np.pi) * np.exp(-((0.7 * A) ** 2)) * A
    np.testing.assert_allclose([values[0], *slopes[0]], [size, by_rate, 0.3 / size], rtol=1e-4)
    formula = pickle.loads(pickle.dumps(jaxsr.parse("hypot(x0, x1)", operators=[hypot])))
    np.testing.assert_allclose(formula(X), np.hypot(A, B), rtol=1e-15)


@pytest.mark.parametrize(
    ("name", "function", "message"),
    [
        ("bessel", lambda x: special.j0(x), "cannot be traced"),
        ("step", lambda x: x if x > 0 else 0.0, "jnp.where"),
        ("sin", jnp.sin, "built in"),
        ("my op", jnp.sin, "must be a word"),
        ("three", lambda a, b, c: a, "one or two arguments"),
    ],
)
def test_a_bad_operator_is_refused(name, function, message):
    with pytest.raises(ValueError, match=message):
        jaxsr.Operator(name, function)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"guesses": "x0"}, "must be a list"),
        ({"guesses": ["x0 +"]}, "In the guess"),
        ({"guesses": ["2*speed"]}, "Unknown column in a guess 'speed'"),
        ({"guesses": ["tan(x0)"]}, "not in operators"),
        ({"template": "a*x0"}, "fit_formula"),
        ({"template": "f(x0) + f(x0, x1)"}, "two different ways"),
        ({"template": "f(x0)", "guesses": [{"g": "x0"}]}, "Unknown part of the template 'g'"),
        ({"template": "f(x0) + log(-x1)"}, "not finite"),
    ],
)
def test_bad_knowledge_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        regressor(**options).fit(X, HARD)


def test_signs_pass_through_an_odd_custom_operator():
    erf = jaxsr.Operator("erf", jax.scipy.special.erf)
    model = regressor(operators=["mul", erf], guesses=["-x1*erf(-0.4*x0)"])
    assert str(model.fit(X, B * special.erf(0.37 * A)).best_) == "x1*erf(0.37*x0)"
