"""Makes a fit depend on neither the order of the rows nor on whether copies come as weights."""

import numpy as np

from jaxsr.estimators.validation import TrainingTable

_MOST_CELLS = 500_000  # Sorting a larger table would take a noticeable share of the fit.


def merged(table: TrainingTable) -> TrainingTable:
    """The rows sorted, and equal ones as one row with their total weight.

    Copies are no evidence. But if some inputs recur with different targets, the table holds
    repeated trials, of which the equal ones count as much as the others, and none are merged.
    """
    X, Y, weights, sigma, names = table
    if X.size + Y.size > _MOST_CELLS:
        return table
    rows = np.column_stack([X, Y] if sigma is None else [X, Y, sigma])
    order = np.lexsort(rows.T[::-1])
    differs = np.diff(rows[order], axis=0) != 0
    is_new = differs[:, : X.shape[1]].any(1)
    if (differs.any(1) & ~is_new).any() or not is_new.any():
        is_new[:] = True
    firsts = np.flatnonzero([True, *is_new])
    totals = np.add.reduceat(np.ones(len(X)) if weights is None else weights[order], firsts)
    kept, is_even = order[firsts], totals.min() == totals.max()
    sigma = None if sigma is None else sigma[kept]
    return TrainingTable(X[kept], Y[kept], None if is_even else totals, sigma, names)
