"""Batches, dtypes, bad problems and wrong calls."""

import pickle
import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import mutually_broadcastable_shapes

import unmix
from links import assert_llrs_match, complex_normal, draw_link

METHODS = ["auto", "ep", "lmmse", "zf", "ml", "kbest"]


@given(
    mutually_broadcastable_shapes(num_shapes=3, max_dims=3, max_side=7),
    st.sampled_from(METHODS),
    st.sampled_from([np.complex64, np.complex128]),
)
def test_a_broadcast_batch_has_the_bits_of_its_problems_alone(shapes, method, dtype):
    random = np.random.default_rng(0)
    y_shape, h_shape, noise_shape = shapes.input_shapes
    y = complex_normal(random, *y_shape, 3).astype(dtype)
    h = complex_normal(random, *h_shape, 3, 2).astype(dtype)
    noise = random.uniform(0.1, 1, noise_shape)
    batch = shapes.result_shape
    together = unmix.detect(y, h, noise, "16qam", method=method).llr
    y, h, noise = (
        np.broadcast_to(a, (*batch, *own)) for a, own in ((y, [3]), (h, [3, 2]), (noise, []))
    )
    for at in np.ndindex(batch):
        alone = unmix.detect(y[at], h[at], noise[at], "16qam", method=method).llr
        np.testing.assert_array_equal(together[at], alone)


@pytest.mark.parametrize("method", METHODS)
def test_order_threads_and_strides_change_no_bit(method, isa):
    link = draw_link((5, 3), "qpsk", 10, 5000)
    expected = link.detect(method=method, threads=1).llr
    y, h = np.asfortranarray(link.y)[::-1], np.asfortranarray(link.h)[::-1]
    np.testing.assert_array_equal(
        unmix.detect(y, h, link.noise, "qpsk", method=method).llr[::-1], expected
    )


@pytest.mark.parametrize(
    "case",
    [
        ((2, 2), "256qam", 28),
        ((12, 3), "64qam", 8),
        ("umi_32x8", "64qam", 45),
        ((5, 5), "8psk", 15),
        ((26, 26), "16qam", 17),
    ],
    ids=str,
)
def test_the_passes_of_auto_do_not_depend_on_company(case, isa):
    link = draw_link(*case, count=100)
    easy = draw_link(link.h.shape[1:], *case[1:], count=100, seed=1)
    y, h = np.stack([link.y, easy.y], 1), np.stack([link.h, easy.h], 1)
    mixed = unmix.detect(y, h, link.noise, link.modulation).llr[:, 0]
    np.testing.assert_array_equal(mixed, link.detect().llr)


@pytest.mark.parametrize("gain", [1e-15, 1e-30, 1e12])
@pytest.mark.parametrize("method", METHODS)
def test_units_change_nothing(method, gain):
    link = draw_link((6, 3), "16qam", 12, 50)
    scaled = unmix.detect(
        link.y * gain, link.h * gain, link.noise * gain**2, "16qam", method=method
    )
    assert_llrs_match(scaled.llr, link.detect(method=method).llr, 1e-2)


@pytest.mark.parametrize("method", [*METHODS, "amp"])
@pytest.mark.parametrize("spoiled", ["y", "h", "noise"])
def test_a_nan_spoils_one_problem(method, spoiled, isa):
    link = draw_link((40, 2), "16qam", 10, 20)
    link.noise = np.full(20, link.noise)
    expected = link.detect(method=method).llr
    expected[7] = 0
    getattr(link, spoiled).reshape(20, -1)[7, 0] = np.nan
    with pytest.warns(unmix.StatusWarning, match="1 of 20") as caught:
        result = link.detect(method=method)
    assert len(caught) == 1
    assert result.status[7] == unmix.Status.INVALID_INPUT
    np.testing.assert_array_equal(result.llr, expected)
    np.testing.assert_allclose([result.mean[7], result.var[7]], [[0, 0], [1, 1]], atol=1e-6)


@pytest.mark.parametrize("method", [*METHODS, "amp"])
def test_a_zero_column_silences_its_stream(method):
    link = draw_link((30, 2), "16qam", 20, 20)
    h = np.insert(link.h, 1, 0, axis=-1)
    result = unmix.detect(link.y, h, link.noise, "16qam", method=method)
    np.testing.assert_allclose(result.llr[:, 1], 0, atol=1e-3)
    np.testing.assert_array_equal(result.symbols[:, ::2], link.sent)


def test_a_singular_covariance_spoils_one_problem():
    link = draw_link((3, 2), "qpsk", 10, 4)
    covariance = np.stack([np.eye(3), np.ones((3, 3)), np.eye(3), np.eye(3)]) * link.noise
    with pytest.warns(unmix.StatusWarning, match="1 SINGULAR"):
        result = unmix.detect(link.y, link.h, None, "qpsk", noise_cov=covariance)
    assert_llrs_match(result.llr[[0, 2, 3]], link.detect().llr[[0, 2, 3]], 1e-3)


def test_precision_follows_the_inputs():
    assert unmix.detect([1, -1], [[1], [-1]], 1, "bpsk").llr.dtype == np.float64
    assert draw_link((2, 2), "qpsk", 9, 1).detect().mean.dtype == np.complex64


def test_an_empty_batch():
    assert unmix.detect(np.ones((0, 2)), np.eye(2), 1, "qpsk").llr.shape == (0, 2, 2)


def test_outputs_and_out():
    link = draw_link((4, 4), "16qam", 15, 30)
    first = link.detect()
    expected = link.detect(prior_llr=first.llr).llr
    memory = first.llr
    assert link.detect(prior_llr=first.llr, out=first, outputs="llr") is first
    assert first.llr is memory
    assert not hasattr(first, "mean")
    np.testing.assert_array_equal(first.llr, expected)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(first)).llr, expected)
    with pytest.raises(ValueError, match=r"out\.llr"):
        draw_link((4, 4), "16qam", 15, 31).detect(out=first)


def test_progress_runs_on_the_calling_thread_and_can_stop_the_work():
    link = draw_link((4, 4), "16qam", 15, 1)
    reports = []

    def stop(done, total):
        reports.append((threading.get_ident(), done < total))
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        unmix.detect(
            np.broadcast_to(link.y, (10**6, 4)),
            link.h,
            1,
            "16qam",
            method="ml",
            outputs="bits",
            progress=stop,
        )
    assert reports == [(threading.get_ident(), True)]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"y": np.ones(2)}, r"\(2,\).*\(3, 2\).*swap"),
        ({"y": np.ones((4, 3)), "h": np.ones((5, 3, 2))}, "does not broadcast"),
        ({"y": ["a", "b", "c"]}, "y is a list"),
        ({"noise": -10}, "not dB"),
        ({"noise": None}, "neither"),
        ({"modulation": "17qam"}, "17qam"),
        ({"modulation": ["qpsk"] * 3}, "3 constellations"),
        ({"method": "best"}, "'best'.*'lmmse'"),
        ({"method": "ep", "damping": 1}, "damping is 1"),
        ({"method": "zf", "iterations": 3}, "iterations"),
        ({"prior_llr": np.zeros((2, 3))}, r"\[..., 2, 2\]"),
        ({"noise_diag": np.ones(3)}, "more than one"),
        ({"noise": None, "noise_diag": np.ones(2)}, r"noise_diag.*\[..., 3\]"),
        ({"llr_step": 0}, "llr_step is 0"),
        ({"effort": 300}, "effort is 300"),
        ({"method": "ep", "effort": 4}, "only to method 'auto'"),
        ({"threads": 0}, "threads is 0"),
        ({"outputs": "soft"}, "'soft'"),
        ({"h": np.ones((3, 13)), "method": "ml"}, r"2\^26"),
    ],
)
def test_wrong_calls_name_the_cause(change, message):
    call = {"y": np.ones(3), "h": np.ones((3, 2)), "noise": 1, "modulation": "qpsk"}
    with pytest.raises((ValueError, TypeError), match=message):
        unmix.detect(**(call | change))


def test_import_loads_numpy_alone(python):
    loaded = python("import sys, unmix; print(*{name.split('.')[0] for name in sys.modules})")
    assert not {"scipy", "matplotlib", "typer", "rich", "h5py", "sklearn", "pandas"} & set(
        loaded.split()
    )
