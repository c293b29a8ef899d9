"""The 23 sets in chapter 6 of Ruijter (2017). docs/thesis.md lists where they depart from it."""

from collections.abc import Sequence
from functools import cache, partial

import numpy as np
from numpy.random import Generator

from jaxsr.experiments.implicit_sets.problems import (
    ROWS,
    Columns,
    ImplicitProblem,
    either_sign,
    on_circle,
)

_GRAVITY = 10.0
_FALL_STEP, _FALL_ROWS = 0.002, 900  # Three flights.
_SWING_STEP, _STEPS_PER_ROW = 1e-4, 42  # About one period.
_XY, _XYZ = ("x", "y"), ("x", "y", "z")


def _thrown_mass(rng: Generator, *, lookahead: float, bounces: bool) -> Columns:
    """Height and speed. A step moves at the speed of `lookahead` steps later: 0 is Euler's rule."""
    states = [(0.0, 3.0)]
    while len(states) < _FALL_ROWS:
        y, v = states[-1]
        loss = _GRAVITY * _FALL_STEP
        is_bouncing = y < 0 and v < 0
        states.append(
            (y, -v) if is_bouncing else (y + _FALL_STEP * (v - lookahead * loss), v - loss)
        )
    table = np.transpose(states)
    return table if bounces else table[:, : np.argmax(table[0] < 0)]


@cache
def _pendulum_states() -> np.ndarray:
    """Angle and angular speed, after release at 45 degrees."""
    states = [(np.pi / 4, 0.0)]
    for _ in range(ROWS * _STEPS_PER_ROW - 1):
        angle, speed = states[-1]
        loss = _GRAVITY * _SWING_STEP * np.sin(angle)
        states.append((angle + _SWING_STEP * (speed - loss / 2), speed - loss))
    return np.transpose(states[::_STEPS_PER_ROW])


def _pendulum_positions(rng: Generator) -> Columns:
    angle = _pendulum_states()[0]
    return np.cos(angle), np.sin(angle)


def _pendulum_velocities(rng: Generator) -> Columns:
    """Both components of the velocity, and the depth below the pivot."""
    depth, side = _pendulum_positions(rng)
    speed = _pendulum_states()[1]
    return speed * depth, speed * side, depth


def _quartic(rng: Generator) -> Columns:
    x = rng.uniform(-5, 5, ROWS)
    return x, -np.polynomial.polynomial.polyval(x, [10, 7, 3, 9, 3])


def _elliptic_curve(rng: Generator) -> Columns:
    """Uniform points, moved onto the curve by the shortest Newton steps."""
    points = rng.uniform(-5, 5, (2, 2 * ROWS))
    for _ in range(60):
        x, y = points
        value, gradient = x**3 - x - y**2, np.array([3 * x**2 - 1, -2 * y])
        points = points - gradient * value / np.sum(gradient**2, axis=0)
    return points[:, (np.abs(value) < 1e-12) & (np.abs(points).max(axis=0) <= 5)][:, :ROWS]


def on_sphere(rng: Generator) -> Columns:
    """x and y are uniform on the unit disc."""
    squared_radius = rng.random(ROWS)
    x, y = np.sqrt(squared_radius) * on_circle(rng)
    return x, y, either_sign(rng, np.sqrt(1 - squared_radius))


def _cylinder(rng: Generator) -> Columns:
    x = rng.uniform(-1, 1, ROWS)
    return x, rng.uniform(-1, 1, ROWS), either_sign(rng, np.sqrt(1 - x * x))


def on_flats(rng: Generator, *, spans: Sequence, origin: Sequence[float] | float = 0.0) -> Columns:
    """For each of `spans`, which lists directions: the origin plus up to one of each direction.

    All the spans take the same random multiples.
    """
    multiples = rng.random((ROWS // len(spans), len(spans[0])))
    return (np.concatenate(multiples @ np.array(spans, float)) + origin).T


def _segment_and_circle(rng: Generator, *, centre: float) -> Columns:
    segment = np.tile(rng.random(ROWS // 2), (2, 1))
    return np.hstack([segment, on_circle(rng, ROWS // 2) + np.array([[centre], [0.0]])])


def _fall(name: str, formula: str, drift: float = 0.0) -> ImplicitProblem:
    lookahead = 0.5 if name.startswith("stable") else 0.0
    draw = partial(_thrown_mass, lookahead=lookahead, bounces=name.endswith("-bounce"))
    return ImplicitProblem(name, ("y", "v"), (formula,), draw, drift)


def _flat(
    name: str, formulas: tuple[str, ...], *spans: Sequence, origin: Sequence[float] | float = 0.0
) -> ImplicitProblem:
    names = _XYZ[: len(spans[0][0])]
    return ImplicitProblem(name, names, formulas, partial(on_flats, spans=spans, origin=origin))


THESIS = (
    _fall("stable-bounce", "v**2 + 20*y - 9"),
    _fall("stable-nobounce", "v**2 + 20*y - 9"),
    # Euler's rule gains energy at each bounce, so no law is exact. This is the second flight's.
    _fall("unstable-bounce", "v**2 + 0.02*v + 20*y - 9.18", drift=0.03),
    _fall("unstable-nobounce", "v**2 + 0.02*v + 20*y - 9.06"),
    ImplicitProblem(
        "pend2",
        ("vx", "vy", "y"),
        ("vx**2 + vy**2 - 20*y + 10*sqrt(2)", "y**2*(vx**2 + vy**2) - vx**2"),
        _pendulum_velocities,
        drift=0.002,
    ),
    ImplicitProblem("pend1", _XY, ("x**2 + y**2 - 1",), _pendulum_positions),
    ImplicitProblem("random-quartic", _XY, ("3*x**4 + 9*x**3 + 3*x**2 + 7*x + y + 10",), _quartic),
    ImplicitProblem("random-implicit-curve", _XY, ("x**3 - y**2 - x",), _elliptic_curve),
    ImplicitProblem("circle", _XY, ("x**2 + y**2 - 1",), on_circle),
    ImplicitProblem("sphere", _XYZ, ("x**2 + y**2 + z**2 - 1",), on_sphere),
    ImplicitProblem("cylinder", _XYZ, ("x**2 + z**2 - 1",), _cylinder),
    _flat("y=x,z=r", ("x - y",), [(1, 1, 0), (0, 0, 1)]),
    _flat("y=x=z", ("x - y", "x - z"), [(1, 1, 1)]),
    _flat("y=x", ("x - y",), [(1, 1)]),
    _flat("y=x,z=c", ("x - y", "z - 1"), [(1, 1, 0)], origin=(0, 0, 1)),
    _flat("x+y=0", ("x + y",), [(1, -1)]),
    _flat("z=0", ("z",), [(1, 0, 0), (0, 1, 0)]),
    _flat("x+y+z=1", ("x + y + z - 1",), [(1, 0, -1), (0, 1, -1)], origin=(0, 0, 1)),
    _flat("x+y+z=0", ("x + y + z",), [(1, 0, -1), (0, 1, -1)]),
    ImplicitProblem(
        "line-circle-interspersed",
        _XY,
        ("(x - y)*(x**2 + y**2 - 1)",),
        partial(_segment_and_circle, centre=0.0),
    ),
    _flat(
        "SlideX=0",
        ("(x + y + z)*(x - y + z)",),
        [(1, 0, -1), (0, 1, -1)],
        [(1, 0, -1), (0, 1, 1)],
    ),
    ImplicitProblem(
        "line-circle-disjoint",
        _XY,
        ("(x - y)*((x - 2)**2 + y**2 - 1)",),
        partial(_segment_and_circle, centre=2.0),
    ),
    _flat("X", ("x**2 - y**2",), [(1, 1)], [(1, -1)]),
)
