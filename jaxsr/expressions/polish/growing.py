"""Moves that add a small part to a model: a term, a factor, a shift or a free exponent.

To first order each changes the values by one function of the columns times something that the model
already has. So a few matrix products price thousands of them on all the rows, without a fit.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import combinations
from typing import NamedTuple

import numpy as np

from jaxsr.expressions import nodes
from jaxsr.expressions.polish import algebra
from jaxsr.expressions.polish.algebra import GROUP, Atom, Sum, add, apply, fitted, multiply, power
from jaxsr.expressions.polish.constants import HALF, MINUS_ONE, ONE, TWO, Constant
from jaxsr.expressions.polish.model import Fitter, Model
from jaxsr.expressions.polish.sample import Sample
from jaxsr.expressions.polish.sensitivity import Proposal, Site, proposal, refit_directions, sites
from jaxsr.expressions.polish.traversal import columns, factors_of, without

_MOST_COLUMNS, _MOST_PAIRED_COLUMNS, _MOST_SUMMED_COLUMNS, _MOST_MOVES = 24, 12, 6, 10
_NODES_OF_A_MOVE = 3  # Besides those of the function that it brings.


class _Function(NamedTuple):
    form: Sum
    values: np.ndarray
    size: int
    base: Sum | None = None  # If it is a logarithm, of what.


class _Carrier(NamedTuple):
    """`grow(function, amount)` gives forms whose residuals fall by `amount*values*function`."""

    values: np.ndarray
    grow: Callable[[_Function, float], Iterator[Sum]]
    size: int = 0
    takes_powers: bool = False


class Grower:
    def __init__(self, fitter: Fitter, sample: Sample, variables: list[Sum]) -> None:
        self._fitter, self._sample, self._variables = fitter, sample, variables
        self._known: dict[Sum, list[_Function]] = {}
        self._one = _Function(algebra.constant(ONE), np.ones(sample.rows), -1)

    def proposals(self, model: Model, quantities: list[Sum]) -> list[Proposal]:
        """`quantities` are further variables, made of several columns."""
        residual, places = model.solution.residual, sites(model, self._fitter)
        basis = np.linalg.qr(refit_directions(model))[0].T
        residual = residual - (basis @ residual) @ basis
        variables = quantities + self._likeliest_variables(model, residual)
        self._known = {x: self._known[x] for x in variables if x in self._known}
        functions = [self._one, *(f for x in variables for f in self._functions_of(x))]
        functions += self._logarithms(model, places)
        carriers = list(self._carriers(places, variables[:_MOST_PAIRED_COLUMNS]))
        self._fitter.charge(len(carriers) * (20 + len(functions) / 4), self._sample.rows)

        table, tests = np.array([f.values for f in functions]), np.vstack([residual, basis])
        products = np.array([table @ (tests * carrier.values).T for carrier in carriers])
        norms = np.array([carrier.values**2 for carrier in carriers]) @ (table**2).T
        novel = norms - (products[..., 1:] ** 2).sum(-1)
        amounts = np.nan_to_num(np.where(novel > 1e-9 * norms, products[..., 0] / novel, 0.0))
        gains = np.nan_to_num(amounts * products[..., 0])
        sizes = _NODES_OF_A_MOVE + np.array(
            [
                [f.size - 1 if c.takes_powers and f.base else c.size + f.size for f in functions]
                for c in carriers
            ]
        )
        squares, found = float(residual @ residual), []
        left = np.maximum(squares - gains, 1e-6 * squares)
        for flat in np.argsort(np.log(left / squares) / sizes, axis=None)[:_MOST_MOVES].tolist():
            c, f = divmod(flat, len(functions))
            grown = carriers[c].grow(functions[f], float(amounts[c, f]))
            for form in grown if gains[c, f] > 0 else ():
                self._fitter.charge(250)
                found.append(proposal(model, form, left[c, f]))
        return found

    def _likeliest_variables(self, model: Model, residual: np.ndarray) -> list[Sum]:
        """Those in the model, then the others by how much a line in them would explain."""
        used = {atom.column for atom in columns(model.form)}
        centred = (values - values.mean() for values in self._sample.columns)
        strength = [abs(x @ residual) / (np.linalg.norm(x) + 1e-300) for x in centred]
        self._fitter.charge(10 * len(strength), self._sample.rows)
        order = sorted(range(len(self._variables)), key=lambda k: (k not in used, -strength[k]))
        return [self._variables[k] for k in order[:_MOST_COLUMNS]]

    def _function(self, form: Sum, base: Sum | None = None) -> list[_Function]:
        values, node = self._sample.values(form), self._fitter.writer.write(form)
        is_usable = np.isfinite(values * values).all() and values.min() < values.max()
        if not (is_usable and self._fitter.writer.permits(node)):
            return []
        return [_Function(form, values, nodes.size(node), base)]

    def _functions_of(self, x: Sum) -> list[_Function]:
        if x not in self._known:
            values = self._sample.values(x)
            knots, forms = np.quantile(values, [0.2, 0.5, 0.8]), [x]
            if len(np.unique(values[:256])) > 2:
                rate = 1 / values.std()
                forms += [power(x, exponent) for exponent in (TWO, HALF, MINUS_ONE)]
                forms += [apply("exp", multiply(fitted(k * rate), x)) for k in (-4, -1, 1)]
                forms += [apply("sin", x), apply("cos", x)] if 0.1 < rate < 10 else []
                steep = multiply(fitted(2 * rate), x)
                forms += [apply("tanh", add(steep, fitted(-2 * rate * knot))) for knot in knots]
            self._known[x] = [function for form in forms for function in self._function(form)]
            self._known[x] += self._function(apply("log", x), x)
            self._fitter.charge(600, self._sample.rows)
        return self._known[x]

    def _logarithms(self, model: Model, places: list[Site]) -> list[_Function]:
        """Of the model's own sums and functions, and of sums of two of its columns."""
        factors = (atom for site in places for atom, *_ in factors_of(site.part) if atom.arguments)
        bases = [places[0].part] * (len(places[0].part) > 1)
        bases += [algebra.content(atom) for atom in factors if atom.name != "exp"]
        if len(used := columns(model.form)) <= _MOST_SUMMED_COLUMNS:
            for p in (ONE, TWO):
                bases += [
                    add(*pair) for pair in combinations((algebra.lone(x, p) for x in used), 2)
                ]
        self._fitter.charge(60 * len(bases), self._sample.rows)
        return [
            f for base in dict.fromkeys(bases) for f in self._function(apply("log", base), base)
        ]

    def _carriers(self, places: list[Site], variables: list[Sum]) -> Iterator[_Carrier]:
        values = self._sample.values
        for part, put, total, leverage in places:
            yield _Carrier(leverage, partial(_with_term, put, part, algebra.constant(ONE)))
            if len(part) > 1:
                yield _Carrier(leverage * total, partial(_with_factor, put, (), part), 0, True)
            for index, term in enumerate(part):
                if term.factors:
                    grow = partial(_with_factor, put, without(part, index), (term,))
                    yield _Carrier(leverage * values((term,)), grow, 0, True)
            for atom, exponent, rest, others in factors_of(part):
                if atom.name != GROUP and (exponent != ONE or rest[0].factors):
                    slope = exponent.value * self._sample.atom_values(atom) ** (exponent.value - 1)
                    grow = partial(_with_shift, put, others, rest, atom, exponent)
                    yield _Carrier(leverage * values(rest) * slope, grow)
        part, put, _, leverage = places[0]
        for x in variables:
            yield _Carrier(leverage * values(x), partial(_with_term, put, part, x), 2)


def _with_term(
    put: Callable[[Sum], Sum], part: Sum, factor: Sum, function: _Function, amount: float
) -> Iterator[Sum]:
    yield put(add(part, multiply(fitted(amount), factor, function.form)))


def _with_factor(
    put: Callable[[Sum], Sum], others: Sum, term: Sum, function: _Function, amount: float
) -> Iterator[Sum]:
    """All are `term * (1 + amount*function)` at first, and may part ways in the fit."""
    if function.base:
        growth = power(function.base, Constant(amount, True))
    else:
        growth = apply("exp", multiply(fitted(amount), function.form))
    factors = [multiply(fitted(1 + 1e-9), growth)]  # That frees an exact coefficient.
    if function.size > 0:
        above = add(function.form, fitted(1 / amount))
        below = power(add(function.form, fitted(-1 / amount)), MINUS_ONE)
        factors += [multiply(fitted(amount), above), multiply(fitted(-1 / amount), below)]
    for factor in factors:
        yield put(add(others, multiply(term, factor)))


def _with_shift(
    put: Callable[[Sum], Sum],
    others: Sum,
    rest: Sum,
    atom: Atom,
    exponent: Constant,
    function: _Function,
    amount: float,
) -> Iterator[Sum]:
    base = add(algebra.lone(atom), multiply(fitted(amount), function.form))
    yield put(add(others, multiply(rest, power(base, exponent))))
