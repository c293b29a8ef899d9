import pickle
import random
import tracemalloc

import numpy as np
import pytest

from jaxsr import Expression, parse
from jaxsr.expressions.nodes import Number, Variable, call
from jaxsr.expressions.parsing import MAX_DEPTH, Call, parse_template


@pytest.mark.parametrize(
    ("text", "size"),
    [
        ("a - (b - c)", 5),
        ("a + (b + c)", 5),
        ("a/(b*c)", 5),
        ("a**b**c", 5),
        ("(a**b)**c", 5),
        ("-a**2", 4),
        ("(-a)**2", 4),
        ("-2**a", 4),
        ("(-2)**a", 3),
        ("-2.5*a", 3),
        ("-(2.5)*a", 4),
        ("-pi*a**-b/c", 8),
        ("-(a*b)", 4),
        ("max(a, b - 1e-07)", 5),
    ],
)
def test_text_means_what_python_means(text, size):
    expression = parse(text, ["a", "b", "c"])
    assert (str(expression), expression.size) == (text, size)
    expected = eval(text, {"a": 2.0, "b": 3.0, "c": 1.5, "pi": np.pi})
    assert expression([[2.0, 3.0, 1.5]])[0] == pytest.approx(expected, rel=1e-15)


def test_printing_tidies_without_changing_the_size():
    expression = parse("((square(a))) + -2*b - -3")
    assert (str(expression), expression.size) == ("a**2 - 2*b + 3", 9)


def test_numbers_keep_their_kind():
    assert parse("x**2").root == call("pow", Variable(0), Number(2.0, exact=True))
    assert parse("-2.").root == Number(-2.0)


def test_names_are_implied():
    assert parse("x2*x0").names == ("x0", "x1", "x2")
    assert parse("t*exp(-`a b`/t) + pi").names == ("t", "a b")


@pytest.mark.parametrize(
    "name", ["lambda", "pi", "exp", "speed (m/s)", "=1+1", "x²", "", "1", "\n"]
)
def test_awkward_names_get_backticks(name):
    assert str(Expression(Variable(0), [name])) == f"`{name}`"
    assert parse(f"`{name}`").names == (name,)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "found the end"),
        ("x^2", r"character 2.*\*\*"),
        ("y = x", "no column is named 'y'"),
        ("x = 2", "right-hand side"),
        ("2x", "operator"),
        ("(x", r"expected '\)'"),
        ("ln(x)", "Did you mean 'log'"),
        ("min(x)", "two arguments"),
        ("sped", "Did you mean 'speed'"),
        ("`x", "never closed"),
        ("1e999", "too large"),
        ("9**9**9**9", r"character 5.*limit is float64's, about 1\.8e308"),
        ("x*exp(exp(9.5))", "result of this exp is too large"),
        ("x(1 + x)", r"To multiply, write x\*"),
        ("erfc(x)", r"operators=\[jaxsr.Operator\('erfc'"),
        ("__import__('os')", "unknown function"),
        ("x.real", "character 2"),
        pytest.param("(" * 4000 + "x" + ")" * 4000, "limit is 200", id="parentheses"),
        pytest.param("-" * 4000 + "x", "limit is 200", id="signs"),
        pytest.param("x**" * 4000 + "x", "limit is 200", id="powers"),
        pytest.param("sin(" * 3000 + "x" + ")" * 3000, "limit is 200", id="calls"),
        pytest.param("x+" * 4000 + "x", "limit is 200", id="sum"),
        pytest.param("x+" * 40_000, "limit is 10,000", id="symbols"),
        pytest.param("x" * 10**6, "limit is 100,000", id="characters"),
    ],
)
def test_errors_name_the_cause(text, message):
    with pytest.raises(ValueError, match=message):
        parse(text, ["x", "speed"])


def test_a_template_has_extra_columns_for_its_unknowns():
    x, a, c, inner, outer = map(Variable, range(5))
    root, constants, calls = parse_template("a*f(g(x), c) + g(x)", ["x"], functions=True)
    assert root == call("add", call("mul", a, outer), inner)
    assert (constants, calls) == (("a", "c"), (Call("g", (x,)), Call("f", (inner, c))))
    with pytest.raises(ValueError, match="unknown function 'f'"):
        parse_template("a*f(x)", ["x"])


def test_a_huge_column_number_is_refused():
    with pytest.raises(ValueError, match="limit"):
        parse("x" + "9" * 5000)


@pytest.mark.parametrize("pattern", ["sin({})", "x/({})", "{} + 1.5", "-({})"])
def test_the_deepest_formula_is_usable(pattern):
    text = "x"
    for _ in range(MAX_DEPTH - 1):
        text = pattern.format(text)
    expression = parse(text)
    assert parse(str(expression)) == pickle.loads(pickle.dumps(expression))
    assert np.isfinite(expression([[0.5]])).all()
    assert expression.latex()


def test_random_text_parses_or_is_refused():
    pieces = [*"x(),+-*/`.^ 2é", "**", "1e3", "sin(", "min(", "pi", "exp", "\0"]
    generator = random.Random(0)
    for _ in range(3000):
        try:
            expression = parse("".join(generator.choices(pieces, k=generator.randrange(7))))
        except ValueError as error:
            assert "Cannot read the formula" in str(error)
        else:
            assert parse(str(expression), expression.names) == expression


def test_damaged_formulas_are_refused_or_fit_for_every_export():
    text = "-2.5e-3*exp(-`a ``b`/x1)**(3/2) + min(pi, 9**99)/(1 - t)"
    pieces = [*"()`*-/,.e90 \n\\'²٣_$", "**", "\ud800", "nan", "lambda", "1e308", "sqrt(", ""]
    generator, accepted = random.Random(0), 0
    for _ in range(3000):
        letters = list(text)
        for _ in range(generator.randint(1, 3)):
            letters[generator.randrange(len(letters))] = generator.choice(pieces)
        try:
            expression = parse("".join(letters))
        except ValueError as error:
            assert str(error).startswith(("Cannot read the formula at", "The formula"))
            continue
        accepted += 1
        assert parse(str(expression), expression.names) == expression
        assert expression.latex(3).isprintable()
        compile(expression.source("numpy").encode(), "export", "exec")
        if accepted % 10 == 0:
            assert {s.name for s in expression.sympy().free_symbols} <= set(expression.names)
    assert 100 < accepted < 2000


def test_memory_grows_with_the_size_of_the_formula():
    def peak(terms):
        text = " + ".join(f"{k}.5*sin({k}.25*x0)*x1" for k in range(terms))
        tracemalloc.start()
        expression = Expression(parse(text).root, ["x0", "x1"], [(1, 2)] * 2)
        outputs = [expression.text(3), expression.latex(), *map(expression.source, ["c", "jax"])]
        highest = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return np.array([highest, *map(len, outputs)])

    peak(1)  # for the imports
    assert (peak(100) < 15 * peak(10)).all()
