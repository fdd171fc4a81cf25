"""Make a model from clustered rows, from a matrix of distances, or from a discriminant rule."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from klaster.arrays import Floats, Ints
from klaster.kernels.cross_products import CrossProducts
from klaster.kernels.order import take_rows, value_order
from klaster.kernels.threads import run_tasks
from klaster.model.clusters import Cluster, Name
from klaster.model.drift import Baseline, sample_of
from klaster.model.model import Model
from klaster.model.rules import LatentClasses, Normals, Rule
from klaster.partitions.fitted_metric import FittedMetric
from klaster.partitions.prototypes import fit_prototypes
from klaster.rows.intake import Intake
from klaster.tables.preparation.coordinates import whitening
from klaster.tables.preparation.fitted import Preparation
from klaster.tables.preparation.fitting import OrderedRows
from klaster.tables.preparation.prepared import Prepared

_FEW_ROWS = 10  # fewer have no quartiles to speak of
# The chance that a row from a group's own normal distribution lies beyond its reach.
_UNUSUAL_CHANCE = 1e-4
_ROUNDING = 1e-9


def build_model(
    prepared: Prepared,
    labels: Ints,
    method: str,
    *,
    names: Mapping[int, str] | None = None,
    rule: Rule | None = None,
) -> Model:
    """Make the model of a partition.

    Parameters
    ----------
    prepared
        The rows that were clustered.
    labels
        Each kept row's cluster, from 1, and -1 for none.
    method
        The method's name.
    names
        Names for some clusters, by number.
    rule
        The method's own rule, which gives the same labels. Without one, prototypes are fitted.
    """
    metric = FittedMetric.of(prepared.preparation)
    matrix, labels = prepared.matrix, labels.astype(np.int64)
    rule = rule or fit_prototypes(matrix, labels, metric)
    k = int(max(labels.max(), rule.labels.max()))
    weights = np.ones(len(labels)) if prepared.weights is None else prepared.weights
    rows = OrderedRows(matrix, weights, prepared.order)
    groups = np.maximum(labels - 1, -1)
    sizes = np.bincount(groups[rows.order] + 1, weights[rows.order], k + 1)[1:].astype(float)

    sample = take_rows(matrix, rows.order), groups[rows.order]
    means = metric.centres(*sample, k, weights[rows.order])
    if len(picked := rows.picked()) < len(matrix):
        sample = matrix[picked], groups[picked]
    model = summarised_model(prepared.preparation, rule, method, sizes, means, sample, names)
    return with_baseline(model, prepared.values, weights, rows.order)


def with_choice_of_rows(model: Model, intake: Intake) -> Model:
    """Let a model skip totals if its own table had some, and by default place incomplete rows.

    If the analysis left such rows out, so does its model: the two must agree on the same file. A
    discriminant rule decides on complete rows only, as its report does.
    """
    drops = model.is_numbered and model.preparation and model.preparation.missing == "drop"
    return replace(
        model,
        skips_totals="total" in intake.left_out,
        fills_from_centres=bool(drops) and intake.missing == "auto" and not intake.n_half_complete,
    )


def with_baseline(
    model: Model, values: Floats, weights: Floats, order: Ints | None = None
) -> Model:
    """Add what the model's own rows are like, given their `values` and their case `weights`.

    Many rows are sampled; in the `order` of their values, so that the file's own does not count.
    """
    order = value_order(values, weights) if order is None else order
    picked = order[sample_of(len(order))]
    is_unusual = model.assign_values(values[picked])["unusual"].to_numpy()
    return replace(model, baseline=Baseline.of(values[picked], weights[picked], is_unusual))


def summarised_model(
    preparation: Preparation,
    rule: Rule,
    method: str,
    sizes: Floats,
    means: Floats,
    sample: tuple[Floats, Ints],
    names: Mapping[int, str] | None = None,
) -> Model:
    """Make a model from the clusters' sizes and means, and some rows with their clusters from 0."""
    centres = means.copy()
    if hasattr(rule, "centres"):  # given centres need not be the means
        centres = rule.centres(centres)
    if not isinstance(rule, LatentClasses):
        for label in np.intersect1d(np.flatnonzero(sizes == 0) + 1, rule.labels):
            centres[label - 1] = rule.points[rule.labels == label][0]
    reaches = _reaches(FittedMetric.of(preparation), *sample, centres)
    return Model(method, True, _clusters(names, sizes, centres, reaches), preparation, rule)


def distances_model(
    sizes: Sequence[float], method: str, *, names: Mapping[int, str] | None = None
) -> Model:
    """Make the model of clusters of a bare distance matrix, which cannot assign rows."""
    clusters = _clusters(names, sizes, np.zeros((len(sizes), 0)), np.zeros(len(sizes)))
    return Model(method, True, clusters, None, None)


def discriminant_model(
    preparation: Preparation,
    groups: Sequence[object],
    priors: Floats,
    means: Floats,
    covariances: Floats,
    *,
    costs: Floats | None = None,
) -> Model:
    """Make the model of a discriminant rule. Its distances are Mahalanobis's within the groups.

    Parameters
    ----------
    preparation
        The steps to the rule's columns, such as ``Preparation.unscaled(names)``.
    groups, priors, means
        Each group's name, prior probability and mean.
    covariances
        The pooled matrix of a linear rule, or a matrix for each group of a quadratic one.
    costs
        The cost of putting a row of one group (down) in another (across).
    """
    from scipy.special import chdtri

    shares = np.asarray(priors, np.float64) / np.sum(priors)
    covariances = np.reshape(covariances, (-1, *np.shape(covariances)[-2:]))
    pooled = np.tensordot(shares, covariances, 1) if len(covariances) > 1 else covariances[0]
    matrix, origin = whitening(CrossProducts(pooled)), shares @ means
    axes = [f"whitened_{axis + 1}" for axis in range(matrix.shape[1])]
    centres, covariances = (means - origin) @ matrix, matrix.T @ covariances @ matrix
    costs = None if costs is None else np.asarray(costs, np.float64)
    rule = Normals(shares, centres, covariances, np.arange(1, len(shares) + 1), costs)
    # A group's squared distances are about a multiple of chi-squared (Satterthwaite).
    totals, squares = np.trace(covariances, axis1=1, axis2=2), (covariances**2).sum(axis=(1, 2))
    reaches = np.sqrt(squares / totals * chdtri(totals**2 / squares, _UNUSUAL_CHANCE))
    names = {number: _plain(group) for number, group in enumerate(groups, start=1)}
    whitened = preparation.reduced(axes, matrix, -origin @ matrix)
    clusters = _clusters(names, shares, centres, np.broadcast_to(reaches, len(shares)))
    return Model("discriminant", False, clusters, whitened, rule)


def _clusters(
    names: Mapping[int, Name] | None,
    sizes: Iterable[float],
    centres: Floats,
    reaches: Iterable[float],
) -> tuple[Cluster, ...]:
    return tuple(
        Cluster((names or {}).get(number), float(size), centre, float(reach))
        for number, (size, centre, reach) in enumerate(zip(sizes, centres, reaches, strict=True), 1)
    )


def _plain(group: object) -> Name:
    name = group.item() if isinstance(group, np.generic) else group
    return name if isinstance(name, Name) else str(group)


def _reaches(metric: FittedMetric, rows: Floats, groups: Ints, centres: Floats) -> list[float]:
    """Return how far from each centre a row is still usual.

    A cluster of few rows, or one whose rows are nearly all the same, has no spread to go by, and
    borrows from the distances of all clusters. Any other does not: a loose one would lend too much.
    """

    def from_centre(cluster: int) -> Floats:
        members, centre = np.flatnonzero(groups == cluster), centres[cluster : cluster + 1]
        blocks = np.array_split(members, len(members) // metric.block_rows(1) + 1)
        found = np.concatenate([metric.between(rows[block], centre) for block in blocks])
        return np.asarray(found[found < np.inf])

    distances = run_tasks(from_centre, range(len(centres)))
    pooled, reaches = _fence(np.concatenate(distances)), []
    for own in distances:
        if len(own) < _FEW_ROWS:
            reaches.append(max(_fence(own), pooled))
        elif np.ptp(np.quantile(own, [0.25, 0.75])) <= _ROUNDING * pooled:
            reaches.append(max(_fence(own), pooled / 2))
        else:  # a mean is nearer to its own rows than to new ones, by this factor
            reaches.append(_fence(own) * np.sqrt((len(own) + 1) / (len(own) - 1)))
    return [reach * (1 + _ROUNDING) for reach in reaches]


def _fence(distances: Floats) -> float:
    """Return Tukey's outer fence, or the 99th percentile where heavy tails reach farther."""
    if not len(distances):
        return 0.0
    lower, upper = np.quantile(distances, [0.25, 0.75])
    return float(max(upper + 3 * (upper - lower), np.quantile(distances, 0.99, method="lower")))
