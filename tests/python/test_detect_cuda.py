"""The CUDA back end: on the host always, and on a GPU where the build and the machine have one."""

import numpy as np
import pytest

import unmix
from links import DATA, assert_llrs_match, draw_link
from test_detect_golden import REFERENCES, detect, load

FIELDS = ("llr", "extrinsic", "mean", "var")


@pytest.fixture(params=["host", "gpu"])
def place(request, monkeypatch):
    monkeypatch.setenv("UNMIX_CUDA", request.param)
    try:
        unmix.detect([1.0], [[1.0]], 1.0, "bpsk", method="ep", device="cuda")
    except (ValueError, RuntimeError) as error:
        if "built without CUDA" not in str(error) and "could not find a GPU" not in str(error):
            raise
        pytest.skip(str(error))


def assert_as_on_the_cpu(*problem, tolerance, **options):
    cpu, cuda = (unmix.detect(*problem, device=device, **options) for device in ("cpu", "cuda"))
    np.testing.assert_array_equal(cuda.status, cpu.status)
    np.testing.assert_array_equal(cuda.bits, cuda.llr > 0)
    assert np.mean(cuda.symbols != cpu.symbols) < tolerance
    for name in FIELDS:
        np.testing.assert_allclose(getattr(cuda, name), getattr(cpu, name), tolerance, tolerance)


@pytest.mark.parametrize("path", sorted(DATA.glob("golden_*")), ids=lambda path: path.stem)
def test_reference_llrs(path, place):
    golden = load(path)
    for name in REFERENCES.keys() & golden.keys() - {"ml_llr_app", "ml_llr_maxlog"}:
        llr = detect(golden, device="cuda", **REFERENCES[name]).llr
        assert_llrs_match(llr, golden[name], 1e-3 if name.startswith("ep") else 1e-9)


@pytest.mark.filterwarnings("ignore::unmix.StatusWarning")
@pytest.mark.parametrize("method", ["ep", "amp", "lmmse", "zf"])
@pytest.mark.parametrize("modulation", ["16qam", "8psk"])
def test_single_precision(method, modulation, place):
    link = draw_link((19, 5), modulation, 8, 101)
    assert_as_on_the_cpu(link.y, link.h, link.noise, modulation, method=method, tolerance=1e-2)


def test_strides_broadcasts_priors_and_mixed_streams(place):
    rng = np.random.default_rng(0)
    h = (rng.normal(size=(3, 1, 3, 4)) + 1j * rng.normal(size=(3, 1, 3, 4))).swapaxes(-1, -2)
    y = rng.normal(size=(5, 8))[::-1, ::2]
    assert_as_on_the_cpu(
        *(y, h, rng.uniform(1, 2, 5).astype("f4"), ["qpsk", "16qam", "bpsk"]),
        method="ep",
        h_error=0.01,
        prior_llr=rng.normal(size=(3, 1, 3, 4)),
        tolerance=1e-8,
    )


def test_a_bad_problem_fails_alone_and_a_hard_one_is_solved_in_double(place):
    link = draw_link((4, 4), "qpsk", 20, 20)
    link.y[3, 0] = np.nan
    link.h[5] *= 1e-20
    link.y[5] *= 1e-20
    with pytest.warns(unmix.StatusWarning, match="1 of 20"):
        assert_as_on_the_cpu(link.y, link.h, link.noise, "qpsk", method="lmmse", tolerance=1e-2)


def test_a_batch_of_several_chunks(place):
    link = draw_link((1024, 1), "qpsk", -20, 9)
    reports = []
    problem = (link.y, np.broadcast_to(link.h, (1000, 9, 1024, 1)), link.noise, "qpsk")
    found = unmix.detect(
        *problem, method="zf", device="cuda", progress=lambda *at: reports.append(at)
    )
    assert len(reports) > 1
    np.testing.assert_allclose(found.llr, unmix.detect(*problem, method="zf").llr, 1e-3, 1e-3)


def test_it_never_falls_back(python):
    printed = python("""
import os, unmix
os.environ.pop("UNMIX_CUDA", None)
os.environ["CUDA_VISIBLE_DEVICES"] = ""
for method in ("ep", "auto"):
    try:
        unmix.detect([1.0], [[1.0]], 1.0, "bpsk", method=method, device="cuda")
    except (ValueError, RuntimeError) as error:
        print(error)""").splitlines()
    assert "built without CUDA" in printed[0] or "could not find a GPU" in printed[0]
    assert "needs method 'ep'" in printed[1]
