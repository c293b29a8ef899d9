"""Greedy descent on the description length, by snaps, prunings and rewrites."""

from collections.abc import Iterable, Iterator
from itertools import count, islice

import numpy as np

from jaxsr.expressions import nodes
from jaxsr.expressions.polish import algebra, criterion
from jaxsr.expressions.polish.algebra import GROUP, Atom, Sum, Term, add
from jaxsr.expressions.polish.constants import Constant
from jaxsr.expressions.polish.identities import logistic_forms
from jaxsr.expressions.polish.leaps import leaps
from jaxsr.expressions.polish.model import Fitter, Model
from jaxsr.expressions.polish.pruning import pruned_forms, without_specks
from jaxsr.expressions.polish.rewriting import expanded, regauged, regaugings, shorter_forms
from jaxsr.expressions.polish.sample import Sample
from jaxsr.expressions.polish.snapping import rounded_forms, snapped_forms
from jaxsr.expressions.polish.traversal import factors_of, rebuild, variants


def gauged(form: Sum, sample: Sample) -> Sum:
    """The form with no redundant scale in a bracket: its largest term gets the coefficient 1."""

    def move(part: Sum) -> Iterator[Sum]:
        for atom, exponent, rest, others in factors_of(part):
            if atom.name == GROUP and all(term.coefficient.free for term in atom.arguments[0]):
                sizes = [np.abs(sample.values((term,))).sum() for term in atom.arguments[0]]
                pivot = atom.arguments[0][int(np.argmax(sizes))]
                yield add(others, regauged(rest, atom, exponent, pivot))

    for _ in range(16):
        if (changed := next(variants(form, move), None)) is None:
            break
        form = changed
    return form


def untied(form: Sum, sample: Sample, loosen: bool = False) -> Sum:
    """The form with a parameter for each free constant or, if `loosen`, for every constant."""
    serial = count(1)

    def fresh(old: Constant) -> Constant:
        return Constant(old.value * (1 + 2e-15 * next(serial)), True)

    def coefficient(term: Term) -> Constant:
        return fresh(term.coefficient) if loosen or term.coefficient.free else term.coefficient

    def exponent(atom: Atom, old: Constant) -> Constant:
        may_vary = loosen and atom.name != "exp" and algebra.keeps_sign(atom, old)
        return fresh(old) if may_vary or old.free else old

    return gauged(rebuild(form, coefficient, exponent), sample)


class Simplifier:
    """Improves models until no move helps or the fitter's work reaches `deadline`."""

    def __init__(self, fitter: Fitter, deadline: int) -> None:
        self._fitter, self._deadline = fitter, deadline

    def _first_better(self, model: Model, forms: Iterable[Sum], snap: bool) -> Model | None:
        """The first form that beats the model once refitted and, if `snap`, snapped."""
        for form in forms:
            if self._fitter.work > self._deadline:
                break
            trial = self._fitter.fit(gauged(form, model.sample), model.sample, iterations=8)
            if trial and snap and trial.misfit < model.score - criterion.length(trial.form):
                trial = self.snap(trial)
            if trial and trial.score < model.score - 1e-3 and not self._breaks(model, trial):
                return trial
        return None

    def _breaks(self, model: Model, trial: Model) -> bool:
        """Whether the trial breaks constraints that the model keeps, or is a mere constant."""
        is_barred = model.is_permitted > trial.is_permitted and self._fitter.limits.is_strict
        # The archive has the constant already, and no move leads back from it.
        is_lost = not nodes.used_columns(trial.node)
        return is_barred or is_lost or model.is_complete > trial.is_complete

    def snap(self, model: Model) -> Model:
        self._fitter.charge(50 * model.count**2)
        while better := self._first_better(model, snapped_forms(model), snap=False):
            model = better
        return model

    def prune(self, model: Model) -> Model:
        if (cleaned := without_specks(model.form, model.sample)) != model.form:
            model = self._first_better(model, [cleaned], snap=False) or model
        model = self.snap(model)
        while self._fitter.work <= self._deadline:
            forms = islice(pruned_forms(model, self._fitter), 4)
            if not (better := self._first_better(model, forms, snap=True)):
                break
            model = better
        return model

    def shrink(self, model: Model) -> Model:
        """Give up whatever matters least until the model is within the limits."""
        fitter, is_strict = self._fitter, self._fitter.limits.is_strict
        while model.excess and fitter.work <= self._deadline:
            forms = pruned_forms(model, fitter, at_any_price=True)
            forms = [*rounded_forms(model.form), *forms] if is_strict else forms
            bulk = self._bulk(model.form)
            smaller = (form for form in forms if self._bulk(form) < bulk)
            trials = (fitter.fit(gauged(form, model.sample), model.sample, 4) for form in smaller)
            # Prunings are ranked by the size that they save, which other limits care little about.
            fits = filter(None, islice(trials, 12 if is_strict else 3))
            best = min(fits, key=lambda t: t.score, default=None) if is_strict else next(fits, None)
            if best is None:
                break
            model = best
        return model

    def _bulk(self, form: Sum) -> tuple[float, int]:
        review = self._fitter.limits.review(self._fitter.writer.write(form))
        return review.excess if review.is_complete else np.inf, nodes.size(review.node)

    def simplify(self, model: Model, patience: int = 3) -> Model:
        """`patience` is how many forms the search among identities may try without a gain."""
        model = self.prune(model)
        while better := self._first_better(model, self.rewritten(model, patience), snap=True):
            model = self.prune(better)
        return model

    def rewritten(self, model: Model, patience: int = 2) -> Iterator[Sum]:
        """Equal forms that are shorter, or may become so."""
        if self._fitter.work > self._deadline:
            return
        per_parameter = model.cost_per_parameter if model.count else 30.0
        yield from shorter_forms(model.form, per_parameter, self._fitter, patience)[:3]
        # These are longer, but may have terms that turn out to vanish.
        if model.count > 1:
            for form in (expanded(model.form), *islice(variants(model.form, logistic_forms), 2)):
                if form != model.form:
                    yield untied(form, model.sample)
        # With another term of a bracket as its unit, the factor outside may have a closed form.
        if model.count == 1 and model.variance < model.target.floor:
            yield from islice(variants(model.form, regaugings), 3)

    def leap(self, model: Model) -> Model:
        """Try the laws that the model may be imitating, then setting all its constants free."""
        sample = model.sample
        model = self._first_better(model, leaps(model, self._fitter), snap=True) or model
        if model.variance < model.target.floor:
            return model
        return self._first_better(model, [untied(model.form, sample, loosen=True)], True) or model
