"""Polish within a template. A form is then one atom, whose arguments are the holes' parts."""

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import combinations

import numpy as np

from jaxsr.expressions import nodes
from jaxsr.expressions.blueprint import Blueprint
from jaxsr.expressions.expression import Expression
from jaxsr.expressions.losses import RowLoss
from jaxsr.expressions.nodes import Node, Number
from jaxsr.expressions.polish import algebra, criterion
from jaxsr.expressions.polish.algebra import TEMPLATE, Atom, Sum, Term
from jaxsr.expressions.polish.archive import Record
from jaxsr.expressions.polish.constants import Constant
from jaxsr.expressions.polish.limits import Limits
from jaxsr.expressions.polish.model import Fitter, Model
from jaxsr.expressions.polish.polisher import Parts, Polisher
from jaxsr.expressions.polish.sample import Sample
from jaxsr.expressions.polish.simplifier import untied
from jaxsr.expressions.polish.stand_ins import StandIns
from jaxsr.expressions.polish.targets import Target
from jaxsr.expressions.polish.traversal import read
from jaxsr.expressions.polish.writing import Writer
from jaxsr.trees.operators import Operator


class _Writer(Writer):
    def __init__(self, allowed: Iterable[str], blueprint: Blueprint) -> None:
        super().__init__(allowed)
        self._blueprint = blueprint

    def atom(self, atom: Atom) -> Node:
        if atom.name == TEMPLATE:
            return self._blueprint.fill([self.write(part) for part in atom.arguments])
        return super().atom(atom)


class _Fitter(Fitter):
    """Refuses any move that changes more than the parts."""

    def fit_under(self, form: Sum, sample: Sample, target: Target, iterations: int) -> Model | None:
        if len(form) != 1 or [atom.name for atom, _ in form[0].factors] != [TEMPLATE]:
            return None
        return super().fit_under(algebra.lone(form[0].factors[0][0]), sample, target, iterations)

    def is_writable(self, form: Sum, node: Node) -> bool:
        return all(self.writer.permits(self.writer.write(part)) for part in _parts_of(form))


def _parts_of(form: Sum) -> tuple[Sum, ...]:
    return form[0].factors[0][0].arguments


class TemplatePolisher(Polisher):
    """Its samples have a further column for each argument of each hole, which guides pruning."""

    def __init__(
        self,
        X: np.ndarray,
        weights: np.ndarray | None,
        names: Sequence[str],
        operators: tuple[Operator, ...],
        loss: RowLoss,
        limits: Limits,
        blueprint: Blueprint,
    ) -> None:
        self.blueprint = blueprint
        super().__init__(X, loss.y, weights, names, operators, limits, loss)

    def _make_fitter(self, allowed: Iterable[str], limits: Limits) -> Fitter:
        return _Fitter(_Writer(allowed, self.blueprint), limits)

    def _constant_model(self) -> Model:
        """The template with a constant in each hole."""
        table, holes = self._table, self.blueprint.holes
        for sample in {id(s): s for s in (table.small, table.large)}.values():
            _, uses = self.blueprint.run(sample.columns, lambda _, given: [*given, np.ones(1)][0])
            own = [[use.arguments for use in uses if use.hole == k] for k in range(len(holes))]
            sample.columns += [np.nan_to_num(column) for calls in own for column in calls[0]]
            sample.fill_template = partial(self._values, sample)
        for hole, calls in zip(holes, own, strict=True):
            lowest = np.min(calls, axis=(0, 2)) if hole.arguments else ()
            table.positive += [bool(low >= 0) and self.blueprint.is_static(hole) for low in lowest]
        self.stand_ins = StandIns(self.blueprint, table.large)
        plain = self.stand_ins.from_scratch()
        starts = [[c[0] for c in plain.coefficients]] if plain else []
        starts += np.random.default_rng(0).lognormal(0, 1, (16, len(holes))).tolist()
        forms = (self._form([Number(float(value)) for value in start]) for start in starts)
        model = next(filter(None, (self._fitter.fit(form, table.large) for form in forms)), None)
        if plain is None or model is None:
            raise ValueError(
                "The template is not finite on every row for any simple unknowns, or it has as "
                "many unknowns as there are rows."
            )
        self.plain = plain
        return model

    def _values(self, sample: Sample, atom: Atom) -> np.ndarray:
        values = nodes.evaluate(self._fitter.writer.atom(atom), sample.columns, np)
        return np.broadcast_to(values, sample.rows)

    def _form(self, parts: Sequence[Node], literal: bool = False) -> Sum:
        return algebra.apply(TEMPLATE, *(read(p, self._table.positive, literal) for p in parts))

    def _parts(self, record: Record) -> Parts:
        return tuple(map(self._fitter.writer.write, _parts_of(record.model.form)))

    def chosen_parts(self) -> dict[str, Expression]:
        with np.errstate(all="ignore"):
            records, chosen = self._archive.front()
        parts = self._parts(records[chosen])
        return {h.name: h.alone(part) for h, part in zip(self.blueprint.holes, parts, strict=True)}

    def offer(self, parts: Sequence[Node]) -> None:
        """Polish the template with these parts, each free to change its scale and offset."""
        with np.errstate(all="ignore"):
            loose = algebra.apply(TEMPLATE, *map(_loosened, _parts_of(self._form(parts))))
            small = self._table.small
            if model := self._fitter.fit(untied(loose, small), small, 20):
                self._refiner.refine(self._upright(model), 1.0)

    def _upright(self, model: Model) -> Model:
        """The model without a pair of minus signs that cancel, as in `(-f)*(-g)`."""
        parts = _parts_of(model.form)
        for pair in combinations(range(len(parts)), 2):
            turned = (algebra.negate(part) if k in pair else part for k, part in enumerate(parts))
            form = algebra.apply(TEMPLATE, *turned)
            if np.allclose(model.sample.values(form), model.solution.values, rtol=1e-12, atol=0):
                if criterion.length(form) < criterion.length(model.form):
                    return self._fitter.fit(form, model.sample, 0) or model
        return model


def _loosened(part: Sum) -> Sum:
    terms = tuple(Term(factors, Constant(c.value, True)) for factors, c in part)
    return algebra.add(terms, algebra.fitted(1e-12))
