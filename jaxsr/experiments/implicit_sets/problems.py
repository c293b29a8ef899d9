"""Known equations, and seeded points drawn from where they hold."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from numpy.random import Generator

from jaxsr.experiments.problems import sampling_rng
from jaxsr.expressions.expression import Expression
from jaxsr.expressions.parsing import parse

ROWS = 500

Columns = Sequence[np.ndarray] | np.ndarray


class Cloud(NamedTuple):
    """Points to fit, in random order, and the same points before `noise` was added."""

    points: Float[np.ndarray, "rows columns"]
    clean: Float[np.ndarray, "rows columns"]
    noise: float


@dataclass(frozen=True)
class ImplicitProblem:
    """Independent `formulas` that are zero on the points. With none, there is no relation.

    Where an integrator makes the points, `drift` bounds their RMS distance from each formula's
    zero set, in standard deviations of the columns.
    """

    name: str
    names: tuple[str, ...]
    formulas: tuple[str, ...]
    draw: Callable[[Generator], Columns] = field(repr=False, compare=False)
    drift: float = 0.0

    @cached_property
    def truth(self) -> tuple[Expression, ...]:
        return tuple(parse(formula, names=self.names) for formula in self.formulas)

    def sample(self, seed: int = 0, noise: float = 0.0) -> Cloud:
        """Each column gets Gaussian noise of `noise` times its own standard deviation.

        The clean points depend on the seed and the problem's name, and not on the noise.
        """
        rng = sampling_rng(self.name, seed, noise)
        clean = rng.permutation(np.transpose(self.draw(rng)))
        return Cloud(clean + rng.normal(0.0, noise * clean.std(axis=0), clean.shape), clean, noise)


def on_circle(rng: Generator, rows: int = ROWS) -> np.ndarray:
    """The cosines and the sines of uniform angles."""
    turned = np.exp(2j * np.pi * rng.random(rows))
    return np.array([turned.real, turned.imag])


def either_sign(rng: Generator, sizes: np.ndarray) -> np.ndarray:
    return np.where(rng.random(len(sizes)) < 0.5, -sizes, sizes)
