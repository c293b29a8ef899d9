"""Decides how much work each candidate deserves, and offers the results to the archive."""

import math
from functools import partial

import numpy as np

from jaxsr.expressions import nodes
from jaxsr.expressions.nodes import Node
from jaxsr.expressions.polish import algebra, criterion
from jaxsr.expressions.polish.algebra import Sum
from jaxsr.expressions.polish.archive import Archive
from jaxsr.expressions.polish.exactness import is_no_accident, with_short_decimals
from jaxsr.expressions.polish.explorer import Explorer
from jaxsr.expressions.polish.heads import Candidate, headed_form, linear_form, literal_forms
from jaxsr.expressions.polish.model import Fitter, Model
from jaxsr.expressions.polish.reshaping import Reshaper
from jaxsr.expressions.polish.simplifier import Simplifier, untied
from jaxsr.expressions.polish.table import Table
from jaxsr.expressions.polish.targets import LossTarget
from jaxsr.expressions.polish.traversal import columns

# The work on one stage of a promising candidate's polish, at an effort of 1.
_WORK_LIMIT = 50_000
# Below this relative variance, the small sample shows all that the large one would.
_FAINT_NOISE = 1e-5
_MEMORY = 4096
_CURVES = 5
# Of a node, for the two explorers. One looks on a few rows for the large gains that a law brings;
# the other, on many rows, takes every gain that shortens the description.
_PRICES_FOR_LAWS, _PRICES_FOR_ACCURACY = (0.08, 0.2, 0.08, None), (0.0, 0.0, 0.0, None)


class Refiner:
    def __init__(self, table: Table, fitter: Fitter, archive: Archive) -> None:
        self._table, self._fitter, self._archive = table, fitter, archive
        self._results: dict[object, Node | None] = {}
        explorer = partial(Explorer, fitter, variables=table.variables, keep=self._keep_neighbour)
        self._for_laws = explorer(table.small, prices=_PRICES_FOR_LAWS)
        self._for_accuracy = explorer(table.large, prices=_PRICES_FOR_ACCURACY)
        self._for_accuracy.note(archive.leader.model)

    def polish(self, candidate: Candidate, effort: float) -> Node | None:
        if len(self._results) > _MEMORY:
            self._results.clear()
        if (candidate, effort) not in self._results:
            model = self._first_fit(candidate)
            self._results[candidate, effort] = (
                self._polished(candidate, model, effort) if model else None
            )
        return self._results[candidate, effort]

    def prune(self, candidate: Candidate) -> None:
        if model := self._first_fit(candidate):
            self.keep(self._simplifier(2 * _WORK_LIMIT).prune(model))

    def adopt(self, model: Model) -> None:
        """Keep a model of the large sample as it is, and let both explorers start from it."""
        self.keep(model)
        if small := self._fitter.fit(model.form, self._table.small, 2):
            self._for_laws.note(small)

    def add_curve(self, scale: Sum, u: Sum) -> None:
        fitter, large = self._fitter, self._table.large
        if (line := linear_form([scale], large)) and (model := fitter.fit(line, large)):
            for _, form in sorted(Reshaper(fitter).along(model, scale, u))[:_CURVES]:
                if trial := fitter.fit(form, large):
                    self._keep_neighbour(self._simplifier(_WORK_LIMIT).snap(trial))

    def explore(self, work: float) -> None:
        self._for_laws.spend(work / 2, self._is_solved)
        if self._archive.leader.model.unexplained > _FAINT_NOISE / 20:
            self._for_accuracy.spend(work / 2, self._is_solved)

    def _is_solved(self) -> bool:
        leader = self._archive.leader.model
        return self.is_close(leader) and is_no_accident(leader)

    def _first_fit(self, candidate: Candidate) -> Model | None:
        small = self._table.small
        self._fitter.charge(300)
        if (form := headed_form(candidate, small, self._table.positive)) is None:
            return None
        return self._fitter.fit(untied(self._with_required(form), small), small, 15)

    def _polished(self, candidate: Candidate, model: Model, effort: float) -> Node | None:
        fitter = self._fitter
        # The search offers many trees that differ only in their disguise.
        signature = round(model.misfit, 2), round(criterion.length(model.form), 2), effort
        if signature not in self._results:
            best = self.refine(model, effort)
            is_barred = fitter.limits.is_strict and not model.is_permitted
            if best is None and (is_barred or not fitter.writer.permits(model.node)):
                best = self._keep_literally(candidate)
            self._results[signature] = best
        return self._results[signature]

    def _with_required(self, form: Sum) -> Sum:
        """The form, plus a faint multiple of each required column that it lacks."""
        sample, used = self._table.small, {atom.column for atom in columns(form)}
        for column in self._fitter.limits.required - used:
            faint = (
                1e-6 * sample.targets[0].noise.unit / (np.abs(sample.columns[column]).max() or 1)
            )
            variable = algebra.variable(column, self._table.positive[column])
            form = algebra.add(form, algebra.multiply(algebra.fitted(faint), variable))
        return form

    def refine(self, model: Model, effort: float) -> Node | None:
        """Spend on the model according to its promise, and return the best form kept."""
        limit, table = effort * _WORK_LIMIT, self._table
        if self.is_close(model):
            return self._perfect(model, effort)
        may_lead = self._may_lead(model)
        if not may_lead and not self._may_join_front(model):
            return None
        limit /= 1 if may_lead else 4
        simple = self._simplifier(limit).simplify(model, patience=3 if may_lead else 1)
        bold = simple if self.is_close(simple) else self._simplifier(limit / 2).leap(simple)
        if self.is_close(bold):
            return self._perfect(bold, effort)
        best = self.keep(self._simplifier(limit).shrink(simple) if may_lead else simple)
        if simple.misfit > model.misfit + 1 and self._may_join_front(model, shrinkage=1):
            self.keep(model)
        if bold is not simple:
            best = self.keep(self._simplifier(limit / 4).simplify(bold)) or best
        if may_lead and table.small is not table.large and bold.variance > _FAINT_NOISE:
            best = self._second_opinion(model, simple, limit) or best
        return best

    def _simplifier(self, limit: float) -> Simplifier:
        return Simplifier(self._fitter, self._fitter.work + int(limit))

    def _perfect(self, model: Model, effort: float) -> Node | None:
        """Look long for the shortest form of a model that fits to rounding."""
        simplifier = self._simplifier(4 * effort * _WORK_LIMIT)
        model, leader = simplifier.prune(model), self._archive.leader
        is_known = abs(criterion.length(model.form) - criterion.length(leader.model.form)) < 1e-9
        if is_known and model.count == leader.model.count and self.is_close(leader.model):
            return leader.node
        if not is_no_accident(model):
            model = simplifier.leap(model)
        simple = simplifier.simplify(model, patience=10)
        if simple.excess:
            simple = self._simplifier(effort * _WORK_LIMIT).shrink(simple)
        return self.keep(simple)

    def _second_opinion(self, model: Model, simple: Model, limit: float) -> Node | None:
        """Polish again on the large sample, where the small one may have cut too much."""
        fitter, large = self._fitter, self._table.large
        whole, cut = fitter.fit(model.form, large, 4), fitter.fit(simple.form, large, 4)
        if whole is None or cut is None:
            return None
        loose = fitter.fit(untied(simple.form, large, loosen=True), large, 3)
        start = min(filter(None, (whole, cut, loose)), key=lambda m: m.misfit + 1.5 * m.count)
        if start.misfit + criterion.length(cut.form) > self._archive.leader.score:
            return None
        simplifier = self._simplifier(2 * limit)
        if start is cut:
            return self.keep(simplifier.snap(cut))
        return self.keep(simplifier.simplify(simplifier.shrink(simplifier.snap(start))))

    def is_close(self, model: Model) -> bool:
        """Whether the model fits the small sample to rounding."""
        if model.variance > _FAINT_NOISE:
            return False
        return self._table.fits_to_rounding(model.node, model.target.noise, everywhere=False)

    def _may_lead(self, model: Model) -> bool:
        """Whether the model fits about as well as the chosen one, or better."""
        leader, sample = self._archive.leader.model, model.sample
        values = sample.values(leader.form)
        rival = sample.likeliest_target(values).cost(values)
        return model.misfit < rival + criterion.length(leader.form) + leader.precision_cost

    def _may_join_front(self, model: Model, shrinkage: float = 0.6) -> bool:
        """Whether it would, if polish cut it to this share of its size."""
        size = min(nodes.size(model.node) * shrinkage, self._fitter.limits.max_size)
        return model.loss < self._archive.loss_at(size)

    def keep(self, model: Model) -> Node | None:
        """Refit on the large sample, and offer the result to the archive."""
        if not nodes.used_columns(model.node):
            return None
        fitter, large = self._fitter, self._table.large
        if model.sample is self._table.small:
            self._for_laws.note(model)
        final = model if model.sample is large else fitter.fit(model.form, large, 6)
        if final and isinstance(final.target, LossTarget) and self._may_lead(final):
            final = fitter.fit(final.form, large, 25)
        if final is None or not math.isfinite(final.score):
            return None
        self._for_accuracy.note(final)
        if not final.is_permitted:
            return None
        node = final.node
        if final.count and self.is_close(final):
            short = fitter.limits.review(fitter.writer.write(with_short_decimals(final)))
            if short.is_complete and not short.excess:
                if self._table.fits_to_rounding(short.node, final.target.noise, everywhere=False):
                    node = short.node
        elif final.target.noise.is_relative:
            # The front is ranked by absolute error, whichever noise is likelier.
            plain = fitter.fit_under(final.form, large, large.targets[0], 4)
            if plain and plain.is_permitted:
                self._archive.offer(plain, plain.node)
        self._archive.offer(final, node)
        return node

    def _keep_neighbour(self, model: Model) -> None:
        if self.is_close(model) and (small := self._fitter.fit(model.form, self._table.small)):
            self._perfect(small, 1.0)
        elif model.sample is self._table.large or self._may_join_front(model, shrinkage=1):
            self.keep(model)

    def _keep_literally(self, candidate: Candidate) -> Node | None:
        """The fallback for operator sets that cannot write the normal form."""
        fitter, table = self._fitter, self._table
        forms = literal_forms(candidate, table.small, table.positive)
        models = (fitter.fit(form, table.small) for form in map(self._with_required, forms))
        permitted = [model for model in models if model and model.is_permitted]
        if not permitted:
            return None
        best = min(permitted, key=lambda model: model.score)
        return self.keep(self._simplifier(_WORK_LIMIT / 4).snap(best))
