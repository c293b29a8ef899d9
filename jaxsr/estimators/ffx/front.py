"""From FFX's models to a front of formulas, with an exact law in its clean form."""

import math
from collections.abc import Sequence

import numpy as np

from jaxsr.estimators.ffx.library import Library
from jaxsr.expressions import nodes
from jaxsr.expressions.expression import Expression, column_ranges
from jaxsr.expressions.front import Entry, Front
from jaxsr.expressions.nodes import Node, Number
from jaxsr.expressions.polish import Candidate, Polisher
from jaxsr.expressions.polish.model import Model as Fit
from jaxsr.ffx.bases import is_denominator
from jaxsr.ffx.extraction import Judged
from jaxsr.ffx.models import Model
from jaxsr.trees.operators import resolve_operators

# A short model that leaves less than this share of the variance may be exact, but for rounding.
_NEARLY_EXACT = 1e-7
_MOST_POLISHED_BASES = 12
_SNAPPING_WORK = 100_000


class _TermPolisher(Polisher):
    """Prunes and snaps, but never regroups: a sum of bases stays one."""

    def _refine(self, model: Fit, effort: float) -> Node | None:
        return self._keep(self._simplifier(effort * _SNAPPING_WORK).prune(model))


def write_front(
    judged: Sequence[Judged],
    library: Library,
    X: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray | None,
    names: Sequence[str],
    max_size: int | None,
    is_refitted: bool,
    polish: bool,
) -> tuple[Front, bool]:
    """The front, with each loss measured on all rows, and whether its choice is an exact law."""
    columns, ranges, limit = list(np.asfortranarray(X).T), column_ranges(X), max_size or 10**6

    def entry(node: Node) -> Entry:
        errors = y - nodes.evaluate(node, columns, np)
        loss = np.average(errors * errors, weights=weights) if np.isfinite(errors).all() else np.nan
        return Entry(Expression(node, names, ranges), float(loss))

    mean = y[0] if y.min() == y.max() else np.average(y, weights=weights)
    scored = [(judged[0].score, 1, entry(Number(float(mean))))]
    for model, score in judged[1:]:
        node = library.formula(model)
        size, numbers = nodes.size(node), (n for n in nodes.walk(node) if isinstance(n, Number))
        if size <= limit and library.writer.permits(node):
            if all(math.isfinite(n.value) for n in numbers) and (e := entry(node)).loss >= 0:
                scored.append((score, size, e))
    scored.sort(key=lambda item: item[1])
    _, size, best = min(scored, key=lambda item: item[0])

    is_exact = bool(y.min() == y.max())
    model = min(judged, key=lambda item: item.score).model
    if polish and is_refitted and 0 < len(model.bases) <= _MOST_POLISHED_BASES:
        if model.error(library.rows) < _NEARLY_EXACT * judged[0].model.error(library.rows):
            operators = resolve_operators(library.writer.allowed)
            polisher = _TermPolisher(X, y, weights, names, operators, limit)
            polisher.add(_candidate(model, library))
            if is_exact := polisher.exact:
                best = entry(polisher.front().best.root)
                scored = [item for item in scored if item[1] < best.size]
                scored.append((-math.inf, best.size, best))
    entries = [item[2] for item in scored]
    if is_refitted:
        entries = _staircase(entries, best)
    return Front(entries, next(k for k, e in enumerate(entries) if e is best)), is_exact


def _staircase(entries: Sequence[Entry], chosen: Entry) -> list[Entry]:
    """The chosen entry, and those around it that have a lower loss than every smaller one."""
    kept: list[Entry] = []
    for entry in sorted(entries, key=lambda entry: (entry.size, entry.loss)):
        is_in_line = (entry.size - chosen.size) * (entry.loss - chosen.loss) < 0
        if entry is chosen or (is_in_line and (not kept or entry.loss < kept[-1].loss)):
            kept.append(entry)
    return kept


def _candidate(model: Model, library: Library) -> Candidate:
    if any(map(is_denominator, model.bases)):
        return Candidate(library.formula(model), "additive")
    return Candidate(Number(1.0), "additive", tuple(map(library.basis, model.bases)))
