from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pytest

from jaxsr.expressions.staircase import inserted, staircase, through


class Point(NamedTuple):
    size: int
    loss: float


@pytest.fixture(params=range(20))
def points(request):
    rng = np.random.default_rng(request.param)
    sizes = rng.integers(1, 12, 25)
    return list(map(Point, sizes.tolist(), (rng.integers(0, 8, 25) - sizes).tolist()))


def test_a_staircase_is_what_nothing_dominates(points):
    def dominates(a, b):
        return a != b and a.size <= b.size and a.loss <= b.loss

    assert staircase(points) == sorted(
        {p for p in points if not any(dominates(q, p) for q in points)}
    )


def test_any_choice_is_listed_alone_at_its_size(points):
    for chosen in points:
        steps, index = inserted(chosen, staircase(points))
        assert steps[index] is chosen and all(a.size < b.size for a, b in pairwise(steps))
        assert {p for p in staircase(points) if p.size != chosen.size} <= set(steps)

        steps, index = through(chosen, points)
        assert steps[index] is chosen
        assert all(a.size < b.size and a.loss > b.loss for a, b in pairwise(steps))
    for chosen in staircase(points):
        assert through(chosen, points)[0] == staircase(points)


def test_slight_gains_can_be_passed_over():
    points = [Point(1, 1.0), Point(3, 0.995), Point(5, 0.5)]
    assert staircase(points, is_gain=lambda new, old: new < 0.99 * old) == [points[0], points[2]]
