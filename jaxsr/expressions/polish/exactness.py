"""Telling an exact law from a close look-alike, and tidying the decimals of one."""

import numpy as np

from jaxsr.expressions import nodes
from jaxsr.expressions.polish.algebra import Sum
from jaxsr.expressions.polish.constants import Constant
from jaxsr.expressions.polish.model import Model
from jaxsr.expressions.polish.traversal import substitute

# Each constant of a series or a rational approximation gains a digit or two. Those of a law
# gain more, either on average or in the least determined combination of them.
_DIGITS_PER_CONSTANT = 3


def is_no_accident(model: Model) -> bool:
    """Whether a model that fits to rounding has rows and precision to spare."""
    sample, solution = model.sample, model.solution
    used = nodes.used_columns(model.node)
    distinct = len(set(zip(*(sample.columns[k].tolist() for k in used), strict=True)))
    if used and distinct - model.count < 3 + nodes.size(model.node) / 3:
        return False
    if not model.count:
        return True
    variance = model.variance + 1e-4 * model.target.least_variance
    if (
        0.5 * np.log10(np.divide(model.total_variance, variance))
        > 1 + _DIGITS_PER_CONSTANT * model.count
    ):
        return True
    weakest = np.linalg.svd(solution.triangle * solution.parameters, compute_uv=False)[-1]
    return bool(weakest > 10**_DIGITS_PER_CONSTANT * np.sqrt(sample.rows * variance))


def with_short_decimals(model: Model) -> Sum:
    """The form with each constant cut to the fewest digits that a fit to rounding leaves open."""
    solution = model.solution
    spread = np.sqrt(model.variance + 1e-4 * model.target.least_variance)
    inverse = np.linalg.pinv(solution.triangle * solution.parameters)
    values = {}
    for value, error in zip(np.abs(solution.parameters).tolist(), inverse, strict=True):
        reach = value * (5 * spread * np.linalg.norm(error) + 1e-14)
        shortened = (float(f"{value:.{digits}e}") for digits in range(17))
        values[value] = Constant(
            next((v for v in shortened if abs(v - value) <= reach), value), True
        )
    return substitute(model.form, values)
