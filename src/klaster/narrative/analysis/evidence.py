"""How many clusters there are, and how sure that is."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from klaster import charts
from klaster.analysis.findings import Findings, Solution
from klaster.charts.evidence import CRITERION_NAMES
from klaster.evidence.significance import Significance
from klaster.evidence.verdict.gaps import Gaps
from klaster.formatting import plural, series
from klaster.narrative.analysis.common import by_k, detail, ks_tried, overall_p, shown_solutions
from klaster.narrative.analysis.methods import (
    empty_clusters,
    is_chosen_by_bic,
    testing_method,
    tests_own_clusters,
)
from klaster.narrative.analysis.search import why_this_k
from klaster.narrative.blocks import P
from klaster.report.document import Block, Chart, Column, Folded, Table, Text


def evidence(findings: Findings) -> Iterator[Block]:
    """Show the choice of k, the gaps, and the test against chance."""
    assessment = findings.assessment
    yield Text(_choice(findings))
    if len(assessment.criteria) > 1:
        reading = "Higher is better in each panel, and the ring marks that criterion's own choice."
        if pd.notna(longest := assessment.choices.get("longest_branch")):
            reading += f" One more criterion, the tree's longest branch, chooses {longest}."
        yield Chart("criteria", "Criteria by k", charts.criteria.spec(assessment), reading)
    yield by_k(findings, _separation)
    if test := assessment.significance:
        title = "Against chance"
        if not tests_own_clusters(findings, test):
            title = f"Against chance, by {testing_method(test)}"
        yield Chart("null_band", title, charts.null_band.spec(test), _test_reading(findings, test))
    shown = shown_solutions(findings)
    if len(shown) > 1:
        typical = findings.sample.is_typical
        memberships = pd.DataFrame({each.k: each.sample_labels[typical] for each in shown})
        reading = "Each column is a solution, and each band is rows that stay together."
        spec = charts.splits.spec(memberships, k=findings.k)
        yield Chart("splits", "How the clusters split", spec, reading)
    yield Folded("Indices and criteria for each k", list(_tables(findings)))
    if len(shown) < len(findings.solutions):
        one = "To keep this page small, it shows the clusters for the chosen k only."
        many = "To keep this page small, it shows the clusters for k = {least} to {most} only."
        yield Text(plural(len(shown), one, many, least=shown[0].k, most=shown[-1].k), "note")


def _choice(findings: Findings) -> str:
    """Say what settled the number of clusters."""
    settings, assessment, k = findings.settings, findings.assessment, findings.k
    if settings.merge:
        one = "The analyst merged some clusters, which left {count} cluster."
        many = "The analyst merged some clusters, which left {count} clusters."
        return plural(k, one, many) + " Any criteria below are of the solutions before merging."
    if settings.height is not None:
        one = "The tree was cut at the height {height:.15g}, which gives {count} cluster."
        many = "The tree was cut at the height {height:.15g}, which gives {count} clusters."
        return plural(k, one, many, height=settings.height)
    if settings.centres is not None:
        one = "The given centres make {count} cluster."
        return plural(k, one, "The given centres make {count} clusters.")
    if (fit := findings.solution.fit) and fit.n_empty:
        return empty_clusters(k, fit.n_empty)
    if is_chosen_by_bic(findings):
        one = (
            "BIC chose a single class. Any criteria below judge by distances, and are advice only."
        )
        many = (
            "BIC chose {count} classes. Any criteria below judge by distances, and are advice only."
        )
        return plural(k, one, many)
    if (search := findings.search) and search.k == k and not settings.fixed_k:
        return f"{why_this_k(findings)} Any criteria below are advice only."
    if len(assessment.criteria) == 1:
        one = "Only the solution with {count} cluster was made."
        many = "Only the solution with {count} clusters was made."
        if settings.k == "auto" and findings.entry.finds_k:
            one = "{method} arrived at {count} cluster by itself. No other number was tried."
            many = "{method} arrived at {count} clusters by itself. No other number was tried."
        return plural(k, one, many, method=findings.entry.title)
    if settings.fixed_k:
        one = "The analyst asked for {count} cluster."
        asked = plural(k, one, "The analyst asked for {count} clusters.")
        if search:
            return f"{asked} Left to itself, the analysis would choose {search.k}."
        if assessment.best_k == k:
            return f"{asked} The criteria together agree."
        return f"{asked} The criteria together would choose {assessment.best_k}."
    return " ".join(_vote(findings))


def _vote(findings: Findings) -> Iterator[str]:
    k, choices = findings.k, findings.assessment.choices.dropna()
    one = "The choice is {count} cluster, out of {tried}."
    many = "The choice is {count} clusters, out of {tried}."
    yield plural(k, one, many, tried=ks_tried(findings))
    votes, others = (choices == k).sum(), sorted(set(choices.tolist()) - {k})
    n_groups = findings.solution.gaps.n_groups
    groups_at = {each: gaps.n_groups for each, gaps in findings.assessment.gaps_by_k.items()}
    if hiding := [other for other in others if groups_at.get(other, n_groups) < n_groups]:
        yield (
            f"Some criteria prefer {series(hiding, last='or')}, but that would hide a gap between "
            f"the {n_groups} separate groups."
        )
        others = [other for other in others if other not in hiding]
    elif n_groups > 1 and n_groups == max(groups_at.values()):
        yield "No other number shows more separate groups."
    if not votes:
        yield "Of the solutions that remain, this one is nearest to what the criteria prefer."
    elif others:
        rivals = series(others, last="or")
        yield f"Of {len(choices)} criteria, {votes} put it first; others prefer {rivals}."
    else:
        yield f"Of {len(choices)} criteria, {votes} put it first."
    if findings.verdict != "separated":
        yield "Without gaps no number is the true one, so take the one that is most useful."


def _separation(findings: Findings, solution: Solution) -> Iterator[Block]:
    gaps, names = solution.gaps, solution.names
    if gaps.histograms["n_first"].any() and (pair := gaps.telling_pair):
        if gaps.n_groups > 1:
            title = f"The narrowest gap: clusters {series(pair)}"
            reading = "Two humps with few rows between them are two groups."
        else:
            title = f"The nearest thing to a gap: clusters {series(pair)}"
            reading = "Separate groups would show as two humps with few rows between them."
        if solution.rows_in_none:
            reading += " A row in no cluster could fill a gap, so it counts with the nearest here."
        yield Chart("gap", title, charts.gap.spec(gaps, names=names), reading)
        yield detail(findings, solution, "Gaps between each two clusters", [_gap_table(gaps)])
    if np.isfinite(solution.quality.silhouette):
        chart = Chart(
            "silhouettes",
            "How well each row fits",
            charts.silhouettes.spec(solution.quality, names=names),
            "Near 1 a row lies deep in its cluster, at 0 on a border, and below 0 nearer to "
            "another cluster. The dashed line is the mean.",
        )
        yield Folded("Silhouettes", [chart])


def _gap_table(gaps: Gaps) -> Table:
    return Table(
        "gaps",
        "Gaps",
        gaps.pairs,
        "The valley is the number of rows at the border, as a share of the lower peak beside it. A "
        "gap needs a deep valley, and enough evidence that it is no accident. A curved border was "
        "crossed from row to nearest row, and not along a straight line.",
        columns={
            "first": Column("Cluster", "cluster"),
            "second": Column("Against", "cluster"),
            "has_gap": "Gap",
            "valley": Column("Valley", "percent"),
            "evidence": "Evidence",
            "is_curved": "Curved",
        },
    )


def _test_reading(findings: Findings, test: Significance) -> str:
    p = f"over all k, {overall_p(test)}" if len(test.table) > 1 else overall_p(test)
    kind = "from one bell-shaped cloud" if test.null == "normal" else "with shuffled columns"
    below = (
        f"Below the grey band, they are tighter than in {test.draws} random tables {kind} ({p})."
    )
    caution = "Skew alone can put them there, so the verdict rests on gaps."
    return f"{_tested(findings, test)} {below} {caution}"


def _tested(findings: Findings, test: Significance) -> str:
    """Say whose clusters the test against chance is about."""
    total = findings.intake.n_cases or findings.intake.rows_used
    method, noun = testing_method(test), "cases" if findings.intake.n_cases else "rows"
    rows = f"{test.n_rows:,} of the {total:,} {noun}" if test.n_rows < total else f"the {noun}"
    if tests_own_clusters(findings, test):
        return f"These are the clusters that {method} makes of {rows}."
    return f"These are the clusters that {method} makes of {rows}, and not those on show."


def _tables(findings: Findings) -> Iterator[Table]:
    assessment, k = findings.assessment, {"k": "k"}
    reading = (
        "Each index weighs how tight the clusters are against how far apart. Greater is better, "
        "except for Davies-Bouldin; the explained share tends to grow with k."
    )
    if any(each.rows_in_none for each in findings.solutions.values()):
        reading += " Each is of the rows that are in a cluster at that k."
    yield Table(
        "indices",
        "Indices by k",
        findings.indices,
        reading,
        columns={
            **k,
            "verdict": "Verdict",
            "explained": Column("Explained", "percent"),
            "silhouette": "Silhouette",
            "calinski_harabasz": "Calinski-Harabasz",
            "davies_bouldin": "Davies-Bouldin",
            "dunn": "Dunn",
            "point_biserial": "Point-biserial",
            "stability": "Least stability",
        },
    )
    if len(assessment.criteria) > 1:
        yield _choices_table(findings)
    yield Table(
        "criteria",
        "Criteria by k",
        assessment.criteria,
        "What the criteria rest on, without outliers. A lower BIC is better; the elbow is how many "
        "times more this cluster gains than the next.",
        columns={**k, "groups": "Separate groups", "log_p": "ln p", "bic": "BIC", "elbow": "Elbow"},
    )
    if test := assessment.significance:
        shares = {"residual_share": "The data", "null_mean": "By chance"}
        shares |= {"null_low": "95% from", "null_high": "to"}
        yield Table(
            "significance",
            "Test against chance",
            test.table,
            f"The share of the variation left inside clusters. {_tested(findings, test)} Each p is "
            "for its own k alone.",
            columns={**k, **shares, "p": P},
            style="percent",
        )


def _choices_table(findings: Findings) -> Table:
    choices = findings.assessment.choices.to_frame()
    reading = "These are advice only: the analyst settled the number of clusters."
    if is_chosen_by_bic(findings) and not findings.settings.merge:
        reading = "These are advice only: the classes' own BIC settled their number."
    if findings.search and not (findings.settings.fixed_k or findings.settings.merge):
        reading = "These are advice only: the search for groups settled the number of clusters."
    if findings.is_k_voted:
        reading = "The choice of k is their weighted vote, among the solutions that keep firm gaps."
    return Table(
        "choices",
        "Each criterion's choice",
        choices.assign(name=choices.index.map(CRITERION_NAMES)).reset_index(),
        reading,
        columns={"name": "Criterion", "k": "k"},
    )
