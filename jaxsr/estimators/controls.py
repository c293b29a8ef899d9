"""From the estimator's parameters for what the user knows, to checked controls for a table."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxsr.checks import require_flag
from jaxsr.expressions import nodes
from jaxsr.expressions.blueprint import NO_PART, Blueprint
from jaxsr.expressions.constraints import Constraints
from jaxsr.expressions.expression import Expression
from jaxsr.expressions.groups import reduction
from jaxsr.expressions.losses import check_loss
from jaxsr.expressions.nodes import Node, Number, Variable
from jaxsr.expressions.parsing import parse_template
from jaxsr.expressions.polish.limits import Limits
from jaxsr.expressions.polish.polisher import Parts
from jaxsr.expressions.polish.writing import Writer
from jaxsr.expressions.units import Units
from jaxsr.fitting.descent import checked_descent
from jaxsr.hints import refuse_unknown
from jaxsr.trees.operators import Operator, resolve_operators

if TYPE_CHECKING:
    from jaxsr.estimators.regressor import SymbolicRegressor

MOST_GUESSES = 200
_STARTS = 6  # Of a guess with unknown constants.


def make_limits(
    max_size: int, constraints: Constraints | None, units: Units | None, names: Sequence[str]
) -> Limits:
    required = constraints.required if constraints else ()
    refuse_unknown(required, names, "required column")
    dimensions = units.dimensions(names) if units else None
    if dimensions and dimensions.is_strict and not reduction(dimensions).scales:
        raise ValueError(
            "No product of the columns has the unit of y, so a formula needs a constant with "
            "units. Check the units, or leave dimensionless_constants off."
        )
    return Limits(max_size, constraints, frozenset(map(names.index, required)), dimensions)


def check_controls(model: "SymbolicRegressor") -> None:
    """All that can be checked without the table."""
    operators = resolve_operators(model.operators)
    for name, kind in (("constraints", Constraints), ("units", Units), ("template", str)):
        if not isinstance(value := getattr(model, name), kind | None):
            wanted = "text" if kind is str else f"a jaxsr.{kind.__name__}"
            raise ValueError(f"{name} must be {wanted}, not {value!r}.")
    for name in ("loss", "optimizer"):
        if isinstance(value := getattr(model, name), str) and value.startswith("<"):
            raise ValueError(
                f"A model file cannot hold the {name} {value}. "
                f"To fit again, give it back with set_params({name}=...)."
            )
    require_flag("warm_start", model.warm_start)
    if model.constraints:
        model.constraints.check(operators, model.max_size)
    if model.optimizer is not None:
        checked_descent(model.optimizer)
    check_loss(model.loss)
    _check_guesses(model.guesses, has_template=model.template is not None)


def _check_guesses(guesses: Any, has_template: bool) -> None:
    if guesses is None:
        return
    example = "[{'f': 'sin(x0)'}], a formula for any of the template's unknowns"
    kinds = Mapping if has_template else (str, Expression)
    if not isinstance(guesses, list | tuple) or not all(isinstance(g, kinds) for g in guesses):
        example = example if has_template else "['a*exp(-b*x0)']"
        raise ValueError(f"guesses must be a list such as {example}; not {guesses!r}.")
    if len(guesses) > MOST_GUESSES:
        raise ValueError(f"There are {len(guesses):,} guesses; the limit is {MOST_GUESSES}.")


class GuessReader:
    """Reads guesses as formulas over a table's columns, or as the parts of a template."""

    def __init__(
        self,
        names: Sequence[str],
        operators: Sequence[Operator],
        max_size: int,
        template: Blueprint | None,
    ) -> None:
        self._names, self._operators, self._max_size = names, operators, max_size
        self._template = template

    def read(self, guesses: Iterable[Any]) -> tuple[Parts, ...]:
        """Each guess, once for each start of its unknown constants. Raises if one is unusable."""
        if self._template is None:
            return tuple((node,) for guess in guesses for node in self._starts(guess, self._names))
        holes, read = self._template.holes, []
        for guess in guesses:
            refuse_unknown(guess, [hole.name for hole in holes], "part of the template")
            read.append(
                tuple(
                    hole.placed(next(self._starts(guess[hole.name], hole.arguments)))
                    if hole.name in guess
                    else NO_PART
                    for hole in holes
                )
            )
        return tuple(read)

    def carried_over(self, model: "SymbolicRegressor") -> tuple[Parts, ...]:
        """The formulas of an earlier fit. Polish drops or mends those that today's limits bar."""
        if self._template is None:
            column = {name: Variable(k) for k, name in enumerate(self._names)}
            moved = dict(enumerate(column[name] for name in model.best_.names))
            formulas = [model.best_, *(entry.expression for entry in model.front_)]
            return tuple((nodes.substitute(formula.root, moved),) for formula in formulas)
        parts = model.parts_
        return (
            tuple(
                hole.placed(parts[hole.name].root)
                if hole.name in parts and parts[hole.name].names == hole.arguments
                else NO_PART
                for hole in self._template.holes
            ),
        )

    def _starts(self, guess: Any, names: Sequence[str]) -> Iterator[Node]:
        text = str(guess)
        try:
            root, constants, _ = parse_template(text, names, self._operators)
        except ValueError as error:
            raise ValueError(f"In the guess {text[:200]!r}: {error}") from None
        if constants and names and not any(k < len(names) for k in nodes.used_columns(root)):
            refuse_unknown(constants, names, "column in a guess")
        if not Writer(operator.name for operator in self._operators).permits(root):
            raise ValueError(
                f"The guess {text[:200]!r} needs an operator that is not in operators."
            )
        if (size := nodes.size(root)) > self._max_size:
            raise ValueError(f"The guess {text[:200]!r} has size {size}, which exceeds max_size.")
        generator = np.random.default_rng(0)
        for start in range(_STARTS if constants else 1):
            values = generator.lognormal(0, 0.01 + 0.5 * start, len(constants)).tolist()
            yield nodes.substitute(root, dict(enumerate(map(Number, values), len(names))))
