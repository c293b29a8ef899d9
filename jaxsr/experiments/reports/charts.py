"""One figure for a set of runs: recovery, box plots, error against time, and fronts."""

import base64
import io
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator, PercentFormatter

from jaxsr.experiments.reports.summaries import ERRORS, EXACT, wilson
from jaxsr.expressions.display import printable

COLOURS = [matplotlib.colors.to_hex(c) for c in matplotlib.color_sequences["tab10"]]
_WORST = 1e3  # Test errors above this are drawn at it.
STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "jaxsr",
    "text.parse_math": False,
    "text.usetex": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.color": "#e8e8e8",
    "axes.axisbelow": True,
    "axes.titlelocation": "left",
}

Curves = Mapping[str, Mapping[str, tuple[np.ndarray, np.ndarray]]]  # By kind, then by run.


def chart(runs: pd.DataFrame, colours: Mapping[str, str], curves: Curves, metric: str) -> str:
    """An SVG image as a data address. `colours` lists the settings to draw."""
    groups = {s: group for s in colours if len(group := runs[runs["setting"] == s])}
    inks = [colours[setting] for setting in groups]
    labels = [textwrap.fill(printable(s)[:90], 30) for s in groups]
    top = 0.5 + len(groups) * (0.16 + 0.13 * max(label.count("\n") + 1 for label in labels))
    with matplotlib.rc_context(STYLE):
        figure = Figure(figsize=(11, height := top + 3.9))
        (box, second), (time, front) = figure.subplots(2, 2, height_ratios=[top, 2.4])
        figure.subplots_adjust(0.2, 0.5 / height, 0.98, 1 - 0.3 / height, 0.16, 1.6 / (top + 2.4))
        _boxes(box, [g["score"].to_numpy() for g in groups.values()], inks, metric)
        if "recovered" in runs and runs["recovered"].notna().any():
            _rates(second, [g["recovered"] for g in groups.values()], inks)
        else:
            _boxes(second, [g["size"].dropna().to_numpy() for g in groups.values()], inks, "size")
        for axes, names in ((box, labels), (second, [""] * len(labels))):
            axes.set_yticks(range(len(labels)), names)
            axes.set_ylim(len(labels) - 0.4, -0.6)
        for axes, kind in ((time, "history"), (front, "front")):
            found = [[curves[kind][id] for id in g["run"]] for g in groups.values()]
            _medians(axes, found, inks, is_time=kind == "history")
        time.set(title="Test error against time", xlabel="seconds")
        front.set(title="Fronts: test error against size", xlabel="size")
        image = io.BytesIO()
        figure.savefig(image, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()


def _boxes(axes: Axes, samples: Sequence[np.ndarray], inks: Sequence[str], metric: str) -> None:
    usable = np.concatenate(samples)
    usable = usable[np.isfinite(usable) & (usable > 0)] if np.any(usable > 0) else usable[:0]
    low, high = (usable.min(), usable.max()) if len(usable) else (1.0, 1.0)
    if metric == "test_error":
        low, high = EXACT, min(10 * high, _WORST)
    else:
        low, high = (min(low, EXACT), high * 10) if metric in ERRORS else (0, high * 1.2)
    for place, (sample, ink) in enumerate(zip(samples, inks, strict=True)):
        axes.boxplot(
            np.clip(sample, low, high),
            positions=[place],
            widths=0.6,
            whis=(0, 100),
            orientation="horizontal",
            manage_ticks=False,
            patch_artist=True,
            boxprops={"facecolor": ink, "edgecolor": ink},
            medianprops={"color": "black", "linewidth": 2},
        )
    if metric in ERRORS:
        logarithmic(axes, "x")
    axes.set_title(f"{metric.replace('_', ' ').capitalize()}: range, quartiles and median")


def _rates(axes: Axes, outcomes: Sequence[pd.Series], inks: Sequence[str]) -> None:
    counts, runs = np.array([(outcome.sum(), len(outcome)) for outcome in outcomes]).T
    spans = np.abs(np.array(wilson(counts, runs)) - counts / runs)
    axes.barh(range(len(runs)), counts / runs, 0.6, color=inks, xerr=spans, capsize=3)
    axes.set(title="Recovered, with 95% intervals", xlim=(0, 1.01))
    axes.xaxis.set_major_formatter(PercentFormatter(1))


def _medians(
    axes: Axes,
    groups: Sequence[Sequence[tuple[np.ndarray, np.ndarray]]],
    inks: Sequence[str],
    *,
    is_time: bool,
) -> None:
    """Each run keeps its last value. A line starts once half its runs have one."""
    places = np.concatenate([x for group in groups for x, _ in group])
    if not len(places := places[places > 0]):
        return
    first, last = places.min(), places.max()
    grid = np.geomspace(first, 1.3 * last, 120) if is_time else np.arange(first, last + 2)
    # Later lines are thinner, so that one does not hide another with the same values.
    for group, ink, width in zip(groups, inks, np.linspace(3.2, 1.2, len(inks)), strict=True):
        steps = [
            np.append(np.inf, np.clip(y, EXACT, _WORST))[np.searchsorted(x, grid, "right")]
            for x, y in group
        ]
        low, middle, high = np.quantile(steps, [0.25, 0.5, 0.75], axis=0, method="inverted_cdf")
        axes.step(grid, middle, color=ink, linewidth=width, where="post")
        axes.fill_between(grid, low, high, step="post", color=ink, alpha=0.1, linewidth=0)
    if axes.dataLim.y1 > 0:
        logarithmic(axes, "y")
    if is_time:
        logarithmic(axes, "x")


def logarithmic(axes: Axes, name: str) -> None:
    """With plain labels and few ticks, which take most of the time to draw."""
    axes.set(**{f"{name}scale": "log"})
    axis = axes.xaxis if name == "x" else axes.yaxis
    low, high = sorted(axis.get_view_interval())
    axis.set_major_locator(LogLocator(subs=(1,) if high > 300 * low else (1, 2, 5), numticks=7))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_locator(NullLocator())
