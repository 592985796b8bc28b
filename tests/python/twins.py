"""Slow, obvious float64 detectors, written from the equations with NumPy alone."""

import itertools
from pathlib import Path

import numpy as np
from scipy.special import logsumexp, softmax

CALIBRATION = Path(__file__).parents[2] / "src/detect/calibration_weights.inc"


def labels(size):
    return (np.arange(size)[:, None] >> np.arange(size.bit_length() - 1)[::-1]) & 1


def bit_llrs(log_weight):
    """From log-weights [..., 2^q] to LLRs [..., q]."""
    ones = labels(log_weight.shape[-1]).T == 1
    sides = [
        logsumexp(log_weight[..., one], -1) - logsumexp(log_weight[..., ~one], -1) for one in ones
    ]
    return np.stack(sides, axis=-1)


def log_prior(prior_llr, size):
    return 0 if prior_llr is None else prior_llr @ labels(size).T


def moments(points, log_weight):
    weight = softmax(log_weight, axis=-1)
    mean = weight @ points
    return mean, np.sum(weight * abs(points - mean[..., None]) ** 2, axis=-1)


def likelihood(points, mean, precision):
    return -precision[..., None] * abs(points - mean[..., None]) ** 2


def cavities(y, h, noise, site_mean, site_precision):
    adjoint = h.conj().swapaxes(-1, -2)
    covariance = np.linalg.inv(
        adjoint @ h / noise + site_precision[..., None] * np.eye(h.shape[-1])
    )
    shift = adjoint @ y[..., None] / noise + (site_precision * site_mean)[..., None]
    variance = np.einsum("...ii->...i", covariance).real
    precision = 1 / variance - site_precision
    return (
        (covariance @ shift)[..., 0] / variance - site_precision * site_mean
    ) / precision, precision


def linear(y, h, noise, points, prior_llr=None, zero_forcing=False):
    prior = np.zeros((len(y), h.shape[-1], len(points))) + log_prior(prior_llr, len(points))
    mean, variance = moments(points, prior)
    cavity = cavities(y, h, noise, mean, (not zero_forcing) / variance)
    return bit_llrs(prior + likelihood(points, *cavity))


def maximum_likelihood(y, h, noise, alphabets):
    """Posterior log-weights of each stream's points."""
    choices = np.array(list(itertools.product(*(range(len(each)) for each in alphabets))))
    x = np.stack([each[choices[:, k]] for k, each in enumerate(alphabets)])
    score = -np.sum(abs(y[..., None] - h @ x) ** 2, axis=-2) / noise
    return [
        np.stack([logsumexp(score[:, choices[:, k] == j], -1) for j in range(len(each))], -1)
        for k, each in enumerate(alphabets)
    ]


class Ep:
    """Annealed EP. On a square QAM the unknowns are the real parts, then the imaginary ones."""

    def __init__(self, y, h, noise, points, prior_llr=None, iterations=7):
        self.antennas, self.streams = h.shape[-2:]
        self.split = len(np.unique(points.real.round(9))) ** 2 == len(points)
        on_a_line = not points.imag.any()
        if self.split:
            h = np.block([[h.real, -h.imag], [h.imag, h.real]])
            bits = labels(len(points))
            points = points.real[~bits[:, 1::2].any(axis=1)]
            prior_llr = None if prior_llr is None else self.by_unknown(prior_llr)
        elif on_a_line:
            h, points = np.concatenate([h.real, h.imag], axis=-2), points.real
        real = self.split or on_a_line
        y = np.concatenate([y.real, y.imag], axis=-1) if real else y
        self.points = points
        self.prior = np.zeros((len(y), h.shape[-1], len(points))) + log_prior(
            prior_llr, len(points)
        )
        self.complex_unknowns = h.shape[-1] / (2 if real else 1)
        self._spread = 2 if real else 1  # exp(-p x^2) has variance 1/(2p) on the real line
        self._iterate(y, h, noise, iterations)

    def by_unknown(self, bits):
        return np.concatenate([bits[..., 0::2], bits[..., 1::2]], axis=-2) if self.split else bits

    def by_stream(self, bits):
        if not self.split:
            return bits
        return np.stack(np.split(bits, 2, axis=-2), axis=-1).reshape(len(bits), self.streams, -1)

    def log_weight(self, share):
        return self.prior + likelihood(self.points, self.mean, share * self.precision)

    def _tilted(self, share):
        mean, variance = moments(self.points, self.log_weight(share))
        return mean, self._spread * variance

    def _iterate(self, y, h, noise, iterations):
        mean, variance = moments(self.points, self.prior)
        self.mean, self.precision = cavities(y, h, noise, mean, 1 / (self._spread * variance))
        first_precision = self.precision
        spacing = min(abs(a - b) ** 2 for a, b in itertools.combinations(self.points, 2))
        for sharpness in np.geomspace(0.53, 1.5, iterations - 1):
            mean, variance = self._tilted(sharpness)
            removed = np.minimum(0.75 * variance * self.precision, 0.975)
            site_mean = (mean - removed * self.mean) / (1 - removed)
            site_precision = 1 / (variance / (1 - removed) + 1e-4 * spacing)
            self.mean, self.precision = cavities(y, h, noise, site_mean, site_precision)
        self._examine(y, h, noise, first_precision, spacing)

    def _examine(self, y, h, noise, first_precision, spacing):
        mean, variance = self._tilted(1)
        gain = np.maximum(self.precision / first_precision, 1)
        self.gains = np.stack([np.log(gain), 1 - 1 / gain], axis=-1)
        residual = y - (h @ mean[..., None])[..., 0]
        log_misfit = np.log(np.sum(abs(residual) ** 2, axis=-1) / (noise * self.antennas))
        separation = np.mean(first_precision * spacing, axis=-1)
        features = np.broadcast_arrays(
            np.log(min(self.complex_unknowns, 64)) / 2,
            np.clip(np.log(self.complex_unknowns / self.antennas), -1.5, 2),
            self._spread * np.log2(len(self.points)) / 6,
            2 - self._spread,
            np.mean(moments(self.points, self.prior)[1], axis=-1) / np.var(self.points),
            np.sqrt(np.minimum(np.mean(variance * self.precision, axis=-1), 4)),
            np.sqrt(np.mean(self.gains[..., 0], axis=-1)),
            np.clip(np.log(separation), -6, 4) / 3,
            np.clip(log_misfit, -6, 8) / 3,
            np.clip(log_misfit * self.antennas**0.5, -4, 8) / 3,
            1,
        )
        self.features = np.stack(features, axis=-1)

    def llr(self):
        weights = np.loadtxt(CALIBRATION, delimiter=",", comments="//", usecols=range(13))
        discounts = np.maximum(self.features @ weights[:, :-2].T, 0) @ weights[:, -2:]
        log_share = np.clip(-np.sum(self.gains * discounts[:, None], axis=-1), -14, 1)
        return self.by_stream(bit_llrs(self.log_weight(np.exp(log_share))))


def amp(y, h, noise, points, iterations=16, damping=0.1):
    power = abs(h) ** 2
    mean, variance = np.zeros(h[:, 0].shape, complex), np.ones(h[:, 0].shape)
    scaled = np.zeros_like(y)
    for _ in range(iterations):
        spread = np.einsum("bmk,bk->bm", power, variance)
        residual = y - np.einsum("bmk,bk->bm", h, mean) + spread * scaled
        weight = 1 / (noise + spread)
        trust = np.minimum(1 / np.mean(abs(residual) ** 2 * weight, axis=-1, keepdims=True), 1)
        scaled = residual * weight * trust
        precision = np.einsum("bmk,bm->bk", power, weight * trust)
        centre = mean + np.einsum("bmk,bm->bk", h.conj(), scaled) / precision
        log_weight = likelihood(points, centre, precision)
        new_mean, new_variance = moments(points, log_weight)
        mean = damping * mean + (1 - damping) * new_mean
        variance = damping * variance + (1 - damping) * new_variance
    return bit_llrs(log_weight)
