"""Numbers, such as -999, that stand for a missing value."""

import re
from collections import Counter
from collections.abc import Mapping

import numpy as np

_NINES = re.compile(r"-?9{2,}")
# Overflow in SCPI instruments, netCDF's fill value, and the ends of 16-bit integers.
_FILLS = {"9.9e+37", "9.91e+37", "9.96921e+36", "-32768", "-32767", "-1e+30"}


def find_sentinels(columns: Mapping[str, np.ndarray]) -> dict[str, tuple[float, bool]]:
    """For each column with a suspect value: that value, and whether it is surely a mark.

    A suspect is a column's least or greatest value, set far apart from the rest. It is sure if
    it is a customary mark, recurs in several columns, or keeps to the rows that have sure marks.
    """
    suspects = {name: value for name in columns if (value := _suspect(columns[name])) is not None}
    recurs = Counter(suspects.values())
    sure = {v for v in recurs if recurs[v] > 2 or (_is_customary(v) and not 0 < v < 1e36)}
    # A mark that is sure in some columns need not stand out so far in the others.
    for name, values in columns.items() if sure else ():
        if (least := float(np.fmin.reduce(values))) in sure:
            suspects[name] = least
    is_gap = np.logical_or.reduce([columns[n] == v for n, v in suspects.items() if v in sure])
    sure |= {v for n, v in suspects.items() if sure and is_gap[columns[n] == v].mean() > 0.9}
    return {name: (value, value in sure) for name, value in suspects.items()}


def _is_customary(value: float) -> bool:
    digits = re.sub(r"^(-?)0\.|\.", r"\1", f"{value:.10g}")
    return bool(_NINES.fullmatch(digits)) or f"{value:g}" in _FILLS


def _suspect(values: np.ndarray) -> float | None:
    for value in float(np.fmin.reduce(values)), float(np.fmax.reduce(values)):
        is_customary = _is_customary(value)
        if not (is_customary or (value < 0 and value.is_integer())):
            continue
        is_value = values == value
        times = np.count_nonzero(is_value)
        if times < 3 and not (is_customary and (value <= -99 or value >= 999)):
            continue
        rest = values[~is_value & ~np.isnan(values)]
        levels = np.unique(rest[:: len(rest) // 1000 + 1])
        is_blatant = is_customary and (value <= -99 or value >= 9999)
        if len(levels) < (1 if is_blatant else 3 if is_customary else 10):
            continue
        low, high = rest.min(), rest.max()
        gap, span = max(low - value, value - high), high - low
        if is_blatant and value < 0 and (low >= 0 or gap > span or (times > 1 and gap > span / 10)):
            return value
        if value < 0 <= low and gap > max(span / 10, 2 * np.median(np.diff(levels))):
            return value
        # Values that span decades leave wide gaps of their own.
        if gap > (1 if is_customary else 3) * max(span, 2 * np.diff(levels).max(initial=0)):
            if abs(value) > 2 * max(abs(low), abs(high)):
                return value
    return None
