"""Every function, estimator and command on awkward tables: small, large and ten times larger.

``KLASTER_BENCH_MATCH`` keeps only the lines that match a regular expression.
"""

import contextlib
import io
import os
import re
import tempfile
import warnings
from functools import cache, partial
from pathlib import Path

import fast_hdbscan
import fastcluster
import genieclust
import kmedoids
import numpy as np
import pandas as pd
import prince
import statsmodels.formula.api as smf
from scipy import stats
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist
from sklearn import cluster, decomposition, discriminant_analysis, ensemble, metrics, mixture
from statsmodels.stats.anova import anova_lm
from statsmodels.stats.multicomp import pairwise_tukeyhsd

import klaster as kl
from benchmarks.awkward import KINDS, Table
from benchmarks.harness import seconds
from klaster.cli.main import build_app

SMALL_ROWS = 300
STARTS = 10  # klaster's usual number
_BRIEFLY = 0.2


def tree(method, metric="euclidean"):
    def peer(table):
        by_vector = method in ("single", "ward", "centroid") and table.values.shape[1] <= 10
        link = fastcluster.linkage_vector if by_vector else fastcluster.linkage
        return link(table.values, method, metric)

    return lambda t: kl.linkage(t.X, method, metric), peer


def command(name, form, *options):
    def call(table):
        out = table.folder / ("assigned.csv" if name == "assign" else name)
        first = [str(_model(table)[1])] if name == "assign" else []
        arguments = [name, *first, table.file(form), *options, "--out", str(out)]
        printed = io.StringIO()
        with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(printed):
            if build_app()(arguments, standalone_mode=False):
                raise kl.KlasterError(" ".join(printed.getvalue().split()))

    return call, None, lambda table: (table.file(form), name == "assign" and _model(table))


@cache
def _analysis(table):
    return kl.analyze(table.frame)


@cache
def _model(table):
    model, path = _analysis(table).model, table.folder / f"{id(table)}.json"
    model.save(path)
    return model, path


@cache
def _ward(table):
    found = kl.linkage(table.X)
    return found, found.to_scipy()


def _genie(table):
    return genieclust.Genie().fit(table.values)


def _hdbscan(table):
    peer = cluster if table.kind == "wide" else fast_hdbscan  # which is not exact on many columns
    return peer.HDBSCAN(min_cluster_size=15).fit(table.values)


def _fasterpam(table):
    distances = metrics.pairwise_distances(table.values)
    return [kmedoids.fasterpam(distances, 6, random_state=start) for start in range(STARTS)]


def _by_group(table):
    return [table.values[table.labels == group] for group in range(4)]


def _two_way(table):
    return anova_lm(smf.ols("v0 ~ C(group, Sum) * C(shift, Sum)", table.grouped).fit(), typ=3)


def _fitted(peer, table):
    return peer.fit(table.values, table.labels).predict_proba(table.values)


# The large size in rows, klaster's call, the peer's, and any set-up that is not timed.
CALLS = {
    "distances": (1_000, lambda t: kl.distances(t.X), lambda t: pdist(t.values)),
    "distances, gower": (1_000, lambda t: kl.distances(t.frame, "gower"), None),
    "linkage, ward": (5_000, *tree("ward")),
    "linkage, single": (5_000, *tree("single")),
    "linkage, complete": (3_000, *tree("complete")),
    "linkage, average": (3_000, *tree("average")),
    "linkage, centroid": (3_000, *tree("centroid")),
    "linkage, average, manhattan": (1_500, *tree("average", "cityblock")),
    "linkage, genie": (5_000, lambda t: kl.linkage(t.X, "genie"), _genie),
    "hdbscan": (5_000, lambda t: kl.hdbscan(t.X), _hdbscan),
    "divisive": (1_000, lambda t: kl.divisive(t.X), None),
    "Tree.cut": (
        5_000,
        lambda t: _ward(t)[0].cut(6),
        lambda t: hierarchy.fcluster(_ward(t)[1], 6, "maxclust"),
        _ward,
    ),
    "Tree.cophenetic": (
        2_000,
        lambda t: _ward(t)[0].cophenetic(t.X),
        lambda t: hierarchy.cophenet(_ward(t)[1], pdist(t.values)),
        _ward,
    ),
    "Tree.to_newick": (5_000, lambda t: _ward(t)[0].to_newick(), None, _ward),
    "kmeans": (
        15_000,
        lambda t: kl.kmeans(t.X, 6),
        lambda t: cluster.KMeans(6, n_init=10, tol=0).fit(t.values),
    ),
    "KMeans, one start": (
        100_000,
        lambda t: kl.KMeans(12, init=_start(t)).fit(t.X),
        lambda t: cluster.KMeans(12, init=_start(t), tol=0).fit(t.values),
    ),
    "Hierarchical": (
        3_000,
        lambda t: kl.Hierarchical(5).fit(t.X),
        lambda t: cluster.AgglomerativeClustering(5).fit(t.values),
    ),
    "TwoStep": (100_000, lambda t: kl.TwoStep(5).fit(t.X), None),
    "Mixture": (
        2_000,
        lambda t: kl.Mixture(3, covariance="diag").fit(t.X),
        lambda t: mixture.GaussianMixture(
            3, covariance_type="diag", n_init=3, tol=1e-5, max_iter=5000
        ).fit(t.values),
    ),
    "kmedoids": (1_000, lambda t: kl.kmedoids(t.X, 6), _fasterpam),
    "KMedoids": (1_000, lambda t: kl.KMedoids(6).fit(t.X), _fasterpam),
    "latent_classes": (5_000, lambda t: kl.latent_classes(t.kinds, 3), None, lambda t: t.kinds),
    "LatentClass": (5_000, lambda t: kl.LatentClass(3).fit(t.kinds), None, lambda t: t.kinds),
    "prepare": (100_000, lambda t: kl.prepare(t.frame), None),
    "read_table": (
        50_000,
        lambda t: kl.read_table(t.file()),
        lambda t: pd.read_csv(t.file()),
        Table.file,
    ),
    "write_table": (
        20_000,
        lambda t: kl.write_table(t.frame, t.folder / "out.csv"),
        lambda t: t.frame.to_csv(t.folder / "out.csv"),
    ),
    "quality": (
        3_000,
        lambda t: kl.quality(t.X, t.labels),
        lambda t: metrics.silhouette_score(t.values, t.labels),
    ),
    "significance": (5_000, lambda t: kl.significance(t.X), None),
    "assess": (30_000, lambda t: kl.assess(t.X), None),
    "stability": (30_000, lambda t: kl.stability(t.X, t.labels), None),
    "differences": (
        100_000,
        lambda t: kl.differences(t.X, t.labels),
        lambda t: stats.f_oneway(*_by_group(t)),
    ),
    "agreement": (
        100_000,
        lambda t: kl.agreement(t.labels, t.labels[::-1]),
        lambda t: metrics.adjusted_rand_score(t.labels, t.labels[::-1]),
    ),
    "profile": (
        100_000,
        lambda t: kl.profile(t.frame, t.labels),
        lambda t: t.frame.groupby(t.labels).describe(),
    ),
    "anova": (100_000, lambda t: kl.anova(t.grouped, "v0", ["group", "shift"]), _two_way),
    "welch_anova": (100_000, lambda t: kl.welch_anova(t.grouped, "v0", "group"), None),
    "tukey": (
        100_000,
        lambda t: kl.tukey(t.grouped, "v0", "group"),
        lambda t: pairwise_tukeyhsd(t.grouped.v0, t.labels),
    ),
    "Discriminant": (
        100_000,
        lambda t: kl.Discriminant().fit(t.X, t.labels).predict_proba(t.X),
        lambda t: _fitted(discriminant_analysis.LinearDiscriminantAnalysis(), t),
    ),
    "project, pca": (
        100_000,
        lambda t: kl.project(t.X),
        lambda t: decomposition.PCA(2).fit_transform(t.values),
    ),
    "project, mds": (500, lambda t: kl.project(t.X, "mds", metric="manhattan"), None),
    "project, sammon": (200, lambda t: kl.project(t.X, "sammon"), None),
    "project, tsne": (300, lambda t: kl.project(t.X, "tsne"), None),
    "project, mca": (
        20_000,
        lambda t: kl.project(t.kinds, "mca"),
        lambda t: prince.MCA().fit(t.kinds).row_coordinates(t.kinds),
        lambda t: t.kinds,
    ),
    "factors": (
        30_000,
        lambda t: kl.factors(t.X),
        lambda t: decomposition.FactorAnalysis(3, rotation="varimax").fit_transform(t.values),
    ),
    "cluster_variables": (
        100_000,
        lambda t: kl.cluster_variables(t.X),
        lambda t: hierarchy.linkage(t.values.T, "average", "correlation"),
    ),
    "variable_groups": (100_000, lambda t: kl.variable_groups(t.X), None),
    "outliers": (
        100_000,
        lambda t: kl.outliers(t.X),
        lambda t: ensemble.IsolationForest().fit(t.values).score_samples(t.values),
    ),
    "Model.assign": (5_000, lambda t: _model(t)[0].assign(t.frame), None, _model),
    "Analysis.banner": (5_000, lambda t: _analysis(t).banner, None, _analysis),
    "Analysis.typing_tool": (2_000, lambda t: _analysis(t).typing_tool(4), None, _analysis),
    **{
        f"Analysis.save, {form}": (
            2_000,
            lambda t, form=form: _analysis(t).save(t.folder / f"report.{form}"),
            None,
            _analysis,
        )
        for form in ("docx", "pptx")
    },
    "klaster analyze": (10_000, *command("analyze", "frame")),
    "klaster analyze --method kmeans": (20_000, *command("analyze", "frame", "--method", "kmeans")),
    **{
        f"klaster analyze --method {method}": (
            2_000,
            *command("analyze", "frame", "--method", method),
        )
        for method in ("genie", "hdbscan", "kmedoids", "latent_class")
    },
    "klaster analyze --weights": (2_000, *command("analyze", "weighted", "--weights", "weight")),
    "klaster assign": (5_000, *command("assign", "frame")),
    "klaster compare": (1_000, *command("compare", "frame")),
    "klaster discriminant": (
        20_000,
        *command("discriminant", "grouped", "--groups", "group", "--exclude", "shift"),
    ),
    "klaster anova": (
        20_000,
        *command("anova", "grouped", "--response", "v0", "--factors", "group,shift"),
    ),
    "klaster map": (20_000, *command("map", "frame")),
    "klaster variables": (20_000, *command("variables", "frame")),
    "klaster outliers": (20_000, *command("outliers", "frame")),
}


def _start(table):
    distinct = pd.DataFrame(table.values[:: len(table.values) // 100]).drop_duplicates()
    return distinct.to_numpy(np.float64)[:: len(distinct) // 12][:12]


def run():
    warnings.simplefilter("ignore")  # the peers'
    wanted = re.compile(os.environ.get("KLASTER_BENCH_MATCH", ""))
    print(f"{'':<44}{'small':>8} {'ratio':>6} {'large':>9} {'ratio':>6} {'10 times':>9}  growth")
    for kind in KINDS:
        with tempfile.TemporaryDirectory() as folder:
            table = cache(partial(Table, kind, folder=Path(folder)))
            for name, (n_rows, *calls) in CALLS.items():
                if wanted.search(work := f"{name}: {kind}"):
                    tables = table(min(SMALL_ROWS, n_rows)), table(n_rows), table(10 * n_rows)
                    try:
                        print(f"{work:<44}{_measure(tables, *calls)}", flush=True)
                    except kl.KlasterError as error:  # such as HDBSCAN's, where nothing is dense
                        print(f"{work:<44}refused: {error}", flush=True)
        for made in (_analysis, _model, _ward):
            made.cache_clear()


def _measure(tables, ours, peer, set_up=lambda table: table.grouped):
    """Word the three times, the ratios to the peer at the first two sizes, and the growth."""
    for table in tables:
        set_up(table)
    ours(tables[0])  # compiles
    times = [seconds(partial(ours, table), _BRIEFLY) for table in tables]
    ratios = [
        f"{seconds(partial(peer, table), _BRIEFLY) / time:6.1f}" if peer else " " * 6
        for table, time in zip(tables[:2], times, strict=False)
    ]
    small, large, larger = times
    return f"{small:8.4f} {ratios[0]} {large:9.4f} {ratios[1]} {larger:9.4f} {larger / large:7.1f}"
