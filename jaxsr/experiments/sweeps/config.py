"""A sweep file's top-level keys."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from jaxsr.checks import require_integer
from jaxsr.experiments.sweeps import values
from jaxsr.experiments.sweeps.cases import select
from jaxsr.experiments.sweeps.files import FILE_KEYS, file_cases
from jaxsr.experiments.sweeps.grid import SWITCHES, read_settings
from jaxsr.experiments.sweeps.models import estimator_class
from jaxsr.experiments.sweeps.plan import MAX_RUNS, Plan
from jaxsr.experiments.sweeps.suite_cases import is_implicit, suite_cases
from jaxsr.hints import refuse_unknown

_TABLES = ("model", "grid", "variants")
_PLAIN = ("data", "suites", "only", "data_folder", "seeds", "noise", "srbench_rule", *FILE_KEYS)
KEYS = (*_PLAIN, *SWITCHES, *_TABLES)
_ALIASES = {"files": "data", "datasets": "data", "problems": "only", "test_size": "test_fraction"}
_LARGEST_SEED = 2**32 - 1


def check_keys(document: Mapping[str, Any]) -> None:
    """Refuse a key that is unknown, or under the wrong heading."""
    for key in (key for key in document if key not in KEYS):
        if key in estimator_class("symbolic")().get_params():
            where = "[model], or [grid] to try several values"
            raise ValueError(f"{key!r} belongs under a line that says {where}.")
        if key == "methods":
            raise ValueError("To compare methods, put method = [...] under [grid].")
        refuse_unknown([key], KEYS, "key", _ALIASES)
    for heading, misplaced in (("model", (*_PLAIN, *SWITCHES)), ("grid", _PLAIN)):
        for key in values.table(heading, document.get(heading, {})):
            if key in misplaced:
                raise ValueError(f"{key!r} belongs at the top of the file, not under [{heading}].")


def read_sweep(document: Mapping[str, Any], folder: Path, title: str = "sweep") -> Plan:
    """Check a whole sweep file, with its data. Its paths are relative to `folder`."""
    check_keys(document)
    suites = values.texts("suites", document.get("suites", []))
    if not (suites or document.get("data")):
        raise ValueError('There is nothing to run. Add data = ["FILE"] or suites = ["NAME"].')
    seeds = _seeds(document)
    levels = [values.share("noise", n) for n in values.as_list("noise", document.get("noise", 0))]
    are_implicit = [is_implicit(suite) for suite in suites]
    settings = read_settings(document, "implicit" if any(are_implicit) else "symbolic")
    kinds = {*are_implicit, *(setting.estimator == "implicit" for setting in settings)}
    if len(kinds) > 1:
        raise ValueError(
            "A sweep is either explicit or implicit, but this one mixes the two in its suites and "
            "estimators. Use a file for each."
        )
    only = values.texts("only", document.get("only", []))
    cases = file_cases(document, folder, is_implicit=kinds.pop())
    cases += suite_cases(suites, document, folder, any(s.known_units for s in settings))
    chosen = set(select([case.name for case in cases], only))
    return Plan(title, [case for case in cases if case.name in chosen], settings, levels, seeds)


def _seeds(document: Mapping[str, Any]) -> list[int]:
    """A list, or a count that starts from the model's `random_state`."""
    seeds, first = document.get("seeds", 1), document.get("model", {}).get("random_state")
    if isinstance(seeds, list):
        if first is not None:
            raise ValueError("Give either a list of seeds or random_state in [model], not both.")
        listed = values.as_list("seeds", seeds)
        return [require_integer("Each of seeds", seed, 0, _LARGEST_SEED) for seed in listed]
    count = require_integer("seeds", seeds, 1, MAX_RUNS)
    first = require_integer("random_state", 0 if first is None else first, 0, 2**32 - count)
    return list(range(first, first + count))
