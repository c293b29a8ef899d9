"""The search among a formula's neighbours, without the compiled search."""

import numpy as np
import pytest
from scipy.optimize import least_squares

from jaxsr import parse
from jaxsr.experiments.form_rule import judge_form
from jaxsr.expressions.losses import bind_loss
from jaxsr.expressions.polish import Candidate, Polisher, algebra
from jaxsr.expressions.polish.binning import Bins
from jaxsr.expressions.polish.brittleness import is_brittle
from jaxsr.expressions.polish.constants import MINUS_ONE
from jaxsr.expressions.polish.growing import Grower
from jaxsr.expressions.polish.limits import Limits
from jaxsr.expressions.polish.model import Fitter
from jaxsr.expressions.polish.pieces import pieces
from jaxsr.expressions.polish.poles import has_pole
from jaxsr.expressions.polish.symmetries import Slopes
from jaxsr.expressions.polish.table import Table
from jaxsr.expressions.polish.traversal import read
from jaxsr.expressions.polish.writing import Writer
from jaxsr.trees.operators import resolve_operators

NAMES = ["a", "b", "c", "d"]
OPERATORS = resolve_operators(None)


def table(law, noise=0.0, rows=2000):
    rng = np.random.default_rng(0)
    X = rng.uniform([1, 1, 3, 1], [5, 2, 10, 5], (rows, 4))
    y = parse(law, NAMES)(X)
    return X, y + noise * y.std() * rng.normal(size=rows)


def explored(X, y, start=None, spells=30, operators=OPERATORS, max_size=40):
    polisher = Polisher(X, y, None, NAMES, operators, Limits(max_size))
    if start:
        polisher.restart([(parse(start, NAMES).root,)])
    for _ in range(spells):
        polisher.explore(30_000)
    return polisher


def fitted(text, X, y):
    rows, fitter = (
        Table(X, bind_loss(None, y), None),
        Fitter(Writer(o.name for o in OPERATORS), Limits(40)),
    )
    with np.errstate(all="ignore"):
        return fitter.fit(read(parse(text, NAMES).root, rows.positive), rows.large), fitter, rows


@pytest.mark.parametrize(
    ("law", "look_alike"),
    [
        ("a/sqrt(1 - (b/c)**2)", "1.0*a*exp(0.6*(b/c)**2.2)"),
        ("d*(1 - exp(-0.7*a*b))", "1.0*d*tanh(0.5*(a*b)**0.8)"),
        ("d*(2.3 + sin(a)**2)", "2.8*d*exp(-0.2*cos(2.0*a))"),
        ("a*d + 0.4*b*log(c)", "1.0*a*d + 0.36*b*c**0.38"),
    ],
)
def test_a_noisy_look_alike_becomes_the_law(law, look_alike):
    X, y = table(law, noise=0.003)
    best = explored(X, y, look_alike).front().best
    assert judge_form(parse(law, NAMES), best, X, noisy=True).recovered, str(best)


def test_a_law_is_grown_from_nothing_and_the_front_has_its_steps():
    X, y = table("2.5*a*b - 1.3*sqrt(c) + 0.7/d")
    polisher = explored(X, y, spells=60)
    assert polisher.exact
    np.testing.assert_allclose(polisher.front().best(X), y, rtol=1e-9)
    assert len(polisher.front()) >= 4


def test_noise_alone_grows_into_nothing():
    X, _ = table("a", rows=200)
    y = np.random.default_rng(1).normal(3, 1, len(X))
    assert explored(X, y).front().best.size == 1


@pytest.mark.parametrize("names", [["add", "mul"], ["add", "sub", "div", "exp"]])
def test_neighbours_keep_to_the_operators_and_the_size(names):
    X, y = table("sin(a)*b + sqrt(c)", noise=0.01, rows=300)
    front = explored(X, y, operators=resolve_operators(names), max_size=15).front()
    assert front[-1].loss < 0.5 * y.var()
    for entry in front:
        assert entry.expression.size <= 15
        assert Writer(names).permits(entry.expression.root)


def test_exploring_is_repeatable():
    X, y = table("sin(a)*b + sqrt(c)", noise=0.1, rows=300)
    first, second = ([str(e.expression) for e in explored(X, y, spells=8).front()] for _ in "12")
    assert first == second


def test_the_forecast_of_a_new_term_is_what_a_fit_gives():
    X, y = table("2*a + 0.3*b*c", noise=0.1)
    model, fitter, rows = fitted("2.0*a + 3.0", X, y)
    with np.errstate(all="ignore"):
        forecast, form = min(Grower(fitter, rows.large, rows.variables).proposals(model, []))
        trial = fitter.fit(form, rows.large)
    oracle = least_squares(
        lambda p: p[0] * X[:, 0] + p[1] + p[2] * X[:, 1] * X[:, 2] - y, [1, 1, 1]
    )
    assert trial.loss == pytest.approx(np.mean(oracle.fun**2))
    assert forecast == pytest.approx(trial.score, abs=10)


def test_a_binned_curve_is_the_function_and_its_scatter_the_noise():
    rng = np.random.default_rng(0)
    u, carrier, noise = rng.uniform(1, 6, 5000), rng.uniform(1, 2, 5000), rng.normal(0, 0.1, 5000)
    bins, clean = Bins(u, carrier), carrier * np.sin(u)
    curve = bins.curve(clean, clean)
    np.testing.assert_allclose(curve.values, np.sin(curve.u), atol=3e-4)
    assert bins.scatter(clean + noise) == pytest.approx(noise @ noise, rel=0.02)


@pytest.mark.parametrize(
    ("text", "quantities"),
    [
        ("c*(sin(a)*cos(d) - cos(a)*sin(d))", ["a - d"]),
        ("d*exp(-a*b/c)", ["a*b/c"]),
        ("sin(a + b)/c", ["a + b"]),
        ("a*b**2/sqrt(c)", []),
    ],
)
def test_slopes_show_the_quantities_that_a_formula_hides(text, quantities):
    model, fitter, _ = fitted(text, *table(text))
    with np.errstate(all="ignore"):
        found = [fitter.writer.write(form) for form in Slopes(model).quantities()]
    assert found[:1] == [parse(quantity, NAMES).root for quantity in quantities]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a + 1e-60*b**200", True),
        ("a + 0.01/(c - 2.95)", True),
        ("sqrt(a - 0.999)", True),
        ("a*exp(b)/c**3 + sqrt(d)", False),
    ],
)
def test_brittle_formulas_are_told_from_sound_ones(text, expected):
    X, y = table("a + b", rows=100)
    with np.errstate(all="ignore"):
        sample = Table(X, bind_loss(None, y), None).large
        assert is_brittle(parse(text, NAMES).root, sample) == expected


@pytest.mark.parametrize(
    ("text", "expected"), [("d*sin(a - c)/(a - c)", False), ("d + 1e-6/(a - c)", True)]
)
def test_a_pole_that_cancels_is_none(text, expected):
    assert has_pole(fitted(text, *table(text))[0]) == expected


def test_a_term_that_only_fits_outliers_at_the_edge_is_not_chosen():
    X, y = table("2*a + b", noise=0.02, rows=150)
    X[:3, 1], y[:3] = [2.01, 2.02, 2.03], 2 * X[:3, 0] + [2.5, 4, 10]
    polisher = Polisher(X, y, None, NAMES, OPERATORS, Limits(40))
    for terms in (["a", "b"], ["a", "b", "b**300.0"]):
        polisher.add(
            Candidate(parse("1").root, "additive", tuple(parse(t, NAMES).root for t in terms))
        )
    beyond = X * [1, 1.02, 1, 1]
    assert np.abs(polisher.front().best(beyond)).max() < 30
    assert np.abs(polisher.front()[-1].expression(beyond)).max() > 1000


@pytest.mark.parametrize(
    ("law", "disguise"),
    [
        ("d/(exp(a*b/c) + exp(-a*b/c))", "d*sqrt(1 - tanh(a*b/c)**2)"),
        ("d/(4*pi*sqrt(a**2 + c**2 - 2*a*c*cos(b)))", "d/sqrt((a**2 + c**2)/2 - a*c*cos(b))"),
        ("exp(-a**2/2)", "1/sqrt(exp(a)**a)"),
    ],
)
def test_an_exact_law_is_written_as_people_write_it(law, disguise):
    polisher = Polisher(*table(law), None, NAMES, OPERATORS, Limits(40))
    polisher.add(Candidate(parse(disguise, NAMES).root, "additive"))
    assert polisher.front().best.sympy() == parse(law, NAMES).sympy()


@pytest.mark.parametrize("law", ["3*2**a", "b*10**(-a)"])
def test_a_rate_of_doubling_or_of_decades_is_written_as_a_power(law):
    X, y = table(law)
    polisher = Polisher(X, y, None, NAMES, OPERATORS, Limits(40))
    polisher.add(Candidate(parse("exp(a)", NAMES).root, "power", (parse("b", NAMES).root,)))
    best = polisher.front().best
    assert best.sympy() == parse(law, NAMES).sympy()
    polisher.restart([(best.root,)])
    assert polisher.leader == best.root


def test_a_sum_with_a_constant_that_is_not_finite_is_no_piece():
    a, b = (algebra.variable(k, positive=True) for k in (0, 1))
    broken = algebra.add(algebra.multiply(algebra.fitted(np.nan), a), b)
    form = algebra.multiply(a, b, algebra.apply("log", broken))
    ratio = algebra.multiply(a, algebra.power(b, MINUS_ONE))
    assert set(pieces(form)) == {algebra.multiply(a, b), ratio}
