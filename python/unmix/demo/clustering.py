"""Clusters of unknown number."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

CLUSTERS = 7


def draw_points() -> NDArray[Any]:
    """Stretched Gaussians of unequal sizes, round a circle."""
    random = np.random.default_rng(0)
    centres = 9 * np.exp(2j * np.pi * np.arange(CLUSTERS) / CLUSTERS)
    shapes = np.eye(2) + random.uniform(-0.5, 0.5, (CLUSTERS, 2, 2))
    sizes = random.integers(200, 1500, CLUSTERS)
    return np.concatenate(
        [
            random.normal(size=(size, 2)) @ shape + [centre.real, centre.imag]
            for size, shape, centre in zip(sizes, shapes, centres, strict=True)
        ]
    )
