"""SRBench's ground-truth problems, read from a folder: the package does not ship them.

The folder holds:

- `feynman.csv`, with the columns name, formula, variables, lows, highs (the last three are lists
  separated by spaces) and in_srbench (1 or 0);
- `strogatz.csv`, with the columns name, formula and variables;
- `strogatz/<name>.csv`, the simulated rows of each Strogatz problem, target last;
- for runs that are given units and for `feynman_si`, `feynman_units.csv`, with the columns name,
  variable, role (input or output), quantity, and the exponents m, s, kg, T (kelvin) and V (volt).
"""

import csv
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jaxsr.experiments.problems import Input, Problem

TARGET = ""
_BASE_UNITS = {"m": "m", "s": "s", "kg": "kg", "T": "K", "V": "V"}


class Quantity(NamedTuple):
    kind: str  # Such as "Velocity".
    powers: tuple[float, ...]  # Of the metre, second, kilogram, kelvin and volt.

    @property
    def unit(self) -> str:
        """As pint spells it."""
        pairs = zip(_BASE_UNITS.values(), self.powers, strict=True)
        return " * ".join(f"{unit}**{power:g}" for unit, power in pairs if power) or "dimensionless"


def load_srbench(folder: Path) -> list[Problem]:
    return load_feynman(folder) + load_strogatz(folder)


def load_feynman(folder: Path, *, in_srbench: bool = True) -> list[Problem]:
    """The Feynman laws that SRBench uses or, with `in_srbench=False`, those that it leaves out."""
    return [
        _feynman_problem(row)
        for row in read_rows(folder / "feynman.csv")
        if bool(int(row["in_srbench"])) == in_srbench
    ]


def load_strogatz(folder: Path) -> list[Problem]:
    return [_strogatz_problem(row, folder) for row in read_rows(folder / "strogatz.csv")]


def load_feynman_quantities(folder: Path) -> dict[str, dict[str, Quantity]]:
    """For each law, what its variables measure. The target is under `TARGET`."""
    laws: dict[str, dict[str, Quantity]] = {}
    for row in read_rows(folder / "feynman_units.csv"):
        quantity = Quantity(row.get("quantity", ""), tuple(float(row[key]) for key in _BASE_UNITS))
        variable = row["variable"] if row["role"] == "input" else TARGET
        laws.setdefault(row["name"], {})[variable] = quantity
    return laws


def _feynman_problem(row: dict[str, str]) -> Problem:
    ranges = zip(row["variables"].split(), row["lows"].split(), row["highs"].split(), strict=True)
    inputs = tuple(Input(name, float(low), float(high)) for name, low, high in ranges)
    return Problem(row["name"], row["formula"], inputs, train_rows=7500, test_rows=2500)


def _strogatz_problem(row: dict[str, str], folder: Path) -> Problem:
    records = read_rows(folder / "strogatz" / f"{row['name']}.csv")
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


def read_rows(path: Path) -> list[dict[str, str]]:
    if not path.is_file():
        raise FileNotFoundError(f"{path} is missing from the data folder.")
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))
