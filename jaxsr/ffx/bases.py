"""A basis is a product of powers of primitives: columns, functions of them, or given subtrees."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

# (primitive, exponent) pairs in increasing order, so that like terms are equal.
Basis = tuple[tuple[int, float], ...]

UNIT: Basis = ()
# y = N/(1 + D) is linear once written y = N - D*y, so a denominator's bases carry y as a factor.
TARGET: Basis = ((-1, 1.0),)

# A model that may blow up on a new row must divide the squared error by this, to pay for itself.
_GAIN_OF_A_POLE = 1.15


def multiply(a: Basis, b: Basis) -> Basis:
    exponents = dict(a)
    for primitive, exponent in b:
        exponents[primitive] = exponents.get(primitive, 0.0) + exponent
    return tuple(sorted(factor for factor in exponents.items() if factor[1]))


def is_denominator(basis: Basis) -> bool:
    return basis[:1] == TARGET


def without_target(basis: Basis) -> Basis:
    return basis[1:] if is_denominator(basis) else basis


@lru_cache(maxsize=2**14)
def order(basis: Basis) -> int:
    return sum(math.ceil(abs(exponent)) for _, exponent in without_target(basis))


def reductions(basis: Basis) -> Iterator[Basis]:
    """The basis with one factor fewer, in every way."""
    for primitive, exponent in without_target(basis):
        yield multiply(basis, ((primitive, -max(-1.0, min(1.0, exponent))),))


def products(atoms: Sequence[Basis], max_order: int, limit: int) -> tuple[list[Basis], bool]:
    """The products of each order that fits whole within `limit`, and whether all orders did."""
    found: dict[Basis, None] = {}
    layer = [UNIT]
    for _ in range(max_order):
        if len(layer) * len(atoms) > max_order * limit:
            return list(found), False
        grown = dict.fromkeys(multiply(basis, atom) for basis in layer for atom in atoms)
        layer = [basis for basis in grown if basis not in found and 0 < order(basis) <= max_order]
        if len(found) + len(layer) > limit:
            return list(found), False
        found.update(dict.fromkeys(layer))
    return list(found), True


@dataclass
class Atoms:
    """What bases are products of."""

    plain: list[Basis] = field(default_factory=list)  # Those of polynomials.
    others: list[Basis] = field(default_factory=list)  # The remaining powers and functions.
    # Each (primitive, whether its exponent is positive) with a pole just outside the rows' range.
    poles: set[tuple[int, bool]] = field(default_factory=set)

    def cost(self, basis: Basis, rows: int) -> float:
        """Twice the nats that name a basis and state its coefficient."""
        each = 0.5 + math.log(len(self.plain) + len(self.others))
        odd = sum(exponent < 0 or exponent % 1 > 0 for _, exponent in basis)
        return 0.5 * math.log(rows) + each * (len(basis) + order(basis)) / 2 + odd

    def risk(self, bases: Sequence[Basis], rows: int) -> float:
        """What a model costs, on top of its bases, if one of them has a pole."""
        has_pole = any((p, exponent > 0) in self.poles for basis in bases for p, exponent in basis)
        return has_pole * rows * math.log(_GAIN_OF_A_POLE)


class Rows:
    """The values (primitives, rows) of the primitives, with the target and the rows' weights."""

    def __init__(self, primitives: np.ndarray, y: np.ndarray, weights: np.ndarray) -> None:
        self.primitives, self.y, self.shares = primitives, y, weights / weights.sum()
        self._powers: dict[tuple[int, float], np.ndarray] = {TARGET[0]: y}

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: slice) -> "Rows":
        return Rows(self.primitives[:, rows], self.y[rows], self.shares[rows])

    def values(self, bases: Sequence[Basis]) -> np.ndarray:
        """An array (bases, rows)."""
        values = np.ones((len(bases), len(self)))
        for row, basis in zip(values, bases, strict=True):
            for factor in basis:
                row *= self._power(factor)
        return values

    def _power(self, factor: tuple[int, float]) -> np.ndarray:
        if factor not in self._powers:
            base = self.primitives[factor[0]]
            self._powers[factor] = base if factor[1] == 1 else base ** factor[1]
        return self._powers[factor]
