"""When to print an equation in brackets. A polynomial's shortest form is seldom its plainest."""

from collections import Counter
from collections.abc import Iterator
from itertools import starmap

from jaxsr.expressions.polish import algebra, criterion
from jaxsr.expressions.polish.algebra import GROUP, VARIABLE, Sum
from jaxsr.expressions.polish.constants import ONE, Constant, closed_form, is_integer, is_unit
from jaxsr.expressions.polish.model import Fitter, Model
from jaxsr.expressions.polish.rewriting import expanded, shorter_forms
from jaxsr.expressions.polish.traversal import columns, parameters, without

_LEAST_SAVING = 0.1


def degree(form: Sum, function: float = 0.9) -> float:
    """A function, or a power that is not whole, counts for `function`."""

    def of(atom: algebra.Atom, power: Constant) -> float:
        if not is_integer(power) or (atom.arguments and atom.name != GROUP):
            return function * max(int(abs(power.value)), 1)
        return abs(power.value) * (degree(atom.arguments[0], function) if atom.arguments else 1)

    return max((sum(starmap(of, term.factors)) for term in form), default=0)


def is_plain(form: Sum) -> bool:
    """Whether it is a polynomial in columns, shifted columns, and functions with no constants."""
    return all(
        is_integer(power)
        and power.value > 0
        and all(degree(inner) == 1 and not _has_slopes(inner) for inner in atom.arguments)
        and (atom.name == GROUP or not any(map(parameters, atom.arguments)))
        for term in form
        for atom, power in term.factors
    )


def solved_for(form: Sum) -> list[algebra.Term]:
    """The terms that are a column which appears nowhere else."""
    uses = Counter(atom for term in form for atom in columns((term,)))
    return [t for t in form if len(t.factors) == 1 and uses[t.factors[0][0]] == 1 == degree((t,))]


def _has_slopes(form: Sum) -> bool:
    return any(term.factors and not is_unit(term.coefficient) for term in form)


def multiplied_out(form: Sum) -> Sum:
    """A polynomial without its brackets, unless they are powers of sums that cost no constants."""
    flat = expanded(form)
    if not _is_polynomial(flat) or _is_polynomial(form):
        return form
    is_central = all(not t.factors or _is_power_of_sum(t) or _is_polynomial((t,)) for t in form)
    return form if is_central and len(parameters(flat)) >= len(parameters(form)) else flat


def compact_forms(model: Model, fitter: Fitter) -> Iterator[Sum]:
    """Equal forms of a multiplied-out polynomial that show its factors, or powers of sums."""
    form = model.form
    if len(form) < 4 or not _is_polynomial(form):
        return
    if degree(form) > 2 and all(is_integer(t.coefficient) for t in form) and not solved_for(form):
        yield from _factored(form)
    for other in shorter_forms(form, 0, fitter, 3) if not solved_for(form) else ():
        if criterion.length(other) < (1 - _LEAST_SAVING) * criterion.length(form) and all(
            _is_polynomial((term,)) or _is_power_of_sum(term) for term in other
        ):
            yield other


def without_a_factor(form: Sum) -> Iterator[Sum]:
    """Parts of an equation that is a product: some factor may hold none of the points."""
    if len(form) == 1 and len(factors := form[0].factors) > 1:
        yield from (algebra.product(ONE, without(factors, k)) for k in range(len(factors)))


def _is_polynomial(form: Sum) -> bool:
    return is_plain(form) and all(a.name == VARIABLE for term in form for a, _ in term.factors)


def _is_power_of_sum(term: algebra.Term) -> bool:
    (atom, power), *others = term.factors
    is_power = not others and atom.name == GROUP and power.value > 1
    return is_power and _is_polynomial(atom.arguments[0]) and not _has_slopes(atom.arguments[0])


def _factored(form: Sum) -> Iterator[Sum]:
    import sympy

    atoms = columns(form)
    powers = [tuple(int(dict(t.factors).get(a, (0,))[0]) for a in atoms) for t in form]
    terms = {power: int(term.coefficient.value) for power, term in zip(powers, form, strict=True)}
    factors = sympy.Poly(terms, *sympy.symbols(f"x:{len(atoms)}")).factor_list()[1]

    def monomial(power: tuple[int, ...], coefficient: int) -> Sum:
        raised = zip(atoms, map(Constant, map(float, power)), strict=True)
        return algebra.product(Constant(float(coefficient), not closed_form(coefficient)), raised)

    if len(factors) > 1:
        yield algebra.multiply(*(algebra.add(*starmap(monomial, f.terms())) for f, _ in factors))
