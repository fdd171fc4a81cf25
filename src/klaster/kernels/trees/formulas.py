"""The linkages, and the one table of how each updates a cost when two clusters merge.

A *cost* is what a linkage minimises: a distance, or its square for the methods from `RMS` on.
"""

from klaster.kernels.jit import inlined

SINGLE, COMPLETE, AVERAGE, WEIGHTED, RMS, WARD, CENTROID, MEDIAN = range(8)


@inlined
def share_of(method: int, size: float, other_size: float) -> float:
    """Return how much of a merged cluster its part of `size` stands for."""
    return 0.5 if method == WEIGHTED or method == MEDIAN else size / (size + other_size)  # noqa: SIM109


@inlined
def ward_factor(size: float, other_size: float) -> float:
    """Return what turns the squared distance between two centres into Ward's cost."""
    return 2 * size * other_size / (size + other_size)


@inlined
def updated(
    method: int, to_a: float, to_b: float, between: float, size_a: float, size_b: float, size: float
) -> float:
    """Return the cost from a cluster of `size` to the union of a and b (Lance and Williams)."""
    if method == COMPLETE:
        return to_a if to_a > to_b else to_b
    if method == WARD:
        weighed = (size_a + size) * to_a + (size_b + size) * to_b - size * between
        return weighed / (size_a + size_b + size)
    share_a, share_b, offset = blend(method, between, size_a, size_b)
    return share_a * to_a + share_b * to_b - offset


@inlined
def blend(method: int, between: float, size_a: float, size_b: float) -> tuple[float, float, float]:
    """Return the shares of a and b, and what comes off, for the methods that average two costs."""
    share_a, share_b = share_of(method, size_a, size_b), share_of(method, size_b, size_a)
    return share_a, share_b, share_a * share_b * between if method >= CENTROID else 0.0
