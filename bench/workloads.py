"""Every method with a peer that does the same job, for any form of input."""

import bisect
import functools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import sklearn.decomposition
import sklearn.linear_model
import sklearn.mixture
import torch
from sionna.phy import mimo

import numpy_peers
import unmix
from blobs import scattered_clusters
from detection import best_batch, sionna_call
from links import complex_normal, draw_link
from mixtures import draw_sources, mix
from problems import draw_problem, single
from recovery import matching_pursuit
from unfolding import PROBLEM, SPARSE, Network

LAM = 0.01


@dataclass
class Form:
    """How an input differs from the usual one."""

    name: str
    size: float = 1
    """The share of the usual batch or sample count."""
    double: bool = False
    is_complex: bool = False
    strided: bool = False

    def count(self, usual: int, least: int = 1) -> int:
        return max(int(usual * self.size), least)

    def __call__(self, array: np.ndarray) -> np.ndarray:
        array = array if self.double else single(array)
        return np.repeat(array, 2, axis=-1)[..., ::2] if self.strided else array


@dataclass
class Workload:
    ours: Callable[..., np.ndarray]
    """Takes ``threads=``."""
    units: int
    peer_name: str
    peer: Callable[[], object]
    peer_units: int
    arrays: dict[str, np.ndarray] = field(default_factory=dict)
    """The inputs, by the names that the command line looks for."""
    flops: float = 0
    """In a unit of work, were its products dense; one in double precision counts as two."""


def detection(
    method: str, size: tuple[int, int], snr_db: float, count: int, form: Form
) -> Workload:
    link = draw_link(size, "16qam", snr_db, form.count(count), dtype=complex)
    link.y, link.h = form(link.y), form(link.h)

    def ours(threads: int) -> np.ndarray:
        return link.detect(method=method, outputs="llr", threads=threads).llr

    if method == "amp":
        few = min(len(link.y), 256)
        peer = functools.partial(numpy_peers.detect_by_amp, link.y[:few], link.h[:few], link.noise)
        return Workload(ours, len(link.y), "NumPy", peer, few)
    common = {"precision": "double" if form.double else "single"}
    qam = {"constellation_type": "qam", "num_bits_per_symbol": 4, **common}
    if method in ("auto", "ep"):
        detector = mimo.EPDetector("bit", 4, **common)
    elif method == "kbest":
        detector = mimo.KBestDetector("bit", size[1], 32, **qam)
    elif method == "ml":
        detector = mimo.MaximumLikelihoodDetector("bit", "app", size[1], **qam)
    else:
        detector = mimo.LinearDetector(method, "bit", "app", **qam)
    batch = best_batch(detector, link)
    arrays = {"y": link.y, "h": link.h, "noise": np.array(link.noise)}
    return Workload(ours, len(link.y), "Sionna", sionna_call(detector, link, batch), batch, arrays)


def block_detection(form: Form) -> Workload:
    random = np.random.default_rng(0)
    blocks, pilots = form.count(100), np.fft.fft(np.eye(3))
    sent = random.choice(unmix.constellation("16qam").points, (blocks, 150, 3))
    sent[:, :3] = pilots
    y = form(
        sent @ complex_normal(random, blocks, 3, 11) + complex_normal(random, blocks, 150, 11) / 2
    )
    detector = mimo.EPDetector("bit", 4, precision="double" if form.double else "single")

    def ours(threads: int) -> np.ndarray:
        return unmix.detect_block(y[:, 3:], y[:, :3], pilots, "16qam", threads=threads).llr

    @torch.inference_mode()
    def from_pilots_alone() -> torch.Tensor:
        h = (np.linalg.inv(pilots) @ y[:8, :3]).astype(y.dtype).swapaxes(1, 2).repeat(147, axis=0)
        data = torch.from_numpy(y[:8, 3:].reshape(-1, 11))
        return detector(data, torch.from_numpy(h), torch.eye(11, dtype=data.dtype) / 3)

    arrays = {"y": y[:, 3:], "y_pilots": y[:, :3], "pilots": pilots}
    return Workload(ours, blocks, "Sionna, pilots alone", from_pilots_alone, min(blocks, 8), arrays)


def recovery(method: str, count: int, form: Form) -> Workload:
    problem = draw_problem(
        "complex" if form.is_complex else "gaussian", form.count(count), (143, 311)
    )
    y, a = form(problem.y), form(problem.a)
    few = min(len(y), {"ep": 2, "ista": 48, "twist": 48}.get(method, 200))
    told: dict[str, Any] = {}
    if method in ("ista", "fista", "twist"):
        told = {"lam": LAM}
    elif method != "auto":
        told = {"prior": unmix.BernoulliGaussian(0.1), "noise": problem.noise}

    def ours(threads: int) -> np.ndarray:
        return unmix.recover(y, a, method=method, threads=threads, **told).x

    if method == "auto" and not form.is_complex:
        peer = functools.partial(matching_pursuit, y[:few], a, problem.noise)
        return Workload(ours, len(y), "scikit-learn OMP", peer, few, {"y": y, "A": a})
    found = unmix.recover(y[:few], a, method=method, **told)
    steps = round(found.iterations.mean())
    solve = functools.partial(
        getattr(numpy_peers, "vamp" if method == "auto" else method),
        y[:few],
        a,
        told.get("lam", float(problem.noise)),
    )
    dense = 4 * a.size * steps * (4 if form.is_complex else 1) * (2 if form.double else 1)
    work = Workload(ours, len(y), "NumPy, as many steps", functools.partial(solve, steps), few)
    work.flops = 0 if method == "ep" else dense
    if "lam" in told:
        steps = steps_to_match(
            solve, steps, functools.partial(lasso_objective, y[:few], a), found.x
        )
        work.peer_name, work.peer = "NumPy, to our objective", functools.partial(solve, steps)
    return work


def lasso_objective(y: np.ndarray, a: np.ndarray, x: np.ndarray) -> float:
    return np.sum(abs(y - x @ a.T) ** 2, dtype=float) / 2 + LAM * abs(x).sum(dtype=float)


def steps_to_match(solve: Callable, steps: int, objective: Callable, ours: np.ndarray) -> int:
    """Within a ten-thousandth, which is our tolerance; at most 50 times as many as we took."""
    counts = np.unique(np.geomspace(steps / 16, 50 * steps, 35).astype(int) + 1)
    goal = objective(ours) * (1 + 1e-4)
    enough = bisect.bisect_left(counts, True, key=lambda count: objective(solve(count)) < goal)
    return counts[min(enough, len(counts) - 1)]


@functools.cache
def trained(kind: str) -> unmix.Unfolded:
    return unmix.Unfolded(PROBLEM.a, kind=kind, layers=7).fit(**SPARSE, train_matrices=False)


def inference(kind: str, form: Form) -> Workload:
    y = form(draw_problem(count=form.count(2000)).y)
    network = Network(kind, 7)
    peer = torch.no_grad()(
        functools.partial(network.double() if form.double else network, torch.from_numpy(y[:250]))
    )
    return Workload(
        functools.partial(trained(kind).predict, y),
        len(y),
        "PyTorch",
        peer,
        len(y[:250]),
        {"y": y},
        7 * 4 * PROBLEM.a.size * (2 if form.double else 1),
    )


def separation(algorithm: str, form: Form) -> Workload:
    samples = form.count(50_000, least=300)
    sources = draw_sources(samples, 13)
    if form.is_complex:
        sources = sources * np.exp(2j * np.pi * np.random.default_rng(1).random(sources.shape))
    x = form(mix(sources[:, : 13 if samples > 300 else 3])[0])

    def ours(threads: int) -> np.ndarray:
        return unmix.FastICA(algorithm=algorithm, threads=threads).fit(x).components_

    if form.is_complex:
        return Workload(ours, 1, "NumPy", functools.partial(numpy_peers.complex_fastica, x), 1)
    peer = sklearn.decomposition.FastICA(
        algorithm="deflation" if algorithm == "deflation" else "parallel",
        whiten="arbitrary-variance",
        whiten_solver="eigh",
        random_state=0,
    )
    return Workload(ours, 1, "scikit-learn", functools.partial(peer.fit, x), 1, {"x": x})


def mixture(covariance: str, form: Form) -> Workload:
    """The peer is told how many clusters there are."""
    x = form(scattered_clusters(form.count(30_000, least=300), 5, 7))

    def ours(threads: int) -> np.ndarray:
        model = unmix.BayesianGaussianMixture(
            n_components=7, covariance_type=covariance, threads=threads
        )
        return model.fit(x).means_

    peer = sklearn.mixture.BayesianGaussianMixture(
        n_components=7, covariance_type=covariance, random_state=0
    )
    return Workload(ours, 1, "scikit-learn", functools.partial(peer.fit, x), 1, {"x": x})


def regression(name: str, form: Form) -> Workload:
    samples = form.count(20_000, least=100)
    size = (samples, 83 if samples > 100 else 11)
    problem = draw_problem("complex" if form.is_complex else "gaussian", 1, size, density=0.3)
    x, y = form(problem.a), form(problem.y[0])

    def ours(threads: int) -> np.ndarray:
        return getattr(unmix, name)(threads=threads).fit(x, y).coef_

    stacked = (np.block([[x.real, -x.imag], [x.imag, x.real]]), np.r_[y.real, y.imag])
    peer = getattr(sklearn.linear_model, name)().fit
    return Workload(
        ours,
        1,
        "scikit-learn",
        functools.partial(peer, *(stacked if form.is_complex else (x, y))),
        1,
        {"x": x, "y": y},
    )


bind = functools.partial
# Each case, its workload, and whether complex data is a form of its own.
METHODS: list[tuple[str, Callable[[Form], Workload], bool]] = [
    *(
        (
            f"detect {method} {size[0]}x{size[1]}",
            bind(detection, method, size, snr_db, count),
            False,
        )
        for method, size, snr_db, count in (
            ("auto", (7, 5), 16, 20_000),
            ("ep", (7, 5), 16, 40_000),
            ("kbest", (7, 5), 16, 10_000),
            ("amp", (45, 7), 8, 10_000),
            ("lmmse", (7, 5), 16, 100_000),
            ("zf", (7, 5), 16, 100_000),
            ("ml", (5, 3), 14, 2000),
        )
    ),
    ("detect_block 11x3", block_detection, False),
    *(
        (f"recover {method} 143x311", bind(recovery, method, count), True)
        for method, count in (
            ("auto", 2000),
            ("vamp", 2000),
            ("amp", 2000),
            ("ep", 16),
            ("ista", 48),
            ("fista", 400),
            ("twist", 150),
        )
    ),
    *(
        (f"Unfolded {kind}", bind(inference, kind), False)
        for kind in ("lista", "lamp", "tista", "vamp")
    ),
    *(
        (f"FastICA {each} 13 channels", bind(separation, each), each == "auto")
        for each in ("auto", "deflation")
    ),
    *((f"Mixture {each} 5-D", bind(mixture, each), False) for each in ("full", "diag")),
    *(
        (f"{name} 83 columns", bind(regression, name), True)
        for name in ("ARDRegression", "BayesianRidge")
    ),
]
