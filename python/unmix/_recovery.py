"""The result of `recover`."""

import functools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._priors import GaussianMixture, Prior, mixture_from
from ._repr import even_unfinished
from ._status import Status

_SOLVERS = np.array([solver.name.replace("_", "-") for solver in _core.Solver])
_PER_SIGNAL = ("status", "iterations", "lam", "objective", "gap")
_CACHED = ("var", "active", "noise", "method", "prior", "attempts")


class Attempt(NamedTuple):
    """One solver's run on one signal."""

    method: str
    prior: str
    """``"given"``; the learned ``"sparse"``, ``"levels"`` or ``"offset"``; or ``"none"``."""
    status: Status
    iterations: int
    score: float
    """The squared error with which it would predict a measurement left out, times a handicap if
    the check failed it or was in doubt. The lowest is kept."""


class _PerSignal:
    """A field of the core's result with one value for each signal."""

    def __init__(self, doc: str) -> None:
        self.__doc__ = doc

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, result: "Recovery | None", owner: type) -> Any:
        return self if result is None else result._per_signal(self._name)


class Recovery:
    """The result of `recover`.

    A signal with invalid input has the prior's mean and variance. One that did not converge has
    its best iterate.
    """

    x: NDArray[Any]
    """``[..., N]``, or shaped like the operator's signal: the estimate."""

    status = _PerSignal("``[...]``: a `Status` for each signal.")
    iterations = _PerSignal("``[...]``: the iterations spent, over all attempts.")
    lam = _PerSignal("``[...]``: the weight of the l1 norm; NaN for message passing.")
    objective = _PerSignal("``[...]``: ``|y - Ax|^2 / 2 + lam |x|_1``; NaN for message passing.")
    gap = _PerSignal("``[...]``: a bound on the objective's excess over its minimum.")

    _native: _core.Recovery32
    _batch: tuple[int, ...]
    _given_prior: Prior | None
    _shared_prior: bool
    _joint: bool
    _measurement_parts: int

    @functools.cached_property
    def var(self) -> NDArray[np.floating[Any]]:
        """Like ``x``: the predicted squared error. With a basis, its mean over the signal."""
        return self._native.field("var").reshape(self.x.shape)

    @functools.cached_property
    def active(self) -> NDArray[np.floating[Any]]:
        """Like ``x``: the probability that each element, or coefficient of a basis, is not 0.

        With ``joint``, it lacks the axis of the signals that share a support.
        """
        batch = self._batch[:-1] if self._joint else self._batch
        values = self._native.field("active")
        shape = (*batch, *self.x.shape[len(self._batch) :])
        return values.reshape(shape) if self.x.size else np.ones(shape, values.dtype)

    @functools.cached_property
    def noise(self) -> Any:
        """``[...]``: ``E|w|^2``, as given or learned."""
        return self._per_signal("noise") * self._measurement_parts

    @functools.cached_property
    def attempts(self) -> Any:
        """A list of each `Attempt` in order; for a batch, an array of such lists."""
        lists = np.empty(self._batch, object)
        for index, attempts in zip(np.ndindex(self._batch), self._native.attempts(), strict=True):
            lists[index] = [
                Attempt(str(_SOLVERS[solver.value]), prior.name, Status(status), steps, score)
                for solver, prior, status, steps, score in attempts
            ]
        return lists[()]

    @functools.cached_property
    def method(self) -> Any:
        """``[...]``: the solver that gave each answer, such as ``"vamp"`` or ``"fista"``."""
        return _SOLVERS[self._per_signal("solver")]

    @functools.cached_property
    def prior(self) -> Any:
        """The prior, as given or learned; for a batch that learned one a signal, an array of them.

        It is None for the convex methods.
        """
        natives = self._native.priors()
        if not natives:
            return self._given_prior
        if self._shared_prior:
            index = int(np.argmin(self.status))
            return self._learned_prior(index, natives[index])
        priors = [self._learned_prior(*each) for each in enumerate(natives)]
        return np.array(priors, object).reshape(self._batch)

    def _learned_prior(self, index: int, native: _core.Mixture) -> GaussianMixture | None:
        if native.parameters()[0] == 0:
            return None
        prior = mixture_from(native)
        if not self._native.field("prior_is_scaled")[index]:
            return prior
        scale = self._native.field("column_scale")[:, None]
        return GaussianMixture(
            prior.weights, prior.means / scale, prior.variances / scale**2, bounds=prior.bounds
        )

    def _forget(self) -> None:
        """Drops what was read from the core's result, which is about to be overwritten."""
        for name in _CACHED:
            self.__dict__.pop(name, None)

    def _per_signal(self, name: str) -> Any:
        return self._native.field(name).reshape(self._batch)[()]

    def __getstate__(self) -> dict[str, Any]:
        """A copy holds plain arrays, which then shadow the descriptors."""
        return {name: getattr(self, name) for name in ("x", *_PER_SIGNAL, *_CACHED)}

    @even_unfinished
    def __repr__(self) -> str:
        return f"<Recovery x{self.x.shape} by {', '.join(np.unique(self.method))}>"
