"""The partitions that the search weighs within one view, and the judge's choice among them."""

from dataclasses import dataclass
from enum import StrEnum
from itertools import product

import numpy as np
from scipy.special import chdtri

from klaster.arrays import Floats, Ints
from klaster.errors import KlasterError
from klaster.evidence.agreement import adjusted_rand, cross_counts
from klaster.evidence.groups import thresholds
from klaster.evidence.groups.cloud import Cloud
from klaster.evidence.groups.joining import Groups, Judge
from klaster.evidence.quality.pairs import pair_statistics
from klaster.kernels.order import sort_rows
from klaster.metrics.space import as_space
from klaster.partitions.kmeans import kmeans_by_k
from klaster.partitions.mixture import MixtureResult, mixture
from klaster.trees.linkage import unchecked_linkage

_MOST_PIECES = 150
_COARSE_CUTS = (2, 3, 4, 6, 9)
_GENIE_CUTS = (3, 6)
_MORE_COMPONENTS = 10
_MIXTURE_WORK = 250_000  # rows x axes x components
_FEW_CELLS = 3_000
_SEGMENTS = range(2, 11)
_SILHOUETTE_ROWS = 2_000


class Reason(StrEnum):
    """What the clusters rest on."""

    GAPS = "gaps"  # each cluster is a separate group
    DIPS = "dips"  # BIC prefers finer clusters than the groups, and the rows thin out between them
    OVERLAP = "overlap"  # no gap, but a mixture fits far better than one skewed cloud
    CLASSES = "classes"  # BIC finds latent classes in the categories
    SEGMENTS = "segments"  # no groups: the k-means partition with the best silhouette


@dataclass(frozen=True, eq=False)
class Candidate:
    """Clusters of a cloud's rows, the method that proposed them, and the groups that they form."""

    method: str
    labels: Ints
    groups: Groups
    reason: Reason = Reason.GAPS


def is_clearly_better(groups: Groups, than: Groups) -> bool:
    """Say whether there are more groups, or as many with clearly more evidence."""
    return (groups.count, groups.evidence) > (than.count, thresholds.CLEARLY * than.evidence)


def separate_groups(judge: Judge) -> Candidate:
    """Return the most groups that cuts of trees or small dense pieces can be joined into."""
    cloud = judge.cloud
    tree = unchecked_linkage(cloud.points, "ward", cloud.weights)
    n_pieces = min(len(cloud) // thresholds.PIECE_ROWS, _MOST_PIECES)
    pieces = [cloud.peaks(), tree.cut(max(n_pieces, 1))]
    if cloud.points.shape[1] <= thresholds.MOST_TRACED_AXES:
        # Genie follows threads whose pieces would be too small to show the gaps between them.
        genie = unchecked_linkage(cloud.points, "genie", cloud.weights)
        pieces += [genie.cut(k) for k in _GENIE_CUTS if k <= n_pieces]
    dense = max(map(judge.groups, pieces), key=lambda groups: (groups.count, groups.evidence))
    best, ks = dense, [k for k in _COARSE_CUTS if k <= len(cloud)]
    coarse = [tree.cut(k) for k in ks]
    if cloud.columns.shape[1] > thresholds.MOST_AXES:
        # The centres of k groups span k - 1 axes. The others hold noise, which misleads a tree.
        leading = [np.ascontiguousarray(cloud.points[:, : k - 1]) for k in ks]
        coarse += [
            kmeans_by_k(points, [k], weights=cloud.weights)[0][0]
            for k, points in zip(ks, leading, strict=True)
        ]
    for labels in coarse:
        groups = judge.groups(labels)
        if groups.count > dense.count > 1:
            # A coarse cut may mix parts of two shapes, and owe its gaps to that.
            groups = judge.groups(groups.labels * dense.count + dense.labels)
        best = max(best, groups, key=lambda groups: (groups.count, groups.evidence))
    return Candidate("density", best.labels, best)


def with_mixtures(judge: Judge, found: Candidate) -> Candidate:
    """Let mixtures redraw the groups' borders, or find clusters within the groups."""
    cloud = judge.cloud
    fits = _mixtures(cloud, found.groups.count)
    if not fits:
        return found
    found = _redrawn(judge, found, fits[0])

    # Of the fits that improve on the first, the best comes first.
    finer_fits = sorted((fit for fit in fits if fit.bic < fits[0].bic), key=lambda fit: fit.bic)
    for fit in finer_fits:
        finer = _divided(judge, found.labels, fit)
        if finer.max() > found.labels.max():
            groups = judge.groups(finer)
            if groups.count == finer.max() + 1:
                return Candidate("mixture", finer, groups)
            return Candidate("mixture", finer, max(groups, found.groups, key=_count), Reason.DIPS)
        if found.groups.count == 1 and _are_distinct(cloud, fit):
            labels = np.unique(_posterior(fit, cloud).argmax(axis=1), return_inverse=True)[1]
            return Candidate("mixture", labels, found.groups, Reason.OVERLAP)
    return found


def _redrawn(judge: Judge, found: Candidate, fit: MixtureResult) -> Candidate:
    """Return the same groups with the borders of k-means or of a mixture, where those hold."""
    cloud, k = judge.cloud, found.groups.count
    if k == 1:
        return found
    proposals = {
        "kmeans": kmeans_by_k(cloud.points, [k], 3, weights=cloud.weights)[0][0],
        "mixture": _posterior(fit, cloud).argmax(axis=1),
    }
    if agreement_of(proposals["mixture"], found.labels) >= thresholds.SAME:
        del proposals["kmeans"]  # two methods already agree on the borders
    holding = {
        method: dips
        for method, labels in proposals.items()
        if agreement_of(labels, found.labels) >= thresholds.ALIKE
        and (dips := judge.groups(labels, dips_suffice=True)).count == k
    }
    if not holding:
        return found
    method = max(holding, key=lambda method: holding[method].evidence)
    labels = holding[method].labels
    groups = judge.groups(labels)
    is_traced = cloud.points.shape[1] <= thresholds.MOST_TRACED_AXES
    is_same = agreement_of(labels, found.labels) >= thresholds.SAME
    is_firm = found.groups.evidence >= thresholds.FIRM_EVIDENCE
    if (is_traced or is_same or is_firm) and is_clearly_better(found.groups, groups):
        return found
    return Candidate(method, labels, groups, Reason.GAPS if groups.count == k else Reason.DIPS)


def _count(groups: Groups) -> int:
    return groups.count


def _divided(judge: Judge, groups: Ints, fit: MixtureResult) -> Ints:
    """Divide each group whose components beat one cloud and, by two in three, show dips.

    Where they do not, the mixture is only tiling a shape that is not normal.
    """
    cloud, n_groups, finer = judge.cloud, int(groups.max()) + 1, groups.copy()
    chances = _posterior(fit, cloud)
    labels = chances.argmax(axis=1)
    owners = cross_counts(labels, groups, (fit.k, n_groups), cloud.weights).argmax(axis=1)
    for group in np.flatnonzero(np.bincount(owners) > 1):
        parts, is_own = np.flatnonzero(owners == group), groups == group
        inner = np.where(is_own, chances[:, parts].argmax(axis=1), -1)
        dips = judge.groups(inner, dips_suffice=True)
        if (
            dips.count > max(1, len(parts) - 1 - (len(parts) - 1) // 3)
            and _gain_over_one_cloud(cloud, np.flatnonzero(is_own), fit, parts)
            > thresholds.STRONG_BIC
        ):
            finer[is_own] = finer.max() + 1 + dips.labels[is_own]
    finer = np.unique(finer, return_inverse=True)[1]
    is_whole_mixture = finer.max() + 1 == fit.k == len(np.unique(labels))
    return labels if is_whole_mixture and agreement_of(finer, labels) >= thresholds.ALIKE else finer


def _are_distinct(cloud: Cloud, fit: MixtureResult) -> bool:
    """Say whether overlapping components lie in places of their own, and far outdo one cloud.

    A core and its long tail are two components, but in one place: no straight border parts them.
    """
    values, chances, means = _axes(cloud), _posterior(fit, cloud), fit.gaussians.means
    is_small = fit.k <= thresholds.MOST_OVERLAPPING and values.shape[1] <= thresholds.MOST_NORMAL
    if not is_small or cloud.weights.sum() < thresholds.ROWS_A_PARAMETER * fit.n_parameters:
        return False
    labels = chances.argmax(axis=1)
    residuals = values - means[labels]
    directions = np.linalg.pinv(residuals.T @ residuals, hermitian=True) @ means.T
    nearest = (values @ directions - (means.T * directions).sum(axis=0) / 2).argmax(axis=1)
    sizes = np.bincount(labels, minlength=fit.k)
    placed = np.bincount(labels, nearest == labels, fit.k) / np.maximum(sizes, 1)
    least_gain = thresholds.STRONG_BIC + thresholds.LEAST_GAIN * cloud.weights.sum()
    return bool(
        min(chances.max(axis=1).mean(), placed.mean()) >= thresholds.SURE
        and _gain_over_one_cloud(cloud, np.arange(len(cloud)), fit, np.arange(fit.k)) > least_gain
    )


def segments(matrix: Floats, weights: Floats, seed: int) -> tuple[Ints, dict[int, Ints]]:
    """Return the k-means partition with the best silhouette, and all that were tried, by k."""
    most = max(min(int(sort_rows(matrix)[1].sum()), len(matrix) // 2), 2)
    ks = [k for k in _SEGMENTS if k <= most]
    found = kmeans_by_k(matrix, ks, seed=seed, weights=weights)[0]
    partitions = [np.unique(labels, return_inverse=True)[1] for labels in found]
    some = slice(_SILHOUETTE_ROWS)
    space, widths = as_space(matrix[some]).for_many_passes(), []
    for labels in partitions:
        names, codes = np.unique(labels[some], return_inverse=True)
        widths.append(pair_statistics(space, codes, len(names), weights[some]).silhouette)
    best = partitions[np.nan_to_num(widths).round(9).argmax()]
    return best, dict(zip(ks, partitions, strict=True))


def agreement_of(first: Ints, second: Ints) -> float:
    """Return the adjusted Rand index of two partitions of the same rows."""
    shape = int(first.max()) + 1, int(second.max()) + 1
    return adjusted_rand(cross_counts(first, second, shape, np.ones(len(first))), len(first))


def _axes(cloud: Cloud) -> Floats:
    return cloud.columns if cloud.columns.shape[1] <= thresholds.MOST_AXES else cloud.points


def _posterior(fitted: MixtureResult, cloud: Cloud) -> Floats:
    return fitted.gaussians.posterior(_axes(cloud))


def _mixtures(cloud: Cloud, least_k: int) -> list[MixtureResult]:
    """Fit one more component at a time, until two in a row have not improved BIC."""
    values, fits = _axes(cloud), []
    size = max(_MIXTURE_WORK // (values.shape[1] * (least_k + _MORE_COMPONENTS)), 50 * least_k)
    n_starts = 6 if values.size <= _FEW_CELLS else 2
    for k in range(least_k, least_k + _MORE_COMPONENTS):
        try:
            fits.append(
                mixture(
                    values[:size],
                    k,
                    n_init=n_starts,
                    max_iter=100,
                    tol=2e-4,
                    weights=cloud.weights[:size],
                )
            )
        except KlasterError:  # too few rows for any covariance
            break
        if len(fits) > 2 + np.argmin([fit.bic for fit in fits]):
            break
    return fits


def _gain_over_one_cloud(cloud: Cloud, rows: Ints, fit: MixtureResult, parts: Ints) -> float:
    """Return how much better, in BIC, some components fit the `rows` than one cloud does.

    That cloud may be skewed, long-tailed or flat: each column is made as normal as a sinh-arcsinh
    curve can make it (Jones and Pewsey 2009). Hollow components gain nothing.
    """
    values, weights = _axes(cloud)[rows], cloud.weights[rows]
    n_cases, n_axes, shares = weights.sum(), values.shape[1], weights / weights.sum()
    own = fit.gaussians.take(parts)
    squares = own.squared_distances(values).reshape(len(parts), -1).min(axis=0)
    in_core = squares <= chdtri(n_axes, 1 - thresholds.CORE_SHARE)
    if shares @ in_core < thresholds.LEAST_IN_CORE:
        return -np.inf
    mixed = shares @ own.evaluate(values)[1] - np.log(own.shares.sum())
    n_mixed = fit.n_parameters * len(parts) / fit.k

    scale = np.sqrt(shares @ (values - shares @ values) ** 2) + 1e-12
    scores = (values - shares @ values) / scale
    best, normal, slopes = np.full(n_axes, -np.inf), scores.copy(), np.zeros(n_axes)
    for width, centre in product((0.3, 1, 3), (-1.5, -0.75, 0, 0.75, 1.5)):
        angles = np.arcsinh((scores - centre) / width)
        base = -shares @ np.log(np.hypot(width, scores - centre))
        for power in (0.1, 0.5, 1, 1.5):
            curved = np.sinh(power * angles)
            slope = base + np.log(power) + shares @ np.log1p(curved**2) / 2
            score = slope - np.log(shares @ (curved - shares @ curved) ** 2 + 1e-24) / 2
            wins = score > best
            best[wins], slopes[wins], normal[:, wins] = score[wins], slope[wins], curved[:, wins]
    covariance = np.atleast_2d(np.cov(normal.T, aweights=shares, ddof=0))
    variances = np.linalg.eigvalsh(covariance).clip(1e-9)
    single = (slopes - np.log(scale)).sum() - (np.log(2 * np.pi * variances).sum() + n_axes) / 2
    n_single = 3 * n_axes + n_axes * (n_axes + 1) / 2
    return float(2 * n_cases * (mixed - single) - (n_mixed - n_single) * np.log(n_cases))
