"""The static settings of a search. Each distinct set is compiled once."""

from dataclasses import dataclass

import jax

from jaxsr.engine.engine import Engine
from jaxsr.fitting.descent import Descent
from jaxsr.search.objective import LeastSquares, Objective
from jaxsr.trees.rules import Rules
from jaxsr.trees.tensors import padded_nodes


@dataclass(frozen=True)
class Settings:
    engine: Engine
    max_size: int
    islands: int  # On all devices together.
    objective: Objective = LeastSquares()  # noqa: RUF009 - it is frozen
    rules: Rules | None = None
    descent: Descent | None = None  # Takes the place of Gauss-Newton steps.
    devices: tuple[jax.Device, ...] = ()  # That share the islands equally. None: no sharding.
    children: int = 256  # Bred on each island in a generation.
    lanes: int = 32  # Of those, how many take a Gauss-Newton step at once.
    generations: int = 8  # In a step.
    rows: int = 128  # That an island scores its children on.
    check_rows: int = 256  # That islands' best trees are compared on.
    constants: int = 6  # In a tree, besides its head's. Gram products are fastest for 8 - 2.

    @property
    def nodes(self) -> int:
        """The padded length of trees."""
        return padded_nodes(self.max_size)

    @property
    def evaluations_per_step(self) -> int:
        return self.islands * self.generations * self.children
