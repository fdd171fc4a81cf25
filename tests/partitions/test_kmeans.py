import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from benchmarks.harness import overlapping_groups
from klaster.errors import KlasterError
from klaster.partitions.kmeans import kmeans, kmeans_by_k, nearest_centres
from tests import reference


def awkward_table(kind, n_rows, n_columns, seed):
    rng = np.random.default_rng(seed)
    values = overlapping_groups(n_rows, n_columns, seed=seed)
    if kind == "offset":
        values += 1.7e9
    elif kind == "far groups":
        values += 1e7 * rng.integers(3, size=(n_rows, 1))
    elif kind == "unequal scales":
        values *= 10.0 ** rng.integers(-6, 7, n_columns)
    elif kind == "fill value":
        values[0] = 9.97e36
    elif kind in ("tiny", "huge"):
        values *= 1e-90 if kind == "tiny" else 1e90
    return values


KINDS = ["plain", "offset", "far groups", "unequal scales", "fill value", "tiny", "huge"]
tables = st.builds(
    awkward_table,
    st.sampled_from(KINDS),
    st.integers(40, 400),
    st.sampled_from([1, 2, 3, 8, 15, 70]),
    st.integers(0, 10_000),
)


def plain_lloyd(values, centres, weights=None):
    weights = np.ones(len(values)) if weights is None else weights
    labels, path = None, []
    while True:
        former, labels = labels, cdist(values, centres, "sqeuclidean").argmin(axis=1)
        members = [labels == cluster for cluster in range(len(centres))]
        if not all(rows.any() for rows in members):
            return None
        means = [np.average(values[m].astype(np.longdouble), 0, weights[m]) for m in members]
        centres = np.array(means, dtype=np.float64)
        path.append(weights @ np.square(values - centres[labels]).sum(axis=1))
        if np.array_equal(former, labels):
            return labels, centres, path


@given(tables, st.integers(1, 39))
def test_nearest_centres_are_exact(values, k):
    centres = values[-k:] * 1.0000001
    labels, distances = nearest_centres(values, centres)
    expected = cdist(values, centres)
    np.testing.assert_allclose(distances, expected.min(axis=1), rtol=1e-13)
    np.testing.assert_allclose(distances, expected[np.arange(len(values)), labels], rtol=1e-13)


def test_the_first_of_equally_near_centres_wins_among_thousands():
    rng = np.random.default_rng(0)
    values, centres = rng.integers(30, size=(300, 3)), rng.integers(30, size=(20_000, 3))
    expected = cdist(values, centres, "sqeuclidean").argmin(axis=1)
    np.testing.assert_array_equal(nearest_centres(values, centres)[0], expected)


def test_no_rows_have_no_nearest_centres():
    assert [len(part) for part in nearest_centres(np.empty((0, 2)), np.eye(2))] == [0, 0]


@given(tables, st.integers(1, 9), st.booleans())
def test_the_fixed_point_is_plain_lloyds(values, k, weighted):
    weights = np.arange(len(values)) % 4 + 1.0 if weighted else None
    expected = plain_lloyd(values, values[:k], weights)
    result = kmeans(values, init=values[:k], weights=weights)
    assert result.converged
    assert len(np.unique(result.labels)) == k
    if expected:
        np.testing.assert_array_equal(result.labels, expected[0])
        np.testing.assert_allclose(result.centres, expected[1], rtol=1e-9)
        assert result.within_ss == pytest.approx(expected[2][-1], rel=1e-6, abs=0)
        assert result.n_iter == len(expected[2]) or k == 1


@pytest.mark.parametrize(("n_rows", "n_columns", "k"), [(12_000, 10, 20), (1500, 130, 30)])
def test_many_blocks_and_late_iterations_follow_plain_lloyd(n_rows, n_columns, k):
    values = overlapping_groups(n_rows, n_columns)
    labels, _, path = plain_lloyd(values, values[:k])
    result = kmeans(values, init=values[:k])
    np.testing.assert_array_equal(result.labels, labels)
    np.testing.assert_allclose(result.history["within_ss"], path, rtol=1e-10)
    assert result.history["shift"].iloc[-1] == 0


@pytest.mark.parametrize("name", reference.NUMERIC_TABLES)
def test_the_best_start_is_as_good_as_rs(name):
    values = reference.z_scores(name)
    for k, best in reference.expected(name)["kmeans"]["best_tot_withinss"].items():
        assert kmeans(values, int(k), n_init=100).within_ss <= best * 1.005


@pytest.mark.parametrize("seed", range(30))
def test_no_seed_ends_in_the_poor_solution(seed):
    result = kmeans([[0, 0], [0, 4], [5, 0], [5, 4]], 2, seed=seed)
    assert result.within_ss == 16
    assert result.n_best == np.sum(result.start_within_ss == 16)
    assert result.n_starts == 10


def test_every_k_of_a_range_matches_a_single_call():
    values = np.sort(overlapping_groups(301, 4), axis=0)
    values[:, 1:] = overlapping_groups(301, 3, seed=1)
    labels, within = kmeans_by_k(values, range(1, 8), n_init=3, seed=5)
    for k in range(1, 8):
        single = kmeans(values, k, n_init=3, seed=5)
        assert within[k - 1] == pytest.approx(single.within_ss)
        assert len(set(zip(labels[k - 1], single.labels, strict=True))) == k
