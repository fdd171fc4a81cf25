"""One round of a reducible linkage: every pair of mutual nearest neighbours merges at once."""

from klaster.arrays import Floats, Ints
from klaster.kernels.jit import kernel
from klaster.kernels.lanes import prefetch
from klaster.kernels.trees.centres import Centres, merge_centres
from klaster.kernels.trees.forest import Forest

_UNKNOWN, _DUE = -1, -2
_AHEAD = 8


@kernel
def merge_mutual(
    centres: Centres,
    forest: Forest,
    alive: Ints,
    neighbours: Ints,
    costs: Floats,
    may_wait: bool,
    due: Ints,
) -> int:
    """Merge the pairs, and close the gaps in `alive`.

    Returns how many clusters must search next, and lists them in `due`: the new ones, and those
    whose neighbour merged. If the latter `may_wait`, they search only once they are someone's
    neighbour, which saves a quarter of the searches.
    """
    before = forest.merges[0]
    firsts = due  # borrowed to list the pairs, so that each can be fetched early
    n_pairs, n_columns = 0, centres.rows.shape[1]
    for cluster in alive:
        other = neighbours[cluster]
        firsts[n_pairs] = cluster
        n_pairs += (cluster < other) & (neighbours[other] == cluster)
    for pair in range(n_pairs):
        first, coming = firsts[pair], firsts[min(pair + _AHEAD, n_pairs - 1)]
        for part in (coming, neighbours[coming]):  # the living lie ever farther apart in memory
            prefetch(centres.rows, part * n_columns)
            prefetch(centres.offsets, part * n_columns)
            prefetch(forest.sizes, part)
        merge_centres(centres, forest, first, neighbours[first], costs[first])
    n_alive = n_due = 0
    for cluster in alive:
        survives, is_stale = (
            forest.owner[cluster] == cluster,
            forest.changed[neighbours[cluster]] > before,
        )
        if may_wait and is_stale:
            neighbours[cluster] = _DUE if forest.changed[cluster] > before else _UNKNOWN
        alive[n_alive] = due[n_due] = cluster
        n_alive += survives
        n_due += survives & is_stale
    if may_wait:
        n_due = 0
        for cluster in alive[:n_alive]:
            other = neighbours[cluster]
            neighbours[other] -= (other >= 0) & (neighbours[other] == _UNKNOWN)
        for cluster in alive[:n_alive]:
            due[n_due] = cluster
            n_due += neighbours[cluster] == _DUE
    return n_due
