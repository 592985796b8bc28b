"""Compressed-sensing problems, and measures of an answer."""

from dataclasses import dataclass

import numpy as np

import unmix
from links import complex_normal


def single(array):
    return array.astype(np.complex64 if np.iscomplexobj(array) else np.float32)


def nmse_db(estimate, truth):
    return 10 * np.log10(np.sum(abs(estimate - truth) ** 2) / np.sum(abs(truth) ** 2))


def median_nmse_db(estimate, truth):
    return np.median([nmse_db(*pair) for pair in zip(estimate, truth, strict=True)])


def draw_matrix(kind, rows, columns, random):
    gaussian = random.standard_normal((rows, columns)) / rows**0.5
    match kind:
        case "gaussian":
            return gaussian
        case "complex":
            return complex_normal(random, rows, columns) / rows**0.5
        case "fourier":
            return np.fft.fft(np.eye(columns), norm="ortho")[random.permutation(columns)[:rows]]
        case "binary":
            return (gaussian > 0).astype(float)
        case "uneven":
            return gaussian * np.geomspace(1, 10, columns)
    left, _, right = np.linalg.svd(gaussian, full_matrices=False)
    return left * np.geomspace(1, 1 / kind, len(right)) @ right


@dataclass
class Problem:
    y: np.ndarray
    a: np.ndarray
    x: np.ndarray
    noise: float

    def recover(self, **options):
        return unmix.recover(single(self.y), single(self.a), **options)

    def limit_db(self):
        """The error of the posterior mean when the support is known."""
        best = np.zeros_like(self.x)
        for y, x, estimate in zip(self.y, self.x, best, strict=True):
            used = self.a[:, x != 0]
            estimate[x != 0] = np.linalg.solve(
                used.conj().T @ used + self.noise * np.eye(used.shape[1]), used.conj().T @ y
            )
        return nmse_db(best, self.x)


def draw_problem(kind="gaussian", count=100, size=(250, 500), density=0.1, snr_db=40, seed=0):
    """``kind`` names a matrix, or is its condition number."""
    random = np.random.default_rng(seed)
    a = draw_matrix(kind, *size, random)

    def normal(*shape):
        return (
            complex_normal(random, *shape) if np.iscomplexobj(a) else random.standard_normal(shape)
        )

    x = normal(count, size[1]) * (random.random((count, size[1])) < density)
    noise = density * np.sum(abs(a) ** 2) / size[0] / 10 ** (snr_db / 10)
    return Problem(x @ a.T + noise**0.5 * normal(count, size[0]), a, x, noise)


def measure_digits(images, seed=0):
    """MNIST digits, by 392 Gaussian measurements with a noise variance of 4e-4."""
    x = images.reshape(-1, 784) / 255
    a = np.random.default_rng(0).standard_normal((392, 784)) / 392**0.5
    return Problem(
        x @ a.T + np.random.default_rng(seed + 1).normal(0, 0.02, (len(x), 392)), a, x, 4e-4
    )


def load_digits(real_data):
    with np.load(real_data / "sparse/mnist.npz") as stored:
        return np.random.default_rng(0).permutation(stored["images"])


def variable_density_mask(side, share=0.3):
    radius = np.hypot(*np.meshgrid(*[np.fft.fftfreq(side)] * 2))
    priority = np.random.default_rng(0).random((side, side)) * radius**1.5
    return priority <= np.quantile(priority, share)


def psnr_db(estimate, image):
    return -10 * np.log10(np.mean((abs(estimate) - image) ** 2))
