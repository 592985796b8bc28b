"""Random MIMO links, and measures of what a detector made of them."""

import hashlib
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import unmix

DATA = Path(__file__).parents[1] / "data/mimo"


@dataclass
class Link:
    y: np.ndarray
    h: np.ndarray
    noise: float
    modulation: str
    sent: np.ndarray

    @property
    def bits(self):
        return unmix.constellation(self.modulation).bits[self.sent]

    def detect(self, **options):
        return unmix.detect(self.y, self.h, self.noise, self.modulation, **options)

    def error_rate(self, **options):
        return np.mean(self.detect(outputs="symbols", **options).symbols != self.sent)


def complex_normal(random, *shape):
    return random.standard_normal((*shape, 2)).view(complex)[..., 0] / np.sqrt(2)


def draw_link(channel, modulation, snr_db, count, seed=0, dtype=np.complex64):
    """``channel`` is (antennas, streams) for Rayleigh fading, or the name of a 3GPP set."""
    random = np.random.default_rng(seed)
    if isinstance(channel, str):
        with np.load(DATA / "channels.npz") as stored:
            h = random.choice(stored[channel], count)
    else:
        h = complex_normal(random, count, *channel).astype(dtype)
    antennas, streams = h.shape[1:]
    points = unmix.constellation(modulation).points
    sent = random.integers(len(points), size=(count, streams))
    noise = streams / 10 ** (snr_db / 10)
    y = (h @ points[sent][..., None])[..., 0] + noise**0.5 * complex_normal(random, count, antennas)
    return Link(y.astype(dtype), h.astype(dtype), noise, modulation, sent)


def information(llr, bits):
    """Bits of information a bit, for a decoder that believes the LLRs."""
    return 1 - np.logaddexp(0, llr * (1 - 2.0 * bits)).mean() / np.log(2)


def gain_from_rescaling(llr, bits):
    scales = np.geomspace(0.05, 5, 25)
    return max(information(scale * llr, bits) for scale in scales) - information(llr, bits)


def assert_llrs_match(actual, expected, tolerance):
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)


def draw_blocks(code, ebno_db, blocks, seed=0):
    """Random messages, and their LLRs after BPSK and white noise."""
    random = np.random.default_rng(seed)
    bits = random.integers(2, size=(blocks, code.k), dtype=np.uint8)
    sent = 2 * code.encode(bits).astype(np.float32) - 1
    variance = code.length / (2 * code.k * 10 ** (ebno_db / 10))
    return bits, 2 / variance * (sent + variance**0.5 * random.standard_normal(sent.shape, "f4"))


def lost(code, bits, llr, **options):
    """The share of blocks that decode wrongly."""
    return (code.decode(llr, **options).bits != bits).any(axis=-1).mean()


def codeword_checksum(encode, k):
    """The CRC-32 of the codeword of a fixed message, a byte a bit."""
    message = np.frombuffer(hashlib.shake_128().digest(k), np.uint8) & 1
    return zlib.crc32(np.asarray(encode(message[None])).astype(np.uint8))
