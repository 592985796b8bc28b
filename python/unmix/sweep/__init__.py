"""Monte-Carlo curves, on threads or on any executor."""

from ._result import SweepResult
from ._run import simulate
from ._sweeps import DetectionSweep, RecoverySweep

__all__ = ["DetectionSweep", "RecoverySweep", "SweepResult", "simulate"]
