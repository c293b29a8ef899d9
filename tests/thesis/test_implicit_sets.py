import numpy as np
import pytest

from jaxsr import parse
from jaxsr.experiments.implicit_sets import implicit_problem, judge_equations, load_implicit_suite
from jaxsr.expressions.gradients import values_and_gradients


def judged(name, *formulas, noise=0.0, lenient=False):
    problem = implicit_problem(name)
    equations = [parse(formula, names=problem.names) for formula in formulas]
    return judge_equations(problem, problem.sample(1, noise), equations, lenient)


def test_suites():
    assert len(load_implicit_suite("implicit-thesis")) == 23
    assert len({problem.name for problem in load_implicit_suite("implicit")}) == 38
    with pytest.raises(ValueError, match="implicit-harder"):
        load_implicit_suite("harder")
    with pytest.raises(ValueError, match="circle"):
        implicit_problem("cirlce")


@pytest.mark.parametrize("problem", load_implicit_suite("implicit"), ids=lambda p: p.name)
def test_points_lie_on_the_true_equations(problem):
    cloud, noisy = problem.sample(3), problem.sample(3, noise=0.01)
    assert len(cloud.points) >= 300
    np.testing.assert_array_equal(cloud.points, noisy.clean)
    assert not np.array_equal(cloud.points, problem.sample(4).points)
    added = (noisy.points - noisy.clean).std(axis=0)
    np.testing.assert_allclose(added, 0.01 * cloud.points.std(axis=0), rtol=0.2)
    judgement = judge_equations(problem, cloud, problem.truth)
    assert judgement.accurate and judgement.exact and judgement.validated
    assert judgement.distance <= (problem.drift or 1e-10)


def test_distance_is_in_standard_deviations():
    judgement = judged("circle", "x**2 + y**2 - 1.1**2")
    assert judgement.distance == pytest.approx(0.1 * 2**0.5, rel=0.03)
    assert judgement.accurate.reason == "too far from the points"
    assert judgement.validated  # The thesis's measure ignores the level.


@pytest.mark.parametrize(
    ("name", "formulas", "noise"),
    [
        ("circle", ["2.001 - 2*x*x - 1.999*y**2"], 0.01),
        ("circle", ["sqrt(x**2 + y**2) - 1"], 0),
        ("X", ["(x - y)*(x + y)"], 0),
        ("ideal-gas", ["p*v/(n*t) - 8.314"], 0),
        ("y=x=z", ["y - z", "z - x"], 0),
        ("unstable-bounce", ["v**2 + 20*y - 9.18"], 0),
        ("damped-wave", ["y - 1.001*exp(-0.3002*t)*sin(2.5001*t)"], 0.01),
        ("none-skewed", [], 0.01),
    ],
)
def test_other_forms_of_the_law_are_exact(name, formulas, noise):
    assert judged(name, *formulas, noise=noise).exact


@pytest.mark.parametrize(
    ("name", "formulas", "noise", "reason"),
    [
        ("circle", ["x**2 + y**2 + 0.001*x - 1"], 0.01, "other terms"),
        ("line-circle-interspersed", ["(x**2 - y**2)*(x**2 + y**2 - 1)"], 0, "other terms"),
        ("pendulum-energy", ["(w + 5)*(w**2 - 2*cos(theta) - 1.6)"], 0, "too long"),
        ("y=x=z", ["x + y - 2*z", "x - y"], 0, "too long"),
        ("y=x=z", ["tanh(x - y)", "x - z"], 0, "other functions"),
        ("y=x=z", ["sin(x) - sin(y)", "x - z"], 0, "other functions"),
        ("y=x", ["y - 10*tanh(0.1*x)"], 0.01, "another form"),
    ],
)
def test_look_alikes_are_accurate_but_not_exact(name, formulas, noise, reason):
    judgement = judged(name, *formulas, noise=noise)
    assert judgement.accurate
    assert judgement.exact.reason == reason


@pytest.mark.parametrize(
    ("name", "formulas", "reason"),
    [
        ("circle", [], "too few equations"),
        ("none-uniform", ["x - y"], "too many equations"),
        ("circle", ["x - x"], "holds off the points too"),
        ("circle", ["log(x)"], "too far from the points"),
        ("circle", ["sin(1e9*x)"], "holds off the points too"),
        ("y=x=z", ["x - y", "2*y - 2*x"], "dependent equations"),
        ("y=x=z", ["x - y"], "too few equations"),
    ],
)
def test_wrong_answers_are_refused(name, formulas, reason):
    judgement = judged(name, *formulas, noise=0.01)
    assert judgement.accurate.reason == reason
    assert not judgement.exact


def test_lenient_judging_takes_one_equation_of_two():
    assert judged("y=x=z", "y - z", lenient=True).exact
    assert not judged("y=x=z", "y + z", lenient=True).accurate


def test_gradients_match_sympy():
    import sympy

    formula = parse("-sin(x*y)/(2 + x**2) + y**x", names=("x", "y", "z"))
    points = np.random.default_rng(0).uniform(0.5, 2, (5, 3))
    symbols = sympy.symbols("x y z")
    slopes = sympy.lambdify(symbols, [formula.sympy().diff(symbol) for symbol in symbols])
    values, gradients = values_and_gradients(formula.root, points)
    np.testing.assert_allclose(values, formula(points))
    np.testing.assert_allclose(gradients, [slopes(*point) for point in points])
