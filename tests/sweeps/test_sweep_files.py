import re
from pathlib import Path

import numpy as np
import pint
import pytest
from sweeping import TABLE, plan_of, write_table

from jaxsr.cli.config import model_arguments
from jaxsr.cli.sweep import read_plan
from jaxsr.experiments.sweeps.models import build
from jaxsr.experiments.sweeps.suite_cases import suite_cases

CONFIGS = Path(__file__).parents[2] / "configs"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed = 3", "Unknown key 'seed'. Did you mean 'seeds'?"),
        ("[gird]", "Did you mean 'grid'?"),
        ("time_limit = 3", "'time_limit' belongs under a line that says [model]"),
        ("[model]\nseeds = 3", "'seeds' belongs at the top of the file"),
        ("[grid]\nnoise = [0]", "'noise' belongs at the top of the file"),
        ("[model]\ntime_limt = 3", "Unknown key 'time_limt'. Did you mean 'time_limit'?"),
        ("[grid]\nmaxsize = [9]", "Did you mean 'max_size'?"),
        ("[grid]\nmax_size = 9", "max_size in [grid] must be a list"),
        ("[grid]\nmax_size = []", "max_size in [grid] is an empty list"),
        ("[grid]\nmax_size = [9, 9.0]", "lists 9 twice"),
        ("[grid]\nmax_size = [9, 0]", "With max_size=0: max_size must be a whole number"),
        ("[grid]\nrandom_state = [1, 2]", "put seeds at the top"),
        (
            "[grid]\nmax_size = [9]\n[variants.a]\nmax_size = 8",
            "both in [variants.a] and in [grid]",
        ),
        ("estimator = 'ffx'\n[grid]\noptions.hinge = [true]", "Did you mean 'hinges'?"),
        ("estimator = 'os.system'", "Unknown estimator 'os.system'"),
        ("estimator = ['ffx', 'implicit']", "either explicit or implicit"),
        ("suites = 'laws-tun'", "Did you mean 'laws-tune'?"),
        ("suites = 'srbench'", "--data"),
        ("only = 'tabel'", "Did you mean 'table'?"),
        ("seeds = 0", "seeds must be a whole number"),
        ("seeds = [1]\n[model]\nrandom_state = 2", "not both"),
        ("noise = '1%'", "noise must be a share"),
        ("noise = nan", "noise must be a share"),
        ("test_fraction = 25", "test_fraction must be a share from 0 to below 1"),
        ("test_fraction = 0.99", "too few to hold out"),
        ("target = 'z'", "'z'"),
        ("[model]\nconstraints.required = ['aa']", "On table, with symbolic: Unknown required"),
        ("[grid]\nguesses = [['a*b'], ['a*(']]", "On table, with guesses=[a*(]"),
        ("estimator = 'ffx'\nsigma = 'a'", "FFXRegressor takes no sigma"),
        ("known_units = true", "only the Feynman problems"),
        ("group = 'a'", "only for implicit sweeps"),
        ("seeds = 100_000\nnoise = [0, 1, 2]", "300,000 runs; the limit is 200,000"),
        (f"[grid]\na = {[*range(999)]}\nb = {[*range(999)]}", "998,001 settings; the limit"),
    ],
    ids=lambda value: value[:30],
)
def test_a_mistake_is_named(tmp_path, text, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        plan_of(TABLE + text, tmp_path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seeds = 2", "nothing to run"),
        ("data = 'tabel.csv'", "Did you mean 'table.csv'?"),
        ("data = 'laws'", 'write suites = ["laws"]'),
        ("data = [{file = 'table.csv', targt = 'a'}]", "Did you mean 'target'?"),
        ("data = ['table.csv', '*.csv']", "Two problems are called 'table.csv'"),
        ("suites = 'laws-tune'\ntest_fraction = 0.1", "applies to data files"),
    ],
)
def test_a_mistake_in_the_data_is_named(tmp_path, text, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        plan_of(text, tmp_path)


def test_runs_are_the_product_of_all_the_axes(tmp_path):
    text = """
        seeds = 2
        noise = [0, 0.1]
        estimator = "ffx"
        [model]
        options = {max_order = 3, hinges = false}
        [grid]
        options.hinges = [true, false]
        "options.rational" = [true]
        [variants.short]
        max_size = 9
        [variants.long]
        options.max_bases = 5
    """
    plan = plan_of(TABLE + text, tmp_path)
    assert len({run.id for run in plan.runs}) == 16
    assert plan.settings[0].label == "short, options.hinges=true, options.rational=true"
    models = [build(setting.estimator, setting.table) for setting in plan.settings]
    assert [(m.max_size, m.options.max_bases, m.options.hinges) for m in models] == [
        (9, 40, True),
        (9, 40, False),
        (None, 5, True),
        (None, 5, False),
    ]
    assert all(m.options.rational and m.options.max_order == 3 for m in models)


def test_an_id_follows_what_decides_the_result_and_nothing_else(tmp_path):
    def id_of(text, data=TABLE):
        return plan_of(data + text, tmp_path).runs[0].id

    write_table(tmp_path / "same.tsv.gz", sep="\t", float_format="%.17g")
    write_table(tmp_path / "other.csv", seed=1)
    usual = id_of("[model]\ntime_limit = 2")
    assert usual == id_of("[grid]\ntime_limit = [2.0, 3]\nmax_size = [40]")
    assert usual == id_of("[variants.a]\ntime_limit = 2", "data = 'same.*'\n")
    changes = ["seeds = [1]", "noise = 0.1", "test_fraction = 0.5", "max_train_rows = 9"]
    changes += ["target = 'a'", "exclude = 'a'", "estimator = 'ffx'"]
    others = [id_of(f"{change}\n[model]\ntime_limit = 2") for change in changes]
    others += [id_of("[model]\ntime_limit = 2", "data = 'other.csv'\n"), id_of("")]
    assert len({usual, *others}) == len(others) + 1


def test_rows_are_split_by_seed_and_only_training_gets_noise(tmp_path):
    table = write_table(tmp_path / "table.csv", rows=2000)
    draw = plan_of(TABLE, tmp_path).cases[0].draw
    clean, noisy, other = draw(0, 0).sample, draw(0, 0.1).sample, draw(1, 0).sample
    assert (len(clean.y), len(clean.y_test)) == (1500, 500)
    np.testing.assert_array_equal(np.sort(np.r_[clean.y, clean.y_test]), np.sort(table["y"]))
    np.testing.assert_array_equal(noisy.y_test, clean.y_test)
    assert np.std(noisy.y - clean.y) == pytest.approx(0.1 * np.mean(clean.y**2) ** 0.5, rel=0.1)
    assert set(other.y_test) != set(clean.y_test)


def test_files_of_one_name_are_told_apart(tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
        write_table(tmp_path / name / "t.csv")
    text = "data = ['*/t.csv', {file = 'table.csv', target = 'a', name = 'inverse'}]"
    cases = plan_of(text, tmp_path).cases
    assert [case.name for case in cases] == ["a/t.csv", "b/t.csv", "inverse"]
    assert cases[2].names == ("b", "y")


def test_feynman_units_are_spelt_for_pint(tmp_path):
    (tmp_path / "feynman.csv").write_text(
        "name,formula,variables,lows,highs,in_srbench\nlaw,y*V*n,y V n,1 1 1,2 2 2,1\n"
    )
    (tmp_path / "feynman_units.csv").write_text(
        "name,variable,role,m,s,kg,T,V\nlaw,V,input,0,0,0,0,1\nlaw,y,input,2,-2,1,0,-1\n"
        "law,n,input,0,0,0,0,0\nlaw,E,output,2,-2,1,0,0\n"
    )
    (case,) = suite_cases(["feynman"], {"data_folder": "."}, tmp_path, with_units=True)
    units = [*(case.units["X"][f"x{k}"] for k in range(3)), case.units["y"]]
    for unit, expected in zip(units, ["coulomb", "volt", "dimensionless", "joule"], strict=True):
        assert pint.Quantity(1, unit).m_as(expected) == pytest.approx(1)


def test_fit_takes_a_sweeps_model_and_flags_change_a_sweep(tmp_path):
    config = tmp_path / "sweep.toml"
    write_table(tmp_path / "table.csv")
    config.write_text(
        TABLE + "[model]\nmax_size = 9\nrandom_state = 4\n[grid]\ntime_limit = [1, 2]"
    )
    assert model_arguments(config) == {"max_size": 9, "random_state": 4}
    plan = read_plan(config, ["seeds=2", "model.method=gp", "model.time_limit=3"], None, None)
    assert plan.seeds == [4, 5]
    assert [s.table for s in plan.settings] == [{"max_size": 9, "method": "gp", "time_limit": 3}]


@pytest.mark.parametrize(
    "config", [CONFIGS / "paper.toml", *sorted(CONFIGS.glob("benchmarks/*"))], ids=lambda p: p.name
)
def test_the_benchmark_configs_are_valid(config, tmp_path, monkeypatch):
    from jaxsr.experiments import operon, suites

    monkeypatch.setattr(operon, "find_spec", lambda name: True)
    monkeypatch.setattr(suites, "random_problem", lambda seed: suites.load_laws("tune")[0])
    (tmp_path / "feynman.csv").write_text(
        "name,formula,variables,lows,highs,in_srbench\nlaw,x,x,1,2,1\n"
    )
    (tmp_path / "feynman_units.csv").write_text(
        "name,variable,role,m,s,kg,T,V\nlaw,x,input,1,0,0,0,0\nlaw,f,output,1,0,0,0,0\n"
    )
    (tmp_path / "strogatz.csv").write_text("name,formula,variables\n")
    changes = [f"data='{CONFIGS / 'moons.csv'}'"] if config.name == "tables.toml" else []
    plan = read_plan(config, changes, None, tmp_path)
    assert len({run.id for run in plan.runs}) == len(plan.runs) > 1
