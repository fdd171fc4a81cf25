"""Quality indices and the significance test, beside scikit-learn and R."""

import shutil
import subprocess

import numpy as np
from sklearn.cluster import KMeans
from sklearn.metrics import silhouette_score

import klaster as kl
from benchmarks.harness import overlapping_groups, race, time_and_peak
from klaster.evidence.significance import STARTS, normal_clouds

KS = range(2, 11)
_CLUS_GAP = """
x <- as.matrix(read.table("stdin"))
fit <- function(x, k) kmeans(x, k, nstart = %d, iter.max = 300)
cat(system.time(cluster::clusGap(x, fit, K.max = 10, B = %d, verbose = FALSE))[["elapsed"]])
"""


def draws_through_scikit_learn(values, draws):
    rotated, draw = normal_clouds(values, np.ones(len(values)))
    rng = np.random.default_rng(0)
    tables = [rotated, *(draw(rng) for _ in range(draws))]
    return [[KMeans(k, n_init=STARTS, random_state=0).fit(x).inertia_ for k in KS] for x in tables]


def clus_gap_seconds(values, draws):
    rows = "\n".join(" ".join(map(str, row)) for row in values)
    command = ["Rscript", "-e", _CLUS_GAP.replace("\n", ";").strip(";") % (STARTS, draws)]
    done = subprocess.run(command, input=rows, capture_output=True, text=True, check=True)
    return float(done.stdout)


def assess(n_rows):
    kl.assess(overlapping_groups(n_rows, 10))


def run(quality_rows=20_000, test_rows=1_000, draws=100, assess_rows=1_000_000):
    values = overlapping_groups(quality_rows, 10)
    labels = KMeans(8, random_state=0).fit_predict(values)
    race(
        f"All quality indices, {quality_rows:,} x 10",
        lambda: kl.quality(values, labels),
        {"scikit-learn's silhouette": lambda: silhouette_score(values, labels)},
        8,
    )
    small = overlapping_groups(test_rows, 6)
    peers = {"scikit-learn's KMeans": lambda: draws_through_scikit_learn(small, draws)}
    if shutil.which("Rscript"):
        peers["R's clusGap"] = clus_gap_seconds(small, draws)
    work = f"Significance, {draws} draws, {test_rows:,} x 6"
    race(work, lambda: kl.significance(small, KS, draws=draws), peers, 10)
    assess(test_rows)  # compiles
    time_and_peak(f"Verdict and k, {assess_rows:,} x 10", assess, assess_rows)
