"""Constants, fitted or exact, and the table of closed forms that a fitted one may snap to."""

import math
from bisect import bisect_left
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple


class Constant(NamedTuple):
    """An exact closed form or, if `free`, a fitted number.

    Free constants of equal magnitude are one parameter, so copying a constant ties the copies.
    """

    value: float
    free: bool = False


ZERO, ONE, MINUS_ONE = Constant(0.0), Constant(1.0), Constant(-1.0)
HALF, TWO = Constant(0.5), Constant(2.0)


class ClosedForm(NamedTuple):
    """`numerator / denominator * pi**pi_power`, or its square root; `cost` is in nats."""

    value: float
    cost: float
    numerator: int
    denominator: int
    pi_power: int = 0
    root: bool = False
    is_log: bool = False  # Then it is the logarithm of `numerator`: the rate of `2**x` or `10**x`.

    @property
    def is_rational(self) -> bool:
        return not (self.pi_power or self.root or self.is_log)


def _fractions(numerators: range, denominators: range) -> Iterator[tuple[int, int]]:
    return ((p, q) for p in numerators for q in denominators if math.gcd(p, q) == 1)


def _is_smooth(number: int) -> bool:
    """Whether it is a product of twos and at most one small odd number."""
    return number // (number & -number) in (1, 3, 5, 9, 15)


def _recipes() -> Iterator[tuple[int, int, int, bool]]:
    for p, q in _fractions(range(1, 65), range(1, 17)):
        # Beyond the simplest, a fraction such as 12/5 reads better as the decimal that it is.
        is_simple = p < q <= 5 or (q in (2, 8) and p <= 5) or (p == 1 and _is_smooth(q))
        if q in (1, 3) or is_simple or (q in (6, 9) and p <= 8):
            yield p, q, 0, False
    for p, q in _fractions(range(1, 65), range(1, 65)):
        if _is_smooth(p) and _is_smooth(q) and p * q <= 128:
            yield from ((p, q, k, False) for k in (-3, -2, -1, 1, 2, 3))
            if p * q <= 32:
                yield from ((p, q, k, True) for k in (-1, 0, 1))


@cache
def _table() -> tuple[list[float], list[ClosedForm]]:
    forms: dict[float, ClosedForm] = {}
    for p, q, k, root in _recipes():
        value = p * math.pi**k / q
        value = math.sqrt(value) if root else value
        cost = 0.0 if value == 1 else 1 + 1.8 * math.log(p * q) + 2.5 * abs(k) ** 0.5 + 3 * root
        key = round(math.log(value), 9)
        if key not in forms or (forms[key].root and not root):
            forms[key] = ClosedForm(value, cost, p, q, k, root)
    rates = [ClosedForm(math.log(base), 3.5, base, 1, is_log=True) for base in (2, 10)]
    ordered = sorted([*forms.values(), *rates])
    return [form.value for form in ordered], ordered


def closed_forms_between(low: float, high: float) -> list[ClosedForm]:
    values, forms = _table()
    return forms[bisect_left(values, low) : bisect_left(values, high)]


def closed_form(value: float) -> ClosedForm | None:
    """The closed form equal to the magnitude of `value`, to rounding."""
    forms = closed_forms_between(abs(value) * (1 - 1e-14), abs(value) * (1 + 1e-14))
    return forms[0] if forms else None


# The exponents worth snapping to, with their costs in nats.
EXPONENTS: dict[float, float] = {
    **{1: 0.0, 2: 1.1, 1 / 2: 1.4, 3: 2.5, 4: 3.5, 3 / 2: 4.0, 5 / 2: 5.5, 7 / 2: 6.5},
    **{1 / 3: 5.5, 2 / 3: 6.0, 4 / 3: 7.0, 5 / 3: 7.0, 1 / 4: 6.0, 3 / 4: 6.5},
    **{whole: 4.0 + whole / 4 for whole in range(5, 13)},
}


def _folded(value: float, free: bool) -> Constant:
    """The result of arithmetic, which stays exact only if the table can spell it."""
    if free:
        return Constant(value, True)
    if value == 0:
        return ZERO
    form = closed_form(value)
    return Constant(math.copysign(form.value, value)) if form else Constant(value, True)


def negated(a: Constant) -> Constant:
    return Constant(-a.value, a.free)


def plus(a: Constant, b: Constant) -> Constant:
    value = a.value + b.value
    return ZERO if abs(value) < 1e-11 * abs(a.value) else _folded(value, a.free or b.free)


def times(a: Constant, b: Constant) -> Constant:
    if a == ONE or b == ZERO:
        return b
    if b == ONE or a == ZERO:
        return a
    value = a.value * b.value
    if a.free and b.free and abs(abs(value) - 1) < 1e-15:
        return Constant(math.copysign(1.0, value))
    return _folded(value, a.free or b.free)


def raised(base: Constant, exponent: Constant) -> Constant:
    """A power, NaN where it is undefined or overflows."""
    if base == ONE or exponent == ONE:
        return base
    try:
        return _folded(math.pow(base.value, exponent.value), base.free or exponent.free)
    except (ValueError, OverflowError):
        return Constant(math.nan, True)


def ratio(a: Constant, b: Constant) -> Constant:
    if abs(a.value) == abs(b.value):
        return ONE if a.value == b.value else MINUS_ONE
    return times(a, raised(b, MINUS_ONE))


def is_integer(a: Constant) -> bool:
    return not a.free and a.value.is_integer()


def is_odd(a: Constant) -> bool:
    return not a.free and a.value % 2 == 1


def is_unit(a: Constant) -> bool:
    return not a.free and abs(a.value) == 1
