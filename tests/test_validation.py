import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.estimator_checks import check_estimator
from sklearn.utils.validation import check_is_fitted

import jaxsr
from jaxsr.estimators.validation import prediction_data, training_data

X = np.arange(8.0).reshape(4, 2)
Y = np.arange(4.0)
FRAME = pd.DataFrame(X, columns=["a", "b"])


class Linear(RegressorMixin, BaseEstimator):
    def fit(self, X, y, sample_weight=None):
        X, y, weights, _ = training_data(self, X, y, sample_weight)
        root = np.ones(len(y)) if weights is None else np.sqrt(weights)
        self.coef_ = np.linalg.lstsq(X * root[:, None], y * root)[0]
        return self

    def predict(self, X):
        check_is_fitted(self)
        return prediction_data(self, X) @ self.coef_


def test_the_checks_meet_scikit_learns_contract():
    check_estimator(Linear(), on_skip=None)


def test_float64_data_are_not_copied():
    inputs, target, weights, names = training_data(Linear(), X, Y)
    assert np.shares_memory(inputs, X) and np.shares_memory(target, Y)
    assert (weights, names) == (None, ("x0", "x1"))


def test_integer_and_boolean_columns_become_floats():
    frame = pd.DataFrame({"n": pd.array([1, 2], "Int64"), "on": [True, False]})
    inputs, _, _, names = training_data(Linear(), frame, [1, 2])
    assert (inputs.tolist(), inputs.dtype, names) == ([[1, 1], [2, 0]], np.float64, ("n", "on"))


def test_rows_of_weight_zero_are_dropped_whatever_they_hold():
    inputs, target, weights, _ = training_data(Linear(), X, [0, np.nan, 2, 3], [1, 0, 2, 0])
    assert (inputs.tolist(), target.tolist()) == ([[0, 1], [4, 5]], [0, 2])
    assert weights.tolist() == [1, 2]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((FRAME.replace(5.0, np.nan), Y), "missing value.*column 'b', row 2"),
        ((FRAME.assign(b=pd.array([1, None, 2, 3], "Int64")), Y), "column 'b', row 1"),
        ((np.ma.masked_equal(X, 2), Y), "missing value.*column 'x0', row 1"),
        ((X, [0, 1, 2, np.inf]), "y has an infinite value in row 3"),
        ((FRAME.assign(b=["1", "2", "three", "4"]), Y), "Column 'b'.*row 2 holds 'three'"),
        ((FRAME.assign(b=pd.date_range("2020", periods=4)), Y), "Column 'b'.*dates"),
        ((FRAME[["a", "a"]], Y), r"repeated: \['a'\]"),
        ((X, Y[:3]), "4 rows but y has 3"),
        ((X, X), "1d array"),
        ((Y, Y), "Reshape"),
        ((X[:1], Y[:1]), "at least 2 rows"),
        ((X * 1j, Y), "Complex"),
        ((scipy.sparse.csr_array(X), Y), "dense"),
        ((np.zeros((4, 10_001)), Y), "limit is 10,000"),
        ((X, Y, [1, 1, -1, 1]), "negative.*row 2"),
        ((X, Y, np.zeros(4)), "zero"),
        ((X, Y, [1, 1]), r"shape \(4,\)"),
    ],
)
def test_bad_data_are_refused_and_leave_no_trace(arguments, message):
    estimator = Linear()
    with pytest.raises((ValueError, TypeError), match=message):
        training_data(estimator, *arguments)
    assert not vars(estimator)


def test_prediction_aligns_columns_by_name():
    estimator = Linear().fit(FRAME, Y)
    shuffled = FRAME.assign(note="text")[["b", "note", "a"]]
    np.testing.assert_array_equal(prediction_data(estimator, shuffled), X)
    with pytest.raises(ValueError, match=r"lacks.*\['a'\]"):
        prediction_data(estimator, FRAME[["b"]])


def test_an_arrow_table_is_matched_by_name():
    table = pa.table({"a": [1.0, 2.0, 4.0], "b": [3.0, 5.0, 6.0]})
    model, turned = BaseEstimator(), table.select(["b", "a"])
    X, *_, names = training_data(model, table, [1, 2, 3])
    assert names == ("a", "b")
    np.testing.assert_array_equal(prediction_data(model, turned), X)
    assert jaxsr.parse("a - b", names)(turned).tolist() == [-2, -3, -2]
