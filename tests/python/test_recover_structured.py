"""Matrices that are far from random."""

import numpy as np
import pytest
import scipy.fft
import scipy.sparse

import unmix
from links import complex_normal
from problems import draw_problem, nmse_db


def blurred_spikes(size):
    offsets = np.arange(-12, 13)
    a = scipy.sparse.diags_array(
        list(np.exp(-(offsets**2) / 4.5)), offsets=offsets, shape=(size, size)
    )
    x = (np.arange(size) % 50 == 25) * 1.0
    return a @ x + np.random.default_rng(0).normal(0, 0.002, size), a, x


@pytest.mark.parametrize(("size", "method"), [(200, "sbl"), (2100, "sbl"), (20_000, "fista")])
def test_a_blur(size, method):
    y, a, x = blurred_spikes(size)
    result = unmix.recover(y, a)
    assert result.method == method
    assert nmse_db(result.x, x) < -40


def test_vamp_on_a_blur_says_that_it_is_unsuited():
    with pytest.warns(unmix.StatusWarning, match="UNSUITED"):
        unmix.recover(*blurred_spikes(200)[:2], method="vamp")


def test_directions_on_a_fine_grid():
    a = np.exp(2j * np.pi * np.outer(range(64), range(256)) / 256)
    x = np.zeros(256, complex)
    x[[20, 90, 200]] = 1, 1j, -1
    y = a @ x + 0.05 * complex_normal(np.random.default_rng(0), 64)
    assert nmse_db(unmix.recover(y, a).x, x) < -38


@pytest.mark.parametrize("gain", [1e-3, 1e-7, 1e-14])
def test_a_faint_column_does_not_magnify_the_noise(gain):
    problem = draw_problem(size=(100, 200), count=30)
    x = problem.x * (np.arange(200) != 5)
    y = problem.y + (x - problem.x) @ problem.a.T
    assert nmse_db(unmix.recover(y, problem.a * np.where(np.arange(200) == 5, gain, 1)).x, x) < -40


def test_an_unmeasured_element_keeps_its_prior():
    problem = draw_problem(size=(100, 200), count=1)
    a = problem.a * (np.arange(200) != 5)
    result = unmix.recover(a @ problem.x[0], a, prior=unmix.BernoulliGaussian(0.1))
    assert result.var[5] == pytest.approx(0.1)


@pytest.mark.parametrize("kind", ["two bases", "common mean"])
def test_the_automatic_lam(kind):
    random = np.random.default_rng(0)
    two_bases = np.c_[np.eye(200), scipy.fft.dct(np.eye(200), norm="ortho")]
    a = two_bases if kind == "two bases" else (random.normal(size=(200, 400)) + 3) / 14
    x = random.normal(size=(4, 400)) * (random.random((4, 400)) < 0.05)
    result = unmix.recover(x @ a.T + random.normal(0, 0.01, (4, 200)), a, method="fista")
    assert nmse_db(result.x, x) < -26
    assert result.lam.min() > 1e-4
