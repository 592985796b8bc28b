"""The decoders of code blocks and of transport blocks."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from sionna.phy import Block, nr

from .. import _core
from .._arguments import as_count, to_numpy
from .._ldpc import LDPC


class LDPC5GDecoder(Block):  # type: ignore[misc]
    """Replaces ``sionna.phy.fec.ldpc.LDPC5GDecoder``, and takes its arguments, and ``threads``.

    It is always layered sum-product, so it refuses other update rules, a schedule of your own and
    callbacks. With ``hard_out`` a block stops once its checks hold.
    """

    def __init__(
        self,
        encoder: Any,
        cn_update: Any = "boxplus-phi",
        vn_update: Any = "sum",
        cn_schedule: Any = "flooding",
        hard_out: bool = True,
        return_infobits: bool = True,
        num_iter: int = 20,
        llr_max: float | None = 20.0,
        v2c_callbacks: Any = None,
        c2v_callbacks: Any = None,
        prune_pcm: bool = True,
        return_state: bool = False,
        harq_mode: bool = False,
        precision: str | None = None,
        device: str | None = None,
        *,
        threads: int | None = None,
    ) -> None:
        super().__init__(precision=precision, device=device)
        if not hasattr(encoder, "k_ldpc"):
            raise TypeError(f"encoder is a {type(encoder).__name__}; it must be an LDPC5GEncoder")
        for name, value, allowed in (
            ("cn_update", cn_update, ("boxplus-phi", "boxplus")),
            ("vn_update", vn_update, ("sum",)),
            ("cn_schedule", cn_schedule, ("flooding", "layered")),
        ):
            if not (isinstance(value, str) and value in allowed):
                raise ValueError(
                    f"{name} is {value!r}; this decoder is layered sum-product, and stands in only "
                    f"for {' or '.join(map(repr, allowed))}"
                )
        if v2c_callbacks or c2v_callbacks:
            raise ValueError("this decoder's messages stay in C++, so it takes no callbacks")
        self.encoder, self.num_iter, self.llr_max = encoder, num_iter, llr_max
        self.return_state = return_state
        self._hard_out, self._return_infobits = hard_out, return_infobits
        self._harq_mode, self._threads = harq_mode, threads
        self._codes: dict[tuple[int, ...], LDPC] = {}

    def _code(self, versions: tuple[int, ...]) -> LDPC:
        if versions not in self._codes:
            encoder = self.encoder
            self._codes[versions] = LDPC(
                encoder.k,
                encoder.n,
                int(encoder.num_bits_per_symbol or 1),
                base_graph=1 if encoder.k_ldpc == 22 * encoder.z else 2,
                redundancy_version=versions if len(versions) > 1 else versions[0],
            )
        return self._codes[versions]

    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def call(
        self, llr_ch: Any, /, *, rv: Any = None, num_iter: int | None = None, msg_v2c: Any = None
    ) -> Any:
        """``msg_v2c`` is a state that this decoder returned, not laid out as Sionna's is."""
        versions = tuple(map(int, rv)) if self._harq_mode and rv is not None else (0,)
        llr = to_numpy(llr_ch.to(self.dtype))
        if self._harq_mode and len(versions) == 1 and llr.ndim >= 3 and llr.shape[-2] == 1:
            llr = llr[..., 0, :]
        if len(versions) > 1 and not self._return_infobits:
            raise ValueError("with several redundancy versions, return_infobits must be True")
        wanted = "extrinsic" if not self._return_infobits else "bits" if self._hard_out else "llr"
        decoding = self._code(versions).decode(
            llr,
            as_count("num_iter", int(self.num_iter if num_iter is None else num_iter)),
            stop_early=self._hard_out,
            state=None if msg_v2c is None else to_numpy(msg_v2c),
            outputs=(wanted, "state") if self.return_state else wanted,
            threads=self._threads,
        )
        values = getattr(decoding, wanted)
        if wanted == "extrinsic":
            values = _posterior(llr, values)
        result = torch.from_numpy(values).to(llr_ch.device)
        if self._hard_out:
            result = (result if wanted == "bits" else result > 0).to(self.dtype)
        elif self.llr_max is not None:
            result = result.clamp_(-self.llr_max, self.llr_max)
        return (result, torch.from_numpy(decoding.state)) if self.return_state else result


def _posterior(llr: NDArray[Any], extrinsic: NDArray[Any]) -> NDArray[Any]:
    """Their sum, except that a huge LLR that was overruled counts only as the decoder took it."""
    most = _core.Ldpc.max_llr
    llr = np.where(np.isnan(llr), 0, llr)
    believed = llr.clip(-most, most) + extrinsic
    is_upheld = ((believed > 0) == (llr > 0)) | np.isinf(llr)
    posterior: NDArray[Any] = np.where(is_upheld, llr + extrinsic, believed)
    return posterior


class TBDecoder(nr.TBDecoder):  # type: ignore[misc]
    """Sionna's, with `LDPC5GDecoder` inside it: the ``tb_decoder`` for a ``PUSCHReceiver``."""

    def __init__(
        self,
        encoder: Any,
        num_bp_iter: int = 20,
        cn_update: Any = "boxplus-phi",
        vn_update: Any = "sum",
        precision: str | None = None,
        device: str | None = None,
        *,
        threads: int | None = None,
    ) -> None:
        super().__init__(encoder, num_bp_iter, precision=precision, device=device)
        self._decoder = LDPC5GDecoder(
            encoder.ldpc_encoder,
            cn_update,
            vn_update,
            num_iter=num_bp_iter,
            precision=precision,
            device=device,
            threads=threads,
        )
