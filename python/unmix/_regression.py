"""Bayesian linear regression, as scikit-learn estimators."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_is_fitted, column_or_1d

from ._arguments import Progress
from ._estimator import Estimator
from ._variational import regress


class _Regression(RegressorMixin, Estimator):  # type: ignore[misc]
    def _fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None, *, sparse: bool
    ) -> NDArray[np.float64]:
        """Sets the shared attributes, and returns the prior precision of each coefficient."""
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None"
            )
        table, target = self._table(X, fitting=True), np.asarray(y)
        if target.dtype.kind != "c" and (target.ndim != 1 or target.dtype.kind != "f"):
            target = column_or_1d(target, dtype=np.float64, warn=True)
        options = self._parameters_except("compute_score", "copy_X", "verbose", "threshold_lambda")
        found = regress(table, target, sample_weight, sparse=sparse, **options)
        self.coef_, self.intercept_, self.sigma_ = (
            found["coefficients"],
            found["intercept"],
            found["covariance"],
        )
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
        precisions: NDArray[np.float64] = found["precisions"]
        return precisions

    def predict(self, X: ArrayLike, return_std: bool = False) -> Any:
        """The predictive mean and, if asked, standard deviation, which includes the noise."""
        check_is_fitted(self)
        table = self._table(X)
        mean = table @ self.coef_ + self.intercept_
        if not return_std:
            return mean
        offsets = table[:, self._kept] - self.X_offset_[self._kept]
        spread = np.sum((offsets @ self.sigma_) * offsets.conj(), axis=1).real
        return mean, np.sqrt(
            np.maximum(spread, 0) + (1 + bool(self.fit_intercept) / self._samples) / self.alpha_
        )


class ARDRegression(_Regression):
    """Sparse Bayesian regression, real or complex, that keeps only what chance cannot explain.

    It takes scikit-learn's parameters and has its attributes. ``tol`` is in nats of the bound, and
    ``alpha_1`` and ``alpha_2`` refer to a target of unit variance. ``threshold_lambda``,
    ``lambda_1``, ``lambda_2``, ``compute_score``, ``copy_X`` and ``verbose`` are accepted and
    unused. ``lambda_`` is infinite for a column that is left out, and ``sigma_`` covers the rest.
    """

    def __init__(
        self,
        *,
        max_iter: int = 1000,
        tol: float = 1e-6,
        alpha_1: float = 1e-6,
        alpha_2: float = 1e-6,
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
        self.lambda_ = self._fit(X, y, None, sparse=True)
        return self


class BayesianRidge(_Regression):
    """Ridge regression, real or complex, that learns its penalty and the noise.

    It takes scikit-learn's parameters and has its attributes. The prior is on the coefficients of
    standardised columns, and ``lambda_`` is its precision for a column of mean variance. ``tol`` is
    in nats of the bound. ``compute_score``, ``copy_X`` and ``verbose`` are accepted and unused.
    """

    def __init__(
        self,
        *,
        max_iter: int = 1000,
        tol: float = 1e-6,
        alpha_1: float = 1e-6,
        alpha_2: float = 1e-6,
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
        self.lambda_ = float(self._fit(X, y, sample_weight, sparse=False).mean())
        return self
