"""Profiles, ANOVA, discriminant analysis, maps, factors and outliers."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import prince
import statsmodels.formula.api as smf
from scipy.cluster import hierarchy
from sklearn.decomposition import PCA, FactorAnalysis
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.ensemble import IsolationForest
from sklearn.manifold import MDS
from sklearn.tree import DecisionTreeClassifier
from statsmodels.stats.anova import anova_lm
from statsmodels.stats.multicomp import pairwise_tukeyhsd

import klaster as kl
from benchmarks.harness import overlapping_groups, race

OWN, WRAPPER = 2, 0.91  # a wrapper adds at most 10%


def in_r(name, call, values):
    """Return R's own time for `call` on the matrix x, as a peer, if R is installed."""
    if not shutil.which("Rscript"):
        return {}
    script = "library(MASS); x <- as.matrix(read.table(commandArgs(TRUE))); "
    script += f"cat(system.time({call})[['elapsed']])"
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(path := Path(folder) / "rows.txt", values)
        return {f"R's {name}": float(subprocess.check_output(["Rscript", "-e", script, path]))}


def labelled(n_rows, n_columns):
    values = overlapping_groups(n_rows, n_columns)
    return values, values[:, :5].argmax(axis=1)


def profiles(n_rows, n_columns):
    values, labels = labelled(n_rows, n_columns)
    table = pd.DataFrame(values)

    def by_hand():
        return table.groupby(labels).describe(), DecisionTreeClassifier(max_depth=3).fit(
            values, labels
        )

    size = f"{n_rows:,} x {n_columns}"
    race(
        f"Profile, {size}",
        lambda: kl.profile(table, labels),
        {"pandas and a decision tree": by_hand},
        OWN,
    )
    forest = {"IsolationForest": lambda: IsolationForest().fit(values).score_samples(values)}
    race(f"Outliers, {size}", lambda: kl.outliers(values), forest, OWN)


def discriminants(n_rows):
    values, labels = labelled(n_rows, 10)
    rows, size = np.column_stack([labels, values]), f"{n_rows:,} x 10"
    for method, peer, name in [
        ("linear", LinearDiscriminantAnalysis(), "lda"),
        ("quadratic", QuadraticDiscriminantAnalysis(), "qda"),
    ]:
        peers = {
            "scikit-learn, not validated": lambda p=peer: p.fit(values, labels).predict_proba(
                values
            )
        }
        peers |= in_r(name, f"{name}(x[, -1], x[, 1], CV = TRUE)", rows)
        race(
            f"Discriminant, {method}, {size}",
            lambda m=method: kl.discriminant(values, labels, m),
            peers,
            OWN,
        )


def linear_maps(n_rows):
    values, labels = labelled(n_rows, 10)
    size = f"{n_rows:,} x 10"
    race(
        f"PCA, {size}",
        lambda: kl.project(values),
        {"scikit-learn": lambda: PCA(2).fit_transform(values)},
        OWN,
    )
    lda = LinearDiscriminantAnalysis(solver="eigen", n_components=2)
    peers = {"scikit-learn": lambda: lda.fit_transform(values, labels)}
    race(
        f"Canonical map, {size}", lambda: kl.project(values, "canonical", labels=labels), peers, OWN
    )


def scalings(n_rows):
    values = overlapping_groups(n_rows, 10)
    smacof = {"scikit-learn's SMACOF": lambda: MDS(n_init=1, random_state=0).fit(values)}
    for method, name, call in [
        ("mds", "cmdscale", "cmdscale(dist(x))"),
        ("sammon", "sammon", "sammon(dist(x), trace = FALSE)"),
        ("nonmetric_mds", "isoMDS", "isoMDS(dist(x), trace = FALSE)"),
    ]:
        peers = in_r(name, call, values) or smacof
        race(f"{method}, {n_rows:,} x 10", lambda m=method: kl.project(values, m), peers, OWN)


def categorical_maps(n_rows):
    values = pd.DataFrame(overlapping_groups(n_rows, 10)).add_prefix("x")
    counts, kinds = np.exp(values).round() + 1, values.clip(-2, 2).round().abs().astype(str)
    mixed = values.iloc[:, :5].join(kinds.iloc[:, 5:])
    for method, table, peer, target in [
        ("ca", counts, prince.CA, WRAPPER),
        ("mca", kinds, prince.MCA, WRAPPER),
        ("famd", mixed, prince.FAMD, OWN),
    ]:
        peers = {"prince": lambda p=peer, t=table: p(n_components=2).fit(t).row_coordinates(t)}
        race(
            f"{method}, {n_rows:,} x 10", lambda m=method, t=table: kl.project(t, m), peers, target
        )


def variables(n_rows):
    values, size = overlapping_groups(n_rows, 25), f"{n_rows:,} x 25"
    peers = {"scikit-learn": lambda: FactorAnalysis(5, rotation="varimax").fit_transform(values)}
    peers |= in_r("factanal", "factanal(x, 5, scores = 'regression')", values)
    race(f"Factors, ml, {size}", lambda: kl.factors(values, 5, "ml"), peers, OWN)
    peers = in_r("hclust", "hclust(as.dist(1 - abs(cor(x))), 'average')", values)
    peers["SciPy"] = lambda: hierarchy.linkage(values.T, "average", "correlation")
    race(f"Tree of variables, {size}", lambda: kl.cluster_variables(values), peers, OWN)


def variance(n_rows):
    values, labels = labelled(n_rows, 10)
    table = pd.DataFrame({"y": values[:, 0], "a": labels, "b": values[:, 5:].argmax(axis=1)})
    peers = {
        "statsmodels": lambda: anova_lm(smf.ols("y ~ C(a, Sum) * C(b, Sum)", table).fit(), typ=3)
    }
    race(f"Two-way ANOVA, {n_rows:,} rows", lambda: kl.anova(table, "y", ["a", "b"]), peers, OWN)
    peers = {"statsmodels": lambda: pairwise_tukeyhsd(table.y, table.a)}
    race(f"Tukey, {n_rows:,} rows", lambda: kl.tukey(table, "y", "a"), peers, WRAPPER)


def run(many=1_000_000, some=100_000, few=1_000):
    profiles(many, 10)
    profiles(some, 60)
    discriminants(some)
    linear_maps(many)
    scalings(few)
    categorical_maps(some)
    variables(some)
    variance(some)
