"""When a search ends, and how much polish it has earned. Nothing here reads the clock."""

import math

from jaxsr.estimators.job import Budget
from jaxsr.expressions.polish import Polisher

# Polish is budgeted in the polisher's own count of work, which is roughly microseconds.
_POLISH_PER_ROUND = 16_000
_EXPLORING_PER_ROUND = 26_000
_FIRST_EXPLORING_ROUND = 2  # Easy laws are found before it.
_POLISH_OF_EXACT_TREES = 400_000
_POLISH_AT_END = 250_000

_DEFAULT_STEPS = 1600
_LEAST_GAIN = 3  # In nats of description length.


class Progress:
    """A round is one step of each worker. Rounds and polish are counted afresh in each leg."""

    def __init__(self, budget: Budget, evaluations_per_step: int, workers: int) -> None:
        self._budget, self._per_step, self._workers = budget, evaluations_per_step, workers
        self.start_leg(0, 0, math.inf)

    def start_leg(self, steps: int, improved_at: int, score: float) -> None:
        """Go on from these `counts`."""
        self._steps, self._improved_at, self._score = steps, improved_at, score
        self._leg_began, self._exact = steps, False

    @property
    def counts(self) -> tuple[int, int, float]:
        return self._steps, self._improved_at, self._score

    @property
    def evaluations(self) -> int:
        return self._steps * self._per_step

    @property
    def rounds(self) -> float:
        return (self._steps - self._leg_began) / self._workers

    @property
    def polish_allowances(self) -> tuple[float, float]:
        """The total work allowed so far, and the same when a tree that seems exact is waiting."""
        allowance = _POLISH_PER_ROUND * (1 + self.rounds)
        return allowance, 3 * allowance + _POLISH_OF_EXACT_TREES

    @property
    def exploring_allowance(self) -> float:
        """It comes once a round, so that every worker has a step to take meanwhile."""
        is_due = self.rounds >= _FIRST_EXPLORING_ROUND and self.rounds % 1 == 0
        return _EXPLORING_PER_ROUND * is_due

    @property
    def closing_work(self) -> float:
        """The polish that fills in the front at the end."""
        return min(_POLISH_AT_END, 30_000 + 4_000 * self.rounds)

    def record(self, polisher: Polisher) -> None:
        self._steps += 1
        self._exact = polisher.exact
        if polisher.score < self._score - _LEAST_GAIN:
            self._score, self._improved_at = polisher.score, self._steps

    def verdict(self, cut_short: str | None) -> str:
        """`cut_short` is why the caller would stop now, if it would."""
        idle = self._steps - self._improved_at
        # An exact law gets a little longer, in case a shorter form of it turns up.
        if self._exact and idle >= 2 * self._workers + min(self._improved_at, _DEFAULT_STEPS) // 4:
            return "exact"
        if cut_short:
            return cut_short
        if self._budget.is_default:
            if idle >= _DEFAULT_STEPS // 2 + self._improved_at:
                return "stalled"
            return "budget" if self._steps >= _DEFAULT_STEPS else "running"
        return "budget" if self.evaluations >= (self._budget.evaluations or math.inf) else "running"
