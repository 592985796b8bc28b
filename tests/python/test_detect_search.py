"""K-best, and `auto`, against exact detection."""

import numpy as np
import pytest

import unmix
from links import assert_llrs_match, complex_normal, draw_link, information


@pytest.mark.parametrize("with_priors", [False, True])
@pytest.mark.parametrize("streams", [["16qam", "16qam"], ["bpsk", "16qam"], ["qpsk"] * 4])
def test_a_search_that_prunes_nothing_is_exact(streams, with_priors, isa):
    random = np.random.default_rng(0)
    y, h = complex_normal(random, 21, 3), complex_normal(random, 21, 3, len(streams))
    shape = unmix.detect(y, h, 1, streams).llr.shape
    problem = {
        "y": y,
        "h": h,
        "noise": 0.8,
        "modulation": streams,
        "prior_llr": random.normal(0, 2, shape) if with_priors else None,
    }
    found, exact = (
        unmix.detect(**problem, method="kbest", paths=256),
        unmix.detect(**problem, method="ml"),
    )
    assert_llrs_match(found.extrinsic, exact.extrinsic, 1e-8)


@pytest.mark.parametrize("snr_db", [6, 12, 18, 24])
def test_auto_carries_the_information_of_ml_at_4x4(snr_db):
    link = draw_link((4, 4), "16qam", snr_db, 3000)
    assert (
        information(link.detect().llr, link.bits)
        > information(link.detect(method="ml").llr, link.bits) - 0.01
    )


@pytest.mark.parametrize("strength", [1, 4, 16])
def test_extrinsic_information_is_near_mls(strength):
    link = draw_link((4, 4), "16qam", 12, 1500)
    prior = np.random.default_rng(1).normal(strength * (2.0 * link.bits - 1), np.sqrt(2 * strength))
    found, exact = (
        information(link.detect(method=method, prior_llr=prior).extrinsic, link.bits)
        for method in ("auto", "ml")
    )
    assert found == pytest.approx(exact, abs=0.025)


@pytest.mark.parametrize(
    "case",
    [
        ((2, 2), "256qam", 30),
        ((8, 8), "1024qam", 20),
        ((3, 6), "qpsk", 20),
        ((32, 32), "16qam", 18),
        ((16, 16), "qpsk", 3),
        ((64, 64), "16qam", 17),
        ((9, 9), "8psk", 15),
    ],
    ids=str,
)
def test_auto_is_never_worse_than_ep_or_lmmse(case):
    link = draw_link(*case, count=12_000 // case[0][1])
    assert link.error_rate() <= 1.01 * min(
        link.error_rate(method="ep"), link.error_rate(method="lmmse")
    )


def test_kbest_refuses_psk():
    with pytest.raises(ValueError, match="needs BPSK or QAM"):
        draw_link((2, 2), "8psk", 9, 1).detect(method="kbest")


def test_auto_is_exact_for_a_few_bits_of_psk():
    link = draw_link((2, 2), "8psk", 25, 500)
    np.testing.assert_array_equal(link.detect().llr, link.detect(method="ml").llr)
