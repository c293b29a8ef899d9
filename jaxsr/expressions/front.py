"""The trade-off between size and error: the best formula found at each size."""

import math
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple, overload

from jaxsr.expressions.display import axes_or_new, html_table, printable
from jaxsr.expressions.expression import DISPLAY_DIGITS, Expression
from jaxsr.expressions.latex import number_to_latex

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

_HEADER = ("", "size", "loss", "formula (constants rounded; * is the chosen one)")


class Entry(NamedTuple):
    expression: Expression
    loss: float

    @property
    def size(self) -> int:
        return self.expression.size

    def rounded(self, digits: int = DISPLAY_DIGITS) -> Expression:
        """The formula for display, with enough digits to have this loss."""
        noise = math.sqrt(self.loss) if 0 < self.loss < math.inf else 0.0
        return self.expression.rounded(digits, noise)


class Front(Sequence[Entry]):
    """Entries by increasing size, of which the one at index `chosen` is the model."""

    def __init__(self, entries: Iterable[Entry], chosen: int) -> None:
        self._entries = tuple(Entry(expression, float(loss)) for expression, loss in entries)
        if not 0 <= chosen < len(self._entries):
            raise ValueError(f"chosen is {chosen}, but the front has {len(self)} entries.")
        if any(first.size > second.size for first, second in pairwise(self._entries)):
            raise ValueError("The entries of a front must be in order of increasing size.")
        self._chosen = int(chosen)

    @property
    def chosen(self) -> int:
        return self._chosen

    @property
    def best(self) -> Expression:
        """The chosen formula. It need not have the lowest loss: a longer one may fit the noise."""
        return self[self.chosen].expression

    @overload
    def __getitem__(self, index: int) -> Entry: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Entry]: ...
    def __getitem__(self, index: int | slice) -> Entry | Sequence[Entry]:
        return self._entries[index]

    def __len__(self) -> int:
        return len(self._entries)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Front):
            return NotImplemented
        return (self._entries, self.chosen) == (other._entries, other.chosen)

    def __hash__(self) -> int:
        return hash((self._entries, self.chosen))

    def _cells(self) -> list[tuple[str, str, str, str]]:
        return [
            ("*" * (index == self.chosen), str(e.size), f"{e.loss:.4g}", str(e.rounded()))
            for index, e in enumerate(self)
        ]

    def __repr__(self) -> str:
        return "\n".join(
            f"{mark:1} {size:>4}  {loss:>10}  {printable(formula)}"
            for mark, size, loss, formula in [_HEADER, *self._cells()]
        )

    def _repr_html_(self) -> str:
        return html_table(_HEADER, self._cells(), bold=self.chosen)

    def latex(self, digits: int | None = 4) -> str:
        """A `tabular` of sizes, losses and formulas, with the chosen one starred. Needs amsmath."""
        lines = [r"\begin{tabular}{lrrl}", r"\hline", r" & Size & Loss & Formula \\", r"\hline"]
        for index, entry in enumerate(self):
            mark = r"$\star$" * (index == self.chosen)
            loss = number_to_latex(float(f"{entry.loss:.3g}"))
            formula = (entry.expression if digits is None else entry.rounded(digits)).latex()
            lines.append(rf"{mark} & {entry.size} & ${loss}$ & ${formula}$ \\")
        return "\n".join([*lines, r"\hline", r"\end{tabular}"])

    def to_records(self) -> list[dict[str, int | float | str | bool]]:
        """For each entry: its size, loss, formula at full precision, and whether it is chosen."""
        return [
            {
                "size": entry.size,
                "loss": entry.loss,
                "formula": str(entry.expression),
                "chosen": index == self.chosen,
            }
            for index, entry in enumerate(self)
        ]

    def to_frame(self) -> "pd.DataFrame":
        """A table with the columns size, loss, formula and chosen."""
        import pandas as pd

        return pd.DataFrame(self.to_records())

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw loss against size, with the chosen formula ringed, and return the axes."""
        ax = axes_or_new(ax)
        sizes, losses = [entry.size for entry in self], [entry.loss for entry in self]
        ax.plot(sizes, losses, marker="o", drawstyle="steps-post")
        x, y = sizes[self.chosen], losses[self.chosen]
        ax.scatter(x, y, s=200, facecolors="none", edgecolors="C3", label="chosen")
        if min(losses) > 0:
            ax.set_yscale("log")
        elif max(losses) > 0:
            ax.set_yscale("symlog", linthresh=min(loss for loss in losses if loss > 0))
        ax.locator_params(axis="x", integer=True)
        ax.set(xlabel="size", ylabel="loss")
        ax.legend()
        return ax
