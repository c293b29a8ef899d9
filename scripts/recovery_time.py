"""Compare jaxsr's time to a recovered law with Operon's, and plot the share recovered against time.

python scripts/recovery_time.py FOLDER [FOLDER ...] [--plot recovery.svg]

The folders are sweeps of built-in suites, with one tool each or both. SRBench's problems are
judged by its rule, and the others by the form rule.
"""

import argparse
import math
import sys
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from jaxsr.experiments.reports.charts import COLOURS, STYLE, logarithmic
from jaxsr.experiments.reports.peers import read_tools, recovery_times
from jaxsr.experiments.suites import SRBENCH_SUITES

RULES = {"srbench": "SRBench's rule", "recovered": "form rule"}
TOOLS = ["jaxsr", "Operon"]
PANELS_ACROSS = 3


def summary(times: pd.DataFrame) -> str:
    found = np.isfinite(times)
    text = ", ".join(f"{tool} {found[tool].sum()}" for tool in TOOLS) + f" of {len(times)}"
    if len(both := times[found.all(axis=1)]):
        ours, theirs = both["jaxsr"], both["Operon"]
        text += (
            f"; both {len(both)}, with median times of {ours.median():.3f} s and "
            f"{theirs.median():.3f} s, and a median ratio of {(ours / theirs).median():.3f}"
        )
    return text


def plot(panels: dict[str, pd.DataFrame], last: float, path: Path) -> None:
    across, down = min(len(panels), PANELS_ACROSS), math.ceil(len(panels) / PANELS_ACROSS)
    first = min(last / 10, *(times.min(axis=None) for times in panels.values())) / 1.2
    with matplotlib.rc_context(STYLE):
        figure = Figure(figsize=(0.6 + 3 * across, 2.7 * down), layout="constrained")
        for place, (title, times) in enumerate(panels.items(), 1):
            axes = figure.add_subplot(down, across, place)
            for tool, ink in zip(TOOLS, COLOURS, strict=False):
                moments = np.sort([first, *times[tool][np.isfinite(times[tool])], last])
                shares = [np.mean(times[tool] <= moment) for moment in moments]
                axes.step(moments, shares, where="post", color=ink, label=tool)
            axes.set(xlabel="seconds", xlim=(first, last), ylim=(-0.01, 1.01))
            axes.set_title(title.replace(", ", "\n", 1), fontsize="medium")
            axes.yaxis.set_major_formatter(PercentFormatter(1))
            logarithmic(axes, "x")
        figure.axes[0].set_ylabel("recovered")
        figure.axes[0].legend(frameon=False)
        figure.savefig(path, format="svg", metadata={"Date": None})


def main(arguments: argparse.Namespace) -> None:
    runs = read_tools(arguments.folders, lambda text: print(text, file=sys.stderr))
    if set(runs["tool"]) != set(TOOLS):
        raise ValueError("The sweeps must hold the estimators symbolic and operon, and no other.")
    # A problem may be listed under a suite in one sweep, and under its half in another.
    runs = runs.assign(suite=runs.groupby("problem")["suite"].transform("first"))
    panels = {}
    for (suite, noise), group in runs.groupby(["suite", "noise"], sort=False):
        rule = arguments.rule or ("srbench" if suite in SRBENCH_SUITES else "recovered")
        title = f"{suite}, {100 * noise:g}% noise, {RULES[rule]}"
        panels[title] = recovery_times(group, rule)
        print(f"{title}: {summary(panels[title])}")
    print(f"All: {summary(pd.concat(panels.values()))}")
    if arguments.plot:
        plot(panels, runs["seconds"].max(), arguments.plot)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folders", type=Path, nargs="+", metavar="FOLDER", help="a sweep's --out")
    parser.add_argument("--plot", type=Path, metavar="FILE", help="the SVG file to write")
    parser.add_argument("--rule", choices=RULES, help="for every suite; recovered is the form rule")
    try:
        main(parser.parse_args())
    except (ValueError, OSError) as error:
        parser.error(str(error))
