"""Recover x from y = Hx + w, with error bars."""

from ._constellation import Constellation, constellation
from ._core import instruction_set, instruction_sets, set_instruction_set
from ._detect import Detection, detect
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
from ._recover import Recovery, recover, state_evolution
from ._status import Status, StatusWarning
from ._unfolded import Unfolded

__all__ = [
    "DCT",
    "BernoulliGaussian",
    "Constellation",
    "DCTBasis",
    "Detection",
    "Fourier",
    "Gaussian",
    "GaussianMixture",
    "Hadamard",
    "Laplace",
    "OneBit",
    "Operator",
    "Quantised",
    "Recovery",
    "SoftThreshold",
    "Status",
    "StatusWarning",
    "Unfolded",
    "Wavelet",
    "constellation",
    "detect",
    "fit_prior",
    "instruction_set",
    "instruction_sets",
    "recover",
    "set_instruction_set",
    "state_evolution",
]
