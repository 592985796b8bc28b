"""Recover x from y = Hx + w, with error bars."""

import importlib
from typing import TYPE_CHECKING, Any

from ._constellation import Constellation, constellation
from ._core import instruction_set, instruction_sets, set_instruction_set
from ._detect import Detection, detect
from ._detect_block import BlockDetection, detect_block
from ._ldpc import LDPC, Decoding
from ._operators import DCT, DCTBasis, Fourier, Hadamard, Operator, Wavelet
from ._priors import (
    BernoulliGaussian,
    Gaussian,
    GaussianMixture,
    Laplace,
    OneBit,
    Quantised,
    SoftThreshold,
    fit_prior,
)
from ._recover import recover, state_evolution
from ._recovery import Attempt, Recovery
from ._separate import performance_index, signal_to_interference
from ._status import Status, StatusWarning
from ._unfolded import Unfolded
from .sweep import DetectionSweep, RecoverySweep, SweepResult, simulate

if TYPE_CHECKING:
    from ._convolutive import ConvolutiveICA
    from ._fastica import FastICA
    from ._mixture import BayesianGaussianMixture
    from ._regression import ARDRegression, BayesianRidge

# These import scikit-learn, so they wait until they are used.
_LAZY = {
    "ConvolutiveICA": "_convolutive",
    "FastICA": "_fastica",
    "BayesianGaussianMixture": "_mixture",
    "ARDRegression": "_regression",
    "BayesianRidge": "_regression",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'unmix' has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(f".{_LAZY[name]}", __name__), name)
    return globals()[name]


__all__ = [
    "DCT",
    "LDPC",
    "ARDRegression",
    "Attempt",
    "BayesianGaussianMixture",
    "BayesianRidge",
    "BernoulliGaussian",
    "BlockDetection",
    "Constellation",
    "ConvolutiveICA",
    "DCTBasis",
    "Decoding",
    "Detection",
    "DetectionSweep",
    "FastICA",
    "Fourier",
    "Gaussian",
    "GaussianMixture",
    "Hadamard",
    "Laplace",
    "OneBit",
    "Operator",
    "Quantised",
    "Recovery",
    "RecoverySweep",
    "SoftThreshold",
    "Status",
    "StatusWarning",
    "SweepResult",
    "Unfolded",
    "Wavelet",
    "constellation",
    "detect",
    "detect_block",
    "fit_prior",
    "instruction_set",
    "instruction_sets",
    "performance_index",
    "recover",
    "set_instruction_set",
    "signal_to_interference",
    "simulate",
    "state_evolution",
]
