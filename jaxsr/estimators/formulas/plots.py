"""Plots of a formula against data."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxsr.expressions.display import axes_or_new, printable
from jaxsr.expressions.expression import Expression

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Band = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]

MOST_POINTS = 20_000
_CURVE_POINTS = 1000


def predictions(
    expression: Expression, X: np.ndarray, y: Any, band: Band | None, ax: "Axes | None"
) -> "Axes":
    X, y, target = _points(X, y, expression.names)
    ax = axes_or_new(ax)
    if (column := _only_column(expression)) is None:
        _scatter(ax, expression(X), y)
        ax.axline((np.nanmean(y), np.nanmean(y)), slope=1, color="C1", label="exact")
        _label(ax, "prediction", target)
    else:
        grid = np.zeros((_CURVE_POINTS, X.shape[1]))
        grid[:, column] = np.linspace(np.nanmin(X[:, column]), np.nanmax(X[:, column]), len(grid))
        _scatter(ax, X[:, column], y)
        ax.plot(grid[:, column], expression(grid), color="C1", label="formula")
        if band is not None:
            style: Any = {"color": "C1", "alpha": 0.2, "linewidth": 0, "zorder": 0}
            ax.fill_between(grid[:, column], *band(grid), label="95% prediction interval", **style)
        _label(ax, expression.names[column], target)
    ax.legend()
    return ax


def residuals(expression: Expression, X: np.ndarray, y: Any, ax: "Axes | None") -> "Axes":
    X, y, target = _points(X, y, expression.names)
    ax, values, column = axes_or_new(ax), expression(X), _only_column(expression)
    _scatter(ax, values if column is None else X[:, column], y - values)
    ax.axhline(0, color="C1")
    _label(
        ax, "prediction" if column is None else expression.names[column], f"{target} - prediction"
    )
    return ax


def _points(X: np.ndarray, y: Any, names: tuple[str, ...]) -> tuple[np.ndarray, np.ndarray, str]:
    name, y = getattr(y, "name", None), np.asarray(y, np.float64)
    if y.shape not in ((len(X),), (len(X), 1)):
        raise ValueError(f"X has {len(X)} rows, but y has the shape {y.shape}.")
    if len(X) > MOST_POINTS:
        rows = np.random.default_rng(0).choice(len(X), MOST_POINTS, replace=False)
        X, y = X[rows], y[rows]
    return X, y.ravel(), name if isinstance(name, str) and name not in names else "y"


def _only_column(expression: Expression) -> int | None:
    names = expression.used_names or expression.names
    return expression.names.index(names[0]) if len(names) == 1 else None


def _scatter(ax: "Axes", x: np.ndarray, y: np.ndarray) -> None:
    is_crowded = len(x) > 1000
    size, alpha = (4, 0.4) if is_crowded else (16, 0.8)
    ax.scatter(x, y, s=size, alpha=alpha, linewidths=0, rasterized=is_crowded, label="data")


def _label(ax: "Axes", horizontal: str, vertical: str) -> None:
    ax.set_xlabel(printable(horizontal), parse_math=False)
    ax.set_ylabel(printable(vertical), parse_math=False)
