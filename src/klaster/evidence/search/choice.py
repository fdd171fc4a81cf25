"""Choose the preparation, the method and the number of clusters."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from klaster.arrays import Floats, Ints
from klaster.errors import KlasterError
from klaster.evidence.agreement import commonest_labels
from klaster.evidence.groups import thresholds
from klaster.evidence.groups.cloud import make_cloud, nearest_rows, sampled_cases
from klaster.evidence.groups.joining import Groups, Judge
from klaster.evidence.groups.steps import category_scores
from klaster.evidence.search import candidates, views
from klaster.evidence.search.candidates import Candidate, Reason
from klaster.evidence.search.views import View
from klaster.kernels.order import sort_rows
from klaster.kernels.threads import single_threaded_blas
from klaster.partitions.kmeans import kmeans_by_k
from klaster.partitions.latent_classes import LatentClassResult, latent_classes
from klaster.tables.preparation.variables import Variable
from klaster.tables.weights import CaseWeights
from klaster.trees.linkage import unchecked_linkage

_CLASS_STARTS = 6


@dataclass(frozen=True, eq=False)
class Choice:
    """The default answer for a table.

    Attributes
    ----------
    view
        The preparation: its variables, their scale, the limits of tame cells and the idle columns.
    method
        ward, kmeans, mixture, density or latent_class.
    reason
        What the clusters rest on.
    rows, weights, labels
        The sampled cases: their rows in the table, their sampling weights and their clusters.
    groups
        The separate groups of those cases, and the borders between them.
    sample
        Those cases' values of all the variables.
    classes
        The fitted latent classes, if they are the method. A cluster may unite several.
    segments
        The sample's k-means partitions by k, if the clusters were chosen among them.
    """

    view: View
    method: str
    reason: Reason
    rows: Ints
    weights: Floats
    labels: Ints
    groups: Groups
    sample: Floats = field(repr=False)
    classes: LatentClassResult | None = field(default=None, repr=False)
    segments: dict[int, Ints] = field(default_factory=dict, repr=False)

    @property
    def k(self) -> int:
        """The number of clusters."""
        return int(self.labels.max()) + 1

    @property
    def is_separated(self) -> bool:
        """Whether gaps lie between groups."""
        return self.groups.count > 1

    def assign(self, values: Floats, labels: Ints | None = None) -> Ints:
        """Return the cluster of any rows, in the search's partition or in the sample's `labels`.

        It is the nearest centre's where that rule gives the sample its own labels, and otherwise
        the nearest sampled row's.
        """
        labels = self.labels if labels is None else labels
        sample = self.view.apply(self.sample)
        middle = sample.mean(axis=0)
        matrix, sample = self.view.apply(values) - middle, sample - middle
        with single_threaded_blas():
            centres = _centres(sample, labels, self.weights)[0]
            if np.array_equal(nearest_rows(sample, centres, 1)[:, 0], labels):
                return nearest_rows(matrix, centres, 1)[:, 0]
            return labels[nearest_rows(matrix, sample, 1)[:, 0]]

    def partition(self, k: int) -> Ints:
        """Return the sample's labels for another number of clusters.

        Ward and k-means give their own. Other methods' clusters are divided, or merged within
        their groups first, by Ward's rule.
        """
        if k == self.k:
            return self.labels
        if k in self.segments:
            return self.segments[k]
        matrix = self.view.apply(self.sample)
        if self.method == "kmeans":
            labels = kmeans_by_k(matrix, [k], weights=self.weights)[0][0]
            return np.unique(labels, return_inverse=True)[1]
        if self.method == "ward":
            return unchecked_linkage(matrix, "ward", self.weights).cut(k)
        # A further column sets the parts so far apart that Ward's method joins them last.
        far = np.linalg.norm(np.ptp(matrix, axis=0)) * np.sqrt(len(matrix) / self.weights.min())
        if k > self.k:
            return unchecked_linkage(np.c_[matrix, far * self.labels], "ward", self.weights).cut(k)
        centres, sizes = _centres(matrix, self.labels, self.weights)
        if k >= self.groups.count:
            owners = commonest_labels(self.groups.labels, self.labels, self.k)
            centres = np.c_[centres, far * owners]
        return unchecked_linkage(centres, "ward", sizes).cut(k)[self.labels]


def _centres(matrix: Floats, labels: Ints, weights: Floats) -> tuple[Floats, Floats]:
    members = (labels == np.arange(labels.max() + 1)[:, None]) * weights
    return members @ matrix / members.sum(axis=1)[:, None], members.sum(axis=1)


def choose_clusters(
    values: Floats,
    variables: tuple[Variable, ...],
    cases: CaseWeights,
    seed: int = 0,
    *,
    keeps_columns: bool = False,
    keeps_scale: bool = False,
) -> Choice:
    """Find the groups in a table, or else its tightest segments.

    Parameters
    ----------
    values
        Rows x variables in their own units, with categories as codes and NaN where missing.
    variables
        What each column is. Categories are clustered on only if the measures hold nothing.
    cases
        The rows' sampling weights and frequencies.
    seed
        Fixes the sample and the starts.
    keeps_columns
        Leave out no variable, as when the user has named them.
    keeps_scale
        Take the values, which are then complete measures, as they are.
    """
    with single_threaded_blas():
        is_category = np.array([variable.kind == "category" for variable in variables])
        order = views.column_order(values, cases.weights)
        # Categories come last, so that those which end up only describing have no say in the draw.
        order = order[is_category[order].argsort(kind="stable")]
        rows, weights = sampled_cases(values, cases, seed, order)
        sample = values[rows]
        varies = np.fmax.reduce(sample) > np.fmin.reduce(sample)
        measures, categories = (
            order[(varies & flags)[order]] for flags in (~is_category, is_category)
        )
        if not varies.any():
            raise KlasterError("All the rows are alike, so there is nothing to cluster.")
        choice = None
        if len(measures):
            tried = views.views_to_try(
                sample, weights, variables, measures, keeps_columns, keeps_scale
            )
            choice = _by_measures(tried, rows, sample, weights, seed)
            if len(categories) < 2 or not _holds_nothing(choice):
                return choice
        is_derived = views.derived_categories(sample[:, categories]) & (not keeps_columns)
        if np.count_nonzero(~is_derived) < 2:
            if choice:
                return choice
            is_derived[:] = False  # nothing else is left to cluster on
        view = views.standard_view(sample, weights, variables, categories[~is_derived])
        view = replace(view, derived=tuple(variables[at].name for at in categories[is_derived]))
        return _by_categories(view, rows, sample, weights, seed, choice)


def _by_measures(
    tried: list[View], rows: Ints, sample: Floats, weights: Floats, seed: int
) -> Choice:
    def examine(view: View) -> tuple[Judge, Candidate]:
        judge = Judge(make_cloud(view.apply(sample), weights, seed))
        return judge, candidates.separate_groups(judge)

    view, (judge, found) = tried[0], examine(tried[0])
    for other in tried[1:]:
        other_judge, other_found = examine(other)
        if candidates.is_clearly_better(other_found.groups, found.groups):
            view, judge, found = other, other_judge, other_found
    return _chosen(candidates.with_mixtures(judge, found), view, rows, sample, weights, seed)


def _chosen(
    found: Candidate, view: View, rows: Ints, sample: Floats, weights: Floats, seed: int
) -> Choice:
    """Return the clusters that were found, as Ward's if they are the same; or else segments."""
    matrix = view.apply(sample)
    # Spreading the steps may have parted equal rows.
    order, is_new = sort_rows(matrix)
    equal = (is_new.cumsum() - 1)[order.argsort()]
    labels = commonest_labels(found.labels, equal, int(is_new.sum()))[equal]
    labels = np.unique(labels, return_inverse=True)[1]
    found, k = replace(found, labels=labels), int(labels.max()) + 1
    segments: dict[int, Ints] = {}
    if k == 1:
        labels, segments = candidates.segments(matrix, weights, seed)
        found = Candidate("kmeans", labels, found.groups, Reason.SEGMENTS)
    else:
        cut = unchecked_linkage(matrix, "ward", weights).cut(k)
        if candidates.agreement_of(cut, found.labels) >= thresholds.SAME:
            found = replace(found, method="ward", labels=cut)
    return Choice(
        view,
        found.method,
        found.reason,
        rows,
        weights,
        found.labels,
        found.groups,
        sample,
        segments=segments,
    )


def _holds_nothing(choice: Choice) -> bool:
    matrix = choice.view.apply(choice.sample)
    return choice.reason is Reason.SEGMENTS and not views.related_columns(matrix).any()


def _by_categories(
    view: View, rows: Ints, sample: Floats, weights: Floats, seed: int, fallback: Choice | None
) -> Choice:
    """Return latent classes or separate groups, or the `fallback` if one class will do."""
    codes = sample[:, view.places]
    table, fits = pd.DataFrame(codes).add_prefix("v").astype("category"), []
    for k in range(1, len(table.drop_duplicates()) + 1):
        fits.append(
            latent_classes(
                table, k, n_init=_CLASS_STARTS, max_iter=300, tol=1e-6, weights=weights, seed=seed
            )
        )
        # BIC says whether there are classes, but finds too few of them in many items. A penalty
        # of 3 for each parameter counts them better (Dias 2006).
        best = min(fits, key=lambda fit: 3 * fit.n_parameters - 2 * fit.log_likelihood)
        if k > best.k + 1:
            break
    if min(fits, key=lambda fit: fit.bic).k == 1:
        best = fits[0]
    labels = np.unique(best.labels, return_inverse=True)[1]
    judge = Judge(make_cloud(category_scores(codes), weights, seed))
    groups = judge.groups(labels)
    if codes.shape[1] > thresholds.MOST_AXES:
        # A class of so many items has more parameters than a plain gap can pay for. Their leading
        # axes are as smooth as measures, so the search for gaps serves here too.
        found = candidates.separate_groups(judge)
        if found.groups.count > labels.max() + 1:
            return _chosen(found, view, rows, sample, weights, seed)
    if labels.max() == 0:
        one_cluster = Candidate("latent_class", labels, groups)
        return fallback or _chosen(one_cluster, view, rows, sample, weights, seed)
    if groups.count > 1:  # classes without even a dip between them are shades of one group
        labels = judge.groups(labels, dips_suffice=True).labels
    return Choice(view, "latent_class", Reason.CLASSES, rows, weights, labels, groups, sample, best)
