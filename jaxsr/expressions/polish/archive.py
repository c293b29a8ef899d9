"""The models worth keeping: the one with the shortest description, and the best of each size."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

from jaxsr.expressions import nodes
from jaxsr.expressions.nodes import Node
from jaxsr.expressions.polish.algebra import Atom, apply
from jaxsr.expressions.polish.model import Model
from jaxsr.expressions.polish.table import Table
from jaxsr.expressions.polish.traversal import sums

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


def _pole_cost(model: Model) -> float:
    """A charge, small beside what a real pole gains, for a denominator that changes sign."""
    for part in sums(model.form):
        for term in part:
            for atom, exponent in term.factors:
                if exponent.value < 0 or atom.name == "tan":
                    if _changes_sign(atom, model):
                        return 5 + 0.05 * model.sample.rows
    return 0.0


def _changes_sign(atom: Atom, model: Model) -> bool:
    if atom.name == "tan":
        values = model.sample.values(apply("cos", *atom.arguments))
    elif atom.name == "abs":
        values = model.sample.values(atom.arguments[0])
    else:
        values = model.sample.atom_values(atom)
    return bool(values.min() < 0 < values.max())


class Archive:
    """Holds models fitted on the table's large sample, starting with the constant, if permitted.

    Asking for the front changes nothing that later offers depend on, so a run's result is the
    same however often it is displayed.
    """

    def __init__(self, table: Table, constant: Model) -> None:
        self._table = table
        score = constant.score if constant.is_permitted else math.inf
        self._leaders = [Record(constant, constant.node, score, table)]
        self._fallback = self._leaders[: constant.is_permitted]
        self._records = list(self._fallback)

    @property
    def leader(self) -> Record:
        """The model with the shortest description."""
        return self._leaders[0]

    @property
    def contenders(self) -> list[Record]:
        """The leaders, then the front from its most accurate end."""
        return [r for r in (*self._leaders, *reversed(self._records)) if r.score < math.inf]

    def loss_at(self, size: float) -> float:
        """The lowest loss among the models no larger than `size`."""
        return min((r.sample_loss for r in self._records if r.size <= size), default=math.inf)

    def offer(self, model: Model, node: Node) -> None:
        """Keep `model`, written as `node`, if it leads or earns a place on the front."""
        record = Record(model, node, model.score + _pole_cost(model), self._table)
        leaders = self._leaders
        if all(abs(record.score - leader.score) > 1e-3 for leader in leaders):
            leaders = sorted([*leaders, record], key=lambda r: r.score)[:_LEADERS]
        records = self._staircase([*self._records, record], lambda r: r.sample_loss)
        if record not in leaders + records:
            return
        if self.is_large or not math.isnan(record.loss):
            self._leaders, self._records = leaders, records

    def _is_gain(self, loss: float, over: float) -> bool:
        return loss < over * (1 - math.copysign(1e-9, over)) - self._table.loss_floor

    def _staircase(
        self, records: Iterable[Record], loss: Callable[[Record], float]
    ) -> list[Record]:
        """Those that gain on every smaller one."""
        kept: list[Record] = []
        for record in sorted(records, key=lambda r: r.size):
            if not kept or self._is_gain(loss(record), loss(kept[-1])):
                kept = [*(r for r in kept if r.size < record.size), record]
        return kept

    @property
    def is_large(self) -> bool:
        return self._table.rows > _CHECKED_ROWS

    @property
    def closing_seconds(self) -> float:
        sizes = sum(record.size for record in {self.leader, *self._affordable()})
        return _SECONDS_PER_NODE_AND_ROW * sizes * self._table.rows * self.is_large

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
        if (chosen := next((r for r in ranked if not math.isnan(loss(r))), None)) is None:
            raise NoFormulaError(
                "No formula was found that meets the constraints and is finite on every row. "
                "Loosen them, or search for longer."
            )
        finite = (r for r in (*self._fallback, *self._affordable()) if not math.isnan(loss(r)))
        records, bar = self._staircase(finite, loss), loss(chosen)
        below = [r for r in records if r.size < chosen.size and self._is_gain(bar, loss(r))]
        above = [r for r in records if r.size > chosen.size and self._is_gain(loss(r), bar)]
        return [*below, chosen, *above], len(below)
