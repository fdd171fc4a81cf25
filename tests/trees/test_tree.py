import numpy as np
import pandas as pd
import pytest
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist

import klaster as kl
from tests import reference
from tests.trees.oracle import same_partition
from tests.trees.test_linkage import column


def test_wards_heights_and_running_sum_of_squares():
    schedule = kl.linkage(column(0, 1, 7, 15)).schedule
    np.testing.assert_allclose(schedule["height"], [1, 7.505553, 15.105187], 1e-6)
    np.testing.assert_allclose(schedule["within_ss"], [0.5, 28.6667, 142.75], 1e-5)
    assert schedule["size"].tolist() == [2, 3, 4]


def test_an_inversion_is_cut_by_k_but_not_by_height():
    tree = kl.linkage([[0, 0], [10, 0], [5, 9]], "centroid")
    assert tree.heights.tolist() == [10, 9]
    assert tree.cut(2).tolist() == [0, 0, 1]
    with pytest.raises(kl.KlasterError, match="inversion"):
        tree.cut(height=9.5)


def test_a_cut_gives_exactly_k_groups():
    tree = kl.linkage(column(0, 1, 3, 7), "average")
    assert tree.cut(4).tolist() == [0, 1, 2, 3]
    for impossible in (0, 5, 2.5):
        with pytest.raises(kl.KlasterError, match="from 1 to 4"):
            tree.cut(impossible)
    tied = kl.linkage(column(0, 1, 10, 11), "single")
    assert len(set(tied.cut(3))) == 3
    assert [tied.is_tied(k) for k in (1, 2, 3, 4)] == [False, False, True, False]
    assert tied.has_ties
    assert not tree.has_ties


def test_the_default_cut_is_at_the_longest_branch():
    tree = kl.linkage(column(0, 1, 50, 52, 100, 103), "single")
    assert tree.longest_branch() == 3
    assert tree.cut().tolist() == [0, 0, 1, 1, 2, 2]
    assert tree.longest_branch([2, 4, 99]) == 2


def test_cuts_order_and_fit_match_scipy():
    rows = reference.z_scores("usarrests")
    tree = kl.linkage(rows, "complete")
    matrix = tree.to_scipy()
    assert hierarchy.is_valid_linkage(matrix)
    assert np.array_equal(tree.leaf_order, hierarchy.leaves_list(matrix))
    assert same_partition(tree.cut(height=2.5), hierarchy.fcluster(matrix, 2.5, "distance"))
    assert tree.cophenetic(rows) == pytest.approx(hierarchy.cophenet(matrix, pdist(rows))[0])
    theirs = kl.Tree.from_scipy(hierarchy.linkage(rows, "complete"), rows.index)
    pd.testing.assert_frame_equal(theirs.cuts(range(2, 7)), tree.cuts(range(2, 7)))


def test_scipy_and_seaborn_draw_the_tree():
    import matplotlib
    import seaborn

    matplotlib.use("agg")
    rows = reference.z_scores("mtcars")
    tree = kl.linkage(rows)
    assert hierarchy.dendrogram(tree.to_scipy())["leaves"] == tree.leaf_order.tolist()
    drawn = seaborn.clustermap(rows, row_linkage=tree.to_scipy(), col_cluster=False)
    assert drawn.dendrogram_row.reordered_ind == tree.leaf_order.tolist()


def test_a_branch_is_the_tree_of_its_rows():
    rows = reference.z_scores("gapminder2007")
    tree = kl.linkage(rows)
    branch, labels = tree.branch("norway", k=4), tree.cuts([4])[4]
    assert set(branch.rows) == set(labels.index[labels == labels["Norway"]])
    alone = kl.linkage(rows.loc[branch.rows])
    np.testing.assert_allclose(branch.heights, alone.heights)
    assert np.array_equal(branch.cut(3), alone.cut(3))
    assert rows.index[tree.leaf_order[0]] in tree.branch(index=0, height=5).rows
    with pytest.raises(kl.KlasterError, match="Did you mean 'Norway'"):
        tree.branch("Norvay", k=4)


def test_a_least_size_sets_small_branches_aside():
    tree = kl.linkage(column(0, 1, 2, 10, 11, 12, 500), "single")
    assert tree.cut(2, min_size=3).tolist() == [0, 0, 0, 1, 1, 1, -1]
    assert tree.cut(height=100, min_size=2).tolist() == [0] * 6 + [-1]
    with pytest.raises(kl.KlasterError, match="the most is 2"):
        tree.cut(3, min_size=3)


def test_newick_quotes_awkward_names():
    frame = pd.DataFrame({"x": [0, 1, 4]}, index=["it's", "北京", "a (b)"])
    assert kl.linkage(frame, "single").to_newick() == "('a (b)':3,('it''s':1,北京:1):2);"


@pytest.mark.parametrize("values", [[0] * 1200 + [1], np.arange(1200) ** 2])
def test_deep_trees_need_no_recursion(values):
    for tree in (kl.linkage(column(*values), "single"), kl.divisive(column(*values))):
        assert len(set(tree.cut(2))) == 2
        assert tree.to_newick().count("(") == len(values) - 1
        assert tree.branch(0, k=2).n_rows > 1


def test_a_matrix_that_is_no_tree_is_refused():
    with pytest.raises(kl.KlasterError, match="no tree"):
        kl.Tree.from_scipy([[0, 1, 1, 2], [0, 2, 2, 3]])
