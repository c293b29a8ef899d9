"""The work of `jaxsr sweep`."""

import sys
import tomllib
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from jaxsr.cli.config import read_toml
from jaxsr.cli.fit import cache_compiled_code
from jaxsr.cli.messages import about, count, note, say
from jaxsr.cli.sweep_progress import describe_run, print_summary, watching_runs
from jaxsr.experiments.sweeps.cluster import DaskPool
from jaxsr.experiments.sweeps.config import read_sweep
from jaxsr.experiments.sweeps.execution import execute
from jaxsr.experiments.sweeps.folder import RESULTS, RUNS
from jaxsr.experiments.sweeps.grid import grid_axes
from jaxsr.experiments.sweeps.ledger import finished_runs, open_ledger
from jaxsr.experiments.sweeps.local import LocalPool
from jaxsr.experiments.sweeps.placement import places
from jaxsr.experiments.sweeps.plan import Plan, Task
from jaxsr.experiments.sweeps.runner import run_all


def read_plan(
    config: Path, changes: Sequence[str], only: list[str] | None, data: Path | None
) -> Plan:
    with about(config):
        document = read_toml(config)
        for change in changes:
            _apply(change, document)
        document |= {"only": only} if only else {}
        document |= {"data_folder": str(data.absolute())} if data else {}
        plan = read_sweep(document, config.parent, config.stem)
    remarks = [case.remark for case in plan.cases if case.remark]
    for remark in remarks:
        note(remark)
    sizes = map(len, (plan.cases, plan.settings, plan.noise, plan.seeds))
    factors = map(count, sizes, ("problem", "setting", "noise level", "seed"))
    note(f"{' x '.join(factors)} = {count(len(plan.runs), 'run')}.")
    return plan


def _apply(change: str, document: dict[str, Any]) -> None:
    key, equals, text = (part.strip() for part in change.partition("="))
    if not (key and equals):
        raise ValueError(f"--set takes KEY=VALUE, such as model.time_limit=2, not {change!r}.")
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        value = text  # A shell takes the quotes off words.
    heading, _, rest = key.partition(".")
    if heading == "model" and isinstance(document.get("grid"), dict):
        # The grid would override the change.
        document["grid"] = {k: v for k, v in grid_axes(document["grid"]) if k != rest}
    *headings, last = key.split(".")
    for heading in headings:
        if not isinstance(document := document.setdefault(heading, {}), dict):
            raise ValueError(f"--set {key}: {heading} is not a table.")
    document[last] = value


def list_runs(plan: Plan, out: Path | None) -> None:
    finished = finished_runs(out, note) if out else {}
    for run in plan.runs:
        state = "done " if run.id in finished else "to do"
        say(f"{state}  {describe_run(plan, run)}", sys.stdout)
    note(f"{count(len(plan.to_do(finished)), 'run')} to do.")


def run_sweep(plan: Plan, out: Path, workers: int | None, scheduler: str | None) -> bool:
    """Whether every run finished."""
    local = [] if scheduler else places(workers)
    with open_ledger(out, plan, note) as ledger:
        runs = plan.to_do(ledger.finished)
        if done := sum(run.id in ledger.finished for run in plan.runs):
            note(f"Skipping {count(done, 'finished run')}.")
        if others := len(ledger.finished.keys() - {run.id for run in plan.runs}):
            earlier = count(others, "earlier run")
            note(f"Leaving out {earlier} of other settings or data, kept in {out / RUNS}.")
        if runs:
            pool = DaskPool(scheduler) if scheduler else LocalPool(local)
            with closing(pool):
                note(f"Doing {count(len(runs), 'run')} on {pool.describe()}.")
                with watching_runs(plan, len(runs)) as watch:
                    run_all(runs, pool, ledger, watch, _work)
    rows = ledger.index.rows(ledger.results)
    print_summary(rows)
    note(f"Results are in {out / RESULTS}. For charts and tests, run: jaxsr report {out}")
    if failed := sum(row["status"] != "finished" for row in rows):
        note(f"{count(failed, 'run')} failed. Running again tries only those.")
    return not failed


def _work(task: Task) -> dict[str, Any]:
    cache_compiled_code()
    return execute(task)
