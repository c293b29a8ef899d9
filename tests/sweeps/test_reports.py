import base64
import itertools
import re
import xml.etree.ElementTree as ElementTree
from html.entities import html5

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest, mannwhitneyu
from sweeping import TABLE, pretend, sweep, write_table

import jaxsr
from jaxsr.experiments.reports.comparisons import compare, wins
from jaxsr.experiments.reports.mathml import to_mathml
from jaxsr.experiments.reports.report import write_report
from jaxsr.experiments.reports.summaries import runs_frame, summarise, wilson
from jaxsr.experiments.sweeps.execution import failure


def frame(samples, **more):
    """From {(problem, setting): errors}. None is a failed run."""
    return runs_frame(
        [
            {"suite": "s", "noise": 0, "problem": problem, "setting": setting}
            | (
                {"status": "failed"}
                if e is None
                else {"status": "finished", "test_error": e} | more
            )
            for (problem, setting), errors in samples.items()
            for e in errors
        ]
    )


@pytest.mark.parametrize(("count", "runs"), [(0, 5), (5, 5), (1, 3), (121, 130)])
def test_intervals_are_wilsons(count, runs):
    expected = binomtest(count, runs).proportion_ci(method="wilson")
    assert wilson(count, runs) == pytest.approx(tuple(expected), abs=1e-12)


def test_a_failed_run_is_a_miss_and_the_worst_error():
    runs = frame({("p", "a"): [0.1, 0.3, None, None, np.inf], ("p", "b"): [1e-15]}, recovered=True)
    a, b = summarise(runs, ["setting"]).to_dict("records")
    assert (a["runs"], a["failed"], a["recovered"], a["recovered_rate"]) == (5, 2, 3, 0.6)
    assert (a["lower_quartile_test_error"], a["median_test_error"]) == (0.3, np.inf)
    assert b["median_test_error"] == 0


def test_rank_tests_agree_with_one_scipy_call_each():
    rng = np.random.default_rng(0)
    samples = {
        (problem, setting): rng.lognormal(shift, 1, size).round(digits) + 1
        for problem, digits in [("smooth", 12), ("tied", 0)]
        for setting, shift, size in [("a", 0, 6), ("b", 1, 6), ("c", 3, 15), ("d", 0, 15)]
    }
    found = compare(frame(samples | {("smooth", "single"): [1.0]}))
    assert found.count == len(found.tests) == 2 * 4 * 3 and found.threshold == 0.05 / 24
    for test in found.tests.itertuples():
        x, y = samples[test.problem, test.better], samples[test.problem, test.worse]
        p = mannwhitneyu(x, y, alternative="less").pvalue
        assert test.p == pytest.approx(p) and test.significant == (p < 0.05 / 24)
        assert test.u == sum((a < b) + (a == b) / 2 for a, b in itertools.product(x, y))
    best = wins(found.tests).iloc[0]
    assert (best["worse"], best["wins"], best["problems"]) == ("c", 2, "smooth; tied")


def test_rounding_errors_tie_and_few_runs_prove_nothing():
    exact = compare(frame({("p", "a"): np.arange(9) * 1e-17, ("p", "b"): [1e-14] * 9}))
    assert exact.tests["p"].tolist() == [1, 1]
    few = compare(frame({("p", "a"): [0.0] * 3, ("p", "b"): [None] * 3}))
    assert few.tests["p"].min() == pytest.approx(1 / 20) and not few.has_power


def spoken(element):
    """MathML back as Python, with the grouping that a reader would see."""
    parts = [spoken(child) for child in element]
    forms = {"mfrac": "(({})/({}))", "msup": "({})**({})", "msqrt": "sqrt({})", "msub": "{}{}"}
    if element.tag in forms:
        return forms[element.tag].format(*parts)
    if element.tag == "mspace":
        return "*"
    signs = {html5["minus;"]: "-", html5["sdot;"]: "*", html5["pi;"]: "pi"}
    return signs.get(element.text, element.text or "".join(parts))


@pytest.mark.parametrize(
    "text",
    [
        "x0 - (x1 - 2.5)*-x0",
        "-(x0 + x1)/sqrt(x0) - -1.5e-07*x1**-2",
        "(-2.0)**2*max(x0, pi*x1) + (x0*x1)**(3/2)*exp(-x0)",
        "x0 - (x1 + 2e+30)*3.0 - (x0 - x1)",
    ],
)
def test_a_typeset_formula_keeps_its_value(text):
    formula = jaxsr.parse(text, ["x0", "x1"])
    markup = re.sub(r"&(\w+;)", lambda m: html5[m[1]], to_mathml(formula.root, formula.names))
    again = jaxsr.parse(spoken(ElementTree.fromstring(markup)), formula.names)
    X = np.random.default_rng(0).uniform(1, 2, (5, 2))
    np.testing.assert_allclose(again(X), formula(X), rtol=1e-12)


def test_the_page_is_self_contained_and_users_text_stays_text(tmp_path):
    write_table(tmp_path / "table.csv", names=["<b>", "=1+1", "y"])
    text = (
        "data = [{file = 'table.csv', name = '=cmd|<i>'}]\nseeds = 6\n"
        "[variants.'<script>$x^$']\nmax_size = 1\n[variants.'@other']\nmax_size = 2"
    )

    def work(task):
        if (task.seed, task.table["max_size"]) == (5, 2):
            return failure("<u>broke</u>")
        run = pretend(task)["run"] | {"rounded": ["`<b>`*`=1+1`"], "warnings": ["<s>"]}
        curve = {"seconds": [0.1, 0.5], "size": [1, 3], "test_error": [None, 0.1]}
        return {"run": run | {"history": curve, "front": curve}}

    sweep(text, tmp_path, work)
    page = write_report(tmp_path / "out", pytest.fail)[0].read_text()
    assert not re.search(r"<(b|i|u|s|script|link)\b|(src|href)=\"(?!#|data:)", page)
    assert "<mtext>&lt;b&gt;</mtext>" in page and "1 failed" in page
    image = base64.b64decode(re.search(r'base64,(.*?)"', page)[1])
    assert "<script>$x^$" in "".join(ElementTree.fromstring(image).itertext())
    (win,) = pd.read_csv(tmp_path / "out/wins.csv").to_dict("records")
    assert (win["worse"], win["wins"], win["problems"]) == ("'@other", 1, "'=cmd|<i>")


def test_a_report_needs_runs_and_copes_when_all_failed(tmp_path):
    with pytest.raises(ValueError, match="not the --out folder"):
        write_report(tmp_path, print)
    sweep(TABLE + "seeds = 2", tmp_path, lambda _: failure("broke"))
    assert "2 runs: broke" in write_report(tmp_path / "out", print)[0].read_text()
    with pytest.raises(ValueError, match="Did you mean 'seconds'"):
        write_report(tmp_path / "out", print, metric="second")
