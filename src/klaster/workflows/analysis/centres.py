"""Partitions around centres: k-means, classifying by given centres, and Gaussian mixtures."""

import os
from typing import Any

import numpy as np
import pandas as pd

from klaster import progress
from klaster.arrays import Floats
from klaster.errors import KlasterError
from klaster.kernels.partitions.rows import nearest_centres
from klaster.kernels.partitions.sample import summary_rows
from klaster.partitions.kmeans import KMeansResult, kmeans
from klaster.partitions.mixture import mixture
from klaster.tables.inputs import is_frame
from klaster.tables.preparation.fitted import Preparation
from klaster.tables.reading.read import read_table
from klaster.workflows.analysis.findings import KMeansFit, MixtureFit
from klaster.workflows.analysis.memory import RowsInMemory
from klaster.workflows.analysis.partition import Clustering, Partition, Stored
from klaster.workflows.analysis.settings import MOST_CLUSTERS, Settings
from klaster.workflows.model.rules import Centres, Normals

# Past this many rows the starts compete on a sample, and only the winner visits every row.
_START_ROWS = 20_000
# Past this many values, a mixture is too slow to fit for numbers of clusters that nobody asked for.
_QUICK_MIXTURE_CELLS = 20_000


def by_kmeans(rows: RowsInMemory, ks: list[int], settings: Settings) -> Clustering:
    """Run k-means for each k, or from the user's centres."""
    if settings.centres is not None:
        return _from_centres(rows, settings)
    points, weights = rows.points, rows.weights
    sample = None
    if len(points) > _START_ROWS and settings.n_init is None:
        sample = summary_rows(points, weights, _START_ROWS, settings.seed)
    options = settings.given("init", "n_init", "max_iter", "tol", "seed")
    partitions = {}
    for done, k in enumerate(ks):
        progress.report("k-means", done / len(ks))
        with progress.listening(None):
            if sample is None or len(sample[0]) < k:
                partitions[k] = _kmeans_partition(kmeans(points, k, weights=weights, **options))
            else:
                trial = kmeans(sample[0], k, weights=sample[1], **options)
                start = {"init": trial.centres.to_numpy()}
                found = kmeans(points, weights=weights, **(options | start))
                partitions[k] = _kmeans_partition(found, trial)
    return Clustering("kmeans", partitions, settings.fixed_k, recluster="kmeans")


def by_mixture(rows: RowsInMemory, ks: list[int], settings: Settings) -> Clustering:
    """Fit a mixture for each k that allows a sound one."""
    if settings.fixed_k and rows.points.size > _QUICK_MIXTURE_CELLS:
        ks = [settings.fixed_k]
    options = settings.given("covariance", "n_init", "seed")
    partitions = {}
    for done, k in enumerate(ks):
        progress.report("Fitting mixtures", done / len(ks))
        try:
            with progress.listening(None):
                partitions[k] = _mixture_partition(rows, k, options)
        except KlasterError:
            if k == (settings.fixed_k or ks[0]):
                raise
    return Clustering("mixture", partitions, settings.fixed_k, recluster="mixture")


def given_centres(settings: Settings, preparation: Preparation) -> Floats:
    """Return the user's centres, which are in the original units, as prepared points."""
    table = settings.centres
    if isinstance(table, str | os.PathLike):
        table = read_table(table)
    elif not is_frame(table):
        try:
            table = pd.DataFrame(
                table, columns=None if isinstance(table, dict) else preparation.columns
            )
        except ValueError as error:
            raise KlasterError(
                f"Give each centre one value for each of: {', '.join(preparation.columns)}."
            ) from error
    try:
        points = preparation.transform(table)
    except KlasterError as error:
        raise KlasterError(f"The centres cannot be used. {error}") from error
    if not 0 < len(points) <= MOST_CLUSTERS or np.isnan(points).any():
        raise KlasterError(f"Give 1 to {MOST_CLUSTERS} centres, each with a value in every column.")
    if settings.k not in ("auto", len(points)):
        raise KlasterError(f"There are {len(points)} centres, which fix k. Leave --k out.")
    return points


def _from_centres(rows: RowsInMemory, settings: Settings) -> Clustering:
    assert rows.prepared, "a matrix of distances has no coordinates"
    points = given_centres(settings, rows.prepared.preparation)
    k = len(points)
    if not settings.classify_only:
        options = settings.given("max_iter", "tol")
        found = kmeans(rows.points, init=points, weights=rows.weights, **options)
        return Clustering("kmeans", {k: _kmeans_partition(found)}, k, recluster="kmeans")
    groups = nearest_centres(rows.points, points)[0].astype(np.int64)
    is_used = np.bincount(groups, minlength=k) > 0
    clusters = np.where(is_used, np.cumsum(is_used) - 1, -1)
    partition = Partition(Stored(groups), clusters, Centres(points, clusters))
    return Clustering("kmeans", {partition.k: partition}, partition.k)


def _kmeans_partition(found: KMeansResult, trial: KMeansResult | None = None) -> Partition:
    starts, start_rows = (trial, _START_ROWS) if trial else (found, None)
    fit = KMeansFit(starts.n_starts, starts.n_best, start_rows, found.converged, found.history)
    clusters = np.arange(len(found.centres))
    return Partition(
        Stored(found.labels), clusters, Centres(found.centres.to_numpy(), clusters), fit
    )


def _mixture_partition(rows: RowsInMemory, k: int, options: dict[str, Any]) -> Partition:
    found = mixture(rows.points, k, weights=rows.weights, **options)
    if not np.bincount(found.labels, minlength=k).all():
        raise KlasterError(
            f"Of {k} components, one is the likeliest for no row. Ask for fewer clusters."
        )
    normal, clusters = found.gaussians, np.arange(k)
    rule = Normals(normal.shares, normal.means, normal.covariances, clusters)
    fit = MixtureFit(
        found.covariance, found.log_likelihood, found.bic, found.widened, found.candidates
    )
    return Partition(Stored(found.labels), clusters, rule, fit)
