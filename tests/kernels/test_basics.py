import numpy as np
import pandas as pd
import pytest

from klaster import progress
from klaster.kernels.moments import moments
from klaster.kernels.order import sort_rows
from klaster.kernels.threads import run_blocks, run_tasks


@pytest.mark.parametrize("n_columns", [1, 2, 7])
def test_rows_sort_by_each_column_in_turn_then_by_weight(n_columns):
    rng = np.random.default_rng(n_columns)
    values = rng.integers(-2, 3, (60_000, n_columns)) * rng.choice([1.0, -1.0], (60_000, 1))
    values[rng.random(values.shape) < 0.05] = np.nan
    values[::3, 0] = rng.integers(5_000, size=20_000)
    weights = rng.integers(1, 4, len(values)).astype(float)
    order, is_new = sort_rows(np.asfortranarray(values), weights)
    np.testing.assert_array_equal(order, np.lexsort([weights, *values.T[::-1]]))
    keys = np.nan_to_num(values[order], nan=1e9)
    np.testing.assert_array_equal(is_new[1:], (keys[1:] != keys[:-1]).any(axis=1))


def test_moments_match_pandas_despite_gaps_and_a_large_offset():
    rng = np.random.default_rng(1)
    values = rng.normal(size=(200_000, 3))
    values[rng.random(values.shape) < 0.1] = np.nan
    groups = rng.integers(0, 4, len(values))
    summary = moments(values + 1.7e9, groups, 4)
    by_group = pd.DataFrame(values).groupby(groups)
    np.testing.assert_allclose(summary.mean - 1.7e9, by_group.mean(), atol=1e-6)
    np.testing.assert_allclose(summary.variance, by_group.var(), rtol=1e-6)
    np.testing.assert_allclose(summary.pooled().variance[0], np.nanvar(values, 0, ddof=1), 1e-6)


def test_whole_weights_act_as_repeated_rows():
    values, weights = np.array([[1.0], [4.0], [9.0]]), np.array([2.0, 0.0, 3.0])
    assert moments(values, weights=weights).variance.item() == pytest.approx(
        np.var([1, 1, 9, 9, 9], ddof=1)
    )


def test_tasks_return_in_order_nest_and_report_progress():
    seen = []
    with progress.listening(lambda stage, done: seen.append(stage)):
        sums = run_tasks(lambda n: sum(run_blocks(lambda a, b: b - a, n, 3)), range(5000), "Adding")
    assert sums == list(range(5000))
    assert set(seen) == {"Adding"}


def test_a_failing_task_raises_in_the_caller():
    with pytest.raises(ZeroDivisionError):
        run_tasks(lambda n: 1 / (n - 20), range(40))
