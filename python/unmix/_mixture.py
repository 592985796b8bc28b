"""The Bayesian mixture of Gaussians, as a scikit-learn estimator."""

from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import DensityMixin
from sklearn.utils.validation import check_is_fitted

from ._arguments import Progress, as_count, as_seed
from ._estimator import Estimator
from ._variational import cluster, group_responsibilities, log_density, responsibilities


class BayesianGaussianMixture(DensityMixin, Estimator):  # type: ignore[misc]
    """A mixture of Gaussians that finds its own number of components.

    It takes scikit-learn's parameters and has its attributes, with these differences. A prior
    that is not given is learned. NaN and masked cells are missing, and are integrated out.

    Args:
        n_components: The truncation. By default only the components that are needed are kept.
        tol: In nats of the ELBO for each 100 cells of ``X``.
        reg_covar: A share of each column's robust variance. Unless it is 0, a column that repeats
            its values also carries the noise of their resolution.
        init_params: Accepted and unused: the start is k-means, and moves repair it.
        verbose: Accepted and unused; see ``progress``.
        moves: Merge, delete, split and add components where that raises the ELBO.
        threads: The most threads to use; by default, all. No bit of the result depends on it.
        progress: Called with ``(done, total)`` on the calling thread.

    Attributes:
        lower_bound_: The ELBO with every constant, so it compares models.
        n_clusters_: The number of components that hold at least half a sample.
        groups_: The group of each component, numbered from the heaviest group. Components are in
            one group when no valley of density parts them.
    """

    _takes_complex = False
    _takes_nan = True
    _fills_masks = True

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
        if self.warm_start and self.__sklearn_is_fitted__():
            options["start"] = self._posterior() | {
                "mean_precision_prior": getattr(self, "mean_precision_prior_", 0.0)
            }
            options["elbo_before"] = getattr(self, "lower_bound_", -np.inf)
        with self._fitting():
            found = cluster(self._table(X, fitting=True), sample_weight, **options)
        self.weights_, self.means_ = found["weights"], found["means"]
        self.covariances_, self.groups_ = found["covariances"], found["groups"]
        self.mean_precision_ = found["mean_precision"]
        self.degrees_of_freedom_ = found["degrees_of_freedom"][
            0 if found["type"] == "tied" else ...
        ]
        self._fitted_weights = found["weights"].copy(), found["log_weights"]
        self.lower_bounds_, self.n_iter_ = found["elbo"], len(found["elbo"])
        self.lower_bound_ = float(found["elbo"][-1]) if self.n_iter_ else -np.inf
        self.converged_ = found["converged"]
        self.n_clusters_ = found["n_clusters"]
        self._describe_priors(found)
        self._warn_unless(self.converged_ or self.max_iter == 0, self.n_iter_)
        return self

    def _describe_priors(self, found: dict[str, Any]) -> None:
        counts = found["counts"]
        (
            concentration,
            self.mean_precision_prior_,
            self.degrees_of_freedom_prior_,
            self.mean_prior_,
            scatter,
        ) = found["prior"]
        shape = self.covariances_.shape[found["type"] != "tied" :]
        self.covariance_prior_ = scatter.reshape(shape)[()]
        self.weight_concentration_prior_ = concentration
        self.weight_concentration_: Any = concentration + counts
        if self.weight_concentration_prior_type == "dirichlet_process":
            self.weight_concentration_ = (
                1 + counts,
                concentration + counts[::-1].cumsum()[::-1] - counts,
            )

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "means_")

    @property
    def _is_full(self) -> bool:
        return self.covariance_type in ("full", "tied")

    @property
    def precisions_cholesky_(self) -> NDArray[np.float64]:
        """The upper factors of `precisions_`. Setting either sets ``covariances_``."""
        covariances = np.asarray(self.covariances_)
        if not self._is_full:
            return np.asarray(covariances**-0.5)
        return np.triu(np.linalg.inv(np.linalg.cholesky(covariances).swapaxes(-1, -2)))

    @precisions_cholesky_.setter
    def precisions_cholesky_(self, factors: ArrayLike) -> None:
        self.precisions_ = self._squares(np.asarray(factors))

    @property
    def precisions_(self) -> NDArray[np.float64]:
        """The inverses of ``covariances_``."""
        return self._squares(self.precisions_cholesky_)

    @precisions_.setter
    def precisions_(self, precisions: ArrayLike) -> None:
        values = np.asarray(precisions, float)
        self.covariances_ = np.linalg.inv(values) if self._is_full else 1 / values

    def _squares(self, factors: NDArray[np.float64]) -> NDArray[np.float64]:
        return factors @ factors.swapaxes(-1, -2) if self._is_full else factors**2

    def _posterior(self) -> dict[str, Any]:
        """The core's fields, from the attributes as they are now."""
        check_is_fitted(self)
        fields: dict[str, Any] = {
            name: np.ascontiguousarray(getattr(self, f"{name}_"), float)
            for name in ("weights", "means", "covariances", "mean_precision", "degrees_of_freedom")
        }
        weights = fields["weights"]
        if self.covariance_type == "tied":
            fields["degrees_of_freedom"] = np.resize(fields["degrees_of_freedom"], len(weights))
        fitted, log_weights = getattr(self, "_fitted_weights", (None, None))
        if fitted is None or not np.array_equal(weights, fitted):
            log_weights = np.log(np.maximum(weights, np.finfo(float).tiny))
        return fields | {"log_weights": log_weights, "type": self.covariance_type}

    def predict_proba(self, X: ArrayLike) -> NDArray[np.float64]:
        """The responsibility of each component for each sample."""
        return responsibilities(self._posterior(), self._table(X), self.threads)

    def predict_groups(self, X: ArrayLike) -> NDArray[np.intp]:
        """The likeliest group of each sample, as numbered in ``groups_``."""
        shares = group_responsibilities(self.predict_proba(X), np.asarray(self.groups_))
        labels: NDArray[np.intp] = shares.argmax(axis=1)
        return labels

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
        return log_density(self._posterior(), self._table(X), self.threads)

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
                self.covariances_ if self.covariance_type == "tied" else self.covariances_[k]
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
