"""A small version of the verdict study, on its own seeds and the smaller tables."""

import pandas as pd

from benchmarks import recipes, verdict

SEEDS = [seed for seed in range(2_004, 2_010) if recipes.ROWS[seed % len(recipes.ROWS)] <= 500]


def test_noise_is_rarely_called_separated():
    cases = [(family, seed) for family in recipes.NOISE for seed in SEEDS]
    found = pd.DataFrame(verdict.on_noise(case, [verdict.assess]) for case in cases)
    assert found["assess"].mean() <= 0.03


def test_groups_are_found_and_counted_better_than_by_single_criteria():
    cases = [(shape, 6, seed) for shape in recipes.SHAPES for seed in SEEDS]
    found = pd.DataFrame(verdict.on_groups(case, [verdict.assess]) for case in cases)
    assert found["separated_assess"].mean() >= 0.96
    assert found["wrong_k_assess"].mean() <= found[verdict.PEERS[:2]].mean().min() / 2
