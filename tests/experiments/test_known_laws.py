import numpy as np
import pytest

from jaxsr import parse
from jaxsr.experiments.known_laws import KnownLaw, load_known_laws

RNG = np.random.default_rng(0)
X = np.linspace(1, 9, 12)[:, None]
Y = 2 * np.log(X[:, 0]) + 3 + RNG.normal(0, 0.05, 12)
SLOPE, OFFSET = np.polyfit(np.log(X[:, 0]), Y, 1).tolist()
LAW = KnownLaw("c0*log(x) + c1", {"c0": 1.5, "c1": 2.0}, ("x",), X, Y)


def test_the_law_is_refitted_and_sized_with_its_constants():
    np.testing.assert_allclose(LAW.fitted(X), SLOPE * np.log(X[:, 0]) + OFFSET, rtol=1e-8)
    assert LAW.fitted.size == 6
    decay = KnownLaw("exp(-c0*x)", {"c0": 0.4}, ("x",), X, np.exp(-X[:, 0] / 2) + 0.01)
    assert decay.fitted.size == parse("exp(-0.5*x)").size


@pytest.mark.parametrize(
    ("formula", "reason"),
    [
        (f"{OFFSET} + log(x)*{SLOPE}", "no longer, no less accurate"),
        ("2*log(x) + 3", "the law"),
        ("log(20.1*x**2)", "the law"),
        (f"{SLOPE}*(log(x) + 1) + {OFFSET - SLOPE}", "the law"),
    ],
)
def test_the_law_counts_however_it_is_written(formula, reason):
    verdict = LAW.judge(parse(formula, ["x"]))
    assert verdict and verdict.reason == reason


@pytest.mark.parametrize(
    ("formula", "reason"),
    [
        ("2*log(x) + 3.1", "constants that the rows reject"),
        ("2*log(x + 0.001) + 3", "another form"),
        ("2*log(x) + 3 + 1e-6*x", "another form"),
        ("2*log(x) + 3 + (x*x - x*x)", "another form"),  # Too long.
        ("2*log(x - 2) + 3", "another form"),
        ("5.9", "another form"),
    ],
)
def test_a_look_alike_does_not(formula, reason):
    verdict = LAW.judge(parse(formula, ["x"]))
    assert not verdict and reason in verdict.reason


def test_another_form_counts_only_if_no_longer_and_no_less_accurate():
    x = np.arange(1.0, 7.0)
    law = KnownLaw("c0*x + c1", {"c0": 1.0, "c1": 1.0}, ("x",), x[:, None], x**1.1)
    assert law.judge(parse("x**1.1", ["x"]))
    assert not law.judge(parse("x**1.2", ["x"]))
    assert not law.judge(parse("x*x**0.1 + 0.0", ["x"]))


def test_a_formula_that_is_the_law_only_on_the_rows_is_not_the_law():
    x = np.arange(1.0, 7.0)
    law = KnownLaw("c0*x + c1", {"c0": 1.0, "c1": 1.0}, ("x",), x[:, None], x + (-1) ** x / 9)
    assert law.judge(parse("x", ["x"])).reason == "the law"
    assert not law.judge(parse("x + sin(pi*x)", ["x"]))


def test_the_constants_may_be_those_for_relative_noise():
    x, errors = 10.0 ** np.arange(8), np.array([0, 1, -1, 0, 1, -1, 0, 1]) / 100
    law = KnownLaw("c0*x", {"c0": 1.0}, ("x",), x[:, None], 3 * x * (1 + errors))
    assert law.loss(parse("3*x", ["x"])) > 50 * law.loss(law.fitted)
    assert law.judge(parse("3*x", ["x"])) and not law.judge(parse("2.9*x", ["x"]))


def test_tables_without_a_law_are_skipped(tmp_path):
    (tmp_path / "index.csv").write_text("name,law,fitted_constants\nline,c0*d,2.1\nother,,\n")
    (tmp_path / "line.csv").write_text("d,target\n1,2\n2,4.5\n3,6\n4,8\n")
    laws = load_known_laws(tmp_path)
    assert list(laws) == ["line"]
    assert laws["line"].fitted([[1.0]])[0] == pytest.approx(61 / 30)
