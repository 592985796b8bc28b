"""The detector of resource grids. It reads Sionna's layout where it lies."""

from typing import Any, Literal

import numpy as np
import torch
from numpy.typing import NDArray
from sionna.phy import ofdm

from .._arguments import stored_part, to_numpy
from ._mimo import Detector


class OFDMDetector(ofdm.OFDMDetector):  # type: ignore[misc]
    """Replaces ``sionna.phy.ofdm.EPDetector``. Further arguments are those of `Detector`.

    Call it with ``(y, h_hat, err_var, no)``. Priors go in ``prior=``, or third, as they do for
    Sionna's ``MMSEPICDetector``.
    """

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
            detector, output, resource_grid, stream_management, detector.precision, detector.device
        )
        self._detector, self._by_bit = detector, output == "bit"
        self._subcarriers = to_numpy(resource_grid.effective_subcarrier_ind)
        self._fft_size = int(resource_grid.fft_size)
        mask = to_numpy(resource_grid.pilot_pattern.mask)
        self._streams, self._grid = mask.shape[:2], mask.shape[2:]
        #: [stream, symbol]: the resource elements that carry data.
        self._data = np.array(
            [np.flatnonzero(each == 0) for each in mask.reshape(-1, np.prod(self._grid))]
        )
        #: [receiver, stream]: those that it detects.
        self._desired = np.reshape(
            stream_management.detection_desired_ind, (stream_management.num_rx, -1)
        ) % len(self._data)

    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def call(self, y: Any, h_hat: Any, err_var: Any, no: Any, prior: Any = None) -> Any:
        # A prior has four axes or more and `no` three at most, which tells the two orders apart.
        if prior is not None and np.ndim(prior) < 4 <= np.ndim(err_var):
            prior, err_var, no = err_var, no, prior
        samples, h = to_numpy(y), to_numpy(h_hat)
        self._check_shapes(samples.shape, h.shape)
        if len(self._subcarriers) < self._fft_size:
            samples = samples.take(self._subcarriers, axis=-1)
        batch = samples.shape[0]
        variance = _noise_variance(to_numpy(no), to_numpy(err_var), h.shape)
        # To [receiver, batch, symbol, subcarrier, antenna], and then the stream.
        samples, variance = (
            np.broadcast_to(each, samples.shape).transpose(1, 0, 3, 4, 2)
            for each in (samples, variance)
        )
        h = h.reshape(*h.shape[:3], len(self._data), *h.shape[5:]).transpose(1, 0, 4, 5, 2, 3)
        llr = None if prior is None else self._llrs_of(to_numpy(prior), batch)
        parts = [
            self._detect_at(*each, llr)
            for each in zip(self._desired, samples, h, variance, strict=True)
        ]
        order = np.argsort(self._desired, axis=None)
        result = parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)[:, order]
        per_stream = (np.prod(result.shape[2:]),) if self._by_bit else result.shape[2:]
        return torch.from_numpy(result.reshape(batch, *self._streams, *per_stream)).to(y.device)

    def _check_shapes(self, y: tuple[int, ...], h_hat: tuple[int, ...]) -> None:
        leading = (*y[:1], len(self._desired), *y[2:3])
        for name, shape, expected in (
            ("y", y, (*leading, self._grid[0], self._fft_size)),
            ("h_hat", h_hat, (*leading, *self._streams, *self._grid)),
        ):
            if shape[1:] != expected[1:]:
                raise ValueError(f"{name} has shape {shape}; this grid needs {expected}")

    def _llrs_of(self, prior: NDArray[Any], batch: int) -> NDArray[Any]:
        """``[batch, stream, symbol, bit]``."""
        symbols, qam = self._data.shape[1], self._detector.qam
        bits = qam.bits_per_symbol
        allowed = [
            (batch, *self._streams, *own)
            for own in ((symbols * bits,), (symbols, bits), (symbols, len(qam.points)))
        ]
        if prior.shape not in allowed:
            raise ValueError(
                f"prior has shape {prior.shape}; it must be {allowed[0]} for LLRs, or {allowed[2]} "
                "for logits"
            )
        return self._detector.as_llrs(prior.reshape(batch, *self._data.shape, -1))

    def _detect_at(
        self,
        desired: NDArray[np.intp],
        y: NDArray[Any],
        h: NDArray[Any],
        variance: NDArray[Any],
        llr: NDArray[Any] | None,
    ) -> NDArray[Any]:
        """One receiver's results, ``[batch, stream, symbol, ...]``."""
        noise = {"noise_diag": variance}
        if len(desired) < h.shape[-1]:
            noise = {"noise_cov": _with_interference(variance, np.delete(h, desired, axis=-1))}
            h = h[..., desired]
        places = self._data[desired] * len(desired) + np.arange(len(desired))[:, None]
        symbols = (len(y), np.prod(self._grid) * len(desired))
        prior_llr = None
        if llr is not None:
            prior_llr = np.zeros((len(y), *self._grid, len(desired), llr.shape[-1]), llr.dtype)
            prior_llr.reshape(*symbols, -1)[:, places] = llr[:, desired]
        result = self._detector.solve(y, h, prior_llr, **noise)
        return result.reshape(*symbols, *result.shape[4:]).take(places, axis=1)


def _noise_variance(
    no: NDArray[Any], err_var: NDArray[Any], shape: tuple[int, ...]
) -> NDArray[Any]:
    """The noise and the channels' errors at each antenna, broadcast no further than they vary."""
    errors = stored_part(np.broadcast_to(err_var.real, shape))
    repeats = shape[3] * shape[4] // (errors.shape[3] * errors.shape[4])
    total: NDArray[Any] = errors.sum(axis=(3, 4)) * repeats + no.real.reshape(
        no.shape + (1,) * (5 - no.ndim)
    )
    return total


def _with_interference(variance: NDArray[Any], h: NDArray[Any]) -> NDArray[Any]:
    """The covariance of the noise and of the streams that are meant for other receivers."""
    others = torch.from_numpy(h)
    covariance: NDArray[Any] = (others @ others.mH).numpy()
    np.einsum("...ii->...i", covariance)[...] += variance
    return covariance
