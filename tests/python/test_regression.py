import numpy as np
import pytest
import scipy.sparse
import sklearn.linear_model
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import multivariate_normal
from sklearn.exceptions import NotFittedError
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


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_ard_does_not_fit_noise():
    random = np.random.default_rng(0)
    x, targets = random.normal(size=(1100, 300)), random.normal(size=(20, 100))
    ours = [ARDRegression().fit(x[:100], y).predict(x[100:]).var() for y in targets]
    lasso = sklearn.linear_model.LassoCV(alphas=10)
    theirs = [lasso.fit(x[:100], y).predict(x[100:]).var() for y in targets]
    assert np.mean(ours) < np.mean(theirs) + 0.02
    assert np.sum(np.less(ours, 1e-20)) >= 5


@pytest.mark.parametrize("size", [(60, 20), (20, 35)])
def test_ridge_is_scikit_learns_on_standardised_data(size):
    problem = draw_problem(size=size, count=1, density=1, snr_db=10)
    x, y = (
        problem.a / np.sqrt(np.mean(problem.a**2, axis=0)),
        problem.y[0] / np.sqrt(np.mean(problem.y**2)),
    )
    shared = {
        "fit_intercept": False,
        "tol": 1e-13,
        "max_iter": 10**5,
        "alpha_2": 1e-6,
        "compute_score": True,
    }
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


@pytest.mark.parametrize("kind", ["gaussian", "complex"])
@pytest.mark.parametrize("size", [(60, 20), (20, 35)])
@pytest.mark.parametrize("model", MODELS)
def test_the_covariance_is_that_of_the_precisions(model, size, kind):
    problem = draw_problem(kind, size=size, count=1, density=0.8, snr_db=15)
    x = problem.a / np.linalg.norm(problem.a, axis=0)
    fit = model(fit_intercept=False).fit(x, problem.y[0])
    precisions = np.broadcast_to(fit.lambda_, size[1])
    kept = np.isfinite(precisions)
    expected = np.linalg.inv(
        fit.alpha_ * x[:, kept].conj().T @ x[:, kept] + np.diag(precisions[kept])
    )
    deviation = fit.predict(x, return_std=True)[1]
    np.testing.assert_allclose(fit.sigma_, expected, atol=1e-8)
    np.testing.assert_allclose(fit.coef_std_[kept] ** 2, expected.diagonal().real, atol=1e-8)
    spread = np.einsum("ij,jk,ik->i", x[:, kept], expected, x[:, kept].conj()).real
    np.testing.assert_allclose(deviation**2, spread + 1 / fit.alpha_)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@given(
    st.sampled_from(["gaussian", "complex", "binary"]),
    st.integers(1, 50),
    st.integers(1, 50),
    st.integers(0, 200),
)
def test_ridges_bound_never_falls_and_ard_stays_finite(kind, rows, columns, snr_db):
    problem = draw_problem(kind, size=(rows, columns), count=1, density=0.3, snr_db=snr_db)
    assert np.all(np.diff(BayesianRidge().fit(problem.a, problem.y[0]).scores_) > -1e-6)
    ard = ARDRegression().fit(problem.a, problem.y[0])
    assert np.isfinite([*ard.scores_, *np.ravel(ard.predict(problem.a, return_std=True))]).all()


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


def spectra(random, shape):
    return random.normal(size=shape).cumsum(axis=1)


def rare_flags(random, shape):
    return 1.0 * (random.random(shape) < random.uniform(0.03, 0.4, shape[1]))


def independent(random, shape):
    return random.normal(size=shape)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("draw", "rows", "columns", "relevant", "explained"),
    [
        (independent, 1500, 100, 100, 0.2),
        (independent, 150, 40, 12, 0.4),
        (independent, 150, 60, 4, 0.7),
        (independent, 100, 200, 8, 0.8),
        (spectra, 50, 150, 10, 0.95),
        (rare_flags, 300, 60, 15, 0.5),
    ],
)
def test_ard_predicts_like_the_better_of_lasso_and_ridge(draw, rows, columns, relevant, explained):
    random, scores, covered = np.random.default_rng(0), [], []
    for _ in range(6):
        x = draw(random, (rows + 1500, columns))
        signal = x[:, random.permutation(columns)[:relevant]] @ random.choice([-1, 1], relevant)
        y = random.normal(signal, signal.std() * (1 / explained - 1) ** 0.5)
        models = (
            ARDRegression(),
            sklearn.linear_model.LassoCV(alphas=20),
            sklearn.linear_model.BayesianRidge(),
        )
        scores.append([each.fit(x[:rows], y[:rows]).score(x[rows:], y[rows:]) for each in models])
        mean, deviation = models[0].predict(x[rows:], return_std=True)
        covered.append(abs(mean - y[rows:]) < 1.96 * deviation)
    ours, *peers = np.mean(scores, axis=0)
    assert ours > max(peers) - 0.02
    assert 0.92 < np.mean(covered) < 0.98


@pytest.mark.parametrize(("rows", "columns"), [(15, 3), (25, 12)])
def test_ards_intervals_cover_on_few_rows(rows, columns):
    random, covered = np.random.default_rng(0), []
    for _ in range(200):
        x = random.normal(size=(rows + 50, columns))
        y = random.normal(x[:, :3] @ random.normal(0, 2, 3))
        mean, deviation = ARDRegression().fit(x[:rows], y[:rows]).predict(x[rows:], return_std=True)
        covered.append(abs(mean - y[rows:]) < 1.96 * deviation)
    assert 0.92 < np.mean(covered) < 0.98


def test_inclusion_tells_the_columns_that_matter():
    random = np.random.default_rng(0)
    x = random.normal(size=(400, 40))
    fit = ARDRegression().fit(x, random.normal(x[:, :4].sum(axis=1)))
    np.testing.assert_array_equal(fit.inclusion_ > 0.5, np.arange(40) < 4)
    # Of least squares, whether or not the column was kept.
    np.testing.assert_allclose(fit.coef_std_[fit.coef_ == 0], 400**-0.5, rtol=0.2)


def test_a_useless_column_among_strong_ones_is_not_included():
    random = np.random.default_rng(0)
    tables = (random.normal(size=(2000, 10)) for _ in range(10))
    fits = [ARDRegression().fit(x, random.normal(x[:, :8].sum(axis=1))) for x in tables]
    assert np.median([fit.inclusion_[8:] for fit in fits]) < 0.25


@pytest.mark.parametrize("seed", range(6))
def test_one_substance_in_overlapping_spectra(seed):
    random = np.random.default_rng(seed)
    amounts = random.random((600, 5))
    peaks = np.exp(-50 * (np.linspace(0, 1, 300) - np.linspace(0.35, 0.65, 5)[:, None]) ** 2)
    x = random.normal(amounts @ peaks + random.normal(size=(600, 1)), 1e-3)
    y = random.normal(amounts[:, 2], 0.02)
    ard, ridge = (model().fit(x[:70], y[:70]) for model in MODELS)
    assert ard.score(x[70:], y[70:]) > ridge.score(x[70:], y[70:]) - 0.01
    assert ard.scores_[-1] == pytest.approx(ridge.scores_[-1], abs=10)


@pytest.mark.parametrize("model", MODELS)
def test_fuel_from_an_odometer(model):
    random = np.random.default_rng(0)
    start, trip = random.uniform(1e4, 3e5, 600), random.exponential(40, 600)
    x = np.column_stack([start, start + trip, random.normal(size=(600, 3))])
    fit = model().fit(x, random.normal(0.07 * trip, 0.2))
    np.testing.assert_allclose(fit.coef_[:2], [-0.07, 0.07], rtol=0.02)


@pytest.mark.parametrize("deviation", [1e-3, 1e-6])
@pytest.mark.parametrize("model", MODELS)
def test_the_noise_of_precise_data(model, deviation):
    random = np.random.default_rng(0)
    x = random.normal(size=(200, 3))
    fit = model().fit(x, random.normal(x @ [100, 5 * deviation, 0], deviation))
    assert fit.alpha_**-0.5 == pytest.approx(deviation, rel=0.15)


def test_wide_ridge_never_forms_the_covariance():
    random = np.random.default_rng(0)
    x = random.normal(size=(40, 60_000))
    x /= np.sqrt(np.mean(x**2, axis=0))
    y = random.normal(size=40)
    fit = BayesianRidge(fit_intercept=False).fit(x, y)
    dual = np.linalg.solve(x @ x.T + np.eye(40) * fit.lambda_ / fit.alpha_, y)
    np.testing.assert_allclose(fit.coef_, dual @ x, atol=1e-9)
    assert np.all(fit.predict(x, return_std=True)[1] > 0)


@pytest.mark.parametrize("model", MODELS)
def test_scikit_learns_habits(model):
    x = np.random.default_rng(0).normal(size=(50, 3))
    fit, y = model(), x @ [1, 0, 2] + np.resize([0.1, -0.1], 50)
    with pytest.raises(ValueError, match="y has masked entries"):
        fit.fit(x, np.ma.masked_less(y, 0))
    with pytest.raises(ValueError, match="NaN"):
        fit.fit(x, y * np.nan)
    with pytest.raises(NotFittedError):
        fit.predict(x)
    expected = fit.fit(x, y).predict(x, return_std=True)
    np.testing.assert_allclose(fit.predict(scipy.sparse.csr_array(x), return_std=True), expected)
    fit.coef_, fit.intercept_ = np.array([0, 1.0, 0]), 3
    np.testing.assert_allclose(fit.predict(x), x[:, 1] + 3)


@pytest.mark.parametrize("size", [1, 1e-30, 1e200])
@pytest.mark.parametrize("model", MODELS)
def test_a_long_table_whose_first_rows_mislead(model, size):
    random = np.random.default_rng(0)
    rare = np.arange(4000) // 50 == 30
    x = np.column_stack([size * rare, 1e6 + np.arange(4000)])
    y = random.normal(3 * rare + 0.01 * np.arange(4000), 0.01)
    fit = model().fit(x, y)
    np.testing.assert_allclose(fit.coef_, [3 / size, 0.01], rtol=2e-3)
    assert np.mean(y - fit.predict(x)) == pytest.approx(0, abs=1e-8)
    with pytest.raises(ValueError, match="X contains NaN"):
        fit.fit(np.where(rare[:, None], np.nan, x), y)


def test_a_long_table_whose_first_rows_have_no_weight():
    random = np.random.default_rng(0)
    x = random.normal(50, size=(3000, 2))
    y = random.normal(x @ [1, 2])
    fit = BayesianRidge().fit(x, y, sample_weight=np.arange(3000) >= 1000)
    np.testing.assert_allclose(fit.predict(x), BayesianRidge().fit(x[1000:], y[1000:]).predict(x))
