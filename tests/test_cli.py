import csv
import io
import json
import os
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from rich.console import Console
from typer.testing import CliRunner

import jaxsr
from jaxsr.cli.main import app
from jaxsr.cli.progress import watching
from jaxsr.expressions.front import Entry

ROOT = Path(__file__).parents[1]
MODEL = ROOT / "tests" / "data" / "model_version_1.json"
FORMULA = "2.5*`speed (m/s)`*t**2"


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    """A scratch folder with a table, and no change to this process's JAX settings."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("jaxsr.cli.fit.cache_compiled_code", lambda: None)
    Path("table.csv").write_text("run,speed (m/s),t,y\nfirst,1,2,10\nsecond,2,3,45\nthird,4,1,10\n")


@pytest.fixture
def fits(monkeypatch):
    """Stands in for an interrupted search, and records what it was given."""
    calls, saved = [], jaxsr.load(MODEL)

    def fit(self, X, y, callback, **extras):
        columns = dict(zip(X.columns, X.values.T.tolist(), strict=True))
        calls.append((self.get_params() | extras, columns, y.tolist()))
        callback(saved.front_, saved.report_)
        vars(self).update({name: value for name, value in vars(saved).items() if name[-1] == "_"})
        self.report_ = saved.report_._replace(stopped="interrupted")
        return self

    monkeypatch.setattr(jaxsr.SymbolicRegressor, "fit", fit)
    return calls


def test_a_real_fit_then_predict():
    X = np.random.default_rng(0).uniform(1, 3, (100, 2))
    y = 2.5 * X[:, 0] / X[:, 1]
    np.savetxt("law.csv", np.c_[X, y], delimiter=",", header="a,b c,y", comments="")
    result = json.loads(run("fit", "law.csv", "--json", "--out", "result").stdout)
    assert (result["rows"], result["stopped"]) == (100, "exact")
    np.testing.assert_allclose(jaxsr.parse(result["formula"], ["a", "b c"])(X), y, rtol=1e-9)
    predictions = run("predict", "result", "law.csv").stdout.split()[1:]
    np.testing.assert_allclose(np.array(predictions, float), y, rtol=1e-9)


def test_fit_says_what_it_read_and_prints_the_front(fits):
    result = run("fit", "table.csv")
    [(parameters, X, y)] = fits
    assert (X, y) == ({"speed (m/s)": [1, 2, 4], "t": [2, 3, 1]}, [10, 45, 10])
    assert parameters["random_state"] == 0
    for words in "Read 3 rows", "'run' (text)", "Interrupted after 1.5 s", "another 4.0 s":
        assert words in result.stderr
    lines = result.stdout.splitlines()
    assert (lines[2].split()[:3], lines[-1]) == (["*", "7", "0.25"], f"y = {FORMULA}")
    assert result.exit_code == 0


def test_json_is_alone_on_stdout(fits):
    result = json.loads(run("fit", "table.csv", "--json").stdout)
    assert (result["formula"], result["loss"], result["rows"]) == (FORMULA, 0.25, 50)
    assert [entry["chosen"] for entry in result["front"]] == [False, True, False]


@pytest.mark.parametrize(
    ("flags", "X", "y"),
    [
        (["--target", "t", "--exclude", "y"], {"speed (m/s)": [1, 2, 4]}, [2, 3, 1]),
        (["--exclude", "y,run"], {"speed (m/s)": [1, 2, 4]}, [2, 3, 1]),
        (["--columns", "t"], {"t": [2, 3, 1]}, [10, 45, 10]),
        (["--columns", "t", "--drop-lines", "3"], {"t": [2, 1]}, [10, 10]),
        (["--names", "a,b,c,d", "--missing", "45"], {"b": [1, 4], "c": [2, 1]}, [10, 10]),
    ],
)
def test_columns_and_rows_can_be_chosen(fits, flags, X, y):
    run("fit", "table.csv", *flags)
    assert fits[0][1:] == (X, y)


def test_flags_reach_the_estimator(fits):
    Path("table.csv").write_text("x,y,w,error\n1,2,3,0.5\n4,5,6,0.25\n")
    flags = "--weights w --sigma error --operators add,mul --max-size 9 --checkpoint saved"
    flags += " --loss huber"
    run("fit", "table.csv", *flags.split())
    [(given, X, y)] = fits
    assert (X, y) == ({"x": [1, 4]}, [2, 5])
    assert (given["sample_weight"].tolist(), given["sigma"].tolist()) == ([3, 6], [0.5, 0.25])
    assert (list(given["operators"]), given["max_size"]) == (["add", "mul"], 9)
    assert (given["checkpoint"], given["loss"]) == (Path("saved"), "huber")


def test_standard_input_may_be_in_any_encoding(fits):
    data = "Длина;y\n1,5;2\n3;4\n".encode("cp1251")
    result = CliRunner().invoke(app, ["fit", "-", "--encoding", "cp1251"], input=data)
    assert fits[0][1:] == ({"Длина": [1.5, 3]}, [2, 4])
    assert "Read 2 rows from standard input" in result.stderr


def test_warnings_are_plain_notes(fits, monkeypatch):
    fit = jaxsr.SymbolicRegressor.fit

    def warn_and_fit(*arguments, **keywords):
        warnings.warn("Few rows.\nTake care.", stacklevel=1)
        fit(*arguments, **keywords)

    monkeypatch.setattr(jaxsr.SymbolicRegressor, "fit", warn_and_fit)
    assert "Warning: Few rows. Take care." in run("fit", "table.csv").stderr.splitlines()


def test_flags_override_the_example_config(fits):
    configs = ROOT / "configs"
    run("fit", configs / "moons.csv", "--config", configs / "fit.toml", "--time-limit", 2)
    assert (fits[0][0]["time_limit"], fits[0][0]["max_size"]) == (2, 20)


def test_out_keeps_earlier_results_and_is_safe_for_spreadsheets(fits):
    Path("out").mkdir()
    Path("out/model.json").write_text("earlier")
    assert "model.1.json" in run("fit", "table.csv", "--out", "out").stderr
    assert Path("out/model.1.json").read_text() == "earlier"
    assert str(jaxsr.load("out/model.json").best_) == FORMULA
    rows = list(csv.DictReader(Path("out/front.csv").read_text().splitlines()))
    assert [row["formula"] for row in rows[:2]] == ["(-1.5)", FORMULA]


@pytest.mark.parametrize(
    ("arguments", "content", "message"),
    [
        ("absent.csv", "", "absent.csv: No such file"),
        ("table.csv --target yy", "", "Did you mean 'y'"),
        ("table.csv --target run", "", "holds no numbers"),
        ("table.csv --columns t --exclude t", "", "named twice"),
        ("table.csv --operators add,sine", "", "sine"),
        ("table.csv --encoding klingon", "", "Unknown encoding"),
        ("table.csv --time-limit -1", "", "time_limit"),
        ("table.csv --method magic", "", "magic"),
        ("table.csv --out given", "", "Cannot write"),
        ("given", "a,y\n1,2\nx,4\n", "given: Line 3 has 'x' in column 'a'"),
        ("given", "y\n1\n2\n", "besides the target"),
        ("given", "a,y\n1,2\n", "at least 2 rows"),
        ("table.csv --config given", "[model]\nmaxsize = 9", "Did you mean 'max_size'"),
        ("table.csv --config given", "[model]\nseed = 9", "Did you mean 'random_state'"),
        ("table.csv --config given", "[model]\nmax_size = 'big'", "max_size"),
        ("table.csv --config given", "max_size = 9", "[model]"),
        ("table.csv --config given", "[model", "not valid TOML"),
    ],
)
def test_mistakes_get_one_line_before_any_search(fits, arguments, content, message):
    Path("given").write_text(content)
    result = run("fit", *arguments.split())
    last = result.stderr.splitlines()[-1]
    assert last.startswith("Error: ") and message in last
    assert (result.exit_code, result.stdout, fits) == (1, "", [])


def test_names_cannot_control_the_terminal():
    screen = io.StringIO()
    front = jaxsr.Front([Entry(jaxsr.parse("`[/red]\x1b[2J`"), 1.0)], chosen=0)
    with watching(Console(file=screen, force_terminal=True, _environ={})) as watcher:
        watcher(front, jaxsr.load(MODEL).report_)
    assert r"`[/red]\x1b[2J`" in screen.getvalue()
    assert "\x1b[2J" not in screen.getvalue()


@pytest.mark.parametrize("text", ["t;note;speed (m/s)\n3;;2\n0,5;?;4\n", "2,3\n4,0.5\n"])
def test_predict_finds_its_columns(text):
    Path("new.csv").write_text(text)
    assert run("predict", MODEL, "new.csv").stdout == "prediction\n45.0\n2.5\n"


def test_odd_names_stay_plain_text_from_table_to_prediction(fits, monkeypatch):
    names = ["E", "N", "lambda", "speed (m/s)", "a_%", "<b>", "=1+1", "@a", "-b", "a, b"]
    rows = [names, range(1, 11), [2, 9, 4, 7, 1, 3, 8, 5, 6, 1]]
    table = [[*row, end] for row, end in zip(rows, ["+y", 1, 2], strict=True)]
    for name, order in ("odd.csv", 1), ("reversed.csv", -1):
        with open(name, "w", newline="") as file:
            csv.writer(file).writerows(row[::order] for row in table)
    formula = jaxsr.parse(" + ".join(f"{k}*`{n}`" for k, n in enumerate(names, 2)), names)
    entries = [Entry(jaxsr.parse(text, names), 1.0) for text in ("`=1+1`", "-`@a`")]
    fit = jaxsr.SymbolicRegressor.fit

    def fit_formula(self, *arguments, **keywords):
        fit(self, *arguments, **keywords)
        self.front_ = jaxsr.Front([*entries, Entry(formula, 0.5)], chosen=2)

    monkeypatch.setattr(jaxsr.SymbolicRegressor, "fit", fit_formula)
    result = json.loads(run("fit", "odd.csv", "--json", "--out", "out").stdout)
    assert (result["columns"], result["target"]) == (names, "+y")
    saved = [
        row["formula"] for row in csv.DictReader(io.StringIO(Path("out/front.csv").read_text()))
    ]
    assert saved == ["`=1+1`", "(-`@a`)", str(formula)]
    predictions = run("predict", "out", "reversed.csv").stdout.split()[1:]
    assert list(map(float, predictions)) == (np.array(rows[1:]) @ np.arange(2, 12)).tolist()


def test_predict_keeps_a_line_for_a_row_with_a_missing_input():
    Path("new.csv").write_text("t,speed (m/s),other\n3,2,oops\nNA,1,1\n1,4,2\n")
    result = run("predict", MODEL, "new.csv")
    assert result.stdout == "prediction\n45.0\nnan\n10.0\n"
    assert "an input is missing on 1 row, first on line 3" in result.stderr


def test_predict_gives_distances_from_an_implicit_equation():
    angles = np.random.default_rng(0).uniform(0, 2 * np.pi, 200)
    points = pd.DataFrame({"u": 2 * np.cos(angles), "v": 2 * np.sin(angles)})
    model = jaxsr.ImplicitRegressor(random_state=0).fit(points)
    jaxsr.save(model, "circle.json")
    Path("new.csv").write_text("v,u\n0,2\n0,2.5\nNA,1\n")
    header, *distances = run("predict", "circle.json", "new.csv").stdout.split()
    assert header == "distance"
    expected = [0, 0.5 / points["u"].std(ddof=0), np.nan]
    np.testing.assert_allclose(np.array(distances, float), expected, rtol=0.02, atol=1e-9)


def test_predict_names_missing_columns_and_undefined_rows():
    Path("new.csv").write_text("t\n4\n-1\n")
    assert "No column is named 'speed (m/s)'" in run("predict", MODEL, "new.csv").stderr
    jaxsr.save(jaxsr.parse("sqrt(t)"), "root.json")
    result = run("predict", "root.json", "new.csv")
    assert result.stdout == "prediction\n2.0\nnan\n" and "line 3" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [(["--help"], {"jax", "numpy"}), (["predict", MODEL, "table.csv"], {"sklearn", "sympy"})],
)
def test_quick_commands_import_little(arguments, unwanted):
    command = [sys.executable, "-X", "importtime", "-m", "jaxsr", *arguments]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert not {line.split("|")[-1].strip() for line in imports.splitlines()} & unwanted


@pytest.mark.skipif(sys.platform != "linux", reason="sets the cache folder as Linux does")
def test_compiled_code_is_cached_for_later_processes(tmp_path):
    code = (
        "import jax, jaxsr.cli.fit; jaxsr.cli.fit.cache_compiled_code(); jax.jit(lambda x: -x)(1.0)"
    )
    environment = {k: v for k, v in os.environ.items() if k != "JAX_COMPILATION_CACHE_DIR"}
    environment["XDG_CACHE_HOME"] = str(tmp_path)
    subprocess.run([sys.executable, "-c", code], env=environment, check=True)
    assert any((tmp_path / "jaxsr" / "compiled").iterdir())
