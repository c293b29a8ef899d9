"""The zero set of equations, drawn over the points in two or three dimensions."""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from contourpy import contour_generator
from matplotlib.collections import LineCollection
from mpl_toolkits.mplot3d.art3d import Line3DCollection

from jaxsr.estimators.implicit.geometry import Surface
from jaxsr.expressions import nodes
from jaxsr.expressions.expression import Expression

_MOST_POINTS, _MOST_LEVELS = 5000, 12
_FINE, _COARSE, _SLICES, _SEEDS = 400, 100, 15, 3000
_COLOUR = "0.15"


def plot_zero_set(
    equations: Sequence[Expression],
    levels: np.ndarray | None,
    X: np.ndarray,
    names: Sequence[str],
    groups: np.ndarray | None,
    ax: Any,
) -> Any:
    """`levels` is (groups, equations) for conserved quantities."""
    used = sorted({j for equation in equations for j in nodes.used_columns(equation.root)})
    spare = [j for j in range(X.shape[1]) if j not in used]
    shown = sorted(used + spare[: max((3 if X.shape[1] == 3 else 2) - len(used), 0)])
    if len(shown) > 3:
        raise ValueError(f"A plot shows at most 3 columns, but the equations use {len(used)}.")
    if ax is None:
        projection = "3d" if len(shown) == 3 else None
        ax = plt.figure(layout="constrained").add_subplot(projection=projection)
    elif (ax.name == "3d") != (len(shown) == 3):
        raise ValueError(f"These equations need axes of {len(shown)} dimensions.")

    rows = np.random.default_rng(0).permutation(len(X))[:_MOST_POINTS]
    colours = "C0" if groups is None else [f"C{group % 10}" for group in groups[rows]]
    ax.scatter(*X[rows][:, shown].T, s=24, c=colours, alpha=0.5, linewidths=0)
    low, high = X.min(0), X.max(0)
    margin = 0.08 * np.where(high > low, high - low, 1.0)
    box = np.array([low - margin, high + margin])
    roots = [equation.root for equation in equations]
    with np.errstate(all="ignore"):
        for level in np.zeros((1, len(roots))) if levels is None else levels[:_MOST_LEVELS]:
            if len(roots) == 1:
                _draw_contours(ax, Surface(roots, level[:, None], box[1] - box[0]), box, shown)
            elif roots:
                _draw_dots(ax, Surface(roots, level[:, None], box[1] - box[0]), box, shown)
    for axis, column in zip("xyz", shown, strict=False):
        getattr(ax, f"set_{axis}label")(names[column], parse_math=False)
        getattr(ax, f"set_{axis}lim")(*box[:, column])
    return ax


def _draw_contours(ax: Any, surface: Surface, box: np.ndarray, shown: list[int]) -> None:
    """A curve or, in three dimensions, a surface as its slices across each axis."""
    if len(shown) == 2:
        lines = _contours(surface, box, shown, box.mean(0), _FINE)
        ax.add_collection(
            LineCollection([line[:, shown] for line in lines], colors=_COLOUR, linewidths=1)
        )
        return
    lines = []
    for across in shown:
        for place in np.linspace(box[0], box[1], _SLICES + 2)[1:-1]:
            lines += _contours(surface, box, [j for j in shown if j != across], place, _COARSE)
    slices = [line[:, shown] for line in lines]
    ax.add_collection(Line3DCollection(slices, colors=_COLOUR, linewidths=0.5, alpha=0.6), False)


def _contours(
    surface: Surface, box: np.ndarray, plane: list[int], place: np.ndarray, count: int
) -> list[np.ndarray]:
    """Lines of points in the plane of two columns through `place`."""
    grid, columns = np.meshgrid(*np.linspace(box[0, plane], box[1, plane], count).T), list(place)
    columns[plane[0]], columns[plane[1]] = grid
    values = nodes.evaluate(surface.roots[0], columns, np) + np.zeros_like(grid[0])
    lines, level = [], surface.levels[0, 0]
    for flat in contour_generator(grid[0], grid[1], np.ma.masked_invalid(values)).lines(level):
        points = np.tile(place, (len(flat), 1))
        points[:, plane] = flat
        # A change of sign may be a pole, near which the values are larger than in most places.
        there = nodes.evaluate(surface.roots[0], list(points.T), np) - level
        points[np.abs(there) > np.nanmedian(np.abs(values - level))] = np.nan
        lines.append(points)
    return lines


def _draw_dots(ax: Any, surface: Surface, box: np.ndarray, shown: list[int]) -> None:
    """Where several equations hold, as the places that points strewn in the box land on."""
    seeds = np.random.default_rng(0).uniform(box[0], box[1], (_SEEDS, box.shape[1]))
    feet = surface.take(np.zeros(_SEEDS, int)).land(seeds.T).T
    feet = feet[((box[0] <= feet) & (feet <= box[1])).all(1)]
    ax.scatter(
        *feet[:, shown].T, s=1 if len(surface.roots) < len(shown) else 40, c=_COLOUR, linewidths=0
    )
