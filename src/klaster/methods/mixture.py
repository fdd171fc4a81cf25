"""Gaussian mixtures, fitted by EM, with the covariance form of least BIC (Fraley, Raftery 2002)."""

from functools import partial

import numpy as np

from klaster.arrays import Floats, Ints
from klaster.errors import KlasterError
from klaster.methods.partition import Clustering, Fit, Partition, Stored
from klaster.methods.registry import MethodOptions
from klaster.methods.running import fit_each_k
from klaster.metrics.space import Space
from klaster.model.rules import Normals
from klaster.partitions.mixture import mixture
from klaster.rows.in_memory import RowsInMemory

# Past this many values, a mixture is too slow to fit for numbers of clusters that nobody asked for.
_QUICK_CELLS = 20_000
# A resample needs only its labels, which settle long before the likelihood does.
_RESAMPLE_TOLERANCE = 1e-4


def cluster(rows: RowsInMemory, ks: list[int], settings: MethodOptions) -> Clustering:
    """Fit a mixture for each k that allows a sound one."""
    if settings.fixed_k and rows.points.size > _QUICK_CELLS:
        ks = [settings.fixed_k]

    def if_sound(k: int) -> Partition | None:
        try:
            return _partition(rows, k, settings)
        except KlasterError:
            if k == (settings.fixed_k or ks[0]):
                raise
            return None

    partitions = fit_each_k(if_sound, ks, "Fitting mixtures")
    forms = {k: each.fit.covariance or "auto" for k, each in partitions.items() if each.fit}
    recluster = partial(_recluster, forms, settings.seed)
    return Clustering(settings.entry, partitions, settings.fixed_k, recluster)


def describe(settings: MethodOptions, fit: Fit, tree: None, usual: str) -> str:
    """Word the mixture and its form."""
    form = "diagonal" if fit.covariance == "diag" else fit.covariance
    return (
        "Clusters were the components of a Gaussian mixture, fitted by the EM algorithm, with "
        f"{form} covariance matrices."
    )


def _partition(rows: RowsInMemory, k: int, settings: MethodOptions) -> Partition:
    options = settings.given("covariance", "n_init", "max_iter", "tol", "seed")
    found = mixture(rows.points, k, **rows.cases.keywords, **options)
    normal, clusters = found.gaussians, np.arange(k)
    rule = Normals(normal.shares, normal.means, normal.covariances, clusters)
    fit = Fit(
        converged=found.converged,
        candidates=found.candidates,
        covariance=found.covariance,
        log_likelihood=found.log_likelihood,
        bic=found.bic,
        widened=found.widened,
    )
    return Partition(Stored(found.labels), clusters, rule, fit)


def _recluster(
    forms: dict[int, str], seed: int, space: Space, weights: Floats, ks: list[int]
) -> dict[int, Ints]:
    """Fit each k again, in the form that all the rows chose.

    A resample of fewer rows than columns cannot estimate a tied matrix, so it keeps to variances.
    """
    assert space.coordinates is not None
    fit = partial(mixture, space.coordinates, tol=_RESAMPLE_TOLERANCE, weights=weights, seed=seed)
    found, is_wide = {}, space.n_rows < space.coordinates.shape[1]
    for k in ks:
        form = forms.get(k, "auto")
        try:
            found[k] = fit(k, "diag" if is_wide and form == "tied" else form).labels
        except KlasterError:  # the rows are too few for that form, so no cluster came back
            found[k] = np.full(space.n_rows, -1)
    return found
