"""The LDPC code of 5G NR."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core
from ._arguments import Progress, as_count, as_number, as_real_array, thread_limit, to_numpy
from ._status import Status, warn_of_failures

_OPTIONAL = ("bits", "llr", "extrinsic", "state")
_USUAL = _OPTIONAL[:3]


class Decoding:
    """The result of `LDPC.decode`. Its LLRs have the type and the units of the input."""

    __slots__ = (*_OPTIONAL, "iterations", "status")

    bits: NDArray[np.uint8]
    """``[..., k]``: the message."""
    llr: NDArray[Any]
    """``[..., k]``: the posterior ln P(1)/P(0) of its bits."""
    extrinsic: NDArray[Any]
    """Shaped like the input: what the code adds to each LLR, and so a detector's next priors."""
    state: NDArray[np.int16]
    """For another call to go on from. Only if ``outputs`` names it."""
    iterations: NDArray[np.int32]
    """``[...]``: how many each block took."""
    status: NDArray[np.uint8]
    """``[...]``: a `Status`. A block with a NaN is ``INVALID_INPUT``, with bits and LLRs of 0."""

    @property
    def converged(self) -> NDArray[np.bool_]:
        """``[...]``: whether the decisions satisfy every parity check."""
        return np.asarray(self.status == 0)

    def __repr__(self) -> str:
        return f"<Decoding: {self.converged.sum()} of {self.status.size} blocks converged>"


class LDPC:
    """The code of 3GPP TS 38.212: k bits in, and n out after rate matching and interleaving.

    Args:
        k: The bits of a code block, with any CRC: 12 to 8,448.
        n: The bits sent. The rate k / n is at most 0.95; at the lowest rates, bits are repeated.
        bits_per_symbol: For the bit interleaver, which 1 turns off. It must divide n.
        base_graph: 1 or 2; by default it follows from k and the rate.
        redundancy_version: 0 to 3. With a list of them, as in HARQ, a codeword is
            ``[..., versions, n]``, and the decoder joins them.
    """

    def __init__(
        self,
        k: int,
        n: int,
        bits_per_symbol: int = 1,
        *,
        base_graph: int | None = None,
        redundancy_version: int | Sequence[int] = 0,
    ) -> None:
        versions = np.asarray(redundancy_version, object)
        self._versions = [
            as_count("redundancy_version", each, least=0, most=3) for each in versions.flat
        ]
        self._native = _core.Ldpc(
            as_count("k", k),
            as_count("n", n),
            as_count("bits_per_symbol", bits_per_symbol),
            None if base_graph is None else as_count("base_graph", base_graph, most=2),
            self._versions,
        )
        self._shape = (len(self._versions), self.n) if versions.ndim else (self.n,)

    @property
    def k(self) -> int:
        return self._native.k

    @property
    def n(self) -> int:
        return self._native.n

    @property
    def bits_per_symbol(self) -> int:
        return self._native.bits_per_symbol

    @property
    def base_graph(self) -> int:
        return self._native.base_graph

    @property
    def lifting_size(self) -> int:
        return self._native.lifting_size

    @property
    def redundancy_version(self) -> int | list[int]:
        return [*self._versions] if len(self._shape) > 1 else self._versions[0]

    @property
    def length(self) -> int:
        """All the bits sent: n for each redundancy version."""
        return self._native.length

    def settings(self) -> dict[str, Any]:
        """The arguments that make this code."""
        names = ("k", "n", "bits_per_symbol", "base_graph", "redundancy_version")
        return {name: getattr(self, name) for name in names}

    def __repr__(self) -> str:
        return f"LDPC({', '.join(f'{name}={value}' for name, value in self.settings().items())})"

    def __getstate__(self) -> dict[str, Any]:
        return self.settings()

    def __setstate__(self, settings: dict[str, Any]) -> None:
        LDPC.__init__(self, **settings)

    def encode(
        self, bits: ArrayLike, *, threads: int | None = None, progress: Progress | None = None
    ) -> NDArray[np.uint8]:
        """The codewords ``[..., n]`` of the messages ``[..., k]``, which hold only 0 and 1."""
        messages = _as_bits(bits)
        codewords = np.empty(_batch_of("bits", messages, (self.k,)) + self._shape, np.uint8)
        self._native.encode(messages, codewords, thread_limit(threads, progress), progress)
        return codewords

    def decode(
        self,
        llr: ArrayLike,
        iterations: int = 20,
        *,
        stop_early: bool = True,
        llr_step: float | None = None,
        state: ArrayLike | None = None,
        outputs: str | Collection[str] = _USUAL,
        threads: int | None = None,
        progress: Progress | None = None,
    ) -> Decoding:
        """Decode by layered sum-product.

        Args:
            llr: ln P(1)/P(0), ``[..., n]``, floating point or int8. Infinities mark known bits, and
                any other size over 20 counts as 20.
            iterations: The most passes over the checks.
            stop_early: Stop a block once every check holds.
            llr_step: What a count of int8 LLRs is worth. By default it is estimated for each block.
            state: An earlier result's, to go on from its messages with these LLRs.
            outputs: Which of ``bits``, ``llr``, ``extrinsic`` and ``state`` to compute.
            threads: The most threads to use; by default, all. No bit of the result depends on it.
            progress: Called with ``(done, total)`` on this thread while the work runs.

        Warns:
            StatusWarning: Once, if some blocks hold a NaN. The others are unaffected.
        """
        given = _as_llrs(llr)
        batch = _batch_of("llr", given, self._shape)
        wanted = (outputs,) if isinstance(outputs, str) else outputs
        for name in () if wanted is _USUAL else wanted:
            if name not in (*Decoding.__slots__, "converged"):
                raise ValueError(f"outputs names {name!r}; the outputs are {', '.join(_OPTIONAL)}")
        messages = (*batch, self.k)
        arrays = {
            "bits": np.empty(messages, np.uint8) if "bits" in wanted else None,
            "llr": np.empty(messages, given.dtype) if "llr" in wanted else None,
            "extrinsic": np.empty(given.shape, given.dtype) if "extrinsic" in wanted else None,
            "iterations": np.empty(batch, np.int32),
            "status": np.empty(batch, np.uint8),
            "state": self._state(state, batch) if state is not None or "state" in wanted else None,
        }
        failures = self._native.decode(
            given,
            given.itemsize,
            tuple(arrays.values()),
            as_count("iterations", iterations),
            bool(stop_early),
            None if llr_step is None else as_number("llr_step", llr_step),
            thread_limit(threads, progress),
            progress,
        )
        result = Decoding()
        for name, array in arrays.items():
            if array is not None:
                setattr(result, name, array)
        # Blocks that do not converge are a decoder's daily work, and no cause for a warning.
        if failures and (is_invalid := result.status == Status.INVALID_INPUT.value).any():
            warn_of_failures(result.status * is_invalid)
        return result

    def _state(self, earlier: ArrayLike | None, batch: tuple[int, ...]) -> NDArray[np.int16]:
        shape = (*batch, self._native.state_size)
        state = np.zeros(shape, np.int16) if earlier is None else np.asarray(earlier).copy()
        if state.dtype != np.int16 or state.shape != shape:
            raise ValueError(
                f"state is {state.dtype} {state.shape}; it must be int16 {shape}, from an earlier "
                "result of this code"
            )
        return state


def _batch_of(name: str, array: NDArray[Any], own: tuple[int, ...]) -> tuple[int, ...]:
    if array.shape[-len(own) :] != own:
        raise ValueError(
            f"{name} has shape {array.shape}; it must be [..., {', '.join(map(str, own))}]"
        )
    return array.shape[: -len(own)]


def _as_bits(bits: object) -> NDArray[np.uint8]:
    if type(bits) is np.ndarray and bits.dtype in (np.uint8, np.bool_):
        return np.ascontiguousarray(bits).view(np.uint8)
    is_whole = type(bits) is np.ndarray and bits.dtype.kind in "iu"
    values = np.asarray(bits) if is_whole else as_real_array("bits", bits)
    ones = np.ascontiguousarray(values == 1)
    if np.count_nonzero(ones) != np.count_nonzero(values):
        raise ValueError(f"bits holds {values[(values != 0) & ~ones].flat[0]}; each must be 0 or 1")
    return ones.view(np.uint8)


def _as_llrs(llr: object) -> NDArray[Any]:
    array = llr if isinstance(llr, np.ndarray) else to_numpy(llr)
    if array.dtype.kind in "bu":
        raise TypeError(f"llr is {array.dtype}; LLRs have signs, and are positive for a 1")
    return np.ascontiguousarray(array if array.dtype == np.int8 else as_real_array("llr", array))
