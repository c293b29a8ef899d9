"""What the optimiser of constants needs to know of the loss that it lowers."""

from typing import NamedTuple, Protocol

from jaxtyping import Array, Float

from jaxsr.engine.engine import Engine
from jaxsr.engine.routes import Route
from jaxsr.trees.tensors import Trees


class NormalEquations(NamedTuple):
    """A step `s` in the constants lowers the loss by about `2 s.gradient - s.matrix.s`."""

    matrix: Float[Array, "trees constants constants"]
    gradient: Float[Array, "trees constants"]
    noise: Float[Array, "trees constants"]  # How much of the matrix's diagonal may be rounding.


class Task(Protocol):
    """A loss on some rows. It is like a squared error, with one for a worthless tree."""

    @property
    def floor(self) -> Float[Array, ""]:
        """The loss that rounding alone can cause. It is positive, and no loss is below it."""

    def loss(self, engine: Engine, trees: Trees) -> Float[Array, " trees"]:
        """Infinite, and never NaN, for a tree that cannot be used."""

    def linearise(
        self, engine: Engine, trees: Trees, route: Route
    ) -> tuple[Float[Array, " trees"], NormalEquations]: ...
