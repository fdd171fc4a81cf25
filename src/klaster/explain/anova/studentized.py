"""The studentized range, for all pairs at once. SciPy integrates each by itself, and slowly."""

import numpy as np
from scipy.special import chdtri, ndtr

from klaster.arrays import Floats

_NEGLECTED = 1e-14
_LARGEST = np.linspace(-8, 8, 81)  # the greatest of the normal values


def range_tail(ranges: Floats, count: int, df: float) -> Floats:
    """Return the chance that the range of `count` means, over their estimated SE, is greater.

    Both integrands are smooth and die away, so the trapezoid rule is good to about 1e-10.
    """
    low, high = np.log(chdtri(df, [1 - _NEGLECTED, _NEGLECTED]) / df) / 2
    logs = np.linspace(low, high, 32 + int((high - low) / 0.08))  # of the estimated SE
    se_chances = np.exp(df * (logs - np.expm1(2 * logs) / 2))
    below = ndtr(_LARGEST)
    top_chances = np.exp(-(_LARGEST**2) / 2) * below ** (count - 1)

    def tail(width: float) -> float:
        too_low = ndtr(_LARGEST - width * np.exp(logs)[:, None]) / below
        with np.errstate(divide="ignore"):
            any_too_low = -np.expm1((count - 1) * np.log1p(-np.minimum(too_low, 1)))
        return float(se_chances @ any_too_low @ top_chances)

    whole = tail(0)
    return np.array([tail(width) / whole for width in ranges])


def range_limit(chance: float, count: int, df: float) -> float:
    """Return the studentized range that is passed with this `chance`."""
    from scipy.optimize import brentq

    def excess(log_range: float) -> float:
        return float(range_tail(np.exp([log_range]), count, df)[0] - chance)

    return float(np.exp(brentq(excess, 0, 50, xtol=1e-11)))
