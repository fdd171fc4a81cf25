"""The result of a chi-square test."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc


@dataclass(frozen=True)
class ChiSquare:
    """A chi-square test. All three are NaN where it is undefined."""

    chi_square: float = np.nan
    df: float = np.nan
    p: float = np.nan

    @classmethod
    def of(cls, statistic: float, df: float) -> "ChiSquare":
        """Add the p-value to a statistic."""
        if df <= 0:
            return cls()
        return cls(float(statistic), float(df), float(chdtrc(df, max(statistic, 0))))
