"""All that the user asks of a formula's shape, applied to formulas as they are written."""

from dataclasses import dataclass
from typing import NamedTuple

from jaxsr.expressions import nodes
from jaxsr.expressions.constraints import Constraints
from jaxsr.expressions.dimensions import Dimensions
from jaxsr.expressions.nodes import Node

# In nats: for each unit of cost beyond a symbol's one, for a constant that needs units, and more
# if that constant was exact or absent. No law makes a constant with units exactly 1 or 2.
_PER_COST, _PER_UNIT, _PER_REPAIR = 1.5, 4.0, 6.0


class Review(NamedTuple):
    node: Node  # With the constants that its units need.
    excess: float  # How far it is beyond the limits that pruning can bring it within.
    is_complete: bool  # Whether it has all the required columns.
    surcharge: float  # On its description length.


@dataclass(frozen=True)
class Limits:
    max_size: int
    constraints: Constraints | None = None
    required: frozenset[int] = frozenset()
    dimensions: Dimensions | None = None

    @property
    def is_strict(self) -> bool:
        """Whether there are limits that a shorter form of a formula may break."""
        return bool(self.constraints or (self.dimensions and self.dimensions.is_strict))

    def count_units(self, node: Node) -> int:
        """How many of the formula's constants need units."""
        dimensions = self.dimensions
        return (
            sum(not dimensions.is_pure(u) for u in dimensions.settle(node).units)
            if dimensions
            else 0
        )

    def review(self, node: Node) -> Review:
        excess, surcharge = 0.0, 0.0
        if self.dimensions:
            node, units, repairs = self.dimensions.settle(node)
            count = sum(not self.dimensions.is_pure(unit) for unit in units)
            surcharge += _PER_UNIT * count + _PER_REPAIR * repairs
            excess += count * self.dimensions.is_strict
        size = cost = float(nodes.size(node))
        if self.constraints:
            cost = self.constraints.cost(node)
            excess += self.constraints.excess(node)
            surcharge += _PER_COST * (cost - size)
        excess += max(max(size, cost) - self.max_size, 0)
        is_complete = not self.required or self.required <= set(nodes.used_columns(node))
        return Review(node, excess, is_complete, surcharge)
