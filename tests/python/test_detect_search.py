"""K-best, and `auto`, against exact detection."""

import numpy as np
import pytest
from scipy.special import expit, rel_entr

import unmix
from links import assert_llrs_match, complex_normal, draw_link, gain_from_rescaling, information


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


@pytest.mark.parametrize("with_priors", [False, True])
def test_a_search_of_any_points_that_prunes_nothing_is_exact(with_priors, isa):
    random = np.random.default_rng(0)
    streams = ["8psk", unmix.Constellation(complex_normal(random, 4) + 1), "qpsk"]
    y, h = complex_normal(random, 21, 2), complex_normal(random, 21, 2, 3)
    prior = random.normal(0, 2, (21, 3, 3)) if with_priors else None
    found, exact = (
        unmix.detect(y, h, 0.8, streams, prior_llr=prior, **options)
        for options in ({"method": "kbest", "paths": 256}, {"method": "ml"})
    )
    assert_llrs_match(found.extrinsic, exact.extrinsic, 1e-8)
    np.testing.assert_allclose(found.mean, exact.mean, atol=1e-8)


@pytest.mark.parametrize(
    ("case", "count"),
    [
        (((5, 5), "8psk", 17), 2000),
        (((2, 4), "16psk", 50), 200),
        (((2, 4), "16psk", 30), 200),
        (((2, 5), "8psk", 36), 300),
        (((1, 3), "32psk", 60), 300),
    ],
    ids=str,
)
def test_auto_makes_the_errors_of_ml_on_psk(case, count):
    link = draw_link(*case, count=count)
    assert link.error_rate() <= 1.1 * link.error_rate(method="ml") + 2e-3
    found, exact = (
        information(link.detect(method=method).llr, link.bits) for method in ("auto", "ml")
    )
    assert found > exact - 0.01


@pytest.mark.parametrize("sizes", [(24, 25), (40, 41), (48, 49)], ids=str)
def test_no_step_in_the_error_rate_between_sizes(sizes):
    links = [draw_link((size, size), "64qam", 27, 400) for size in sizes]
    assert all(link.error_rate() < 0.2 * link.error_rate(method="ep") for link in links)


def test_a_search_that_is_too_deep_gives_way_to_ep():
    link = draw_link((128, 128), "16qam", 17.5, 32)
    assert (
        information(link.detect().llr, link.bits)
        > information(link.detect(method="ep").llr, link.bits) - 0.005
    )


@pytest.mark.parametrize(
    "case",
    [
        ((2, 2), "qpsk", 0),
        ((2, 2), "16qam", 12),
        ((1, 2), "16qam", 30),
        ((4, 2), "64qam", 10),
        ((2, 2), "256qam", 28),
    ],
    ids=str,
)
def test_two_streams_carry_the_information_of_ml(case, isa):
    link = draw_link(*case, count=500)
    found, exact = link.detect(), link.detect(method="ml")
    assert information(found.llr, link.bits) > information(exact.llr, link.bits) - 0.002
    assert np.mean(abs(found.mean - exact.mean) ** 2) < 0.01 * exact.var.mean()


@pytest.mark.parametrize("case", [((2, 2), "64qam", 0), ((1, 2), "256qam", 10)], ids=str)
def test_two_streams_in_noise_that_spans_many_levels(case):
    link = draw_link(*case, count=200)
    found, exact = (link.detect(method=method).llr for method in ("auto", "ml"))
    ones = expit(exact)
    lost = rel_entr(ones, expit(found)) + rel_entr(1 - ones, expit(-found))
    assert lost.mean() / np.log(2) < 0.001


@pytest.mark.parametrize(
    "case",
    [((8, 4), "16qam", 26), ((8, 5), "8psk", 26), ((32, 8), "64qam", 33), ((52, 26), "16qam", 26)],
    ids=str,
)
def test_two_nearly_parallel_users(case):
    link = draw_link(*case, count=500)
    second = unmix.constellation(link.modulation).points[link.sent[:, 1:2]]
    turn = np.exp(2j * np.pi * np.random.default_rng(1).random((500, 1)))
    moved = link.h[..., 0] * turn + 0.03 * link.h[..., 1]
    link.y += (moved - link.h[..., 1]) * second
    link.h[..., 1] = moved
    widest = information(link.detect(method="kbest", paths=256).llr, link.bits)
    assert information(link.detect().llr, link.bits) > widest - 0.002


def test_two_streams_of_different_qams_with_the_noise_understated():
    link = draw_link((2, 2), "64qam", 24, 1000)
    found, exact = (
        unmix.detect(link.y, link.h, link.noise / 1e3, ["16qam", "64qam"], method=method).symbols
        for method in ("auto", "ml")
    )
    assert np.mean(found != exact) < 0.005


@pytest.mark.parametrize(
    "case", [((2, 2), "256qam", 30), ((6, 6), "64qam", 26), ((4, 4), "8psk", 16)], ids=str
)
def test_more_effort_makes_fewer_errors_and_stays_honest(case):
    link = draw_link(*case, count=4000)
    rates = [link.error_rate(effort=effort) for effort in (1, 4, 256)]
    assert link.error_rate(method="lmmse") > rates[0] > max(rates[1:])
    assert gain_from_rescaling(link.detect(effort=4).llr, link.bits) < 0.01


def test_auto_is_exact_for_a_few_bits_of_psk():
    link = draw_link((2, 2), "8psk", 25, 500)
    np.testing.assert_array_equal(link.detect().llr, link.detect(method="ml").llr)
