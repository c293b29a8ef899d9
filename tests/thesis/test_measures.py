"""Normals, the six fitness functions and the validation measure."""

from itertools import combinations, permutations

import jax
import numpy as np
import pytest

from jaxsr import parse
from jaxsr.engine.engine import Engine
from jaxsr.estimators.thesis.validation import validation
from jaxsr.fitting.gradient_fitness import FITNESS, Target, fitness_of
from jaxsr.fitting.normals import local_normals
from jaxsr.trees.operators import resolve_operators
from jaxsr.trees.tensors import from_postfix

pytestmark = pytest.mark.usefixtures("float64")

ENGINE = Engine(resolve_operators(["add", "sub", "mul", "log"]), "branching")
compiled_fitness = jax.jit(fitness_of, static_argnums=0)


def fitness(name, formula, points, normals):
    """On a padded sample of three columns."""
    padded = (np.resize(np.array(rows, float), (8, 3)).T for rows in (points, normals))
    return fitness_on(name, formula, *padded, used=len(points))


def fitness_on(name, formula, points, normals, used):
    trees = from_postfix([formula], ENGINE.operators, 16)
    normals = normals / np.linalg.norm(normals, axis=0)
    target = Target(points, normals, np.arange(points.shape[1]) < used, FITNESS[name])
    return float(compiled_fitness(ENGINE, target, trees._replace(value=np.float64(trees.value)))[0])


def test_the_worked_example_of_schmidt_and_lipsons_fitness():
    points = np.array([[1, -1], [-1, -1]]) / 2**0.5  # On the unit circle, so its normals too.
    found = fitness_on("schmidt-lipson", [0, 0, "mul", 1.0, "sub", 1, "sub"], points, points, 2)
    assert found == pytest.approx(np.log(2) / 2)
    assert round(found, 2) == 0.35


@pytest.mark.parametrize(
    ("formula", "expected", "digits"), [("x**2 - y", 0.0636, 4), ("y", 0.31, 2)]
)
def test_the_worked_examples_of_validation(formula, expected, digits):
    """For the first, the thesis prints 0.0587."""
    angle = np.pi * (np.arange(2000) + 0.5) / 2000
    half_circle = np.column_stack([np.cos(angle), -np.sin(angle)])
    assert round(validation(parse(formula, names=("x", "y")).root, half_circle), digits) == expected


def test_validation_ignores_up_to_five_percent_of_points_without_a_gradient():
    root, x = parse("x**2", names=["x"]).root, np.ones((100, 1))
    x[:5] = 0
    assert validation(root, x) == pytest.approx(0.05 / 2)
    x[5] = 0
    assert validation(root, x) == np.inf
    assert validation(parse("log(x)", names=["x"]).root, x) == np.inf


def by_the_book(name, g, n):
    def gap(j, k):
        return abs(g[j] / g[k] - n[j] / n[k])

    pairs = list(combinations(range(3), 2))
    if name == "schmidt-lipson":
        return np.mean([np.log1p(gap(j, k)) for j, k in pairs]) / 5
    return np.log1p(
        {
            "inner-product": 1 - abs(g @ n) / np.linalg.norm(g) / np.linalg.norm(n),
            "sad": sum(gap(j, k) for j, k in permutations(range(3), 2)),
            "ssd": sum(gap(j, k) ** 2 for j, k in permutations(range(3), 2)),
            "siad": sum(min(gap(j, k), gap(k, j)) for j, k in pairs),
            "sisd": sum(min(gap(j, k), gap(k, j)) ** 2 for j, k in pairs),
        }[name]
    )


@pytest.mark.parametrize("name", FITNESS)
def test_fitness_follows_its_formula(name):
    points, normals = np.random.default_rng(0).normal(size=(2, 5, 3))
    formula = [0, 1, "mul", 2, 2, "mul", 1.5, "mul", "add"]
    gradients = points[:, [1, 0, 2]] * [1, 1, 3]
    expected = sum(by_the_book(name, g, n) for g, n in zip(gradients, normals, strict=True))
    assert fitness(name, formula, points, normals) == pytest.approx(expected)


@pytest.mark.parametrize("name", FITNESS)
def test_normals_along_an_axis_favour_only_the_true_plane(name):
    points, normals = np.random.default_rng(0).uniform(1, 2, (5, 3)), [[0, 0, -1]] * 5
    assert fitness(name, [2], points, normals) == 0
    assert 0 < fitness(name, [0], points, normals) <= fitness(name, [1.0], points, normals) < np.inf
    assert fitness(name, [2, "log"], -points, normals) == np.inf


@pytest.mark.parametrize("scale", [1e-200, 1, 1e200])
def test_normals_of_a_sphere_point_along_its_radii(scale):
    points = np.random.default_rng(0).normal(size=(4000, 3))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    normals = local_normals(scale * points, scale * points[:50], 10)
    np.testing.assert_allclose(np.abs(np.sum(normals * points[:50], axis=1)), 1, atol=0.005)


def test_wide_tables_get_enough_neighbours():
    points = np.random.default_rng(0).normal(size=(100, 12))
    points -= points.mean(axis=1, keepdims=True)
    np.testing.assert_allclose(np.abs(local_normals(points, points[:5], 10)), 12**-0.5)
