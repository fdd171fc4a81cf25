import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from benchmarks.harness import overlapping_groups
from klaster.errors import KlasterError
from klaster.kernels.partitions.assignment import nearest_centres
from klaster.partitions.two_step import auto_method, most_ward_rows, two_step
from tests import reference


def test_a_few_remote_rows_of_a_wide_table_get_a_leaf_of_their_own():
    values = np.random.default_rng(0).normal(size=(3000, 150))
    values[:3, 77] += 150
    result = two_step(values, n_leaves=60)
    assert not set(result.leaves[:3]) & set(result.leaves[3:])


def test_a_distinct_group_of_one_percent_is_kept():
    rng = np.random.default_rng(0)
    groups = np.sort(rng.choice(4, 100_000, p=[0.4, 0.35, 0.24, 0.01]))
    values = rng.normal(size=(100_000, 5)) + 9 * np.eye(5)[groups]
    result = two_step(values, n_leaves=200)
    labels = result.cut(4)
    assert adjusted_rand_score(groups, labels) > 0.999
    assert np.mean(labels[groups == 3] == labels[-1]) > 0.99
    np.testing.assert_array_equal(result.tree.weights, np.bincount(result.leaves))
    np.testing.assert_array_equal(nearest_centres(values, result.centres)[0], result.leaves)
    np.testing.assert_allclose(result.means[7], values[result.leaves == 7].mean(axis=0))


def test_a_small_table_gets_rs_exact_tree():
    expected = reference.expected("usarrests")["hclust"]["ward.D2"]
    result = two_step(reference.z_scores("usarrests"))
    np.testing.assert_allclose(result.tree.heights, expected["height"])
    assert adjusted_rand_score(result.cut(4), expected["cuts"]["4"]) == 1


def test_the_tree_is_weighted_by_size():
    for result in (
        two_step([[0], [4], [7]], weights=[1, 10, 10]),
        two_step(np.repeat([0, 4, 7], [1, 10, 10])[:, None]),
    ):
        assert result.tree.cut(2).tolist() == [0, 0, 1]


@pytest.mark.parametrize("decimals", [0, 12])
def test_row_order_and_threads_change_nothing(decimals, monkeypatch):
    values = overlapping_groups(30_000, 4).round(decimals)
    order = np.random.default_rng(0).permutation(len(values))
    plain = two_step(values, n_leaves=100)
    monkeypatch.setenv("KLASTER_THREADS", "1")
    shuffled = two_step(values[order], n_leaves=100)
    np.testing.assert_array_equal(shuffled.leaves, plain.leaves[order])
    np.testing.assert_array_equal(shuffled.tree.heights, plain.tree.heights)


def test_too_many_clusters_are_refused():
    with pytest.raises(KlasterError, match="2 leaves, too few for 3"):
        two_step([[1], [1], [1], [5], [5]]).cut(3)
    with pytest.raises(KlasterError, match="1 distinct row"):
        two_step([[1], [1]])


def test_auto_leaves_ward_only_for_long_tables():
    assert {auto_method(*shape) for shape in [(350, 5), (100_000, 10), (10**6, 3)]} == {"ward"}
    assert {auto_method(*shape) for shape in [(10**7, 2), (10**6, 10), (10**5, 384)]} == {
        "two_step"
    }
    assert (np.diff([most_ward_rows(columns) for columns in range(1, 3000)]) <= 0).all()
