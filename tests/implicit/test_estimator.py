"""The estimator's contract, its distances, plots and files, and the command."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy import cos, sin
from sklearn.utils.estimator_checks import check_estimator
from typer.testing import CliRunner

import jaxsr
from jaxsr import ImplicitRegressor
from jaxsr.cli.main import app
from jaxsr.implicit import dictionary

pytestmark = pytest.mark.usefixtures("sparse_only")


def frame(*columns):
    return pd.DataFrame(dict(zip("xyz", columns, strict=False)))


def test_scikit_learns_checks():
    # Without functions the dictionary is small, and these many fits are quick.
    check_estimator(ImplicitRegressor(operators=["add", "mul"], time_limit=1e-3), on_skip=None)


def test_distances_are_true_distances(fit, angles):
    model = fit([3 * cos(angles), sin(angles)])
    points = np.random.default_rng(0).uniform(-6, 6, (200, 2))
    dense = np.linspace(0, 2 * np.pi, 20_000)
    gaps = points[:, None] - np.column_stack([3 * cos(dense), sin(dense)])
    for scales, scaled in ((np.ones(2), False), (model.scales_, True)):
        nearest = np.linalg.norm(gaps / scales, axis=2).min(1)
        found = model.distance(frame(*points.T), scaled=scaled)
        np.testing.assert_allclose(found, nearest, rtol=0.01, atol=1e-3)
    np.testing.assert_allclose(model.scales_, [np.std(3 * cos(angles)), np.std(sin(angles))])


def test_distances_from_awkward_places(fit, angles):
    circle = fit([cos(angles), sin(angles)])
    found = circle.distance(frame([0.0, 1e6, 1.0], [0.0, 0.0, 0.0]), scaled=False)
    np.testing.assert_allclose(found, [1, 1e6 - 1, 0], atol=1e-3)
    line = fit([angles, angles, angles])
    assert line.distance(frame([1.0], [-1.0], [0.0]), scaled=False) == pytest.approx(2**0.5)


def test_the_front_offers_alternatives_with_true_losses(fit, angles):
    x, y = cos(angles / 5), sin(angles / 5)
    model = fit([x, y])
    assert model.front_.best == model.equations_[0]
    assert model.front_[0].size < model.front_.best.size
    for expression, loss in model.front_:
        values = expression(np.column_stack([x, y]))
        slopes = [
            (expression(np.column_stack([x, y]) + 1e-7 * step) - values) / 1e-7
            for step in np.diag(model.scales_)
        ]
        expected = np.minimum(np.abs(values) / np.hypot(*slopes), 0.4).mean()
        assert loss == pytest.approx(expected, rel=0.01, abs=1e-12)


@pytest.mark.parametrize(
    ("X", "options", "groups", "message"),
    [
        (np.eye(12), {}, None, "Too few points: with 12 columns.* at least 26"),
        (np.eye(2).repeat(50, 0), {}, None, "100 samples, of which 2 differ"),
        (np.eye(100, 40), {}, None, "40 columns.* at most 32"),
        (np.arange(9.0)[:, None], {}, None, "at least 2 columns"),
        (1e200 * np.vander(range(9), 2), {}, None, "Column 0 .* Rescale it"),
        ([[0, np.nan]] * 9, {}, None, "missing value"),
        (np.vander(range(9), 2), {}, [1, 2], "a label for each of the 9 rows"),
        (np.vander(range(9), 2), {}, [1.0] * 8 + [np.nan], "no label in row 8"),
        (np.vander(range(9), 2), {}, range(9), "Too few points"),
        (np.vander(range(9), 2), {"method": "thesis"}, [0] * 9, "no conserved quantities"),
        (np.vander(range(9), 2), {"method": "tesis"}, None, "Did you mean 'thesis'"),
        (np.vander(range(9), 2), {"thesis": jaxsr.ThesisOptions()}, None, "method='thesis'"),
    ],
)
def test_bad_input_is_named(X, options, groups, message):
    with pytest.raises(ValueError, match=message):
        ImplicitRegressor(**options).fit(X, groups=groups)


@pytest.mark.parametrize("kind", ["two equations", "conserved", "none"])
def test_saving_and_pickling(fit, angles, tmp_path, kind):
    groups = np.where(np.arange(len(angles)) % 2, "a", "b") if kind == "conserved" else None
    radius = 1 + (groups == "a")
    columns = [radius * cos(angles), radius * sin(angles), cos(angles)]
    columns = np.random.default_rng(0).normal(size=(3, 40)) if kind == "none" else columns
    model = fit(columns, groups)
    assert bool(model.equations_) == (kind != "none")
    jaxsr.save(model, tmp_path / "model.json")
    for copy in (jaxsr.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model))):
        assert (copy.text(), copy.fronts_, copy.front_) == (
            model.text(),
            model.fronts_,
            model.front_,
        )
        np.testing.assert_equal((copy.groups_, copy.levels_), (model.groups_, model.levels_))
        np.testing.assert_array_equal(copy.predict(frame(*columns)), model.predict(frame(*columns)))


def test_the_plotted_curve_is_the_zero_set(fit, angles):
    points = frame(cos(angles), sin(angles))
    ax = fit(points.T.values).plot(points, ax=Figure().add_subplot())
    curve = np.vstack(ax.collections[1].get_segments())
    np.testing.assert_allclose(np.hypot(*curve.T), 1, atol=1e-3)
    assert np.ptp(curve, axis=0).min() > 1.99
    assert ax.get_title() == "x**2 + y**2 - 1 = 0"


@pytest.mark.parametrize("is_curve", [False, True])
def test_plots_in_three_dimensions(fit, angles, is_curve):
    height = cos(angles) if is_curve else np.random.default_rng(1).uniform(size=len(angles))
    points = frame(cos(angles), sin(angles), height)
    model = fit(points.T.values)
    ax = model.plot(points, ax=Figure().add_subplot(projection="3d"))
    drawn = ax.collections[1]
    x, y, _ = drawn._offsets3d if is_curve else np.vstack(drawn._segments3d).T
    assert len(x) > 500
    np.testing.assert_allclose(np.hypot(x, y), 1, atol=1e-2)
    with pytest.raises(ValueError, match="axes of 3 dimensions"):
        model.plot(points, ax=Figure().add_subplot())


def test_the_command(angles, tmp_path):
    def run(*arguments):
        result = CliRunner().invoke(app, list(map(str, arguments)))
        assert result.exit_code == 0, result.output
        return result.stdout

    radius = 1 + np.arange(len(angles)) % 2
    table = frame(cos(angles), sin(angles)).assign(run=[f"r{r}" for r in radius], t=angles)
    table.assign(u=radius * table.x, v=radius * table.y).to_csv(
        file := tmp_path / "a.csv", index=False
    )
    summary = json.loads(run("implicit", file, "--columns", "x,y", "--json", "--out", tmp_path))
    assert (summary["equations"], summary["rows"]) == (["x**2 + y**2 - 1"], len(angles))
    assert summary["loss"] < 1e-12
    assert [entry["formula"] for entry in summary["front"] if entry["chosen"]] == summary[
        "equations"
    ]
    assert np.loadtxt(run("predict", tmp_path, file).splitlines()[1:]).max() < 1e-12
    printed = run("implicit", file, "--columns", "u,v", "--group", "run")
    assert printed.endswith("\nu**2 + v**2 = const\n")


def test_a_short_time_limit_bounds_the_first_dictionary(monkeypatch):
    sizes, evaluate = [], dictionary.evaluate
    monkeypatch.setattr(
        dictionary,
        "evaluate",
        lambda terms, *rest: sizes.append(len(terms)) or evaluate(terms, *rest),
    )
    X = np.random.default_rng(0).normal(size=(300, 20))
    X[:, 3] = X[:, 7] - 2 * X[:, 11]
    model = ImplicitRegressor(time_limit=1e-3).fit(X)
    assert model.equations_[0].used_names == ("x3", "x7", "x11")
    assert max(sizes) == 20 and model.report_.stopped == "time"
