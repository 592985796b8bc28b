"""The variational models beside scikit-learn's."""

import functools
import time
import warnings
from collections.abc import Iterator

import numpy as np
import sklearn.datasets
import sklearn.linear_model
import sklearn.mixture

import unmix
from blobs import scattered_clusters
from harness import Native, Row, race
from problems import draw_problem, nmse_db


def iteration(native: Native) -> Iterator[Row]:
    """The difference between a long fit and a short one, so that the start does not count."""
    for samples, dimensions, goal in ((100_000, 8, 30), (20_000, 64, 6)):
        x = scattered_clusters(samples, dimensions, 20)
        ours = functools.partial(unmix.BayesianGaussianMixture, moves=False, threads=1)
        peer = functools.partial(
            sklearn.mixture.BayesianGaussianMixture, init_params="k-means++", random_state=0
        )
        fits = [
            functools.partial(model(n_components=20, tol=0, max_iter=count).fit, x)
            for model, counts in ((ours, (2, 12)), (peer, (1, 4)))
            for count in counts
        ]
        short, long, peer_short, peer_long = race(*fits, seconds=0.2, rounds=2)
        yield Row(
            f"A mixture iteration, {samples:,} x {dimensions}, 20 full",
            (long - short) / 10,
            "scikit-learn",
            (peer_long - peer_short) / 3,
            goal,
        )


def converged(native: Native) -> Iterator[Row]:
    x = scattered_clusters(20_000, 8, 10)
    ours = unmix.BayesianGaussianMixture(n_components=30, threads=1)
    (mine,) = race(functools.partial(ours.fit, x))
    start = time.perf_counter()
    peer = sklearn.mixture.BayesianGaussianMixture(
        n_components=30, max_iter=5000, random_state=0
    ).fit(x)
    note = f"{ours.n_clusters_} clusters against {np.sum(peer.weights_ > 1e-3)}, of 10"
    yield Row(
        "A mixture to convergence, 20,000 x 8",
        mine,
        "scikit-learn",
        time.perf_counter() - start,
        40,
        note,
    )


def bounded(native: Native) -> Iterator[Row]:
    """Tables on which a search for more components could go on for minutes."""
    random = np.random.default_rng(0)
    skewed = random.gamma(2, 0.7, (10**6, 4)) + 8 * np.tri(3, 4)[random.integers(3, size=10**6)]
    for name, x, kind, allowance in (
        ("a million skewed rows", skewed, "full", 5),
        ("the digits, tied", sklearn.datasets.load_digits().data, "tied", 3),
    ):
        model = unmix.BayesianGaussianMixture(covariance_type=kind, threads=1)
        (ours,) = race(functools.partial(model.fit, x))
        note = f"{model.n_clusters_} components in {model.groups_.max() + 1} groups"
        yield Row(f"A mixture of {name}", ours, "The allowance", allowance, 1, note)


def regression(native: Native) -> Iterator[Row]:
    cases = (
        ("ARDRegression", (250, 500), 50),
        ("ARDRegression", (20_000, 83), 4),
        ("BayesianRidge", (250, 500), 2),
        ("BayesianRidge", (50, 8000), 2),
        ("BayesianRidge", (20_000, 60), 2),
    )
    for name, size, goal in cases:
        problem = draw_problem(size=size, count=1)
        models = (getattr(unmix, name)(threads=1), getattr(sklearn.linear_model, name)())
        ours, theirs = race(
            *(functools.partial(model.fit, problem.a, problem.y[0]) for model in models)
        )
        note = "NMSE {:.1f} dB against {:.1f}".format(
            *(nmse_db(model.coef_, problem.x) for model in models)
        )
        yield Row(f"{name}, {size[0]:,} x {size[1]}", ours, "scikit-learn", theirs, goal, note)


warnings.simplefilter("ignore")
SECTIONS = [iteration, converged, bounded, regression]
