"""`Polisher`: takes candidates for one table, and gives their front and the chosen formula."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from jaxsr.expressions.expression import Expression
from jaxsr.expressions.front import Entry, Front
from jaxsr.expressions.losses import RowLoss, bind_loss
from jaxsr.expressions.nodes import Node
from jaxsr.expressions.polish import algebra
from jaxsr.expressions.polish.algebra import Sum
from jaxsr.expressions.polish.archive import Archive, Record
from jaxsr.expressions.polish.exactness import is_no_accident
from jaxsr.expressions.polish.heads import Candidate
from jaxsr.expressions.polish.limits import Limits
from jaxsr.expressions.polish.model import Fitter, Model
from jaxsr.expressions.polish.pieces import pieces
from jaxsr.expressions.polish.refiner import Refiner
from jaxsr.expressions.polish.symmetries import Slopes
from jaxsr.expressions.polish.table import Table
from jaxsr.expressions.polish.traversal import read
from jaxsr.expressions.polish.writing import Writer
from jaxsr.expressions.precision import Ranges
from jaxsr.trees.operators import Operator

_VOTERS = 8
_PRICE_OF_NODE = 0.08  # In nats a row.

Parts = tuple[Node, ...]  # A formula alone, or what fills each hole of a template.


class Polisher:
    """Turns candidates into clean formulas, keeps their front, and chooses one.

    `X` is (rows, columns) and `y` (rows,), in float64; `weights` are positive, or None. `loss` is
    bound to `y`.
    """

    def __init__(
        self,
        X: np.ndarray,
        y: np.ndarray,
        weights: np.ndarray | None,
        names: Sequence[str],
        operators: tuple[Operator, ...],
        limits: Limits,
        loss: RowLoss | None = None,
    ) -> None:
        self.names = tuple(names)
        self._fitter = self._make_fitter((o.name for o in operators), limits)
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
        self._entries: dict[Record, Entry] = {}
        self._verdict: tuple[Record, bool] | None = None
        self._archive = Archive(self._table, self._constant)
        self._refiner = Refiner(self._table, self._fitter, self._archive)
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
                self._refiner.adopt(model)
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
                    and self._refiner.is_close(model)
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
        with np.errstate(all="ignore"):
            return self._refiner.polish(candidate, effort)

    def add_as_written(self, candidate: Candidate) -> None:
        """Prune and snap a candidate, but never regroup it: a sum of terms stays one."""
        with np.errstate(all="ignore"):
            self._refiner.prune(candidate)

    def add_curve(self, scale: Node, u: Node) -> None:
        """Try `scale` times each short function of `u`."""
        with np.errstate(all="ignore"):
            self._refiner.add_curve(self._form([scale]), self._form([u]))

    def explore(self, work: float) -> None:
        """Try the neighbours of the best formulas, for about this much work; more while it pays."""
        with np.errstate(all="ignore"):
            self._refiner.explore(work)

    def pieces(self) -> list[Node]:
        """What the chosen model's slopes show, then constant-free parts that the best share."""
        votes: Counter[Node] = Counter()
        writer = self._fitter.writer
        with np.errstate(all="ignore"):
            for rank, record in enumerate(self._voters()):
                for piece in dict.fromkeys(pieces(record.model.form)):
                    votes[writer.write(piece)] += _VOTERS + (_VOTERS - rank) * 2
            found = map(writer.write, Slopes(self._archive.leader.model).quantities()[:3])
            ranked = dict.fromkeys([*found, *(node for node, _ in votes.most_common())])
        return list(filter(writer.permits, ranked))

    def _voters(self) -> list[Record]:
        """In turn the most accurate models, and those that gain most for their size."""
        contenders, price = self._archive.contenders, _PRICE_OF_NODE * self._table.large.rows
        thrifty = sorted(contenders, key=lambda record: record.model.misfit + price * record.size)
        return list(dict.fromkeys(chain(*zip(thrifty, contenders, strict=True))))[:_VOTERS]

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
