"""Sparse problems whose matrices or signals are far from the textbook's, and plain peers."""

import numpy as np
import scipy.linalg
from sklearn.linear_model import OrthogonalMatchingPursuit

from links import complex_normal
from problems import Problem


def sparse(random, count, size, non_zeros):
    """Signals that each have exactly so many Gaussian entries."""
    return random.standard_normal((count, size)) * (
        random.random((count, size)).argsort() < non_zeros
    )


def measure(random, a, x, deviation):
    shape = (len(x), len(a))
    noise = complex_normal(random, *shape) if np.iscomplexobj(a) else random.standard_normal(shape)
    return Problem(x @ a.T + deviation * noise, a, x, deviation**2)


def steering(positions, frequencies):
    return np.exp(2j * np.pi * np.outer(positions, frequencies))


def one_large_entry(random, count):
    x = sparse(random, count, 200, 16)
    x[:, 11] = 1e4
    return measure(random, random.standard_normal((100, 200)), x, 0.05)


def a_hundred_decibels(random, count):
    x = np.sign(sparse(random, count, 200, 20)) * 10 ** random.uniform(0, 5, (count, 200))
    return measure(random, random.standard_normal((100, 200)), x, 0.3)


def a_near_copy(random, count):
    a, x = random.standard_normal((90, 180)), sparse(random, count, 180, 12)
    a[:, 50] = a[:, 3] + 0.15 * a[:, 50]
    x[:, [3, 50]] = 2, 0
    return measure(random, a, x, 0.05)


def unequal_blocks(random, count):
    a = scipy.linalg.block_diag(random.standard_normal((80, 80)), random.standard_normal((45, 110)))
    return measure(
        random, a, np.c_[sparse(random, count, 80, 8), sparse(random, count, 110, 8)], 0.03
    )


def correlated_neighbours(random, count):
    root = np.linalg.cholesky(scipy.linalg.toeplitz(0.85 ** np.arange(160)))
    return measure(
        random, random.standard_normal((80, 160)) @ root.T, sparse(random, count, 160, 7), 0.7
    )


def a_ricker_wavelet(random, count):
    squares = (np.arange(-20, 21) / 6) ** 2
    a = scipy.linalg.convolution_matrix((1 - 2 * squares) * np.exp(-squares), 150, "same")
    return measure(random, a, sparse(random, count, 150, 6), 0.1)


def twenty_measurements(random, count):
    return measure(random, random.standard_normal((20, 45)), sparse(random, count, 45, 3), 0.15)


def columns_in_other_units(random, count):
    units = 10 ** random.uniform(-1, 1, 160)
    return measure(
        random,
        random.standard_normal((80, 160)) * units,
        sparse(random, count, 160, 10) / units,
        0.05,
    )


KINDS = [
    one_large_entry,
    a_hundred_decibels,
    a_near_copy,
    unequal_blocks,
    correlated_neighbours,
    a_ricker_wavelet,
    twenty_measurements,
    columns_in_other_units,
]


def matching_pursuit(problem):
    """scikit-learn's, told the noise."""
    norms = np.linalg.norm(problem.a, axis=0)
    peer = OrthogonalMatchingPursuit(tol=1.1 * len(problem.a) * problem.noise, fit_intercept=False)
    return peer.fit(problem.a / norms, problem.y.T).coef_ / norms


def sparse_bayes(a, y, noise, steps=150):
    """M-SBL by MacKay's fixed point, told the noise. The rows of y share a support."""
    y = np.atleast_2d(y).T
    columns = np.arange(a.shape[1])
    variances = np.mean(abs(a.conj().T @ y) ** 2, axis=1) / np.linalg.norm(a, axis=0) ** 4
    for _ in range(steps):
        used = a[:, columns]
        weighted = (
            np.linalg.solve((used * variances) @ used.conj().T + noise * np.eye(len(a)), used)
            .conj()
            .T
        )
        quality, sparsity = weighted @ y, np.einsum("nm,mn->n", weighted, used).real
        x = np.zeros((a.shape[1], y.shape[1]), quality.dtype)
        x[columns] = variances[:, None] * quality
        fresh = variances * np.mean(abs(quality) ** 2, axis=1) / sparsity
        if np.sum(abs(fresh - variances)) < 1e-3 * variances.sum():
            break
        alive = fresh > 1e-7 * fresh.max()
        columns, variances = columns[alive], fresh[alive]
    return x.T
