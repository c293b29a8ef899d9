"""Whether found equations describe a cloud, and whether they are its true equations.

Distances are in standard deviations of the clean columns; a constant column has the unit 1.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares

from jaxsr.estimators.thesis.validation import validation
from jaxsr.experiments.implicit_sets.problems import Cloud, ImplicitProblem
from jaxsr.experiments.monomials import Term, expand
from jaxsr.experiments.verdicts import RECOVERED, Verdict
from jaxsr.expressions.expression import Expression
from jaxsr.expressions.gradients import values_and_gradients
from jaxsr.expressions.nodes import Apply, Node, walk
from jaxsr.expressions.skeleton import join, split

_CLEAN_TOLERANCE, _REFITTED_TOLERANCE = 1e-6, 1e-8
_LONGEST_STEP, _STEPS = 0.02, 20
_JITTER = 0.1
_LEAST_ANGLE = 0.01
_ROUNDING = 1e-10
_SHARE_OF_RANGE = 0.02  # At 0.01, the true law of unstable-bounce would fail.


class ImplicitJudgement(NamedTuple):
    accurate: Verdict
    exact: Verdict
    distance: float  # RMS, from the clean points to the equation that fits them worst.
    validation: float  # The thesis's measure, in the columns' own units, for that equation.
    validated: bool  # The thesis's success: `validation` is small beside the data's range.


def judge_equations(
    problem: ImplicitProblem, cloud: Cloud, equations: Sequence[Expression], lenient: bool = False
) -> ImplicitJudgement:
    """Judge equations, each meaning `= 0`. Columns are matched by position.

    *Accurate*: there are as many independent equations as true ones, and the clean points lie
    within half the noise of each, or within 1e-6 or the problem's drift if that is more.

    *Exact*: also, multiplied out, they have the true terms. Where other forms are as good (there
    are several equations, functions, or drift), any will do that has no more terms and no higher
    degree, and that holds on the clean points once its constants are refitted. It may not be
    one function of the law, nor bring in the further branches of a periodic function.

    If `lenient`, one equation is enough where several hold, as for a method that returns only one.

    *Validated* is our reading of the thesis's "significantly smaller than the range of the data":
    below 2% of the range of every column that varies.
    """
    clean, wanted = cloud.clean, len(problem.formulas)
    units = np.where(np.ptp(clean, axis=0) > 0, clean.std(axis=0), 1.0)
    roots = [equation.root for equation in equations]
    distance = max((_rms(_distances(root, clean, units)) for root in roots), default=np.inf)
    # Rounding errors are made equal, so that rank tests see them as ties.
    measure = max((max(validation(root, clean), _ROUNDING) for root in roots), default=np.inf)
    ranges = np.ptp(clean, axis=0)
    validated = bool(measure < _SHARE_OF_RANGE * ranges[ranges > 0].min())

    if len(roots) != wanted and not (lenient and 0 < len(roots) < wanted):
        accurate = Verdict(
            False, "too many equations" if len(roots) > wanted else "too few equations"
        )
    elif not roots:
        return ImplicitJudgement(RECOVERED, RECOVERED, 0.0, 0.0, True)
    elif distance > max(cloud.noise / 2, _CLEAN_TOLERANCE, problem.drift):
        accurate = Verdict(False, "too far from the points")
    else:
        accurate = _informative(roots, clean, units)
    exact = accurate and _exact(problem, equations, clean, units)
    return ImplicitJudgement(accurate, exact, distance, measure, validated)


def _rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.mean(values**2)))


def _first_order(root: Node, points: np.ndarray, units: np.ndarray) -> tuple[np.ndarray, ...]:
    """Signed distances from the zero set, were the formula linear, and its unit normals."""
    values, gradients = values_and_gradients(root, points)
    with np.errstate(all="ignore"):
        slope = np.hypot.reduce(gradients * units, axis=1)
        normals = np.nan_to_num(gradients * units / slope[:, None])
        return np.where(values == 0, 0.0, values / slope), normals


@np.errstate(all="ignore")
def _distances(root: Node, points: np.ndarray, units: np.ndarray) -> np.ndarray:
    """How far each point travels to the zero set, in short Newton steps.

    One long step would mislead near a crossing, where the gradient vanishes.
    """
    moved, shortest = np.zeros(points.shape), np.full(len(points), np.inf)
    for _ in range(_STEPS):
        left, normals = _first_order(root, points + moved * units, units)
        whole = np.linalg.norm(moved - left[:, None] * normals, axis=1)
        shortest = np.where(np.abs(left) <= _LONGEST_STEP, np.fmin(shortest, whole), shortest)
        moved -= np.clip(left, -_LONGEST_STEP, _LONGEST_STEP)[:, None] * normals
    far = np.nan_to_num(whole, nan=np.inf, posinf=np.inf)
    return np.where(np.isfinite(shortest), shortest, far)


def _informative(roots: list[Node], clean: np.ndarray, units: np.ndarray) -> Verdict:
    jittered = clean + np.random.default_rng(0).normal(0, _JITTER * units, clean.shape)
    if any(np.median(_distances(root, jittered, units)) < _JITTER / 10 for root in roots):
        return Verdict(False, "holds off the points too")
    normals = np.stack([_first_order(root, clean, units)[1] for root in roots], axis=1)
    if np.median(np.linalg.svd(normals, compute_uv=False)[:, -1]) < _LEAST_ANGLE:
        return Verdict(False, "dependent equations")
    return RECOVERED


def _exact(
    problem: ImplicitProblem, equations: Sequence[Expression], clean: np.ndarray, units: np.ndarray
) -> Verdict:
    found, true = ([_terms(e) for e in group] for group in (equations, problem.truth))
    if all(terms in true for terms in found):
        return RECOVERED
    has_functions = any(term.other for terms in found + true for term in terms)
    if len(true) == 1 and not has_functions and not problem.drift:
        return Verdict(False, "other terms")
    is_wrapped = any(len(terms) == 1 and term.other for terms in found for term in terms)
    if is_wrapped or _has_waves(equations) > _has_waves(problem.truth):
        return Verdict(False, "other functions")
    for cost in (len, _degree):
        if sum(map(cost, found)) > sum(sorted(map(cost, true), reverse=True)[: len(found)]):
            return Verdict(False, "too long")
    if sum(e.size for e in equations) > sum(1.5 * e.size + 4 for e in problem.truth):
        return Verdict(False, "too long")
    tolerance = max(_REFITTED_TOLERANCE, problem.drift)
    if any(_refitted_distance(e.root, clean, units) > tolerance for e in equations):
        return Verdict(False, "another form")
    return RECOVERED


def _terms(equation: Expression) -> frozenset[Term]:
    """The terms, the constant among them, once any division by columns is cleared."""
    terms = list(expand(equation.root, Term((0,) * len(equation.names))))
    lowest = np.min([term.exponents for term in terms], axis=0, initial=0)
    return frozenset(term.times(Term(tuple((-lowest).tolist()))) for term in terms)


def _has_waves(equations: Sequence[Expression]) -> bool:
    calls = (n for e in equations for n in walk(e.root) if isinstance(n, Apply) and n.name != "neg")
    return any(call.operator.family == "periodic" for call in calls)


def _degree(terms: frozenset[Term]) -> int:
    return max(sum(term.exponents) for term in terms)


def _refitted_distance(root: Node, clean: np.ndarray, units: np.ndarray) -> float:
    """The RMS distance once each constant has moved, by a factor of two at most."""
    skeleton, constants = split(root)

    def distances(factors: np.ndarray) -> np.ndarray:
        left = _first_order(join(skeleton, factors * constants), clean, units)[0]
        return np.nan_to_num(left, nan=1.0, posinf=1.0, neginf=-1.0)

    start = np.ones(len(constants))
    if not constants:
        return _rms(distances(start))
    fit = least_squares(distances, start, bounds=(0.5, 2), ftol=1e-12, xtol=1e-15, gtol=None)
    return _rms(fit.fun)
