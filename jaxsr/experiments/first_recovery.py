"""When a run that ended with the true law first held it. All doubt goes to the peer."""

import time
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from jaxsr.estimators.job import Report
from jaxsr.experiments.verdicts import TIMED_OUT, Verdict
from jaxsr.expressions.expression import Expression
from jaxsr.expressions.front import Front

JUDGING_SECONDS = 2.0  # Of processor time, for all the earlier formulas of one run.


class Course(NamedTuple):
    """The fronts that a fit showed on its way, and how it ended."""

    fronts: Sequence[tuple[Report, Front]]
    end: Report
    is_peer: bool


def first_recovery(course: Course, judge: Callable[[Expression], Verdict]) -> float:
    """The seconds until `judge` accepts jaxsr's chosen formula, or any on the peer's front.

    A fit that stopped by itself is charged its whole time. If judging runs out of time, jaxsr is
    charged its whole time too, and the peer is credited with the moment that was reached.
    """
    if course.end.stopped in ("time", "budget"):
        deadline = time.process_time() + JUDGING_SECONDS
        for seconds, formula in _sightings(course):
            verdict = judge(formula) if time.process_time() < deadline else TIMED_OUT
            if verdict or (course.is_peer and verdict == TIMED_OUT):
                return seconds
    return course.end.seconds


def _sightings(course: Course) -> Iterator[tuple[float, Expression]]:
    seen = set()
    for report, front in course.fronts:
        for formula in [entry.expression for entry in front] if course.is_peer else [front.best]:
            if formula not in seen:
                seen.add(formula)
                yield report.seconds, formula
