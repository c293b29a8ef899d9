"""Which formulas belong on a front: those that gain on every smaller one."""

from collections.abc import Callable, Iterable
from operator import attrgetter, lt
from typing import Protocol, TypeVar


class _Sized(Protocol):
    @property
    def size(self) -> int: ...


Item = TypeVar("Item", bound=_Sized)
IsGain = Callable[[float, float], bool]  # Whether the first loss is clearly below the second.

_LOSS, _SIZE = attrgetter("loss"), attrgetter("size")


def staircase(
    items: Iterable[Item], loss: Callable[[Item], float] = _LOSS, is_gain: IsGain = lt
) -> list[Item]:
    """By increasing size and decreasing loss. Of equals, the earlier one stays."""
    kept: list[Item] = []
    for item in sorted(items, key=_SIZE):
        if not kept or is_gain(loss(item), loss(kept[-1])):
            kept = [*(other for other in kept if other.size < item.size), item]
    return kept


def inserted(chosen: Item, steps: list[Item]) -> tuple[list[Item], int]:
    """A staircase with `chosen` at its size, whatever its loss, and its index there."""
    below = [item for item in steps if item.size < chosen.size]
    return [*below, chosen, *(item for item in steps if item.size > chosen.size)], len(below)


def through(
    chosen: Item, items: Iterable[Item], loss: Callable[[Item], float] = _LOSS, is_gain: IsGain = lt
) -> tuple[list[Item], int]:
    """The staircase that passes through `chosen`, and its index there."""

    def is_in_line(item: Item) -> bool:
        smaller, larger = sorted((item, chosen), key=_SIZE)
        return is_gain(loss(larger), loss(smaller))

    return inserted(chosen, list(filter(is_in_line, staircase(items, loss, is_gain))))
