"""Fifteen sets beyond the thesis: functions, extreme scales, idle columns, curves, and no law."""

from functools import partial

import numpy as np
from numpy.random import Generator
from scipy.special import lambertw

from jaxsr.experiments.implicit_sets.problems import (
    ROWS,
    Columns,
    ImplicitProblem,
    either_sign,
    on_circle,
)
from jaxsr.experiments.implicit_sets.thesis import on_flats, on_sphere

_XY, _XYZ = ("x", "y"), ("x", "y", "z")
_ENERGY = ("w**2/2 - cos(theta) - 0.8",)


def _wide_swing(rng: Generator) -> Columns:
    """Out to 143 degrees, where a parabola no longer passes for the cosine."""
    theta = on_circle(rng)[0] * np.arccos(-0.8)
    return theta, either_sign(rng, np.sqrt(np.abs(1.6 + 2 * np.cos(theta))))


def _swing_among_others(rng: Generator) -> Columns:
    theta, w = _wide_swing(rng)
    normal, uniform = rng.standard_normal(ROWS), rng.uniform(1, 3, ROWS)
    return normal, theta, uniform, w, rng.lognormal(sigma=0.5, size=ROWS)


def _sphere_among_others(rng: Generator) -> Columns:
    x, y, z = on_sphere(rng)
    huge, tiny = 1000 * rng.standard_normal(ROWS), rng.uniform(0, 0.001, ROWS)
    return x, huge, y, tiny, z, rng.standard_normal(ROWS)


def _gas(rng: Generator) -> Columns:
    volume, moles = rng.uniform(0.001, 0.003, ROWS), rng.uniform(0.1, 0.3, ROWS)
    temperature = rng.uniform(200, 500, ROWS)
    return 8.314 * moles * temperature / volume, volume, moles, temperature


def _planets(rng: Generator) -> Columns:
    """In metres and seconds, so that fourth powers are beyond float32."""
    axis = rng.uniform(5e10, 8e11, ROWS)
    return axis, axis * np.sqrt(2.97e-19 * axis)


def _predators_and_prey(rng: Generator) -> Columns:
    """With e(u) = u - log(u) - 1, the orbit is e(x) + 2*e(y) = 1. Lambert's W inverts e."""

    def populations(excess: np.ndarray, side: np.ndarray) -> np.ndarray:
        return -lambertw(-np.exp(-1 - excess), np.where(side > 0, -1, 0)).real

    across, up = on_circle(rng)
    return populations(across**2, across), populations(up**2 / 2, up)


def _far_ellipse(rng: Generator) -> Columns:
    """So far from the origin that the powers of x and y are nearly collinear."""
    u, v = np.array([[1, -(3**-0.5)], [0, 2 * 3**-0.5]]) @ on_circle(rng)
    return u + 100, v - 50


def _lemniscate(rng: Generator) -> Columns:
    cos, sin = on_circle(rng)
    x = cos / (1 + sin * sin)
    return x, x * sin


def _torus(rng: Generator) -> Columns:
    outwards, z = on_circle(rng)
    return *((2 + outwards) * on_circle(rng)), z


def _helix(rng: Generator) -> Columns:
    height = 4 * np.pi * rng.random(ROWS)
    return np.cos(height), np.sin(height), height


def _viviani(rng: Generator) -> Columns:
    """A cylinder cuts a sphere, and touches it where the curve crosses itself."""
    cos, sin = on_circle(rng)
    return 2 * np.array([cos * cos, cos * sin, sin])


def _damped_wave(rng: Generator) -> Columns:
    time = 6 * rng.random(ROWS)
    return time, np.sin(2.5 * time) / np.exp(0.3 * time)


def _cube(rng: Generator) -> Columns:
    return rng.random((3, ROWS))


def _skewed(rng: Generator) -> Columns:
    """Independent columns, whose long tails leave most points near the plane x = 0."""
    return *rng.lognormal(0, [[2], [1]], (2, ROWS)), rng.standard_exponential(ROWS)


HARDER = (
    ImplicitProblem(
        "SlideX-literal",
        _XYZ,
        ("x + y + z",),
        partial(on_flats, spans=([(1, 0, -1), (0, 1, -1)], [(1, 0, -1), (0, -1, 1)])),
    ),
    ImplicitProblem("pendulum-energy", ("theta", "w"), _ENERGY, _wide_swing),
    ImplicitProblem(
        "pendulum-distractors", ("a", "theta", "b", "w", "c"), _ENERGY, _swing_among_others
    ),
    ImplicitProblem(
        "sphere-distractors", tuple("xaybzc"), ("x**2 + y**2 + z**2 - 1",), _sphere_among_others
    ),
    ImplicitProblem("ideal-gas", tuple("pvnt"), ("p*v - 8.314*n*t",), _gas),
    ImplicitProblem("kepler", ("a", "t"), ("t**2 - 2.97e-19*a**3",), _planets),
    ImplicitProblem(
        "lotka-volterra", _XY, ("x + 2*y - log(x) - 2*log(y) - 4",), _predators_and_prey
    ),
    ImplicitProblem(
        "far-ellipse", _XY, ("(x - 100)**2 + (y + 50)**2 + (x - 100)*(y + 50) - 1",), _far_ellipse
    ),
    ImplicitProblem("lemniscate", _XY, ("(x**2 + y**2)**2 + y**2 - x**2",), _lemniscate),
    ImplicitProblem("torus", _XYZ, ("(x**2 + y**2 + z**2 + 3)**2 - 16*(x**2 + y**2)",), _torus),
    ImplicitProblem("helix", _XYZ, ("x - cos(z)", "y - sin(z)"), _helix),
    ImplicitProblem("viviani", _XYZ, ("x**2 + y**2 - 2*x", "z**2 + 2*x - 4"), _viviani),
    ImplicitProblem("damped-wave", ("t", "y"), ("y - exp(-0.3*t)*sin(2.5*t)",), _damped_wave),
    ImplicitProblem("none-uniform", _XYZ, (), _cube),
    ImplicitProblem("none-skewed", _XYZ, (), _skewed),
)
