"""The built-in suites, as cases of a sweep."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from jaxsr.experiments.implicit_sets import IMPLICIT_SUITES, ImplicitProblem, load_implicit_suite
from jaxsr.experiments.problems import Problem
from jaxsr.experiments.srbench import TARGET, Quantity, load_feynman_quantities
from jaxsr.experiments.suites import SRBENCH_SUITES, SUITES, load_suite
from jaxsr.experiments.sweeps import values
from jaxsr.experiments.sweeps.cases import SEPARATOR, Case, digest
from jaxsr.experiments.sweeps.explicit_trials import LawTrial, PolynomialTrial
from jaxsr.experiments.sweeps.implicit_trials import CloudTrial
from jaxsr.hints import refuse_unknown


def is_implicit(suite: str) -> bool:
    refuse_unknown([suite], (*SUITES, *IMPLICIT_SUITES), "suite")
    return suite in IMPLICIT_SUITES


def suite_cases(
    suites: Sequence[str], document: Mapping[str, Any], folder: Path, with_units: bool
) -> list[Case]:
    """A problem that is in several of the suites counts for the first."""
    data = None
    if "data_folder" in document:
        data = folder / Path(values.text("data_folder", document["data_folder"])).expanduser()
    cases: dict[str, Case] = {}
    for suite in suites:
        if is_implicit(suite):
            found = [_cloud_case(suite, problem) for problem in load_implicit_suite(suite)]
        else:
            problems, is_srbench = load_suite(suite, data), suite in SRBENCH_SUITES
            rule = values.switch("srbench_rule", document.get("srbench_rule", is_srbench))
            units = load_feynman_quantities(data) if data and with_units and is_srbench else {}
            found = [_law_case(suite, p, rule, units.get(p.name)) for p in problems]
        for case in found:
            cases.setdefault(case.name, case)
    return list(cases.values())


def _law_case(
    suite: str, problem: Problem, srbench_rule: bool, quantities: Mapping[str, Quantity] | None
) -> Case:
    ranges = [(v.name, v.low, v.high, v.log) for v in problem.inputs]
    rows = (problem.train_rows, problem.test_rows)
    hash = digest(problem.name, problem.formula, ranges, rows, problem.table, *problem.domain)
    trial = PolynomialTrial if suite == "polynomials" else LawTrial
    return Case(
        name=f"held-out-{hash[:6]}" if problem.held_out else problem.name,
        suite=suite,
        names=problem.names,
        data={"hash": hash, "srbench_rule": srbench_rule},
        draw=partial(trial, problem, srbench_rule),
        truth=problem.formula,
        held_out=problem.held_out,
        units=_units(problem, quantities) if quantities else None,
    )


def _units(problem: Problem, quantities: Mapping[str, Quantity]) -> dict[str, Any]:
    columns = {f"x{column}": quantities[name].unit for column, name in enumerate(problem.names)}
    return {"X": columns, "y": quantities[TARGET].unit}


def _cloud_case(suite: str, problem: ImplicitProblem) -> Case:
    # Code makes these points, so a few stand for it, rounded past what machines disagree on.
    points = np.round(problem.sample().clean[:8], 4) + 0.0
    data = {"hash": digest(problem.name, problem.formulas, problem.drift, points)}
    draw = partial(CloudTrial, problem)
    return Case(problem.name, suite, problem.names, data, draw, SEPARATOR.join(problem.formulas))
