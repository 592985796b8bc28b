"""`recover` is right, or says that it is not, where message passing alone would be wrong."""

import itertools

import numpy as np
import pytest
import scipy.fft
import scipy.sparse
from scipy.special import softmax

import hard_problems as hard
import unmix
from links import complex_normal
from problems import draw_problem, nmse_db


@pytest.fixture
def random():
    return np.random.default_rng(0)


def error_over_var(result, x):
    return np.sum(abs(result.x - x) ** 2) / np.sum(result.var)


@pytest.mark.parametrize("method", ["auto", "sbl"])
@pytest.mark.parametrize("kind", hard.KINDS)
def test_as_good_as_peers_that_are_told_the_noise(kind, method, random):
    problem = kind(random, 48)
    result = unmix.recover(problem.y, problem.a, method=method)
    bayes = np.concatenate([hard.sparse_bayes(problem.a, y, problem.noise) for y in problem.y])
    norms = np.linalg.norm(problem.a, axis=0)  # So that the columns' units do not weigh the errors
    ours, *peers = (
        nmse_db(x * norms, problem.x * norms)
        for x in (result.x, hard.matching_pursuit(problem), bayes)
    )
    assert ours < min(peers) + 1.5
    assert 1 / 3 < error_over_var(result, problem.x) < 3


@pytest.mark.parametrize("kind", hard.KINDS)
def test_order_and_repeated_rows_change_far_less_than_the_error_bars(kind, random):
    problem = kind(random, 8)
    expected = unmix.recover(problem.y, problem.a)
    rows, columns = (random.permutation(size) for size in problem.a.shape)
    for listed in (rows, np.r_[rows, rows[:9]], np.r_[rows, rows]):
        result = unmix.recover(problem.y[:, listed], problem.a[listed][:, columns])
        assert np.sum((result.x - expected.x[:, columns]) ** 2) < 0.02 * np.sum(expected.var)
        assert np.sum(result.var) == pytest.approx(np.sum(expected.var), rel=0.05)


def test_sbl_is_near_the_posterior_of_every_support(random):
    a = hard.correlated_neighbours(random, 1).a[:40, :10]
    problem = hard.measure(
        random, a, random.normal(size=(300, 10)) * (random.random((300, 10)) < 0.25), 0.5
    )
    means, log_weights = [], []
    for support in map(np.array, itertools.product([0, 1], repeat=10)):
        covariance = (a * support) @ a.T + problem.noise * np.eye(40)
        weighted = np.linalg.solve(covariance, problem.y.T).T
        means.append(weighted @ a * support)
        log_weights.append(
            -np.sum(weighted * problem.y, 1) / 2
            - np.linalg.slogdet(covariance)[1] / 2
            - support.sum() * np.log(3)
        )
    exact = np.einsum("sb,sbn->bn", softmax(log_weights, 0), means)
    result = unmix.recover(problem.y, a, method="sbl")
    assert nmse_db(result.x, problem.x) < nmse_db(exact, problem.x) + 1.2
    assert np.mean(problem.x[result.active > 0.9] != 0) > 0.9
    assert np.mean(problem.x[result.active < 0.1] != 0) < 0.1


def test_the_attempts_say_what_was_tried_and_the_lowest_score_is_kept(random):
    problem = hard.a_near_copy(random, 6)
    result = unmix.recover(problem.y, problem.a, max_iter=60)
    for attempts, method, iterations in zip(
        result.attempts, result.method, result.iterations, strict=True
    ):
        assert (attempts[0].method, attempts[0].status) == ("vamp", unmix.Status.UNSUITED)
        assert min(attempts, key=lambda each: each.score).method == method == "sbl"
        assert sum(each.iterations for each in attempts) == iterations
    assert np.mean([each[-1].score for each in result.attempts]) == pytest.approx(
        1.2 * problem.noise, rel=0.2
    )
    assert unmix.recover(problem.y[0], problem.a, max_iter=60).attempts == result.attempts[0]


@pytest.mark.parametrize("method", ["vamp", "amp"])
@pytest.mark.parametrize("place", [0, 91, 179])
def test_a_named_method_is_checked_wherever_the_copy_lies(method, place, random):
    problem = hard.a_near_copy(random, 4)
    with pytest.warns(unmix.StatusWarning, match="4 UNSUITED"):
        result = unmix.recover(problem.y, np.roll(problem.a, place, 1), method=method)
    assert all(len(attempts) == 1 for attempts in result.attempts)


def test_an_answer_that_does_not_fit_the_given_noise_is_flagged():
    problem = draw_problem(size=(120, 40), count=5, density=1)
    with pytest.warns(unmix.StatusWarning, match="5 NOT_CONVERGED"):
        problem.recover(prior="bpsk", noise=problem.noise, method="vamp")


@pytest.mark.filterwarnings("ignore::unmix.StatusWarning")
@pytest.mark.parametrize("scale", [3, 10, 1000])
@pytest.mark.parametrize(
    "prior", [unmix.BernoulliGaussian(0.1), unmix.GaussianMixture([18, 1, 1], 0, [0, 0.5, 1.5])]
)
def test_a_prior_that_is_too_narrow_is_overcome_or_flagged(prior, scale):
    problem = draw_problem(size=(125, 250), count=30)
    result = unmix.recover(scale * problem.y, problem.a, prior=prior)
    errors = np.sum((result.x / scale - problem.x) ** 2, 1) / np.sum(problem.x**2, 1)
    assert np.all((result.status != 0) | (errors < 0.01))


@pytest.mark.parametrize("offset", [0.03, -1, 300])
@pytest.mark.parametrize("kind", ["gaussian", "complex"])
def test_a_signal_on_an_offset(kind, offset):
    problem = draw_problem(kind, size=(125, 250), count=6)
    offset *= (0.6 + 0.8j) if kind == "complex" else 1
    result = unmix.recover(problem.y + offset * problem.a.sum(1), problem.a)
    assert nmse_db(result.x - offset, problem.x) < problem.limit_db() + 2
    assert result.prior[0].means[0] == pytest.approx(offset, abs=0.003)


def test_an_offset_under_a_basis():
    problem = draw_problem(size=(125, 250), count=10)
    a = scipy.fft.idct(problem.a, norm="ortho")
    result = unmix.recover(problem.y + 300 * a.sum(1), a, basis="dct")
    assert nmse_db(result.x - 300, scipy.fft.idct(problem.x, norm="ortho")) < problem.limit_db() + 2


@pytest.mark.parametrize(("size", "method"), [(150, "auto"), (150, "fista"), (2500, "auto")])
def test_saying_that_x_is_not_negative_helps(size, method, random):
    offsets = np.arange(-8, 9)
    a = scipy.sparse.diags_array(
        list(np.exp(-(offsets**2) / 8)), offsets=offsets, shape=(size, size)
    )
    x = abs(hard.sparse(random, 3000 // size, size, size // 30))
    y = x @ a.T + random.normal(0, 0.05, x.shape)
    free, bounded = (unmix.recover(y, a, method=method, bounds=each) for each in (None, (0, None)))
    assert bounded.x.min() >= 0
    assert nmse_db(bounded.x, x) < nmse_db(free.x, x)
    np.testing.assert_allclose(
        unmix.recover(-y, a, method=method, bounds=(None, 0)).x, -bounded.x, atol=1e-9
    )


@pytest.mark.filterwarnings("ignore::unmix.StatusWarning")
def test_a_bound_that_x_breaks_does_not_escape_the_check():
    problem = draw_problem(size=(70, 120), count=20)
    result = problem.recover(bounds=(0, None))
    residuals = np.mean((problem.y - result.x @ problem.a.T) ** 2, 1)
    assert np.all((result.status != 0) | (residuals < 5 * result.noise))


@pytest.mark.filterwarnings("ignore::unmix.StatusWarning")
@pytest.mark.parametrize("joint", [False, True])
def test_sbl_without_noise_on_columns_that_depend_on_each_other(joint, random):
    for _ in range(8):
        fourier = unmix.Fourier(random.random((16, 16)) < 0.5)
        y = fourier.forward(np.kron(random.random((3, 4, 4)), np.ones((4, 4))))
        result = unmix.recover(y, fourier, basis="haar", method="sbl", joint=joint)
        assert np.isfinite(result.var).all()
        np.testing.assert_allclose(fourier.forward(result.x), y, atol=1e-4)


def test_directions_off_the_grid(random, isa):
    a = hard.steering(range(20), np.arange(160) / 160)
    frequencies = np.array([0.1, 0.4, 0.7]) + 0.2 * random.random((30, 3))
    waves = np.array([hard.steering(range(20), each).sum(1) for each in frequencies])
    y = waves + 0.2 * complex_normal(random, 30, 20)
    peer = np.concatenate([hard.sparse_bayes(a, each, 0.04) for each in y])
    assert nmse_db(unmix.recover(y, a).x @ a.T, waves) < nmse_db(peer @ a.T, waves) + 0.5


def test_error_bars_allow_for_the_tail_of_a_compressible_signal(random):
    a = scipy.fft.dct(np.eye(600), norm="ortho")[random.permutation(600)[:80]]
    x = random.permuted(random.choice([-1, 1], (24, 600)) / np.arange(1, 601), axis=1)
    assert 1 / 3 < error_over_var(unmix.recover(x @ a.T, a, method="sbl"), x) < 3


@pytest.mark.filterwarnings("ignore::unmix.StatusWarning")
def test_error_bars_allow_for_signals_too_dense_to_recover():
    problem = draw_problem(size=(20, 50), count=400)
    assert 1 / 3 < error_over_var(problem.recover(), problem.x) < 3


@pytest.mark.filterwarnings("ignore::unmix.StatusWarning")
@pytest.mark.parametrize(("rows", "columns", "snr_db"), [(64, 16, 20), (64, 16, 25), (16, 4, 25)])
def test_error_bars_of_symbols_behind_two_bits(rows, columns, snr_db, random):
    a = complex_normal(random, rows, columns) / (columns / 2) ** 0.5
    x = random.choice(unmix.constellation("16qam").points, (1000, columns))
    parts = hard.measure(random, a, x, 2**0.5 * 10 ** (-snr_db / 20)).y.view(float)
    y = (np.floor(parts).clip(-2, 1) + 0.5).view(complex)
    result = unmix.recover(y, a, prior="16qam", likelihood=unmix.Quantised([-1, 0, 1]))
    assert 1 / 3 < error_over_var(result, x) < 3


def test_error_bars_behind_one_bit_allow_for_the_unknown_size():
    problem = draw_problem(size=(300, 100), count=100, snr_db=20)
    problem.y = np.sign(problem.y)
    result = problem.recover(prior=unmix.BernoulliGaussian(0.1), likelihood="one-bit")
    assert 1 / 3 < error_over_var(result, problem.x) < 3
