"""Real fits, and what their records hold."""

import json

import numpy as np
import pytest
from sklearn.metrics import r2_score
from sweeping import TABLE, plan_of, results, sweep, write_table

import jaxsr
from jaxsr.experiments import load_suite
from jaxsr.experiments.reports.report import write_report
from jaxsr.experiments.sweeps.execution import execute

FFX = "estimator = 'ffx'\n"


def test_a_record_is_a_model_file_that_says_how_it_was_made(tmp_path):
    (run,) = sweep(TABLE + FFX + "noise = 0.02\nseeds = [7]", tmp_path, execute)
    path, row = tmp_path / f"out/runs/{run.id}.json", results(tmp_path).iloc[0]
    model, record = jaxsr.load(path), json.loads(path.read_text())["run"]
    sample = run.case.draw(7, 0.02).sample
    r2 = r2_score(sample.y_test, model.best_(sample.X_test))
    assert row["test_r2"] == pytest.approx(r2) and r2 > 0.99
    assert row["test_error"] == pytest.approx((1 - r2) ** 0.5)
    assert (row["problem"], row["seed"], row["rows"]) == ("table", 7, 30)
    assert row["formula"] == str(model.best_) and model.best_.names == ("a", "b")
    assert record["settings"] == model.get_params() and record["data"]["hash"]
    assert record["environment"]["versions"]["numpy"] == np.__version__
    assert record["history"]["test_error"][-1] == pytest.approx(row["test_error"])
    assert record["front"]["size"] == [entry.size for entry in model.front_]


def test_rows_of_weight_zero_are_neither_fitted_nor_tested(tmp_path):
    table = write_table(tmp_path / "table.csv").assign(w=1.0)
    table.loc[::2, ["y", "w"]] = [1e3, 0]
    table.to_csv(tmp_path / "table.csv", index=False)
    sweep(TABLE + FFX + "weights = 'w'", tmp_path, execute)
    assert results(tmp_path)["test_error"][0] < 1e-9


def test_log_odds_are_judged_as_probabilities(tmp_path, monkeypatch):
    table = write_table(tmp_path / "table.csv")
    table.assign(y=1 / (1 + np.exp(table["b"] - table["a"]))).to_csv(tmp_path / "table.csv")
    monkeypatch.setattr(jaxsr.SymbolicRegressor, "fit", lambda *_, **__: None)
    trial = plan_of(TABLE, tmp_path).cases[0].draw(0, 0.0)
    trial.fit(jaxsr.SymbolicRegressor(loss="logistic"), None)
    assert trial.error(jaxsr.parse("a - b")) < 1e-12


def test_a_failure_is_recorded_and_tried_again(tmp_path, monkeypatch):
    text = TABLE + FFX + "[grid]\nmax_size = [9, 11]"
    fit = jaxsr.FFXRegressor.fit

    def fragile(self, *arguments, **options):
        return 1 / 0 if self.max_size == 9 else fit(self, *arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(jaxsr.FFXRegressor, "fit", fragile)
        sweep(text, tmp_path, execute)
    assert results(tmp_path)["status"].tolist() == ["failed", "finished"]
    assert results(tmp_path)["error"][0] == "ZeroDivisionError: division by zero"
    assert len(sweep(text, tmp_path, execute)) == 1
    assert set(results(tmp_path)["status"]) == {"finished"}


def test_a_law_is_judged_by_both_rules_under_its_own_names(tmp_path):
    text = "suites = 'laws-tune'\nonly = 'avrami'\nsrbench_rule = true"
    trial = plan_of(text, tmp_path).cases[0].draw(0, 0.0)

    def judged(formula):
        model = jaxsr.FFXRegressor()
        model.front_ = jaxsr.Front([(jaxsr.parse(formula), 0.0)], chosen=0)
        return trial.judge(model)

    right, shifted = judged("1 - exp(-0.0021*x0**2.6)"), judged("1.01 - exp(-0.0021*x0**2.6)")
    assert right["recovered"] and right["srbench"] and right["test_error"] < 1e-14
    assert jaxsr.parse(right["formula"]).used_names == trial.names
    assert shifted["srbench"] and shifted["why_not_recovered"] == "imprecise constants"
    assert shifted["test_rmse"] == pytest.approx(0.01)
    assert judged("log(-x0)")["test_error"] == np.inf


def test_held_out_problems_show_only_their_verdicts(tmp_path):
    name = plan_of("suites = 'laws-held-out'", tmp_path).cases[0].name
    sweep(f"suites = 'laws'\nonly = '{name}'\n{FFX}", tmp_path, execute)
    write_report(tmp_path / "out", print)
    assert "recovered" in results(tmp_path) and not {"formula", "truth"} & {*results(tmp_path)}
    law = load_suite("laws-held-out")[0]
    shown = "".join(path.read_text() for path in (tmp_path / "out").glob("[!.]*.*"))
    is_hidden = not any(secret in shown for secret in (law.name, law.formula, "<math"))
    assert is_hidden


def test_implicit_runs_are_judged_on_sets_and_on_files(tmp_path):
    angles = np.random.default_rng(0).uniform(0, 7, 200)
    points = np.c_[2 * np.cos(angles), np.sin(angles)]
    np.savetxt(tmp_path / "oval.csv", points, delimiter=",", header="u,v", comments="")
    sweep("data = 'oval.csv'\nsuites = 'implicit'\nonly = ['oval', 'circle']", tmp_path, execute)
    oval, circle = results(tmp_path).to_dict("records")
    assert circle["recovered"] and oval["equations"] == 1 and oval["test_error"] < 1e-8
    assert np.abs(jaxsr.parse(oval["formula"], ["u", "v"])(points)).max() < 1e-8
    page = write_report(tmp_path / "out", print, metric="validation")[0]
    assert page.read_text().count("<mo>=</mo><mn>0</mn>") == 3
