"""Separation of sources in a room, as a scikit-learn estimator."""

import warnings
from collections.abc import Sequence
from typing import Any, Self

from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from ._arguments import Progress
from ._estimator import Estimator
from ._separate import STEADY, apply_filters, separate_convolutive
from ._status import StatusWarning


class ConvolutiveICA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):  # type: ignore[misc]
    """Independent vector analysis of real data ``[samples, microphones]``, from 2 to 8 of them.

    It parts sources that reach the microphones with delays and echoes, which `FastICA` cannot.

    Args:
        n_components: By default, one for each microphone. With fewer, the rest is taken to be
            steady background.
        frame: The samples in a frame, and the taps of each filter: a power of two. By default it
            follows from the recording's length, and is at most 16,384.
        n_iter: The number of iterations.
        threads: The most threads to use; by default, all. No bit of the result depends on it.
        progress: Called with ``(done, total)`` on the calling thread.

    Attributes:
        filters_: ``[microphones, components, microphones, taps]``: what gives each source, as each
            microphone hears it, from the recording. The middle tap has no delay.
        levels_: ``[microphones, components]``: the root mean square of each source at each.
        separated_: False, with a warning, if the sound is steady or the channels are copies.
    """

    _takes_complex = False

    def __init__(
        self,
        n_components: int | None = None,
        *,
        frame: int | None = None,
        n_iter: int = 20,
        threads: int | None = None,
        progress: Progress | None = None,
    ) -> None:
        self.n_components = n_components
        self.frame = frame
        self.n_iter = n_iter
        self.threads = threads
        self.progress = progress

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Find the filters. The sources and the microphones must not move."""
        with self._fitting():
            self.filters_, self.levels_, self.separated_ = separate_convolutive(
                self._table(X, fitting=True), **self.get_params()
            )
        if not self.separated_:
            warnings.warn(STEADY, StatusWarning, stacklevel=2)
        return self

    def transform(self, X: ArrayLike) -> NDArray[Any]:
        """The sources as the first microphone hears them, ``[samples, components]``."""
        check_is_fitted(self)
        return apply_filters(self.filters_[0], self._table(X), self.threads)

    def remove(self, X: ArrayLike, components: Sequence[int]) -> NDArray[Any]:
        """What the microphones would have heard without these sources."""
        check_is_fitted(self)
        table = self._table(X)
        unwanted = self.filters_[:, list(set(components))].sum(axis=1)
        rest: NDArray[Any] = table - apply_filters(unwanted, table, self.threads)
        return rest

    @property
    def _n_features_out(self) -> int:
        return int(self.filters_.shape[1])
