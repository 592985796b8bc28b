"""Deep unfolding."""

import os
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core
from ._arguments import (
    SINGLE,
    Progress,
    as_array,
    as_choice,
    as_count,
    as_number,
    as_seed,
    thread_limit,
)
from ._operators import Operator
from ._priors import Prior, native_prior
from ._repr import even_unfinished
from ._status import warn_of_failures

_HISTORY = np.dtype(
    [(name, float) for name in ("layers", "loss_db", "omega", "psi", "validation_db")]
)


class Unfolded:
    """A solver for y = Ax + w, unrolled to a fixed depth and trained.

    Args:
        A: An array ``[M, N]``, or anything else that `Operator` takes. It is held as a matrix.
        kind: ``"lista"``, ``"lamp"``, ``"tista"`` or ``"vamp"``.
        layers: The depth.
        two_step: Mix each layer's output with the two iterates before it. A pair gives the
            starting ``(omega, psi)``; True is ``(1, 1)``, which is the plain network.
        tied: For LISTA and LAMP, whether all layers share one matrix.
        ridge: The beta of ``A'(AA' + beta I)^-1``, for columns of unit mean energy. By default 0,
            unless A is ill-conditioned.
        random_state: The seed of the training signals and noise.
    """

    def __init__(
        self,
        A: Any,
        *,
        kind: Literal["lista", "lamp", "tista", "vamp"] = "tista",
        layers: int = 12,
        two_step: bool | tuple[float, float] = False,
        tied: bool = True,
        ridge: float | None = None,
        random_state: int | None = 0,
    ) -> None:
        omega, psi = two_step if isinstance(two_step, tuple) else (1, 1)
        options = _core.NetworkOptions(
            as_choice("kind", kind, _core.NetworkKind),
            as_count("layers", layers),
            bool(tied),
            bool(two_step),
            as_number("omega", omega),
            as_number("psi", psi),
            None if ridge is None else as_number("ridge", ridge),
            as_seed(random_state),
        )
        self._native = _core.Unfolded(Operator(A)._native, options)

    def fit(
        self,
        *,
        prior: Prior | None = None,
        x: ArrayLike | None = None,
        snr_db: float | None = None,
        noise: float | None = None,
        layerwise: bool = False,
        steps: int = 150,
        batch_size: int = 72,
        learning_rate: float = 0.04,
        train_matrices: bool = True,
        checkpoint: str | os.PathLike[str] | None = None,
        threads: int | None = None,
        progress: Progress | None = None,
    ) -> Self:
        """Train, in stages that go on while the validation error falls.

        After Ctrl-C the finished stages are kept, and the same call resumes.

        Args:
            prior: The distribution of the signals.
            x: Or examples, ``[count, N]``. A tenth, up to 1,000, is held out for validation.
                TISTA and VAMP assume ``prior`` if that is given too, or else `fit_prior` of these.
            snr_db: ``E|Ax|^2 / E|w|^2``.
            noise: Or ``E|w|^2``.
            layerwise: Add one layer at a time, as the papers do, not all at once.
            steps: Of Adam, in a stage.
            batch_size: Signals in a step.
            learning_rate: For the scalars; that of the matrices is in proportion.
            train_matrices: For LISTA and LAMP.
            checkpoint: A file saved after each stage. If it is there, training resumes from it.
            threads: The most threads to use; by default, all. The weights do not depend on it.
            progress: Called with ``(done, total)`` on this thread at each step.
        """
        options = _core.TrainingOptions(
            bool(layerwise),
            as_count("steps", steps),
            as_count("batch_size", batch_size),
            as_number("learning_rate", learning_rate),
            bool(train_matrices),
            checkpoint or "",
        )
        examples = None if x is None else as_array("x", x)
        if examples is not None and examples.ndim > 2:
            examples = examples.reshape(len(examples), -1)
        self._native.fit(
            None if prior is None else native_prior(prior),
            examples,
            None if snr_db is None else as_number("snr_db", snr_db),
            None if noise is None else as_number("noise", noise),
            options,
            thread_limit(threads, progress),
            progress,
        )
        return self

    def predict(
        self, y: ArrayLike, *, threads: int | None = None, progress: Progress | None = None
    ) -> NDArray[Any]:
        """Estimate x, ``[..., N]``, from ``y``, ``[..., M]``, in the precision of ``y``.

        Warns:
            StatusWarning: If some signals hold a NaN or an infinity. Their estimates are 0.
        """
        x, status = self._predict(y, threads, progress)
        if status.any():
            warn_of_failures(status)
        return x

    def _predict(
        self, y: ArrayLike, threads: int | None, progress: Progress | None
    ) -> tuple[NDArray[Any], NDArray[np.uint8]]:
        y = as_array("y", y)
        single = y.dtype in SINGLE
        kind = ("F" if single else "D") if self._native.is_complex else ("f" if single else "d")
        x, status = (
            np.empty((*y.shape[:-1], self._native.columns), kind),
            np.empty(y.shape[:-1], np.uint8),
        )
        self._native.predict(y, single, x, status, thread_limit(threads, progress), progress)
        return x, status

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a safetensors file, atomically."""
        self._native.save(path)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a model or a checkpoint."""
        network = cls.__new__(cls)
        network._native = _core.Unfolded.load(path)
        return network

    @property
    def shape(self) -> tuple[int, int]:
        """``(M, N)``."""
        return self._native.rows, self._native.columns

    @property
    def kind(self) -> str:
        return self._native.options.kind.name

    @property
    def layers(self) -> int:
        return self._native.options.layers

    @property
    def omega(self) -> float:
        return self._native.options.omega

    @property
    def psi(self) -> float:
        return self._native.options.psi

    @property
    def history(self) -> NDArray[np.void]:
        """A record for each step of training: ``layers``, ``loss_db``, ``omega``, ``psi``, and at
        the end of a stage ``validation_db``."""
        return self._native.history().view(_HISTORY)

    @even_unfinished
    def __repr__(self) -> str:
        form = "two-step " if self._native.options.two_step else ""
        return f"<Unfolded {form}{self.kind} of {self.layers} layers for A of shape {self.shape}>"
