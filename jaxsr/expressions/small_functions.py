"""Tries every short function of one pure number that has no constant to fit.

Under heavy noise, the search's few rows cannot tell such a function from its look-alikes. Here all
the rows count, as means over bins.
"""

import itertools
from collections.abc import Sequence

import numpy as np

from jaxsr.expressions.nodes import Node, Number, call
from jaxsr.trees.operators import Operator

_LARGEST, _BINS, _KEPT = 5, 64, 12
_POWERS = (0, 1, -1, 2, -2)  # Of the number, as a further factor.
_NATS_PER_NODE = 1.5


def likeliest_functions(
    number: Node, u: np.ndarray, y: np.ndarray, weights: np.ndarray, operators: Sequence[Operator]
) -> list[Node]:
    """The functions of `number`, whose values are `u`, that y is most nearly a multiple of."""
    order = np.argsort(u)
    u, y, weights = u[order], y[order], weights[order]
    starts = np.unique(np.linspace(0, len(u), _BINS, endpoint=False).astype(int))
    mass = np.add.reduceat(weights, starts)
    at, means = (np.add.reduceat(weights * values, starts) / mass for values in (u, y))
    noise = np.mean(np.diff(y) ** 2 / (1 / weights[1:] + 1 / weights[:-1])) + 1e-300

    formulas, values, sizes = _all_functions(number, at, operators)
    ways, costs = list(itertools.product((1, -1), _POWERS)), []
    for exponent, power in ways:
        trial = (values if exponent == 1 else 1 / values) * at**power
        explained = (trial @ (mass * means)) ** 2 / (trial**2 @ mass)
        costs.append(_NATS_PER_NODE * (sizes + abs(power)) - 0.5 * explained / noise)
    ranked = np.argsort(np.nan_to_num(costs, nan=np.inf, neginf=np.inf), axis=None)[:_KEPT]
    return [
        call("mul", _raised(formulas[k], ways[way][0]), _raised(number, ways[way][1]))
        for way, k in zip(*np.divmod(ranked, len(formulas)), strict=True)
    ]


def _raised(node: Node, exponent: int) -> Node:
    return call("pow", node, Number(float(exponent), exact=True))


def _all_functions(
    number: Node, at: np.ndarray, operators: Sequence[Operator]
) -> tuple[list[Node], np.ndarray, np.ndarray]:
    """Their formulas, values and sizes; of those with equal values, only the shortest."""
    leaves = [number, _raised(number, -1), *(Number(k, exact=True) for k in (1.0, 2.0, 3.0))]
    formulas, values = {1: leaves}, {1: np.array(np.broadcast_arrays(at, 1 / at, 1.0, 2.0, 3.0))}
    seen = set(_signatures(values[1]))
    for size in range(2, _LARGEST + 1):
        formulas[size], rows = [], []
        for operator in operators:
            splits = [(k, size - 1 - k) for k in range(1, size - 1)]
            for split in splits if operator.arity == 2 else [(size - 1,)]:
                picks = np.indices([len(formulas[k]) for k in split]).reshape(len(split), -1)
                made = operator.apply(
                    np, *(values[k][p] for k, p in zip(split, picks, strict=True))
                )
                usable = np.isfinite(made).all(1) & (np.ptp(made, axis=1) > 1e-9 * abs(made[:, 0]))
                for row, key in zip(np.flatnonzero(usable), _signatures(made[usable]), strict=True):
                    if key not in seen:
                        seen.add(key)
                        parts = (formulas[k][p] for k, p in zip(split, picks[:, row], strict=True))
                        formulas[size].append(call(operator.name, *parts))
                        rows.append(made[row])
        values[size] = np.reshape(rows, (-1, len(at)))
    sizes = np.repeat(list(formulas), [len(group) for group in formulas.values()])
    return list(itertools.chain(*formulas.values())), np.vstack(list(values.values())), sizes


def _signatures(values: np.ndarray) -> list[float]:
    return (values @ np.sqrt(1.0 + np.arange(values.shape[1]))).astype(np.float32).tolist()
