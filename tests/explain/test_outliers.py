import numpy as np
import pytest
from numpy.testing import assert_allclose

import klaster as kl
from klaster.explain.rings import rings


def two_clusters(n_rows, seed=0):
    labels = np.arange(n_rows) % 2
    return np.random.default_rng(seed).normal(size=(n_rows, 5)) + 8 * labels[:, None], labels


def test_a_far_row_comes_first_with_the_variable_that_makes_it_so():
    values, labels = two_clusters(60_000)
    values[50_001, 3] -= 12
    found = kl.outliers(values, labels, top=None)
    first = found.ranked.iloc[0]
    assert (first.position, first.cluster, first.variable_1, found.n_unusual) == (
        50_001,
        1,
        "x4",
        1,
    )
    assert first.deviation_1 < -9
    centres = np.array([values[labels == each].mean(axis=0) for each in (0, 1)])
    assert_allclose(
        found.ranked.distance.sort_index(), np.linalg.norm(values - centres[labels], axis=1)
    )
    assert found.ranked.iloc[:20].equals(kl.outliers(values, labels).ranked)


@pytest.mark.parametrize(("n_rows", "ring"), [(100, 4), (1_000, 20), (20_000, 60)])
@pytest.mark.parametrize("is_given", [True, False])
def test_a_ring_that_is_its_own_cluster_is_found(n_rows, ring, is_given):
    values, labels = two_clusters(n_rows)
    values[:ring], labels[:ring] = values[:ring] * 0.02 + [-9, 9, -9, 9, 0], 2
    found = kl.outliers(values, labels if is_given else None, top=ring)
    assert sorted(found.ranked.position) == list(range(ring))
    assert found.ranked.unusual.all()


@pytest.mark.parametrize("n_rows", [10, 200, 5_000])
def test_bell_shaped_clusters_rarely_hold_an_unusual_row(n_rows):
    assert sum(kl.outliers(two_clusters(n_rows, seed)[0]).n_unusual for seed in range(10)) <= 2


def test_rows_in_no_cluster_are_ranked_and_rows_of_no_weight_are_not():
    values, labels = two_clusters(200)
    values[:2] += 30
    labels[0] = -1
    ranked = kl.outliers(values, labels, weights=np.arange(200) != 1, top=None).ranked
    assert (ranked.position.iloc[0], ranked.measured_from.iloc[0], len(ranked)) == (0, 1, 199)
    assert ranked.cluster.isna().sum() == 1


def test_equal_rows_hold_no_outliers():
    assert kl.outliers(np.ones((60, 2))).n_unusual == 0


def test_rings_are_told_from_scattered_outliers():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(200, 6)) * 10
    values[50:58] = values[50] + rng.normal(size=(8, 6)) * 0.1
    values[9:12] = values[9]
    found = rings(values, np.linalg.norm(values, axis=1))
    assert found.tolist() == [0] * 9 + [1] * 3 + [0] * 38 + [2] * 8 + [0] * 142


@pytest.mark.parametrize("n_columns", [1, 2, 3, 5])
def test_long_tails_make_no_rings(n_columns):
    values = np.random.default_rng(n_columns).lognormal(size=(50_000, n_columns))
    ranked = kl.outliers(values, top=1_000).ranked.query("unusual")
    assert len(ranked) > 50
    assert not rings(values[ranked.position], ranked.distance.to_numpy()).any()
