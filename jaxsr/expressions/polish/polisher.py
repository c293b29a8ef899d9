"""`Polisher`: decides how much work each candidate deserves, and keeps the results."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from jaxsr.expressions import nodes
from jaxsr.expressions.expression import Expression
from jaxsr.expressions.front import Entry, Front
from jaxsr.expressions.losses import RowLoss, bind_loss
from jaxsr.expressions.nodes import Node
from jaxsr.expressions.polish import algebra, criterion
from jaxsr.expressions.polish.algebra import Sum
from jaxsr.expressions.polish.archive import Archive, Record
from jaxsr.expressions.polish.exactness import is_no_accident, with_short_decimals
from jaxsr.expressions.polish.heads import Candidate, headed_form, literal_forms
from jaxsr.expressions.polish.limits import Limits
from jaxsr.expressions.polish.model import Fitter, Model
from jaxsr.expressions.polish.pieces import pieces
from jaxsr.expressions.polish.simplifier import Simplifier, untied
from jaxsr.expressions.polish.table import Table
from jaxsr.expressions.polish.targets import LossTarget
from jaxsr.expressions.polish.traversal import columns, read
from jaxsr.expressions.polish.writing import Writer
from jaxsr.expressions.precision import Ranges
from jaxsr.trees.operators import Operator

# The work on one stage of a promising candidate's polish, at an effort of 1.
_WORK_LIMIT = 50_000
# Below this relative variance, the small sample shows all that the large one would.
_FAINT_NOISE = 1e-5
_MEMORY = 4096
_VOTERS = 8

Parts = tuple[Node, ...]  # A formula alone, or what fills each hole of a template.


class Polisher:
    """Turns candidates into clean formulas, keeps their front, and chooses one.

    `X` is (rows, columns) and `y` (rows,), in float64; `weights` are positive, or None. `loss` is
    bound to `y`, and `limits` replaces the plain limit of `max_size`.
    """

    def __init__(
        self,
        X: np.ndarray,
        y: np.ndarray,
        weights: np.ndarray | None,
        names: Sequence[str],
        operators: tuple[Operator, ...],
        max_size: int,
        loss: RowLoss | None = None,
        limits: Limits | None = None,
    ) -> None:
        self.names = tuple(names)
        self._fitter = self._make_fitter((o.name for o in operators), limits or Limits(max_size))
        with np.errstate(all="ignore"):
            self._table = Table(X, loss or bind_loss(None, y), weights)
            self._constant = self._constant_model()
        self._forget()

    def _make_fitter(self, allowed: Iterable[str], limits: Limits) -> Fitter:
        return Fitter(Writer(allowed), limits)

    def _form(self, parts: Sequence[Node], literal: bool = False) -> Sum:
        return read(parts[0], self._table.positive, literal)

    def _parts(self, record: Record) -> Parts:
        return (record.node,)

    def chosen_parts(self) -> dict[str, Expression]:
        """What fills each hole of the template, if there is one."""
        return {}

    def _forget(self) -> None:
        self._results: dict[object, Node | None] = {}
        self._entries: dict[Record, Entry] = {}
        self._verdict: tuple[Record, bool] | None = None
        self._archive = Archive(self._table, self._constant)
        self._fitter.work = 0

    def kept(self) -> list[Parts]:
        """The formulas that lead or are on the front."""
        return list(dict.fromkeys(map(self._parts, self._archive.contenders)))

    def restart(self, formulas: Iterable[Parts]) -> None:
        """Forget all but these formulas, so that what follows depends on them alone."""
        self._forget()
        with np.errstate(all="ignore"):
            for formula in formulas:
                self._adopt(formula)
            for sample in (self._table.small, self._table.large):
                sample.reweigh(sample.values(self._archive.leader.model.form))
        self._fitter.work = 0

    def _adopt(self, formula: Parts) -> None:
        for literal in (False, True):
            model = self._fitter.fit(self._form(formula, literal), self._table.large)
            if model and model.is_permitted:
                self._keep(model)
                return

    @property
    def ranges(self) -> Ranges:
        return self._table.ranges

    @property
    def leader(self) -> Node:
        """The chosen formula or, while none is permitted, a constant."""
        return self._archive.leader.node

    @property
    def work(self) -> int:
        """The work done so far: a deterministic count, in rough microseconds."""
        return self._fitter.work

    @property
    def score(self) -> float:
        """The chosen model's description length in nats; only its changes mean anything."""
        return self._archive.leader.score

    @property
    def exact(self) -> bool:
        """Whether the chosen model fits all rows to rounding, and not by accident."""
        leader = self._archive.leader
        if self._verdict is None or self._verdict[0] is not leader:
            model, fits = leader.model, self._table.fits_to_rounding
            with np.errstate(all="ignore"):
                is_exact = (
                    model.is_permitted
                    and self._is_close(model)
                    and is_no_accident(model)
                    and fits(leader.node, model.target.noise, everywhere=True)
                    and self._archive.holds_everywhere(leader)
                )
            self._verdict = leader, is_exact
        return self._verdict[1]

    @property
    def closing_seconds(self) -> float:
        """About how long `front` will take."""
        return self._archive.closing_seconds

    def front(self, is_final: bool = True) -> Front:
        """One that is not final may give a large table's losses as measured on a sample."""
        with np.errstate(all="ignore"):
            records, chosen = self._archive.front(is_final)
            if not is_final and self._archive.is_large:
                return Front([self._entry(r, r.sample_loss) for r in records], chosen)
        self._entries = {
            record: self._entries.get(record) or self._entry(record, record.loss)
            for record in records
        }
        return Front(self._entries.values(), chosen)

    def _entry(self, record: Record, loss: float) -> Entry:
        return Entry(Expression(record.node, self.names, self._table.ranges), loss)

    def add(self, candidate: Candidate, effort: float = 1.0) -> Node | None:
        """Polish a candidate, keep what earns a place, and return its best form.

        `effort` scales the limit on the work. None is returned for a candidate that is not
        finite, cannot be written within the limits, or is too poor to be worth polishing.
        """
        if len(self._results) > _MEMORY:
            self._results.clear()
        if (candidate, effort) not in self._results:
            with np.errstate(all="ignore"):
                self._results[candidate, effort] = self._polish(candidate, effort)
        return self._results[candidate, effort]

    def pieces(self) -> list[Node]:
        """Constant-free parts of the best models, those that most of them share first."""
        votes: Counter[Node] = Counter()
        writer = self._fitter.writer
        with np.errstate(all="ignore"):
            for rank, record in enumerate(self._archive.contenders[:_VOTERS]):
                for piece in dict.fromkeys(pieces(record.model.form)):
                    votes[writer.write(piece)] += _VOTERS + (_VOTERS - rank) * 2
        return [node for node, _ in votes.most_common() if writer.permits(node)]

    def _constant_model(self) -> Model:
        sample = self._table.large
        is_flat = sample.y.min() == sample.y.max()
        mean = sample.y[0] if is_flat else np.average(sample.y, weights=sample.weights)
        if not (is_distance := sample.row_loss.is_distance):
            starts = mean, sample.row_loss.ideal.mean(), 0.01
            mean = min(starts, key=lambda start: sample.loss(np.full(sample.rows, start)))
        form = algebra.fitted(mean) if mean else ()
        steps = 10 * (not is_flat or not is_distance)
        fits = (self._fitter.fit_under(form, sample, target, steps) for target in sample.targets)
        # The mean stands for the constant model, whichever noise is likelier.
        if not (models := list(filter(None, fits))):
            raise ValueError("For a constant prediction the loss is not finite, or has no minimum.")
        return replace(models[0], score=min(model.score for model in models))

    def _polish(self, candidate: Candidate, effort: float) -> Node | None:
        table, fitter = self._table, self._fitter
        fitter.charge(300)
        form = headed_form(candidate, table.small, table.positive)
        form = None if form is None else self._with_required(form)
        model = None if form is None else fitter.fit(untied(form, table.small), table.small, 15)
        if model is None:
            return None
        # The search offers many trees that differ only in their disguise.
        signature = round(model.misfit, 2), round(criterion.length(model.form), 2), effort
        if signature not in self._results:
            best = self._refine(model, effort)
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

    def _refine(self, model: Model, effort: float) -> Node | None:
        """Spend on the model according to its promise, and return the best form kept."""
        limit, table = effort * _WORK_LIMIT, self._table
        if self._is_close(model):
            return self._perfect(model, effort)
        may_lead = self._may_lead(model)
        if not may_lead and not self._may_join_front(model):
            return None
        limit /= 1 if may_lead else 4
        simple = self._simplifier(limit).simplify(model, patience=3 if may_lead else 1)
        bold = simple if self._is_close(simple) else self._simplifier(limit / 2).leap(simple)
        if self._is_close(bold):
            return self._perfect(bold, effort)
        best = self._keep(self._simplifier(limit).shrink(simple) if may_lead else simple)
        if simple.misfit > model.misfit + 1 and self._may_join_front(model, shrinkage=1):
            self._keep(model)
        if bold is not simple:
            best = self._keep(self._simplifier(limit / 4).simplify(bold)) or best
        if may_lead and table.small is not table.large and bold.variance > _FAINT_NOISE:
            best = self._second_opinion(model, simple, limit) or best
        return best

    def _simplifier(self, limit: float) -> Simplifier:
        return Simplifier(self._fitter, self.work + int(limit))

    def _perfect(self, model: Model, effort: float) -> Node | None:
        """Look long for the shortest form of a model that fits to rounding."""
        simplifier = self._simplifier(4 * effort * _WORK_LIMIT)
        model, leader = simplifier.prune(model), self._archive.leader
        is_known = abs(criterion.length(model.form) - criterion.length(leader.model.form)) < 1e-9
        if is_known and model.count == leader.model.count and self._is_close(leader.model):
            return leader.node
        if not is_no_accident(model):
            model = simplifier.leap(model)
        simple = simplifier.simplify(model, patience=10)
        if simple.excess:
            simple = self._simplifier(effort * _WORK_LIMIT).shrink(simple)
        return self._keep(simple)

    def _second_opinion(self, model: Model, simple: Model, limit: float) -> Node | None:
        """Polish again on the large sample, where the small one may have cut too much."""
        fitter, large = self._fitter, self._table.large
        whole, cut = fitter.fit(model.form, large, 4), fitter.fit(simple.form, large, 4)
        if whole is None or cut is None:
            return None
        loose = fitter.fit(untied(simple.form, large, loosen=True), large, 3)
        start = min(filter(None, (whole, cut, loose)), key=lambda m: m.misfit + 1.5 * m.count)
        if start.misfit + criterion.length(cut.form) > self.score:
            return None
        simplifier = self._simplifier(2 * limit)
        if start is cut:
            return self._keep(simplifier.snap(cut))
        return self._keep(simplifier.simplify(simplifier.shrink(simplifier.snap(start))))

    def _is_close(self, model: Model) -> bool:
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

    def _keep(self, model: Model) -> Node | None:
        """Refit on the large sample, and offer the result to the archive."""
        if not nodes.used_columns(model.node):
            return None
        fitter, large = self._fitter, self._table.large
        final = model if model.sample is large else fitter.fit(model.form, large, 6)
        if final and isinstance(final.target, LossTarget) and self._may_lead(final):
            final = fitter.fit(final.form, large, 25)
        if final is None or not final.is_permitted or not math.isfinite(final.score):
            return None
        node = final.node
        if final.count and self._is_close(final):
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

    def _keep_literally(self, candidate: Candidate) -> Node | None:
        """The fallback for operator sets that cannot write the normal form."""
        fitter, table = self._fitter, self._table
        forms = literal_forms(candidate, table.small, table.positive)
        models = (fitter.fit(form, table.small) for form in map(self._with_required, forms))
        permitted = [model for model in models if model and model.is_permitted]
        if not permitted:
            return None
        best = min(permitted, key=lambda model: model.score)
        return self._keep(self._simplifier(_WORK_LIMIT / 4).snap(best))
