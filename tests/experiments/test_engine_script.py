import importlib
from pathlib import Path

import numpy as np
import pytest

from jaxsr.engine.selection import choose_engine
from jaxsr.trees.operators import OPERATORS, resolve_operators


def test_the_timed_evaluation_computes_every_tree(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "scripts")
    script = importlib.import_module("engine")
    monkeypatch.setattr(script, "best_seconds", lambda run: len(run()))
    X = np.random.default_rng(0).uniform(1, 3, (script.COLUMNS, 128)).astype(np.float32)
    formulas = script.make_formulas(128, X)
    engine = choose_engine(resolve_operators(script.BINARY + script.UNARY))
    *shares_run, values = script.time_jaxsr(engine, formulas, X, threads=2)

    expected = [
        script.fold(
            formula,
            lambda token: X[token] if isinstance(token, int) else np.full(128, token),
            lambda name, *arguments: OPERATORS[name].apply(np, *arguments),
        )
        for formula in formulas
    ]
    assert shares_run == [2, 2]
    assert np.isclose(values, expected, rtol=1e-3, atol=1e-4).mean() > 0.98


def test_the_gpu_script_measures_nothing_without_a_gpu(monkeypatch, capsys):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "scripts")
    script = importlib.import_module("gpu")
    monkeypatch.setattr(script, "accelerators", lambda: ("cpu", 1))
    with pytest.raises(SystemExit, match="2"):
        script.main(["anywhere", "--only", "engine"])
    output = capsys.readouterr()
    assert "no GPU" in output.err and not output.out
