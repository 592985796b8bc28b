"""What the scikit-learn-style estimators share."""

import contextlib
import functools
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import validate_data

from ._arguments import as_array, to_numpy

_FLOATS = frozenset(map(np.dtype, "fd"))


@functools.cache
def _parameter_names(estimator: Any) -> list[str]:
    """Reading a signature takes as long as a small fit."""
    return list(estimator._get_param_names())


class Estimator(BaseEstimator):  # type: ignore[misc]
    """Adds a quick path for plain arrays, and complex input, to scikit-learn's checks."""

    _takes_complex = True
    _takes_nan = False
    _fills_masks = False

    def _table(self, X: ArrayLike, *, fitting: bool = False) -> NDArray[Any]:
        """``X`` as ``[samples, features]``. When fitting, it is the core that looks for NaNs."""
        if np.ma.is_masked(X):
            if not self._fills_masks:
                raise ValueError("X has masked entries; fill them or leave those rows out")
            X = np.ma.filled(np.ma.asarray(X) * 1.0, np.nan)
        if hasattr(X, "resolve_conj"):  # scikit-learn takes no tensor that PyTorch keeps lazy.
            X = to_numpy(X)
        if (
            fitting
            and type(X) is np.ndarray
            and X.ndim == 2
            and X.dtype in _FLOATS
            and X.size
            and X.flags.aligned
        ):
            self.n_features_in_ = X.shape[1]
            self.__dict__.pop("feature_names_in_", None)
            return X
        if self._takes_complex and not hasattr(X, "tocsr") and np.asarray(X).dtype.kind == "c":
            table = as_array("X", X)
            refused = np.isinf(table) if self._takes_nan else ~np.isfinite(table)
            if table.ndim != 2 or refused.any():
                raise ValueError(
                    f"X has shape {table.shape}; it must be two-dimensional, without "
                    + ("infinity" if self._takes_nan else "NaN or infinity")
                )
            validate_data(self, X, reset=fitting, skip_check_array=True)
            return table
        return as_array(
            "X",
            validate_data(
                self,
                X,
                reset=fitting,
                dtype=[np.float64, np.float32],
                ensure_all_finite=not fitting and ("allow-nan" if self._takes_nan else True),
            ),
        )

    @contextlib.contextmanager
    def _fitting(self) -> Iterator[None]:
        """A fit that fails leaves the estimator as it was, and so unfitted if it was that."""
        before = self.__dict__.copy()
        try:
            yield
        except BaseException:
            self.__dict__ = before
            raise

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self._takes_nan
        return tags

    def _parameters_except(self, *names: str) -> dict[str, Any]:
        estimator: Any = type(self)
        return {
            name: getattr(self, name) for name in _parameter_names(estimator) if name not in names
        }

    def _warn_unless(self, converged: bool, iterations: int) -> None:
        if not converged:
            message = (
                f"{type(self).__name__} did not converge in {iterations} iterations; raise "
                "max_iter or tol"
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
