"""Against slow float64 detectors, on every instruction set."""

import numpy as np
import pytest
from scipy.special import softmax

import twins
import unmix
from links import assert_llrs_match, complex_normal, draw_link

LINKS = [
    ((1, 1), "4096qam", 30),
    ((3, 2), "bpsk", 3),
    ((5, 5), "16qam", 15),
    ((7, 3), "8psk", 8),
    ((4, 6), "qpsk", 10),
    ((13, 11), "256qam", 22),
    ((9, 7), "1024qam", 5),
    ((70, 33), "64qam", 14),
]
PRECISIONS = [(np.complex128, 1e-6), (np.complex64, 2e-2)]


def random_priors(link):
    return np.random.default_rng(1).normal(2.0 * link.bits - 1, 1.5)


@pytest.mark.parametrize(("dtype", "tolerance"), PRECISIONS)
@pytest.mark.parametrize("with_priors", [False, True])
@pytest.mark.parametrize("case", LINKS, ids=str)
def test_ep_and_linear_methods(case, with_priors, dtype, tolerance, isa):
    link = draw_link(*case, count=19, dtype=dtype)
    prior = random_priors(link) if with_priors else None
    points = unmix.constellation(link.modulation).points
    problem = (link.y.astype(complex), link.h.astype(complex), link.noise, points, prior)
    expected = {"ep": twins.Ep(*problem).llr(), "lmmse": twins.linear(*problem)}
    if case[0][0] >= case[0][1]:
        expected["zf"] = twins.linear(*problem, zero_forcing=True)
    for method, llr in expected.items():
        assert_llrs_match(link.detect(method=method, prior_llr=prior).llr, llr, tolerance)


@pytest.mark.parametrize(("dtype", "tolerance"), PRECISIONS)
@pytest.mark.parametrize("case", [((41, 5), "16qam", 6), ((60, 9), "8psk", 5)], ids=str)
def test_amp(case, dtype, tolerance, isa):
    link = draw_link(*case, count=19, dtype=dtype)
    points = unmix.constellation(link.modulation).points
    expected = twins.amp(link.y.astype(complex), link.h.astype(complex), link.noise, points)
    assert_llrs_match(link.detect(method="amp").llr, expected, tolerance)


def test_ml_with_a_modulation_for_each_stream(isa):
    random = np.random.default_rng(0)
    own = unmix.Constellation(3 * complex_normal(random, 4) + 1)
    streams = [unmix.constellation("bpsk"), own, unmix.constellation("16qam")]
    y, h = complex_normal(random, 11, 2), complex_normal(random, 11, 2, 3)
    result = unmix.detect(y, h, 0.7, streams, method="ml")
    exact = twins.maximum_likelihood(y, h, 0.7, [each.points for each in streams])
    for k, (each, log_weight) in enumerate(zip(streams, exact, strict=True)):
        used = each.bits_per_symbol
        assert_llrs_match(result.llr[:, k, :used], twins.bit_llrs(log_weight), 1e-9)
        assert not result.llr[:, k, used:].any()
        mean, variance = twins.moments(each.points, log_weight)
        np.testing.assert_allclose(result.mean[:, k], mean, atol=1e-9)
        np.testing.assert_allclose(result.var[:, k], variance, atol=1e-9)
        np.testing.assert_array_equal(result.symbols[:, k], softmax(log_weight, -1).argmax(-1))
    np.testing.assert_array_equal(result.bits, result.llr > 0)


def test_channel_error_is_noise_at_each_antenna(isa):
    link = draw_link((5, 3), "16qam", 15, 9, dtype=complex)
    error = np.random.default_rng(0).uniform(0, 0.1, link.h.shape)
    spread = np.sqrt(link.noise + error.sum(axis=-1))
    points = unmix.constellation("16qam").points
    expected = twins.linear(link.y / spread, link.h / spread[..., None], 1, points)
    assert_llrs_match(link.detect(method="lmmse", h_error=error).llr, expected, 1e-9)
