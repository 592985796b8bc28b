"""Batches, units, bad signals and wrong calls."""

import json
import pickle

import numpy as np
import PIL.Image
import pytest
import scipy.io

import unmix
from problems import draw_problem, nmse_db, single, variable_density_mask

METHODS = ["auto", "amp", "ep", "sbl", "fista", "twist"]


@pytest.fixture(scope="module")
def problem():
    return draw_problem(size=(70, 110), count=30)


@pytest.mark.parametrize("method", METHODS)
def test_a_signal_has_the_same_bits_in_any_company(problem, method, isa):
    y, a = single(problem.y), unmix.Operator(single(problem.a))
    together = unmix.recover(y, a, method=method, threads=1).x
    np.testing.assert_array_equal(
        unmix.recover(y[::-1].reshape(5, 6, -1), a, method=method).x.reshape(30, -1), together[::-1]
    )
    np.testing.assert_array_equal(unmix.recover(y[29], a, method=method).x, together[29])


@pytest.mark.parametrize(
    ("y_unit", "a_unit"), [(1e-9, 1), (1e9, 1), (1, 1e9), (1, 1e-9), (1e-9, 1e-9)]
)
@pytest.mark.parametrize("method", METHODS)
def test_units_only_rescale_the_answer(problem, method, y_unit, a_unit):
    expected = problem.recover(method=method)
    scaled = unmix.recover(single(problem.y * y_unit), single(problem.a * a_unit), method=method)
    assert nmse_db(scaled.x * (a_unit / y_unit), expected.x) < -55
    assert scaled.var.mean() * (a_unit / y_unit) ** 2 == pytest.approx(
        expected.var.mean(), rel=0.05
    )


@pytest.mark.parametrize("method", METHODS)
def test_a_nan_spoils_one_signal_and_zeros_give_zeros(problem, method):
    y = single(problem.y)
    y[3, 0], y[4] = np.nan, 0
    with pytest.warns(unmix.StatusWarning, match="1 of 30"):
        result = unmix.recover(y, single(problem.a), method=method)
    assert not result.x[3:5].any()
    np.testing.assert_array_equal(result.x[5:], problem.recover(method=method).x[5:])


def test_a_bad_signal_gets_the_moments_of_the_prior(problem):
    with pytest.warns(unmix.StatusWarning):
        result = unmix.recover(np.full(70, np.inf), problem.a, prior=unmix.Gaussian(2, 3))
    np.testing.assert_allclose([result.x, result.var], [[2] * 110, [3] * 110], rtol=1e-6)


def test_a_zero_column_and_repeated_rows(problem):
    a = np.tile(np.insert(problem.a, 0, 0, axis=1), (2, 1))
    y = problem.x @ a[:, 1:].T + np.random.default_rng(0).normal(0, 0.004, (30, 140))
    result = unmix.recover(y, a)
    assert nmse_db(result.x[:, 1:], problem.x) < -43
    assert result.var[:, 0].mean() == pytest.approx(np.mean(problem.x**2), rel=0.3)
    np.testing.assert_allclose(
        unmix.recover(y, a, prior=unmix.BernoulliGaussian(0.1)).var[:, 0], 0.1, rtol=0.01
    )


def test_out_empty_batches_and_pickling(problem):
    first = problem.recover(method="fista")
    memory = first.x
    assert problem.recover(out=first) is first
    assert np.shares_memory(first.x, memory)
    np.testing.assert_array_equal(first.x, problem.recover().x)
    assert unmix.recover(problem.y[:0], problem.a).x.shape == (0, 110)
    copy = pickle.loads(pickle.dumps(first))
    np.testing.assert_array_equal([copy.x, copy.var], [first.x, first.var])
    np.testing.assert_array_equal(copy.active, first.active)
    assert copy.attempts[0] == first.attempts[0]
    assert copy.prior[0].density == first.prior[0].density


def test_an_exception_in_a_callback_reaches_the_caller(problem):
    with pytest.raises(ZeroDivisionError):
        problem.recover(prior=lambda r, noise: 1 / 0)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"y": np.ones(5)}, r"\(5,\).*\(3, 5\).*transposed"),
        ({"A": np.zeros((3, 5))}, "all zeros"),
        ({"A": np.full((3, 5), np.nan)}, "NaN"),
        ({"noise": -1}, "not dB"),
        ({"noise": [1, 2]}, "noise has shape"),
        ({"method": "vamp", "lam": 1}, "only to the methods"),
        ({"method": "fista", "prior": unmix.Gaussian()}, "take no prior"),
        ({"prior": unmix.Gaussian(np.ones(4))}, "4 elements, but x has 5"),
        ({"prior": unmix.BernoulliGaussian(bounds=(1, 2))}, "outside its bounds"),
        ({"prior": "qpsk"}, "prior is complex"),
        ({"prior": unmix.Gaussian}, "prior is"),
        ({"basis": "bior2.2"}, "not orthogonal"),
        ({"likelihood": unmix.Quantised([1, 0])}, "ascending"),
        ({"x0": np.ones(3)}, "x0 has shape"),
        ({"method": "fista", "joint": True}, "pooling or joint"),
        ({"method": "sbl", "prior": unmix.Laplace()}, "learns its own prior"),
        ({"joint": True, "prior": unmix.Laplace()}, "mixture of Gaussians"),
        ({"bounds": (1, 2)}, "leaves out the 0"),
        ({"bounds": (1, 0), "method": "fista"}, "lower must be below"),
        ({"bounds": (0, 1), "basis": "dct"}, "with a basis"),
        ({"bounds": (0, 1), "y": np.ones(3, complex)}, "signal is complex"),
        ({"bounds": (0, 1), "prior": unmix.Gaussian(bounds=(0, 2))}, "only one of them"),
        ({"bounds": (0, 1), "prior": "bpsk"}, "bounds need a prior"),
    ],
)
def test_wrong_calls_name_the_cause(change, message):
    with pytest.raises((ValueError, TypeError), match=message):
        unmix.recover(**({"y": np.ones(3), "A": np.ones((3, 5))} | change))


def test_the_command_with_matlab_columns(cli, problem):
    scipy.io.savemat("problem.mat", {"y": problem.y.T, "A": problem.a})
    assert json.loads(cli("recover problem.mat -o x.mat --json"))["method"] == "vamp"
    np.testing.assert_array_equal(
        scipy.io.loadmat("x.mat")["x"].T, unmix.recover(problem.y, problem.a).x
    )


def test_the_command_with_a_shared_support_and_bounds(cli, problem):
    x = np.random.default_rng(0).random((4, 110)) * (problem.x[0] != 0)
    np.savez("problem.npz", y=x @ problem.a.T, A=problem.a)
    cli("recover problem.npz --joint --bounds 0,1 --method sbl -o x.npz")
    with np.load("x.npz") as written:
        np.testing.assert_allclose(written["x"], x, atol=1e-6)
        np.testing.assert_array_equal(written["active"] > 0.5, x != 0)
    cli("recover problem.npz --non-negative --method fista -o x.npy")
    assert np.load("x.npy").min() == 0
    assert "LOWER,UPPER" in cli("recover problem.npz --bounds 0", code=2)


def test_the_command_from_a_spectrum_to_an_image(cli):
    image = np.kron(np.random.default_rng(0).integers(0, 2, (8, 8)), np.ones((8, 8))) * 255
    mask = variable_density_mask(64)
    np.save("kspace.npy", np.fft.fft2(image) * mask)
    PIL.Image.fromarray(mask).save("mask.png")
    cli("recover kspace.npy mask.png --sampled fourier --basis haar -o image.png")
    with PIL.Image.open("image.png") as written:
        np.testing.assert_allclose(written, image, atol=2)


def test_the_demo(cli):
    assert "-45." in cli("demo recover")
