"""Ward and rms trees beside fastcluster's Ward."""

from functools import partial

import fastcluster

import klaster as kl
from benchmarks.harness import overlapping_groups, race, seconds, time_and_peak


def run():
    for shape, target in [
        ((1_000, 8), 1),
        ((50_000, 3), 60),
        ((50_000, 10), 15),
        ((20_000, 64), 12),
        ((10_000, 384), 6),
    ]:
        rows = overlapping_groups(*shape)
        peers = {}
        if shape[1] <= 10:  # with more columns it is several times slower than the matrix
            vector = partial(fastcluster.linkage_vector, rows, "ward")
            peers["fastcluster.linkage_vector"] = seconds(vector)
        if shape[0] <= 20_000:
            peers["fastcluster.linkage"] = seconds(partial(fastcluster.linkage, rows, "ward"))
        for method in ("ward", "rms"):
            work = f"{method} {shape[0]:,} x {shape[1]}"
            race(work, partial(kl.linkage, rows, method), peers, target)
    small, large = (
        seconds(partial(kl.linkage, overlapping_groups(n_rows, 3))) for n_rows in (10**5, 10**6)
    )
    print(f"ward 1,000,000 x 3 takes {large:.2f} s, {large / small:.1f} times 100,000 (at most 15)")
    time_and_peak("ward 1,000,000 x 3, new process", link, 1_000_000, 3, "ward")


def link(n_rows, n_columns, method):
    kl.linkage(overlapping_groups(n_rows, n_columns), method)
