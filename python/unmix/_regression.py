"""Bayesian linear regression, as scikit-learn estimators."""

import functools
from typing import Any, Self

import numpy as np
import scipy.sparse
from numpy.typing import ArrayLike, NDArray
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from ._arguments import Progress, to_numpy
from ._estimator import Estimator
from ._variational import regress


class _Regression(RegressorMixin, Estimator):  # type: ignore[misc]
    def _fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None, *, sparse: bool
    ) -> dict[str, Any]:
        """Sets the shared attributes, and returns the fields of the core's fit."""
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None"
            )
        if np.ma.is_masked(y):
            raise ValueError("y has masked entries; fill them or leave those rows out")
        target = to_numpy(y)
        if target.dtype.kind != "c" and (target.ndim != 1 or target.dtype.kind != "f"):
            target = column_or_1d(target, dtype=np.float64, warn=True)
        options = self._parameters_except("compute_score", "copy_X", "verbose", "threshold_lambda")
        with self._fitting():
            table = self._table(X, fitting=True)
            found = regress(table, target, sample_weight, sparse=sparse, **options)
        self.coef_, self.intercept_ = found["coefficients"], found["intercept"]
        self.coef_std_ = found["deviations"]
        self._prior_variances = 1 / found["precisions"][found["kept"]]
        self._reduction = found["reduction"]
        self.__dict__.pop("sigma_", None)
        if found["covariance"].shape[0] == found["covariance"].shape[1]:
            self.sigma_ = found["covariance"]
        self.alpha_, self.scores_, self.n_iter_ = (
            found["noise_precision"],
            found["elbo"],
            len(found["elbo"]),
        )
        self.X_offset_, self.X_scale_ = found["column_means"], np.ones(table.shape[1])
        self._kept = found["kept"]
        self._samples = np.broadcast_to(
            1 if sample_weight is None else np.asarray(sample_weight), len(table)
        ).sum()
        self._warn_unless(found["converged"], self.n_iter_)
        return found

    @functools.cached_property
    def sigma_(self) -> NDArray[Any]:
        """The covariance of the kept coefficients. If they outnumber the samples, it is made only
        when asked for."""
        sigma: NDArray[Any] = -self._reduction @ self._reduction.conj().T
        sigma[np.diag_indices_from(sigma)] += self._prior_variances
        return sigma

    def predict(self, X: ArrayLike, return_std: bool = False) -> Any:
        """The predictive mean and, if asked, standard deviation, which includes the noise."""
        check_is_fitted(self)
        sparse = scipy.sparse.issparse(X)
        table = (
            validate_data(self, X, accept_sparse="csr", reset=False) if sparse else self._table(X)
        )
        mean = table @ self.coef_ + self.intercept_
        if not return_std:
            return mean
        kept: Any = table[:, self._kept]
        offsets = (kept.toarray() if sparse else kept) - self.X_offset_[self._kept]
        if "sigma_" in self.__dict__:
            spread = np.sum((offsets @ self.sigma_) * offsets.conj(), axis=1).real
        else:
            spread = abs(offsets) ** 2 @ self._prior_variances - np.sum(
                abs(offsets @ self._reduction) ** 2, axis=1
            )
        return mean, np.sqrt(
            np.maximum(spread, 0) + (1 + bool(self.fit_intercept) / self._samples) / self.alpha_
        )


class ARDRegression(_Regression):
    """Bayesian regression, real or complex, that learns how many of the columns matter.

    It takes scikit-learn's parameters and has its attributes. ``tol`` is how far the fit may still
    move, in nats for each degree of freedom. ``alpha_1`` and ``alpha_2`` refer to a target of unit
    variance. ``threshold_lambda``, ``lambda_1``, ``lambda_2``, ``compute_score``, ``copy_X`` and
    ``verbose`` are accepted and unused.

    Attributes:
        inclusion_: The probability that each coefficient is not 0.
        coef_std_: The deviation of each. For a column left out, what it would be if it were fitted.
        lambda_: Infinite for a column that is left out; ``sigma_`` covers the rest.
    """

    def __init__(
        self,
        *,
        max_iter: int = 1000,
        tol: float = 1e-3,
        alpha_1: float = 1e-6,
        alpha_2: float = 0.0,
        lambda_1: float = 1e-6,
        lambda_2: float = 1e-6,
        compute_score: bool = False,
        threshold_lambda: float = 1e4,
        fit_intercept: bool = True,
        copy_X: bool = True,
        verbose: bool = False,
        threads: int | None = None,
        progress: Progress | None = None,
    ) -> None:
        self.max_iter = max_iter
        self.tol = tol
        self.alpha_1 = alpha_1
        self.alpha_2 = alpha_2
        self.lambda_1 = lambda_1
        self.lambda_2 = lambda_2
        self.compute_score = compute_score
        self.threshold_lambda = threshold_lambda
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.verbose = verbose
        self.threads = threads
        self.progress = progress

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        found = self._fit(X, y, None, sparse=True)
        self.lambda_, self.inclusion_ = found["precisions"], found["inclusion"]
        return self


class BayesianRidge(_Regression):
    """Ridge regression, real or complex, that learns its penalty and the noise.

    It takes scikit-learn's parameters and has its attributes. The prior is on the coefficients of
    standardised columns, and ``lambda_`` is its precision for a column of mean variance. ``tol`` is
    in nats of the bound. ``compute_score``, ``copy_X`` and ``verbose`` are accepted and unused.

    Attributes:
        coef_std_: The deviation of each coefficient.
    """

    def __init__(
        self,
        *,
        max_iter: int = 1000,
        tol: float = 1e-6,
        alpha_1: float = 1e-6,
        alpha_2: float = 0.0,
        lambda_1: float = 1e-6,
        lambda_2: float = 1e-6,
        alpha_init: float | None = None,
        lambda_init: float | None = None,
        compute_score: bool = False,
        fit_intercept: bool = True,
        copy_X: bool = True,
        verbose: bool = False,
        threads: int | None = None,
        progress: Progress | None = None,
    ) -> None:
        self.max_iter, self.tol = max_iter, tol
        self.alpha_1, self.alpha_2, self.alpha_init = alpha_1, alpha_2, alpha_init
        self.lambda_1, self.lambda_2, self.lambda_init = lambda_1, lambda_2, lambda_init
        self.compute_score, self.fit_intercept, self.copy_X = compute_score, fit_intercept, copy_X
        self.verbose, self.threads, self.progress = verbose, threads, progress

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        self.lambda_ = float(self._fit(X, y, sample_weight, sparse=False)["precisions"].mean())
        return self
