"""What a sweep needs to know of a problem, whether it is a user's file or one of a suite's."""

import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any, NamedTuple, Protocol

import numpy as np

from jaxsr.estimators.job import Callback
from jaxsr.experiments.verdicts import Verdict
from jaxsr.expressions.expression import Expression
from jaxsr.hints import did_you_mean

CURVE_ROWS = 5000  # The most test rows for each point of a front or a history.
SEPARATOR = "; "  # Between the equations of one result.


class Trial(Protocol):
    """The rows of one run, and how its result is judged."""

    def fit(self, model: Any, callback: Callback) -> None: ...

    def error(self, expression: Expression) -> float:
        """A quick test error, for the many formulas of a front and of a history."""

    def judge(self, model: Any) -> dict[str, Any]:
        """Columns for results.csv, among them `test_error`, `size` and `formula`."""

    def rounded(self, model: Any) -> list[str]:
        """The formula or the equations, for display."""


class Case(NamedTuple):
    name: str
    suite: str  # "data" for users' files.
    names: tuple[str, ...]  # Of the columns, as `formula` spells them.
    data: dict[str, Any]  # With the seed and the noise, this fixes the rows and the judging.
    draw: Callable[[int, float], Trial]  # From the seed and the noise. It is sent to workers.
    truth: str = ""
    held_out: bool = False  # Its name and formulas are shown nowhere.
    units: Mapping[str, Any] | None = None
    arguments: tuple[str, ...] = ()  # What `fit` gets besides X and y.
    remark: str = ""  # What was read.


class Rows(NamedTuple):
    """A user's table. What it lacks is None."""

    X: np.ndarray
    y: Any
    weights: Any
    sigma: Any
    groups: Any

    @property
    def arguments(self) -> dict[str, np.ndarray]:
        """What `fit` gets besides X and y."""
        given = {"sample_weight": self.weights, "sigma": self.sigma, "groups": self.groups}
        return {name: values for name, values in given.items() if values is not None}

    def take(self, rows: np.ndarray) -> "Rows":
        return Rows(self.X[rows], *(None if part is None else part[rows] for part in self[1:]))


class Split(NamedTuple):
    """How a user's rows are dealt. With no test rows, the training rows stand in for them."""

    test_fraction: float
    max_train_rows: int | None

    def test_rows(self, rows: int) -> int:
        return max(2, round(self.test_fraction * rows)) if self.test_fraction else 0

    def draw(self, rows: Rows, rng: np.random.Generator) -> tuple[Rows, Rows]:
        """The training rows, in the file's order, and the test rows, in none."""
        test, rest = np.split(rng.permutation(len(rows.X)), [self.test_rows(len(rows.X))])
        train = rest[: self.max_train_rows]
        return rows.take(np.sort(train)), rows.take(test if len(test) else train)


def verdict_columns(name: str, verdict: Verdict) -> dict[str, Any]:
    return {name: verdict.recovered, f"why_not_{name}": verdict.reason}


def digest(*parts: Any) -> str:
    """A hash of arrays and plain values that is the same on every machine."""
    hasher = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            hasher.update(str(part.shape).encode())
            hasher.update(np.ascontiguousarray(part, "<f8").data)
        else:
            hasher.update(json.dumps(_canonical(part), sort_keys=True).encode())
    return hasher.hexdigest()[:20]


def _canonical(value: Any) -> Any:
    """10 and 10.0 are one setting."""
    if isinstance(value, dict):
        return {key: _canonical(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_canonical(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def select(names: Sequence[str], patterns: Sequence[str]) -> list[str]:
    """The names that match any pattern, or all if there is none."""

    def matches(name: str, pattern: str) -> bool:
        return name == pattern or fnmatchcase(name, pattern)

    for pattern in patterns:
        if not any(matches(name, pattern) for name in names):
            hint = did_you_mean(pattern, names)
            raise ValueError(
                f"No problem matches {pattern!r} in only.{hint} A * stands for any part of a name."
            )
    return [name for name in names if not patterns or any(matches(name, p) for p in patterns)]
