"""Real samples, a real channel and a real constellation have real noise."""

import numpy as np
import pytest

import twins
import unmix
from links import assert_llrs_match, gain_from_rescaling

PAM = unmix.Constellation([-3.0, -1.0, 3.0, 1.0])
UNEVEN = unmix.Constellation([-3.0, -0.5, 3.0, 0.5])
BPSK = unmix.constellation("bpsk")


def draw(antennas, streams, modulation, noise, count):
    random = np.random.default_rng(0)
    h, sent = (
        random.normal(size=(count, antennas, streams)),
        random.integers(len(modulation.points), size=(count, streams)),
    )
    y = np.einsum("nmk,nk->nm", h, modulation.points.real[sent])
    return y + random.normal(0, noise**0.5, y.shape), h, modulation.bits[sent]


@pytest.mark.parametrize("method", ["auto", "ep", "lmmse", "zf", "ml", "kbest"])
@pytest.mark.parametrize(
    "noise",
    [{"noise": 0.5}, {"noise_diag": [0.5]}, {"noise_cov": [[0.5]]}, {"noise": 0.2, "h_error": 0.3}],
)
def test_bpsk_has_the_textbook_llr(noise, method):
    y = np.linspace(-2, 2, 9)
    found = unmix.detect(
        y[:, None], [[1.0]], modulation="bpsk", method=method, **({"noise": None} | noise)
    )
    assert_llrs_match(found.llr.ravel(), -2 * y / 0.5, 1e-9)


def test_anything_complex_makes_the_noise_complex():
    assert unmix.detect([1 + 0j], [[1.0]], 1.0, "bpsk").llr.item() == pytest.approx(-4)
    assert unmix.detect([1.0], [[1.0]], 1.0, "qpsk").llr[0, 0] == pytest.approx(-(8**0.5))


def test_lmmse_is_that_of_the_real_model():
    y, h, _ = draw(4, 3, PAM, 0.7, 20)
    gains = np.linalg.solve(h.swapaxes(1, 2) @ h + 0.7 / 5 * np.eye(3), h.swapaxes(1, 2))
    bias = np.einsum("nkm,nmk->nk", gains, h)
    estimate, variance = np.einsum("nkm,nm->nk", gains, y) / bias, 5 * (1 / bias - 1)
    scores = -((estimate[..., None] - PAM.points.real) ** 2) / (2 * variance[..., None])
    assert_llrs_match(
        unmix.detect(y, h, 0.7, PAM, method="lmmse").llr, twins.bit_llrs(scores), 1e-8
    )


@pytest.mark.filterwarnings("ignore::unmix.StatusWarning")
@pytest.mark.parametrize(
    ("size", "modulation", "noise", "method"),
    [
        ((8, 8), PAM, 1, "auto"),
        ((8, 8), UNEVEN, 0.5, "auto"),
        ((8, 8), BPSK, 1.5, "ep"),
        ((80, 12), PAM, 20, "amp"),
    ],
)
def test_llrs_are_honest(size, modulation, noise, method):
    y, h, bits = draw(*size, modulation, noise, 2000)
    result = unmix.detect(y, h, noise, modulation, method=method)
    assert np.mean(result.status == 0) > 0.98
    assert gain_from_rescaling(result.llr, bits) < 0.01


def test_a_block_of_real_samples():
    random = np.random.default_rng(0)
    y = random.choice([-1.0, 1.0], (4000, 1)) + random.normal(0, 0.5, (4000, 1))
    result = unmix.detect_block(y, 1 + random.normal(0, 0.5, (50, 1)), np.ones((50, 1)), "bpsk")
    assert np.median(result.llr.ravel() / (-2 * y.ravel() / 0.25)) == pytest.approx(1, abs=0.1)
