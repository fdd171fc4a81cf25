"""HDBSCAN and Genie beside fast_hdbscan and genieclust."""

from functools import partial

import fast_hdbscan
import genieclust

import klaster as kl
from benchmarks.harness import overlapping_groups, race, time_and_peak


def run():
    fast_hdbscan.HDBSCAN(min_cluster_size=15).fit(overlapping_groups(2_000, 10))  # compiles
    for shape, hdbscan_target, genie_target in [((50_000, 10), 5, 4), ((1_000_000, 2), 2, 2)]:
        rows, size = overlapping_groups(*shape), f"{shape[0]:,} x {shape[1]}"
        peers = {"fast_hdbscan": partial(fast_hdbscan.HDBSCAN(min_cluster_size=15).fit, rows)}
        race(f"hdbscan {size}", partial(kl.hdbscan, rows, 15), peers, hdbscan_target)
        peers = {"genieclust": partial(peer_genie_labels, rows, 8)}
        race(f"genie {size}", partial(genie_labels, rows, 8), peers, genie_target)
    time_and_peak("hdbscan 1,000,000 x 3, new process", dense_labels, 1_000_000, 3)


def genie_labels(rows, k):
    return kl.linkage(rows, "genie").cut(k)


def peer_genie_labels(rows, k):
    # A new estimator each time: a fitted one keeps its spanning tree for the same rows.
    return genieclust.Genie(k, gini_threshold=0.3).fit_predict(rows)


def dense_labels(n_rows, n_columns):
    return kl.hdbscan(overlapping_groups(n_rows, n_columns)).labels
