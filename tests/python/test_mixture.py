import json
from pathlib import Path

import numpy as np
import pytest
import sklearn.datasets
import sklearn.mixture
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import multivariate_t
from sklearn.utils.estimator_checks import check_estimator

from blobs import four_overlapping_clusters, scattered_clusters
from unmix import BayesianGaussianMixture

TYPES = ["full", "tied", "diag", "spherical"]
X = scattered_clusters(600, 3, 3, seed=1)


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
        "reg_covar": 0,
        "tol": 1e-10,
        "max_iter": 2000,
    }
    ours = BayesianGaussianMixture(**shared).fit(X)
    theirs = sklearn.mixture.BayesianGaussianMixture(**shared, n_init=3, random_state=0).fit(X)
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
)
def test_no_step_lowers_the_elbo(seed, samples, dimensions, kind, weights, limit):
    model = BayesianGaussianMixture(
        n_components=limit, covariance_type=kind, weight_concentration_prior_type=weights
    )
    assert np.all(
        np.diff(model.fit(scattered_clusters(samples, dimensions, 4, seed)).lower_bounds_) > -1e-6
    )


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
    assert BayesianGaussianMixture(n_components=1).fit(x).lower_bound_ == pytest.approx(
        -1303.90, abs=0.005
    )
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
    weighted = BayesianGaussianMixture(threads=1).fit(x, sample_weight=weights)
    assert (
        weighted.lower_bound_
        == BayesianGaussianMixture().fit(x, sample_weight=weights).lower_bound_
    )
    assert weighted.lower_bound_ == pytest.approx(
        BayesianGaussianMixture().fit(np.repeat(x, weights, axis=0)).lower_bound_, abs=0.01
    )


@pytest.mark.parametrize("kind", TYPES)
def test_sampling_and_a_warm_start(kind):
    model = BayesianGaussianMixture(covariance_type=kind, random_state=0, warm_start=True).fit(X)
    np.testing.assert_allclose(model.sample(20_000)[0].std(axis=0), X.std(axis=0), rtol=0.1)
    cold = model.lower_bound_
    assert model.fit(X).lower_bounds_[0] > cold - 2


def test_the_command_says_what_it_left_out(cli):
    lines = [f"{index},{a},x,{b},{c}" for index, (a, b, c) in enumerate(X)]
    lines[4] = "4,NA,x,1,1"
    Path("t.csv").write_text("\n".join(["id,$a^$,kind,b,c", *lines]))
    summary = json.loads(cli("cluster t.csv -o labels.csv --json"))
    assert (summary["clusters"], summary["rows"], len(summary["left_out"])) == (3, 599, 3)
    assert Path("labels.csv").read_text().splitlines()[5] == "6,,"
    assert Path("labels-plot.png").exists()


def test_the_demo(cli):
    assert cli("demo cluster").splitlines()[-2].split()[:2] == ["none", "7"]


@pytest.mark.parametrize(
    ("samples", "dimensions", "count"), [(500, 50, 5), (300, 20, 3), (200, 60, 1), (100, 30, 1)]
)
def test_few_points_in_many_dimensions(samples, dimensions, count):
    x, _ = sklearn.datasets.make_blobs(samples, dimensions, centers=count, random_state=0)
    assert BayesianGaussianMixture().fit(x).n_clusters_ == count


def test_the_points_of_a_constellation():
    random = np.random.default_rng(0)
    x = random.integers(6, size=(2500, 2)) + random.normal(0, 0.12, (2500, 2))
    assert BayesianGaussianMixture().fit(x).n_clusters_ == 36


def test_rounding_makes_no_clusters():
    x = np.random.default_rng(0).normal([170, 3], [3, 1], (3000, 2)).round()
    assert BayesianGaussianMixture().fit(x).n_clusters_ == 1
