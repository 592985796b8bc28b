import json
from pathlib import Path

import numpy as np
import pytest
import sklearn.linear_model
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import multivariate_normal
from sklearn.utils.estimator_checks import check_estimator

from problems import draw_problem, median_nmse_db
from unmix import ARDRegression, BayesianRidge

MODELS = [ARDRegression, BayesianRidge]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("model", MODELS)
def test_scikit_learns_own_checks(model):
    check_estimator(
        model(), expected_failed_checks={"check_complex_data": "complex input is accepted"}
    )


@pytest.mark.parametrize("kind", ["gaussian", "complex"])
def test_ard_on_the_standard_problem(kind):
    problem = draw_problem(kind, count=21)
    assert (
        median_nmse_db([ARDRegression().fit(problem.a, y).coef_ for y in problem.y], problem.x)
        < -44
    )


def test_ard_does_not_fit_noise():
    random = np.random.default_rng(0)
    assert (
        np.mean(
            [
                np.count_nonzero(
                    ARDRegression()
                    .fit(random.normal(size=(100, 300)), random.normal(size=100))
                    .coef_
                )
                for _ in range(20)
            ]
        )
        < 1
    )


@pytest.mark.parametrize("size", [(60, 20), (20, 35)])
def test_ridge_is_scikit_learns_on_standardised_data(size):
    problem = draw_problem(size=size, count=1, density=1, snr_db=10)
    x, y = (
        problem.a / np.sqrt(np.mean(problem.a**2, axis=0)),
        problem.y[0] / np.sqrt(np.mean(problem.y**2)),
    )
    shared = {"fit_intercept": False, "tol": 1e-13, "max_iter": 10**5, "compute_score": True}
    ours, theirs = (
        BayesianRidge(**shared).fit(x, y),
        sklearn.linear_model.BayesianRidge(**shared).fit(x, y),
    )
    for name in ("coef_", "alpha_", "lambda_", "sigma_"):
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-3, atol=1e-6)
    evidence = multivariate_normal(
        cov=x @ x.T / ours.lambda_ + np.eye(len(y)) / ours.alpha_
    ).logpdf(y)
    assert ours.scores_[-1] == pytest.approx(evidence, abs=0.01)


def test_ards_bound_is_the_evidence_less_its_penalty():
    problem = draw_problem(size=(40, 30), count=1, snr_db=20)
    model = ARDRegression(fit_intercept=False).fit(problem.a, problem.y[0])
    evidence = multivariate_normal(
        cov=problem.a / model.lambda_ @ problem.a.T + np.eye(40) / model.alpha_
    ).logpdf(problem.y[0])
    rho = 2 * np.log(30)
    assert model.scores_[-1] == pytest.approx(
        evidence - np.count_nonzero(model.coef_) * (rho - 1 - np.log(rho)) / 2, abs=0.01
    )


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@given(
    st.sampled_from(MODELS),
    st.sampled_from(["gaussian", "complex", "binary"]),
    st.integers(1, 50),
    st.integers(1, 50),
    st.integers(0, 200),
)
def test_no_step_lowers_the_bound(model, kind, rows, columns, snr_db):
    problem = draw_problem(kind, size=(rows, columns), count=1, density=0.3, snr_db=snr_db)
    assert np.all(np.diff(model().fit(problem.a, problem.y[0]).scores_) > -1e-6)


@pytest.mark.parametrize("kind", ["gaussian", "complex"])
@pytest.mark.parametrize("model", MODELS)
def test_error_bars_cover_and_units_change_nothing(model, kind):
    problem = draw_problem(kind, size=(3000, 30), count=1, density=0.4, snr_db=20)
    x, y = problem.a, problem.y[0] + 5
    mean, deviation = model().fit(x[:100], y[:100]).predict(x[100:], return_std=True)
    assert np.mean(abs(mean - y[100:]) ** 2 / deviation**2) == pytest.approx(1, rel=0.35)
    changed = x * np.resize([1e-6, 1e6, 1], 30) + np.resize([0, 0, 1e4], 30)
    np.testing.assert_allclose(
        model().fit(changed[:100], 1e-3 * y[:100]).predict(changed[100:]), 1e-3 * mean, rtol=1e-6
    )
    padded = np.column_stack([x, x[:, :5], np.ones(3000)])
    assert (
        np.mean(abs(model().fit(padded[:100], y[:100]).predict(padded[100:]) - mean) ** 2)
        < problem.noise
    )


def test_the_command(cli):
    x = np.random.default_rng(0).normal(size=(200, 4))
    np.savetxt(
        "t.csv",
        np.column_stack([x[:, :3], 1 + 2 * x[:, 1] + 0.01 * x[:, 3]]),
        delimiter=";",
        header="a;=b;c;Y",
        comments="",
    )
    assert "=b" in json.loads(cli("regress t.csv --target y -o out.csv --json"))["kept"]
    name, value, _ = Path("out.csv").read_text().splitlines()[3].split(",")
    assert (name, float(value)) == ("'=b", pytest.approx(2, abs=0.01))
    assert "there are a, =b, c, Y" in cli("regress t.csv --target z", code=2)


@pytest.mark.parametrize("kind", ["gaussian", "complex"])
@pytest.mark.parametrize("snr_db", [20, 200])
@pytest.mark.parametrize("model", MODELS)
def test_a_long_table_gives_least_squares(model, snr_db, kind):
    problem = draw_problem(kind, size=(30_000, 9), count=1, density=1, snr_db=snr_db)
    x, y = np.column_stack([problem.a + 3, np.full(30_000, 0.1)]), problem.y[0] - 7
    expected = np.linalg.lstsq(np.column_stack([x[:, :9], np.ones(30_000)]), y, rcond=None)[0]
    fitted = model(threads=1).fit(x, y)
    np.testing.assert_allclose(fitted.coef_[:9], expected[:9], atol=1e-3 if snr_db == 20 else 1e-9)
    assert fitted.coef_[9] == pytest.approx(0, abs=1e-12)
    assert 1 / fitted.alpha_ == pytest.approx(problem.noise, rel=0.03, abs=1e-9)
    np.testing.assert_array_equal(model(threads=2).fit(x, y).coef_, fitted.coef_)


@pytest.mark.parametrize(("columns", "relevant", "deviation"), [(300, 25, 0.1), (50, 50, 1)])
@pytest.mark.parametrize("seed", range(4))
def test_ard_where_no_column_stands_out(seed, columns, relevant, deviation):
    random = np.random.default_rng(seed)
    x = random.normal(size=(600, columns))
    y = x[:, :relevant] @ random.choice([-1, 1], relevant) + deviation * random.normal(size=600)
    assert ARDRegression().fit(x[:100], y[:100]).score(x[100:], y[100:]) > 0.94
