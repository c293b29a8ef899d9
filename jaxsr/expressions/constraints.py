"""`Constraints`: users' limits on the formulas that may be returned."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from jaxsr.checks import require_integer, require_number
from jaxsr.expressions import nodes
from jaxsr.expressions.nodes import TWO, Apply, Node, Number
from jaxsr.expressions.printing import as_printed
from jaxsr.expressions.skeleton import split
from jaxsr.hints import refuse_unknown
from jaxsr.trees.operators import OPERATORS, Operator
from jaxsr.trees.rules import LEAVES, Rules


@dataclass(frozen=True, kw_only=True)
class Constraints:
    """Limits that every returned formula obeys, as it is printed.

    Parameters
    ----------
    max_depth : int, optional
        The most symbols on a path from the top of the formula to a name or number; ``x + 1`` has 2.
    max_constants : int, optional
        The most numbers, fitted or exact. Exact exponents, such as that of ``x**2``, do not count.
    nesting : dict
        ``{"sin": {"sin": 0, "exp": 1}}`` allows, anywhere inside a sine, no sine, and no
        exponential inside another.
    costs : dict
        What an operator, a "variable" or a "constant" counts towards ``max_size``, in place of one.
        A dearer formula must also fit better to be chosen.
    required : list of str
        Columns that must appear.
    """

    max_depth: int | None = None
    max_constants: int | None = None
    nesting: Mapping[str, Mapping[str, int]] = field(default_factory=dict)
    costs: Mapping[str, float] = field(default_factory=dict)
    required: Sequence[str] = ()

    def __post_init__(self) -> None:
        for name, low in (("max_depth", 1), ("max_constants", 0)):
            if (limit := getattr(self, name)) is not None:
                object.__setattr__(self, name, require_integer(name, limit, low))
        if not isinstance(self.nesting, Mapping) or not all(
            isinstance(inner, Mapping) for inner in self.nesting.values()
        ):
            raise ValueError(f"nesting must be like {{'sin': {{'sin': 0}}}}, not {self.nesting!r}.")
        if not isinstance(self.costs, Mapping):
            raise ValueError(f"costs must be like {{'sin': 3}}, not {self.costs!r}.")
        for outer, inside in self.nesting.items():
            for inner, most in inside.items():
                require_integer(f"The nesting of {inner} in {outer}", most, 0)
        for name, cost in self.costs.items():
            require_number(f"The cost of {name}", cost, 0)
        if isinstance(self.required, str) or not isinstance(self.required, Collection):
            raise ValueError(f"required must be a list of column names, not {self.required!r}.")
        object.__setattr__(self, "required", tuple(self.required))

    def check(self, operators: Sequence[Operator], max_size: int) -> None:
        """Raise `ValueError` for an unknown operator, or for limits that contradict each other."""
        known = [*OPERATORS, *(str(o.name) for o in operators if o.is_custom)]
        refuse_unknown((name for rule in self._nestings() for name in rule[:2]), known, "operator")
        refuse_unknown(self.costs, [*known, *LEAVES], "key of costs")
        count = max(len(set(self.required)), 1)
        cheapest = min(self.costs.get(o.name, 1) for o in operators if o.arity == 2)
        size = max(2 * count - 1, count * self.costs.get("variable", 1) + (count - 1) * cheapest)
        if size > max_size or math.log2(count) + 1 > (self.max_depth or math.inf):
            raise ValueError(
                f"A formula with {count} of the columns needs a max_size of {size:g} and a "
                f"max_depth of {math.ceil(math.log2(count)) + 1}, at the least."
            )

    def rules(self) -> Rules | None:
        """What the search can check on its trees, or None for nothing."""
        costs = tuple(sorted((name, float(cost)) for name, cost in self.costs.items()))
        rules = Rules(self.max_depth, self.max_constants, self._nestings(), costs)
        return None if rules == Rules() else rules

    def cost(self, node: Node) -> float:
        """The formula's size, with each symbol at its cost."""
        if not isinstance(node := as_printed(node), Apply):
            return self.costs.get(LEAVES[isinstance(node, Number)], 1)
        own = max((self.costs[name] for name in _names(node) if name in self.costs), default=1)
        return own + sum(map(self.cost, node.arguments))

    def excess(self, node: Node) -> int:
        """By how much the formula breaks the limits on depth, constants and nesting."""
        excess = 0
        if self.max_depth is not None:
            excess += max(_stacked(node, None) - self.max_depth, 0)
        if self.max_constants is not None:
            excess += max(len(split(node)[1]) - self.max_constants, 0)
        for outer, inner, most in self._nestings():
            for part in map(as_printed, nodes.walk(node)):
                if isinstance(part, Apply) and outer in _names(part):
                    excess += max(max(_stacked(a, inner) for a in part.arguments) - most, 0)
        return excess

    def _nestings(self) -> tuple[tuple[str, str, int], ...]:
        nesting = self.nesting.items()
        return tuple((a, b, int(n)) for a, inside in nesting for b, n in inside.items())


def _names(node: Apply) -> tuple[str, ...]:
    """`x**2` is both a power and a square."""
    is_square = node.name == "pow" and node.arguments[1] == TWO
    return ("pow", "square") if is_square else (node.name,)


def _stacked(node: Node, name: str | None) -> int:
    """The most nodes with this name, or with any, on a path down from `node`."""
    if not isinstance(node := as_printed(node), Apply):
        return int(name is None)
    return (name is None or name in _names(node)) + max(_stacked(a, name) for a in node.arguments)
