"""One round of a reducible linkage: every pair of mutual nearest neighbours merges at once."""

from klaster.arrays import Floats, Ints
from klaster.kernels.jit import kernel
from klaster.kernels.trees.centres import Centres, merge_centres
from klaster.kernels.trees.forest import Forest


@kernel
def merge_mutual(
    centres: Centres, forest: Forest, alive: Ints, neighbours: Ints, costs: Floats, stale: Ints
) -> int:
    """Merge the pairs, and close the gaps in `alive`.

    Returns how many clusters must search again, and lists them in `stale`: the new ones, and
    those whose neighbour merged.
    """
    before = forest.merges[0]
    for cluster in alive:
        other = neighbours[cluster]
        if (cluster < other) & (neighbours[other] == cluster):
            merge_centres(centres, forest, cluster, other, costs[cluster])
    n_alive = n_stale = 0
    for cluster in alive:
        survives = forest.owner[cluster] == cluster
        alive[n_alive] = stale[n_stale] = cluster
        n_alive += survives
        n_stale += survives & (forest.changed[neighbours[cluster]] > before)
    return n_stale
