"""What the sparse stage finds, judged against the formulas that made the points."""

import numpy as np
import pandas as pd
import pytest
import sympy
from numpy import cos, sin

from jaxsr import ImplicitRegressor
from jaxsr.experiments.implicit_sets import implicit_problem, judge_equations, load_implicit_suite

pytestmark = pytest.mark.usefixtures("sparse_only")

NOISY = ["pend1", "random-quartic", "line-circle-interspersed", "y=x=z", "kepler", "helix"]
SLOW = ["damped-wave", "pendulum-distractors", "torus", "pend2", "x+y+z=0", "SlideX-literal"]
CLEAN = [problem.name for problem in load_implicit_suite("implicit") if problem.name not in SLOW]


def tilted_ellipse(angles, centre, size=1.0):
    u, v = 3 * size * cos(angles), size * sin(angles)
    return np.array([centre[0] + 0.8 * u - 0.6 * v, centre[1] + 0.6 * u + 0.8 * v])


def with_noise(points, level, seed=1):
    spread = level * points.std(1, keepdims=True)
    return points + spread * np.random.default_rng(seed).normal(size=points.shape)


@pytest.mark.parametrize(("name", "noise"), [(n, 0) for n in CLEAN] + [(n, 0.01) for n in NOISY])
def test_benchmark_sets(name, noise):
    problem = implicit_problem(name)
    cloud = problem.sample(7, noise)
    model = ImplicitRegressor().fit(cloud.points)
    verdict = judge_equations(problem, cloud, model.equations_)
    assert verdict.accurate if noise else verdict.exact, model.text()


@pytest.mark.parametrize(
    ("make", "text"),
    [
        (lambda t: [cos(t), sin(t)], "x**2 + y**2 - 1 = 0"),
        (lambda t: [3 + 2 * cos(t), 2 * sin(t) - 5], "(x - 3)**2 + (y + 5)**2 - 4 = 0"),
        (lambda t: [2.5e-9 * cos(t), 2.5e-9 * sin(t)], "x**2 + y**2 - 6.25e-18 = 0"),
        (lambda t: [t, 1.7 * t**2 - 0.7 * t + 2.2], "y - 1.7*x**2 + 0.7*x - 2.2 = 0"),
        (lambda t: [t, t, 0 * t + 2.5], "x - y = 0\nz - 2.5 = 0"),
        (lambda t: [cos(t), np.arange(len(t)) % 2, sin(t)], "x**2 + z**2 - 1 = 0"),
    ],
)
def test_equations_are_normalised(fit, angles, make, text):
    model = fit(make(angles))
    assert model.text() == text
    assert model.report_.evaluations == model.report_.compile_seconds == 0


@pytest.mark.parametrize(("centre", "size"), [((2, -1), 1), ((1e6, -5e6), 1), ((0, 4e7), 1e6)])
@pytest.mark.parametrize("noise", [0, 0.01, 0.05])
def test_a_tilted_ellipse_anywhere(fit, angles, centre, size, noise):
    clean = tilted_ellipse(angles, centre, size)
    model = fit(with_noise(clean, noise))
    (equation,) = model.sympy()
    assert sympy.Poly(equation, *sympy.symbols("x y")).total_degree() == 2
    values = model.equations_[0]
    for stretch, sign in ((1 + noise + 1e-6, 1), (1 - noise - 1e-6, -1)):
        assert (np.sign(values(tilted_ellipse(angles, centre, size * stretch).T)) == sign).all()


@pytest.mark.parametrize("reach", [1, 1000])
def test_outliers_do_not_spoil_an_exact_law(fit, angles, reach):
    points = np.array([3 + 2 * cos(angles), 2 * sin(angles)])
    points[:, :15] = reach * np.random.default_rng(2).uniform(-3, 6, (2, 15))
    assert fit(points).text() == "(x - 3)**2 + y**2 - 4 = 0"


def test_twelve_points_fix_a_noisy_ellipse(fit, angles):
    model = fit(with_noise(tilted_ellipse(np.linspace(0, 6, 12), (2, -1)), 0.005))
    x, y = tilted_ellipse(angles, (2, -1))
    assert len(model.equations_) == 1
    assert -model.score(pd.DataFrame({"x": x, "y": y})) < 0.01


def test_order_and_repeats_of_rows_make_no_difference(fit, angles):
    points = with_noise(tilted_ellipse(angles, (2, -1)), 0.01)
    repeated = np.hstack([points[:, ::-1], np.repeat(points[:, :3], 500, 1)])
    assert fit(repeated).front_ == fit(points).front_


def test_many_rows_show_that_a_radius_is_not_round(fit):
    angles = np.random.default_rng(0).uniform(0, 2 * np.pi, 20_000)
    model = fit(with_noise(1.001 * np.array([cos(angles), sin(angles)]), 0.01))
    assert -model.equations_[0](np.zeros(2)) == pytest.approx(1.001**2, abs=7e-4)


@pytest.mark.parametrize("shape", [(2, 8), (2, 15), (3, 12), (2, 300)])
def test_random_points_hold_no_relation(fit, shape):
    random = np.random.default_rng(0)
    for points in (random.normal(size=shape), random.lognormal(0, 2, shape)):
        model = fit(points)
        assert (model.equations_, model.text()) == ([], "no relation")


def test_limits_on_operators_and_size(fit, angles):
    points = [angles, cos(angles)]
    assert fit(points).text() == "y - cos(x) = 0"
    for entry in fit(points, operators=["add", "sub", "mul"], max_size=25).front_:
        assert entry.size <= 25
        assert not entry.expression.sympy().atoms(sympy.Function)


def test_a_pendulums_energy_is_conserved(fit, angles):
    labels = np.repeat(["slow", "mid", "fast"], 100)
    swing = np.repeat([0.7, 1.5, 2.5], 100)
    angle = swing * cos(angles)
    speed = np.sign(sin(angles)) * np.sqrt(2 * 9.81 * (cos(angle) - cos(swing)))
    model = fit([angle, speed], labels)
    assert model.text() == "y**2 - 19.62*cos(x) = const"
    assert model.groups_.tolist() == ["fast", "mid", "slow"]
    np.testing.assert_allclose(model.levels_[:, 0], -19.62 * cos([2.5, 1.5, 0.7]))
    points = pd.DataFrame({"x": angle, "y": speed})
    assert model.distance(points, groups=labels).max() < 1e-9 < model.distance(points).mean()


def test_an_orbit_conserves_two_quantities(fit, angles):
    orbit = np.arange(len(angles)) % 6
    e, p, turn = 0.1 + 0.08 * orbit, 1 + 0.1 * (orbit % 4), np.exp(1j * orbit)
    place = turn * p / (1 + e * cos(angles)) * np.exp(1j * angles)
    speed = turn * 1j * (np.exp(1j * angles) + e) / np.sqrt(p)
    model = fit([place.real, place.imag, speed.real, speed.imag], orbit)
    assert {"x*u - y*z", "z**2 + u**2 - 2/sqrt(x**2 + y**2)"} <= set(map(str, model.equations_))


def test_clusters_conserve_nothing(fit):
    groups = np.arange(300) % 6
    assert fit(np.random.default_rng(0).normal(size=(2, 300)) + 9 * groups, groups).equations_ == []
