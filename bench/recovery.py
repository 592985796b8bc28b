"""Recovery beside scikit-learn, celer, skglm, PyLops and SigPy. A unit of work is one signal."""

import functools
import warnings
from collections.abc import Callable, Iterator

import celer
import numpy as np
import PIL.Image
import pylops
import sigpy.mri
import skglm
from sklearn.linear_model import Lasso, orthogonal_mp_gram

import unmix
from harness import REAL_DATA, Native, Row, race
from problems import Problem, draw_problem, nmse_db, psnr_db, single, variable_density_mask


def matching_pursuit(y: np.ndarray, a: np.ndarray, noise: float) -> np.ndarray:
    """Told the noise, and sharing the Gram matrix over the batch."""
    energies = np.sum(y**2, axis=1)
    return orthogonal_mp_gram(
        a.T @ a, a.T @ y.T, tol=len(a) * noise, norms_squared=energies, copy_Gram=True
    ).T


def auto(native: Native) -> Iterator[Row]:
    for size, count, goal in (
        ((250, 500), 10_000, 40),
        ((37, 90), 10_000, 2),
        ((900, 2100), 500, 2),
    ):
        problem = draw_problem(size=size, count=count)
        y, a, few = single(problem.y), single(problem.a), count // 50
        ours = functools.partial(unmix.recover, y, a, threads=1)
        peer = functools.partial(matching_pursuit, y[:few], a, problem.noise)
        times = race(ours, peer, rounds=2)
        result = ours()
        errors = (
            np.median(
                [nmse_db(*pair) for pair in zip(x, problem.x[:few], strict=False) if pair[1].any()]
            )
            for x in (result.x, peer())
        )
        note = "median NMSE {:.1f} dB against {:.1f}".format(*errors)
        flops = 4 * a.size * result.iterations.mean()
        yield Row(
            f"recover auto, {count:,} of {size[0]}x{size[1]}",
            times[0] / count,
            "scikit-learn OMP",
            times[1] / few,
            goal,
            note,
            flops,
        )


def lasso(native: Native) -> Iterator[Row]:
    problem = draw_problem(count=1000)
    y, a, lam, few = single(problem.y), np.asfortranarray(single(problem.a)), 0.005, 20

    def objective(x: np.ndarray) -> float:
        return np.sum((problem.y[:few] - x[:few] @ problem.a.T) ** 2) / 2 + lam * np.abs(
            x[:few]
        ).sum(dtype=float)

    def fit(model: type, tol: float, **options: object) -> np.ndarray:
        estimator = model(alpha=lam / len(a), fit_intercept=False, tol=tol, **options)
        if model is Lasso:
            return estimator.fit(a, y[:few].T).coef_
        return np.array([estimator.fit(a, each).coef_ for each in y[:few]])

    ours = functools.partial(unmix.recover, y, a, method="fista", lam=lam, threads=1)
    reached = objective(ours().x)
    peers = {
        "scikit-learn Lasso": (
            functools.partial(fit, Lasso, max_iter=10**4, precompute=a.T @ a),
            10,
        ),
        "celer": (functools.partial(fit, celer.Lasso), 2),
        "skglm": (functools.partial(fit, skglm.Lasso), 2),
    }
    for name, (peer, goal) in peers.items():
        tol = next(
            (
                tol
                for tol in (1e-3, 1e-4, 1e-5, 1e-6)
                if objective(peer(tol)) < reached * (1 + 1e-5)
            ),
            1e-7,
        )
        times = race(ours, functools.partial(peer, tol), rounds=2)
        yield Row(
            "FISTA, 250x500",
            times[0] / len(y),
            name,
            times[1] / few,
            goal,
            f"its tol {tol:g} reaches our objective",
        )


def numpy_vamp(problem: Problem) -> Callable[[np.ndarray, int], np.ndarray]:
    """Bernoulli-Gaussian EM-VAMP in single precision, with the SVD prepared."""
    left, values, right = np.linalg.svd(single(problem.a), full_matrices=False)
    rows, energies, size = values[:, None] * right, values**2, right.shape[1]

    def solve(y: np.ndarray, iterations: int) -> np.ndarray:
        target, r2, v2 = y @ left, np.zeros(size, np.float32), y @ y / size
        density, slab, noise = 0.25, 4 * v2, v2 / 50
        for _ in range(iterations):
            residual = target - rows @ r2
            for _ in range(2):
                weight = 1 / (energies * v2 + noise)
                noise *= np.sum((weight * residual) ** 2) / weight.sum()
            gain = weight @ energies / size
            r1, v1 = r2 + (weight * residual) @ rows / gain, 1 / gain - v2
            kept = slab / (slab + v1)
            share = 1 / (
                1 + (1 / density - 1) * np.sqrt(1 + slab / v1) * np.exp(r1**2 * (-kept / (2 * v1)))
            )
            x, density = share * kept * r1, share.mean()
            second = kept * (x @ r1 / size + density * v1)
            slab, slope = second / density, (second - x @ x / size) / v1
            r2, v2 = (x - slope * r1) / (1 - slope), v1 * slope / (1 - slope)
        return x

    return solve


def one_signal(native: Native) -> Iterator[Row]:
    problem = draw_problem(count=1)
    y, operator = single(problem.y[0]), unmix.Operator(single(problem.a))
    ours = functools.partial(unmix.recover, y, operator, threads=1)
    peer = functools.partial(numpy_vamp(problem), y, ours().iterations)
    note = f"NMSE {nmse_db(ours().x, problem.x):.1f} dB against {nmse_db(peer(), problem.x):.1f}"
    times = race(ours, peer)
    yield Row(
        "recover, one signal a call, prepared", times[0], "EM-VAMP in NumPy", times[1], 3, note
    )


def image(native: Native) -> Iterator[Row]:
    if not REAL_DATA.is_dir():
        return
    truth = np.asarray(PIL.Image.open(REAL_DATA / "separation/camera.png")) / 255
    mask = variable_density_mask(512)
    spectrum = single(np.fft.fft2(truth, norm="ortho") * mask)
    centred = single(sigpy.fft(truth.astype(complex)) * np.fft.fftshift(mask))[None]
    basis = pylops.signalprocessing.DWT2D(mask.shape, wavelet="db4", level=5, dtype=np.complex64).H
    sampling = pylops.Restriction(mask.size, np.flatnonzero(mask), dtype=np.complex64)
    forward = (
        sampling
        @ pylops.signalprocessing.FFT2D(mask.shape, engine="scipy", dtype=np.complex64)
        @ basis
    )

    def with_pylops(lam: float, iterations: int) -> np.ndarray:
        found = pylops.optimization.sparsity.fista(
            forward, spectrum[mask], niter=iterations, eps=2 * lam, alpha=1, tol=0
        )
        return (basis @ found[0].ravel()).reshape(mask.shape)

    def with_sigpy(lam: float, iterations: int) -> np.ndarray:
        coils = np.ones_like(centred)
        return sigpy.mri.app.L1WaveletRecon(
            centred, coils, lam, wave_name="db4", max_iter=iterations, alpha=1, show_pbar=False
        ).run()

    def ours() -> np.ndarray:
        return unmix.recover(spectrum[mask], unmix.Fourier(mask), basis="db4", threads=1).x

    reached = psnr_db(ours(), truth)
    for name, peer in (("PyLops", with_pylops), ("SigPy", with_sigpy)):
        for iterations in (16, 20, 25, 32, 40, 50):
            quality, lam = max(
                (psnr_db(peer(lam, iterations), truth), lam) for lam in (0.002, 0.005)
            )
            if quality > reached - 0.05:
                break
        times = race(ours, functools.partial(peer, lam, iterations), rounds=2)
        note = (
            f"PSNR {reached:.2f} dB against {quality:.2f}; its lam and {iterations} steps tuned "
            "on the truth"
        )
        yield Row("512x512 image, 30% of its spectrum", times[0], name, times[1], 3, note)


warnings.simplefilter("ignore")
SECTIONS = [auto, lasso, one_signal, image]
