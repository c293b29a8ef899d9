"""What a search looks for."""

from dataclasses import dataclass
from typing import Protocol

from jaxtyping import Array, Float

from jaxsr.engine.engine import Engine
from jaxsr.fitting.heads import Regression, errors_of
from jaxsr.fitting.task import Task
from jaxsr.search.hall import score_errors
from jaxsr.search.pool import Sample
from jaxsr.search.recipes import Run
from jaxsr.search.terms import head_on
from jaxsr.trees.tensors import Trees


class Objective(Protocol):
    """Static and hashable. Its data come in the sample, and its options for a run in `run`."""

    def task(self, sample: Sample, run: Run) -> Task:
        """The loss that an island lowers."""

    def score(
        self, engine: Engine, sample: Sample, run: Run, trees: Trees
    ) -> Float[Array, " trees"]:
        """The logarithm of a loss on one scale for all runs, by which the hall ranks trees."""


@dataclass(frozen=True)
class LeastSquares:
    def task(self, sample: Sample, run: Run) -> Regression:
        return Regression(head_on(sample, run.head, run.terms, run.relative), sample.X)

    def score(
        self, engine: Engine, sample: Sample, run: Run, trees: Trees
    ) -> Float[Array, " trees"]:
        errors = errors_of(self.task(sample, run).head, engine.values(trees, sample.X), sample.y)
        return score_errors(errors, sample)
