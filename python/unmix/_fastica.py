"""Blind source separation, as a scikit-learn estimator."""

import warnings
from collections.abc import Callable, Mapping
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from ._arguments import Progress, as_array
from ._estimator import Estimator
from ._mne import as_mne_ica, channels_of, good_samples, is_mne, samples_of
from ._separate import separate, why_not_separated
from ._status import StatusWarning

_ENOUGH_TO_JUDGE = 256


class FastICA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):  # type: ignore[misc]
    """Independent component analysis of real or complex data ``[samples, channels]``.

    It takes scikit-learn's parameters, and has its attributes ``components_``, ``mixing_``,
    ``mean_``, ``whitening_`` and ``n_iter_``.

    Args:
        n_components: At most this many, or as many as hold this share of the variance; by default,
            the numerical rank of the data.
        algorithm: ``"auto"`` takes fixed-point steps, then quasi-Newton steps when they slow down,
            and escapes saddles. Or ``"parallel"``, ``"deflation"`` or ``"picard"`` alone.
        whiten: ``"unit-variance"``, ``"arbitrary-variance"``, or False for data already white.
        fun: ``"logcosh"``, ``"exp"``, ``"cube"``, or a function giving g(u) and the mean of g'(u).
        fun_args: Keywords for that function, or ``{"alpha": ...}`` for logcosh.
        max_iter: The most iterations.
        tol: The largest entry of the gradient (1e-5); for ``"parallel"`` and ``"deflation"``,
            the largest ``1 - |cos|`` of a step (1e-10).
        w_init: The start, on the principal components. The result then keeps its order and signs.
        whiten_solver: Accepted and unused.
        random_state: The seed of the start. None is repeatable too.
        adaptive: End with a score chosen for each source, where that lowers its error. By
            default only with ``differences``, which are very sparse.
        differences: Fit on the differences of successive samples, which suits images.
        robust: Leave glitches out of the fit. By default, ``"auto"`` does.
        restarts: Further runs, to measure ``stability_``.
        threads: The most threads to use; by default, all. No bit of the result depends on it.
        progress: Called with ``(done, total)`` on the calling thread.

    Attributes:
        non_gaussianity_: ``E[s g(s) - g'(s)]`` of each source, which is 0 for a Gaussian.
        identifiable_: Whether a fit to half the data finds the source too, and the other half
            confirms that it is not Gaussian.
        interference_: The estimated power of the other sources in each, over its own.
        lagged_coherence_: The share of each source that is a delayed or filtered copy of another.
        separated_: Whether any source was separated. If none was, ``fit`` warns.
        glitches_: The rows that were left out as glitches.
        channels_: The names of the channels in use, after a fit on MNE's Raw or Epochs, or None.
        stability_: The mean correlation with the nearest source of each restart, or None.
        converged_: Whether ``tol`` was met.
        gradient_: The largest entry of the gradient at the end.
    """

    _takes_nan = True

    def __init__(
        self,
        n_components: float | None = None,
        *,
        algorithm: Literal["auto", "parallel", "deflation", "picard"] = "auto",
        whiten: Literal["unit-variance", "arbitrary-variance", False] = "unit-variance",
        fun: Literal["logcosh", "exp", "cube"] | Callable[..., Any] = "logcosh",
        fun_args: Mapping[str, Any] | None = None,
        max_iter: int = 2000,
        tol: float | None = None,
        w_init: ArrayLike | None = None,
        whiten_solver: Literal["svd", "eigh"] = "svd",
        random_state: Any = None,
        adaptive: bool | None = None,
        differences: bool = False,
        robust: bool | None = None,
        restarts: int = 0,
        threads: int | None = None,
        progress: Progress | None = None,
    ) -> None:
        self.n_components = n_components
        self.algorithm = algorithm
        self.whiten = whiten
        self.fun = fun
        self.fun_args = fun_args
        self.max_iter = max_iter
        self.tol = tol
        self.w_init = w_init
        self.whiten_solver = whiten_solver
        self.random_state = random_state
        self.adaptive = adaptive
        self.differences = differences
        self.robust = robust
        self.restarts = restarts
        self.threads = threads
        self.progress = progress

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Find the sources of ``X``: an array, or MNE's Raw or Epochs.

        Rows that hold a NaN are left out, as are MNE's bad channels and segments. A memory-mapped
        array is streamed, and no copy is kept.
        """
        info = channels_of(X) if is_mne(X) else None
        with self._fitting():
            found = self._separate(X, info)
        root_count = found["samples"] ** 0.5
        stretch = root_count if self.whiten == "arbitrary-variance" else 1
        self.components_, self.mixing_ = found["unmixing"] / stretch, found["mixing"] * stretch
        self.mean_, self.whitening_ = found["mean"], found["whitening"] / root_count
        self.n_iter_, self.converged_, self.gradient_ = (
            found["iterations"],
            found["converged"],
            found["gradient"],
        )
        self.non_gaussianity_, self.identifiable_ = found["non_gaussianity"], found["identifiable"]
        self.interference_ = found["interference"]
        self.lagged_coherence_ = found["lagged_coherence"]
        self.separated_, self.glitches_ = found["separated"], found["glitches"]
        self.stability_ = found["stability"] if self.restarts else None
        self._channel_scale, self._samples = found["scale"], found["samples"]
        self._covariance, self._info = found["covariance"], info
        self.channels_ = None if info is None else list(info.ch_names)
        self._warn_unless(self.converged_, self.n_iter_)
        if self.converged_ and not self.separated_ and self._samples >= _ENOUGH_TO_JUDGE:
            message = why_not_separated(self.lagged_coherence_, "unmix.ConvolutiveICA")
            warnings.warn(message, StatusWarning, stacklevel=2)
        return self

    def _separate(self, X: Any, info: Any) -> dict[str, Any]:
        table = self._table(X if info is None else good_samples(X, info.ch_names), fitting=True)
        if self.whiten not in ("unit-variance", "arbitrary-variance", False):
            raise ValueError(
                f"whiten is {self.whiten!r}; it must be 'unit-variance', 'arbitrary-variance' "
                "or False"
            )
        start = self.w_init
        if (
            start is None
            and self.random_state is not None
            and self.algorithm in ("parallel", "deflation")
        ):
            start = check_random_state(self.random_state).normal(
                size=min(table.shape) ** 2
            )  # As scikit-learn starts
        return separate(
            table,
            n_components=self.n_components,
            channel_types=() if info is None else info.get_channel_types(),
            algorithm=self.algorithm,
            whiten=bool(self.whiten),
            fun=self.fun,
            fun_args=self.fun_args,
            max_iter=self.max_iter,
            tol=self.tol,
            start=start,
            keeps_order=self.w_init is not None,
            random_state=self.random_state,
            adaptive=self.adaptive,
            differences=self.differences,
            robust=self.robust,
            streams=isinstance(X, np.memmap),
            restarts=self.restarts,
            threads=self.threads,
            progress=self.progress,
        )

    def transform(self, X: ArrayLike, copy: bool = True) -> NDArray[Any]:
        """The sources, ``[samples, components]``. ``X`` is never changed.

        Of MNE's Raw it takes every sample, and of Epochs one epoch after another.
        """
        check_is_fitted(self)
        if is_mne(X):
            X = samples_of(X, self.channels_ or channels_of(X).ch_names)
        sources: NDArray[Any] = (self._table(X) - self.mean_) @ self.components_.T
        return sources

    def inverse_transform(self, X: ArrayLike, copy: bool = True) -> NDArray[Any]:
        """The channels that these sources make."""
        check_is_fitted(self)
        sources = as_array("X", X)
        if sources.shape[-1:] != self.components_.shape[:1]:
            raise ValueError(
                f"X has shape {sources.shape}; it must be [samples, {len(self.components_)}]"
            )
        channels: NDArray[Any] = sources @ self.mixing_.T + self.mean_
        return channels

    def to_mne(self, info: Any = None) -> Any:
        """This result as an ``mne.preprocessing.ICA``.

        After a fit on an array, ``info`` must list its channels.
        """
        check_is_fitted(self)
        if info is None and self._info is None:
            raise ValueError("the fit was on an array, so to_mne needs the info of its channels")
        ica = as_mne_ica(
            self._info if info is None else info,
            self.channels_,
            unmixing=self.components_,
            mixing=self.mixing_,
            mean=self.mean_,
            covariance=self._covariance,
            fit_scale=self._channel_scale,
        )
        ica.n_samples_, ica.n_iter_ = self._samples, self.n_iter_
        return ica

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
