"""Standard errors, intervals, plots and display of found models."""

import json
import pickle
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import scipy.optimize
from matplotlib.figure import Figure

import jaxsr
from jaxsr.estimators import storage
from jaxsr.estimators.job import Report
from jaxsr.estimators.validation import training_data
from jaxsr.expressions.expression import Expression, column_ranges
from jaxsr.expressions.front import Entry, Front

pytestmark = pytest.mark.filterwarnings("error")


def found(text, X, y, sample_weight=None, **options):
    """A model whose search ended with this formula."""
    model = jaxsr.FFXRegressor()
    X, y, weights, names = training_data(model, X, y, sample_weight)
    expression = Expression(jaxsr.parse(text, names).root, names, column_ranges(X))
    report = Report(len(y), 0, 0.0, 0.0, 0, "cpu", "budget")
    model._set_result(Front([Entry(expression, 1.0)], 0), report, X, y, weights, **options)
    return model


def noisy(rows, seed=0):
    generator = np.random.default_rng(seed)
    return generator.uniform(1, 5, (rows, 2)), generator.normal(size=rows)


X, NOISE = noisy(200)
y = 1.7 * X[:, 0] ** 2 - 0.6 * X[:, 1] + NOISE


def test_equal_constants_are_one_and_exact_ones_none():
    def law(X, a, b):
        return a * X[:, 0] ** 2 - b * X[:, 1] + np.sin(-b * X[:, 0]) / 2

    (a, b), covariance = scipy.optimize.curve_fit(law, X, y, [1.7, 0.6], ftol=1e-14)
    fit = found(f"{a}*x0**2 + -{b}*x1 + sin(-{b}*x0)/2", X, y).uncertainty_
    assert fit.formula == "c0*x0**2 - c1*x1 + sin(-c1*x0)/2"
    assert fit.constants == {"c0": a, "c1": b}
    np.testing.assert_allclose(fit.covariance, covariance, rtol=1e-4)


@pytest.mark.parametrize(
    ("truth", "noise", "assumed"),
    [
        ("2*x0**2", lambda y, e: y + e, "of one size"),
        ("2*x0**5", lambda y, e: y + e, "of one size"),
        ("2.001*x0**5", lambda y, e: y * (1 + 0.1 * e), "in proportion to y"),
    ],
)
def test_intervals_cover_new_rows_at_both_ends_of_the_range(truth, noise, assumed):
    law, (train, errors), (test, new_errors) = jaxsr.parse(truth), noisy(2000), noisy(8000, 1)
    model = found(truth, train, noise(law(train), errors))
    low, high = model.predict_interval(test, 0.9)
    is_inside = (low < (new := noise(law(test), new_errors))) & (new < high)
    for part in test[:, 0] < 2, test[:, 0] > 4:
        assert is_inside[part].mean() == pytest.approx(0.9, abs=0.03)
    assert assumed in model.uncertainty_.assumptions


def test_constants_off_the_optimum_are_that_much_less_certain():
    fit = found("2.5*x0", X, 2 * X[:, 0] + 0.01 * NOISE).uncertainty_
    assert fit.standard_errors["c0"] == pytest.approx(0.5, rel=0.01)


def test_sigma_and_weights_give_each_row_its_own_interval():
    known = found("2*x0", X, 2 * X[:, 0] + 3 * NOISE, sigma=np.full(200, 3.0))
    np.testing.assert_allclose(np.ptp(known.predict_interval(X[:1]), axis=0), 11.76, 1e-4)
    widths = np.ptp(known.predict_interval(X[:2], sigma=[1, 2]), axis=0)
    np.testing.assert_allclose(widths, [3.92, 7.84], rtol=1e-4)
    weighted = found("2*x0", X, 2 * X[:, 0] + NOISE * X[:, 1], 50 / X[:, 1] ** 2)
    widths = np.ptp(weighted.predict_interval(X[:2], sample_weight=[50, 2]), axis=0)
    np.testing.assert_allclose(widths, [3.92, 19.6], rtol=0.1)


def test_a_large_table_is_sampled():
    table, errors = noisy(1_000_000)
    fit = found("2.0*x0", table, 2 * table[:, 0] + errors).uncertainty_
    assert 8192 < fit.degrees_of_freedom < 900_000
    assert fit.noise == pytest.approx(1, rel=0.01)


@pytest.mark.parametrize("text", ["1.7*x0**2 + -0.6*x1", "x0", "1.5*x0 + 2.5*x0", "0.0"])
def test_they_survive_files_and_pickles_without_the_rows(text, tmp_path):
    table, errors = noisy(5000)
    model = found(text, table, table[:, 0] + errors)
    jaxsr.save(model, tmp_path / "model.json")
    assert max(len(pickle.dumps(model)), (tmp_path / "model.json").stat().st_size) < 4000
    for copy in jaxsr.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model)):
        assert repr(copy.uncertainty_) == repr(model.uncertainty_)
        np.testing.assert_allclose(copy.predict_interval(X), model.predict_interval(X), 1e-14)


def test_a_file_may_lack_them_but_not_have_wrong_ones():
    document = json.loads(json.dumps(storage.to_document(found("1.7*x0**2", X, y))))
    document["uncertainty"]["factor"] *= 2
    with pytest.raises(ValueError, match="does not suit"):
        storage.from_document(document)
    del document["uncertainty"]
    model = storage.from_document(document)
    with pytest.raises(ValueError, match="saved without"):
        model.predict_interval(X)
    assert len(model.plot_predictions(X, y, Figure().subplots()).lines) == 1


FRAME = pd.DataFrame(X, columns=["$\\oops$ <b>", "c0"])


def test_plots_of_one_column(tmp_path):
    model, figure = found("1.5*`$\\oops$ <b>`**2", FRAME, y), Figure()
    top, bottom = figure.subplots(2)
    model.plot_predictions(FRAME.iloc[:, ::-1], pd.Series(y, name="$\\bad$"), top)
    model.plot_residuals(FRAME, y, bottom)
    grid, curve = top.lines[0].get_data()
    np.testing.assert_allclose(curve, 1.5 * grid**2)
    np.testing.assert_allclose(top.collections[0].get_offsets(), np.c_[X[:, 0], y])
    np.testing.assert_allclose(bottom.collections[0].get_offsets()[:, 1], y - model.predict(FRAME))
    assert (top.get_xlabel(), top.get_ylabel()) == ("$\\oops$ <b>", "$\\bad$")
    figure.savefig(tmp_path / "labels_are_not_mathematics.png")


def test_several_columns_are_plotted_against_the_prediction():
    model = found("1.7*x0**2 - 0.6*x1", X, y)
    points = model.plot_predictions(X, y, Figure().subplots()).collections[0].get_offsets()
    np.testing.assert_allclose(points, np.c_[model.predict(X), y])
    with pytest.raises(ValueError, match="200 rows"):
        model.plot_residuals(X, y[1:])


def test_log_odds_are_plotted_as_chances():
    model = found("2.0*x0 - 6.0", X, 2 * X[:, 0] - 6 + 2 * NOISE > 0, loss="logistic")
    grid, curve = model.plot_predictions(X, y > 0, Figure().subplots()).lines[0].get_data()
    np.testing.assert_allclose(curve, 1 / (1 + np.exp(6 - 2 * grid)))


def test_notebooks_show_the_front_and_the_constants_as_text():
    model = found("1.5*`$\\oops$ <b>` + c0", FRAME, y)
    for page, formula in [
        (model._repr_mimebundle_()["text/html"], "1.5*`$\\oops$ <b>` + c0"),
        (model.uncertainty_._repr_html_(), "c1*`$\\oops$ <b>` + c0"),
    ]:
        assert formula in [c.text for c in ElementTree.fromstring(f"<p>{page}</p>").iter("code")]
    assert "SymbolicRegressor" in jaxsr.SymbolicRegressor()._repr_mimebundle_()["text/html"]
