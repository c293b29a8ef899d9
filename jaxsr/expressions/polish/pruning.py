"""Moves that change a form's values a little: dropping parts, or replacing them by simpler ones."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from jaxsr.expressions.polish import algebra, criterion
from jaxsr.expressions.polish.algebra import GROUP, Atom, Sum, add, fitted, multiply, power
from jaxsr.expressions.polish.constants import HALF, ONE, TWO, ZERO, Constant, raised
from jaxsr.expressions.polish.model import Fitter, Model
from jaxsr.expressions.polish.sample import Sample
from jaxsr.expressions.polish.sensitivity import Proposal, refit_directions
from jaxsr.expressions.polish.traversal import (
    columns,
    factors_of,
    parameters,
    rebuild,
    sums,
    variants,
    without,
)

_SPECK = 0.02


def fitted_line(x: np.ndarray, y: np.ndarray, form: Sum) -> Sum:
    """The least-squares `a*form + b` for `y`, where `x` holds the form's values."""
    centred = x - x.sum() / len(x)
    slope = float(centred @ y / (centred @ centred))
    return add(multiply(fitted(slope), form), fitted((y.sum() - slope * x.sum()) / len(x)))


def _monomial(form: Sum, values: np.ndarray, sample: Sample) -> Iterator[Sum]:
    """A product of powers of the form's variables, if one is close to it."""
    atoms = columns(form)
    if not all(atom.positive for atom in atoms) or not values.min() * values.max() > 0:
        return
    logs = np.log([np.abs(values[:64]), *(sample.atom_values(atom)[:64] for atom in atoms)])
    if not np.isfinite(logs).all():
        return
    centred = logs - logs.mean(axis=1, keepdims=True)
    exponents = np.linalg.lstsq(centred[1:].T, centred[0], rcond=None)[0]
    residual = centred[0] - exponents @ centred[1:]
    if residual @ residual < 0.05 * (centred[0] @ centred[0]):
        size = np.sign(values[0]) * np.exp(np.mean(logs[0] - exponents @ logs[1:]))
        powers = [(a, Constant(p, True)) for a, p in zip(atoms, exponents.tolist(), strict=True)]
        yield algebra.product(Constant(float(size), True), powers)


def _stand_ins(atom: Atom, exponent: Constant, sample: Sample) -> Iterator[Sum]:
    """Simpler forms that a factor may be close to."""
    factor = algebra.lone(atom, exponent)
    values = sample.values(factor)
    yield fitted(values.sum() / len(values))
    if not atom.arguments:
        return
    yield from _monomial(factor, values, sample)
    for argument in atom.arguments:
        if algebra.as_constant(argument) is None and (atom.name != GROUP or exponent != ONE):
            inner = sample.values(argument)
            if atom.name == GROUP:
                yield fitted_line(inner, values, argument)
            else:
                yield power(fitted_line(inner, sample.atom_values(atom), argument), exponent)
                yield power(argument, exponent)
    if atom.name == "abs":
        yield power(algebra.negate(atom.arguments[0]), exponent)
    # The root or the logarithm of a square, where the sign never mattered.
    if atom.name == "log" and len(square := atom.arguments[0]) == 1:
        if all(p.value % 2 == 0 or a.positive for a, p in square[0].factors):
            halves = [(a, Constant(p.value / 2, p.free)) for a, p in square[0].factors]
            root = algebra.product(raised(square[0].coefficient, HALF), halves)
            for signed in (root, algebra.negate(root)):
                yield power(algebra.scale(algebra.apply("log", signed), TWO), exponent)
    if atom.name == GROUP and len(inner_form := atom.arguments[0]) == 1:
        powers = [(a, Constant(p.value * exponent.value)) for a, p in inner_form[0].factors]
        if not exponent.free and all(p.value.is_integer() for _, p in powers):
            yield algebra.product(ONE, powers)
            yield algebra.negate(algebra.product(ONE, powers))


def _prunings(form: Sum, sample: Sample) -> Iterator[Sum]:
    if len(form) > 1:
        for index, term in enumerate(form):
            yield without(form, index)
            if len(term.factors) > 1:
                yield add(without(form, index), fitted(sample.values((term,)).mean()))
        if len(form) > 2 or all(term.factors for term in form):
            yield from _monomial(form, sample.values(form), sample)
    for atom, exponent, rest, others in factors_of(form):
        for stand_in in _stand_ins(atom, exponent, sample):
            yield add(others, multiply(rest, stand_in))


def without_specks(form: Sum, sample: Sample) -> Sum:
    """The form with all its faint terms dropped and its exponents rounded, in one move.

    Such flaws often compensate each other, so that removing any one of them makes matters worse.
    """
    specks = set()
    for part in sums(form):
        terms = [sample.values((term,)) for term in part]
        faint = _SPECK * np.std(np.sum(terms, axis=0)) if len(part) > 1 else 0
        for term, values in zip(part, terms, strict=True):
            if (values.std() if term.factors else abs(values[0])) < faint:
                specks.add(term)

    def rounded(_: Atom, exponent: Constant) -> Constant:
        nearest = round(2 * exponent.value) / 2
        return Constant(nearest) if abs(nearest - exponent.value) < _SPECK else exponent

    return rebuild(form, lambda term: ZERO if term in specks else term.coefficient, rounded)


class _Screen:
    """Prices a changed form without a refit, from the Jacobian of the model that it came from."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._basis, self._triangle = np.linalg.qr(refit_directions(model))
        self._names = np.abs(model.solution.parameters).tolist()
        self._spans: dict[tuple[bool, ...], np.ndarray] = {}

    def _span(self, kept: tuple[bool, ...]) -> np.ndarray:
        if kept not in self._spans:
            left, singular, _ = np.linalg.svd(self._triangle[:, kept], full_matrices=False)
            self._spans[kept] = left[:, singular > 1e-10]
        return self._spans[kept]

    def prices(self, form: Sum) -> tuple[float, float]:
        """The rise in misfit that a refit might leave, and the rise without one."""
        model, rows, own = self._model, self._model.sample.rows, set(parameters(form))
        residual = model.target.residual(model.sample.values(form))
        raw = float(residual @ residual)
        if not raw < math.inf or len(own) >= rows:
            return math.inf, math.inf
        has_new = not own.issubset(self._names)
        kept = (*(has_new or name in own for name in self._names), True, True)
        absorbed = residual @ self._basis @ self._span(kept)
        # A refit also undoes second-order effects, which the projection leaves.
        refitted = max(0.999 * raw - float(absorbed @ absorbed), 0.0)

        def price(loss: float) -> float:
            variance = max(loss / (rows - len(own)), model.variance) + model.target.floor
            return 0.5 * rows * math.log(variance / (model.variance + model.target.floor))

        return price(refitted), price(raw)


class _Pruning(NamedTuple):
    form: Sum
    saving: float  # In length.
    least_price: float  # In misfit.
    price: float


def _priced(model: Model, fitter: Fitter) -> Iterator[_Pruning]:
    sample, screen = model.sample, _Screen(model)
    before = criterion.length(model.form) + model.precision_cost
    for form in dict.fromkeys(variants(model.form, lambda part: _prunings(part, sample))):
        length = criterion.length(form)
        fitter.charge(2 * length)
        fitter.charge(length, sample.rows)
        # New constants may yet snap, so only those that go are counted.
        count = min(len(parameters(form)), model.count)
        if (saving := before - length - model.cost_per_parameter * count) > 0:
            refitted, raw = screen.prices(form)
            if raw < math.inf:
                yield _Pruning(form, saving, refitted, refitted + 0.05 * raw)


def pruned_forms(model: Model, fitter: Fitter, at_any_price: bool = False) -> list[Sum]:
    """The prunings that may shorten the description, likeliest first; or all, best value first."""
    if at_any_price:
        return [p.form for p in sorted(_priced(model, fitter), key=lambda p: p.price / p.saving)]
    hopeful = (p for p in _priced(model, fitter) if p.least_price < p.saving + 5)
    return [p.form for p in sorted(hopeful, key=lambda p: p.price - p.saving)]


def prunings(model: Model, fitter: Fitter) -> list[Proposal]:
    """All prunings, best value first."""
    ranked = sorted(
        _priced(model, fitter), key=lambda p: (p.least_price + 0.1 * p.price) / p.saving
    )
    return [Proposal(model.merit + p.least_price - p.saving, p.form) for p in ranked]
