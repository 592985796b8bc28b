"""The mixture at its defaults, on tables as they come."""

import numpy as np
import pytest
import sklearn.datasets
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture

from unmix import BayesianGaussianMixture

ROWS = 2500


def heavy_tails(random, x):
    return x + 0.7 * random.standard_t(3, x.shape)


def skewed(random, x):
    return x + random.lognormal(0, 0.6, x.shape)


def flat(random, x):
    return x + random.uniform(-3, 3, x.shape)


def sentinel_rows(random, x):
    x = random.normal(x)
    x[0], x[1] = 99999, -1e12
    return x


def sentinel_cells(random, x):
    return np.where(random.random(x.shape) < 0.002, -999, random.normal(x))


def flags(random, x):
    return np.column_stack([random.normal(x), random.random((ROWS, 3)) < [0.5, 0.2, 0.01]])


def one_hot(random, x):
    return np.column_stack([random.normal(x), np.eye(3)[random.integers(3, size=ROWS)]])


def nearly_constant(random, x):
    rare = np.where(random.random(ROWS) < 0.004, random.normal(size=ROWS), 0)
    return np.column_stack([random.normal(x), 5 + rare, np.ones(ROWS)])


def missing(random, x):
    return np.where(random.random(x.shape) < 0.08, np.nan, random.normal(x))


def copied_rows(random, x):
    return random.normal(x[:100])[np.arange(ROWS) % 100]


@pytest.mark.parametrize(
    "spoil",
    [
        heavy_tails,
        skewed,
        flat,
        sentinel_rows,
        sentinel_cells,
        flags,
        one_hot,
        nearly_constant,
        missing,
        copied_rows,
    ],
)
@pytest.mark.parametrize("seed", range(2))
def test_the_groups_are_found(seed, spoil):
    labels = np.arange(ROWS) % 4
    centres = 10.0 * np.array([[0, 0, 0, 0, 0], [1, 1, 1, 0, 0], [0, 0, 1, 1, 1], [1, 1, 0, 1, 1]])
    x = spoil(np.random.default_rng(seed), centres[labels])
    assert adjusted_rand_score(labels, BayesianGaussianMixture().fit(x).predict_groups(x)) > 0.95


def test_a_skewed_group_is_several_gaussians():
    model = BayesianGaussianMixture().fit(np.random.default_rng(0).gamma(2, size=(50_000, 2)))
    assert model.n_clusters_ > 3
    assert not model.groups_.any()


@pytest.mark.parametrize("seed", range(4))
def test_the_tiles_of_a_sharp_corner_are_one_group(seed):
    x = np.random.default_rng(seed).exponential(size=(6000, 4))
    assert np.mean(BayesianGaussianMixture().fit(x).predict_groups(x) == 0) > 0.99


def test_gaussians_with_a_valley_between_them_are_two_groups():
    x = np.random.default_rng(0).normal(size=(4000, 2)) + [3.5, 0] * (np.arange(4000) % 2)[:, None]
    assert sorted(BayesianGaussianMixture().fit(x).groups_) == [0, 1]


def test_a_rare_cluster_in_a_long_table():
    x = np.random.default_rng(0).normal(size=(300_000, 3))
    x[1000:1012] += 30
    groups = BayesianGaussianMixture().fit(x).predict_groups(x)
    np.testing.assert_array_equal(np.flatnonzero(groups), np.arange(1000, 1012))


@pytest.mark.parametrize(("side", "each"), [(5, 30), (12, 20)])
def test_many_tight_clusters(side, each):
    grid = np.indices((side, side)).reshape(2, -1).T
    x = np.random.default_rng(0).normal(20 * np.repeat(grid, each, axis=0))
    assert BayesianGaussianMixture().fit(x).n_clusters_ == side**2


@pytest.mark.parametrize("seed", range(4))
def test_one_gaussian_with_two_points_a_dimension(seed):
    x = np.random.default_rng(seed).normal(size=(40, 20))
    assert BayesianGaussianMixture().fit(x).n_clusters_ == 1


@pytest.mark.parametrize(
    ("name", "least"), [("digits", 0.6), ("wine", 0.85), ("breast_cancer", 0.65)]
)
def test_scikit_learns_tables(name, least):
    x, labels = getattr(sklearn.datasets, f"load_{name}")(return_X_y=True)
    assert adjusted_rand_score(labels, BayesianGaussianMixture().fit(x).predict_groups(x)) > least


@pytest.mark.parametrize("seed", range(3))
def test_a_rounded_near_copy_of_a_column_decides_little(seed, real_data):
    table = np.load(real_data / "tables/labelled.npz")["ecoli"]
    groups = (
        BayesianGaussianMixture(random_state=seed).fit(table[:, :-1]).predict_groups(table[:, :-1])
    )
    assert adjusted_rand_score(table[:, -1], groups) > 0.6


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


def test_blobs_of_unequal_width_are_predicted_as_well_as_by_the_best_bic():
    random, gains = np.random.default_rng(0), []
    for _ in range(15):
        centres, widths = random.uniform(-8, 8, (6, 2)), random.lognormal(0, 0.8, (6, 1))
        x = random.normal(centres, widths, (400, 6, 2)).reshape(-1, 2)
        peers = (GaussianMixture(count, random_state=0).fit(x[:300]) for count in range(3, 8))
        peer = min(peers, key=lambda each: each.bic(x[:300]))
        gains.append(BayesianGaussianMixture().fit(x[:300]).score(x[300:]) - peer.score(x[300:]))
    assert np.mean(gains) > 0
