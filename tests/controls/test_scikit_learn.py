import pickle

import numpy as np
import optax
import pytest
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import jaxsr
from jaxsr.estimators.host import loop

rng = np.random.default_rng(0)
X = rng.uniform(0.5, 3, (200, 3))
Y = np.column_stack([X[:, 0] * X[:, 1], np.sin(X[:, 2]) / X[:, 0], X[:, 1] + rng.normal(size=200)])


def regressor(**options):
    return jaxsr.SymbolicRegressor(**{"max_evaluations": 30_000, "random_state": 0} | options)


@parametrize_with_checks([regressor(max_evaluations=1), jaxsr.FFXRegressor(), jaxsr.FFXFeatures()])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_in_a_pipeline_under_cross_validation():
    pipeline = make_pipeline(StandardScaler(), regressor())
    assert cross_val_score(pipeline, X, Y[:, 0], cv=2).min() > 0.9999


def test_many_targets_get_the_answers_of_separate_fits(tmp_path):
    model = regressor().fit(X, Y)
    assert model.front_ == [regressor().fit(X, y).front_ for y in Y.T]
    assert [str(formula) for formula in model.best_[:2]] == ["x0*x1", "sin(x2)/x0"]
    low, high = model.predict_interval(X)
    assert low.shape == model.predict(X).shape == Y.shape
    assert 0.9 < np.mean((low < Y)[:, 2] & (Y < high)[:, 2]) < 0.99
    jaxsr.save(model, tmp_path / "model.json")
    np.testing.assert_array_equal(jaxsr.load(tmp_path / "model.json").predict(X), model.predict(X))
    assert model.fit(X, Y[:, 0]).predict(X).shape == (200,)


def test_targets_that_share_a_launch_are_kept_apart(monkeypatch):
    monkeypatch.setattr(loop, "_batch_size", lambda device, targets: 2)
    model = regressor(operators=["mul", "div", "sin"], max_size=8, method="gp").fit(X, Y[:, :2])
    assert [str(formula) for formula in model.best_] == ["x0*x1", "sin(x2)/x0"]


def test_closures_among_the_parameters_survive_pickling():
    model = regressor(optimizer=optax.adam(0.1), loss=lambda y, p: (y - p) ** 2)
    copy = pickle.loads(pickle.dumps(model))
    assert copy.loss(1.0, 4.0) == 9
    assert copy.optimizer.init(np.ones(2))[0].count == 0


def test_a_saved_model_asks_for_its_loss_before_fitting_again(tmp_path):
    model = regressor(loss=lambda y, p: (y - p) ** 2).fit(X, Y[:, 0])
    jaxsr.save(model, tmp_path / "model.json")
    with pytest.raises(ValueError, match=r"set_params\(loss="):
        jaxsr.load(tmp_path / "model.json").fit(X, Y[:, 0])
