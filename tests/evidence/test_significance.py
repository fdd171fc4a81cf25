import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats

import klaster as kl
from klaster.evidence.significance import log_beta_p, normal_clouds


def two_groups(n_rows, n_columns, apart=6.0):
    values = np.random.default_rng(0).normal(size=(n_rows, n_columns))
    values[::2, 0] += apart
    return values


@pytest.mark.parametrize("shape", [(60, 4), (10, 30), (300, 141)])
def test_each_draw_has_exactly_the_covariance_of_the_data(shape):
    rng = np.random.default_rng(0)
    values, weights = rng.gamma(2, size=shape), rng.uniform(0.5, 2, shape[0])
    values[:, 1] = 2 * values[:, 0]
    rotated, draw = normal_clouds(values, weights)
    expected = np.linalg.eigvalsh(np.cov(values.T, aweights=weights))[::-1]
    for table in (rotated, draw(rng)):
        covariance = np.cov(table.T, aweights=weights)
        np.testing.assert_allclose(covariance, np.diag(expected[: len(covariance)]), atol=1e-9)
        assert np.trace(covariance) == pytest.approx(expected.sum())


def test_log_p_is_the_beta_integral_even_where_p_underflows():
    null = np.random.default_rng(0).normal(0.6, 0.004, (100, 1))
    mean, variance = null.mean(), null.var(ddof=1)
    concentration = mean * (1 - mean) / variance - 1
    beta = stats.beta(mean * concentration, (1 - mean) * concentration)
    assert log_beta_p(np.array([0.59]), null)[0] == pytest.approx(beta.logcdf(0.59))
    scaled = integrate.quad(lambda x: np.exp(beta.logpdf(x) - beta.logpdf(0.2)), 0.19, 0.2)[0]
    expected = beta.logpdf(0.2) + np.log(scaled)
    assert log_beta_p(np.array([0.2]), null)[0] == pytest.approx(expected, abs=0.01)
    assert expected < -1000


@pytest.mark.parametrize("method", ["kmeans", "ward", "average", "mixture"])
def test_two_groups_are_significant_at_two(method):
    found = kl.significance(two_groups(120, 2), range(2, 6), method, draws=39)
    assert (found.p_value, found.k) == (1 / 40, 2)
    assert found.table.loc[2, "residual_share"] < found.table.loc[2, "null_low"]


def test_p_values_of_normal_noise_are_uniform_despite_the_search_over_k():
    rng = np.random.default_rng(0)
    tables = rng.normal(size=(200, 40, 3)) * [3, 1, 1]
    p = np.array(
        [kl.significance(x, range(2, 7), draws=19, seed=i).p_value for i, x in enumerate(tables)]
    )
    assert 0.02 <= np.mean(p <= 0.05) <= 0.09
    assert p.mean() == pytest.approx(0.525, abs=0.06)


def test_wide_and_collinear_tables_are_tested():
    assert kl.significance(two_groups(30, 200, 40), draws=39).p_value <= 0.05
    values = two_groups(100, 2)
    assert kl.significance(np.c_[values, values.sum(axis=1), np.ones(100)], draws=19).k == 2


def test_the_result_ignores_row_order_offsets_and_threads(monkeypatch):
    values = two_groups(2500, 2, 2)
    found = kl.significance(values, 2, draws=19)
    monkeypatch.setenv("KLASTER_THREADS", "1")
    assert found.n_rows == 2000
    assert found.table.equals(kl.significance(values[::-1], 2, draws=19).table)
    shifted = kl.significance(values + 1e6, 2, draws=19)
    pd.testing.assert_frame_equal(shifted.table, found.table, rtol=1e-4)


def test_impossible_options_are_refused():
    few = np.array([[1.0], [1], [1], [5], [5]])
    assert kl.significance(few).table.index.tolist() == [2]
    for options, message in [
        ({"k": 3}, "distinct rows"),
        ({"k": []}, "empty"),
        ({"k": 2.5}, "whole number"),
        ({"draws": 5}, "19 or more"),
        ({"method": "wart"}, "Did you mean 'ward'"),
    ]:
        with pytest.raises(kl.KlasterError, match=message):
            kl.significance(few, **options)
