"""Which bases FFX builds, and how it fits them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from jaxsr.checks import require_flag, require_integer, require_number

_HIGHEST_ORDER = 12
_FLAGS = ("functions", "hinges", "rational", "refit")
_COUNTS = {"max_order": (1, _HIGHEST_ORDER), "max_bases": (1, 250), "penalties": (2, 10_000)}
_LISTS = {"exponents": (-_HIGHEST_ORDER, _HIGHEST_ORDER), "l1_ratios": (0, 1)}


@dataclass(frozen=True, kw_only=True)
class FFXOptions:
    """The rarer settings of `FFXRegressor` and `FFXFeatures`.

    Parameters
    ----------
    exponents : tuple of float
        The powers of each column, where the operators can write them and they are finite.
    functions : bool
        Whether each column also passes through each unary operator, such as `log`.
    hinges : bool
        Whether to add `max(0, x - t)` and `max(0, t - x)`, at five thresholds for each column.
    rational : bool
        Whether to try models that are one sum of bases over another.
    max_order : int
        The most factors in a basis; `x**2` counts as two.
    max_bases : int
        The most bases in a model.
    l1_ratios : tuple of float
        The elastic net's mixing values.
    penalties : int
        The number of penalties on each of its paths.
    refit : bool
        Whether to refit the net's models without shrinkage, and prune and extend them.
    validation : float
        The share of the rows held out to judge the models.
    """

    exponents: tuple[float, ...] = (1.0, 0.5, -0.5, -1.0)
    functions: bool = True
    hinges: bool = False
    rational: bool = False
    max_order: int = 6
    max_bases: int = 40
    l1_ratios: tuple[float, ...] = (0.95,)
    penalties: int = 20
    refit: bool = True
    validation: float = 0.2

    def __post_init__(self) -> None:
        checked = {
            **{name: require_flag(name, getattr(self, name)) for name in _FLAGS},
            **{n: require_integer(n, getattr(self, n), *span) for n, span in _COUNTS.items()},
            **{name: _numbers(name, getattr(self, name), *span) for name, span in _LISTS.items()},
            "validation": require_number("validation", self.validation, 0, 0.5),
        }
        for name, value in checked.items():
            object.__setattr__(self, name, value)
        if 0 in self.exponents:
            raise ValueError("exponents must not include 0: every model has an intercept already.")

    @classmethod
    def paper(cls) -> "FFXOptions":
        """Icke and Bongard's Table II, with their one validation row for two of training."""
        return cls(
            exponents=(1.0,),
            functions=False,
            max_order=2,
            max_bases=250,
            l1_ratios=tuple(step / 20 for step in range(21)),
            penalties=100,
            refit=False,
            validation=1 / 3,
        )


def _numbers(name: str, values: Any, low: float, high: float) -> tuple[float, ...]:
    if not (items := list(values) if isinstance(values, Iterable) else []):
        raise ValueError(f"{name} must be a list of numbers, not {values!r}.")
    return tuple(dict.fromkeys(require_number(f"Each of {name}", x, low, high) for x in items))
