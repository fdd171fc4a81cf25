"""The verdict in plain words, the headline figures, and what the reader must be warned of."""

from collections.abc import Iterator

import numpy as np

from klaster.analysis.findings import Findings, Solution
from klaster.evidence.search.candidates import Reason
from klaster.formatting import number, percent, plural, series
from klaster.narrative.account import left_out, loses_many_rows, several_rows_each
from klaster.narrative.analysis.common import overall_p, stability_word, worded
from klaster.narrative.analysis.methods import testing_method, tests_own_clusters
from klaster.narrative.analysis.search import own_reason, wild_warning
from klaster.narrative.blocks import brief, lead, warning
from klaster.report.document import Block, Command, Fact, Facts

_MOST_TO_MERGE = 10
_DECIDING_SHARE = 0.9
_IDLE_SHARE = 0.15
_NOT_ONLY_GROUPS = (
    "One curved or lumpy shape can do the same, so look at the map, and expect rows near a border "
    "to belong as well to the next cluster."
)
_UNCONFIRMED = "The test against chance does not confirm these clusters, so they are only a hint."
# The headline and its reason, where the search found more than segments but no gap.
_OVERLAPPING = {
    Reason.DIPS: (
        "No clear gaps, but signs of {k} overlapping groups.",
        f"The rows thin out between the clusters, though less than at a gap. {_NOT_ONLY_GROUPS}",
    ),
    Reason.OVERLAP: (
        "No gaps, but signs of {k} overlapping groups.",
        "A mixture of these clusters fits the rows far better than one cloud does, even a skewed "
        f"one. {_NOT_ONLY_GROUPS}",
    ),
    Reason.CLASSES: (
        "No gaps, but the answers suggest {k} latent classes.",
        "The answers go together far more than by chance, and these classes account for that. "
        "They overlap, and may be grades of one trait as well as kinds of their own.",
    ),
}


def verdict(findings: Findings, solution: Solution) -> Iterator[Block]:
    """Say whether the clusters are real."""
    headline, reasons = conclusion(findings, solution)
    yield lead(headline)
    reasons += _merging(findings, solution)
    if solution.k > 1:
        explained = percent(solution.quality.explained)
        if solution.rows_in_none:
            reasons.append(
                f"The clusters explain {explained} of the variation among their own rows."
            )
        else:
            reasons.append(f"The clusters explain {explained} of the variation.")
        if findings.method == "density":
            reasons.append("That figure goes by their centres, so it is low for curved shapes.")
    yield brief(*reasons, *other_solutions(findings, solution))
    yield from _other_columns(findings, solution)
    yield Facts(list(figures(findings, solution)))
    yield from (warning(caution) for caution in cautions(findings, solution))


def conclusion(findings: Findings, solution: Solution) -> tuple[str, list[str]]:
    """Return the verdict in a sentence, and the reasons for it."""
    if _misses_groups(findings, solution):
        return _missed_gaps(findings, solution)
    gaps, test = solution.gaps, findings.assessment.significance
    count = solution.k - len(gaps.outliers)
    remote = list(_remote(solution))
    if solution.verdict == "separated":
        return _separated(findings, solution, count), [*_gaps(findings, solution), *remote]
    if count <= 1:
        rows = _the_rows(findings, solution)
        headline = f"{rows} are taken as one cluster."
        if remote:
            headline = f"{rows} are taken as one cluster, apart from outliers."
        return headline, [*remote, "That leaves no border to test."]
    if (found := own_reason(findings, solution)) and found in _OVERLAPPING:
        headline, reason = _OVERLAPPING[found]
        doubts = [_UNCONFIRMED] if solution.verdict == "none" else []
        return headline.format(k=count), [reason, *doubts, *remote]
    if findings.search and findings.search.k in _separated_ks(findings):
        reason = "The table has separate groups, but these clusters cut across them."
        return f"No gap lies between these {count} clusters.", [reason, *remote]
    clusters = f"the {count} main clusters" if remote else f"these {count} clusters"
    if test is None or gaps.pairs.empty:
        reason = "There are too few rows in the clusters to look for gaps between them."
        return f"No evidence that {clusters} are real.", [reason, *remote]
    cloud = "one bell-shaped cloud" if test.null == "normal" else "unrelated columns"
    p = overall_p(test)
    if not tests_own_clusters(findings, test):
        p += f", tested with {testing_method(test)}"
    if solution.verdict == "continuous":
        # The test leaves out the rows that no solution puts in a cluster.
        is_narrowed = all(each.rows_in_none for each in findings.solutions.values())
        tested = "The rows in clusters" if is_narrowed else "The data"
        cause = "skewed or flat variables" if test.null == "normal" else "columns that go together"
        reason = (
            f"{tested} have more structure than {cloud} ({p}), but no gap "
            f"divides the clusters. That points to overlapping groups, or to {cause}. The "
            "clusters can serve as segments, though their borders could as well lie elsewhere."
        )
        return f"No separate groups: {clusters} divide a continuum.", [reason, *remote]
    segments = f"the {count} main segments" if remote else f"these {count} segments"
    reason = (
        f"No gap divides them, and {cloud} would give clusters as tight "
        f"({p}). They are a way to slice the table, not groups found in it."
    )
    return f"No evidence of clusters: {segments} are a convenience.", [reason, *remote]


def _misses_groups(findings: Findings, solution: Solution) -> bool:
    """Say whether the table seems to hold groups that the clusters do not show."""
    is_found = "separated" in (findings.verdict, solution.verdict)
    is_found |= own_reason(findings, solution) in _OVERLAPPING
    is_found |= bool(findings.search and findings.search.k in _separated_ks(findings))
    is_hidden = findings.columns_with_gaps or _noisy_columns(findings)
    return not is_found and bool(is_hidden or findings.assessment.n_dense_groups > 1)


def suggests_groups(findings: Findings, solution: Solution) -> bool:
    """Say whether there is a sign of groups short of a gap between the clusters."""
    return _misses_groups(findings, solution) or own_reason(findings, solution) in _OVERLAPPING


def _noisy_columns(findings: Findings) -> list[str]:
    """Return the columns that hide groups, and were clustered on all the same."""
    return [name for name in findings.idle_columns if name in findings.columns]


def _missed_gaps(findings: Findings, solution: Solution) -> tuple[str, list[str]]:
    """Say that the table has groups which the clusters do not show."""
    if solution.k - len(solution.gaps.outliers) <= 1:
        noisy = "{rows} are taken as one cluster, but gaps show without the noisy columns."
        elsewhere = "{rows} are taken as one cluster, but the table has gaps."
        one = "{rows} are taken as one cluster, but {columns} has a gap of its own."
        many = "{rows} are taken as one cluster, but {columns} have gaps of their own."
    else:
        noisy = "No gap shows between these {k} clusters, but gaps show without the noisy columns."
        elsewhere = "No gap shows between these {k} clusters, but the table has gaps elsewhere."
        one = "No gap shows between these {k} clusters, but {columns} has a gap of its own."
        many = "No gap shows between these {k} clusters, but {columns} have gaps of their own."
    columns = worded(findings, findings.columns_with_gaps)
    values = {"rows": _the_rows(findings, solution), "k": solution.k, "columns": series(columns, 4)}
    if columns:
        headline = plural(len(columns), one, many, **values)
    else:
        headline = (noisy if _noisy_columns(findings) else elsewhere).format(**values)
    reason = "So the table seems to hold groups that this analysis has not told apart."
    return headline, [reason, *_remote(solution)]


def _other_columns(findings: Findings, solution: Solution) -> Iterator[Block]:
    """Offer the command that clusters without the columns, or the method, that hide groups."""
    gapped = findings.columns_with_gaps if _misses_groups(findings, solution) else []
    n_dense = findings.assessment.n_dense_groups
    is_free = findings.settings.method != "auto" and findings.is_k_voted and findings.columns
    if idle := _noisy_columns(findings):
        kept = [name for name in findings.columns if name not in idle]
        one = "{columns} looks like noise, and more groups show without it. Try:"
        many = "{columns} look like noise, and more groups show without them. Try:"
        advice = plural(len(idle), one, many, columns=series(worded(findings, idle), 6))
    elif 0 < len(gapped) < len(findings.columns):
        one = "Other columns can drown a gap. Try clustering on that column alone:"
        many = "Other columns can drown a gap. Try clustering on those columns alone:"
        kept, advice = gapped, plural(len(gapped), one, many)
    elif is_free and solution.k == findings.k and solution.gaps.n_groups < n_dense:
        kept = findings.columns
        advice = f"The rows show about {n_dense} separate groups. The default method may find them:"
    else:
        return
    yield warning(advice)
    yield Command(findings.command_on(kept), brief=True)


def _remote(solution: Solution) -> Iterator[str]:
    if outliers := solution.gaps.outliers:
        one = "Cluster {clusters} is only outliers: a few remote rows."
        many = "Clusters {clusters} are only outliers: a few remote rows."
        yield plural(len(outliers), one, many, clusters=series(outliers, 12))


def _the_rows(findings: Findings, solution: Solution) -> str:
    total, left = findings.intake.rows_used, solution.rows_in_none
    return f"{total - left:,} of the {total:,} rows" if left else "The rows"


def _separated(findings: Findings, solution: Solution, count: int) -> str:
    rows, n_groups = _the_rows(findings, solution), solution.gaps.n_groups
    groups = f"at least {n_groups}" if _may_be_more(findings, solution) else n_groups
    if count > n_groups:
        return f"{rows} fall into {groups} separate groups, divided here into {count} clusters."
    return f"{rows} fall into {groups} separate groups."


def _may_be_more(findings: Findings, solution: Solution) -> bool:
    """Say whether more groups are known, or the search for them ended at a limit."""
    by_k, n_groups = findings.assessment.gaps_by_k, solution.gaps.n_groups
    if search := findings.search:
        own = by_k[search.k].n_groups if search.k in by_k else search.k
        return search.is_at_limit or n_groups < own
    n_dense = findings.assessment.n_dense_groups
    known = max(n_dense, *(each.n_firm_groups for each in by_k.values()))
    is_at_limit = n_groups >= max(by_k) and findings.is_k_voted and n_groups != n_dense
    return n_groups < known or is_at_limit


def _gaps(findings: Findings, solution: Solution) -> Iterator[str]:
    yield "Gaps lie between the groups, so they are in the data and were not made by the method."
    groups = [list(group) for group in solution.gaps.groups if len(group) > 1]
    if not groups:
        return
    if own_reason(findings, solution) in _OVERLAPPING:
        # A small cluster may lie far off, and yet have too few rows to show a gap.
        yield f"Clusters {series(groups[0], 12)} differ, but show no clear gap between them."
        yield from (f"Nor do clusters {series(each, 12)}." for each in groups[1:4])
        return
    first, *rest = (series(group, 12) for group in groups)
    if not rest:
        yield f"Clusters {first} run into each other: a border within a group is a convenience."
    else:
        yield f"Clusters {first} run into each other."
        yield from (f"So do clusters {each}." for each in rest[:3])
        yield "A border within a group is a convenience."


def _merging(findings: Findings, solution: Solution) -> Iterator[str]:
    """Say how to merge the clusters that run into each other."""
    groups = [list(group) for group in solution.gaps.groups if len(group) > 1]
    is_few = 0 < sum(map(len, groups)) <= _MOST_TO_MERGE
    is_found = own_reason(findings, solution) in _OVERLAPPING
    if solution.verdict == "separated" and is_few and not is_found and not findings.settings.merge:
        flags = " ".join(f"--merge {','.join(map(str, group))}" for group in groups)
        option = flags if findings.intake.file else f"merge={groups}"
        if solution.k == findings.k:
            yield f"To make each group one cluster, run it again with {option}."
        else:
            yield f"To make each group one cluster, run it again at k = {solution.k} with {option}."


def other_solutions(findings: Findings, solution: Solution) -> Iterator[str]:
    """Say that another solution was chosen, or that another shows the gaps which this lacks."""
    search = findings.search if solution.verdict != "separated" else None
    if solution.k != findings.k:
        one = "This is an alternative: the chosen solution has {count} cluster."
        many = "This is an alternative: the chosen solution has {count} clusters."
        yield plural(findings.k, one, many)
    elif solution.verdict != "separated" and (ks := _separated_ks(findings)):
        yield f"Gaps do show with {series(ks, 4)} clusters."
    elif search and search.k != solution.k and search.reason in _OVERLAPPING:
        yield f"Left to choose, the search finds signs of {search.k} overlapping groups."


def _separated_ks(findings: Findings) -> list[int]:
    return [k for k, each in findings.solutions.items() if each.verdict == "separated"]


def figures(findings: Findings, solution: Solution) -> Iterator[Fact]:
    """Yield the headline figures."""
    intake, quality = findings.intake, solution.quality
    count = intake.rows_used - solution.rows_in_none
    whole = count == intake.rows_read
    of_all = "All the rows of the table." if whole else f"Of the {intake.rows_read:,} in the table."
    yield Fact("Rows clustered", f"{count:,}", of_all)
    if solution.k < 2:
        return
    reading = "The share of the variation that lies between clusters."
    if solution.rows_in_none:
        reading = "The share of those rows' variation that lies between clusters."
    yield Fact("Explained", percent(quality.explained), reading)
    if np.isfinite(quality.silhouette):
        reading = "Near 0 the clusters overlap; near 1 they lie far apart."
        yield Fact("Silhouette", number(quality.silhouette, 2), reading)
    if solution.stability.notna().any():
        least = solution.stability.min()
        reading = f"Out of 1. The weakest cluster is {stability_word(least)}."
        yield Fact("Stability", number(least, 2), reading)


def cautions(findings: Findings, solution: Solution) -> Iterator[str]:
    """Yield a sentence or two for each thing to beware of."""
    yield from several_rows_each(findings.intake)
    if loses_many_rows(findings.intake):
        yield " ".join(left_out(findings.intake))
    if solution.rows_in_none:
        count, total = solution.rows_in_none, findings.intake.rows_used
        one = "{count} of the {total:,} rows belongs to no cluster."
        many = "{count} of the {total:,} rows belong to no cluster."
        base = f"Shares, means and the explained variation are of the other {total - count:,}."
        if findings.intake.is_weighted:  # shares are then of cases or weight, and not of rows
            base = "Shares, means and the explained variation count only the others."
        yield f"{plural(count, one, many, total=total)} {base}"
    yield from wild_warning(findings)
    if solution.deciding_category:
        (name,) = worded(findings, [solution.deciding_category])
        yield (
            f"The clusters are the categories of {name}, alone or in sets: it gives nearly every "
            "row its cluster. A column's categories do not count as gaps by themselves. To see "
            "what the other columns hold, exclude it and run the analysis again."
        )
    if solution.is_tied:
        yield "Some distances are tied, so another cut of the same table would be equally valid."
    if solution.differences and not solution.deciding_category:
        anova = solution.differences.anova
        shares = anova["eta_squared"][anova["clustered_on"]].dropna()
        if len(shares) > 1 and shares.iloc[0] >= _DECIDING_SHARE and shares.iloc[1] < _IDLE_SHARE:
            (name,) = worded(findings, shares.index[:1])
            yield (
                f"{name} alone decides the clusters: they account for "
                f"{percent(shares.iloc[0])} of its variation, and little of any other variable's."
            )
    fit = solution.fit
    if fit and not fit.converged:
        method = findings.entry.title
        yield f"The clusters had not settled when {method} reached its limit of iterations."
    if fit and fit.widened:
        yield "The mixture's components were widened to keep them from collapsing on a few values."
