"""Reruns the experiments on two-step deep unfolding, and draws them.

    python examples/two_step_unfolding.py [--quick] [--mnist FILE.npz]

The full run trains about 180 networks. The MNIST file holds `images`, [count, 28, 28], 0 to 255.
"""

import argparse
import warnings

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import unmix

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--quick", action="store_true", help="a small problem and short training")
parser.add_argument("--mnist")
arguments = parser.parse_args()

M, N = (25, 50) if arguments.quick else (250, 500)
DEPTHS = (2, 4) if arguments.quick else (2, 4, 6, 8, 10, 12)
TRAINING = {"steps": 5} if arguments.quick else {}
NETWORKS = [(kind, two_step) for kind in ("lista", "lamp", "tista") for two_step in (False, True)]
random = np.random.default_rng(0)
A = random.standard_normal((M, N)) / M**0.5


def draw(density: float, snr_db: float) -> tuple[np.ndarray, np.ndarray, float]:
    x = random.standard_normal((2 * N, N)) * (random.random((2 * N, N)) < density)
    noise = density * N / M / 10 ** (snr_db / 10)
    return x @ A.T + random.normal(0, noise**0.5, (len(x), M)), x, noise


def nmse_db(estimate: np.ndarray, x: np.ndarray) -> float:
    return 10 * np.log10(np.sum((estimate - x) ** 2) / np.sum(x**2))


def trained(
    kind: str, two_step: object, layers: int, density: float, snr_db: float
) -> unmix.Unfolded:
    network = unmix.Unfolded(A, kind=kind, layers=layers, two_step=two_step)
    return network.fit(prior=unmix.BernoulliGaussian(density), snr_db=snr_db, **TRAINING)


def known_support(y: np.ndarray, x: np.ndarray, noise: float) -> np.ndarray:
    estimates = np.zeros_like(x)
    for measured, support, estimate in zip(y, x != 0, estimates, strict=True):
        used = A[:, support]
        estimate[support] = np.linalg.solve(
            used.T @ used + noise * np.eye(support.sum()), used.T @ measured
        )
    return estimates


def plot(axes: Axes, positions: object, errors: list[float], kind: str, two_step: bool) -> None:
    name = "TwDU-" * two_step + kind.upper()
    axes.plot(
        positions,
        errors,
        "o-" if two_step else "o--",
        color=f"C{NETWORKS.index((kind, False)) // 2}",
        label=name,
    )
    print(f"{axes.get_title():24} {name:11}", *(f"{error:6.1f}" for error in errors), flush=True)


def by_layer(axes: Axes, snr_db: float) -> None:
    """Each network is trained to the depth at which it is read."""
    axes.set(title=f"SNR {snr_db} dB", xlabel="Layers", ylabel="NMSE (dB)")
    y, x, noise = draw(0.1, snr_db)
    for network in NETWORKS:
        plot(
            axes,
            DEPTHS,
            [nmse_db(trained(*network, depth, 0.1, snr_db).predict(y), x) for depth in DEPTHS],
            *network,
        )
    classical = {name: {"lam": 0.1, "variant": "textbook"} for name in ("ista", "fista", "twist")}
    for colour, (method, options) in enumerate(
        {**classical, "amp": {"prior": unmix.SoftThreshold()}}.items(), start=3
    ):
        errors = [
            nmse_db(unmix.recover(y, A, method=method, max_iter=depth, tol=0, **options).x, x)
            for depth in DEPTHS
        ]
        axes.plot(DEPTHS, errors, ":", color=f"C{colour}", label=method.upper())
    axes.axhline(nmse_db(known_support(y, x, noise), x), color="black", label="Support known")


def by_sparsity(axes: Axes) -> None:
    axes.set(title=f"{DEPTHS[-1]} layers, SNR 40 dB", xlabel="Non-zeros", ylabel="NMSE (dB)")
    densities = np.linspace(0.1, 0.5, 5)
    tests = [draw(density, 40) for density in densities]
    for network in NETWORKS:
        errors = [
            nmse_db(trained(*network, DEPTHS[-1], density, 40).predict(y), x)
            for density, (y, x, _) in zip(densities, tests, strict=True)
        ]
        plot(axes, densities * N, errors, *network)


def mixing_paths(omega_axes: Axes, psi_axes: Axes) -> None:
    for start in (0.5, 0.75, 1.0, 1.25, 1.5):
        history = trained("tista", (start, start), 8, 0.1, 40).history
        for axes, name in ((omega_axes, "omega"), (psi_axes, "psi")):
            axes.plot(history[name])
            axes.set(title=f"TwDU-TISTA's {name}", xlabel="Step")
        print(f"from {start}: omega {history['omega'][-1]:.2f}, psi {history['psi'][-1]:.2f}")


def digits(path: str) -> None:
    images = random.permutation(np.load(path)["images"]).reshape(-1, 784) / 255
    test, examples = np.split(images, [len(images) // 8])
    a = random.standard_normal((392, 784)) / 392**0.5
    y = test @ a.T + random.normal(0, 0.02, (len(test), 392))
    rows = {"Original": test}
    for kind, two_step in [*NETWORKS, ("vamp", False)]:
        network = unmix.Unfolded(a, kind=kind, layers=8, two_step=two_step)
        estimate = network.fit(x=examples, noise=4e-4, **TRAINING).predict(y)
        rows[f"{'TwDU-' * two_step}{kind.upper()}, MSE {np.mean((estimate - test) ** 2):.1e}"] = (
            estimate
        )
    figure = Figure(figsize=(6, 8), layout="constrained")
    for axes, (name, estimate) in zip(figure.subplots(len(rows)), rows.items(), strict=True):
        axes.imshow(np.hstack(estimate[:10].reshape(-1, 28, 28)), cmap="gray", vmin=0, vmax=1)
        axes.set(title=name, xticks=[], yticks=[])
        print(name)
    figure.savefig("unmix-digits.png", dpi=150)


warnings.simplefilter("ignore", unmix.StatusWarning)
figure = Figure(figsize=(14, 8), layout="constrained")
panels = figure.subplots(2, 3).ravel()
for axes, snr_db in zip(panels, (40, 30, 20), strict=False):
    by_layer(axes, snr_db)
panels[0].legend(fontsize="small")
by_sparsity(panels[3])
mixing_paths(panels[4], panels[5])
figure.savefig("unmix-two-step.png", dpi=150)
if arguments.mnist:
    digits(arguments.mnist)
