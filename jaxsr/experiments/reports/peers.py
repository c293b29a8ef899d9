"""Tools side by side, from sweeps that may have been run apart."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from jaxsr.experiments.sweeps.folder import Notify, read_index, read_runs

_TOOLS = {"symbolic": "jaxsr", "operon": "Operon"}
_PLACE = ["problem", "noise", "seed"]


def read_tools(folders: Sequence[Path], notify: Notify) -> pd.DataFrame:
    """The rows of results.csv with their `tool`, for the runs that every tool has ended."""
    rows, data = [], dict[str, object]()
    for folder in folders:
        index = read_index(folder)
        runs = dict(read_runs(folder, index.runs, notify))
        for row in index.rows({id: run["results"] for id, run in runs.items()}):
            run, problem = runs[row["run"]], row["problem"]
            drawn = {key: value for key, value in run["data"].items() if key != "srbench_rule"}
            if data.setdefault(problem, drawn) != drawn:
                raise ValueError(f"The sweeps differ in the rows or the split of {problem}.")
            rows.append(row | {"tool": _TOOLS.get(run["estimator"], run["estimator"])})
    if not rows:
        raise ValueError("No run of these sweeps has ended yet.")
    frame = pd.DataFrame(rows)
    if len(twice := frame[frame.duplicated(["tool", *_PLACE])]):
        tool, problem = twice.iloc[0][["tool", "problem"]]
        raise ValueError(f"{tool} was run twice on {problem}. Give one setting for each tool.")
    is_shared = frame.groupby(_PLACE)["tool"].transform("size") == frame["tool"].nunique()
    if not is_shared.any():
        raise ValueError("These tools have no run of one problem, noise and seed in common.")
    if not is_shared.all():
        notify(f"Leaving out {(~is_shared).sum()} runs that another tool lacks.")
    return frame[is_shared].reset_index(drop=True)


def table_medians(frame: pd.DataFrame) -> pd.DataFrame:
    """For each table, each tool's median `test_r2` and `size`. A failed run is the worst."""
    frame = frame.fillna({"test_r2": -np.inf})
    return frame.groupby(["problem", "tool"])[["test_r2", "size"]].median().unstack()


def shortfalls(frame: pd.DataFrame, peer: str) -> pd.DataFrame:
    """By how much each tool's test R² is below the peer's, on each split of each table."""
    scores = frame.pivot(index=_PLACE, columns="tool", values="test_r2").fillna(-np.inf)
    return scores.drop(columns=peer).rsub(scores[peer], axis=0)


def recovery_times(frame: pd.DataFrame, rule: str) -> pd.DataFrame:
    """Each tool's seconds to a law that `rule` accepts, in each run; infinite for a miss."""
    frame = frame.reindex(columns=[*_PLACE, "tool", "status", rule, f"{rule}_seconds"])
    is_unjudged = frame[rule].isna() & (frame["status"] == "finished")
    if (is_unjudged | (frame[rule].eq(True) & frame[f"{rule}_seconds"].isna())).any():
        raise ValueError(f"Some of these runs were not judged and timed by the rule {rule!r}.")
    return frame.pivot(index=_PLACE, columns="tool", values=f"{rule}_seconds").fillna(np.inf)
