"""The normal form, its writer and every identity keep a formula's values."""

import math

import numpy as np
import pytest

from jaxsr.expressions import nodes
from jaxsr.expressions.losses import bind_loss
from jaxsr.expressions.nodes import Number, Variable, call
from jaxsr.expressions.parsing import parse
from jaxsr.expressions.polish.least_squares import Tape
from jaxsr.expressions.polish.rewriting import rewrites
from jaxsr.expressions.polish.sample import Sample
from jaxsr.expressions.polish.traversal import parameters, read, variants
from jaxsr.expressions.polish.writing import Writer
from jaxsr.expressions.printing import to_text
from jaxsr.trees.operators import OPERATORS

NAMES = ("a", "b", "s", "n")
POSITIVE = (True, True, False, False)
X = np.random.default_rng(0).uniform([0.2, 0.2, -2, -2], [2, 2, 2, -0.2], (40, 4))
COLUMNS = list(X.T)
WRITER = Writer(OPERATORS)
DRAWN = [*OPERATORS, *["add", "sub", "mul", "div"] * 5, "square", "sqrt", "sin", "cos", "exp"]


@pytest.fixture(autouse=True)
def quiet_numpy():
    with np.errstate(all="ignore"):
        yield


def values(node, columns=COLUMNS):
    return np.broadcast_to(nodes.evaluate(node, columns, np), len(X))


def random_tree(rng, depth):
    if depth == 0 or rng.random() < 0.15:
        if rng.random() < 0.7:
            return Variable(int(rng.integers(4)))
        whole = Number(float(rng.choice([-2, -1, 1, 2, 3])), exact=True)
        return whole if rng.random() < 0.5 else Number(rng.uniform(-3, 3))
    name = str(rng.choice(DRAWN))
    return call(name, *(random_tree(rng, depth - 1) for _ in range(OPERATORS[name].arity)))


def tame_trees(seed, count):
    """Random trees whose every part is finite, moderate, and not lost in rounding."""
    rng = np.random.default_rng(seed)
    while count:
        tree = random_tree(rng, 4)
        sizes = np.abs([values(part) for part in nodes.walk(tree)])
        if np.all((sizes > 1e-4) & (sizes < 1e3)):
            count -= 1
            yield tree


def assert_same_values(form, tree):
    written = WRITER.write(form)
    message = f"{to_text(tree, NAMES)} became {to_text(written, NAMES)}"
    np.testing.assert_allclose(values(written), values(tree), rtol=1e-6, atol=1e-8, err_msg=message)


@pytest.mark.parametrize("literal", [False, True])
def test_reading_and_writing_keep_values(literal):
    sample = Sample(X, np.ones(len(X)), bind_loss(None, X[:, 0]), [])
    for tree in tame_trees(1, 500):
        form = read(tree, POSITIVE, literal)
        assert_same_values(form, tree)
        np.testing.assert_allclose(sample.values(form), values(tree), rtol=1e-6, atol=1e-8)


def test_every_rewrite_keeps_values():
    seen = 0
    for tree in tame_trees(2, 300):
        for variant in variants(read(tree, POSITIVE), rewrites):
            assert_same_values(variant, tree)
            seen += 1
    assert seen > 500


@pytest.mark.parametrize(
    "text",
    [
        "1.3*sin(s)*a + 0.4*cos(s)*a",
        "2*log(a) - 4*log(b) + 0.3",
        "sin(s)**2*cos(a)/cos(s)**2 + sin(a)*cos(b) - cos(a)*cos(s) + sin(n)*sin(b)",
        "a/(1 + exp(s)) + tanh(2*n) + tan(b/2)",
        "3*a**2 - 2*a*s + cos(a - n) + sin(a + b) + a**(b + 2)",
        "(5*a**2 + 10 - a*s)*b/(1 + a**2/2) + 1.3*n*(a - s) + 0.4*b*a - 0.4*b*s",
        "a*sqrt(b + s**2)/(s*n**2 - 30*b)",
    ],
)
def test_rare_identities_keep_values(text):
    tree = parse(text, NAMES).root
    for variant in variants(read(tree, POSITIVE), rewrites):
        assert_same_values(variant, tree)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a*b/a + s - s", "b"),
        ("a*a*a/(b*b)", "a**3/b**2"),
        ("a*sqrt(a)", "a**(3/2)"),
        ("sqrt(a)/sqrt(b)", "sqrt(a/b)"),
        ("sqrt(s**2)", "sqrt(s**2)"),
        ("cos(s - pi/2)", "sin(s)"),
        ("-sin(a - b)", "sin(b - a)"),
        ("exp(a)*exp(b)**2", "exp(a + 2*b)"),
        ("exp(3*log(a))", "a**3"),
        ("-log(a/b)", "log(b/a)"),
        ("a/2/pi/2", "a/(4*pi)"),
        ("a/sqrt(2)/sqrt(pi)", "a/sqrt(2*pi)"),
        ("-(a - b)*s", "s*(b - a)"),
        ("0.3*a + 0.3*b", "0.3*(a + b)"),
    ],
)
def test_written_form_is_natural(text, expected):
    assert to_text(WRITER.write(read(parse(text, NAMES).root, POSITIVE)), NAMES) == expected


@pytest.mark.parametrize(
    ("allowed", "text", "is_permitted"),
    [
        (["mul"], "a**3*b", True),
        (["mul"], "a/b", False),
        (["mul", "pow"], "sqrt(a)/b", True),
        (["mul", "sqrt"], "a**(3/2)", True),
        (["mul", "sqrt"], "a**0.7", False),
        (["sub", "mul"], "a + b/2", True),
        (["add"], "a - b", True),
        (["add"], "2*a", False),
    ],
)
def test_writer_works_round_missing_operators(allowed, text, is_permitted):
    writer, tree = Writer(allowed), parse(text, NAMES).root
    written = writer.write(read(tree, POSITIVE))
    assert writer.permits(written) == is_permitted
    np.testing.assert_allclose(values(written), values(tree))


def test_jacobian_matches_differences_and_sums_tied_constants():
    form = read(parse("1.7*exp(-0.4*a)*cos(2.9*s) - b**0.4/(1.3 + a)", NAMES).root, POSITIVE)
    start = np.array(parameters(form))
    assert sorted(start) == [0.4, 1.3, 1.7, 2.9]
    tape = Tape(WRITER.write(form), start.tolist(), COLUMNS)
    steps = 1e-6 * np.eye(len(start))
    expected = [(tape.values(start + h) - tape.values(start - h)) / 2e-6 for h in steps]
    tape.values(start)
    np.testing.assert_allclose(tape.jacobian(np.ones(len(X))), expected, atol=1e-8)


@pytest.mark.parametrize(
    "text", ["a/(b - b)", "log(a - a)", "(a - a - 2)**0.5", "exp(900 + a - a)"]
)
def test_undefined_constants_do_not_raise(text):
    assert not math.isfinite(values(WRITER.write(read(parse(text, NAMES).root, POSITIVE)))[0])
