import jax.numpy as jnp
import numpy as np
import pytest
from scipy import optimize, special
from sklearn import metrics

import jaxsr
from jaxsr.expressions.losses import bind_loss
from jaxsr.expressions.polish import Candidate, Polisher
from jaxsr.expressions.polish.limits import Limits
from jaxsr.trees.operators import resolve_operators

rng = np.random.default_rng(0)
X = rng.uniform(0.5, 3, (400, 2))
LAW = 7.31 * np.exp(-0.437 * X[:, 0])
NOISY = LAW + 0.02 * rng.normal(size=400)
SPOILT = NOISY + np.where(np.arange(400) < 30, rng.normal(20, 30, 400), 0)
SIGMA, WEIGHTS = rng.uniform(0.01, 0.1, 400), rng.uniform(0.5, 2, 400)


def pinball(y, prediction):
    return jnp.maximum(0.8 * (y - prediction), 0.2 * (prediction - y))


def log_link(y, prediction):
    return jnp.exp(prediction) - y * prediction


def log_odds_loss(y, p):
    return -special.xlogy(y, special.expit(p)) - special.xlogy(1 - y, special.expit(-p))


CASES = {
    "squared": ("squared", NOISY, None, lambda y, p: (y - p) ** 2),
    "sigma": (None, NOISY, SIGMA, lambda y, p: ((y - p) / SIGMA) ** 2),
    "absolute": ("absolute", SPOILT, None, lambda y, p: np.abs(y - p)),
    "absolute-sigma": ("absolute", SPOILT, SIGMA, lambda y, p: np.abs(y - p) / SIGMA),
    "huber": (jaxsr.Loss("huber", 0.03), SPOILT, None, lambda y, p: special.huber(0.03, y - p)),
    "relative": ("relative", NOISY, None, lambda y, p: (1 - p / y) ** 2),
    "poisson": ("poisson", rng.poisson(40 * LAW), None, lambda y, p: 2 * special.kl_div(y, p)),
    "logistic": ("logistic", special.expit(NOISY), None, log_odds_loss),
    "pinball": (pinball, NOISY, None, lambda y, p: np.where(y > p, 0.8, -0.2) * (y - p)),
    "log-link": (log_link, np.exp(NOISY), None, lambda y, p: np.exp(p) - y * p),
}


@pytest.mark.parametrize("case", CASES)
def test_constants_are_optimal_for_the_loss(case):
    loss, y, sigma, oracle = CASES[case]
    y, operators = y.astype(float), resolve_operators(None)
    polisher = Polisher(
        X, y, WEIGHTS, ["x0", "x1"], operators, Limits(40), bind_loss(loss, y, sigma)
    )
    scale = 280.0 if case == "poisson" else 7.0
    polisher.restart([(jaxsr.parse(f"{scale}*exp(-0.4*x0)").root,)])
    polisher.add(Candidate(jaxsr.parse("exp(-0.4*x0)").root, "additive"))
    front = polisher.front()
    entry = next(entry for entry in front if entry.size == 6)

    def total(predictions):
        return np.average(oracle(y, predictions), weights=WEIGHTS)

    best = optimize.minimize(
        lambda c: total(c[0] * np.exp(c[1] * X[:, 0])),
        [scale, -0.4],
        method="Nelder-Mead",
        options={"xatol": 1e-10, "fatol": 1e-14},
    )
    assert entry.expression == front.best
    assert entry.loss == pytest.approx(total(entry.expression(X)), rel=1e-9)
    assert entry.loss == pytest.approx(best.fun, rel=2e-5)


def fit(y, **options):
    return jaxsr.SymbolicRegressor(max_evaluations=100_000, random_state=0, **options).fit(X, y)


@pytest.mark.parametrize("loss", ["absolute", "huber"])
def test_a_robust_loss_sees_through_outliers(loss):
    model = fit(SPOILT * X[:, 1], loss=loss)
    np.testing.assert_allclose(model.predict(X), LAW * X[:, 1], rtol=0.01)
    assert model.best_.size <= 8


def test_the_logistic_loss_gives_log_odds():
    odds = 2.5 * X[:, 0] * X[:, 1] - 6
    labels = np.random.default_rng(1).random(400) < special.expit(odds)
    model = fit(labels, loss="logistic")
    found = metrics.log_loss(labels, special.expit(model.predict(X)))
    assert model.front_[model.front_.chosen].loss == pytest.approx(found)
    assert found == pytest.approx(metrics.log_loss(labels, special.expit(odds)), rel=0.05)


def test_a_function_as_the_loss_finds_an_exact_law():
    model = fit(LAW, loss=lambda y, prediction: jnp.log(jnp.cosh(y - prediction)))
    np.testing.assert_allclose(model.predict(X), LAW, rtol=1e-6)


@pytest.mark.parametrize(
    ("loss", "y", "sigma", "message"),
    [
        ("mae", NOISY, None, "Did you mean 'absolute'"),
        ("logistic", NOISY, None, "from 0 to 1"),
        ("poisson", -NOISY, None, "not negative"),
        ("relative", NOISY * (X[:, 0] > 1), None, "must not be 0"),
        ("poisson", NOISY, SIGMA, "takes no sigma"),
        (None, NOISY, -SIGMA, "sigma must be positive"),
        (None, NOISY, SIGMA[1:], "one entry for each y"),
        (lambda y, p: np.abs(y - p), NOISY, None, "cannot be traced"),
        (lambda y, p: jnp.log(y - p), NOISY, None, "not finite"),
    ],
)
def test_a_loss_that_does_not_suit_is_refused(loss, y, sigma, message):
    with pytest.raises(ValueError, match=message):
        jaxsr.SymbolicRegressor(loss=loss).fit(X, y, sigma=sigma)
