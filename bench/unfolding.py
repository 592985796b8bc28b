"""Unfolded networks beside the same networks in PyTorch, on the standard problem."""

import functools
import time
from collections.abc import Iterator

import numpy as np
import torch

import unmix
from harness import Native, Row, race
from problems import draw_problem, nmse_db, single

PROBLEM = draw_problem(count=2000)
SPARSE = {"prior": unmix.BernoulliGaussian(0.1), "snr_db": 40, "threads": 1}
M, N = PROBLEM.a.shape


def bernoulli_gaussian(r: torch.Tensor, noise: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    kept = 1 / (1 + noise)
    share = torch.sigmoid(r * r * (kept / (2 * noise)) - torch.log(9 * torch.sqrt(1 + 1 / noise)))
    return share * (kept * r), share


class Network(torch.nn.Module):
    def __init__(self, kind: str, layers: int, two_step: bool = False) -> None:
        super().__init__()
        self.kind, self.two_step = kind, two_step
        left, values, right = np.linalg.svd(single(PROBLEM.a), full_matrices=False)
        a = values[:, None] * right if kind == "vamp" else single(PROBLEM.a)
        for name, constant in (("left", left), ("energies", values**2), ("a", a)):
            self.register_buffer(name, torch.tensor(constant))
        inverse = self.a if kind == "vamp" else torch.linalg.pinv(self.a).T.contiguous()
        self.b = torch.nn.Parameter(inverse, requires_grad=kind in ("lista", "lamp"))
        self.scalars = torch.nn.Parameter(torch.ones(layers, 2))
        self.mixing = torch.nn.Parameter(torch.ones(2))
        self.trace_ww = float(np.sum(values**-2.0)) / N

    def forward(self, y: torch.Tensor, depth: int | None = None) -> torch.Tensor:
        x = before = y.new_zeros(len(y), N)
        y = y @ self.left if self.kind == "vamp" else y
        carried, v2 = 0, y.new_full((len(y), 1), 0.1)
        for t in range(depth or len(self.scalars)):
            first, second = self.scalars[t, 0], self.scalars[t, 1]
            e = y - x @ self.a.T if t else y
            if self.kind == "lista":
                r = x + (first * e) @ self.b
                out = mean = r - torch.clamp(r, -0.1 * second, 0.1 * second)
            elif self.kind == "lamp":
                v = e + carried
                r, threshold = x + v @ self.b, second * v.norm(dim=1, keepdim=True) / M**0.5
                out = mean = first * (r - torch.clamp(r, -threshold, threshold))
                carried = first * (out != 0).sum(1, keepdim=True) / M * v
            elif self.kind == "tista":
                error = (((e * e).sum(1, keepdim=True) - M * PROBLEM.noise) / N).clamp(min=1e-9)
                tau2 = (
                    error * (1 + (first**2 - 2 * first) * M / N)
                    + first**2 * PROBLEM.noise * self.trace_ww
                )
                out = mean = bernoulli_gaussian(x + (first * e) @ self.b, tau2)[0]
            else:
                weight = 1 / (self.energies * (first * v2) + PROBLEM.noise)
                gain = (weight @ self.energies)[:, None] / N
                r, v1 = x + (weight * e / gain) @ self.b, second * (1 / gain - first * v2)
                mean, share = bernoulli_gaussian(r, v1)
                slope = ((mean * r + share * v1) / (1 + v1) - mean * mean).mean(
                    1, keepdim=True
                ) / v1
                out, v2 = (mean - slope * r) / (1 - slope), v1 * slope / (1 - slope)
            if self.two_step:
                omega, psi = self.mixing
                out = mean = (1 - omega) * before + (omega - psi) * x + psi * out
            before, x = x, out
        return mean


def train_step(
    network: torch.nn.Module, optimiser: torch.optim.Optimizer, size: int, depth: int | None = None
) -> None:
    x = torch.randn(size, N) * (torch.rand(size, N) < 0.1)
    y = x @ torch.from_numpy(single(PROBLEM.a)).T + PROBLEM.noise**0.5 * torch.randn(size, M)
    optimiser.zero_grad()
    torch.mean((network(y, depth) - x) ** 2).backward()
    optimiser.step()


def inference(native: Native) -> Iterator[Row]:
    y = single(PROBLEM.y)
    for kind in ("lista", "lamp", "tista", "vamp"):
        ours = unmix.Unfolded(PROBLEM.a, kind=kind, layers=12).fit(**SPARSE, train_matrices=False)
        peer = Network(kind, 12)
        forms = {"PyTorch": peer, "PyTorch, compiled": torch.compile(peer, dynamic=False)}
        calls = [
            torch.no_grad()(functools.partial(form, torch.from_numpy(y[:250])))
            for form in forms.values()
        ]
        calls[1]()
        mine, *theirs = race(functools.partial(ours.predict, y, threads=1), *calls)
        name, best = min(zip(forms, theirs, strict=True), key=lambda pair: pair[1])
        note = "the share counts dense products, and zeros are skipped" * (
            kind in ("lista", "lamp")
        )
        case = f"{kind.upper()} inference, 12 layers"
        yield Row(case, mine / len(y), name, best / 250, 2.5, note, 12 * 4 * M * N, 0.8)


def our_step(kind: str) -> float:
    """The median time between reports, over the last stage."""
    moments = []
    network = unmix.Unfolded(PROBLEM.a, kind=kind, layers=12)
    network.fit(
        **SPARSE, steps=12, batch_size=144, progress=lambda *_: moments.append(time.perf_counter())
    )
    return float(np.median(np.diff(moments[-12:])))


def step(native: Native) -> Iterator[Row]:
    for kind in ("lista", "lamp", "tista", "vamp"):
        peer = Network(kind, 12)
        optimiser = torch.optim.Adam(peer.parameters(), 1e-4)
        (theirs,) = race(functools.partial(train_step, peer, optimiser, 144))
        yield Row(
            f"{kind.upper()} training step, 144 signals",
            our_step(kind),
            "PyTorch",
            theirs,
            2.5,
            flops=144 * 12 * (10 if kind in ("lista", "lamp") else 8) * M * N,
        )


def training(native: Native) -> Iterator[Row]:
    start = time.perf_counter()
    ours = unmix.Unfolded(PROBLEM.a, layers=8, two_step=True).fit(**SPARSE)
    seconds = time.perf_counter() - start
    case, note = (
        "Training 8-layer TwDU-TISTA",
        f"NMSE {nmse_db(ours.predict(PROBLEM.y), PROBLEM.x):.1f} dB",
    )
    peer = Network("tista", 8, two_step=True)
    optimiser = torch.optim.Adam(peer.parameters(), 0.04)
    steps = race(
        *(functools.partial(train_step, peer, optimiser, 1000, depth) for depth in range(1, 9)),
        seconds=0.01,
        rounds=2,
    )
    yield Row(
        case,
        seconds,
        "PyTorch, the paper's schedule",
        200 * sum(steps),
        10,
        f"{note}; 200 times a timed step at each depth",
    )
    (run,) = race(
        torch.no_grad()(functools.partial(peer, torch.from_numpy(single(PROBLEM.y[:250]))))
    )
    yield Row(case, seconds, "PyTorch running 100,000 signals", 400 * run, 1)


SECTIONS = [inference, step, training]
