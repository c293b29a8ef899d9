"""A sweep's folder. Each file in it is written whole or not at all.

runs/ID.json   one run, which is also a model file; never removed
sweep.json     which runs make up the sweep that was last started, and their labels
results.csv    a row for each of those that has ended
"""

import itertools
import math
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from jaxsr.estimators.documents import field, read_document, write_document
from jaxsr.experiments.sweeps.plan import Plan
from jaxsr.experiments.sweeps.values import show

INDEX, RESULTS, RUNS = "sweep.json", "results.csv", "runs"
REPORT_FILES = ("report.html", "summary.csv", "problems.csv", "tests.csv", "wins.csv")

_ID = re.compile("[0-9a-f]{20}")
_LAST_COLUMNS = ("formula", "truth", "why_not_recovered", "why_not_srbench", "error", "run")

Row = dict[str, Any]
Notify = Callable[[str], None]


class Index(NamedTuple):
    """The content of sweep.json. `runs` lists ids by problem, setting, noise and seed."""

    title: str
    problems: list[dict[str, Any]]
    settings: list[dict[str, Any]]
    noise: list[float]
    seeds: list[int]
    runs: list[str]

    @classmethod
    def of(cls, plan: Plan, ids: Mapping[str, str]) -> "Index":
        """`ids` gives the files of runs that an earlier release named otherwise."""
        problems = [
            {"suite": case.suite, "problem": case.name, "held_out": case.held_out}
            | {
                "tested": case.data.get("test_fraction") != 0,
                "conserved": "groups" in case.arguments,
            }
            | ({} if case.held_out else {"truth": case.truth, "names": list(case.names)})
            for case in plan.cases
        ]
        settings = [
            {"setting": setting.label}
            | {key: v if type(v) is int else show(v) for key, v in setting.axes.items()}
            for setting in plan.settings
        ]
        runs = [ids.get(run.id, run.id) for run in plan.runs]
        return cls(plan.title, problems, settings, [*plan.noise], [*plan.seeds], runs)

    def rows(self, results: Mapping[str, Row]) -> list[Row]:
        """A row for each run whose id is in `results`."""
        rows = []
        places = itertools.product(self.problems, self.settings, self.noise, self.seeds)
        for id, (problem, setting, noise, seed) in zip(self.runs, places, strict=True):
            if id in results:
                labels = {"suite": problem["suite"], "problem": problem["problem"], **setting}
                labels |= {"noise": noise, "seed": seed, "run": id}
                row = {key: _infinite(key) if v is None else v for key, v in results[id].items()}
                row |= labels
                if problem["held_out"]:
                    row.pop("formula", None)
                elif problem["truth"]:
                    row["truth"] = problem["truth"]
                rows.append(row)
        return rows

    def columns(self, rows: list[Row]) -> list[str]:
        first = ["suite", "problem", *(key for s in self.settings for key in s), "noise", "seed"]
        names = dict.fromkeys([*first, "status", *(key for row in rows for key in row)])
        return sorted(names, key=lambda n: _LAST_COLUMNS.index(n) if n in _LAST_COLUMNS else -1)


def _infinite(column: str) -> float:
    """JSON has no infinity, so records hold null for the worst value there is."""
    return -math.inf if column == "test_r2" else math.inf


def write_index(folder: Path, index: Index) -> None:
    write_document(folder / INDEX, {"kind": "Sweep", **index._asdict()})


def read_index(folder: Path) -> Index:
    if not (folder / INDEX).is_file():
        raise ValueError(f"{folder} is not the --out folder of a sweep: it has no {INDEX}.")
    try:
        document = read_document(folder / INDEX)
        lists = (field(document, name, list) for name in Index._fields[1:])
        index = Index(field(document, "title", str), *lists)
        if not all(isinstance(id, str) and _ID.fullmatch(id) for id in index.runs):
            raise ValueError("it lists a run that has no proper id")
    except ValueError as error:
        raise ValueError(
            f"Cannot read {folder / INDEX}: {error}. If it is damaged, delete it and run the sweep "
            "again: finished runs are kept."
        ) from None
    return index


def run_path(folder: Path, id: str) -> Path:
    return folder / RUNS / f"{id}.json"


def recorded_ids(folder: Path) -> list[str]:
    return sorted(p.stem for p in (folder / RUNS).glob("*.json") if _ID.fullmatch(p.stem))


def read_runs(folder: Path, ids: list[str], notify: Notify) -> Iterator[tuple[str, dict[str, Any]]]:
    """The records of those of `ids` that have one. A damaged one is as good as none."""
    for id in ids:
        try:
            run = field(read_document(run_path(folder, id)), "run", dict)
            field(field(run, "results", dict), "status", str)
        except FileNotFoundError:
            continue
        except ValueError as error:
            notify(f"Ignoring {run_path(folder, id)}: {str(error).partition('. ')[0]}.")
        else:
            yield id, run


def read_rows(folder: Path, notify: Notify) -> list[Row]:
    """The rows of results.csv, from the records themselves."""
    index = read_index(folder)
    return index.rows({id: run["results"] for id, run in read_runs(folder, index.runs, notify)})
