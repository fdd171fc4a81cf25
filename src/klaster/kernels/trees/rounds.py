"""One round of a reducible linkage: every pair of mutual nearest neighbours merges at once."""

from klaster.arrays import Floats, Ints
from klaster.kernels.jit import kernel
from klaster.kernels.trees.centres import Centres, merge_centres
from klaster.kernels.trees.forest import Forest

_UNKNOWN, _DUE = -1, -2


@kernel
def merge_mutual(
    centres: Centres, forest: Forest, alive: Ints, neighbours: Ints, costs: Floats, due: Ints
) -> int:
    """Merge the pairs, and close the gaps in `alive`.

    Returns how many clusters must search next, and lists them in `due`. New clusters do. One
    whose neighbour merged waits until it is someone's neighbour, which saves many searches.
    """
    before = forest.merges[0]
    for cluster in alive:
        other = neighbours[cluster]
        if (cluster < other) & (neighbours[other] == cluster):
            merge_centres(centres, forest, cluster, other, costs[cluster])
    n_alive = n_due = 0
    for cluster in alive:
        other = neighbours[cluster]
        forgotten = _DUE if forest.changed[cluster] > before else _UNKNOWN
        neighbours[cluster] = forgotten if forest.changed[other] > before else other
        alive[n_alive] = cluster
        n_alive += forest.owner[cluster] == cluster
    for cluster in alive[:n_alive]:
        other = neighbours[cluster]
        is_wanted = (other >= 0) & (neighbours[other] == _UNKNOWN)
        neighbours[other] -= is_wanted
    for cluster in alive[:n_alive]:
        due[n_due] = cluster
        n_due += neighbours[cluster] == _DUE
    return n_due
