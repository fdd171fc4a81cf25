import diptest
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from klaster.evidence.discreteness import is_discrete, step
from klaster.evidence.gaps.cloud import Cloud
from klaster.evidence.gaps.lines import Lines
from klaster.evidence.gaps.valleys import dip_p, dip_test
from klaster.kernels.evidence.dip import dip


@given(st.integers(4, 300), st.floats(0, 8), st.booleans())
def test_the_dip_matches_an_independent_program(n_rows, apart, has_ties):
    rng = np.random.default_rng(n_rows)
    values = np.sort(rng.normal(size=n_rows) + apart * rng.integers(3, size=n_rows))
    weights = rng.integers(1, 4, n_rows) if has_ties else np.ones(n_rows, int)
    assert dip(values, 1.0 * weights) == pytest.approx(diptest.dipstat(values.repeat(weights)))
    assert dip(values.repeat(weights), np.ones(weights.sum())) == dip(values, 1.0 * weights)


@pytest.mark.parametrize("n_rows", [12, 60, 700])
def test_the_p_value_is_uniform_for_uniform_samples(n_rows):
    samples = np.sort(np.random.default_rng(1).random((4000, n_rows)))
    p = np.array([dip_p(dip(each, np.ones(n_rows)), n_rows) for each in samples])
    for level in (0.5, 0.05, 0.01):
        assert np.mean(p <= level) == pytest.approx(level, rel=0.3, abs=0.004)


def test_a_small_group_shows_beside_a_large_one():
    is_small = np.arange(1000) < 20
    values = np.random.default_rng(0).normal(size=1000) + 7 * is_small
    assert diptest.diptest(values)[1] > 0.5
    assert dip_test(values, np.ones(1000), is_small)[1] < 0.01
    assert dip_test(-values, np.ones(1000), ~is_small)[1] < 0.01


def test_each_row_is_projected_as_if_it_were_left_out():
    rng = np.random.default_rng(0)
    codes = np.arange(30) % 2
    values = rng.normal(size=(30, 4)) + 2 * codes[:, None]
    line = Lines(Cloud(np.arange(30), values, np.ones(30), values[:0], values[:0]), codes, 2)

    def centres_and_scatter(kept):
        centres = np.array([values[kept & (codes == each)].mean(axis=0) for each in (0, 1)])
        residuals = (values - centres[codes])[kept]
        return centres, residuals.T @ residuals

    prior = np.trace(centres_and_scatter(codes >= 0)[1]) / 30 * np.eye(4)
    places = np.empty(30)
    for row in range(30):
        centres, scatter = centres_and_scatter(np.arange(30) != row)
        direction = np.linalg.solve(scatter + prior, centres[1] - centres[0])
        length = np.sqrt(direction @ (centres[1] - centres[0]))
        places[row] = (values[row] - centres.mean(axis=0)) @ direction / length
    low, high = np.median(places[::2]), np.median(places[1::2])
    expected = (np.r_[places[::2], places[1::2]] - low) / (high - low)
    np.testing.assert_allclose(line.between(0, 1).positions, expected, atol=1e-9)


def test_steps_and_discrete_columns_are_recognised():
    rng = np.random.default_rng(0)
    bell, ratings = rng.normal(size=500), rng.integers(1, 6, 500) / 10
    spending = np.exp(bell) * (rng.random(500) > 0.3)
    assert [is_discrete(x) for x in (bell, bell.round(1), ratings, spending)] == [0, 0, 1, 1]
    assert [step(x) for x in (bell, bell.round(1), ratings)] == pytest.approx([0, 0.1, 0.1])
