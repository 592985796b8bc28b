"""What the defaults promise."""

import numpy as np
import pytest

import unmix
from links import draw_link, gain_from_rescaling, information

LINKS = [
    ((2, 2), "16qam", 18),
    ((4, 4), "16qam", 20),
    ((8, 8), "16qam", 19),
    ((16, 16), "64qam", 27),
    ((11, 14), "qpsk", 12),
    ((6, 6), "8psk", 14),
    ((64, 16), "64qam", 13),
    ("umi_32x8", "64qam", 19),
    ("cdlb_4x4", "16qam", 20),
]


@pytest.mark.parametrize("method", ["auto", "ep"])
@pytest.mark.parametrize("case", LINKS, ids=str)
def test_llrs_are_honest(case, method):
    link = draw_link(*case, count=4000)
    assert gain_from_rescaling(link.detect(method=method).llr, link.bits) < 0.01


@pytest.mark.parametrize("case", [case for case in LINKS if case[0] != (64, 16)], ids=str)
def test_ep_beats_the_textbook_form(case):
    link = draw_link(*case, count=10_000)
    assert link.error_rate(method="ep") < link.error_rate(method="ep", variant="textbook")


@pytest.mark.parametrize("method", ["auto", "ep", "lmmse"])
@pytest.mark.parametrize("size", [(4, 4), (16, 16)])
def test_error_rate_never_rises_with_snr(size, method):
    levels = (10, 20, 30, 50, 70, 100, 140, np.inf)
    rates = [draw_link(size, "16qam", snr_db, 2000).error_rate(method=method) for snr_db in levels]
    assert rates == sorted(rates, reverse=True)
    assert rates[-1] == 0


@pytest.mark.parametrize("method", ["auto", "ep", "amp"])
def test_priors_add_extrinsic_information(method):
    link = draw_link((24, 8), "16qam", 6, 100)
    prior = np.random.default_rng(0).normal(4 * (2.0 * link.bits - 1), np.sqrt(8))
    helped = link.detect(method=method, prior_llr=prior)
    assert information(helped.extrinsic, link.bits) > information(
        link.detect(method=method).llr, link.bits
    )
    np.testing.assert_allclose(helped.llr, helped.extrinsic + prior, atol=1e-4)


def test_known_bits_stay_known():
    link = draw_link((4, 4), "16qam", 15, 200)
    prior = np.zeros(link.bits.shape)
    prior[:, 0] = np.where(link.bits[:, 0], np.inf, -np.inf)
    result = link.detect(prior_llr=prior)
    assert np.isfinite(result.extrinsic).all()
    np.testing.assert_array_equal(result.symbols[:, 0], link.sent[:, 0])


def test_amp_matches_ep_on_a_tall_channel():
    link = draw_link((64, 16), "64qam", 15, 500)
    assert link.error_rate(method="amp") < 1.05 * link.error_rate(method="ep")


@pytest.mark.parametrize(
    ("case", "status", "share"),
    [
        (("umi_32x8", "64qam", 22), "UNSUITED", 0.95),
        (((16, 16), "16qam", 20), "NOT_CONVERGED", 0.05),
    ],
)
def test_amp_reports_being_outside_its_regime(case, status, share):
    with pytest.warns(unmix.StatusWarning, match=status):
        result = draw_link(*case, count=500).detect(method="amp")
    assert np.mean(result.status == unmix.Status[status]) > share
    assert not result.llr[result.status != 0].any()
