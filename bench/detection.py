"""Detection beside Sionna and IT++. A unit of work is one vector, with its own H, to LLRs."""

import functools
from collections.abc import Callable, Iterator

import numpy as np
import torch
from sionna.phy.mimo import EPDetector, LinearDetector

import unmix
from harness import Native, Row, race, run_python
from links import Link, draw_link

PEER_BATCHES = (16, 64, 256, 1024, 4096, 16384)
# Size, modulation, SNR in dB, and the goal for EP.
CASES = [
    ((2, 2), "16qam", 26, 35),
    ((4, 4), "16qam", 23, 50),
    ((8, 8), "16qam", 21, 35),
    ((13, 7), "256qam", 26, 35),
    ((16, 16), "16qam", 20, 50),
    ((64, 16), "64qam", 16, 50),
    ((256, 64), "64qam", 16, 35),
]


def sionna_call(detector: Callable, link: Link, batch: int) -> Callable[[], torch.Tensor]:
    y, h = torch.from_numpy(link.y[:batch]), torch.from_numpy(link.h[:batch])
    covariance = torch.eye(y.shape[1], dtype=y.dtype) * link.noise
    return torch.inference_mode()(functools.partial(detector, y, h, covariance))


def our_call(link: Link, **options: object) -> Callable[[], unmix.Detection]:
    return functools.partial(link.detect, **({"outputs": "llr", "threads": 1} | options))


def vector_count(size: tuple[int, int]) -> int:
    return int(np.clip(2**22 // (size[0] * size[1]), 256, 2**16))


def best_batch(peer: Callable, link: Link) -> int:
    times: dict[int, float] = {}
    for batch in (each for each in PEER_BATCHES if each <= len(link.y)):
        times[batch] = race(sionna_call(peer, link, batch), seconds=0.04, rounds=2)[0] / batch
        if times[batch] > 1.3 * min(times.values()):
            break
    return min(times, key=times.__getitem__, default=len(link.y))


def against_sionna(case: str, link: Link, method: str, peer: Callable, goal: float) -> Row:
    count = len(link.y)
    batch = best_batch(peer, link)
    ours, theirs = race(our_call(link, method=method), sionna_call(peer, link, batch))
    scored = min(count, 2**22 // link.h[0].size)
    llrs = (our_call(link, method=method)().llr[:scored], sionna_call(peer, link, scored)().numpy())
    rates = (np.mean(((llr > 0) != link.bits[:scored]).any(axis=-1)) for llr in llrs)
    note = "SER {:.4f} against {:.4f}".format(*rates)
    return Row(case, ours / count, f"Sionna, batch {batch}", theirs / batch, goal, note)


def ep_flops(antennas: int, streams: int) -> float:
    """The Gram matrix, and seven Cholesky factorisations with the inverses of their factors."""
    return 4 * antennas * streams**2 + 7 * 2 * (2 * streams) ** 3 / 3


def sionna(native: Native) -> Iterator[Row]:
    for size, modulation, snr_db, goal in CASES:
        link = draw_link(size, modulation, snr_db, vector_count(size))
        bits = link.bits.shape[-1]
        name = f"{size[0]}x{size[1]} {modulation}"
        row = against_sionna(f"EP {name}", link, "ep", EPDetector("bit", bits), goal)
        row.flops = ep_flops(*size)
        yield row
        linear = LinearDetector("lmmse", "bit", "app", "qam", bits)
        yield against_sionna(f"LMMSE {name}", link, "lmmse", linear, 20)


def auto(native: Native) -> Iterator[Row]:
    """Each at the SNR where its symbol error rate is near 1e-2."""
    cases = [
        ((4, 4), "16qam", 20.5),
        ((8, 8), "16qam", 18.8),
        ((16, 16), "16qam", 17.8),
        ((16, 16), "64qam", 25),
        ((64, 16), "64qam", 16.3),
        ("umi_32x8", "64qam", 20.1),
    ]
    for channel, modulation, snr_db in cases:
        link = draw_link(channel, modulation, snr_db, 8192)
        name = channel if isinstance(channel, str) else "{}x{}".format(*channel)
        yield against_sionna(
            f"detect auto {name} {modulation}",
            link,
            "auto",
            EPDetector("bit", link.bits.shape[-1]),
            40 if isinstance(channel, str) else 30,
        )


def itpp(native: Native) -> Iterator[Row]:
    for antennas, streams, points, method in (
        (4, 4, 16, "zf"),
        (16, 16, 16, "zf"),
        (3, 3, 16, "ml"),
    ):
        ours, theirs = native("detect", antennas, streams, points, method)
        case = f"{method.upper()} {antennas}x{streams} {points}qam, from C++"
        yield Row(case, ours, "IT++", theirs)


def scaling(native: Native) -> Iterator[Row]:
    for size in ((4, 4), (16, 16)):
        link = draw_link(size, "16qam", 20, 2**16 // size[0] * 4)
        two, one = race(*(our_call(link, method="ep", threads=n) for n in (2, 1)), seconds=1)
        same = np.array_equal(*(our_call(link, method="ep", threads=n)().llr for n in (1, 2)))
        case = f"EP {size[0]}x{size[1]}, two threads"
        note = "identical bits" if same else "THE BITS DIFFER"
        yield Row(case, two / len(link.y), "one thread", one / len(link.y), 1.8, note)

    link = draw_link((4, 4), "16qam", 23, 1)
    single = functools.partial(unmix.detect, link.y[0], link.h[0], link.noise, "16qam")
    ours, with_ep, theirs = race(
        single, functools.partial(single, method="ep"), sionna_call(EPDetector("bit", 4), link, 1)
    )
    growth = (f"{memory_growth(count):.1f} MB at {count:,}" for count in (10**4, 10**6))
    yield Row("One 4x4 problem a call, EP", with_ep, "Sionna", theirs)
    note = f"memory beyond the arrays: {', '.join(growth)} vectors"
    yield Row("One 4x4 problem a call, auto", ours, "Sionna", theirs, note=note)


def memory_growth(count: int) -> float:
    program = f"""
import numpy as np, pathlib, unmix
def peak():
    return int(pathlib.Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024
y, h = np.ones(({count}, 4), "c8"), np.empty(({count}, 4, 4), "c8")
h[:] = np.eye(4)
before = peak()
result = unmix.detect(y, h, 0.1, "16qam", outputs="llr")
print((peak() - before - result.llr.nbytes - result.status.nbytes) / 1e6)"""
    return float(run_python(program))


SECTIONS = [sionna, auto, itpp, scaling]
