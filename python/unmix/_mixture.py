"""The Bayesian mixture of Gaussians, as a scikit-learn estimator."""

from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import DensityMixin
from sklearn.utils.validation import check_is_fitted

from ._arguments import Progress, as_count, as_seed
from ._estimator import Estimator
from ._variational import cluster, log_density, responsibilities


class BayesianGaussianMixture(DensityMixin, Estimator):  # type: ignore[misc]
    """A mixture of Gaussians that finds its own number of components.

    It takes scikit-learn's parameters and has its attributes, with these differences.

    Args:
        n_components: The truncation. By default only the components that are needed are kept.
        reg_covar: A share of each column's variance.
        init_params: Accepted and unused: the start is k-means, and moves repair it.
        verbose: Accepted and unused; see ``progress``.
        moves: Merge, delete and split components where that raises the ELBO.
        threads: The most threads to use; by default, all. No bit of the result depends on it.
        progress: Called with ``(done, total)`` on the calling thread.

    Attributes:
        lower_bound_: The ELBO with every constant, so it compares models.
        n_clusters_: The number of components that hold at least half a sample.
    """

    _takes_complex = False

    def __init__(
        self,
        *,
        n_components: int | None = None,
        covariance_type: Literal["full", "tied", "diag", "spherical"] = "full",
        tol: float = 1e-3,
        reg_covar: float = 1e-6,
        max_iter: int = 1000,
        n_init: int = 1,
        init_params: str = "kmeans",
        weight_concentration_prior_type: Literal[
            "dirichlet_process", "dirichlet_distribution"
        ] = "dirichlet_process",
        weight_concentration_prior: float | None = None,
        mean_precision_prior: float | None = None,
        mean_prior: ArrayLike | None = None,
        degrees_of_freedom_prior: float | None = None,
        covariance_prior: ArrayLike | None = None,
        random_state: Any = None,
        warm_start: bool = False,
        verbose: int = 0,
        verbose_interval: int = 10,
        moves: bool = True,
        threads: int | None = None,
        progress: Progress | None = None,
    ) -> None:
        self.n_components = n_components
        self.covariance_type = covariance_type
        self.tol = tol
        self.reg_covar = reg_covar
        self.max_iter = max_iter
        self.n_init = n_init
        self.init_params = init_params
        self.weight_concentration_prior_type = weight_concentration_prior_type
        self.weight_concentration_prior = weight_concentration_prior
        self.mean_precision_prior = mean_precision_prior
        self.mean_prior = mean_prior
        self.degrees_of_freedom_prior = degrees_of_freedom_prior
        self.covariance_prior = covariance_prior
        self.random_state = random_state
        self.warm_start = warm_start
        self.verbose = verbose
        self.verbose_interval = verbose_interval
        self.moves = moves
        self.threads = threads
        self.progress = progress

    def fit(self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to real data ``[samples, columns]``. A weight counts as that many repeats."""
        options = self._parameters_except(
            "init_params", "warm_start", "verbose", "verbose_interval"
        )
        start = getattr(self, "_found", None) if self.warm_start else None
        found = self._found = cluster(
            self._table(X, fitting=True), sample_weight, start=start, **options
        )
        self.weights_, self.means_, self.covariances_ = (
            found["weights"],
            found["means"],
            found["covariances"],
        )
        self.mean_precision_, self.degrees_of_freedom_ = (
            found["mean_precision"],
            found["degrees_of_freedom"],
        )
        self.lower_bounds_, self.lower_bound_ = found["elbo"], float(found["elbo"][-1])
        self.n_iter_, self.converged_ = len(found["elbo"]), found["converged"]
        self.n_clusters_ = int(np.sum(found["counts"] >= min(0.5, found["counts"].max())))
        self._describe_factors()
        self._warn_unless(self.converged_, self.n_iter_)
        return self

    def _describe_factors(self) -> None:
        counts, kind = self._found["counts"], self._found["type"]
        (
            concentration,
            self.mean_precision_prior_,
            self.degrees_of_freedom_prior_,
            self.mean_prior_,
            scatter,
        ) = self._found["prior"]
        self.weight_concentration_prior_ = concentration
        self.weight_concentration_: Any = concentration + counts
        if self.weight_concentration_prior_type == "dirichlet_process":
            self.weight_concentration_ = (
                1 + counts,
                concentration + counts[::-1].cumsum()[::-1] - counts,
            )
        if kind in ("full", "tied"):
            self.covariance_prior_ = scatter.reshape(self.covariances_.shape[-2:])
            self.precisions_cholesky_ = np.triu(
                np.linalg.inv(np.linalg.cholesky(self.covariances_).swapaxes(-1, -2))
            )
            self.precisions_ = self.precisions_cholesky_ @ self.precisions_cholesky_.swapaxes(
                -1, -2
            )
        else:
            self.covariance_prior_ = scatter if kind == "diag" else scatter[0]
            self.precisions_, self.precisions_cholesky_ = (
                1 / self.covariances_,
                self.covariances_**-0.5,
            )
        if kind == "tied":
            self.degrees_of_freedom_ = self.degrees_of_freedom_[0]

    def predict_proba(self, X: ArrayLike) -> NDArray[np.float64]:
        """The responsibility of each component for each sample."""
        check_is_fitted(self)
        return responsibilities(self._found, self._table(X), self.threads)

    def predict(self, X: ArrayLike) -> NDArray[np.intp]:
        """The likeliest component of each sample."""
        labels: NDArray[np.intp] = self.predict_proba(X).argmax(axis=1)
        return labels

    def fit_predict(
        self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> NDArray[np.intp]:
        return self.fit(X, sample_weight=sample_weight).predict(X)

    def score_samples(self, X: ArrayLike) -> NDArray[np.float64]:
        """The logarithm of the posterior predictive density, which integrates to 1."""
        check_is_fitted(self)
        return log_density(self._found, self._table(X), self.threads)

    def score(self, X: ArrayLike, y: object = None) -> float:
        """The mean of `score_samples`."""
        return float(self.score_samples(X).mean())

    def sample(self, n_samples: int = 1) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
        """Draws from the fitted Gaussians, and the component of each."""
        check_is_fitted(self)
        random = np.random.default_rng(
            None if self.random_state is None else as_seed(self.random_state)
        )
        counts = random.multinomial(as_count("n_samples", n_samples), self.weights_)
        draws = []
        for k, (mean, count) in enumerate(zip(self.means_, counts, strict=True)):
            covariance = (
                self.covariances_ if self._found["type"] == "tied" else self.covariances_[k]
            )
            white = random.standard_normal((count, len(mean)))
            draws.append(
                mean
                + (
                    white @ np.linalg.cholesky(covariance).T
                    if covariance.ndim == 2
                    else white * covariance**0.5
                )
            )
        return np.concatenate(draws), np.repeat(np.arange(len(counts)), counts)
