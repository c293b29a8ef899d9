"""From a search candidate to a form: solving its head in float64, and restoring signs."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np

from jaxsr.expressions.nodes import Node
from jaxsr.expressions.polish import algebra
from jaxsr.expressions.polish.algebra import GROUP, Atom, Sum, add, fitted, multiply, power
from jaxsr.expressions.polish.constants import ONE, Constant
from jaxsr.expressions.polish.sample import Sample
from jaxsr.expressions.polish.traversal import read


class Candidate(NamedTuple):
    """A tree from the search, in the user's units, with the head that it was scored through.

    The additive head is `a*core + b + sum(c[j]*terms[j])`, and the power head
    `c * prod(|terms[j]|**p[j]) * |core|**a`. A constant `core` stands for the head alone.
    """

    core: Node
    head: Literal["additive", "power"]
    terms: tuple[Node, ...] = ()


def _regress(columns: list[np.ndarray], y: np.ndarray, weights: np.ndarray) -> list[float] | None:
    """The intercept, then a slope for each column. Dependent columns get none."""
    design = np.array([np.ones(len(y)), *columns]) * weights
    norms = np.abs(design).max(axis=1) + 1e-300
    if not (np.isfinite(design).all() and np.isfinite(y * weights).all()):
        return None
    design = (design / norms[:, None]).T
    pivots = np.abs(np.diag(np.linalg.qr(design, mode="r")))
    # One row is kept spare, so that the result can still be judged.
    independent = np.flatnonzero(pivots > 1e-11)[: max(len(y) - 1, 1)]
    solution = np.zeros(len(norms))
    solution[independent] = np.linalg.lstsq(design[:, independent], y * weights, rcond=None)[0]
    return (solution / norms).tolist()


def linear_form(parts: list[Sum], sample: Sample) -> Sum | None:
    """The best sum of multiples of the parts and a constant."""
    parts = [part for part in parts if algebra.as_constant(part) is None]
    columns = [sample.values(part) for part in parts]
    solution = _regress(columns, sample.working_y, np.sqrt(sample.working_weights))
    if solution is None:
        return None
    weighted = zip(solution, [algebra.constant(ONE), *parts], strict=True)
    return add(*(algebra.scale(part, Constant(c, True)) for c, part in weighted if c))


def _signed_power(atom: Atom, exponent: float, values: np.ndarray, is_odd: bool) -> Sum:
    """`|atom|**exponent`, with the atom's sign if `is_odd`, in the plainest way that is defined."""
    base = algebra.content(atom)
    if values.max() <= 0:
        base = algebra.negate(base)
    elif values.min() < 0:
        whole = 2 * round((exponent - is_odd) / 2) + is_odd
        if is_odd or abs(exponent - whole) < 0.25:
            return power(base, Constant(float(whole)))
        base = algebra.apply("abs", base)
    return power(base, Constant(exponent, True))


def _sign_carriers(
    columns: list[np.ndarray], exponents: list[float], y: np.ndarray, weights: np.ndarray
) -> list[bool]:
    """Which factors give `y` its sign: at first those with odd powers, then as the data say."""
    signs = [np.where(column < 0, -1.0, 1.0) for column in columns]
    is_odd = [round(exponent) % 2 == 1 for exponent in exponents]
    agreement = np.sign(y) * weights
    for sign, odd in zip(signs, is_odd, strict=True):
        agreement = agreement * sign if odd else agreement
    for k, sign in enumerate(signs):
        if abs(agreement @ sign) > abs(agreement.sum()):
            agreement, is_odd[k] = agreement * sign, not is_odd[k]
    return is_odd


def _bases(form: Sum) -> Iterator[Atom]:
    """The atoms whose powers make up the form's magnitude, with their signs laid bare."""
    for factors, _ in form if len(form) <= 1 else [algebra.bracketed(form, may_negate=True)]:
        for atom, _ in factors:
            if atom.name == "abs" or (atom.name == GROUP and len(atom.arguments[0]) == 1):
                yield from _bases(atom.arguments[0])
            else:
                yield atom


def power_form(parts: list[Sum], sample: Sample) -> Sum | None:
    """The best product of powers, with an exponent for every factor of every part."""
    atoms = list(dict.fromkeys(atom for part in parts for atom in _bases(part)))
    columns = [sample.atom_values(atom) for atom in atoms]
    size = np.abs(sample.working_y)
    usable = np.all([size > 0, *(column != 0 for column in columns)], axis=0)
    if usable.sum() < 2:
        return None
    weights = np.sqrt(sample.working_weights) * np.minimum(1, size / np.quantile(size[usable], 0.8))
    logs = [np.log(np.abs(column[usable])) for column in columns]
    solution = _regress(logs, np.log(size[usable]), weights[usable])
    if solution is None or not np.isfinite(solution).all():
        return None
    exponents = solution[1:]
    is_odd = _sign_carriers(columns, exponents, sample.working_y, weights)
    factors = zip(atoms, exponents, columns, is_odd, strict=True)
    form = multiply(*(_signed_power(*factor) for factor in factors if factor[1]))
    ratios = (sample.working_y / sample.values(form))[usable & (weights >= np.median(weights))]
    return multiply(fitted(np.median(ratios)), form) if len(ratios) else None


def headed_form(candidate: Candidate, sample: Sample, positive: Sequence[bool]) -> Sum | None:
    """The candidate with its head solved, or None if it is not finite."""
    core = read(candidate.core, positive)
    terms = [read(term, positive) for term in candidate.terms]
    if candidate.head == "power":
        return power_form([*terms, core], sample)
    return linear_form([core, *terms], sample)


def literal_forms(candidate: Candidate, sample: Sample, positive: Sequence[bool]) -> Iterator[Sum]:
    """The core as it was written, with as much of an additive head as can be put round it."""
    core = read(candidate.core, positive, literal=True)
    if (line := linear_form([core], sample)) is not None:
        offset, scaled = algebra.split_offset(line)
        yield from (line, scaled, add(core, algebra.constant(offset)))
    yield core
