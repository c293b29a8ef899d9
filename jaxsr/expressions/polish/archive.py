"""The models worth keeping: the one with the shortest description, and the best of each size."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from weakref import WeakSet

from jaxsr.expressions import nodes
from jaxsr.expressions.nodes import Node
from jaxsr.expressions.polish.brittleness import is_brittle
from jaxsr.expressions.polish.model import Model
from jaxsr.expressions.polish.poles import has_pole, has_spike, is_called_for
from jaxsr.expressions.polish.table import Table
from jaxsr.expressions.staircase import staircase, through

# Runners-up are kept in case the leader turns out to be undefined on a row outside the sample.
_LEADERS = 4
# Up to this many rows, every model is checked on all of them before it may displace another.
_CHECKED_ROWS = 100_000
_FRONT_WORK, _SECONDS_PER_NODE_AND_ROW = 4 * 10**8, 2e-9


class NoFormulaError(ValueError):
    pass


@dataclass(eq=False)
class Record:
    model: Model
    node: Node
    score: float
    table: Table
    is_sharp: bool = False  # Whether it has a pole or a spike, or is brittle.
    is_brittle: bool = False
    beaten: WeakSet["Record"] = field(default_factory=WeakSet)

    @cached_property
    def size(self) -> int:
        return nodes.size(self.node)

    @cached_property
    def sample_loss(self) -> float:
        return self.model.loss

    @cached_property
    def loss(self) -> float:
        """On all rows; NaN if the formula is not finite on one of them."""
        return self.table.loss(self.node)

    def may_be_chosen(self, rivals: Iterable["Record"]) -> bool:
        """A sharp model must be called for beside each of the smooth ones."""
        for rival in rivals if self.is_sharp else ():
            if not (rival.is_sharp or rival.score == math.inf or rival in self.beaten):
                if not is_called_for(self.model, rival.model, self.is_brittle):
                    return False
                self.beaten.add(rival)
        return True


class Archive:
    """Holds models fitted on the table's large sample, starting with the constant, if permitted.

    Asking for the front changes nothing that later offers depend on, so a run's result is the
    same however often it is displayed.
    """

    def __init__(self, table: Table, constant: Model) -> None:
        self._table = table
        score = constant.score if constant.is_permitted else math.inf
        self._leaders = [Record(constant, constant.node, score, table)]
        self._smooth = self._leaders[0]  # The best that is not sharp.
        self._fallback = self._leaders[: constant.is_permitted]
        self._records = list(self._fallback)

    @property
    def leader(self) -> Record:
        """The model with the shortest description."""
        return self._leaders[0]

    @property
    def contenders(self) -> list[Record]:
        """The leaders, then the front from its most accurate end."""
        records = dict.fromkeys([*self._leaders, self._smooth, *reversed(self._records)])
        return [record for record in records if record.score < math.inf]

    def loss_at(self, size: float) -> float:
        """The lowest loss among the models no larger than `size`."""
        return min((r.sample_loss for r in self._records if r.size <= size), default=math.inf)

    def offer(self, model: Model, node: Node) -> None:
        """Keep `model`, written as `node`, if it leads or earns a place on the front."""
        is_trailing = len(self._leaders) == _LEADERS and model.score > self._leaders[-1].score
        if is_trailing and model.score > self._smooth.score:
            if model.loss >= self.loss_at(nodes.size(node)):
                return
        is_singular = has_pole(model)
        # The charge for a pole is small beside what a real one gains.
        score = model.score + is_singular * (5 + 0.05 * model.sample.rows)
        is_wild = is_brittle(node, model.sample)
        is_sharp = is_singular or is_wild or has_spike(model)
        record = Record(model, node, score, self._table, is_sharp, is_wild)
        smooth = record if score < self._smooth.score and not record.is_sharp else self._smooth
        leaders = self._leaders
        if all(abs(score - leader.score) > 1e-3 for leader in leaders):
            leaders = sorted(dict.fromkeys([*leaders, record, smooth]), key=lambda r: r.score)
            leaders = [r for r in leaders if r.may_be_chosen([smooth, *self._records])][:_LEADERS]
        records = staircase([*self._records, record], lambda r: r.sample_loss, self._is_gain)
        if record not in (*leaders, *records, smooth):
            return
        if self.is_large or not math.isnan(record.loss):
            self._leaders, self._records, self._smooth = leaders, records, smooth

    def _is_gain(self, loss: float, over: float) -> bool:
        return loss < over * (1 - math.copysign(1e-9, over)) - self._table.loss_floor

    @property
    def is_large(self) -> bool:
        return self._table.rows > _CHECKED_ROWS

    @property
    def closing_seconds(self) -> float:
        if not self.is_large:  # Its records have been measured already.
            return 0.0
        sizes = sum(record.size for record in {self.leader, *self._affordable()})
        return _SECONDS_PER_NODE_AND_ROW * sizes * self._table.rows

    def holds_everywhere(self, record: Record) -> bool:
        """Whether the rows outside the sample are fitted about as well as those in it."""
        allowed = 100 * abs(record.sample_loss) + self._table.loss_floor
        return not self.is_large or abs(record.loss) <= allowed

    def _affordable(self) -> list[Record]:
        """The records, thinned evenly if measuring them all on every row would take long."""
        work = self._table.rows * sum(record.size for record in self._records)
        return self._records[:: 1 + work // _FRONT_WORK]

    def front(self, is_final: bool = True) -> tuple[list[Record], int]:
        """The models by increasing size and decreasing loss, and the index of the chosen one."""

        def loss(record: Record) -> float:
            return record.loss if is_final or not self.is_large else record.sample_loss

        ranked = sorted(self.contenders + self._fallback, key=lambda r: r.score)
        eligible = (r for r in ranked if r.may_be_chosen([self._smooth, *self._records]))
        if (chosen := next((r for r in eligible if not math.isnan(loss(r))), None)) is None:
            raise NoFormulaError(
                "No formula was found that meets the constraints and is finite on every row. "
                "Loosen them, or search for longer."
            )
        finite = (r for r in (*self._fallback, *self._affordable()) if not math.isnan(loss(r)))
        return through(chosen, finite, loss, self._is_gain)
