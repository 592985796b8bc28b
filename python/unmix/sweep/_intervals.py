"""95% confidence intervals from sums over independent trials."""

import math

_Z = 1.96


def variance_of_mean(total: float, squares: float, trials: float) -> float:
    return max(squares / trials - (total / trials) ** 2, 0) / max(trials - 1, 1)


def rate(name: str, errors: float, squares: float, trials: float, chances: int) -> dict[str, float]:
    """An error rate, when a trial has several ``chances`` that tend to fail together.

    It is Wilson's interval, for the number of independent chances that would scatter as much.
    """
    p = errors / (trials * chances)
    variance = variance_of_mean(errors, squares, trials) / chances**2
    count = min(max(p * (1 - p) / variance, trials), trials * chances) if variance else trials
    centre = p + _Z**2 / (2 * count)
    spread = _Z * math.sqrt(p * (1 - p) / count + (_Z / (2 * count)) ** 2)
    low, high = ((centre + sign * spread) / (1 + _Z**2 / count) for sign in (-1, 1))
    return {name: p, f"{name}_low": min(max(low, 0), p), f"{name}_high": min(high, 1)}


def mean(name: str, value: float, variance: float) -> dict[str, float]:
    spread = _Z * math.sqrt(variance)
    return {name: value, f"{name}_low": value - spread, f"{name}_high": value + spread}
