import os
import pickle
import subprocess
import sys
from itertools import pairwise

import numpy as np
import pytest
import sympy
from scipy.optimize import curve_fit

from jaxsr.expressions import nodes
from jaxsr.expressions.nodes import Apply, Number, Variable, call
from jaxsr.expressions.parsing import parse
from jaxsr.expressions.polish import Candidate, Polisher
from jaxsr.expressions.polish.limits import Limits
from jaxsr.trees.operators import OPERATORS, resolve_operators

pytestmark = pytest.mark.filterwarnings("error")

NAMES = ("x", "y", "z")


def as_searched(node):
    """The tree as the search would hold it, with no exact constants."""
    if isinstance(node, Number):
        return Number(node.value)
    if isinstance(node, Variable):
        return node
    if node.name == "pow" and node.arguments[1] == nodes.TWO:
        return call("square", as_searched(node.arguments[0]))
    return Apply(node.name, tuple(map(as_searched, node.arguments)))


def candidate(text, head="additive", terms=()):
    return Candidate(as_searched(parse(text, NAMES).root), head, tuple(map(Variable, terms)))


def power(text, columns=3):
    return candidate(text, "power", range(columns))


def table(law, low=1.0, high=3.0, rows=600, noise=0.0):
    rng = np.random.default_rng(0)
    X = rng.uniform(low, high, (rows, 3))
    y = parse(law, NAMES)(X)
    return X, y + noise * np.sqrt(np.mean(y**2)) * rng.normal(size=rows)


def polished(X, y, *candidates, weights=None, operators=None, max_size=40):
    X = np.asarray(X, float).reshape(len(y), -1)
    names, operators = NAMES[: X.shape[1]], resolve_operators(operators)
    polisher = Polisher(X, np.asarray(y, float), weights, names, operators, Limits(max_size))
    for item in candidates:
        polisher.add(item)
    return polisher


def decimals(expression):
    numbers = (n for n in nodes.walk(expression.root) if isinstance(n, Number))
    return sorted(abs(number.value) for number in numbers if not number.exact)


def random_candidates(count, operators=tuple(OPERATORS), seed=0):
    rng = np.random.default_rng(seed)

    def tree(depth):
        if depth == 0 or rng.random() < 0.2:
            number = Number(float(rng.choice([0, 1, -1, 1e30, rng.normal(), rng.normal()])))
            return Variable(int(rng.integers(3))) if rng.random() < 0.7 else number
        name = str(rng.choice(operators))
        return call(name, *(tree(depth - 1) for _ in range(OPERATORS[name].arity)))

    for _ in range(count):
        terms = tuple(map(Variable, range(rng.integers(4))))
        yield Candidate(tree(3), "power" if rng.random() < 0.4 else "additive", terms)


@pytest.mark.parametrize(
    ("law", "disguise"),
    [
        ("x*cos(y)/(4*pi*z**2)", power("sin(y - 1.5708)")),
        ("x*cos(y)", power("1/cos(y)**2")),
        ("x*(y - z)", power("sqrt((1.0001*y - z)**2)")),
        ("-3*x**2/(5*z)", power("1")),
        ("sqrt(x*y/z)", power("x")),
        ("x*log(y/z)", power("log(z) - log(y)")),
        ("x/sqrt(1 - y**2/(16*z**2))", power("4.001*z/y - y/(3.999*z)")),
        ("exp(-((x - y)/z)**2/2)/(sqrt(2*pi)*z)", power("exp((x/z - y/z)**2)")),
        ("(x + y)/(1 + x*y/z**2)", candidate("(z/x + z/y)/(1.3*z/x/y + 1.3001/z)")),
        ("sin(2*x)*y", candidate("cos(x + x - 1.5708)*y*z/z + 1e-6*exp(z)")),
        ("x*y + z/2", candidate("x*y", terms=range(3))),
        ("x", candidate("x*sin(y)**2 + 1.0001*x*cos(y)**2")),
        ("10 - x*y/(1 + x**2/2)", candidate("(5*x*x - x*y + 10.001)/(0.5*x*x + 1)")),
        ("x*exp(-y**2/2)", power("1 - 0.001*y*y")),
        ("sin(x - y)/2 - sin(x)", candidate("log(23*sin(x - y) - 45*sin(x) + 800 - x)")),
        ("(x - y)**2", candidate("x*x - 2.0001*x*y + y*y")),
    ],
)
def test_disguised_laws_come_out_as_sympy_knows_them(law, disguise):
    polisher = polished(*table(law), disguise)
    best, truth = polisher.front().best, parse(law, NAMES)
    assert polisher.exact
    assert best.size <= truth.size
    assert sympy.simplify(best.sympy() - truth.sympy()) == 0


@pytest.mark.parametrize("noise", [0.0, 0.01, 0.1])
def test_real_decimals_stay_decimals(noise):
    X, y = table("1.7*exp(-0.43*x)*cos(2.9*y)", rows=2000, noise=noise)
    overfitted = candidate("sin(2.9001*y + 1.5707)/exp(0.43*x + 0.2) + 0.001*sin(7*z)")
    polisher = polished(X, y, candidate("cos(2.9*y)"), overfitted, candidate("cos(2.9*y)/x"))
    best = polisher.front().best
    assert best.size == 11
    assert decimals(best) == pytest.approx([0.43, 1.7, 2.9], rel=noise / 3, abs=0)
    assert polisher.exact == (noise == 0)


@pytest.mark.parametrize("noise", [0.0, 0.1])
def test_gravity_in_real_units(noise):
    X, y = table("6.674e-11*x*y/z**2", [1e24, 1e24, 1e8], [9e24, 9e24, 1e9], 2000, noise)
    best = polished(X, y, power("x/1e24")).front().best
    assert best.text(2) == "6.7e-11*x*y/z**2"


def test_kepler_from_six_planets():
    axis = [0.389, 0.724, 1.0, 1.524, 5.2, 9.51]
    period = [87.77, 224.7, 365.25, 686.95, 4332.62, 10759.2]
    rivals = ["x**1.505", "x**1.5 + 1e-5*exp(x)", "x**1.5 + 2e-5*x**4", "x*x", "x**1.5 - 0.003"]
    polisher = polished(axis, period, *map(candidate, rivals), power("1", 1))
    assert polisher.front().best.text(3) == "365.0*x**(3/2)"
    assert not polisher.exact


@pytest.mark.parametrize("scale", [1e-9, 1e20])
def test_choice_does_not_depend_on_the_units_of_y(scale):
    X, y = table("3.3*x/(0.7 + x) + 1.9*y", noise=0.01)
    disguise = candidate("1/(2.1/x + 3)", terms=range(3))
    plain, scaled = (polished(X, y * s, disguise).front().best for s in (1, scale))
    assert scaled.size == plain.size
    np.testing.assert_allclose(scaled(X), scale * plain(X), rtol=1e-3)


def test_timestamps():
    X, y = table("3.3 + 2.1*sin(0.013*(x - 1.7e9))", 1.7e9, 1.7e9 + 1000)
    polisher = polished(X, y, candidate("sin(3.9001*((x - 1.7e9)/300))"))
    assert polisher.front().best.size <= 12
    np.testing.assert_allclose(polisher.front().best(X), y, atol=1e-6)


def test_relative_noise_is_fitted_as_such():
    X, y = table("2.3*exp(4.1*x) + 310*y", high=5.0)
    y *= np.exp(0.02 * np.random.default_rng(1).normal(size=len(y)))
    best = polished(X, y, candidate("exp(4.1*x) + 130*y")).front().best
    assert decimals(best) == pytest.approx([2.3, 4.1, 310], rel=0.1)


def test_constants_are_the_weighted_optimum_of_all_rows():
    X, y = table("2.3*exp(-0.7*x)", rows=3000, noise=0.05)
    weights = np.random.default_rng(1).uniform(0.5, 2, len(y))
    best = polished(X, y, candidate("exp(-0.6*x)"), weights=weights).front().best
    optimum = curve_fit(lambda x, k, a: a * np.exp(-k * x), X[:, 0], y, sigma=weights**-0.5)[0]
    assert decimals(best) == pytest.approx(optimum, rel=2e-4)


@pytest.mark.parametrize(
    "record",
    [
        lambda values: values.astype(np.float32).astype(float),
        lambda values: np.round(values, 6),
        np.vectorize(lambda value: float(f"{value:.7g}")),
    ],
)
def test_a_law_is_exact_to_the_rounding_of_the_data(record):
    X, y = table("1.7*exp(-0.43*x)*y")
    polisher = polished(record(X), record(y), power("exp(x)"))
    assert polisher.exact
    assert decimals(polisher.front().best) == [0.43, 1.7]


def test_a_look_alike_is_not_exact():
    X, y = table("exp(x)", 1.0, 1.2)
    y = y.astype(np.float32).astype(float)
    series = tuple(parse(f"x**{k}", NAMES).root for k in range(1, 6))
    polisher = polished(X, y, Candidate(Number(1.0), "additive", series))
    assert polisher.front()[-1].loss < 1e-12
    assert not polisher.exact
    polisher.add(candidate("exp(1.01*x)"))
    assert polisher.exact
    assert str(polisher.front().best) == "exp(x)"


def test_one_wrong_row_outside_the_sample_denies_exactness():
    X, y = table("x*y", rows=50_000)
    y[-1] += 1e-3
    assert not polished(X, y, candidate("x*y")).exact


@pytest.mark.parametrize("rows", [50_000, 150_000])
def test_a_formula_undefined_on_one_row_is_not_listed(rows):
    X, y = table("log(x) + log(y + z - 2)", rows=rows)
    X[-1, 0], X[-2, 1:] = -1, 1.0001
    undefined = ["log(x) + log(y + z - 2)", "x/2 + sqrt(y + z - 2.0005)"]
    front = polished(X, y, *map(candidate, ["x", *undefined])).front()
    assert all(np.isfinite(entry.expression(X)).all() for entry in front)
    assert "x" in front.best.used_names


@pytest.mark.parametrize("rows", [3, 10, 200])
def test_pure_noise_gives_a_constant(rows):
    rng = np.random.default_rng(rows)
    X, y = rng.uniform(1, 3, (rows, 3)), 4000 + rng.normal(size=rows)
    polisher = polished(X, y, *random_candidates(100), operators=list(OPERATORS))
    assert polisher.front().best.size == 1
    assert not polisher.exact


@pytest.mark.parametrize("value", [0.0, 0.1, -4e20])
def test_constant_y(value):
    X = table("x")[0]
    polisher = polished(X, np.full(len(X), value), *random_candidates(20))
    assert polisher.exact
    assert [(entry.expression(X)[0], entry.loss) for entry in polisher.front()] == [(value, 0)]


@pytest.mark.parametrize("found", [candidate("x*x"), power("1", 1), candidate("x**2.01")])
def test_four_rows_of_a_square(found):
    assert str(polished(range(4), [0, 1, 4, 9], found).front().best) == "x**2"


def test_a_pole_between_rows_must_earn_its_place():
    x = np.arange(20.0)
    y = x + 0.1 * np.random.default_rng(0).normal(size=20)
    y[[9, 10]] += -0.5, 0.5
    assert polished(x, y, candidate("x"), candidate("x + 0.25/(x - 9.5)")).front().best.size == 1
    assert polished(x, x + 1 / (x - 9.3), candidate("x + 1/(x - 9.31)")).exact


@pytest.mark.parametrize(
    "operators",
    [tuple(OPERATORS), ("add", "mul"), ("sub", "div"), ("add", "sin"), ("max", "exp"), ("pow",)],
)
@pytest.mark.parametrize("max_size", [1, 6, 25])
def test_front_keeps_its_promises(operators, max_size):
    X, y = table("x*exp(y) + sin(z)", [0.1, -1, -3], [2, 1, 3], rows=700, noise=0.05)
    weights = np.random.default_rng(1).uniform(0.1, 5, len(y))
    polisher = polished(X, y, weights=weights, operators=operators, max_size=max_size)
    for item in random_candidates(25, operators):
        score = polisher.score
        seed = polisher.add(item)
        assert polisher.score <= score
        assert seed is None or nodes.size(seed) <= max_size
    front = polisher.front()
    assert all(a.size < b.size and a.loss > b.loss for a, b in pairwise(front))
    for expression, loss in front:
        assert loss == pytest.approx(np.average((expression(X) - y) ** 2, weights=weights), 1e-12)
        assert expression.size <= max_size
        used = {node.name for node in nodes.walk(expression.root) if isinstance(node, Apply)}
        assert used <= {*operators, "neg", *(["pow"] if "mul" in operators else [])}


def test_the_core_is_kept_as_written_if_the_operators_cannot_write_its_normal_form():
    X, y = table("x*y")
    best = polished(X, y, candidate("x/(1.01/y)"), operators=["div"]).front().best
    np.testing.assert_allclose(best(X), y)


def test_work_is_bounded_and_not_repeated():
    X, y = table("x*y + sin(3*z)", noise=0.01)
    sprawl = candidate(" + ".join(f"sin({k}.1*x + y/(z + {k}.3))" for k in range(8)))
    polisher = polished(X, y, max_size=100)
    polisher.add(sprawl)
    work = polisher.work
    assert 0 < work < 500_000
    polisher.add(sprawl)
    assert polisher.work == work


def test_results_do_not_depend_on_hash_order_or_on_looking_at_the_front():
    X, y = table("x*exp(y) + sin(z)", noise=0.01, rows=9000)
    arguments, candidates = (X, y, None, NAMES), list(random_candidates(20))
    script = """
import pickle, sys
from jaxsr.expressions.polish import Polisher
from jaxsr.expressions.polish.limits import Limits
from jaxsr.trees.operators import resolve_operators
arguments, candidates = pickle.load(sys.stdin.buffer)
polisher = Polisher(*arguments, resolve_operators(None), Limits(40))
for candidate in candidates:
    polisher.add(candidate)
    polisher.front()
print(polisher.front().to_records(), polisher.work)
"""
    output = subprocess.check_output(
        [sys.executable, "-c", script],
        input=pickle.dumps((arguments, candidates)),
        env={**os.environ, "PYTHONHASHSEED": "1"},
    )
    polisher = polished(X, y, *candidates)
    assert output.decode().strip() == f"{polisher.front().to_records()} {polisher.work}"
