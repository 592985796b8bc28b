"""What a receiver asks for: a slot in either order, int8 LLRs, and the noise of each antenna."""

import numpy as np
import pytest
from scipy.special import logsumexp

import twins
import unmix
from links import assert_llrs_match, complex_normal, draw_link

METHODS = ["auto", "ep", "lmmse", "zf", "ml", "kbest"]


def draw_slot(antennas, streams, symbols=14, subcarriers=35):
    random = np.random.default_rng(0)
    h = complex_normal(random, subcarriers, antennas, streams).astype("c8")
    return complex_normal(random, symbols, subcarriers, antennas).astype("c8"), h


@pytest.mark.parametrize("demap", ["app", "maxlog"])
@pytest.mark.parametrize("points", [4, 16, 64, 256, 1024, 4096])
@pytest.mark.parametrize(("dtype", "tolerance"), [("c16", 1e-9), ("c8", 2e-4)])
def test_qam_results_equal_a_sum_over_all_points(points, demap, dtype, tolerance, isa):
    qam = unmix.constellation(f"{points}qam")
    y = 1.3 * complex_normal(np.random.default_rng(0), 120).astype(dtype)
    noise = np.geomspace(1e-6, 1e3, len(y))
    found = unmix.detect(y[:, None], np.ones((1, 1), dtype), noise, qam, demap=demap)
    llr = found.llr[:, 0]
    scores = -(abs(y[:, None] - qam.points) ** 2) / noise[:, None]
    total = logsumexp if demap == "app" else np.max
    exact = np.stack(
        [total(scores[:, b == 1], 1) - total(scores[:, b == 0], 1) for b in qam.bits.T], 1
    )
    assert np.all(abs(llr - exact) < tolerance * (1 + abs(exact) + 1e-2 / noise[:, None]))
    np.testing.assert_array_equal(found.symbols[:, 0], scores.argmax(1))
    mean, variance = twins.moments(qam.points, scores)
    assert_llrs_match(found.mean[:, 0], mean, tolerance)
    np.testing.assert_allclose(found.var[:, 0], variance, 10 * tolerance, 1e-3 * tolerance)


@pytest.mark.parametrize("method", ["lmmse", "zf"])
@pytest.mark.parametrize(
    "size", [(1, 1), (2, 1), (4, 1), (2, 2), (4, 2), (4, 3), (7, 3), (16, 4), (9, 5)], ids=str
)
def test_a_slot_in_any_order_matches_its_twin(size, method, isa):
    y, h = draw_slot(*size)
    llr = unmix.detect(y, h, 0.2, "64qam", method=method).llr
    flat_h = np.tile(h, (len(y), 1, 1))
    flat_y = y.reshape(-1, size[0])
    points = unmix.constellation("64qam").points
    twin = twins.linear(
        flat_y.astype(complex), flat_h.astype(complex), 0.2, points, zero_forcing=method == "zf"
    )
    assert_llrs_match(llr.reshape(twin.shape), twin, 5e-3)

    def same_bits(y, h):
        return unmix.detect(y, h, 0.2, "64qam", method=method).llr

    np.testing.assert_array_equal(same_bits(flat_y, flat_h).reshape(llr.shape), llr)
    np.testing.assert_array_equal(
        same_bits(y.swapaxes(0, 1).copy(), h[:, None]).swapaxes(0, 1), llr
    )
    planes = np.moveaxis(np.moveaxis(y, -1, 0).copy(), 0, -1)
    np.testing.assert_array_equal(same_bits(planes, np.asfortranarray(h)), llr)


@pytest.mark.parametrize("size", [(4, 1), (4, 2), (4, 3), (16, 5), (7, 7)], ids=str)
@pytest.mark.parametrize("method", ["auto", "ep", "lmmse", "zf"])
@pytest.mark.parametrize(("value", "dtype"), [(np.nan, "c8"), (np.inf, "c8"), (np.nan, "c16")])
def test_a_bad_sample_spoils_one_vector_of_a_slot(value, dtype, method, size, isa):
    y, h = (each.astype(dtype) for each in draw_slot(*size))
    expected = unmix.detect(y, h, 0.2, "16qam", method=method, llr_step=0.5).llr
    y[5, 17, 2] = value
    expected[5, 17] = 0
    with pytest.warns(unmix.StatusWarning, match="1 of 490"):
        result = unmix.detect(y, h, 0.2, "16qam", method=method, llr_step=0.5, outputs="llr")
    assert result.status[5, 17] == unmix.Status.INVALID_INPUT
    np.testing.assert_array_equal(result.llr, expected)


@pytest.mark.parametrize("dtype", ["c8", "c16"])
@pytest.mark.parametrize("streams", [1, 2, 3, 5])
@pytest.mark.parametrize("modulation", ["bpsk", "qpsk", "8psk", "16qam", "64qam", "256qam"])
def test_int8_llrs_are_rounded_and_saturated(modulation, streams, dtype, isa):
    y, h = (each.astype(dtype) for each in draw_slot(5, streams, symbols=3))
    problem = (y, h, np.geomspace(1e-9, 10, 35), modulation)
    whole = unmix.detect(*problem, method="lmmse")
    small = unmix.detect(*problem, method="lmmse", llr_step=0.25)
    assert small.llr.dtype == np.int8
    np.testing.assert_array_equal(small.llr, np.rint(np.clip(whole.llr * 4, -127, 127)))
    np.testing.assert_array_equal(small.bits, whole.llr > 0)


def test_int8_llrs_go_back_in_as_priors():
    link = draw_link((4, 4), "16qam", 14, 60)
    first = link.detect(llr_step=0.25)
    whole = link.detect(prior_llr=first.extrinsic * 0.25)
    small = link.detect(prior_llr=first.extrinsic, llr_step=0.25, out=first)
    for name in ("llr", "extrinsic"):
        np.testing.assert_array_equal(
            getattr(small, name), np.rint(np.clip(getattr(whole, name) * 4, -127, 127))
        )


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", [(5,), (35, 5), (14, 1, 5)], ids=str)
def test_noise_for_each_antenna_is_whitening(shape, method):
    y, h = (each.astype(complex) for each in draw_slot(5, 2))
    variance = np.random.default_rng(1).uniform(0.01, 1, shape)
    found = unmix.detect(y, h, None, "16qam", method=method, noise_diag=variance, h_error=0.05)
    spread = np.sqrt(variance + 0.1)
    white = unmix.detect(y / spread, h / spread[..., None], 1, "16qam", method=method)
    assert_llrs_match(found.llr, white.llr, 1e-6)


@pytest.mark.parametrize("method", ["auto", "lmmse"])
def test_an_antenna_of_huge_noise_is_left_out(method):
    y, h = draw_slot(4, 2)
    found = unmix.detect(y, h, None, "16qam", method=method, noise_diag=[0.1, 0.1, 0.1, 1e30])
    assert_llrs_match(
        found.llr, unmix.detect(y[..., :3], h[:, :3], 0.1, "16qam", method=method).llr, 1e-3
    )


def test_a_negative_variance_spoils_its_own_problems():
    y, h = draw_slot(4, 2)
    variance = np.ones((35, 4))
    variance[3, 1] = -1
    with pytest.warns(unmix.StatusWarning, match="14 of 490"):
        assert unmix.detect(y, h, None, "qpsk", noise_diag=variance).status[:, 3].all()
