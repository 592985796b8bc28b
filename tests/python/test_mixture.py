import numpy as np
import pytest
import sklearn.mixture
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import multivariate_t
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.utils.estimator_checks import check_estimator

from blobs import four_overlapping_clusters, scattered_clusters
from unmix import BayesianGaussianMixture

TYPES = ["full", "tied", "diag", "spherical"]
X = scattered_clusters(600, 3, 3, seed=1)
GAPPY = np.where(np.random.default_rng(0).random(X.shape) < 0.15, np.nan, X)


def scikit_learns_prior(x, kind="full"):
    return {
        "mean_prior": x.mean(axis=0),
        "mean_precision_prior": 1,
        "covariance_prior": np.cov(x.T) if kind == "full" else x.var(axis=0, ddof=1),
        "reg_covar": 0,
    }


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_scikit_learns_own_checks():
    check_estimator(BayesianGaussianMixture())


@pytest.mark.parametrize("kind", TYPES)
def test_with_one_component_the_elbo_is_the_product_of_the_predictives(kind, isa):
    prior = {
        "full": np.diag([1.0, 2, 3]),
        "tied": np.diag([1.0, 2, 3]),
        "diag": [1, 2, 3],
        "spherical": 2,
    }[kind]
    model = BayesianGaussianMixture(
        n_components=1,
        covariance_type=kind,
        mean_prior=[1, 0, 0],
        mean_precision_prior=1,
        covariance_prior=prior,
        reg_covar=0,
    )
    steps = sum(model.fit(X[:n]).score_samples(X[n : n + 1])[0] for n in range(2, 12))
    assert model.fit(X[:12]).lower_bound_ == pytest.approx(
        model.fit(X[:2]).lower_bound_ + steps, abs=1e-8
    )


def test_the_predictive_is_a_mixture_of_students_t(isa):
    model = BayesianGaussianMixture().fit(X)
    density = 0
    for weight, mean, covariance, nu, beta in zip(
        model.weights_,
        model.means_,
        model.covariances_,
        model.degrees_of_freedom_,
        model.mean_precision_,
        strict=True,
    ):
        density += weight * multivariate_t(
            mean, covariance * nu * (1 + beta) / (beta * (nu - 2)), nu - 2
        ).pdf(X)
    np.testing.assert_allclose(model.score_samples(X), np.log(density))


@pytest.mark.parametrize("kind", ["full", "diag"])
def test_the_fixed_point_is_scikit_learns(kind, isa):
    shared = {
        "n_components": 3,
        "covariance_type": kind,
        "weight_concentration_prior_type": "dirichlet_distribution",
        "tol": 1e-10,
        "max_iter": 2000,
    }
    ours = BayesianGaussianMixture(**shared, **scikit_learns_prior(X, kind)).fit(X)
    theirs = sklearn.mixture.BayesianGaussianMixture(
        **shared, reg_covar=0, n_init=3, random_state=0
    ).fit(X)
    order = np.argsort(-theirs.weights_)
    for name in (
        "weights_",
        "means_",
        "covariances_",
        "precisions_cholesky_",
        "weight_concentration_",
        "degrees_of_freedom_",
    ):
        np.testing.assert_allclose(
            getattr(ours, name), getattr(theirs, name)[order], rtol=1e-4, atol=1e-5
        )
    # For diagonal precisions scikit-learn takes E ln det from the full Wishart, which is near.
    tolerance = 1e-4 if kind == "full" else 1e-3
    np.testing.assert_allclose(
        ours.predict_proba(X), theirs.predict_proba(X)[:, order], atol=tolerance
    )


@given(
    st.integers(0, 999),
    st.integers(2, 200),
    st.integers(1, 15),
    st.sampled_from(TYPES),
    st.sampled_from(["dirichlet_process", "dirichlet_distribution"]),
    st.sampled_from([None, 2, 9]),
    st.booleans(),
)
def test_no_step_lowers_the_elbo(seed, samples, dimensions, kind, weights, limit, gaps):
    x = scattered_clusters(samples, dimensions, 4, seed)
    x[1:][gaps & (np.random.default_rng(seed).random(x[1:].shape) < 0.2)] = np.nan
    model = BayesianGaussianMixture(
        n_components=limit, covariance_type=kind, weight_concentration_prior_type=weights
    )
    assert np.all(np.diff(model.fit(x).lower_bounds_) > -1e-6)


def test_ten_clusters_in_eight_dimensions():
    found = [
        BayesianGaussianMixture(n_components=30)
        .fit(scattered_clusters(20_000, 8, 10, seed))
        .n_clusters_
        for seed in range(20)
    ]
    assert found.count(10) >= 19


@pytest.mark.parametrize("limit", [None, 10])
def test_four_clusters_three_deviations_apart(limit):
    found = [
        BayesianGaussianMixture(n_components=limit).fit(four_overlapping_clusters(seed)).n_clusters_
        for seed in range(20)
    ]
    assert found.count(4) >= 19


def test_it_grows_past_its_first_guess():
    assert len(BayesianGaussianMixture().fit(scattered_clusters(10_000, 8, 25)).weights_) == 25


def test_old_faithful(real_data):
    x = np.loadtxt(real_data / "tables/geyser.csv", delimiter=",", skiprows=1, usecols=(0, 1))
    assert BayesianGaussianMixture(n_components=1, **scikit_learns_prior(x)).fit(
        x
    ).lower_bound_ == pytest.approx(-1303.90, abs=0.005)
    assert (
        BayesianGaussianMixture().fit(x).n_clusters_
        == BayesianGaussianMixture(n_components=10).fit(x * 1e-6).n_clusters_
        == 2
    )


@pytest.mark.parametrize("kind", TYPES[:3])
def test_units_change_no_label(kind):
    model = BayesianGaussianMixture(covariance_type=kind)
    expected = model.fit_predict(X)
    np.testing.assert_array_equal(model.fit_predict(X * [1e-6, 1e6, 1] + [0, 0, 1e4]), expected)
    assert np.mean(model.fit_predict((X + 1e4).astype(np.float32)) == expected) > 0.99
    assert model.fit(np.column_stack([X, X[:, 0], np.ones(600)])).n_clusters_ >= 3


def test_redundant_columns_change_no_cluster():
    model = BayesianGaussianMixture()
    assert (
        np.mean(
            model.fit_predict(np.column_stack([X, X[:, 0], np.ones(600)])) == model.fit_predict(X)
        )
        > 0.99
    )


def test_weights_are_repeats_and_threads_change_no_bit():
    x = scattered_clusters(30_000, 4, 3)
    weights = np.arange(len(x)) % 3
    weighted = BayesianGaussianMixture(tol=1e-8, reg_covar=0, threads=1).fit(
        x, sample_weight=weights
    )
    assert (
        weighted.lower_bound_
        == BayesianGaussianMixture(tol=1e-8, reg_covar=0).fit(x, sample_weight=weights).lower_bound_
    )
    assert weighted.lower_bound_ == pytest.approx(
        BayesianGaussianMixture(tol=1e-8, reg_covar=0)
        .fit(np.repeat(x, weights, axis=0))
        .lower_bound_,
        abs=0.01,
    )


@pytest.mark.parametrize("kind", TYPES)
def test_sampling_and_a_warm_start(kind):
    model = BayesianGaussianMixture(covariance_type=kind, random_state=0, warm_start=True).fit(X)
    np.testing.assert_allclose(model.sample(20_000)[0].std(axis=0), X.std(axis=0), rtol=0.1)
    cold = model.lower_bound_
    assert model.fit(X).lower_bounds_[0] > cold - 2


@pytest.mark.parametrize("kind", TYPES)
def test_a_missing_cell_is_integrated_out_of_the_predictive(kind, isa):
    model = BayesianGaussianMixture(covariance_type=kind).fit(GAPPY)
    grid = np.linspace(-40, 40, 4001)
    filled = np.column_stack([np.full(4001, X[0, 0]), grid, np.full(4001, X[0, 2])])
    integral = np.trapezoid(np.exp(model.score_samples(filled)), grid)
    found = model.score_samples([[X[0, 0], np.nan, X[0, 2]], [np.nan] * 3])
    np.testing.assert_allclose(found, [np.log(integral), 0], atol=1e-6)
    np.testing.assert_allclose(model.predict_proba([[np.nan] * 3])[0], model.weights_, atol=0.01)


def test_cells_missing_at_random_bias_nothing(isa):
    covariance = [[1, 0.8], [0.8, 1]]
    x = np.random.default_rng(0).multivariate_normal([0, 0], covariance, 20_000)
    hidden = np.ma.masked_array(x, np.column_stack([np.zeros(len(x), bool), x[:, 0] > 0.3]))
    model = BayesianGaussianMixture().fit(hidden)
    np.testing.assert_allclose(model.means_, [[0, 0]], atol=0.03)
    np.testing.assert_allclose(model.covariances_, [covariance], atol=0.04)


@pytest.mark.parametrize("kind", TYPES)
def test_each_learned_prior_is_a_maximum_of_the_elbo(kind):
    model = BayesianGaussianMixture(covariance_type=kind, tol=1e-9).fit(X)
    names = "mean_prior", "mean_precision_prior", "covariance_prior", "degrees_of_freedom_prior"
    names = "weight_concentration_prior", *names
    learned = {name: getattr(model, f"{name}_") for name in names}

    def elbo(prior):
        return BayesianGaussianMixture(covariance_type=kind, tol=1e-9, **prior).fit(X).lower_bound_

    assert elbo(learned) == pytest.approx(model.lower_bound_, abs=1e-3)
    for name in names[:4]:
        for factor in 0.8, 1.25:
            assert elbo(learned | {name: factor * learned[name]}) < model.lower_bound_


@pytest.mark.parametrize(
    "prior",
    [{"mean_precision_prior": 1}, {"degrees_of_freedom_prior": 2}, {"mean_prior": [40, 40]}],
)
def test_giving_one_prior_leaves_the_others_learned(prior):
    random = np.random.default_rng(0)
    x = 20 * random.integers(5, size=(5000, 2)) + random.normal(size=(5000, 2))
    assert BayesianGaussianMixture(**prior).fit(x).n_clusters_ == 25


def test_prediction_follows_edited_attributes():
    model = BayesianGaussianMixture().fit(X)
    labels, density = model.predict(X), model.score_samples(X)
    model.means_ += 7
    np.testing.assert_array_equal(model.predict(X + 7), labels)
    model.means_, model.precisions_cholesky_ = 2 * model.means_, model.precisions_cholesky_ / 2
    np.testing.assert_allclose(model.score_samples(2 * X + 14), density - 3 * np.log(2))
    model.weights_ = np.array([0.0, 1, 0])
    assert np.mean(model.predict(2 * X + 14) == 1) > 0.9


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("rows", [600, 20_000])
@pytest.mark.parametrize("limit", [None, 6])
def test_one_warm_iteration_at_a_time_converges(limit, rows):
    x = scattered_clusters(rows, 3, 3, seed=1)
    model = BayesianGaussianMixture(n_components=limit, warm_start=True, max_iter=1)
    assert any(model.fit(x).converged_ for _ in range(200))
    cold = BayesianGaussianMixture(n_components=limit).fit(x)
    assert model.n_clusters_ == cold.n_clusters_
    assert model.lower_bound_ == pytest.approx(cold.lower_bound_, rel=1e-3)


def test_no_iteration_gives_the_start():
    model = BayesianGaussianMixture(n_components=3, max_iter=0, warm_start=True).fit(X)
    assert (model.n_iter_, model.converged_, model.predict_proba(X).shape) == (0, False, (600, 3))
    means = model.set_params(max_iter=100).fit(X).means_
    np.testing.assert_allclose(model.set_params(max_iter=0).fit(X).means_, means, atol=0.01)


def test_a_failed_fit_changes_nothing():
    model = BayesianGaussianMixture()
    with pytest.raises(ValueError, match="column 1 of X has no finite value"):
        model.fit(X * [1, np.nan, 1])
    with pytest.raises(NotFittedError):
        model.predict(X)
    labels = model.fit_predict(X)
    with pytest.raises(ValueError, match="infinit"):
        model.fit(np.r_[X[:, :2], [[np.inf, 0]]])
    np.testing.assert_array_equal(model.predict(X), labels)


def test_progress_counts_iterations():
    calls = []
    model = BayesianGaussianMixture(tol=0, max_iter=3000, progress=lambda *call: calls.append(call))
    with pytest.warns(ConvergenceWarning):
        model.fit(scattered_clusters(10_000, 8, 10))
    done = [each for each, _ in calls]
    assert done == sorted(done)
    assert len(set(done)) > 2
    assert calls[-1][0] == calls[-1][1]
