"""The normals of a point cloud, by local linear regression."""

import numpy as np
from jaxtyping import Float
from scipy.spatial import KDTree


def local_normals(
    points: Float[np.ndarray, "rows columns"],
    sample: Float[np.ndarray, "sample columns"],
    neighbors: int,
) -> Float[np.ndarray, "sample columns"]:
    """At each point of `sample`, a unit normal of the plane nearest to its nearest `points`.

    The regression is orthogonal, since no column is a target. It takes at least one point more
    than there are columns.
    """
    count = min(max(neighbors, points.shape[1] + 1), len(points))
    unit = np.abs(points).max() or 1.0  # Squared distances must not overflow.
    patches = points[KDTree(points / unit).query(sample / unit, count)[1]] / unit
    return np.linalg.svd(patches - patches.mean(1, keepdims=True), full_matrices=False)[2][:, -1]
