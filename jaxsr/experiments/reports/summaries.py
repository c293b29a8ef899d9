"""Rates with their intervals, and medians, over groups of runs."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from jaxsr.hints import refuse_unknown

# What a run either achieves or not, with its heading.
OUTCOMES = {
    "recovered": "Recovered",
    "srbench": "By SRBench's rule",
    "accurate": "Accurate",
    "validated": "Validated",
}
ERRORS = ("test_error", "test_rmse", "train_loss", "validation")
METRICS = (*ERRORS, "size", "seconds", "evaluations")
EXACT = 1e-10  # Test errors below this are rounding, and tie.

_Z = 1.959963984540054  # For 95%.
_HUGE = 1e300  # Stands for infinity, which cannot be interpolated.


def runs_frame(rows: list[dict[str, Any]], metric: str = "test_error") -> pd.DataFrame:
    """The rows of results.csv, with the `score` to compare. A failed run is the worst at all."""
    frame = pd.DataFrame(rows)
    frame["failed"] = frame["status"] != "finished"
    for name in ("test_error", "size", "seconds"):
        frame[name] = frame.get(name, np.nan)
    refuse_unknown([metric], [name for name in METRICS if name in frame], "metric")
    for name in (name for name in OUTCOMES if name in frame):
        applies = frame[name].notna().groupby(frame["suite"]).transform("any")
        frame[name] = frame[name].eq(True).astype(float).where(applies)
    score = frame[metric].astype(float).fillna(np.inf)
    frame["score"] = score.mask(frame["test_error"] < EXACT, 0.0) if metric in ERRORS else score
    return frame


def wilson(count: Any, runs: Any) -> tuple[Any, Any]:
    """Wilson's 95% interval for a rate."""
    centre = count + _Z**2 / 2
    half = _Z * np.sqrt(count * (runs - count) / runs + _Z**2 / 4)
    return np.clip((centre - half) / (runs + _Z**2), 0, 1), np.clip(
        (centre + half) / (runs + _Z**2), 0, 1
    )


def summarise(frame: pd.DataFrame, keys: Sequence[str], metric: str = "test_error") -> pd.DataFrame:
    """A row for each group of runs that agree in `keys`."""
    outcomes = [name for name in OUTCOMES if name in frame]
    frame = frame.assign(finite=frame["score"].clip(upper=_HUGE))
    if "recovered" in frame:
        frame = frame.assign(quick=frame["recovered"] * (frame["seconds"] <= 1))
    groups = frame.groupby(list(keys), sort=False)
    table = pd.DataFrame({"runs": groups.size(), "failed": groups["failed"].sum()})
    for name in outcomes:
        count = groups[name].sum(min_count=1)
        table[name], table[f"{name}_rate"] = count.astype("Int64"), count / table["runs"]
        table[f"{name}_low"], table[f"{name}_high"] = wilson(count, table["runs"])
    if "recovered" in frame:
        table["recovered_within_1_s"] = groups["quick"].sum(min_count=1).astype("Int64")
    table["median_size"] = groups["size"].median()
    table["median_seconds"] = groups["seconds"].median()
    table[f"median_{metric}"] = groups["score"].median()
    for name, share in (("lower", 0.25), ("upper", 0.75)):
        quartile = groups["finite"].quantile(share)
        table[f"{name}_quartile_{metric}"] = quartile.mask(quartile > _HUGE / 10, np.inf)
    return table.reset_index()
