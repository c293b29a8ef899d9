"""Check and measure jaxsr on an NVIDIA GPU, and print each figure beside its target.

    python scripts/gpu.py DIR [--out FOLDER] [--only tests srbench engine step] [--tiny]

DIR holds SRBench's problems. Their sweep is kept in FOLDER, and resumes if it was cut short.
--tiny runs a few seconds' worth of each part on any device, to show that this script works.
The exit status is 1 if a target is missed, and 2 if there is no GPU.
"""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import engine
import jax
import pandas as pd
import step
from machine import describe_machine

import jaxsr
from jaxsr.engine.selection import choose_engine, default_device
from jaxsr.experiments.sweeps.folder import RESULTS
from jaxsr.experiments.sweeps.placement import accelerators
from jaxsr.trees.operators import resolve_operators

ROOT = Path(__file__).resolve().parents[1]


class Figure(NamedTuple):
    name: str
    value: float
    target: float
    form: str

    def __str__(self) -> str:
        value, target = (format(number, self.form) for number in (self.value, self.target))
        verdict = "met" if self.value >= self.target else "MISSED"
        return f"{self.name:58} {value:>10}   target {target:>10}   {verdict}"


def run_tests(options: argparse.Namespace) -> Iterator[Figure]:
    """A skipped test has not passed."""
    with tempfile.TemporaryDirectory() as folder:
        report, chosen = Path(folder) / "tests.xml", "tests/engine" if options.tiny else "tests"
        command = [
            sys.executable,
            "-m",
            "pytest",
            "-q",
            "-m",
            "gpu",
            f"--junitxml={report}",
            chosen,
        ]
        subprocess.run(command, cwd=ROOT)
        if not report.exists():
            sys.exit("The tests did not run. Install them with: pip install -e '.[cuda,test]'")
        cases = ElementTree.parse(report).findall(".//testcase")
    passed = sum(not {"failure", "error", "skipped"} & {c.tag for c in case} for case in cases)
    yield Figure("GPU tests passed", passed, max(len(cases), 1), "d")


def run_srbench(options: argparse.Namespace) -> Iterator[Figure]:
    """A run that fails counts as a miss."""
    config = ROOT / "configs" / "benchmarks" / "srbench.toml"
    command = ["sweep", config, "--data", options.data, "--out", options.out, "--set", "noise=0"]
    command += ["--only", "strogatz_vdp*", "--set", "model.time_limit=1"] * options.tiny
    subprocess.run([sys.executable, "-m", "jaxsr", *command])
    if not (options.out / RESULTS).exists():
        sys.exit("The sweep did not run.")
    runs = pd.read_csv(options.out / RESULTS)
    share = runs["srbench"].eq(True).mean() if "srbench" in runs else 0.0
    yield Figure(f"SRBench laws recovered in time, of {len(runs)}", share, 0.95, ".1%")


def run_engine(options: argparse.Namespace) -> Iterator[Figure]:
    chosen = choose_engine(resolve_operators(engine.BINARY + engine.UNARY))
    table = engine.make_table(1024)
    formulas = engine.make_formulas(64 if options.tiny else 4096, table)
    nodes, evaluated, fitted = sum(map(len, formulas)), [], []
    print(f"{'trees':>8} {'nodes x rows / s':>17} {'fitted trees / s':>17}   ({chosen.launcher})")
    for copies in (1,) if options.tiny else (1, 4, 16):
        batch = formulas * copies
        evaluated.append(copies * nodes * 1024 / engine.time_values(chosen, batch, table, 1)[0])
        fitted.append(len(batch) / engine.time_fits(chosen, batch, table[:, :128], 1, steps=10))
        print(f"{len(batch):8} {evaluated[-1]:17.3g} {fitted[-1]:17,.0f}", flush=True)
    yield Figure("Nodes x rows a second, on 1,024 rows", max(evaluated), 3e11, ".2e")
    yield Figure("Trees a second fitted for ten steps on 128 rows", max(fitted), 1e6, ",.0f")


def run_step(options: argparse.Namespace) -> Iterator[Figure]:
    small = {"operators": ["add", "mul", "sin"], "max_size": 8} if options.tiny else {}
    with jax.default_device(default_device()):  # Or a fit would take every GPU.
        settings = jaxsr.Search(**small).settings
        step.scan(settings, [2] if options.tiny else [24, 48, 96, 192, 384, 768])
        step.profile(settings, 1 if options.tiny else 5)
    yield from ()


# JAX claims most of a GPU's memory, so the parts that start other processes come first.
PARTS = {"tests": run_tests, "srbench": run_srbench, "engine": run_engine, "step": run_step}


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, metavar="DIR")
    parser.add_argument("--out", type=Path, default=Path("gpu-srbench"), metavar="FOLDER")
    parser.add_argument("--only", nargs="+", choices=list(PARTS), default=list(PARTS))
    parser.add_argument("--tiny", action="store_true")
    options = parser.parse_args(arguments)
    if "srbench" in options.only and not (options.data / "feynman.csv").exists():
        parser.error(f"{options.data} has no feynman.csv. See docs/benchmarks.md.")
    has_gpu = accelerators()[0] == "gpu"
    if not (has_gpu or options.tiny):
        parser.exit(
            2,
            "JAX finds no GPU, so nothing was measured. Install '.[cuda,test]' under Python 3.12 "
            "on a machine with an NVIDIA GPU, or pass --tiny to try this script here.\n",
        )

    figures = []
    for name in (name for name in PARTS if name in options.only):
        print(f"\n== {name}", flush=True)
        figures += PARTS[name](options)
    print(f"\n== {describe_machine()}", *figures, sep="\n")
    if options.tiny:
        print(
            "This was a tiny trial" + ("." if has_gpu else " with no GPU."), "It measures nothing."
        )
    return int(not options.tiny and any(figure.value < figure.target for figure in figures))


if __name__ == "__main__":
    sys.exit(main())
