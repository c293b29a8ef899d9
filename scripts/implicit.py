"""How well, and how fast, implicit equations are found.

    python scripts/implicit.py sets --seeds 5 --first-seed 100      # the 23 + 15 point clouds
    python scripts/implicit.py speed --seeds 5 --first-seed 100     # against the thesis method
    python scripts/implicit.py measured DATA                        # a folder with an index.csv

Seconds are wall-clock, without compilation.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
from machine import describe_machine

from jaxsr import ImplicitRegressor
from jaxsr.experiments.implicit_sets import judge_equations, load_implicit_suite


def runs(suite: str, method: str, noise: float, options: argparse.Namespace) -> Iterator[dict]:
    """`first` is when the chosen equation first met the thesis's own criterion of success."""
    for problem in load_implicit_suite(suite):
        if options.only and problem.name not in options.only:
            continue
        for seed in range(options.first_seed, options.first_seed + options.seeds):
            cloud, seen = problem.sample(seed, noise), list[tuple[float, Any]]()
            model = ImplicitRegressor(method=method, random_state=seed).fit(
                pd.DataFrame(cloud.points, columns=problem.names),
                callback=lambda front, report, seen=seen: seen.append((report.seconds, front.best)),
            )
            verdict = judge_equations(problem, cloud, model.equations_, method == "thesis")
            times = (t for t, e in seen if judge_equations(problem, cloud, [e], True).validated)
            yield {
                "suite": suite,
                "noise": noise,
                "set": problem.name,
                "accurate": bool(verdict.accurate),
                "exact": bool(verdict.exact),
                "validated": verdict.validated,
                "seconds": model.report_.seconds,
                "first": next(times, model.report_.seconds),
                "evolved": model.report_.evaluations > 0,
                "equations": model.text(4).replace("\n", "; ")[:120],
            }


def sets(options: argparse.Namespace) -> None:
    table = pd.DataFrame(
        run
        for suite in ("implicit-thesis", "implicit-harder")
        for noise in options.noise
        for run in runs(suite, options.method, noise, options)
    )
    summary = table.groupby(["suite", "noise"], sort=False).agg(
        runs=("set", "size"),
        **{name: (name, "sum") for name in ("accurate", "exact", "validated", "evolved")},
        median_seconds=("seconds", "median"),
        most_seconds=("seconds", "max"),
    )
    missed = table[~table.accurate | (~table.exact & (table.noise == 0))]
    print(summary.round(2).to_string(), "\n\nInaccurate, or clean and not exact:")
    print(missed[["set", "noise", "accurate", "equations"]].to_string(index=False))


def speed(options: argparse.Namespace) -> None:
    """A set is solved if most of its seeds are. Its time is their median."""
    columns = {}
    for method in ("auto", "thesis"):
        table = pd.DataFrame(runs("implicit-thesis", method, 0.0, options))
        solved = table[table.validated].groupby("set")
        columns[f"{method} solved"] = table.groupby("set", sort=False).validated.sum()
        columns[f"{method} accurate"] = table.groupby("set").accurate.sum()
        columns[f"{method} seconds"] = solved["first"].median()[solved.size() > options.seeds / 2]
    table = pd.DataFrame(columns)
    ratios = (table["thesis seconds"] / table["auto seconds"]).dropna()
    is_slow = table["thesis seconds"][ratios.index] > 1
    print(table.round(2).to_string())
    print(f"\nSolved: {table['auto seconds'].count()} sets by default, ", end="")
    print(f"{table['thesis seconds'].count()} by the thesis method.")
    for label, chosen in (("both solve", ratios), ("that needs over a second", ratios[is_slow])):
        sooner = f"{chosen.median():.1f} times sooner" if len(chosen) else "no figure"
        print(f"Where {label} ({len(chosen)} sets): {sooner}.")


def measured(options: argparse.Namespace) -> None:
    """Where an energy is expected, each trial is a trajectory with its own."""
    for entry in pd.read_csv(options.data / "index.csv").itertuples():
        table = pd.read_csv(options.data / entry.file)
        is_conserved = entry.expected.startswith("energy") and table.trial.nunique() > 1
        model = ImplicitRegressor(random_state=0).fit(
            table[entry.variables.split()], groups=table.trial if is_conserved else None
        )
        losses = ", ".join(f"{front[front.chosen].loss:.2g}" for front in model.fronts_)
        print(f"{entry.name} ({entry.expected})\n{model.text(4)}")
        print(f"distance {losses or '-'}; {model.report_.seconds:.1f} s\n", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    commands = parser.add_subparsers(required=True)
    for command in (sets, speed, measured):
        own = commands.add_parser(command.__name__)
        own.set_defaults(command=command)
        if command in (sets, speed):
            own.add_argument("--seeds", type=int, default=5)
            own.add_argument("--first-seed", type=int, default=100)
            own.add_argument("--only", nargs="+", metavar="SET")
        if command is sets:
            own.add_argument("--noise", type=float, nargs="+", default=[0.0, 0.01])
            own.add_argument("--method", choices=["auto", "thesis"], default="auto")
        if command is measured:
            own.add_argument("data", type=Path)
    options = parser.parse_args()
    print(describe_machine(), end="\n\n")
    options.command(options)


if __name__ == "__main__":
    main()
