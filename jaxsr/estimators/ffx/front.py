"""From FFX's models to a front of formulas, with an exact law in its clean form."""

import math
from collections.abc import Sequence

import numpy as np

from jaxsr.estimators.ffx.library import Library
from jaxsr.estimators.job import Job
from jaxsr.expressions import nodes
from jaxsr.expressions.expression import Expression, column_ranges
from jaxsr.expressions.front import Entry, Front
from jaxsr.expressions.nodes import Node, Number
from jaxsr.expressions.polish import Candidate, Polisher
from jaxsr.expressions.polish.limits import Limits
from jaxsr.expressions.staircase import through
from jaxsr.ffx.bases import is_denominator
from jaxsr.ffx.extraction import Judged
from jaxsr.ffx.models import Model
from jaxsr.trees.operators import resolve_operators

# A short model that leaves less than this share of the variance may be exact, but for rounding.
_NEARLY_EXACT = 1e-7
_MOST_POLISHED_BASES = 12


def write_front(
    judged: Sequence[Judged], library: Library, job: Job, *, polish: bool
) -> tuple[Front, bool]:
    """The front, with each loss measured on all rows, and whether its choice is an exact law."""
    X, y, weights, names, limit = job.X, job.y, job.weights, job.names, job.max_size
    columns, ranges = list(np.asfortranarray(X).T), column_ranges(X)

    def entry(node: Node) -> Entry:
        errors = y - nodes.evaluate(node, columns, np)
        loss = np.average(errors * errors, weights=weights) if np.isfinite(errors).all() else np.nan
        return Entry(Expression(node, names, ranges), float(loss))

    mean = y[0] if y.min() == y.max() else np.average(y, weights=weights)
    scored = [(judged[0].score, entry(Number(float(mean))))]
    for model, score in judged[1:]:
        node = library.formula(model)
        is_finite = all(math.isfinite(n.value) for n in nodes.walk(node) if isinstance(n, Number))
        if is_finite and nodes.size(node) <= limit and library.writer.permits(node):
            if (written := entry(node)).loss >= 0:
                scored.append((score, written))
    scored.sort(key=lambda item: item[1].size)
    entries, best = [item[1] for item in scored], min(scored, key=lambda item: item[0])[1]

    if polish and (law := _exact_law(judged, library, job)):
        best = entry(law)
        return Front(*through(best, (e for e in entries if e.size < best.size))), True
    # Shrunken models are listed as validation ranked them.
    steps = through(best, entries) if library.options.refit else (entries, entries.index(best))
    return Front(*steps), bool(y.min() == y.max())


def _exact_law(judged: Sequence[Judged], library: Library, job: Job) -> Node | None:
    """The chosen model without its vanishing terms, and snapped, if it fits to rounding."""
    model, rows = min(judged, key=lambda item: item.score).model, library.rows
    is_short = 0 < len(model.bases) <= _MOST_POLISHED_BASES
    if not is_short or not model.error(rows) < _NEARLY_EXACT * judged[0].model.error(rows):
        return None
    operators = resolve_operators(library.writer.allowed)
    polisher = Polisher(job.X, job.y, job.weights, job.names, operators, Limits(job.max_size))
    polisher.add_as_written(_candidate(model, library))
    return polisher.front().best.root if polisher.exact else None


def _candidate(model: Model, library: Library) -> Candidate:
    if any(map(is_denominator, model.bases)):
        return Candidate(library.formula(model), "additive")
    return Candidate(Number(1.0), "additive", tuple(map(library.basis, model.bases)))
