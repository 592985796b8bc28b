"""Refit src/detect/calibration_weights.inc. Run it after any change to EP's iteration:

PYTHONPATH=tests/python OPENBLAS_NUM_THREADS=1 .venv/bin/python scripts/fit_ep_calibration.py
"""

from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

import unmix
from links import Link, draw_link
from twins import CALIBRATION, Ep, labels

CASES = 2400
HIDDEN_UNITS = 24
LOG_SHARES = np.linspace(-14, 1, 21)
MODULATIONS = "bpsk qpsk qpsk 8psk 16psk 16qam 16qam 64qam 64qam 256qam 1024qam".split()  # noqa: SIM905


class Case(NamedTuple):
    features: np.ndarray  # [problems, features]
    gains: np.ndarray  # [problems, unknowns, 2]
    losses: np.ndarray  # [problems, unknowns, LOG_SHARES], weighted cross-entropy


def random_link(random: np.random.Generator) -> Link:
    """A link of any shape, at an SNR where it makes errors."""
    streams = int(random.choice([2, 2, 2, 3, 4, 4, 6, 8, 8, 12, 16, 24, 32, 48, 64]))
    load = random.choice([0.25, 0.5, 0.8, 1, 1, 1, 1, 1.15, 1.4, 2, 2, 4])
    channel = (max(1, round(streams / load)), streams)
    if random.random() < 0.1:
        channel, streams = str(random.choice(["umi_16x4", "umi_32x8", "cdlb_4x4"])), 6
    modulation = str(random.choice(MODULATIONS))
    wanted_rate = 10 ** random.uniform(-2.3, -0.1)
    low, high = -5, random.uniform(10, 70) if load > 1 else 60
    for _ in range(7):
        snr_db = (low + high) / 2
        rate = draw_link(channel, modulation, snr_db, 40 + 800 // streams).error_rate(threads=1)
        low, high = (snr_db, high) if rate > wanted_rate else (low, snr_db)
    seed = random.integers(2**32)
    return draw_link(channel, modulation, snr_db, 20 + 1200 // streams, seed, complex)


def make_case(seed: int) -> Case:
    random = np.random.default_rng(seed)
    link = random_link(random)
    prior = None
    if random.random() < 0.2:
        strength = random.uniform(0.1, 4)
        prior = random.normal(strength * (2.0 * link.bits - 1), np.sqrt(2 * strength))
    ep = Ep(link.y, link.h, link.noise, unmix.constellation(link.modulation).points, prior)
    agrees = ep.by_unknown(link.bits)[..., None] == labels(len(ep.points)).T
    losses = []
    for log_share in LOG_SHARES:
        weights = softmax(ep.log_weight(np.exp(log_share)), axis=-1)
        losses.append(-np.log2(np.einsum("buqp,bup->buq", agrees, weights) + 1e-300).mean(axis=-1))
    table = np.stack(losses, axis=-1)
    # Links with few errors count for more than their loss, since decoders work there.
    weight = 1 / (table[..., 0].size * np.sqrt(table.mean(axis=(0, 1)).min() + 0.05))
    return Case(ep.features, ep.gains.astype(np.float32), (weight * table).astype(np.float32))


def fit(cases: list[Case]) -> np.ndarray:
    features = np.concatenate([case.features for case in cases]).astype(np.float32)
    gains = np.concatenate([case.gains.reshape(-1, 2) for case in cases])
    losses = np.concatenate([case.losses.reshape(-1, len(LOG_SHARES)) for case in cases])
    unknowns = np.concatenate([np.full(len(case.gains), case.gains.shape[1]) for case in cases])
    starts = np.cumsum(unknowns) - unknowns
    rows = np.arange(len(losses)) * len(LOG_SHARES)
    step = float(LOG_SHARES[1] - LOG_SHARES[0])

    def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
        weights = flat.reshape(HIDDEN_UNITS, -1).astype(np.float32)
        hidden = np.maximum(features @ weights[:, :-2].T, 0)
        discounts = np.repeat(hidden @ weights[:, -2:], unknowns, axis=0)
        position = (-np.einsum("ij,ij->i", gains, discounts) - float(LOG_SHARES[0])) / step
        nearest = np.clip(np.rint(position), 1, len(LOG_SHARES) - 2)
        below, at, above = (losses.take(rows + nearest.astype(int) + k) for k in (-1, 0, 1))
        # A quadratic B-spline through the table; past its ends, a penalty leads back.
        offset = np.clip(position - nearest, -1, 1)
        beyond = (position - nearest - offset) * 1e-5
        slope, bend = (above - below) / 2, above + below - 2 * at
        loss = np.sum(
            at + offset * slope + (offset**2 / 2 + 1 / 8) * bend + 5e4 * beyond**2, dtype=float
        )
        d_position = np.where(beyond == 0, slope + offset * bend, beyond)
        d_discounts = np.add.reduceat(gains * (d_position / -step)[:, None], starts)
        d_hidden = (d_discounts @ weights[:, -2:].T) * (hidden > 0)
        gradient = np.hstack([d_hidden.T @ features, hidden.T @ d_discounts]).ravel()
        decay = 0.01
        return loss + decay * flat @ flat / 2, gradient + decay * flat

    start = np.random.default_rng(0).normal(0, 0.4, (HIDDEN_UNITS, features.shape[1] + 2))
    start[:, -2:] = 0.05
    best = minimize(objective, start.ravel(), jac=True, method="L-BFGS-B", options={"maxiter": 500})
    return best.x.reshape(HIDDEN_UNITS, -1)


def save(weights: np.ndarray) -> None:
    header = (
        "Written by scripts/fit_ep_calibration.py. A row is a hidden unit: inputs, then outputs."
    )
    np.savetxt(CALIBRATION, weights, fmt="%7.3f,", delimiter="", header=header, comments="// ")


if __name__ == "__main__":
    with ProcessPoolExecutor() as pool:
        save(fit(list(pool.map(make_case, range(CASES), chunksize=8))))
