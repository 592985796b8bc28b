"""With A the identity the posterior is that of the prior alone, which quadrature gives."""

import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import norm, truncnorm

import twins
import unmix
from links import complex_normal
from problems import draw_problem, median_nmse_db, nmse_db

GRID = np.linspace(-12, 12, 240_001)[1::2]
STEP = GRID[1] - GRID[0]
# A prior, its density on the grid, and the weight of its spike at 0.
PRIORS = [
    (unmix.Gaussian(0.5, 2), norm.pdf(GRID, 0.5, 2**0.5), 0),
    (unmix.BernoulliGaussian(0.2, 3), 0.2 * norm.pdf(GRID, 0, 3**0.5), 0.8),
    (unmix.BernoulliGaussian(0.3, bounds=(0, None)), 0.3 * truncnorm.pdf(GRID, 0, np.inf), 0.7),
    (unmix.Gaussian(1, 4, bounds=(-0.5, 1.5)), truncnorm.pdf(GRID, -0.75, 0.25, 1, 2), 0),
    (unmix.Gaussian(0, 1, bounds=(2, 2.01)), truncnorm.pdf(GRID, 2, 2.01), 0),
    (
        unmix.GaussianMixture([2, 1, 1], [0, -2, 1], [0, 0.1, 1]),
        norm.pdf(GRID, -2, 0.1**0.5) + norm.pdf(GRID, 1),
        2,
    ),
    (unmix.Laplace(0.4), np.exp(-abs(GRID) / 0.4), 0),
    (unmix.Laplace(2, bounds=(0, 3)), np.exp(-GRID / 2) * (GRID > 0) * (GRID < 3), 0),
]


def denoise(r, prior, noise, method="vamp"):
    return unmix.recover(
        r,
        np.eye(r.shape[-1], dtype=r.dtype),
        method=method,
        prior=prior,
        noise=noise,
        max_iter=1,
        tol=0,
    )


@pytest.mark.filterwarnings("ignore::unmix.StatusWarning")
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-5), (np.float32, 1e-3)])
@pytest.mark.parametrize("noise", [0.003, 0.5, 40])
@pytest.mark.parametrize(("prior", "density", "spike"), PRIORS)
def test_real_priors(prior, density, spike, noise, dtype, tolerance, isa):
    r = np.linspace(-3, 3, 19)
    points, mass = np.append(GRID, 0), np.append(density * STEP, spike)
    points, mass = points[mass > 0], mass[mass > 0]
    mean, variance = twins.moments(points, np.log(mass) - (r[:, None] - points) ** 2 / (2 * noise))
    result = denoise(r.astype(dtype), prior, noise)
    np.testing.assert_allclose(result.x, mean, atol=tolerance)
    np.testing.assert_allclose(result.var, variance, atol=tolerance)


@pytest.mark.parametrize("method", ["vamp", "ep"])
def test_a_complex_mixture_for_each_element(method, isa):
    random = np.random.default_rng(0)
    weights, means, variances = (
        random.random((21, 3)),
        complex_normal(random, 21, 3),
        random.random((21, 3)),
    )
    r = complex_normal(random, 21, 1)
    shares = softmax(
        np.log(weights / (variances + 0.3)) - abs(r - means) ** 2 / (variances + 0.3), -1
    )
    each = means + variances / (variances + 0.3) * (r - means)
    mean = np.sum(shares * each, -1)
    variance = (
        np.sum(shares * (abs(each) ** 2 + 0.3 * variances / (variances + 0.3)), -1) - abs(mean) ** 2
    )
    result = denoise(r[:, 0], unmix.GaussianMixture(weights, means, variances), 0.3, method)
    np.testing.assert_allclose([result.x, result.var], [mean, variance], atol=1e-9)


def test_a_constellation(isa):
    r = complex_normal(np.random.default_rng(0), 21)
    points = 2 * unmix.constellation("8psk").points
    expected = twins.moments(points, -(abs(r[:, None] - points) ** 2) / 0.7)
    result = denoise(r, unmix.Constellation(points), 0.7)
    np.testing.assert_allclose([result.x, result.var], expected, atol=1e-9)


@pytest.mark.parametrize("method", ["vamp", "ep"])
@pytest.mark.parametrize("kind", ["gaussian", "uneven"])
def test_a_gaussian_prior_gives_ridge_regression(kind, method):
    problem = draw_problem(kind, size=(30, 50), count=2, density=1)
    a = problem.a
    expected = np.linalg.solve(a.T @ a + 0.1 * np.eye(50), a.T @ problem.y.T).T
    result = unmix.recover(
        problem.y, a, method=method, prior=unmix.Gaussian(), noise=0.1, tol=1e-14
    )
    np.testing.assert_allclose(result.x, expected, atol=1e-4)


@pytest.mark.parametrize("gives_variance", [True, False])
def test_the_users_own_denoiser(gives_variance):
    def bernoulli_gaussian(r, noise):
        share = 1 / (1 + 9 * np.sqrt(1 + 1 / noise) * np.exp(-(r**2) / (2 * noise * (1 + noise))))
        mean = share * r / (1 + noise)
        sizes.append(len(r))
        return (
            (mean, mean * r / (1 + noise) + share * noise / (1 + noise) - mean**2)
            if gives_variance
            else mean
        )

    sizes = []
    problem = draw_problem(count=60)
    assert nmse_db(problem.recover(prior=bernoulli_gaussian).x, problem.x) < -44
    assert sizes[0] == 60


def test_knowing_the_sign_allows_denser_signals():
    problem = draw_problem(density=0.33, count=10)
    problem.y += (abs(problem.x) - problem.x) @ problem.a.T
    prior = unmix.BernoulliGaussian(bounds=(0, None), learn=True)
    signed, unsigned = problem.recover(prior=prior), problem.recover(method="vamp")
    assert median_nmse_db(signed.x, abs(problem.x)) < -30
    assert median_nmse_db(unsigned.x, abs(problem.x)) > -10


@pytest.mark.parametrize("method", ["auto", "amp"])
@pytest.mark.parametrize("kind", ["gaussian", "complex"])
def test_modelling_the_quantiser_beats_ignoring_it(kind, method):
    problem = draw_problem(kind, size=(600, 300), count=10)
    problem.y = (np.clip(np.floor(problem.y.view(float) / 0.1), -2, 1) * 0.1 + 0.05).view(
        problem.y.dtype
    )
    modelled = problem.recover(method=method, likelihood=unmix.Quantised([-0.1, 0, 0.1]))
    assert nmse_db(modelled.x, problem.x) < -20 < nmse_db(problem.recover().x, problem.x) - 10
