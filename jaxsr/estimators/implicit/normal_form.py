"""Polishes an equation, and settles its scale, sign and order of terms."""

from collections.abc import Iterator
from itertools import count, islice

import numpy as np

from jaxsr.estimators.implicit.fitter import DistanceFitter
from jaxsr.estimators.implicit.spelling import compact_forms, is_plain, multiplied_out
from jaxsr.estimators.implicit.writer import in_order
from jaxsr.expressions.polish import algebra
from jaxsr.expressions.polish.algebra import GROUP, Sum, Term
from jaxsr.expressions.polish.constants import Constant, is_integer, is_unit, negated
from jaxsr.expressions.polish.exactness import with_short_decimals
from jaxsr.expressions.polish.model import Model
from jaxsr.expressions.polish.simplifier import Simplifier, untied
from jaxsr.expressions.polish.traversal import parameters, rebuild

_WORK = 120_000
_ROUNDING = 1e-16  # A variance.
_EXACT_PRICE = -1e9
_PIVOTS = 4
_MONOTONE = ("exp", "log", "tanh", "asin", "acos", "atan", GROUP)


def polished(form: Sum, fitter: DistanceFitter) -> Sum | None:
    """Refitted, pruned, snapped and normalised; None if it is not finite on the fitter's cloud."""
    simplifier = Simplifier(fitter, fitter.work + _WORK)
    if not is_plain(form):
        if (model := _started(untied(form, fitter.sample), fitter)) is None:
            return None
        form = multiplied_out(simplifier.simplify(model).form)
    if (model := _started(form, fitter)) is None:
        return None
    simplifier = Simplifier(fitter, fitter.work + _WORK)
    model = _without_spare_factors(simplifier.snap(model), fitter)
    if not model.is_permitted:
        model = simplifier.shrink(simplifier.simplify(model))
    while (inner := _peeled(model.form, fitter)) and inner.score < model.score + 3:
        model = simplifier.simplify(inner)
    model = _rescaled(model, fitter)
    for compact in compact_forms(model, fitter):
        if (trial := fitter.fit(next(_normalised(compact, fitter)))) and trial.is_permitted:
            return _final(trial)
    return _final(model)


def _started(form: Sum, fitter: DistanceFitter) -> Model | None:
    model = fitter.fit(form, iterations=15)
    return model and fitter.fit(next(_normalised(model.form, fitter)))


def _without_spare_factors(model: Model, fitter: DistanceFitter) -> Model:
    """A factor of every term bends first-order distances, and may hold no points."""
    for atom, _ in model.form[0].factors:
        if all(atom in dict(term.factors) for term in model.form):
            power = min(dict(term.factors)[atom] for term in model.form)
            divided = algebra.distribute(model.form, algebra.lone(atom, negated(power)))
            if (trial := fitter.fit(divided)) and trial.variance < 1.5 * model.variance + _ROUNDING:
                model = trial
    return model


def _rescaled(model: Model, fitter: DistanceFitter) -> Model:
    """At the natural scale, unless another makes the constants much simpler."""
    simplifier, choices = Simplifier(fitter, fitter.work + _WORK), [(_price(model) + 4, model)]
    pivots = _PIVOTS if model.count <= 3 or model.variance < _ROUNDING else 1
    for rank, scaled in enumerate(islice(_normalised(model.form, fitter), pivots)):
        trial = model if _has_same_scale(scaled, model.form) else fitter.fit(scaled)
        if trial is not None:
            trial = trial if trial is model else simplifier.snap(trial)
            # Among many scales, some noisy constant will seem round by chance.
            if not rank or not trial.count or trial.variance < _ROUNDING:
                choices.append((_price(trial) + 3 * bool(rank), trial))
            if all(is_integer(term.coefficient) for term in trial.form):
                break
    return min(choices, key=lambda choice: choice[0])[1]


def confirmed(form: Sum, fitter: DistanceFitter) -> Sum | None:
    """Refitted on more rows, which may show that a constant was not the round one it seemed."""
    serial = count(1)

    def loosened(term: Term) -> Constant:
        old = term.coefficient
        is_kept = old.free or (term.factors and is_unit(old))
        return old if is_kept else Constant(old.value * (1 + 2e-15 * next(serial)), True)

    model = fitter.fit(form)
    if model and model.variance > _ROUNDING:
        if loose := fitter.fit(rebuild(form, loosened, lambda _, power: power)):
            loose = Simplifier(fitter, fitter.work + _WORK).snap(loose)
            model = loose if loose.score < model.score - 1 else model
    return _final(model) if model else None


def _final(model: Model) -> Sum:
    return with_short_decimals(model) if model.count and model.variance < _ROUNDING else model.form


def _price(model: Model) -> float:
    """The score, raised for fractions; for an exact equation, about the length of its text."""
    fractions = sum(not c.free and not is_integer(c) for _, c in model.form)
    if model.variance >= _ROUNDING:
        return model.score + 3 * fractions
    digits = sum(len(f"{value:.15e}"[:17].rstrip("0")) for value in parameters(_final(model)))
    return 1.5 * fractions + digits / 2 + _EXACT_PRICE


def _normalised(form: Sum, fitter: DistanceFitter) -> Iterator[Sum]:
    """The equation divided by each of its coefficients, the most natural first."""
    is_faint = dict(zip(form, fitter.strengths(form) < 0.2, strict=True))
    pivots = sorted(in_order(form), key=is_faint.__getitem__)
    for pivot in dict.fromkeys(term.coefficient for term in pivots):
        yield algebra.divide(form, pivot)


def _has_same_scale(first: Sum, second: Sum) -> bool:
    return first[0].coefficient.value == second[0].coefficient.value


def _peeled(form: Sum, fitter: DistanceFitter) -> Model | None:
    """`u = c` in place of `f(u) = c`, for a monotone function or a power."""
    terms = algebra.split_offset(form)[1]
    if len(terms) != 1 or len(terms[0].factors) != 1:
        return None
    if (atom := terms[0].factors[0][0]).name not in _MONOTONE:
        return None
    inner = algebra.split_offset(atom.arguments[0])[1]
    level = np.median(fitter.sample.values(inner))
    return fitter.fit(algebra.add(inner, algebra.fitted(-level)))
