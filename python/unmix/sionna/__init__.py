"""Blocks that stand in for Sionna's. They work on the CPU, return tensors on the device of their
input, and pass no gradients."""

from ._decoders import LDPC5GDecoder, TBDecoder
from ._mimo import Detector
from ._ofdm import OFDMDetector

__all__ = ["Detector", "LDPC5GDecoder", "OFDMDetector", "TBDecoder"]
