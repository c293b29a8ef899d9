"""Markdown tables that set a sweep of the polynomial suite beside the paper's counts."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean, median
from typing import NamedTuple

from jaxsr.experiments.polynomials import CELLS, POLYNOMIALS_PER_CELL, PUBLISHED, Cell
from jaxsr.experiments.sweeps.folder import Row

_ROUNDING = 1e-12  # Test errors below this are ties.
# The paper's Figures 5 to 9, as (similarity, test error).
_PUBLISHED_TESTS = {
    **{Cell(variables, 2, 2): ("not significant",) * 2 for variables in (1, 2, 3)},
    Cell(10, 2, 2): ("0.0198", "0.005"),
    Cell(25, 2, 2): ("< 0.001", "< 0.01"),
}


class Trial(NamedTuple):
    recovered: bool = False
    similarity: float = 0.0
    test_error: float = math.inf  # The root of the mean squared error.


class RankSums(NamedTuple):
    """One-sided p-values of Wilcoxon's rank-sum test."""

    more_similar: float
    more_accurate: float


def rank_sums(challenger: Sequence[Trial], baseline: Sequence[Trial]) -> RankSums:
    from scipy.stats import mannwhitneyu

    def p_value(ours: list[float], theirs: list[float], alternative: str) -> float:
        if len({*ours, *theirs}) == 1:
            return 1.0
        return float(mannwhitneyu(ours, theirs, alternative=alternative).pvalue)

    likeness = ([t.similarity for t in trials] for trials in (challenger, baseline))
    errors = ([max(t.test_error, _ROUNDING) for t in trials] for trials in (challenger, baseline))
    return RankSums(
        p_value(next(likeness), next(likeness), "greater"),
        p_value(next(errors), next(errors), "less"),
    )


def paper_tables(rows: Sequence[Row]) -> str:
    """Counts, similarity and rank sums. A setting named for a paper's method gets its counts."""
    groups: dict[tuple[Cell, str], list[Trial]] = defaultdict(list)
    seconds: dict[str, list[float]] = defaultdict(list)
    cell_named = {cell.name: cell for cell in CELLS}
    for row in (row for row in rows if row["suite"] == "polynomials"):
        trial = Trial()
        if row["status"] == "finished":
            trial = Trial(row["recovered"], row["similarity"], row["test_rmse"])
            seconds[row["setting"]].append(row["seconds"])
        groups[cell_named[row["problem"].rpartition("-")[0]], row["setting"]].append(trial)
    if not (methods := list(dict.fromkeys(method for _, method in groups))):
        raise ValueError("The sweep has no runs of the suite 'polynomials'.")
    cells = [cell for cell in CELLS if any(groups[cell, method] for method in methods)]

    def count(cell: Cell, method: str) -> str:
        found = groups[cell, method]
        text = str(sum(trial.recovered for trial in found)) if found else "-"
        text += f"/{len(found)}" if len(found) not in (0, POLYNOMIALS_PER_CELL) else ""
        return f"{text} ({PUBLISHED[method][cell]})" if cell in PUBLISHED.get(method, {}) else text

    def quality(cell: Cell, method: str) -> str:
        if not (found := groups[cell, method]):
            return "-"
        error = median(trial.test_error for trial in found)
        return f"{fmean(trial.similarity for trial in found):.2f}, {error:.0e}"

    def tests(cell: Cell) -> list[str]:
        found = rank_sums(groups[cell, "paper-hybrid"], groups[cell, "paper-gp"])
        published = _PUBLISHED_TESTS.get(cell, ("", ""))
        return [
            f"{p:.2g} ({theirs})" if theirs else f"{p:.2g}"
            for p, theirs in zip(found, published, strict=True)
        ]

    compared = [cell for cell in cells if groups[cell, "paper-hybrid"] and groups[cell, "paper-gp"]]
    parts = [
        "Median seconds a polynomial: "
        + ", ".join(f"`{method}` {median(times):.2f}" for method, times in seconds.items())
        + ".",
        f"Polynomials recovered, of {POLYNOMIALS_PER_CELL}. "
        "Icke and Bongard's (2013) counts are in brackets.",
        _table(methods, {cell: [count(cell, m) for m in methods] for cell in cells}),
        "Mean syntactic similarity, and median test error (RMS), of the best-validating models.",
        _table(methods, {cell: [quality(cell, m) for m in methods] for cell in cells}),
    ]
    if compared:
        parts += [
            "One-sided rank-sum p-values for `paper-hybrid` beating `paper-gp`. "
            "The paper's are in brackets.",
            _table(["More similar", "Lower test error"], {cell: tests(cell) for cell in compared}),
        ]
    return "\n\n".join(parts)


def _table(headings: Iterable[str], rows: dict[Cell, list[str]]) -> str:
    top = ["Variables", "Order", "Bases", *headings]
    lines = [top, ["---:"] * len(top), *([*map(str, cell), *row] for cell, row in rows.items())]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
