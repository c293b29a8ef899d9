import math

import pytest
import sympy

from jaxsr import parse


def test_sympy_keeps_names_exactness_and_digits():
    n, speed = sympy.Symbol("N"), sympy.Symbol("speed (m/s)")
    exported = parse("2*pi*N**(3/2) - 2.5/`speed (m/s)`").sympy()
    assert exported == 2 * sympy.pi * n ** sympy.Rational(3, 2) - 2.5 / speed
    assert sympy.lambdify(n, parse("0.30000000000000004*N").sympy())(1.0) == 0.1 + 0.2


def test_sympy_does_not_split_a_shifted_exponential():
    function = sympy.lambdify(sympy.Symbol("t"), parse("2*exp(t - 1700.5)").sympy())
    assert function(1701.5) == pytest.approx(2 * math.e)


@pytest.mark.parametrize(
    "text",
    ["9**-9**9", "(9*x)**9**9", "exp(999999999*log(9*x))", "(((9*x)**999)**999)**999"],
)
def test_sympy_does_not_expand_huge_powers(text):
    assert len(str(parse(f"{text} + x").sympy())) < 100


@pytest.mark.parametrize("pattern", ["sqrt(tanh({}))", "tanh(1 - x/(1 + {}))"])
def test_sympy_does_not_reason_about_nested_functions(pattern):
    text = "x"
    for _ in range(12):
        text = pattern.format(text)
        value = sympy.lambdify(sympy.Symbol("x"), parse(text).sympy(), "math")(0.7)
        assert value == pytest.approx(parse(text)([[0.7]])[0])


@pytest.mark.parametrize(
    ("text", "latex"),
    [
        ("x1**(3/2)/theta_0", r"\frac{x_{1}^{\frac{3}{2}}}{\theta_{0}}"),
        ("1.5e-7**x", r"\left(1.5 \cdot 10^{-7}\right)^{x}"),
        ("a*-b*2", r"a \, \left(-b\right) \cdot 2"),
        ("a - (b + sqrt(pi))", r"a - \left(b + \sqrt{\pi}\right)"),
        (r"`a_% \input{f}`", r"\text{a\_\% \textbackslash{}input\{f\}}"),
    ],
)
def test_latex(text, latex):
    assert parse(text).latex() == latex
