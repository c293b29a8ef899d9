"""Feynman's laws as an experimenter meets them: in SI units, over decades, among other columns.

They are derived from the files that `srbench` reads. Physical constants take their SI values and
are folded into the formula's decimals; the other variables get ranges from `magnitudes`.
"""

import math
import zlib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import sympy
from scipy import constants
from sympy.core.parameters import distribute

from jaxsr.experiments.magnitudes import Balance
from jaxsr.experiments.problems import Input, Problem
from jaxsr.experiments.srbench import Quantity, load_feynman, load_feynman_quantities
from jaxsr.expressions.parsing import parse

_CONSTANTS = {
    "c": constants.c,
    "h": constants.h,
    "hbar": constants.hbar,
    "kb": constants.k,
    "epsilon": 8.8541878128e-12,  # SciPy's measured values change between its releases.
    "G": 6.6743e-11,
    "g": constants.g,
}
_FINE_STRUCTURE = 7.2973525693e-3

# A typical length, time, mass, temperature and voltage, whose products give other quantities'.
_ATOMIC = (1e-10, 1e-14, 1e-28, 300.0, 0.1)
_LABORATORY = (0.1, 0.1, 0.01, 300.0, 1e3)
_ASTRONOMICAL = (1e11, 1e7, 1e30, 300.0, 1e3)
_TYPICAL = {"Magnetic field": 1.0, "Magnetic moment": 1e-23, "volume": 1e-3}
_COUNTS = ("n", "Z_1", "Z_2")
_RELUCTANT = ("Dimensionless", "Temperature")  # Others move first when terms are balanced.


def load_feynman_si(folder: Path) -> list[Problem]:
    """Every law of feynman.csv. The second, the fourth and so on are held out."""
    quantities = load_feynman_quantities(folder)
    laws = load_feynman(folder) + load_feynman(folder, in_srbench=False)
    with distribute(False):  # Or a coefficient would be repeated on each term of a sum.
        return [
            replace(_in_si(law, quantities[law.name]), held_out=place % 2 == 1)
            for place, law in enumerate(laws)
        ]


def _in_si(law: Problem, quantities: Mapping[str, Quantity]) -> Problem:
    symbols = {name: sympy.Symbol(name, positive=True) for name in law.names}
    form = law.truth.sympy().xreplace({sympy.Symbol(name): s for name, s in symbols.items()})
    known = {name: _CONSTANTS[name] for name in law.names if name in _CONSTANTS}
    if "alpha" in symbols and "c" in known and {"h", "hbar"} & set(known):
        known["alpha"] = _FINE_STRUCTURE
    values = {symbols[name]: sympy.Float(value) for name, value in known.items()}

    in_waves = {s.name for wave in form.atoms(sympy.sin, sympy.cos) for s in wave.free_symbols}
    variables = [v for v in law.inputs if v.name not in known]
    bounded = {
        v.name: natural
        for v in variables
        if (natural := _natural_range(v, quantities[v.name], v.name in in_waves, "c" in known))
    }
    free = [v.name for v in variables if v.name not in bounded]
    balance = Balance(
        form,
        example={v.name: (v.low + v.high) / 2 for v in law.inputs},
        typical={name: _typical(name, quantities[name], known) for name in free}
        | {name: math.sqrt(v.low * v.high) for name, v in bounded.items()}
        | known,
    )
    centres = balance.centres({n: 0.2 if quantities[n].kind in _RELUCTANT else 1.0 for n in free})
    inputs = [*bounded.values(), *(_two_decades(name, centres[name]) for name in free)]
    texts = [_folded(form, values)] + ([] if known else [law.formula])
    return Problem(
        f"{law.name}_si",
        min(texts, key=lambda text: parse(text, law.names).size),
        _among_irrelevant(inputs, np.random.default_rng(zlib.crc32(law.name.encode()))),
        domain=tuple(_folded(condition, values) for condition in balance.conditions),
    )


def _folded(form: sympy.Expr, values: Mapping[sympy.Symbol, sympy.Float]) -> str:
    """The text, with one decimal for all the physical constants and numbers of each product."""

    def fold(product: sympy.Expr) -> sympy.Expr:
        number, rest = product.as_independent(*product.free_symbols - set(values), as_Add=False)
        return _times(number.xreplace(values).evalf(), rest) if number.free_symbols else product

    return str(form.replace(lambda part: part.is_Mul, fold).xreplace(values)).replace("Abs", "abs")


def _times(number: sympy.Float, product: sympy.Expr) -> sympy.Expr:
    """The number goes into a sum if that saves a decimal."""
    for total in (factor for factor in sympy.Mul.make_args(product) if factor.is_Add):
        parts = [(number * term).as_coeff_Mul() for term in total.args]
        inside = sympy.Add(*(rest if math.isclose(c, 1) else c * rest for c, rest in parts))
        if inside.count(sympy.Float) <= total.count(sympy.Float):
            return product / total * inside
    return number * product


def _natural_range(variable: Input, quantity: Quantity, in_wave: bool, has_c: bool) -> Input | None:
    """The range of a variable that physics bounds."""
    if quantity.kind == "Velocity" and has_c:
        return Input(variable.name, 2.7e6, 2.7e8, log=True)
    if quantity.kind != "Dimensionless":
        return None
    if variable.name == "gamma":  # The ratio of heat capacities.
        return Input(variable.name, 1.1, 1.7)
    if in_wave:  # A number of slits, or an angle.
        return variable if variable.name in _COUNTS else Input(variable.name, 0.1, math.pi)
    return None


def _typical(name: str, quantity: Quantity, known: Mapping[str, float]) -> float:
    if name in _COUNTS:
        return 10.0
    is_atomic = {"c", "h", "hbar", "kb"} & set(known)
    scales = _ASTRONOMICAL if "G" in known else _ATOMIC if is_atomic else _LABORATORY
    return _TYPICAL.get(quantity.kind, math.prod(map(pow, scales, quantity.powers)))


def _two_decades(name: str, centre: float) -> Input:
    digits, exponent = f"{centre:.1e}".split("e")
    low, high = (float(f"{digits}e{int(exponent) + step}") for step in (-1, 1))
    return Input(name, low, high, log=True)


def _among_irrelevant(inputs: list[Input], rng: np.random.Generator) -> tuple[Input, ...]:
    """One to three more columns, each within a decade of a real one, and all in a random order."""
    spare = [
        _two_decades(f"spare{number}", inputs[like].high / 10 ** rng.uniform(0, 2))
        for number, like in enumerate(rng.integers(len(inputs), size=rng.integers(1, 4)))
    ]
    columns = inputs + spare
    return tuple(columns[place] for place in rng.permutation(len(columns)))
