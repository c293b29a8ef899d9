import numpy as np
import pytest

from jaxsr import parse
from jaxsr.experiments.operon import Operon, _scaled, merged, to_expression
from jaxsr.trees.operators import OPERATORS


@pytest.mark.parametrize("name", OPERATORS)
def test_operon_trees_keep_their_values(name):
    operon = pytest.importorskip("pyoperon.sklearn")
    X = np.random.default_rng(0).uniform(0.2, 0.9, (40, 3))
    symbol = {"min": "fmin", "max": "fmax"}.get(name, name)
    regressor = operon.SymbolicRegressor(
        allowed_symbols=f"add,{symbol},constant,variable",
        population_size=60,
        generations=1,
        max_length=7,
        random_state=0,
    ).fit(X, 1e-9 * X.sum(axis=1))
    agrees = []
    for individual in regressor.individuals_:
        values = to_expression(individual.Genotype, list(regressor.variables_))(X)
        if np.isfinite(values).all():
            expected = regressor.evaluate_model(individual.Genotype, X)
            agrees.append(np.allclose(values, expected, rtol=1e-2, atol=1e-3))
    # Operon computes in float32, which a few trees such as tan(tan(tan(x))) cannot bear.
    assert len(agrees) > 20 and np.mean(agrees) > 0.9


def test_operon_is_not_charged_for_needless_constants():
    X, formula = np.linspace(1, 2, 9)[:, None], parse("2.0*x0")
    assert _scaled(formula, X, 2 * X[:, 0]) == formula
    assert _scaled(formula, X, 6 * X[:, 0]).size == 5
    np.testing.assert_allclose(_scaled(formula, X, 6 * X[:, 0] + 1)(X), 6 * X[:, 0] + 1)
    assert merged(parse("2.0*(3.0*x0*(0.5*x1))")) == parse("3.0*x0*x1")


def test_operon_gives_its_whole_front_and_that_of_each_generation():
    pytest.importorskip("pyoperon")
    X = np.random.default_rng(0).uniform(1, 2, (30, 2))
    y, seen = 5 + 3 * X[:, 0] * X[:, 1], []
    model = Operon(time_limit=1).fit(X, y, callback=lambda *shown: seen.append(shown))
    assert len(model.front_) > 1 and seen
    times = [report.seconds for _, report in seen]
    assert times == sorted(times) and 0 < times[0] <= times[-1] < model.report_.seconds
    for front in (model.front_, seen[0][0]):
        for formula, loss in front:
            assert loss == pytest.approx(np.mean((formula(X) - y) ** 2))
        assert front[front.chosen].loss < 0.1 * y.var()
