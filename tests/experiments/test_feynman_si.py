import numpy as np
import pytest

from jaxsr import parse
from jaxsr.experiments import Input, Problem, judge_form, load_suite
from jaxsr.experiments.decimals import count_decimals

QUANTITIES = {
    "T": "Temperature,0,0,0,1,0",
    "kb": "Boltzmann constant,2,-2,1,-1,0",
    "h": "Angular momentum,2,-1,1,0,0",
    "f": "Frequency,0,-1,0,0,0",
    "m": "Mass,0,0,1,0,0",
    "theta": "Dimensionless,0,0,0,0,0",
    **dict.fromkeys(["c", "v"], "Velocity,1,-1,0,0,0"),
    **dict.fromkeys(["x", "d"], "Length,1,0,0,0,0"),
}
LAWS = {
    "boltzmann": ("x*exp(-h*f/(2*pi*kb*T))", "x h f kb T", "1 1 1 1 1", "2 2 2 2 2"),
    "fast": ("(c + v)*cos(theta)/sqrt(1 - v**2/c**2)", "c v theta", "3 1 1", "9 2 5"),
    "cutoff": ("sqrt(1/d**2 - m**2*c**2/h**2)", "d m c h", "1 1 1 8", "2 2 2 9"),
    "pair": ("h/(4*pi)*(x + d)", "h x d", "1 1 1", "2 2 2"),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("feynman")
    laws = [",".join([name, *law, "1"]) for name, law in LAWS.items()]
    units = [f"{n},{v},input,{QUANTITIES[v]}" for n, law in LAWS.items() for v in law[1].split()]
    (folder / "feynman.csv").write_text(
        "\n".join(["name,formula,variables,lows,highs,in_srbench", *laws])
    )
    (folder / "feynman_units.csv").write_text(
        "\n".join(["name,variable,role,quantity,m,s,kg,T,V", *units])
    )
    return folder


@pytest.fixture(scope="module")
def laws(folder):
    return {law.name.removesuffix("_si"): law for law in load_suite("feynman-si", folder)}


def columns(law):
    X, y, *_ = law.sample()
    return dict(zip(law.names, X.T, strict=True)), y


@pytest.mark.parametrize("name", LAWS)
def test_columns_span_two_decades_and_some_are_irrelevant(laws, name):
    law = laws[name]
    values, y = columns(law)
    assert len(y) == 1000 and np.isfinite(y).all()
    assert set(law.truth.used_names) == set(LAWS[name][1].split()) - {"c", "h", "kb"}
    assert 1 <= len(law.names) - len(law.truth.used_names) <= 3
    assert all(np.ptp(np.log10(v)) > 1.9 for key, v in values.items() if key != "theta")


def test_constants_take_their_si_values_and_arguments_stay_near_one(laws):
    v, y = columns(laws["boltzmann"])
    argument = 1.054571817e-34 * v["f"] / (1.380649e-23 * v["T"])
    np.testing.assert_allclose(y, v["x"] * np.exp(-argument), rtol=1e-7)
    assert 0.3 < np.median(argument) < 1


def test_speeds_stay_below_light_and_roots_real_with_both_terms_mattering(laws):
    v, _ = columns(laws["fast"])
    assert 0.8 < v["v"].max() / 299792458 < 1 and 3 < v["theta"].max() < np.pi
    v, _ = columns(laws["cutoff"])
    share = (v["m"] * 299792458 * v["d"] / 6.62607015e-34) ** 2
    assert share.max() < 1 and np.mean(share > 0.1) > 0.1


def test_constants_are_folded_into_one_decimal(laws):
    law = laws["pair"]
    assert (law.truth.size, count_decimals(law.truth.root)) == (5, 1)
    model = parse("5.2728591e-35*(d + x)", law.names)
    assert judge_form(law.truth, model, law.sample().X_test, noisy=False)


def test_the_halves_are_dealt_alternately(folder):
    tune, held = (load_suite(f"feynman-si-{half}", folder) for half in ("tune", "held-out"))
    assert [law.name for law in tune] == ["boltzmann_si", "cutoff_si"]
    assert [law.name for law in held if law.held_out] == ["fast_si", "pair_si"]


def test_a_law_that_is_defined_nowhere_is_refused():
    with pytest.raises(ValueError, match="undefined"):
        Problem("p", "x", (Input("x", 0, 1),), domain=("x - 2",)).sample()
