from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import sympy

from jaxsr import parse
from jaxsr.experiments import judge_form, judge_srbench
from jaxsr.experiments.verdicts import TIMED_OUT

X = np.random.default_rng(0).uniform(1, 3, (300, 3))


def pair(truth, model):
    """The two formulas name their columns differently, as they do in a benchmark."""
    return parse(truth, ["a", "b", "c"]), parse(model, ["x0", "x1", "x2"])


@pytest.mark.parametrize(
    ("truth", "model"),
    [
        ("a*b", "x1*x0"),
        ("a*b", "x0*x1 + 0.3"),
        ("a*b", "1.1*x0*x1"),
        ("a*b", "1.0002*x0*x1 + 0.00003*x2"),
        ("a*(b + c)", "x0*x1 + x0*x2"),
        ("a/(4*pi*b)", "0.0795775*x0/x1"),
        ("exp(-a**2/2)/sqrt(2*pi)", "0.39894*exp(-0.50001*x0**2)"),
        ("sin(2*pi*a)", "sin(6.2831*x0)"),
        ("sin(6.2831*a)", "sin(2*pi*x0)"),
        ("sin(a)*cos(a)", "sin(2*x0)/2"),
        ("10*(b - (a**3 - a)/3)", "10.0*x1 - 3.33333*x0**3 + 3.33333*x0"),
    ],
)
def test_srbench_accepts(truth, model):
    assert judge_srbench(*pair(truth, model), X)


@pytest.mark.parametrize(
    ("truth", "model", "reason"),
    [
        ("a*b", "1.1*x0*x1 + 0.3", "constant"),
        ("a*b", "x0*x1 + 0.002*x2", "constant"),
        ("a*b", "x0**1.002*x1", "constant"),
        ("a*b", "x0*x1 + 0.9*sin(5*x2)", "constant"),
        ("exp(-0.43*a)", "exp(-0.432*x0)", "constant"),
        ("a*b", "3*x0*x1", "R²"),
        ("a*b", "x0*x1 + 50", "R²"),
        ("a*b", "log(-x0)", "R²"),
        ("a*b/100000", "1e-5*x0*x1", "rounding"),
        ("6.7e-11*a", "6.7e-11*x0", "rounding"),
    ],
)
def test_srbench_rejects(truth, model, reason):
    verdict = judge_srbench(*pair(truth, model), X)
    assert not verdict and reason in verdict.reason


def test_srbench_spares_sympy_a_plain_miss_and_stops_it_when_it_hangs(monkeypatch):
    def hang(*_, **__):
        while True:
            pass

    monkeypatch.setattr(sympy, "simplify", hang)
    assert "constant" in judge_srbench(*pair("a*b", "x0*x1 + 0.9*sin(5*x2)"), X).reason
    imitation = pair("log(a)", "0.693 + (x0 - 2)/2 - (x0 - 2)**2/8 + (x0 - 2)**3/24 + 0.002*x1")
    assert "constant" in judge_srbench(*imitation, X, time_limit=1).reason
    assert judge_srbench(*pair("a*b", "x0*x1"), X, time_limit=0.1) == TIMED_OUT
    with ThreadPoolExecutor() as thread:  # As on a Dask worker.
        verdict = thread.submit(judge_srbench, *pair("a*b", "x0*x1"), X, time_limit=0.1)
    assert verdict.result() == TIMED_OUT


@pytest.mark.parametrize(
    ("truth", "model", "noisy"),
    [
        ("a*b", "x1*x0", False),
        ("6.674e-11*a*b/c**2", "6.6740001e-11*x0*x1/x2**2", False),
        ("a/(4*pi*b)", "0.07957747*x0/x1", False),
        ("0.5*a", "x0/2", False),
        ("2.0*a/(3.0 + a)", "1/(0.5 + 1.5/x0)", False),
        ("a*b", "1.9*x0*x1", True),
        ("a**2*b", "x0**2.03*x1", True),
        ("0.7*(a - 2)**2", "0.71*(x0 - 2)**2.0", True),
        ("1.7*exp(-0.43*a)*cos(2.9*b)", "1.68*exp(-0.44*x0)*cos(2.91*x1)", True),
        ("4.9e13*exp(-41.0/a)", "5.6e13*exp(-41.4/x0)", True),
    ],
)
def test_the_form_rule_accepts(truth, model, noisy):
    assert judge_form(*pair(truth, model), X, noisy=noisy)


@pytest.mark.parametrize(
    ("truth", "model", "noisy", "reason"),
    [
        ("a*b", "x0*x1*x2/x2", False, "other variables"),
        ("a*b", "x0*x2", False, "other variables"),
        ("a*b", "x0*x1 + x0*x0 - x0**2", False, "too long"),
        ("a*b", "0.5*x0*2.0*x1", False, "too many decimals"),
        ("a*b", "x0*x1 + 0.001", True, "another form"),
        ("a*b", "2.1*x0*x1", True, "another form"),
        ("a*b", "-1.0*x0*x1", True, "another form"),
        ("a*b", "2*x0*x1", True, "another form"),
        ("sin(0.01*a)", "0.01*x0", True, "another form"),
        ("exp(-20.0*a)", "exp(-20.0*x0) + 1e-19", False, "another form"),
        ("1.7*a", "1.70001*x0", False, "imprecise constants"),
        ("a", "sqrt(x0 - 2)", True, "not finite"),
    ],
)
def test_the_form_rule_rejects(truth, model, noisy, reason):
    verdict = judge_form(*pair(truth, model), X, noisy=noisy)
    assert not verdict and verdict.reason == reason


def test_the_size_limit_is_one_and_a_half_times_plus_four():
    assert judge_form(*pair("sin(a)", "sin(x0 + 1 - abs(1))"), X, noisy=False)
    assert not judge_form(*pair("sin(a)", "sin(x0 + abs(1) - abs(1))"), X, noisy=False)
