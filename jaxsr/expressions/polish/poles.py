"""Telling a pole that the data call for from one that only fits a stray row."""

import math

import numpy as np

from jaxsr.expressions.polish import algebra
from jaxsr.expressions.polish.algebra import GROUP, Atom, Term
from jaxsr.expressions.polish.constants import Constant
from jaxsr.expressions.polish.model import Model
from jaxsr.expressions.polish.sample import Sample
from jaxsr.expressions.polish.sensitivity import refit_directions
from jaxsr.expressions.polish.traversal import sums


def has_pole(model: Model) -> bool:
    """Whether a denominator changes sign between the rows, and its term blows up there."""
    return any(
        (exponent.value < 0 or atom.name == "tan")
        and _changes_sign(atom, model.sample)
        and (atom.name == "tan" or not _is_removable(atom, term, model.sample))
        for term, atom, exponent in _factors(model)
    )


def _is_removable(atom: Atom, term: Term, sample: Sample) -> bool:
    """As in `sin(x)/x`: the term is no larger on the rows nearest the zero than farther off."""
    if sample.rows < 100:
        return False
    sizes = np.abs(sample.values((term,)))[np.argsort(np.abs(sample.atom_values(atom)))]
    return bool(np.median(sizes[:5]) < 4 * np.median(sizes[40:100]))


def has_spike(model: Model) -> bool:
    """Whether some factor varies on hardly more than a row or two."""
    sample = model.sample
    for _, atom, exponent in _factors(model) if sample.rows > 10 else ():
        if not 0 < exponent.value < 8 or atom.name in ("exp", "tan", "pow"):
            values = sample.values(algebra.lone(atom, exponent))
            squares = np.sort((values - np.median(values)) ** 2)
            if squares[: -_strays(sample)].sum() < 0.01 * squares.sum():
                return True
    return False


def is_called_for(model: Model, rival: Model, is_brittle: bool) -> bool:
    """Whether the model is worth its length beside a rival, bar the rows where it gains most."""
    own = model.solution.residual
    other = np.nan_to_num(model.target.residual(rival.solution.values), nan=1e100)
    strays = _strays(model.sample) + is_brittle * min(len(own) // 25, 12)
    kept = np.argsort(other**2 - own**2)[:-strays]
    if len(kept) <= rival.count + 2:
        return False
    # The rows that are left out have dragged the rival's constants.
    directions = refit_directions(rival)[kept]
    other = other[kept] - directions @ np.linalg.lstsq(directions, other[kept], rcond=None)[0]
    variances = (np.mean(errors**2) + model.target.floor for errors in (other, own[kept]))
    gain = 0.5 * len(kept) * np.subtract(*map(math.log, variances))
    return bool(gain > (model.score - model.misfit) - (rival.score - rival.misfit))


def _strays(sample: Sample) -> int:
    return 2 + sample.rows // 200


def _factors(model: Model) -> list[tuple[Term, Atom, Constant]]:
    terms = (term for part in sums(model.form) for term in part)
    return [(term, atom, exponent) for term in terms for atom, exponent in term.factors]


def _changes_sign(atom: Atom, sample: Sample) -> bool:
    if atom.name == GROUP and len(inner := atom.arguments[0]) == 1:
        return any(p.value > 0 and _changes_sign(base, sample) for base, p in inner[0].factors)
    if atom.name == "tan":
        values = sample.values(algebra.apply("cos", *atom.arguments))
    elif atom.name == "abs":
        values = sample.values(atom.arguments[0])
    else:
        values = sample.atom_values(atom)
    return bool(values.min() < 0 < values.max())
