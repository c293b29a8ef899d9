"""The report's page. It shows what a reader can take in; the CSV files hold the rest."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import jinja2
import pandas as pd
from markupsafe import Markup

from jaxsr.experiments.reports.charts import COLOURS, Curves, chart
from jaxsr.experiments.reports.comparisons import MAX_TESTS, Comparisons
from jaxsr.experiments.reports.mathml import to_mathml
from jaxsr.experiments.reports.summaries import ERRORS, EXACT, OUTCOMES
from jaxsr.experiments.sweeps.cases import SEPARATOR, select
from jaxsr.experiments.sweeps.folder import Index
from jaxsr.expressions.display import printable
from jaxsr.expressions.parsing import parse

_MOST_CHARTS, _MOST_SECTIONS, _MOST_ROWS = 24, 150, 100


@dataclass(frozen=True)
class Findings:
    index: Index
    metric: str
    runs: pd.DataFrame
    summary: pd.DataFrame
    problems: pd.DataFrame
    comparisons: Comparisons
    wins: pd.DataFrame
    curves: Curves
    formulas: Mapping[str, list[str]]  # Rounded, by run.
    machines: Counter[str]
    warnings: Counter[str]


def render(findings: Findings, only: Sequence[str] = ()) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.tests["known"] = pd.notna
    page, runs = _Page(findings), findings.runs
    failed = runs[runs["failed"]]
    return environment.get_template("page.html").render(
        vars(findings),
        title=findings.index.title,
        colours=page.colours,
        pooled=list(page.pooled()),
        sections=list(page.sections(only)),
        failures=failed.groupby("error", sort=False).size().to_dict() if len(failed) else {},
        outcomes=OUTCOMES,
        is_error=findings.metric in ERRORS,
        exact=EXACT,
        most={"charts": _MOST_CHARTS, "rows": _MOST_ROWS, "tests": MAX_TESTS},
    )


class _Page:
    def __init__(self, findings: Findings) -> None:
        self._findings, self._charts = findings, 0
        runs = findings.runs
        ranks = runs.groupby(["suite", "noise", "problem"])["score"].rank(pct=True)
        order = ranks.groupby(runs["setting"], sort=False).mean()
        self._listed = order.nsmallest(_MOST_ROWS).index
        best = order.nsmallest(len(COLOURS)).index
        self.colours = dict(zip([s for s in order.index if s in best], COLOURS, strict=False))

    def pooled(self) -> Iterator[dict[str, Any]]:
        """For each suite at each level of noise, all its problems together."""
        tables = self._findings.summary.groupby(["suite", "noise"], sort=False)
        for (suite, noise), runs in self._findings.runs.groupby(["suite", "noise"], sort=False):
            table = tables.get_group((suite, noise))
            yield {
                "suite": suite,
                "noise": noise,
                "problems": runs["problem"].unique().tolist(),
                "rows": table[table["setting"].isin(self._listed)].to_dict("records"),
                "chart": self._chart(runs),
            }

    def sections(self, only: Sequence[str]) -> Iterator[dict[str, Any]]:
        findings = self._findings
        known = {p["problem"]: p for p in findings.index.problems if not p["held_out"]}
        runs = findings.runs[findings.runs["problem"].isin(select(list(known), only))]
        tables = findings.problems.groupby(["problem", "noise"], sort=False)
        sizes = findings.runs.groupby(["suite", "noise"])["problem"].nunique()
        groups = runs[runs["setting"].isin(self.colours)].groupby(["problem", "noise"], sort=False)
        for _, ((name, noise), own) in zip(range(_MOST_SECTIONS), groups, strict=False):
            problem, table = known[name], tables.get_group((name, noise))
            side = "" if "equations" not in own else "const" if problem["conserved"] else "0"
            rows = table[table["setting"].isin(self.colours)].to_dict("records")
            finished = own[~own["failed"]].sort_values("score", kind="stable")
            for row in rows:
                ids = finished["run"][finished["setting"] == row["setting"]].tolist()
                texts = findings.formulas[ids[(len(ids) - 1) // 2]] if ids else None
                row["formulas"] = texts and _typeset(texts, problem["names"], side)
            truth = problem["truth"].split(SEPARATOR) if problem["truth"] else []
            yield {
                "problem": name,
                "noise": noise,
                "truth": _typeset(truth, problem["names"], side),
                "rows": rows,
                "chart": self._chart(own) if sizes[problem["suite"], noise] > 1 else None,
            }

    def _chart(self, runs: pd.DataFrame) -> str | None:
        if self._charts >= _MOST_CHARTS or not runs["setting"].isin(self.colours).any():
            return None
        self._charts += 1
        return chart(runs, self.colours, self._findings.curves, self._findings.metric)


def _typeset(texts: Sequence[str], names: Sequence[str], side: str) -> list[Markup]:
    roots = (parse(text, names).root for text in texts)
    return [Markup(to_mathml(root, names, equals=side)) for root in roots]
