import pickle
import signal
import threading

import numpy as np
import pandas as pd
import pytest
import sympy
from sklearn.base import clone

import jaxsr
from jaxsr.estimators.host import program
from jaxsr.estimators.host.pursuit import Pursuit
from jaxsr.estimators.host.views import TableViews
from jaxsr.search import steps

rng = np.random.default_rng(0)
X = rng.uniform(0.5, 4, (500, 3))
NOISY = X[:, 0] * np.sin(X[:, 1]) + X[:, 2] ** 2 + 0.05 * rng.normal(size=500)
SHORT = 100_000


def fit(X, y, sample_weight=None, **options):
    return jaxsr.SymbolicRegressor(random_state=0, **options).fit(X, y, sample_weight)


def decimals(model):
    return sorted(float(number) for number in model.sympy().atoms(sympy.Float))


@pytest.fixture(scope="module")
def noisy_model():
    return fit(X, NOISY, max_evaluations=3 * SHORT)


def test_gravity_in_si_units():
    table = pd.DataFrame(X * [1e24, 3e24, 1e8], columns=["m1", "m2", "r"])
    model = fit(table, 6.674e-11 * table.m1 * table.m2 / table.r**2)
    m1, m2, r = sympy.symbols("m1 m2 r")
    assert float(model.sympy() / (m1 * m2 / r**2)) == pytest.approx(6.674e-11, rel=1e-12, abs=0)
    assert model.report_.stopped == "exact"


def test_a_damped_wave_has_exactly_its_three_constants():
    model = fit(X[:, :2], 1.7 * np.exp(-0.43 * X[:, 0]) * np.cos(2.9 * X[:, 1]))
    assert decimals(model) == pytest.approx([-0.43, 1.7, 2.9], rel=1e-12)
    assert model.best_.size == 11


def test_timestamps_are_resolved():
    t = 1.7e9 + np.arange(300.0)[:, None]
    y = 4 + 0.37 * (t[:, 0] - 1.7e9)
    np.testing.assert_allclose(fit(t, y).predict(t), y, atol=1e-5)


def test_noise_does_not_hide_the_law(noisy_model):
    x0, x1, x2 = sympy.symbols("x0 x1 x2")
    assert noisy_model.sympy() == x0 * sympy.sin(x1) + x2**2


def test_every_loss_is_that_of_the_printed_formula(noisy_model):
    scope = {f"x{k}": X[:, k] for k in range(3)} | vars(np)
    assert len(noisy_model.front_) > 3
    for entry in noisy_model.front_:
        # Python reads our own output here, as an oracle that shares no code with jaxsr.
        error = eval(str(entry.expression), scope) - NOISY
        assert entry.loss == pytest.approx(np.mean(error**2), rel=1e-12)
    assert np.all(np.diff([entry.loss for entry in noisy_model.front_]) < 0)


def test_the_same_seed_gives_the_same_front(noisy_model):
    assert clone(noisy_model).fit(X, NOISY).front_ == noisy_model.front_
    assert pickle.loads(pickle.dumps(noisy_model)).front_ == noisy_model.front_


def test_a_timed_fit_can_be_replayed():
    timed = jaxsr.SymbolicRegressor(time_limit=0.7).fit(X, NOISY)
    report = timed.report_
    assert report.stopped == "time"
    replay = jaxsr.SymbolicRegressor(max_evaluations=report.evaluations, random_state=report.seed)
    assert replay.fit(X, NOISY).front_ == timed.front_


def test_a_similar_table_compiles_nothing(monkeypatch):
    traces, advance = [], steps.advance
    monkeypatch.setattr(steps, "advance", lambda *args: traces.append(1) or advance(*args))
    options = {"operators": ["add", "mul"], "max_size": 7, "max_evaluations": 1}
    fit(X, NOISY, **options)
    assert len(traces) == 1
    wider = rng.normal(size=(3000, 11))
    fit(wider, wider[:, 0], np.arange(3000), **options)
    fit(X[:9, :1], NOISY[:9], **options)
    assert len(traces) == 1


def test_formulas_keep_to_the_operators_and_the_size():
    model = fit(X, NOISY, operators=["add", "mul", "cos"], max_size=9, max_evaluations=SHORT)
    for entry in model.front_:
        assert entry.size <= 9
        assert not {"sin", "exp", "log", "sqrt", "/"} & set(
            str(entry.expression).replace("(", " ").split()
        )
    assert model.score(X, NOISY) > 0.9


def test_weights_decide_which_rows_count():
    y = np.where(np.arange(500) % 2, X[:, 0] * X[:, 1], rng.normal(size=500))
    model = fit(X, y, np.where(np.arange(500) % 2, 1, 1e-12), max_evaluations=SHORT)
    np.testing.assert_allclose(model.predict(X), X[:, 0] * X[:, 1], rtol=1e-5)


def test_pure_noise_and_constants_give_a_constant():
    assert fit(X, np.random.default_rng(1).normal(size=500), max_evaluations=SHORT).best_.size == 1
    assert str(fit(X, np.full(500, 2.37)).best_) == "2.37"


def test_wide_tables():
    wide = np.random.default_rng(1).uniform(1, 3, (400, 40))
    model = fit(wide, wide[:, 37] / wide[:, 4])
    assert str(model.best_) == "x37/x4"


def test_ctrl_c_keeps_the_best_so_far(noisy_model):
    def interrupt(front, report):
        if front.best.size > 1:
            threading.Thread(target=signal.raise_signal, args=[signal.SIGINT]).start()

    model = jaxsr.SymbolicRegressor(time_limit=600, random_state=0)
    model.fit(X, NOISY, callback=interrupt)
    assert model.report_.stopped == "interrupted"
    assert model.score(X, NOISY) > 0.5
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    assert clone(noisy_model).fit(X, NOISY).front_ == noisy_model.front_


@pytest.mark.parametrize(
    ("options", "y", "message"),
    [
        ({"operators": ["add", "sine"]}, NOISY, "Did you mean 'sin'"),
        ({"operators": "add"}, NOISY, "list of names"),
        ({"max_size": 1000}, NOISY, "from 1 to 120"),
        ({"max_evaluations": 0}, NOISY, "max_evaluations"),
        ({"time_limit": float("nan")}, NOISY, "time_limit"),
        ({"method": "magic"}, NOISY, "Unknown method"),
        ({"random_state": -1}, NOISY, "random_state"),
        ({}, NOISY[:-1], "500 rows but y has 499"),
        ({}, np.r_[NOISY[:-1], np.nan], "missing value"),
    ],
)
def test_bad_input_is_refused_before_compiling(options, y, message, monkeypatch):
    monkeypatch.setattr(program, "_compiled", None)
    with pytest.raises(ValueError, match=message):
        jaxsr.SymbolicRegressor(**options).fit(X, y)


@pytest.mark.parametrize(
    ("owner", "name"),
    [(TableViews, "begin"), (Pursuit, "finish"), (jaxsr.SymbolicRegressor, "_set_result")],
)
def test_ctrl_c_loses_nothing_at_any_stage(owner, name, monkeypatch):
    original = getattr(owner, name)

    def interrupted(*arguments, **options):
        signal.raise_signal(signal.SIGINT)
        return original(*arguments, **options)

    monkeypatch.setattr(owner, name, interrupted)
    model = jaxsr.SymbolicRegressor(max_evaluations=10_000, random_state=0).fit(X, NOISY)
    assert np.isfinite(model.predict(X)).all()
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
