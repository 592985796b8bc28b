import numpy as np
import pytest
from scipy.optimize import minimize
from sklearn.linear_model import Lasso

import unmix
from problems import draw_problem, nmse_db


@pytest.mark.parametrize("variant", ["adaptive", "textbook"])
@pytest.mark.parametrize("method", ["ista", "fista", "twist"])
def test_the_minimum_is_scikit_learns(method, variant, isa):
    problem = draw_problem(size=(41, 77), count=3)
    result = unmix.recover(
        problem.y, 3 * problem.a, method=method, lam=0.1, tol=1e-10, variant=variant
    )
    peer = Lasso(0.1 / 41, fit_intercept=False, tol=1e-12, max_iter=10**5).fit(
        3 * problem.a, problem.y.T
    )
    np.testing.assert_allclose(result.x, peer.coef_, atol=1e-6)
    residual = problem.y - 3 * peer.coef_ @ problem.a.T
    np.testing.assert_allclose(
        result.objective, np.sum(residual**2, 1) / 2 + 0.1 * np.sum(abs(peer.coef_), 1)
    )
    assert np.all(result.gap <= 2e-10 * result.objective)


def test_a_complex_minimum_meets_the_optimality_conditions(isa):
    problem = draw_problem("complex", size=(41, 77), count=3)
    x = unmix.recover(problem.y, problem.a, method="fista", lam=0.05, tol=1e-10).x
    gradient = (problem.y - x @ problem.a.T) @ problem.a.conj()
    np.testing.assert_allclose(gradient[x != 0], 0.05 * x[x != 0] / abs(x[x != 0]), atol=1e-6)
    assert abs(gradient).max() < 0.05 + 1e-6


@pytest.mark.parametrize(
    "bounds", [(0, None), (None, 0), (-0.2, 0.5), (0.1, 1), (-0.3, None), (-1e13, 1e13)]
)
@pytest.mark.parametrize("method", ["ista", "fista", "twist"])
def test_the_minimum_within_bounds_is_scipys(method, bounds):
    problem = draw_problem(size=(41, 30), count=1, density=0.4)
    a, y = problem.a, problem.y[0]
    lower, upper = (-9 if bounds[0] is None else bounds[0]), (9 if bounds[1] is None else bounds[1])

    def objective(halves):  # The positive part of x, and then the negative
        residual = a @ (halves[:30] - halves[30:]) - y
        return residual @ residual / 2 + 0.05 * halves.sum(), np.r_[
            residual @ a, -residual @ a
        ] + 0.05

    box = [(max(lower, 0), max(upper, 0))] * 30 + [(max(-upper, 0), max(-lower, 0))] * 30
    peer = minimize(objective, np.zeros(60), jac=True, bounds=box, tol=1e-15)
    result = unmix.recover(y, a, method=method, lam=0.05, bounds=bounds, tol=1e-11)
    np.testing.assert_allclose(result.x, peer.x[:30] - peer.x[30:], atol=1e-5)
    assert result.objective == pytest.approx(peer.fun)


@pytest.mark.parametrize("kind", ["gaussian", "complex"])
def test_error_bars_and_the_support(kind):
    problem = draw_problem(kind, count=20)
    result = problem.recover(method="fista")
    assert result.var.mean() == pytest.approx(np.mean(abs(result.x - problem.x) ** 2), rel=0.5)
    assert np.mean((result.active > 0.5) != (problem.x != 0)) < 0.01


def test_textbook_ista_is_the_recursion():
    problem = draw_problem("fourier", size=(20, 40), count=2)
    x = np.zeros_like(problem.x)
    for _ in range(5):
        r = x + (problem.y - x @ problem.a.T) @ problem.a.conj()
        x = r * np.maximum(1 - 0.1 / abs(r), 0)
    result = unmix.recover(
        problem.y, problem.a, method="ista", lam=0.1, variant="textbook", max_iter=5, tol=0
    )
    np.testing.assert_allclose(result.x, x, atol=1e-12)


def test_lam_tunes_itself():
    problem = draw_problem(count=30)
    best = min(
        nmse_db(problem.recover(method="fista", lam=lam).x, problem.x)
        for lam in (0.002, 0.004, 0.008)
    )
    assert nmse_db(problem.recover(method="fista").x, problem.x) < best + 1
