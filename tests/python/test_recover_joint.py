"""Signals that share a support."""

import numpy as np
import pytest
from scipy.special import expit

import hard_problems as hard
import unmix
from links import complex_normal
from problems import draw_matrix, nmse_db


def shared_support(kind="gaussian", groups=4, snapshots=6, size=(41, 101), non_zeros=16):
    random = np.random.default_rng(0)
    a = draw_matrix(kind, *size, random)
    support = hard.sparse(random, groups, size[1], non_zeros) != 0
    shape = (groups, snapshots, size[1])
    x = support[:, None] * (
        complex_normal(random, *shape) if kind == "complex" else random.normal(size=shape)
    )
    y = hard.measure(random, a, x.reshape(-1, size[1]), 0.02).y
    return y.reshape(groups, snapshots, -1), a, x, support


def test_the_posterior_is_the_closed_form(isa):
    r = complex_normal(np.random.default_rng(0), 3, 13)
    share = expit(np.log(0.3 / 0.7) + np.sum(abs(r) ** 2 * (1 / 0.5 - 1 / 2.5) - np.log(5), 0))
    known = {"prior": unmix.BernoulliGaussian(0.3, 2), "noise": 0.5, "max_iter": 1, "tol": 0}
    result = unmix.recover(r, np.eye(13), joint=True, method="vamp", **known)
    np.testing.assert_allclose(result.active, share, atol=1e-9)
    np.testing.assert_allclose(result.x, share * 0.8 * r, atol=1e-9)
    np.testing.assert_allclose(
        result.var, share * (0.4 + (1 - share) * abs(0.8 * r) ** 2), atol=1e-9
    )


@pytest.mark.parametrize("method", ["auto", "vamp", "amp", "ep", "sbl"])
@pytest.mark.parametrize("kind", ["gaussian", "complex"])
def test_a_support_too_large_for_one_snapshot(kind, method):
    y, a, x, support = shared_support(kind)
    result = unmix.recover(y, a, joint=True, method=method)
    np.testing.assert_array_equal(result.active > 0.5, support)
    assert nmse_db(result.x, x) < -29
    assert result.var.mean() == pytest.approx(np.mean(abs(result.x - x) ** 2), rel=0.5)
    assert result.status.shape == result.noise.shape == (4, 6)


def test_a_group_has_the_same_bits_alone_and_a_nan_spoils_only_its_own():
    y, a, _, _ = shared_support()
    y[1, 2, 3] = np.nan
    with pytest.warns(unmix.StatusWarning, match="6 of 24"):
        result = unmix.recover(y, a, joint=True)
    np.testing.assert_array_equal(unmix.recover(y[2], a, joint=True).x, result.x[2])


def test_more_snapshots_than_sensors_on_a_fine_grid():
    random = np.random.default_rng(0)
    a = hard.steering(range(10), np.arange(100) / 100)
    errors = np.zeros(2)
    for _ in range(10):
        frequencies = np.array([0.1, 0.4, 0.7]) + 0.2 * random.random(3)
        waves = complex_normal(random, 25, 3) @ hard.steering(frequencies, range(10))
        y = waves + 0.5 * complex_normal(random, 25, 10)
        answers = unmix.recover(y, a, joint=True).x, hard.sparse_bayes(a, y, 0.25)
        errors += [np.sum(abs(x @ a.T - waves) ** 2) for x in answers]
    assert errors[0] < 1.1 * errors[1]


@pytest.mark.parametrize("snapshots", [100, 1000])
def test_many_snapshots_find_the_very_columns(snapshots):
    random = np.random.default_rng(0)
    a = hard.steering(range(8), np.arange(200) / 200)
    for _ in range(6):
        columns = np.array([20, 70, 140]) + random.integers(20, size=3)
        y = complex_normal(random, snapshots, 3) @ a[:, columns].T + 0.2 * complex_normal(
            random, snapshots, 8
        )
        np.testing.assert_array_equal(
            np.flatnonzero(unmix.recover(y, a, joint=True).active > 0.5), columns
        )


def test_as_many_active_users_as_pilots():
    y, a, _, support = shared_support("complex", 3, 24, (30, 200), 30)
    assert np.sum((unmix.recover(y, a, joint=True).active > 0.5) != support) <= 2
