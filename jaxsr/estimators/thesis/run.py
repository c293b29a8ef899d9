"""One run of the thesis method."""

import math
from collections.abc import Callable, Iterable
from typing import Any

import jax
import numpy as np

from jaxsr.checks import require_integer
from jaxsr.engine.selection import default_device
from jaxsr.estimators.effort import effort_on
from jaxsr.estimators.job import ANY_SIZE, Job, Report
from jaxsr.estimators.options import LARGEST_SIZE
from jaxsr.estimators.stepwise import engine_for, run_stepwise
from jaxsr.estimators.thesis.answers import Answers
from jaxsr.estimators.thesis.options import CROSSOVERS, ThesisOptions
from jaxsr.estimators.thesis.program import compile_program, make_rules, make_target
from jaxsr.estimators.thesis.tidying import LEVEL_SIZE, is_as_good
from jaxsr.expressions.front import Front
from jaxsr.fitting.gradient_fitness import FITNESS
from jaxsr.search.records import Records
from jaxsr.search.steady_state import State, SteadyState
from jaxsr.trees.indexing import bucket
from jaxsr.trees.operators import Operator, resolve_operators
from jaxsr.trees.tensors import padded_nodes

MOST_COLUMNS = 20

_OPERATORS, _NODES = ("add", "mul"), 20
_PERFECT = 1e-11  # An error of the gradients that is only rounding.
_WORK_PER_CALL = 2**16  # Attempts times the numbers in the sample: some hundredths of a second.
_BARREN_ATTEMPTS = 50_000  # Without a child, these show that no new structure is within reach.
_SECONDS_TO_TIDY, _SECONDS_PER_NUMBER = 0.08, 5e-7


def check_thesis(
    options: ThesisOptions, operators: Iterable[str | Operator] | None, max_size: int | None
) -> None:
    """Raise `ValueError` if the operators or the limit on size do not suit the options."""
    if not isinstance(options, ThesisOptions):
        raise ValueError(f"thesis must be a jaxsr.ThesisOptions, not {options!r}.")
    resolved = resolve_operators(_OPERATORS if operators is None else operators)
    if missing := set(CROSSOVERS[options.crossover]) - {operator.name for operator in resolved}:
        raise ValueError(f"crossover={options.crossover!r} needs the operators {sorted(missing)}.")
    if max_size is not None:
        require_integer("max_size", max_size, 1 + LEVEL_SIZE, LARGEST_SIZE)


def run_thesis(job: Job, options: ThesisOptions) -> tuple[Front, Report]:
    """The front's loss is the validation measure, and evaluations are fitness calls.

    Unless the job says otherwise, trees have the thesis's sums, products and 20 nodes.
    """
    if not 2 <= (columns := job.X.shape[1]) <= MOST_COLUMNS:
        raise ValueError(f"The thesis method takes 2 to {MOST_COLUMNS} columns, not {columns}.")
    with effort_on(job) as effort:
        return run_stepwise(_Search(job, options), effort)


class _Search:
    def __init__(self, job: Job, options: ThesisOptions) -> None:
        points, operators = job.X, job.operators_or(_OPERATORS)
        nodes = _NODES if job.max_size == ANY_SIZE else job.max_size - LEVEL_SIZE
        self._points, self._seed = points, job.seed
        self._answers = Answers(points, job.names, operators, job.max_size, options.polish)
        self._iterations = options.iterations if job.budget.is_default else math.inf
        self._rules = make_rules(options, operators, nodes)
        self._target = make_target(points, options, job.seed)
        engine, capacity = engine_for(operators, True), bucket(options.population, 256)
        self._settings = SteadyState(
            engine, options.optimizer, padded_nodes(nodes), capacity, options.batch
        )
        ratios = FITNESS[options.fitness]
        self._perfect = _PERFECT**2 if ratios is None or ratios.squared else _PERFECT
        self._steps = max(1, _WORK_PER_CALL // (options.batch * self._target.points.size))
        self._records: Records | None = None
        self._children = self._barren = self.evaluations = 0
        self.device = f"{default_device().device_kind} ({engine.launcher})"

    def is_settled(self) -> str | None:
        if self._records is not None and self._records.loss.min() <= self._perfect:
            front = self.finish()
            return "exact" if is_as_good(front[front.chosen].loss, 0, self._points) else "stalled"
        return "stalled" if self._barren >= _BARREN_ATTEMPTS else None

    def prepare(self) -> Callable[[], Any]:
        device = default_device()
        return lambda: compile_program(self._settings, self._rules, self._target, device)

    def start(self, code: Any) -> None:
        init, self._advance = code
        with jax.enable_x64(True):
            self._state: State = init(np.uint32(self._seed))

    def advance(self, evaluations: int) -> None:
        limits = self._steps, self.evaluations + evaluations, self._iterations, self._perfect
        with jax.enable_x64(True):
            state = self._advance(self._rules, self._target, self._state, np.array(limits, float))
            # Copies, since the next call reuses the state's memory.
            records, calls, children = jax.tree.map(
                np.array, (state.records, state.calls, state.children)
            )
        attempts = self._steps * self._settings.batch
        self._barren = 0 if children > self._children else self._barren + attempts
        self._state, self._records = state, records
        self.evaluations, self._children = int(calls), int(children)

    def default_verdict(self) -> str | None:
        return "budget" if self._children >= self._iterations else None

    def closing_seconds(self) -> float:
        return _SECONDS_TO_TIDY + _SECONDS_PER_NUMBER * self._points.size

    def finish(self) -> Front:
        return self._answers.front(self._records)

    preview = finish
