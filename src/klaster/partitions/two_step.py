"""Two-step: k-means into many small groups, the *leaves*, then a tree of their means by size."""

import math
from dataclasses import dataclass

import numpy as np

from klaster import progress
from klaster.arrays import Data, Flags, Floats, Ints, Weights
from klaster.errors import KlasterError, as_count, choose
from klaster.kernels.order import multiply_rows
from klaster.kernels.partitions.assignment import Assignment
from klaster.kernels.partitions.small import as_tiled
from klaster.kernels.partitions.sums import ClusterSums
from klaster.options.choices import LINKAGES
from klaster.partitions.kmeans import lloyd, plus_plus, require_distinct, start_sample
from klaster.tables.inputs import as_matrix, as_weights
from klaster.trees.linkage import unchecked_linkage
from klaster.trees.tree import Tree

USUAL_LEAVES = 1000

# Leaves need only be compact, so their centres come from a sample and a few iterations.
_SAMPLE_ROWS_A_LEAF = 100
_ITERATIONS = 10
# Random axes keep all distances roughly (Johnson and Lindenstrauss 1984), these to an eighth. So
# the starts for a wide table can be chosen on them, and a remote row still stands out.
_SKETCH_AXES = 32


@dataclass(frozen=True)
class TwoStepResult:
    """A tree over small groups of rows, which gives the rows' clusters at any k.

    Attributes
    ----------
    tree
        The tree of the leaves' means, weighted by their sizes.
    leaves
        Each row's leaf.
    centres
        Leaves x columns. Any row, old or new, is in the leaf of its nearest centre.
    means
        Leaves x columns: the mean of each leaf's rows.

    Examples
    --------
    >>> import klaster as kl
    >>> result = kl.two_step([[0], [1], [2], [10], [12]], n_leaves=3)
    >>> result.tree.n_rows, len(result.leaves)
    (3, 5)
    """

    tree: Tree
    leaves: Ints
    centres: Floats
    means: Floats

    def cut(self, k: int) -> Ints:
        """Return each row's cluster, from 0, when the tree is cut into `k`."""
        if as_count("k", k) > self.tree.n_rows:
            raise KlasterError(
                f"There are {self.tree.n_rows} leaves, too few for {k} clusters. Ask for fewer "
                "clusters, or for more leaves if the table has more distinct rows."
            )
        return self.tree.cut(k)[self.leaves]


def two_step(
    X: Data,
    linkage: str = "ward",
    *,
    n_leaves: int = USUAL_LEAVES,
    weights: Weights | None = None,
    seed: int = 0,
) -> TwoStepResult:
    """Build a tree for a table of any length, in one pass over all its rows.

    Parameters
    ----------
    X
        Rows by columns, used as given.
    linkage
        How the leaves are joined: any method of `klaster.linkage`.
    n_leaves
        The most leaves. With no more distinct rows than that, the tree is the exact one.
    weights
        Case weights. A row of no weight shapes no leaf, but is given the nearest.
    seed
        Fixes the leaves.

    References
    ----------
    Wong (1982), "A hybrid clustering method for identifying high-density clusters".

    Examples
    --------
    >>> import klaster as kl
    >>> kl.two_step([[0], [1], [2], [10], [12]]).cut(2).tolist()
    [0, 0, 0, 1, 1]
    """
    linkage, values = choose("linkage", linkage, LINKAGES), as_matrix(X).values
    weights = as_weights(weights, len(values))
    n_leaves, seed = as_count("n_leaves", n_leaves, 2), as_count("seed", seed, 0)
    centres = leaf_centres(values, weights, n_leaves, seed)
    rows = Assignment(values, weights)
    sums = rows.sums(centres)
    tree, is_used = tree_of_leaves(sums, linkage)
    centres = centres[is_used]
    return TwoStepResult(tree, rows.labels(centres), centres, sums.means[is_used])


def leaf_centres(values: Floats, weights: Floats, n_leaves: int, seed: int) -> Floats:
    """Place up to `n_leaves` centres among the rows, or among a sample of a table in parts."""
    sample = start_sample(values, weights, 2, seed, _SAMPLE_ROWS_A_LEAF * n_leaves)
    if len(sample[0]) <= n_leaves:
        return sample[0]
    progress.report("Finding small groups", 0)
    rows, counts = start_sample(*sample, n_leaves, seed)
    sketch = rows
    if rows.shape[1] > 2 * _SKETCH_AXES:
        directions = np.random.default_rng(seed).normal(size=(rows.shape[1], _SKETCH_AXES))
        sketch = multiply_rows(rows - rows[0], directions)
    start = rows[plus_plus(as_tiled(sketch, counts), n_leaves, 1, seed)[0]]
    return lloyd(Assignment(*sample), start, _ITERATIONS, stage="Finding small groups").centres


def tree_of_leaves(sums: ClusterSums, linkage: str = "ward") -> tuple[Tree, Flags]:
    """Link the leaves that hold rows, given all rows' sums by leaf. Also say which those are."""
    is_used = sums.sizes > 0
    require_distinct(int(np.count_nonzero(is_used)), 2)
    return unchecked_linkage(sums.means[is_used], linkage, sums.sizes[is_used]), is_used


def most_ward_rows(n_columns: int) -> int:
    """Return the most rows on which exact Ward takes some ten seconds on two cores."""
    by_kd_tree = 2.5e6 * 0.74**n_columns  # boxes rule out less with every column
    by_products = math.sqrt(4.5e11 / (n_columns + 40))  # quadratic in the rows
    return int(max(by_kd_tree, by_products))


def auto_method(n_rows: int, n_columns: int) -> str:
    """Return "ward" while the exact tree takes seconds, and "two_step" beyond."""
    return "ward" if n_rows <= most_ward_rows(n_columns) else "two_step"
