"""How a model's residuals would answer a change in each of its sums."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from jaxsr.expressions.polish import criterion
from jaxsr.expressions.polish.algebra import Sum, add, fitted
from jaxsr.expressions.polish.model import Fitter, Model
from jaxsr.expressions.polish.traversal import parameters, places


class Site(NamedTuple):
    part: Sum
    put: Callable[[Sum], Sum]  # The whole form, with another sum in this one's place.
    values: np.ndarray
    leverage: np.ndarray  # How far each residual falls as the sum's value rises.


class Proposal(NamedTuple):
    forecast: float  # Of its score once fitted, were there no limit on size.
    form: Sum


def sites(model: Model, fitter: Fitter) -> list[Site]:
    """The whole form first."""
    found = list(_sites(model))
    fitter.charge(5 * len(found) * criterion.length(model.form), model.sample.rows)
    return found


def _sites(model: Model) -> Iterator[Site]:
    sample, whole = model.sample, model.solution.values
    slope = model.target.slope(whole)
    for part, put in places(model.form):
        values = sample.values(part)
        if part is model.form:
            yield Site(part, put, values, slope)
        elif 0 < (step := 1e-7 * float(np.median(np.abs(values[:64])))) < math.inf:
            moved = sample.values(put(add(part, fitted(step))))
            if np.isfinite(leverage := slope * (moved - whole) / step).all():
                yield Site(part, put, values, leverage)


def refit_directions(model: Model) -> np.ndarray:
    """As columns, what a refit can take out of the residuals; last, a scale and an offset."""
    solution = model.solution
    slope = model.target.slope(solution.values)
    directions = np.vstack([solution.jacobian, slope * solution.values, slope]).T
    return np.nan_to_num(directions / np.abs(directions).max(axis=0))


def proposal(model: Model, form: Sum, squares: float) -> Proposal:
    """`squares` is the sum of squared residuals that the form is expected to leave."""
    sample, floor, count = model.sample, model.target.floor, len(parameters(form))
    variance = squares / max(sample.rows - count, 0.5) + floor
    change = criterion.misfit(variance, sample.rows, count)
    change -= criterion.misfit(model.variance + floor, sample.rows, model.count)
    for sign, each in ((1, form), (-1, model.form)):
        change += sign * criterion.structure_cost(each, sample.rows, len(sample.columns))
    return Proposal(model.merit + change + (count - model.count) * model.cost_per_parameter, form)
