"""The order in which clusters are numbered."""

import numpy as np

from klaster.arrays import Floats, Ints


def largest_first(sizes: Floats, centres: Floats) -> Ints:
    """Return the clusters in order of falling size, and equal sizes in order of their centres."""
    return np.lexsort([*centres.T[::-1], -sizes])
