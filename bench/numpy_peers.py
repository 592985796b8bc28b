"""Batched NumPy versions, in the inputs' precision, of methods that no other package has.

The message-passing ones assume a tenth of x is N(0, 1).
"""

import numpy as np

import unmix


def detect_by_amp(y: np.ndarray, h: np.ndarray, noise: float) -> np.ndarray:
    points = unmix.constellation("16qam").points.astype(h.dtype)
    power, adjoint = abs(h) ** 2, h.conj().swapaxes(1, 2)
    mean, variance, scaled = np.zeros_like(adjoint[..., :1]), np.ones_like(power[:, 0, :, None]), 0
    for _ in range(16):
        spread = power @ variance
        weight = 1 / (noise + spread)
        scaled = (y[..., None] - h @ mean + spread * scaled) * weight
        precision = power.swapaxes(1, 2) @ weight
        score = -precision * abs(mean + adjoint @ scaled / precision - points) ** 2
        share = np.exp(score - score.max(-1, keepdims=True))
        share /= share.sum(-1, keepdims=True)
        mean = share @ points[:, None]
        variance = share @ abs(points[:, None]) ** 2 - abs(mean) ** 2
    return mean


def _posterior(r: np.ndarray, variance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    half = 1 if np.iscomplexobj(r) else 0.5
    kept, energy = 1 / (1 + variance), abs(r) ** 2
    share = 1 / (1 + 9 * (1 + 1 / variance) ** half * np.exp(energy * (-half * kept / variance)))
    return share * kept * r, share * kept * (variance + (1 - share) * kept * energy)


def amp(y: np.ndarray, a: np.ndarray, noise: float, steps: int) -> np.ndarray:
    x, z, conjugate = 0, y, a.conj()
    for _ in range(steps):
        variance = np.mean(abs(z) ** 2, axis=1, keepdims=True)
        x, spread = _posterior(x + z @ conjugate, variance)
        z = y - x @ a.T + z * (spread.sum(1, keepdims=True) / (len(a) * variance))
    return x


def vamp(y: np.ndarray, a: np.ndarray, noise: float, steps: int) -> np.ndarray:
    energies, left = np.linalg.eigh(a @ a.conj().T)
    rows, target = left.conj().T @ a, y @ left.conj()
    r2, v2, conjugate = np.zeros_like(a[:1]), 0.1, rows.conj()
    for _ in range(steps):
        weight = 1 / (energies * v2 + noise)
        gain = np.mean(weight * energies, axis=-1, keepdims=True) * len(a) / a.shape[1]
        r1, v1 = r2 + (weight * (target - r2 @ rows.T) / gain) @ conjugate, 1 / gain - v2
        x, spread = _posterior(r1, v1)
        slope = spread.mean(1, keepdims=True) / v1
        r2, v2 = (x - slope * r1) / (1 - slope), v1 * slope / (1 - slope)
    return x


def ep(y: np.ndarray, a: np.ndarray, noise: float, steps: int) -> np.ndarray:
    mean, variance = np.zeros_like(a[: len(y)]), np.full_like(a[: len(y)].real, 0.1)
    adjoint, floor = a.conj().T, noise * np.eye(len(a), dtype=a.dtype)
    for _ in range(steps):
        solved = np.linalg.inv((a * variance[:, None]) @ adjoint + floor) @ a
        gain = np.einsum("mn,bmn->bn", a.conj(), solved).real
        r = mean + np.einsum("bmn,bm->bn", solved.conj(), y - mean @ a.T) / gain
        cavity = np.maximum(1 / gain - variance, 1e-9)
        x, spread = _posterior(r, cavity)
        slope = np.clip(spread / cavity, 1e-6, 0.9)
        mean, variance = (x - slope * r) / (1 - slope), cavity * slope / (1 - slope)
    return x


def _shrinkage(y: np.ndarray, a: np.ndarray, lam: float):  # noqa: ANN202
    step = 1 / (1 + (a.shape[1] / len(a)) ** 0.5) ** 2
    back = step * a.conj()

    def shrink(x: np.ndarray) -> np.ndarray:
        r = x + (y - x @ a.T) @ back
        if np.iscomplexobj(r):
            return r * (1 - step * lam / np.maximum(abs(r), step * lam))
        return r - np.clip(r, -step * lam, step * lam)

    return shrink, np.zeros((len(y), a.shape[1]), a.dtype)


def ista(y: np.ndarray, a: np.ndarray, lam: float, steps: int) -> np.ndarray:
    shrink, x = _shrinkage(y, a, lam)
    for _ in range(steps):
        x = shrink(x)
    return x


def fista(y: np.ndarray, a: np.ndarray, lam: float, steps: int) -> np.ndarray:
    shrink, x = _shrinkage(y, a, lam)
    before = x
    for step in range(steps):
        before, x = x, shrink(x + step / (step + 3) * (x - before))
    return x


def twist(y: np.ndarray, a: np.ndarray, lam: float, steps: int) -> np.ndarray:
    shrink, x = _shrinkage(y, a, lam)
    before = x
    for _ in range(steps):
        before, x = x, -0.7 * before + 1.7 * shrink(x)
    return x


def complex_fastica(x: np.ndarray) -> np.ndarray:
    """Of Bingham and Hyvarinen (2000), with scikit-learn's stopping rule."""
    centred = (x - x.mean(axis=0)).T
    values, vectors = np.linalg.eigh(centred @ centred.conj().T / len(x))
    white = (vectors / values**0.5).conj().T @ centred
    w, adjoint = np.eye(len(white), dtype=x.dtype), white.conj().T
    for _ in range(200):
        sources = w @ white
        energy = abs(sources) ** 2
        score = 1 / (0.1 + energy)
        slope = np.mean(score - energy * score**2, axis=1, keepdims=True)
        left, _, right = np.linalg.svd((sources * score) @ adjoint / len(x) - slope * w)
        w, before = left @ right, w
        if np.max(1 - abs(np.sum(w * before.conj(), axis=1))) < 1e-4:
            break
    return w
