"""Checks and conventions that the partition methods share."""

from numbers import Integral

import numpy as np

from klaster.arrays import Floats, Ints
from klaster.errors import KlasterError


def as_count(name: str, given: object, least: int = 1) -> int:
    """Check that the option `name` is a whole number of at least `least`."""
    if isinstance(given, bool) or not isinstance(given, Integral) or int(given) < least:
        raise KlasterError(f"{name} must be a whole number of {least} or more, not {given!r}.")
    return int(given)


def largest_first(sizes: Floats, centres: Floats) -> Ints:
    """Return the clusters in order of falling size, and equal sizes in order of their centres."""
    return np.lexsort([*centres.T[::-1], -sizes])
