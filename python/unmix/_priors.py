"""Priors and likelihoods. A variance is always ``E|x - mean|^2``, for complex signals too."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core
from ._arguments import Progress, as_array, as_count, as_number, as_real_array, thread_limit
from ._constellation import Constellation, constellation
from ._repr import even_unfinished

Bounds: TypeAlias = tuple[float | None, float | None] | None


def as_interval(bounds: Bounds) -> tuple[float, float]:
    """The bounds, with infinities for those left out."""
    if bounds is not None and not (isinstance(bounds, tuple | list) and len(bounds) == 2):
        raise TypeError(f"bounds is {bounds!r}; it must be (lower, upper), such as (0, None)")
    lower, upper = (None, None) if bounds is None else bounds
    return (
        -math.inf if lower is None else as_number("the lower bound", lower),
        math.inf if upper is None else as_number("the upper bound", upper),
    )


class GaussianMixture:
    """A mixture of up to 16 Gaussians. One of variance 0 is a spike.

    Args:
        weights: ``[C]``, or ``[N, C]`` to differ between the N elements of x.
        means: Likewise.
        variances: Likewise.
        bounds: Cuts each component to ``(lower, upper)``; ``(0, None)`` is non-negative.
        learn: Treat the values as a start: scale them to the data, then refine them by EM.
    """

    def __init__(
        self,
        weights: ArrayLike,
        means: ArrayLike,
        variances: ArrayLike,
        *,
        bounds: Bounds = None,
        learn: bool = False,
    ) -> None:
        given = (
            as_real_array("weights", weights),
            as_array("means", means),
            as_real_array("variances", variances),
        )
        try:
            self.weights, self.means, self.variances = map(
                np.array, np.broadcast_arrays(*map(np.atleast_1d, given))
            )
        except ValueError:
            shapes = ", ".join(str(each.shape) for each in given)
            raise ValueError(
                f"weights, means and variances have shapes {shapes}; each must be [C] or [N, C]"
            ) from None
        self.bounds = as_interval(bounds)
        self.learn = learn

    @property
    def density(self) -> Any:
        """The probability that an element is not exactly 0."""
        is_zero = (self.variances == 0) & (self.means == 0)
        return np.sum(self.weights * ~is_zero, axis=-1) / np.sum(self.weights, axis=-1)

    @even_unfinished
    def __repr__(self) -> str:
        with np.printoptions(precision=4, threshold=32):
            return (
                f"GaussianMixture(weights={self.weights}, means={self.means}, "
                f"variances={self.variances})"
            )


class Gaussian(GaussianMixture):
    """One Gaussian. ``mean`` and ``variance`` may have a value for each element."""

    def __init__(
        self,
        mean: ArrayLike = 0,
        variance: ArrayLike = 1,
        *,
        bounds: Bounds = None,
        learn: bool = False,
    ) -> None:
        super().__init__(
            1, np.expand_dims(mean, -1), np.expand_dims(variance, -1), bounds=bounds, learn=learn
        )


class BernoulliGaussian(GaussianMixture):
    """Gaussian with probability ``density``, else 0. Each may have a value for each element."""

    def __init__(
        self,
        density: ArrayLike = 0.1,
        variance: ArrayLike = 1,
        *,
        mean: ArrayLike = 0,
        bounds: Bounds = None,
        learn: bool = False,
    ) -> None:
        share = as_real_array("density", density)
        if not np.all((share >= 0) & (share <= 1)):
            raise ValueError(f"density is {density!r}; it must be from 0 to 1")
        weights = np.stack([1 - share, share], axis=-1)
        slab_only = (
            np.multiply.outer(as_array("mean", mean), [0, 1]),
            np.multiply.outer(as_array("variance", variance), [0, 1]),
        )
        super().__init__(weights, *slab_only, bounds=bounds, learn=learn)


@dataclass(frozen=True)
class Laplace:
    """The density ``exp(-|x| / scale)``, for each real or imaginary part."""

    scale: float = 1
    bounds: Bounds = None


@dataclass(frozen=True)
class SoftThreshold:
    """No prior: shrinks by ``alpha`` standard deviations of the error, as in the original AMP."""

    alpha: float = 1.14


class Quantised:
    """y says only between which ``thresholds`` each part of Ax + w lies.

    Give any value within the cell, such as the converter's output level. A value on a threshold
    belongs to the cell below.
    """

    def __init__(self, thresholds: ArrayLike) -> None:
        self.thresholds = as_real_array("thresholds", thresholds).ravel()


class OneBit(Quantised):
    """y holds the signs of Ax + w, as -1 and 1 or as 0 and 1."""

    def __init__(self) -> None:
        super().__init__(0)


Denoiser: TypeAlias = Callable[[NDArray[Any], NDArray[np.float64]], Any]
Prior: TypeAlias = GaussianMixture | Laplace | SoftThreshold | Constellation | str | Denoiser


def native_prior(prior: Prior, signal_shape: tuple[int, ...] = (-1,)) -> object:
    """The core's form of ``prior``."""
    if isinstance(prior, GaussianMixture):
        return _core.Mixture(
            prior.weights.shape[-1],
            np.ascontiguousarray(prior.weights, float),
            np.ascontiguousarray(prior.means, complex),
            np.ascontiguousarray(prior.variances, float),
            prior.bounds,
            bool(prior.learn),
        )
    if isinstance(prior, Laplace):
        return _core.Laplace(as_number("scale", prior.scale), as_interval(prior.bounds))
    if isinstance(prior, SoftThreshold):
        return _core.SoftThreshold(as_number("alpha", prior.alpha))
    if isinstance(prior, Constellation | str):
        return (constellation(prior) if isinstance(prior, str) else prior)._native
    if callable(prior) and not isinstance(prior, type):
        return _core.Denoiser(_on_flat_arrays(prior, signal_shape))
    raise TypeError(
        f"prior is {prior!r}; it must be a prior such as BernoulliGaussian(0.1), a constellation, "
        "or a function of (r, variance)"
    )


def _on_flat_arrays(denoiser: Denoiser, signal_shape: tuple[int, ...]) -> Callable[..., object]:
    def call(noisy: NDArray[Any], noise: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any] | None]:
        kind = float if noisy.size == noise.size * math.prod(signal_shape) else complex
        r = noisy.view(kind).reshape(len(noise), *signal_shape)
        answer = denoiser(r, noise.reshape(-1, *[1] * len(signal_shape)))
        estimate, spread = answer if isinstance(answer, tuple) else (answer, None)
        if np.shape(estimate) != r.shape:
            raise ValueError(
                f"the denoiser returned shape {np.shape(estimate)} for r of shape {r.shape}"
            )
        variance = (
            None if spread is None else np.broadcast_to(spread, r.shape).astype(float, order="C")
        )
        return np.ascontiguousarray(estimate, kind), variance

    return call


def mixture_from(native: _core.Mixture) -> GaussianMixture:
    """The Python form of a mixture that the core made."""
    count, weights, means, variances, bounds = native.parameters()
    arrays = (weights, means if means.imag.any() else means.real, variances)
    return GaussianMixture(
        *(each if each.size == count else each.reshape(-1, count) for each in arrays), bounds=bounds
    )


def fit_prior(
    examples: ArrayLike,
    *,
    gaussians: int | None = None,
    per_element: bool | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> GaussianMixture:
    """Learn a prior for `recover` or `Unfolded`: a spike at 0 and some Gaussians.

    Args:
        examples: Signals ``[count, ...]``, real or complex.
        gaussians: How many, up to 15; by default the data decide.
        per_element: Give each element its own parameters; by default, if the data support that.
        threads: The most to use; this fit needs only one.
        progress: Called with ``(done, total)``.
    """
    values = np.atleast_2d(as_array("examples", examples))
    count = None if gaussians is None else as_count("gaussians", gaussians)
    return mixture_from(
        _core.fit_prior(
            values.reshape(len(values), -1),
            count,
            per_element,
            thread_limit(threads, progress),
            progress,
        )
    )


def native_likelihood(likelihood: Quantised | str | None) -> _core.Quantiser | None:
    """The core's form of ``likelihood``."""
    if likelihood is None or likelihood == "gaussian":
        return None
    given = OneBit() if likelihood == "one-bit" else likelihood
    if not isinstance(given, Quantised):
        raise ValueError(
            f"likelihood is {likelihood!r}; it must be 'gaussian', 'one-bit' or "
            "Quantised(thresholds)"
        )
    return _core.Quantiser(given.thresholds.tolist())
