import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform

import klaster as kl
from tests import reference
from tests.trees.oracle import awkward_rows, naive_divisive, same_partition

METHODS = ["diana", "farthest_pair"]


@pytest.mark.parametrize("name", [*reference.NUMERIC_TABLES, "eurodist"])
def test_diana_matches_r(name):
    expected = reference.expected(name)["diana"]
    if name == "eurodist":
        tree = kl.divisive(reference.table(name), metric="precomputed")
    else:
        tree = kl.divisive(reference.z_scores(name))
    assert tree.coefficient == pytest.approx(
        expected["coefficient"], abs=expected["ties"] / 100 + 1e-9
    )
    if not expected["ties_heights"]:
        np.testing.assert_allclose(tree.heights, np.sort(expected["height"]), atol=1e-9)
    if not expected["ties_cuts"]:
        for k, labels in expected["cuts"].items():
            assert same_partition(tree.cut(int(k)), labels)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("kind", ["smooth", "offset", "tight", "unequal"])
@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "precomputed"])
def test_splits_match_a_naive_version(method, kind, metric):
    rows = awkward_rows(kind, 120, 12, 0)
    distances = pdist(rows, "euclidean" if metric == "precomputed" else metric)
    tree = kl.divisive(distances if metric == "precomputed" else rows, method, metric)
    order, starts, counts = tree.layout
    nodes = range(120, 239)
    clusters = [frozenset(order[starts[node] : starts[node] + counts[node]]) for node in nodes]
    expected = naive_divisive(squareform(distances), method)
    assert dict(zip(clusters, tree.heights, strict=True)) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("method", METHODS)
def test_ties_do_not_depend_on_row_order_and_split_at_the_diameter(method):
    rows = awkward_rows("ties", 300, 3, 1)
    tree, backwards = kl.divisive(rows, method), kl.divisive(rows[::-1], method)
    for k in range(1, 9):
        labels = tree.cut(k)
        assert same_partition(labels, backwards.cut(k)[::-1])
        assert tree.heights[-k] == max(pdist(rows[labels == c]).max(initial=0) for c in range(k))


@pytest.mark.parametrize("method", METHODS)
def test_outliers_are_peeled_off_at_the_true_diameters(method):
    rows = np.random.default_rng(3).standard_cauchy((300, 3))
    expected = sorted(naive_divisive(squareform(pdist(rows)), method).values())
    np.testing.assert_allclose(kl.divisive(rows, method).heights, expected)


def test_weights_act_as_repeated_rows():
    rng = np.random.default_rng(2)
    rows, weights = rng.normal(size=(50, 2)), rng.integers(1, 4, 50)
    repeated = squareform(pdist(np.repeat(rows, weights, axis=0)))
    expected = np.sort(list(naive_divisive(repeated, "diana").values()))[-49:]
    np.testing.assert_allclose(kl.divisive(rows, weights=weights).heights, expected)
