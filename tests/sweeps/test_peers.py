import runpy
from argparse import Namespace
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from sweeping import TABLE, sweep, write_table

from jaxsr.experiments.linear import Linear
from jaxsr.experiments.reports.peers import read_tools

SCRIPTS = Path(__file__).parents[2] / "scripts"


def script(name):
    return runpy.run_path(str(SCRIPTS / f"{name}.py"))["main"]


def folder_of(parent, name, text, **columns):
    """A sweep whose runs report, in each column, the value listed for their seed."""

    def work(task):
        results = {key: values[task.seed] for key, values in columns.items()}
        known = {key: value for key, value in results.items() if value is not None}
        return {"run": {"results": {"status": "finished", "seconds": 10.0} | known}}

    (parent / name).mkdir()
    sweep(text, parent / name, work)
    return parent / name / "out"


def test_the_linear_peer_is_least_squares_whatever_the_scales():
    rng = np.random.default_rng(0)
    X, scales = rng.normal(size=(50, 3)), np.array([1e-12, 1.0, 1e9])
    y = X @ [1, 2, 3] + 4 + rng.normal(size=50)
    design = np.c_[X, np.ones(50)]
    expected = design @ np.linalg.lstsq(design, y)[0]
    np.testing.assert_allclose(Linear().fit(X * scales, y).predict(X * scales), expected)


def test_tables_are_summarised_over_the_splits_that_all_tools_have(tmp_path, capsys):
    make = partial(folder_of, tmp_path)
    ours = make("a", TABLE + "seeds = 4", test_r2=[0.9, 0.5, 0.8, 0.0], size=[5, 7, 9, 99])
    linear = make("b", TABLE + "seeds = 3\nestimator = 'linear'", test_r2=[0.7] * 3, size=[14] * 3)
    script("tables")([ours, linear])
    printed = capsys.readouterr()
    assert "Leaving out 1 runs" in printed.err
    assert "jaxsr: median test R² 0.8000, median size 7," in printed.out
    assert "1 wins, 0 ties within 0.001, 0 losses" in printed.out and "sizes 0.50" in printed.out
    assert "-0.1000 on table; in one split 0.2000, on table with seed 1" in printed.out


def test_sweeps_of_other_rows_or_of_one_tool_twice_are_refused(tmp_path):
    write_table(tmp_path / "table.csv", seed=1)
    first = folder_of(tmp_path, "a", TABLE)
    other = folder_of(tmp_path, "b", "data = '../table.csv'\nestimator = 'linear'")
    with pytest.raises(ValueError, match="differ in the rows"):
        read_tools([first, other], print)
    with pytest.raises(ValueError, match="run twice"):
        read_tools([first, first], print)


def test_times_are_compared_where_both_recover(tmp_path, capsys):
    pytest.importorskip("pyoperon")
    text = "suites = 'polynomials'\nonly = 'v3-o4-b2-0'\nseeds = 4\n"
    folders = [
        folder_of(tmp_path, tool, f"{text}estimator = '{tool}'", **columns)
        for tool, times in {"symbolic": [1, 1, 2, 3], "operon": [2, 10, 8, None]}.items()
        for columns in [{"recovered": [t is not None for t in times], "recovered_seconds": times}]
    ]
    script("recovery_time")(Namespace(folders=folders, plot=tmp_path / "plot.svg", rule=None))
    printed = capsys.readouterr().out
    assert "jaxsr 4, Operon 3 of 4; both 3" in printed and "median ratio of 0.250" in printed
    assert "Operon" in ElementTree.parse(tmp_path / "plot.svg").getroot().itertext()
    with pytest.raises(ValueError, match="not judged"):
        script("recovery_time")(Namespace(folders=folders, plot=None, rule="srbench"))
