import pickle
from functools import reduce

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from benchmarks.harness import overlapping_groups
from klaster.errors import KlasterError
from klaster.kernels.partitions.assignment import Assignment, FarthestRows, nearest_centres
from klaster.kernels.partitions.sums import ClusterSums, Extent, extent
from klaster.partitions.kmeans import kmeans, kmeans_by_k, lloyd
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


@pytest.mark.parametrize("shape", [(700, 120), (150, 600), (60, 1200)])
def test_a_wide_range_ends_at_tight_fixed_points_of_all_the_columns(shape):
    rng = np.random.default_rng(0)
    values = rng.normal(size=shape) + 0.4 * rng.normal(size=(4, shape[1]))[np.arange(shape[0]) % 4]
    weights, ks = rng.uniform(0.5, 2, shape[0]), range(1, 7)
    weights /= weights.mean()
    for k, labels, within in zip(ks, *kmeans_by_k(values, ks, weights=weights), strict=True):
        means = [np.average(values, 0, weights * (labels == each)) for each in range(k)]
        squares = np.square(values[:, None] - means).sum(axis=2)
        np.testing.assert_array_equal(squares.argmin(axis=1), labels)
        assert within == pytest.approx(weights @ squares.min(axis=1))
        assert within < 1.002 * kmeans(values, k, weights=weights).within_ss


def test_a_wide_range_leaves_labels_unused_past_the_distinct_rows():
    values = np.random.default_rng(0).normal(size=(3, 120)).repeat(200, axis=0)
    labels, within = kmeans_by_k(values, range(2, 7))
    assert [len(set(each)) for each in labels] == [2, 3, 3, 3, 3]
    np.testing.assert_allclose(within[1:], 0, atol=1e-12)


@pytest.mark.parametrize("name", reference.NUMERIC_TABLES)
def test_lloyd_matches_rs(name):
    values, expected = reference.z_scores(name), reference.expected(name)["kmeans"]["lloyd"]
    result = kmeans(values, init=values.iloc[np.array(expected["start_rows"]) - 1])
    np.testing.assert_array_equal(result.labels + 1, expected["labels"])
    np.testing.assert_allclose(result.centres, expected["centers"], atol=1e-12)
    np.testing.assert_allclose(result.within, expected["withinss"])
    assert result.n_iter == expected["iter"]


@pytest.mark.parametrize("init", ["k-means++", "random", "ward"])
@pytest.mark.parametrize(("n_rows", "decimals"), [(200, 0), (200, 9), (20_000, 0), (20_000, 9)])
def test_row_order_and_threads_change_nothing(init, n_rows, decimals, monkeypatch):
    values = overlapping_groups(n_rows, 4).round(decimals)
    order = np.random.default_rng(0).permutation(n_rows)
    plain = kmeans(values, 5, init=init, n_init=2)
    monkeypatch.setenv("KLASTER_THREADS", "1")
    shuffled = kmeans(values[order], 5, init=init, n_init=2)
    np.testing.assert_array_equal(shuffled.labels, plain.labels[order])
    np.testing.assert_array_equal(shuffled.centres, plain.centres)
    np.testing.assert_array_equal(nearest_centres(values, plain.centres)[0], plain.labels)
    assert (np.diff(plain.sizes) <= 0).all()


def test_whole_weights_are_repeated_rows():
    values, weights = overlapping_groups(100, 3), np.arange(100) % 4
    weighted = kmeans(values, 4, weights=weights)
    repeated = kmeans(np.repeat(values, weights, axis=0), 4)
    np.testing.assert_array_equal(np.repeat(weighted.labels, weights), repeated.labels)
    np.testing.assert_allclose(weighted.centres, repeated.centres)
    assert weighted.within_ss == pytest.approx(repeated.within_ss)


def test_a_large_offset_costs_no_digits():
    assert kmeans(np.array([[0], [1], [10], [11]]) + 1.7e9, 2).within_ss == 1


def test_a_few_remote_rows_among_many_get_their_cluster():
    values = overlapping_groups(60_000, 3, 1)
    values[:3] += 1000
    assert kmeans(values, 2, n_init=1).sizes.tolist() == [59_997, 3]


@pytest.mark.parametrize("max_iter", [1, 300])
def test_no_cluster_stays_empty(max_iter):
    values = overlapping_groups(200, 2)
    start = [[0, 0], [0, 0], [99, 99], [-99, 99]]
    result = kmeans(values, init=start, max_iter=max_iter)
    assert result.sizes.min() > 0
    assert result.converged == (max_iter > 1)


@pytest.mark.parametrize("init", ["k-means++", "random", "ward", [[0], [2], [6]]])
@pytest.mark.parametrize("copies", [1, 5000])
def test_too_few_distinct_rows_are_counted(init, copies):
    with pytest.raises(KlasterError, match="There are 2 distinct rows, too few for 3"):
        kmeans(np.repeat([0.1, 0.1, 0.1, 5, 5], copies)[:, None], 3, init=init)


def test_classify_only_keeps_the_centres_and_matches_columns_by_name():
    table = pd.DataFrame({"a": [0.0, 1, 9], "b": [5.0, 5, 0]})
    centres = pd.DataFrame({"b": [0.0, 4, 70], "note": ["x", "y", "z"], "a": [8.0, 0, 70]})
    result = kmeans(table, init=centres, max_iter=0)
    np.testing.assert_array_equal(result.centres, centres[["a", "b"]])
    assert (result.labels.tolist(), result.n_iter, result.within_ss) == ([1, 1, 0], 0, 4)


def test_the_tolerance_and_the_limit_end_a_run_early():
    values = overlapping_groups(3000, 3)
    shifts = kmeans(values, init=values[:6]).history["shift"]
    assert kmeans(values, init=values[:6], tol=0.05).n_iter == (shifts <= 0.05).idxmax()
    limited = kmeans(values, init=values[:6], max_iter=2)
    assert (limited.n_iter, limited.converged) == (2, False)
    np.testing.assert_array_equal(nearest_centres(values, limited.centres)[0], limited.labels)


class Parts:
    """A table in parts that keep no state and send their summaries by pickle, as workers do."""

    def __init__(self, parts):
        self.parts = [(part, np.ones(len(part))) for part in parts]
        self.grid = reduce(Extent.merge, (extent(*part) for part in self.parts)).grid()

    def ask(self, question, centres):
        answers = [getattr(Assignment(*part, self.grid), question)(centres) for part in self.parts]
        return pickle.loads(pickle.dumps(answers))

    def sums(self, centres):
        return reduce(ClusterSums.merge, self.ask("sums", centres))

    def within(self, centres):
        return sum(self.ask("within", centres))

    def farthest(self, centres):
        return reduce(FarthestRows.merge, self.ask("farthest", centres))


def test_a_table_in_parts_gives_the_very_same_centres():
    values = overlapping_groups(3000, 4)
    start = np.vstack([values[:5], np.full(4, 99)])
    run = lloyd(Parts(np.split(values[::-1].copy(), [0, 7, 1800])), start)
    whole = kmeans(values, init=start)
    np.testing.assert_array_equal(run.centres, whole.centres)
    pd.testing.assert_frame_equal(run.history, whole.history)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "k must be a whole number"),
        ({"k": 2.5}, "k must be a whole number"),
        ({"k": 2, "init": "kmeans++"}, "Did you mean 'k-means"),
        ({"k": 2, "tol": -1}, "tol must be"),
        ({"k": 2, "n_init": 0}, "n_init must be"),
        ({"k": 3, "init": [[0, 1], [2, 3]]}, "k is 3, but 2 centres"),
        ({"init": [[0], [1]]}, "1 columns and the data 2"),
        ({"init": [[0, np.nan]]}, "centres.*missing in row 1"),
        ({"init": pd.DataFrame({"x1": [0, 1]})}, "lack these columns: x2"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(KlasterError, match=message):
        kmeans(overlapping_groups(20, 2), **options)


def test_starts_compete_on_a_sample_unless_their_number_is_given():
    values = overlapping_groups(30_000, 3)
    quick, thorough = kmeans(values, 4), kmeans(values, 4, n_init=10)
    assert (quick.start_rows, thorough.start_rows) == (20_000, None)
    assert quick.n_starts == thorough.n_starts == 10
    assert quick.within_ss <= thorough.within_ss * 1.005
    means = pd.DataFrame(values).groupby(quick.labels).mean()
    np.testing.assert_allclose(quick.centres, means, atol=1e-12)
    np.testing.assert_array_equal(kmeans(values[::-1], 4).labels, quick.labels[::-1])


def test_rows_of_no_weight_do_not_make_a_table_large_enough_to_sample():
    X = np.random.default_rng(0).normal(size=(21_000, 2))
    found, alone = kmeans(X, 7, weights=np.arange(21_000) < 7_000), kmeans(X[:7_000], 7)
    assert found.start_rows is None
    assert np.array_equal(found.labels[:7_000], alone.labels)
