import math
import random

import numpy as np
import pytest
import sympy

import jaxsr
from jaxsr import Expression, parse
from jaxsr.expressions.nodes import Apply, Number, Variable, call, walk
from jaxsr.trees.operators import OPERATORS

NAMES = ("E", "lambda", "speed (m/s)", "a`b", "pi")
X = np.random.default_rng(0).uniform(0.1, 1.0, (16, len(NAMES)))
ARITIES = {"neg": 1} | {name: operator.arity for name, operator in OPERATORS.items()}


def random_node(generator, depth):
    if depth and generator.random() < 0.85:
        name = generator.choice(list(ARITIES))
        return call(name, *(random_node(generator, depth - 1) for _ in range(ARITIES[name])))
    if generator.random() < 0.6:
        return Variable(generator.randrange(len(NAMES)))
    exact = generator.choice([-3, -1, 2, 5, math.pi, -math.pi])
    return generator.choice([Number(exact, exact=True), Number(generator.uniform(-2, 2))])


FORMULAS = [Expression(random_node(random.Random(seed), 4), NAMES) for seed in range(300)]


def test_the_random_formulas_cover_the_registry():
    used = {n.name for e in FORMULAS[:100] for n in walk(e.root) if isinstance(n, Apply)}
    assert used == set(ARITIES)


def test_random_formulas_survive_text_and_files_to_the_last_bit(tmp_path):
    for expression in FORMULAS:
        jaxsr.save(expression, tmp_path / "formula.json")
        for copy in parse(str(expression), NAMES), jaxsr.load(tmp_path / "formula.json"):
            assert (copy, copy.size) == (expression, expression.size)
            np.testing.assert_array_equal(copy(X), expression(X))


def test_random_formulas_survive_sympy():
    # In the code that lambdify writes, a symbol named pi would hide the constant.
    renamed = {sympy.Symbol(name): sympy.Dummy() for name in NAMES}
    symbols = list(renamed.values())
    compared = 0
    for expression in FORMULAS[:150]:
        exported = expression.sympy()
        parts = [Expression(node, NAMES)(X) for node in walk(expression.root)]
        defined = (np.abs(parts) < 1e6).all(axis=0)
        if defined.any():
            values = sympy.lambdify(symbols, exported.xreplace(renamed), "numpy")(*X[defined].T)
            np.testing.assert_allclose(values, expression(X[defined]), rtol=1e-7, atol=1e-9)
            compared += 1
    assert compared > 75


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
