"""The check of variable weights."""

from typing import Any

import numpy as np
import pandas as pd

from klaster.arrays import Floats
from klaster.errors import KlasterError, choose


def column_weights(given: Any, columns: pd.Index) -> Floats:
    """Check variable weights: one for each column, or a mapping from some columns' names."""
    weights = np.ones(len(columns))
    if given is None:
        return weights
    try:
        if hasattr(given, "items"):
            for name, weight in given.items():
                weights[columns.get_loc(choose("column", name, columns))] = weight
        else:
            weights[:] = np.reshape(given, len(columns))
    except KlasterError:
        raise
    except (TypeError, ValueError) as error:
        raise KlasterError(
            f"variable_weights needs a number for each of the {len(columns)} columns."
        ) from error
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
        raise KlasterError("variable_weights must be 0 or more, and not all 0.")
    return weights
