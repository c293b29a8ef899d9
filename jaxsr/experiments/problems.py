"""A known formula, and seeded tables drawn from it."""

import zlib
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from jaxsr.expressions.expression import Expression
from jaxsr.expressions.parsing import parse

_MOST_DRAWS = 100


@dataclass(frozen=True)
class Input:
    """One variable, drawn uniformly between `low` and `high`; its logarithm is, if `log`."""

    name: str
    low: float
    high: float
    log: bool = False
    unit: str = ""

    def draw(self, rng: np.random.Generator, rows: int) -> Float[np.ndarray, " rows"]:
        if self.log:
            return np.exp(rng.uniform(np.log(self.low), np.log(self.high), rows))
        return rng.uniform(self.low, self.high, rows)


class Sample(NamedTuple):
    """Rows to fit, which may be noisy, and clean rows to judge on."""

    X: Float[np.ndarray, "rows columns"]
    y: Float[np.ndarray, " rows"]
    X_test: Float[np.ndarray, "test_rows columns"]
    y_test: Float[np.ndarray, " test_rows"]


@dataclass(frozen=True)
class Problem:
    """A formula to recover.

    Rows are drawn from the ranges of `inputs`, unless the problem comes with its own `table`
    (target last), which is then shuffled and split. A row is drawn again if the formula is not
    finite there, or if any formula of `domain` is negative.
    """

    name: str
    formula: str
    inputs: tuple[Input, ...]
    train_rows: int = 1000
    test_rows: int = 1000
    discipline: str = ""
    unit: str = ""
    held_out: bool = False  # Kept from tuning, so sweeps show only how it was judged.
    domain: tuple[str, ...] = ()
    table: Float[np.ndarray, "rows columns+1"] | None = field(
        default=None, repr=False, compare=False
    )

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(variable.name for variable in self.inputs)

    @cached_property
    def truth(self) -> Expression:
        return parse(self.formula, names=self.names)

    def sample(self, seed: int = 0, noise: float = 0.0) -> Sample:
        """Training and test rows. The training target gets Gaussian noise of `noise` times its RMS.

        The rows depend on the seed and the problem's name, and not on the noise.
        """
        rng = sampling_rng(self.name, seed, noise)
        rows = self.train_rows + self.test_rows
        if self.table is None:
            X = self._draw(rng, rows)
            y = self.truth(X)
        else:
            shuffled = rng.permutation(self.table)[:rows]
            X, y = shuffled[:, :-1], shuffled[:, -1]
        train, test = slice(self.train_rows), slice(self.train_rows, None)
        return Sample(X[train], with_noise(y[train], noise, rng), X[test], y[test])

    def _draw(self, rng: np.random.Generator, rows: int) -> Float[np.ndarray, "rows columns"]:
        conditions = [parse(text, names=self.names) for text in self.domain]
        kept = np.empty((0, len(self.inputs)))
        for _ in range(_MOST_DRAWS):
            X = np.column_stack([variable.draw(rng, rows) for variable in self.inputs])
            is_valid = np.all([np.isfinite(self.truth(X)), *(c(X) >= 0 for c in conditions)], 0)
            kept = np.vstack([kept, X[is_valid]])
            if len(kept) >= rows:
                return kept[:rows]
        raise ValueError(f"{self.name} is undefined on nearly all of its inputs' ranges.")


def sampling_rng(name: str, seed: int, noise: float) -> np.random.Generator:
    """The source of a problem's rows, once the level of noise is seen to be valid."""
    if not 0 <= noise < np.inf:
        raise ValueError(f"noise must be zero or more, such as 0.01 for 1%, not {noise!r}.")
    return np.random.default_rng([seed, zlib.crc32(name.encode())])


def with_noise(y: np.ndarray, noise: float, rng: np.random.Generator) -> np.ndarray:
    return y + rng.normal(0.0, noise * np.sqrt(np.mean(y**2)), len(y)) if noise else y
