"""What a method is given, and what it reports."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from jaxsr.estimators.host.checkpoints import Checkpoint
from jaxsr.expressions.blueprint import Blueprint
from jaxsr.expressions.expression import Expression
from jaxsr.expressions.front import Front
from jaxsr.expressions.losses import RowLoss
from jaxsr.expressions.nodes import Node
from jaxsr.expressions.polish.limits import Limits
from jaxsr.trees.operators import Operator, resolve_operators

ANY_SIZE = 10**6  # As a `max_size`, no limit.


class Report(NamedTuple):
    """What a fit did. Its `evaluations` and `seed`, given to another fit, replay it."""

    rows: int
    evaluations: int
    seconds: float  # Without compilation.
    compile_seconds: float
    seed: int
    device: str
    stopped: str  # running, exact, budget, time, stalled, finished or interrupted


Callback = Callable[[Front, Report], object]


class Budget(NamedTuple):
    """With neither limit, the default amount of work, cut short when nothing improves."""

    evaluations: int | None
    seconds: float | None

    @property
    def is_default(self) -> bool:
        return self.evaluations is None and self.seconds is None


class Result(NamedTuple):
    front: Front
    report: Report
    parts: dict[str, Expression]  # What fills each hole of the template, if there is one.


class Controls(NamedTuple):
    """What the user knows or wants, checked against the table."""

    loss: RowLoss
    limits: Limits
    template: Blueprint | None
    guesses: tuple[tuple[Node, ...], ...]
    optimizer: Any
    checkpoint: Checkpoint | None


class Job(NamedTuple):
    """A checked table and the user's options. For implicit equations, y is zero."""

    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray | None
    names: tuple[str, ...]
    operators: tuple[str | Operator, ...] | None  # None leaves them to the method.
    max_size: int
    budget: Budget
    seed: int
    began: float  # The `time.perf_counter()` from which the time limit counts.
    callback: Callback | None

    def operators_or(self, default: tuple[str, ...]) -> tuple[Operator, ...]:
        return resolve_operators(default if self.operators is None else self.operators)


Task = tuple[Job, Controls]  # One target.
