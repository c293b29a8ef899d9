"""Compare `fit_formula` with the certified values of NIST's non-linear regression problems.

    python scripts/nist.py FOLDER

FOLDER holds NAME.csv for each problem, and index.csv with the columns name, variables, response,
model, parameters, start1, start2, certified and certified_sd. Each figure is the fewest digits
that agree, among a problem's constants or among their standard errors.
"""

import argparse
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import jaxsr

STARTS = ("start1", "start2", "none")
CERTIFIED_DIGITS = 11


def digits(found: dict[str, float], names: list[str], certified: str) -> float:
    errors = np.array([found[name] for name in names]) / np.array(certified.split(), float) - 1
    worst = np.nan_to_num(np.abs(errors).max(), nan=1.0).clip(10.0**-CERTIFIED_DIGITS, 1.0)
    return abs(float(np.log10(worst)))


def measure(folder: Path, problem: Any, start: str) -> dict[str, Any]:
    table = pd.read_csv(folder / f"{problem['name']}.csv", float_precision="round_trip")
    X, y = table[problem.variables.split()], jaxsr.parse(problem.response)(table)
    names = problem.parameters.split()
    given = {} if start == "none" else zip(names, map(float, problem[start].split()), strict=True)
    began = time.process_time()
    fit = jaxsr.fit_formula(problem.model, X, y, dict(given))
    return {
        "problem": problem["name"],
        "start": start,
        "constants": digits(fit.constants, names, problem.certified),
        "errors": digits(fit.standard_errors, names, problem.certified_sd),
        "minimum": np.sum((y - fit.predict(X)) ** 2) < problem.certified_rss * (1 + 1e-6) + 1e-24,
        "seconds": time.process_time() - began,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    warnings.simplefilter("ignore")
    problems = [problem for _, problem in pd.read_csv(folder / "index.csv").iterrows()]
    results = pd.DataFrame([measure(folder, p, start) for p in problems for start in STARTS])
    print(results.pivot(index="problem", columns="start").round(1).to_string())
    for start, runs in results.groupby("start"):
        print(
            f"{start}: of {len(runs)}, constants to 6 digits in {sum(runs.constants >= 6)}, "
            f"standard errors to 3 in {sum(runs.errors >= 3)}, the certified minimum in "
            f"{sum(runs.minimum)}; median {runs.seconds.median():.2f} s of CPU"
        )


if __name__ == "__main__":
    main()
