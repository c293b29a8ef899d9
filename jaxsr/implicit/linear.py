"""Fits the coefficients of sets of terms on the rows themselves, unswayed by outliers."""

from typing import NamedTuple

import numpy as np

from jaxsr.implicit.cloud import Cloud
from jaxsr.implicit.score import Jet, distances, length, linearity, misfit
from jaxsr.implicit.supports import eigenpairs

_REWEIGHTINGS = 3


class LinearFits(NamedTuple):
    coefficients: np.ndarray  # (sets, terms)
    levels: np.ndarray  # (sets,) The sum's value on the first group.
    scores: np.ndarray  # (sets,) Infinite where the distance cannot be trusted.


def gram_matrices(
    cloud: Cloud, values: np.ndarray, along: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The covariance within groups, and the Gram matrix of the gradients `along` the cloud."""
    root = np.sqrt(weights)
    centred = (values - cloud.means(values, weights)) * root
    if along.ndim == 3:  # In a whole dictionary, few terms have a slope along any one column.
        gram = np.zeros((len(along), len(along)))
        for slopes in along.swapaxes(0, 1):
            used = np.flatnonzero(slopes.any(1))
            part = slopes[used] * root
            gram[np.ix_(used, used)] += part @ part.T
        return centred @ centred.T, gram
    flat = (along * root[..., None, :]).reshape(*along.shape[:-2], -1)
    return centred @ centred.mT, flat @ flat.mT


def fit_sets(cloud: Cloud, terms: Jet, along: np.ndarray, index: np.ndarray) -> LinearFits:
    """`index` is (sets, terms). Steep rows, and rows far from the last fit, are weighted down."""
    values, along = terms.values[index], along[index]
    weights = np.full((len(index), 1, cloud.rows), 1 / cloud.rows)
    for turn in range(_REWEIGHTINGS + 1):
        A, B = gram_matrices(cloud, values, along, weights)
        size = np.sqrt(np.maximum(np.einsum("sii->si", B), 1e-6))
        outer = size[:, :, None] * size[:, None, :]
        coefficients = eigenpairs(A / outer, B / outer)[1][..., 0] / size
        total = coefficients[:, None] @ values
        levels = cloud.means(total, weights)
        if turn < _REWEIGHTINGS:
            steepness = length(np.einsum("sk,skjr->sjr", coefficients, along))[:, None] ** 2
            steepness += 0.1 * np.median(steepness, -1, keepdims=True) + 1e-30
            squares = (total - levels) ** 2 / steepness
            spread = 25 * np.median(squares, -1, keepdims=True) + 1e-20
            weights = 1 / (steepness * (1 + squares / spread) ** 2)
            weights /= weights.sum(-1, keepdims=True)
    jet = Jet(
        (total - levels)[:, 0],
        np.einsum("sk,skjr->sjr", coefficients, terms.gradient[index]),
        np.einsum("sk,skr->sr", coefficients, terms.secant[index]),
        np.einsum("sk,skr->sr", np.abs(coefficients), np.abs(values)),
    )
    overall = misfit(distances(cloud, jet), index.shape[1], len(cloud.starts) - 1).overall
    return LinearFits(coefficients, levels[:, 0, 0], overall / linearity(cloud, jet))
