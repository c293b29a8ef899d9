"""Exported code is run, and compared with the expression that it came from."""

import ctypes
import math
import random
import shutil
import subprocess

import jax
import jax.numpy as jnp
import jax.scipy.special
import numpy as np
import pandas as pd
import pytest
import sympy

import jaxsr
from jaxsr import Expression, Operator, parse
from jaxsr.expressions.nodes import Apply, Number, Variable, call, walk
from jaxsr.trees.operators import VOCABULARY

NAMES = (
    *("E", "N", "lambda", "speed (m/s)", "a_%", "<b>", "=1+1", "*/", "/*", "a\nb", "double", "np"),
    *("X", "x0", "t0", "a`b", "pi", "ends\\", "??/", '"""', "coding: utf-7", "Länge", "NAN", "a\0"),
)
X = np.random.default_rng(0).uniform(-0.5, 1.5, (16, len(NAMES)))
ARITIES = {"neg": 1} | {name: operator.arity for name, operator in VOCABULARY.items()}
LANGUAGES = ["numpy", "jax", "torch", "c"]


def random_node(generator, depth):
    if depth and generator.random() < 0.85:
        name = generator.choice(list(ARITIES))
        return call(name, *(random_node(generator, depth - 1) for _ in range(ARITIES[name])))
    if generator.random() < 0.6:
        return Variable(generator.randrange(len(NAMES)))
    exact = generator.choice([-3, -1, 0, 2, 5, math.pi, -math.pi])
    return generator.choice([Number(exact, exact=True), Number(generator.uniform(-2, 2))])


FORMULAS = [Expression(random_node(random.Random(seed), 4), NAMES) for seed in range(300)]


def define(source, name="formula"):
    namespace = {}
    exec(compile(source.encode(), "export", "exec"), namespace)
    return namespace[name]


def run_c(sources, X, folder):
    if not shutil.which("gcc"):
        pytest.skip("needs gcc")
    (folder / "formulas.c").write_text("".join(sources), "utf-8")
    flags = "-std=c99 -pedantic -Wall -Wextra -Werror -shared -fPIC".split()
    subprocess.run(
        ["gcc", *flags, "formulas.c", "-o", "formulas.so", "-lm"], cwd=folder, check=True
    )
    library = ctypes.CDLL(str(folder / "formulas.so"))
    for index in range(len(sources)):
        function = library[f"f{index}"]
        function.restype, function.argtypes = ctypes.c_double, [ctypes.c_void_p]
        yield np.array([function(row.ctypes.data) for row in X])


def run(language, formulas, X, folder):
    sources = [formula.source(language, f"f{index}") for index, formula in enumerate(formulas)]
    if language == "c":
        return list(run_c(sources, X, folder))
    if language == "torch":
        pytest.importorskip("torch")
    with jax.enable_x64(True), np.errstate(all="ignore"):
        return [np.asarray(define(source, f"f{k}")(X)) for k, source in enumerate(sources)]


def test_the_random_formulas_cover_the_operators_and_names():
    nodes = [node for formula in FORMULAS for node in walk(formula.root)]
    assert {node.name for node in nodes if isinstance(node, Apply)} == set(ARITIES)
    assert len({node for node in nodes if isinstance(node, Variable)}) == len(NAMES)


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


@pytest.mark.parametrize("language", LANGUAGES)
def test_random_formulas_survive_source(language, tmp_path):
    for formula, values in zip(FORMULAS, run(language, FORMULAS, X, tmp_path), strict=True):
        assert values.shape == (len(X),)
        np.testing.assert_allclose(values, formula(X), 1e-9, 1e-12, err_msg=repr(formula))


@pytest.mark.parametrize("language", LANGUAGES)
def test_the_deepest_formulas_and_those_that_languages_read_differently(language, tmp_path):
    texts = ["x*(3/2)", "x + 1/0", "x*(-8)**(1/3)", "x - -x", "-(-x)", "(-2)**x", "9**-9**9 + x"]
    texts += ["max(log(x), 1)", "min(1, log(x))", "x", "7", "sin(" * 199 + "x" + ")" * 199]
    formulas, rows = [parse(text, ["x"]) for text in texts], np.array([[-1.0], [2.0]])
    expected = [formula(rows) for formula in formulas]
    np.testing.assert_allclose(run(language, formulas, rows, tmp_path), expected, rtol=1e-12)


OPERATORS = [
    Operator("erfc", jax.scipy.special.erfc, sympy.erfc),
    Operator(
        "bump", lambda a, b: jnp.cosh(a) / (a * a + b), lambda a, b: sympy.cosh(a) / (a**2 + b)
    ),
    Operator(
        "leaky",
        lambda a: jnp.where(a > 0, a, 0.1),
        lambda a: sympy.Piecewise((a, a > 0), (0.1, True)),
    ),
    Operator("i0", jax.scipy.special.i0, lambda a: sympy.besseli(0, a)),
    Operator("mix", lambda a, b: a - 2 * b),
]


@pytest.mark.parametrize("language", LANGUAGES)
def test_custom_operators_are_written_from_their_sympy_form(language, tmp_path):
    text = "erfc(erfc + 1)*bump(2*b, 3)**2 - leaky(b - 0.5)/bump(0.5, b) + mix(1, 2)"
    formula, rows = parse(text, operators=OPERATORS), X[:, :2].copy()
    np.testing.assert_allclose(run(language, [formula], rows, tmp_path)[0], formula(rows), 1e-12)


def test_other_custom_operators_are_asked_for(tmp_path):
    formula, rows = parse("i0(a)*mix(a, 0.5)", operators=OPERATORS), X[:, :1].copy()
    assert "mix has no form" in formula.source("numpy")
    values = define(formula.source("numpy"))(rows, i0=np.i0, mix=lambda a, b: a - 2 * b)
    np.testing.assert_allclose(values, formula(rows), rtol=1e-12)
    source = parse("3*mix(a, 0.5)", operators=OPERATORS).source("c", "f0")
    source += "double f0_mix(double a, double b) { return a - 2*b; }\n"
    np.testing.assert_allclose(next(run_c([source], rows, tmp_path)), 3 * (rows[:, 0] - 1))


@pytest.mark.parametrize("language", LANGUAGES[:3])
def test_python_source_checks_its_input(language):
    if language == "torch":
        pytest.importorskip("torch")
    function = define(parse("mass - 2*`lambda`").source(language))
    assert function(pd.DataFrame({"lambda": [1], "note": ["a"], "mass": [5]})).tolist() == [3]
    assert function([[5, 1]]).tolist() == [3]
    with pytest.raises(ValueError, match=r"\(rows, 2\)"):
        function(np.ones((4, 3)))


def test_jax_source_is_differentiable_and_refuses_unsafe_float32():
    function = define(parse("2*sin(x0)*x1**2").source("jax"))
    slopes = jax.jit(jax.grad(function))(jnp.array([1.0, -3.0]))
    np.testing.assert_allclose(slopes, [18 * np.cos(1), -12 * np.sin(1)], rtol=1e-6)
    timed = Expression(parse("sin(t)").root, ["t"], [(1.7e9, 1.7e9 + 100)])
    with pytest.raises(ValueError, match=r"float32.*enable_x64"):
        define(timed.source("jax"))(np.array([[1.7e9]]))


@pytest.mark.parametrize(
    ("language", "name", "message"),
    [
        ("pytorch", "f", "Did you mean 'torch'"),
        ("c", "double", "taken"),
        ("numpy", "np", "taken"),
        ("numpy", "f(): pass", "a word"),
    ],
)
def test_bad_requests_are_refused(language, name, message):
    with pytest.raises(ValueError, match=message):
        parse("x").source(language, name)
