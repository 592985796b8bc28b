"""Points in known clusters."""

import numpy as np


def scattered_clusters(samples, dimensions, count, seed=0):
    random = np.random.default_rng(seed)
    labels = random.integers(count, size=samples)
    shapes = np.eye(dimensions) + random.normal(
        0, 0.4 / dimensions**0.5, (count, dimensions, dimensions)
    )
    points = random.normal(size=(samples, dimensions))
    for label, (shape, centre) in enumerate(
        zip(shapes, random.normal(0, 3, (count, dimensions)), strict=True)
    ):
        points[labels == label] = points[labels == label] @ shape + centre
    return points


def four_overlapping_clusters(seed):
    random = np.random.default_rng(seed)
    return random.normal(size=(5000, 2)) + 3 * random.integers(2, size=(5000, 2))
