"""`Units`: the physical units of a table's columns, read by pint."""

import itertools
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxsr.checks import require_flag
from jaxsr.expressions.dimensions import Dimensions
from jaxsr.expressions.expression import Expression
from jaxsr.expressions.nodes import Apply, Node, Variable
from jaxsr.hints import refuse_unknown

if TYPE_CHECKING:
    import pint

_LONGEST_UNIT = 200
# pint works out any arithmetic in a unit, so only names and single short exponents are let through.
_EXPONENT = r"(?:\*\*|\^)\s*(?:-?\d{1,2}(?:\.\d+)?|\(-?\d{1,2}(?:[./]\d+)?\))(?!\s*(?:\*\*|\^|\d))"
_PLAIN = re.compile(rf"(?:{_EXPONENT}|\*(?!\*)|[^\W\d]\w*+|1(?![\w.]|\s*(?:\*\*|\^))|[/()%°·⁻ ])*+")


@dataclass(frozen=True)
class Units:
    """The units of the columns and of the target, as text such as "kg*m/s**2" or as pint units.

    Parameters
    ----------
    X : dict or list
        A unit for every column, by name or in order. "" or "1" is a pure number.
    y : unit, or a list of them for several targets
    dimensionless_constants : bool
        Whether to forbid constants with units, which are otherwise allowed at a price.
    """

    X: Mapping[str, Any] | Sequence[Any] = ()
    y: Any = None
    dimensionless_constants: bool = False

    def __post_init__(self) -> None:
        if isinstance(self.X, str) or not isinstance(self.X, Mapping | Sequence) or not self.X:
            raise ValueError(f"units needs X, a unit for each column, not {self.X!r}.")
        if self.y is None:
            raise ValueError('units needs y, the unit of the target. For a pure number, give "".')
        require_flag("dimensionless_constants", self.dimensionless_constants)
        given = self.X.values() if isinstance(self.X, Mapping) else self.X
        for unit in [*given, *(self.y if isinstance(self.y, list | tuple) else [self.y])]:
            _read(unit)

    def dimensions(self, names: Sequence[str]) -> Dimensions:
        units = self._of_table(names)
        symbols = _symbols(units)
        exponents = [np.array([unit.get(s, 0.0) for s in symbols], float) for unit in units]
        meanings = [_meaning(symbol) for symbol in symbols]
        bases = sorted({base for meaning in meanings for base in meaning})
        matrix = np.array([[meaning.get(base, 0.0) for base in bases] for meaning in meanings])
        matrix = matrix.reshape(len(symbols), len(bases))
        return Dimensions(exponents[:-1], exponents[-1], matrix, self.dimensionless_constants)

    def constants(self, expression: Expression) -> tuple[Expression, dict[str, "pint.Quantity"]]:
        """The formula with a name for each decimal constant, and those constants with units."""
        registry, dimensions = _registry(), self.dimensions(expression.names)
        symbols = _symbols(self._of_table(expression.names))
        root, units, _ = dimensions.settle(expression.root)
        fresh = (name for k in itertools.count() if (name := f"c{k}") not in expression.names)
        found: dict[str, pint.Quantity] = {}

        def named(node: Node) -> Node:
            if isinstance(node, Apply):
                return Apply(node.name, tuple(map(named, node.arguments)))
            if isinstance(node, Variable) or node.exact:
                return node
            exponents = units[len(found)] * (not dimensions.is_pure(units[len(found)]))
            pairs = zip(symbols, exponents.round(9).tolist(), strict=True)
            powers = (registry.Unit(s) ** (int(p) if p == int(p) else p) for s, p in pairs if p)
            unit = reduce(lambda a, b: a * b, powers, registry.Unit(""))
            found[next(fresh)] = registry.Quantity(node.value, unit)
            return Variable(len(expression.names) + len(found) - 1)

        return Expression(named(root), (*expression.names, *found)), found

    def _of_table(self, names: Sequence[str]) -> list[dict[str, float]]:
        """Those of the columns, then the target's."""
        if isinstance(self.X, Mapping):
            if missing := [name for name in names if name not in self.X]:
                refuse_unknown(self.X, names, "column in units")
                raise ValueError(f'units lacks the columns {missing}. For a pure number, give "".')
        elif len(self.X) != len(names):
            raise ValueError(f"units has {len(self.X)} units for {len(names)} columns.")
        given = [self.X[name] for name in names] if isinstance(self.X, Mapping) else self.X
        return [_read(unit) for unit in (*given, self.y)]


def _registry() -> Any:
    import pint

    return pint.get_application_registry()


def _symbols(units: Sequence[dict[str, float]]) -> list[str]:
    return sorted({symbol for unit in units for symbol in unit})


def _read(unit: Any) -> dict[str, float]:
    """The exponent of each named unit."""
    from pint.util import to_units_container

    text = str(unit)
    if len(text) > _LONGEST_UNIT or not _PLAIN.fullmatch(text):
        raise ValueError(
            f"{text[:_LONGEST_UNIT]!r} is not a unit such as 'kg*m/s**2': it may hold names, *, / "
            f"and short exponents, in up to {_LONGEST_UNIT} characters."
        )
    try:
        return dict(to_units_container(_registry().parse_units(text)))
    except Exception as error:  # pint's parser raises errors of many kinds.
        raise ValueError(f"Cannot read the unit {text!r}: {error}") from None


def _meaning(symbol: str) -> dict[str, float]:
    """A unit's base dimensions and the logarithm of its scale."""
    registry = _registry()
    if registry.Quantity(0.0, symbol).to_base_units().magnitude:
        return {symbol: 1.0}  # Degrees Celsius and decibels are multiples of no other unit.
    scale = registry.Quantity(1.0, symbol).to_base_units().magnitude
    return {**registry.Unit(symbol).dimensionality, "scale": math.log(abs(scale))}
