"""Detectors that stand in for Sionna's ``EPDetector``. They take and give PyTorch CPU tensors,
without copying, and pass no gradients."""

from typing import Any, Literal

import numpy as np
import torch
from sionna.phy import Block
from sionna.phy.ofdm import OFDMDetector as _OfdmWrapper

from ._constellation import constellation
from ._detect import detect


class Detector(Block):  # type: ignore[misc]
    """Replaces ``sionna.phy.mimo.EPDetector``.

    Args:
        output: ``"bit"`` or ``"symbol"``. Soft symbols are logits made from the bits' LLRs.
        num_bits_per_symbol: Of the QAM.
        hard_out: Give decisions.
        l: EP's iterations. Giving this or ``beta`` selects EP; by default the method is ``"auto"``.
        beta: EP's damping.
        precision: As in Sionna.
        device: It must be the CPU.
        options: For `unmix.detect`, such as ``method`` or ``threads``.
    """

    def __init__(
        self,
        output: Literal["bit", "symbol"],
        num_bits_per_symbol: int,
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
        self._by_symbol, self._hard = output == "symbol", hard_out
        self._qam = constellation(f"{2**num_bits_per_symbol}qam")
        self._options: dict[str, Any] = {"iterations": l, "damping": beta} | options

    def call(self, y: Any, h: Any, s: Any, prior: Any = None) -> Any:
        """Given ``prior``, the bits' LLRs, soft bits are extrinsic."""
        y, h, s, prior = (
            None if each is None else each.detach().resolve_conj().numpy()
            for each in (y, h, s, prior)
        )
        wanted = (
            ("symbols" if self._by_symbol else "bits")
            if self._hard
            else "llr"
            if self._by_symbol
            else "extrinsic"
        )
        result = getattr(
            detect(
                y, h, None, self._qam, noise_cov=s, prior_llr=prior, outputs=wanted, **self._options
            ),
            wanted,
        )
        if wanted == "bits":
            result = result.astype(y.real.dtype)
        elif wanted == "llr":
            ones = self._qam.bits.T.astype(result.dtype)
            result = -np.logaddexp(0, -result) @ ones - np.logaddexp(0, result) @ (1 - ones)
        return torch.from_numpy(result)


class OFDMDetector(_OfdmWrapper):  # type: ignore[misc]
    """Replaces ``sionna.phy.ofdm.EPDetector``. Further arguments are those of `Detector`."""

    def __init__(
        self,
        output: Literal["bit", "symbol"],
        resource_grid: Any,
        stream_management: Any,
        *arguments: Any,
        **options: Any,
    ) -> None:
        detector = Detector(output, *arguments, **options)
        super().__init__(
            detector,
            output,
            resource_grid,
            stream_management,
            precision=detector.precision,
            device=options.get("device"),
        )
