"""Drive the kernels that merge one pair at a time, in slices short enough for Ctrl-C."""

import time
from collections.abc import Callable
from typing import Any, TypeVar

from klaster import progress
from klaster.kernels.trees.forest import Forest

Clusters = TypeVar("Clusters")

STAGE = "Building the tree"


def report_merges(forest: Forest) -> None:
    """Report the share of the merges that have been made."""
    progress.report(STAGE, int(forest.merges[0]) / len(forest.costs))


def finish(
    step: Callable[[Clusters, Forest, Any, int], None],
    clusters: Callable[[], Clusters],
    forest: Forest,
    state: Any,
) -> None:
    """Call `step` until one cluster is left. `clusters` may rebuild an index between calls."""
    searches = max(16, 10_000_000 // len(forest.sizes))
    while forest.n_alive() > 1:
        started = time.perf_counter()
        step(clusters(), forest, state, min(searches, max(forest.n_alive() // 2, 600)))
        elapsed = time.perf_counter() - started
        searches = min(2 * searches, 1 << 20) if elapsed < 0.05 else max(searches // 2, 1)
        report_merges(forest)
