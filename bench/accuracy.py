"""Prints the figures of accuracy in docs/performance.md. Those on real data need that data."""

import warnings
from collections.abc import Iterator

import numpy as np

import hard_problems
import unmix
from harness import REAL_DATA, ROOT
from mixtures import load_audio, load_images, mix
from problems import draw_problem, load_digits, measure_digits, median_nmse_db, nmse_db

Line = tuple[str, ...]


def detection() -> Iterator[Line]:
    methods = ("lmmse", "ep", "auto")
    yield "Channel", "SNR", *(f"SER, `{method}`" for method in methods)
    with np.load(ROOT / "tests/data/mimo/channels.npz") as stored:
        urban = stored["umi_32x8"]
    for name, channel, modulation, snr_db in (
        ("Rayleigh 4x4", (4, 4), "16qam", 23.6),
        ("Rayleigh 8x8", (8, 8), "16qam", 20.7),
        ("Rayleigh 16x16", (16, 16), "16qam", 19.7),
        ("Rayleigh 16x16", (16, 16), "64qam", 26.4),
        ("Rayleigh 64x16", (64, 16), "64qam", 18.2),
        ("3GPP UMi 32x8", urban, "64qam", 22.7),
    ):
        sweep = unmix.DetectionSweep(channel, modulation, snr_db, methods=methods)
        rates = unmix.simulate(sweep, errors=1000).column("ser")
        yield f"{name}, {modulation}", f"{snr_db} dB", *(f"{rate:.1e}" for rate in rates)


def recovery() -> Iterator[Line]:
    yield "Matrix", "NMSE of `recover`, dB", "With the support known"
    for name, kind in (
        ("Gaussian", "gaussian"),
        ("Complex Gaussian", "complex"),
        ("Partial Fourier", "fourier"),
        ("0 and 1", "binary"),
        ("Condition number 100", 100),
        ("Column norms from 1 to 10", "uneven"),
    ):
        problem = draw_problem(kind, count=500)
        yield name, f"{nmse_db(problem.recover().x, problem.x):.1f}", f"{problem.limit_db():.1f}"


def hard_recovery() -> Iterator[Line]:
    yield "Problem", "NMSE of `recover`, dB", "OMP", "SBL", "Error over `var`"
    for kind in hard_problems.KINDS:
        problem = kind(np.random.default_rng(0), 100)
        result = unmix.recover(problem.y, problem.a)
        bayes = [hard_problems.sparse_bayes(problem.a, y, problem.noise) for y in problem.y]
        answers = result.x, hard_problems.matching_pursuit(problem), np.concatenate(bayes)
        yield (
            kind.__name__.replace("_", " ").capitalize().replace("ricker", "Ricker"),
            *(f"{nmse_db(x, problem.x):.1f}" for x in answers),
            f"{np.sum((result.x - problem.x) ** 2) / result.var.sum():.2f}",
        )


def unfolding() -> Iterator[Line]:
    yield "Network", "8 layers", "With two steps", "Gain", "12 layers"
    problem = draw_problem(count=2000)
    for kind in ("lista", "lamp", "tista", "vamp"):
        networks = (
            unmix.Unfolded(problem.a, kind=kind, layers=layers, two_step=two_step).fit(
                prior=unmix.BernoulliGaussian(0.1), snr_db=40
            )
            for layers, two_step in ((8, False), (8, True), (12, False))
        )
        plain, two, deep = (nmse_db(each.predict(problem.y), problem.x) for each in networks)
        yield kind.upper(), *(f"{each:.1f}" for each in (plain, two, plain - two, deep))


def others() -> Iterator[Line]:
    yield "Case", "Result"
    problem = draw_problem(count=41)
    found = [unmix.ARDRegression().fit(problem.a, y).coef_ for y in problem.y]
    yield "ARD, the standard problem", f"median NMSE {median_nmse_db(found, problem.x):.1f} dB"
    if not REAL_DATA.is_dir():
        return
    digits = load_digits(REAL_DATA)
    test, examples = measure_digits(digits[:500]), digits[500:] / 255
    network = unmix.Unfolded(test.a, kind="vamp", layers=8).fit(x=examples, noise=test.noise)
    for name, x in (
        ("told nothing", test.recover().x),
        ("with `fit_prior`", test.recover(prior=unmix.fit_prior(examples)).x),
        ("by 8 layers of learned VAMP", network.predict(test.y)),
    ):
        yield f"MNIST from 392 measurements, {name}", f"MSE {np.mean((x - test.x) ** 2):.2e}"
    for name, sources, options in (
        ("audio clips", load_audio(REAL_DATA), {}),
        ("audio clips, `adaptive`", load_audio(REAL_DATA), {"adaptive": True}),
        ("images", load_images(REAL_DATA), {}),
        ("images, `differences`", load_images(REAL_DATA), {"differences": True}),
    ):
        x, mixing = mix(sources)
        worst = unmix.signal_to_interference(unmix.FastICA(**options).fit(x).components_, mixing)
        yield f"FastICA of three {name}", f"the worst source at {worst.min():.1f} dB"


if __name__ == "__main__":
    warnings.simplefilter("ignore", unmix.StatusWarning)
    for section in (detection, recovery, hard_recovery, unfolding, others):
        header, *lines = section()
        for line in (header, ("---",) * len(header), *lines):
            print("|", " | ".join(line), "|")
        print(flush=True)
