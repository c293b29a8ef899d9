"""SRBench's ground-truth problems, read from a folder: the package does not ship them.

The folder holds:

- `feynman.csv`, with the columns name, formula, variables, lows, highs (the last three are lists
  separated by spaces) and in_srbench (1 or 0);
- `strogatz.csv`, with the columns name, formula and variables;
- `strogatz/<name>.csv`, the simulated rows of each Strogatz problem, target last;
- for runs that are given units, `feynman_units.csv`, with the columns name, variable, role (input
  or output) and the exponents m, s, kg, T (kelvin) and V (volt).
"""

import csv
import re
from pathlib import Path

import numpy as np

from jaxsr.experiments.problems import Input, Problem

_BASE_UNITS = {"m": "m", "s": "s", "kg": "kg", "T": "K", "V": "V"}


def load_feynman(folder: Path, *, in_srbench: bool = True) -> list[Problem]:
    """The Feynman laws that SRBench uses or, with `in_srbench=False`, those that it leaves out."""
    return [
        _feynman_problem(row)
        for row in _read_rows(folder / "feynman.csv")
        if bool(int(row["in_srbench"])) == in_srbench
    ]


def load_strogatz(folder: Path) -> list[Problem]:
    return [_strogatz_problem(row, folder) for row in _read_rows(folder / "strogatz.csv")]


def load_feynman_units(folder: Path) -> dict[str, dict[str | None, str]]:
    """For each law, the units of its variables as pint spells them. The target's is under None."""
    units: dict[str, dict[str | None, str]] = {}
    for row in _read_rows(folder / "feynman_units.csv"):
        powers = [f"{unit}**{row[key]}" for key, unit in _BASE_UNITS.items() if float(row[key])]
        variable = row["variable"] if row["role"] == "input" else None
        units.setdefault(row["name"], {})[variable] = " * ".join(powers) or "dimensionless"
    return units


def _feynman_problem(row: dict[str, str]) -> Problem:
    ranges = zip(row["variables"].split(), row["lows"].split(), row["highs"].split(), strict=True)
    inputs = tuple(Input(name, float(low), float(high)) for name, low, high in ranges)
    return Problem(row["name"], row["formula"], inputs, train_rows=7500, test_rows=2500)


def _strogatz_problem(row: dict[str, str], folder: Path) -> Problem:
    records = _read_rows(folder / "strogatz" / f"{row['name']}.csv")
    names = row["variables"].split()
    table = np.array([[float(record[key]) for key in [*names, "target"]] for record in records])
    inputs = tuple(
        Input(name, float(column.min()), float(column.max()))
        for name, column in zip(names, table.T[:-1], strict=True)
    )
    # The registry has no cotangent.
    formula = re.sub(r"\bcot\((\w+)\)", r"(cos(\1)/sin(\1))", row["formula"])
    train_rows = len(table) * 3 // 4
    return Problem(row["name"], formula, inputs, train_rows, len(table) - train_rows, table=table)


def _read_rows(path: Path) -> list[dict[str, str]]:
    if not path.is_file():
        raise FileNotFoundError(f"{path} is missing from the data folder.")
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))
