"""Puts known formulas in the search's hall, as parents and mates."""

from collections.abc import Iterable, Sequence
from typing import Any

import jax
import numpy as np

from jaxsr.estimators.host.terminals import Terminals
from jaxsr.expressions import nodes
from jaxsr.expressions.nodes import TWO, Apply, Node, Variable
from jaxsr.expressions.polish import algebra
from jaxsr.expressions.polish.traversal import read
from jaxsr.expressions.polish.writing import Writer
from jaxsr.search.settings import Settings
from jaxsr.search.terms import PLAIN
from jaxsr.trees.tensors import from_postfix

Token = str | int | float


def plant(formulas: Iterable[Node], terminals: Terminals, settings: Settings, empty: Any) -> Any:
    """The `Hall` of NumPy arrays, with those of the formulas that the search can hold."""
    hall, pool, operators = jax.tree.map(np.array, empty), terminals.pool, settings.engine.operators
    writer = Writer(operator.name for operator in operators)
    columns = list(np.asarray(pool.X, float))
    y, weight = np.asarray(pool.y_offset, float), np.asarray(pool.weight, float) ** 2
    for formula in formulas:
        core = _without_head(terminals.in_pool_units(formula), writer, len(columns))
        tokens = _tokens(core, writer.allowed)
        constants = sum(isinstance(token, float) for token in tokens)
        is_known = all(token in writer.allowed for token in tokens if isinstance(token, str))
        if len(tokens) > settings.max_size or constants > settings.constants or not is_known:
            continue
        values = np.broadcast_to(nodes.evaluate(core, columns, np), y.shape)
        spread = np.cov(values, y, aweights=weight)
        # A little above the share of the variance left, so that the tree's refit displaces it.
        score = np.log(abs(1 - spread[0, 1] ** 2 / (spread[0, 0] * spread[1, 1])) + 1e-9) + 0.1
        if score < hall.score[place := (PLAIN, len(tokens) - 1)]:
            tree = jax.device_get(from_postfix([tokens], operators, settings.nodes))
            for field, entry in zip((*hall.trees, hall.score), (*tree, [score]), strict=True):
                field[place] = entry[0]
    return hall


def _without_head(formula: Node, writer: Writer, width: int) -> Node:
    terms = algebra.split_offset(read(formula, [False] * width))[1]
    return writer.write(algebra.divide(terms, terms[0].coefficient) if terms else ())


def _tokens(node: Node, allowed: frozenset[str]) -> Sequence[Token]:
    if isinstance(node, Variable):
        return [node.column]
    if not (isinstance(node, Apply) and nodes.used_columns(node)):
        return [float(nodes.evaluate(node, [], np))]
    first = _tokens(node.arguments[0], allowed)
    if node.name == "neg":
        return [-1.0, *first, "mul"]
    if node.name == "pow" and node.arguments[1] == TWO:
        return [*first, "square"] if "square" in allowed else [*first, *first, "mul"]
    return [*first, *(t for a in node.arguments[1:] for t in _tokens(a, allowed)), node.name]
