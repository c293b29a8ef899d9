"""The options of the thesis method."""

import math
from collections.abc import Collection
from dataclasses import dataclass

from jaxsr.checks import require_flag, require_integer, require_number
from jaxsr.fitting.gradient_fitness import FITNESS
from jaxsr.fitting.local_search import OPTIMIZERS
from jaxsr.hints import refuse_unknown
from jaxsr.trees.local_variation import WAYS

CROSSOVERS = {"none": (), "arithmetic": ("add",), "geometric": ("mul",), "mixed": ("add", "mul")}

_CHOICES: dict[str, Collection[str]] = {
    "fitness": FITNESS,
    "mutation": WAYS,
    "crossover": CROSSOVERS,
    "optimizer": OPTIMIZERS,
}
_FLAGS = ("double_check", "force_mutation", "reject_duplicates", "polish")
_NUMBERS = {"mutation_rate": (0.01, 1), "crossover_rate": (0, 1), "tolerance": (0, 1000)}
_COUNTS = {
    "sample_size": (0, 1024),
    "neighbors": (2, 1000),
    "population": (1, 10_000),
    "iterations": (1, math.inf),
    "batch": (1, 256),
    "optimizer_steps": (0, 1000),
}


@dataclass(frozen=True)
class ThesisOptions:
    """The settings of Ruijter (2017). docs/thesis.md says which defaults the thesis leaves open.

    fitness: How a candidate's gradients are compared with the data's normals.
    sample_size: The points at which they are. 0 means three times the square of the columns.
    neighbors: The points of the local regression that gives each normal.
    population: The most individuals kept.
    iterations: The children bred, unless `max_evaluations` or `time_limit` is given.
    batch: The attempts at a child that are made at once. The thesis has 1.
    mutation: Which nodes mutate, each with `mutation_rate`. "first": the first that is drawn, in
        post-order; "inverse": the first in pre-order; "constant": every one that is drawn.
    double_check: Whether a subtree is deleted only if its own root is drawn too.
    force_mutation: Whether to draw again when no node was drawn.
    crossover: With `crossover_rate`, two parents are added ("arithmetic"), multiplied
        ("geometric") or either ("mixed") before the mutation.
    reject_duplicates: Whether to refuse a structure that has been tried already.
    optimizer: How constants are fitted. It stops after a step that gains less than `tolerance`,
        or after `optimizer_steps`.
    polish: Whether to multiply out and round the best trees, and choose among them by their
        validation on all the points. If not, the answer is the fittest tree, as in the thesis.
    """

    fitness: str = "inner-product"
    sample_size: int = 0
    neighbors: int = 10
    population: int = 100
    iterations: int = 5000
    batch: int = 16
    mutation: str = "first"
    mutation_rate: float = 0.2
    double_check: bool = False
    force_mutation: bool = True
    crossover: str = "none"
    crossover_rate: float = 0.05
    reject_duplicates: bool = True
    optimizer: str = "newton"
    tolerance: float = 0.1
    optimizer_steps: int = 20
    polish: bool = True

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            refuse_unknown([getattr(self, name)], choices, name)
        for name in _FLAGS:
            object.__setattr__(self, name, require_flag(name, getattr(self, name)))
        for name, limits in _COUNTS.items():
            object.__setattr__(self, name, require_integer(name, getattr(self, name), *limits))
        for name, span in _NUMBERS.items():
            object.__setattr__(self, name, require_number(name, getattr(self, name), *span))
