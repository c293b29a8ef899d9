"""What each column of the search's pool stands for, in the user's columns and units."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from jaxsr.estimators.host.views import View
from jaxsr.expressions.expression import column_ranges
from jaxsr.expressions.nodes import Node, Number, Variable, call, evaluate, substitute
from jaxsr.search.pool import (
    FEATURE_SLOTS,
    MOST_FEATURED,
    NO_COLUMN,
    Pool,
    Scaling,
    make_pool,
    pooled_rows,
    rescale,
    round_origins,
)


class Terminals:
    """Owns the pool. Its arrays are replaced, never changed, as steps may be reading them.

    `pooled_X` holds the pool's rows in the user's units, and is needed to add features. The pool's
    own columns are the table's, unless `columns` says what they are.
    """

    def __init__(
        self,
        pool: Pool,
        scaling: Scaling,
        pooled_X: np.ndarray | None = None,
        columns: Sequence[Node] = (),
        scale: Node | None = None,
    ) -> None:
        self.pool, self.scale = pool, scale  # The search's target is y over any `scale`.
        self._table = [] if pooled_X is None else list(pooled_X.T)
        self._scalings = list(zip(*scaling, strict=True))
        self._columns: dict[Node, int] = {}
        self._meanings: dict[int, Node] = {}
        self._free = iter(range(len(pool.X) - FEATURE_SLOTS, len(pool.X)))
        for column, (shift, decade) in enumerate(self._scalings):
            self._define(column, columns[column] if columns else Variable(column), shift, decade)

    @classmethod
    def of(cls, view: View, width: int) -> "Terminals":
        """With a pool as wide as that of a table of `width` columns."""
        columns, X = () if view.scale is None else view.features, view.X
        if columns:
            X = np.column_stack([evaluate(node, list(view.X.T), np) for node in columns])
        ranges = column_ranges(X) if columns else view.polisher.ranges
        origins = round_origins(*np.array(ranges).T)
        pool, scaling = make_pool(X - origins, view.y, view.weights, width)
        scaling = scaling._replace(shift=scaling.shift + origins)
        return cls(pool, scaling, view.X[pooled_rows(len(X))], columns, view.scale)

    def __getitem__(self, column: int) -> Node:
        return self._meanings[column]

    def in_pool_units(self, formula: Node) -> Node:
        """A formula over the table's columns, restated over the pool's."""
        restated: dict[int, Node] = {}
        for column, (shift, decade) in enumerate(self._scalings):
            node: Node = Variable(column)
            node = call("mul", Number(float(f"1e{decade}")), node) if decade else node
            restated[column] = call("add", node, Number(float(shift))) if shift else node
        return substitute(formula, restated)

    def recommend(self, features: Iterable[Node]) -> None:
        """Feature as many of these as there is room for."""
        table, featured = np.array(self.pool.X), list[int]()
        for feature in dict.fromkeys(features):
            if len(featured) == MOST_FEATURED:
                break
            if feature not in self._columns:
                with np.errstate(all="ignore"):
                    scaled, scaling = rescale(np, evaluate(feature, self._table, np)[None])
                if not np.isfinite(scaled).all() or (column := next(self._free, None)) is None:
                    continue
                table[column] = scaled[0]
                self._define(column, feature, scaling.shift[0], scaling.decade[0])
            featured.append(self._columns[feature])
        featured += [NO_COLUMN] * (MOST_FEATURED - len(featured))
        changes: dict[str, Any] = {"X": table, "featured": np.array(featured, np.int32)}
        self.pool = self.pool._replace(**changes)

    def _define(self, column: int, node: Node, shift: Any, decade: Any) -> None:
        self._columns[node] = column
        node = call("sub", node, Number(float(shift), exact=not shift % 1)) if shift else node
        self._meanings[column] = call("div", node, Number(float(f"1e{decade}"))) if decade else node
