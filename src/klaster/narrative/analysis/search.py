"""What the default method chose and why: for the summary, and for the methods paragraph."""

from collections.abc import Iterator

from klaster.analysis.findings import Findings, Solution
from klaster.charts.text import row_names
from klaster.evidence.search.candidates import Reason
from klaster.formatting import plural, series
from klaster.narrative.analysis.common import has_latent_classes, worded
from klaster.wording import references as works

# Sentences, each followed by the works that it cites.
Cited = Iterator[str | works.Reference]

_WHY_THIS_METHOD = {
    "ward": "No other method that was tried gave clearly better clusters.",
    "density": "That follows the groups' own shapes, which Ward's method would cut across.",
    "mixture": "Unlike Ward's method, that allows for each cluster's own spread and slant.",
    "kmeans": "That drew the clearest borders between the groups.",
}
_WHY_THIS_K = {
    Reason.GAPS: "The choice is {k} clusters, one for each separate group.",
    Reason.DIPS: "The choice is {k} clusters: the rows thin out at each border between them.",
    Reason.OVERLAP: "The choice is {k} clusters, since a mixture of so many fits the rows best.",
    Reason.CLASSES: "The choice is {k} classes, which best weighs their fit against their number.",
    Reason.SEGMENTS: (
        "The choice is {k} clusters, which have the best silhouette of those tried. Without gaps "
        "no number is the true one, so take the one that is most useful."
    ),
}
_MOST_WILD_NAMED = 3


def own_reason(findings: Findings, solution: Solution) -> Reason | None:
    """Return what the clusters rest on, if they are just those that the search chose."""
    search, is_merged = findings.search, findings.settings.merge and solution.k == findings.k
    return search.reason if search and search.k == solution.k and not is_merged else None


def why_this_k(findings: Findings) -> str:
    """Say why the search settled on its number of clusters."""
    assert findings.search
    if findings.search.reason is Reason.GAPS and findings.solution.gaps.outliers:
        return f"The choice is {findings.k} clusters: the separate groups, and remote rows."
    return _WHY_THIS_K[findings.search.reason].format(k=findings.search.k)


def search_account(findings: Findings) -> Iterator[str]:
    """Say why the method and the scale were chosen, after the sentence that names the method."""
    search, preparation = findings.search, findings.intake.preparation
    if not (search and preparation):
        return
    if search.reason is Reason.SEGMENTS:
        yield "No method found groups, and k-means makes the tightest segments."
    elif has_latent_classes(findings):
        yield "That is the method that suits categories."
    elif findings.method in _WHY_THIS_METHOD:
        yield _WHY_THIS_METHOD[findings.method]
    yield from _recut(findings, findings.solution)
    if preparation.scale == "common":
        yield "The columns were kept on their common scale, where the groups show best."
    if search.idle:
        one = (
            "{columns} was left out: it looks like noise, and the clusters show better without it."
        )
        many = (
            "{columns} were left out: they look like noise, and the clusters show better without "
            "them."
        )
        yield plural(len(search.idle), one, many, columns=series(worded(findings, search.idle), 6))


def wild_warning(findings: Findings) -> Iterator[str]:
    """Name the cells that were too far out to be clustered as they are."""
    cells = findings.wild_cells
    if cells.empty:
        return
    shown = cells.head(_MOST_WILD_NAMED)
    rows = row_names(findings.sample.rows, shown.index)
    columns = worded(findings, shown["column"])
    named = [
        f"{column} is {value:.10g} in {row}"
        for column, value, row in zip(columns, shown["value"], rows, strict=True)
    ]
    if len(cells) > len(shown):
        named.append(f"{len(cells) - len(shown):,} more")
    one = (
        "One cell lies far beyond all the others: {cells}. The clusters and their profiles take it "
        "as {limit:.10g}. Check that it is no slip, and no code for a missing value."
    )
    many = (
        "{count} cells lie far beyond all the others: {cells}. The clusters and their profiles "
        "take each as the nearest ordinary value. Check that they are no slips, and no codes for "
        "missing values."
    )
    yield plural(len(cells), one, many, cells=series(named), limit=cells["limit"].iloc[0])


def search_preparing(findings: Findings) -> Cited:
    """Say, for a paper, which variables and cells the search kept from the clustering."""
    if findings.search and (idle := findings.search.idle):
        one = (
            "We left out {columns}, which was unrelated to the other variables and showed no "
            "groups by itself."
        )
        many = (
            "We left out {columns}, which were unrelated to the other variables and showed no "
            "groups by themselves."
        )
        yield plural(len(idle), one, many, columns=series(worded(findings, idle), 12))
    if len(cells := findings.wild_cells):
        one = "One extreme value of {columns} was winsorised."
        many = "{count} extreme values of {columns} were winsorised."
        columns = worded(findings, cells["column"].unique())
        yield plural(len(cells), one, many, columns=series(columns, 12))


def search_method(findings: Findings, solution: Solution) -> Cited:
    """Say, for a paper, how the method was chosen, and how these clusters follow from it."""
    if not (search := findings.search):
        return
    is_sample = search.n_cases < (findings.intake.n_cases or findings.intake.rows_used)
    cases = f", on {search.n_cases:,} of the cases" if is_sample else ""
    if has_latent_classes(findings):
        yield f"The method was chosen automatically, as the one that suits categories{cases}."
    else:
        yield (
            "The method was chosen automatically among Ward's method, k-means, Gaussian mixtures "
            f"and the joining of dense regions, by the gaps between their clusters{cases}."
        )
    if findings.method == "density":
        yield "Small dense clusters were joined to their neighbours until only gaps were left."
    if search.is_extended:
        yield "The other cases took the cluster of the nearest of those."
    yield from _recut(findings, solution)


def _recut(findings: Findings, solution: Solution) -> Iterator[str]:
    """Say how another number of clusters came from those of a method that was fitted once."""
    search = findings.search
    assert search
    k = findings.unmerged_k if solution.k == findings.k else solution.k
    if findings.entry.module == "auto" and findings.method != "ward" and k != search.k:
        done = "divided" if k > search.k else "merged"
        yield f"The method's {search.k} clusters were then {done} into {k} by Ward's criterion."


def search_k(findings: Findings) -> Cited:
    """Say, for a paper, what settled the number of clusters."""
    assert findings.search
    k, reason = findings.search.k, findings.search.reason
    if reason is Reason.GAPS and findings.solution.gaps.outliers:
        yield f"We report {k} clusters: the groups between which gaps were found, and outliers."
    elif reason is Reason.GAPS:
        yield f"The number of clusters, {k}, is that of the groups between which gaps were found."
    elif reason is Reason.SEGMENTS:
        yield f"No groups were found, and the solution of {k} clusters had the best silhouette."
        yield works.ROUSSEEUW_1987
    elif reason is Reason.CLASSES:
        yield "BIC preferred several classes to one."
        yield works.SCHWARZ_1978
        yield f"AIC with a penalty of 3 for each parameter led to the solution of {k}."
        yield works.DIAS_2006
    elif reason is Reason.DIPS:
        yield f"We report {k} clusters, since the density of cases dips at each of their borders."
    else:
        yield f"BIC chose {k} overlapping components."
        yield works.SCHWARZ_1978
        yield "They fit better than one cloud whose variables may be skewed or long-tailed."
        yield works.JONES_2009
