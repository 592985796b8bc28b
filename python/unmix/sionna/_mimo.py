"""The detector of single vectors."""

from typing import Any, Literal

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import logsumexp
from sionna.phy import Block

from .._arguments import stored_part, to_numpy
from .._constellation import constellation
from .._detect import detect


class Detector(Block):  # type: ignore[misc]
    """Replaces ``sionna.phy.mimo.EPDetector``.

    Args:
        output: ``"bit"`` or ``"symbol"``. Soft symbols are the points' log-probabilities.
        num_bits_per_symbol: Of the QAM.
        hard_out: Give decisions.
        l: EP's iterations. Giving this or ``beta`` selects EP; by default the method is ``"auto"``.
        beta: EP's damping, from 0 to 1.
        precision: As in Sionna.
        device: As in Sionna.
        options: For `unmix.detect`, such as ``method`` or ``threads``.
    """

    def __init__(
        self,
        output: Literal["bit", "symbol"],
        num_bits_per_symbol: Any,
        hard_out: bool = False,
        l: int | None = None,  # noqa: E741
        beta: float | None = None,
        precision: str | None = None,
        device: str | None = None,
        **options: Any,
    ) -> None:
        super().__init__(precision=precision, device=device)
        if output not in ("bit", "symbol"):
            raise ValueError(f"output is {output!r}; it must be 'bit' or 'symbol'")
        bits, iterations, damping = (
            to_numpy(each).item() for each in (num_bits_per_symbol, l, beta)
        )
        if bits not in range(2, 13, 2):
            raise ValueError(f"num_bits_per_symbol is {bits}; it must be 2, 4, 6, 8, 10 or 12")
        if damping == 1:  # The sites never move, so every iteration is the first.
            iterations, damping = 1, 0
        self.qam = constellation(f"{2 ** int(bits)}qam")
        soft, hard = ("extrinsic", "bits") if output == "bit" else ("logits", "symbols")
        self._wanted = hard if hard_out else soft
        self._options: dict[str, Any] = {"iterations": iterations, "damping": damping} | options

    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def call(self, y: Any, h: Any, s: Any, prior: Any = None) -> Any:
        """``prior`` holds the bits' LLRs or the points' logits. Soft bits leave it out."""
        prior_llr = None if prior is None else self.as_llrs(to_numpy(prior))
        result = self.solve(to_numpy(y), to_numpy(h), prior_llr, **_noise_of(to_numpy(s)))
        return torch.from_numpy(result).to(y.device)

    def solve(
        self, y: NDArray[Any], h: NDArray[Any], prior_llr: NDArray[Any] | None, **noise: Any
    ) -> NDArray[Any]:
        """`call` on arrays, with the noise as `unmix.detect` takes it."""
        detection = detect(
            y,
            h,
            None,
            self.qam,
            prior_llr=prior_llr,
            outputs=self._wanted,
            **noise,
            **self._options,
        )
        result: NDArray[Any] = getattr(detection, self._wanted)
        return result.astype(y.real.dtype) if self._wanted == "bits" else result

    def as_llrs(self, prior: NDArray[Any]) -> NDArray[Any]:
        """The LLRs of the bits, from those or from the logits of the points."""
        if prior.shape[-1:] != self.qam.points.shape:
            return prior
        sums = [
            logsumexp(prior[..., np.argsort(bit).reshape(2, -1)], axis=-1)
            for bit in self.qam.bits.T
        ]
        return np.stack([each[..., 1] - each[..., 0] for each in sums], axis=-1)


def _noise_of(covariance: NDArray[Any]) -> dict[str, NDArray[Any]]:
    """Most covariances are diagonal, which takes far less to see than to factorise one."""
    stored = stored_part(covariance)
    if stored.ndim >= 2 and stored.shape[-2:] == covariance.shape[-1:] * 2:
        diagonal = np.diagonal(covariance, axis1=-2, axis2=-1).real
        # NumPy counts integers many times faster than complex numbers.
        words = np.ascontiguousarray(stored).view(f"i{diagonal.itemsize}")
        if np.count_nonzero(words) == np.count_nonzero(stored_part(diagonal)):
            return {"noise_diag": diagonal}
    return {"noise_cov": covariance}
