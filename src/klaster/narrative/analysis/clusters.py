"""Each cluster at a glance, its numbers, and the rows that fit it worst."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from klaster.analysis.findings import Findings, Solution
from klaster.charts.text import has_names, row_names, text_width
from klaster.explain.outliers.scores import reasons
from klaster.explain.profiles.profile import Profile
from klaster.formatting import number, percent, plural, row_count
from klaster.narrative.account import row_numbering
from klaster.narrative.analysis.common import (
    cluster_columns,
    clustered_variables,
    detail,
    member_names,
    size_heading,
    stability_word,
    whole_of,
)
from klaster.narrative.blocks import in_words, reasons_in_words
from klaster.report.document import Block, Card, Cards, Column, Fact, Folded, Table, Text
from klaster.wording.explaining import cluster_description

_LEAST_LISTED = 5
_WIDEST_LINE = 480  # pixels of small type: about 90 letters


def clusters(findings: Findings, solution: Solution) -> Iterator[Block]:
    """Give each cluster's size, description, exemplar and stability."""
    table = solution.quality.clusters.assign(stability=solution.stability)
    table.insert(0, "name", [solution.names.get(cluster) for cluster in table.index])
    if solution.profile:
        table = table.join(solution.profile.clusters.drop(columns=["size", "share"]))
    yield Cards([_card(findings, solution, row) for row in table.itertuples()], brief=True)
    note = "The exemplar is the cluster's most typical row."
    if not has_names(findings.sample.rows):
        note += f" {row_numbering(findings.intake)}"
    if solution.stability.notna().any():
        note += (
            " Stability, from 0 to 1, is how well the cluster comes back when the rows are "
            f"resampled and clustered again by {findings.resampled_by.title}."
        )
    if solution.profile:
        note += (
            " A rule's precision is the share of the rows meeting it that are in the cluster, and "
            "its coverage the share of the cluster that meets it."
        )
        if solution.rows_in_none:
            note += " Precision counts the rows in no cluster too."
    yield Text(note, "note")
    if members := member_names(findings, solution):
        yield Folded("Members of each cluster", [_members(members)])
    if solution.fit and solution.fit.medoids is not None:
        yield _medoids(findings.sample.rows, solution.fit.medoids)
    tables = [_cluster_table(findings, solution, table)]
    if solution.k > 1:
        tables.append(_centre_distances(solution))
    yield detail(findings, solution, "Sizes, spreads and distances between centres", tables)


def _card(findings: Findings, solution: Solution, row: Any) -> Card:
    cluster = row.Index
    facts = [Fact("Exemplar", row_names(findings.sample.rows, [row.exemplar])[0])]
    if pd.notna(row.stability):
        facts.append(Fact("Stability", number(row.stability, 2), stability_word(row.stability)))
    if getattr(row, "rule", ""):
        fit = f"(precision {percent(row.precision)}, coverage {percent(row.coverage)})"
        facts.append(Fact("Rule", row.rule, fit))
    text = _description(findings, solution.profile, cluster) if solution.profile else ""
    if cluster in solution.gaps.outliers:
        text = f"outliers: {text}" if text else "outliers"
    size = row_count(row.size)
    if findings.intake.has_weights:
        size = f"weight {number(row.size)}"
    elif findings.intake.n_cases:
        size = plural(row.size, "{count} case", "{count} cases")
    share = percent(row.share)
    if solution.rows_in_none:
        share = f"{share} of {number(solution.sizes.sum())}"
    name = solution.names.get(cluster, "")
    return Card(cluster, name, f"{size} ({share})", row.share, text, facts)


def _description(findings: Findings, profile: Profile, cluster: int) -> str:
    """Name a cluster's traits by their labels, and each on its own line if they are long."""
    own = profile.traits[profile.traits.index.get_level_values("cluster") == cluster]
    variables = in_words(own["variable"], findings.intake.variable_labels)
    traits = list(zip(variables, own["category"], own["trait"], strict=True))
    line = cluster_description(traits)
    return line if text_width(line) <= _WIDEST_LINE else cluster_description(traits, ";\n")


def _members(members: dict[int, list[str]]) -> Table:
    frame = pd.Series(members).map("; ".join).rename_axis("cluster").to_frame("members")
    return Table("members", "Members", frame, "In order of name.", columns={"members": "Rows"})


def _medoids(rows: pd.Index, medoids: pd.DataFrame) -> Table:
    frame = medoids.assign(row=row_names(rows, medoids["row"].tolist()))
    return Table(
        "medoids",
        "Medoids",
        frame.set_axis(pd.Index(medoids.index + 1, name="cluster")).sort_index(kind="stable"),
        "A medoid is a real row that stands for its cluster. Every row goes to the nearest one.",
        columns={"row": Column("Medoid", "plain"), "mean_distance": "Mean distance to it"},
    )


def _cluster_table(findings: Findings, solution: Solution, table: pd.DataFrame) -> Table:
    return Table(
        "clusters",
        "Clusters",
        table,
        "Distances are to the cluster's centre, on the scale that was clustered. A cluster is "
        f"compact if its mean squared distance is below that of {whole_of(solution)}, and dense "
        "(a condensation) if even its greatest is.",
        columns={
            **({"name": "Name"} if solution.names else {}),
            "size": size_heading(findings),
            "share": Column("Share", "percent"),
            "mean_distance": "Mean distance",
            "max_distance": "Greatest distance",
            "exemplar": Column("Exemplar", "plain"),
            "farthest": Column("Farthest row", "plain"),
            "is_cluster": "Compact",
            "is_condensation": "Dense",
            "silhouette": "Silhouette",
            "stability": "Stability",
        },
    )


def _centre_distances(solution: Solution) -> Table:
    return Table(
        "centre_distances",
        "Distances between centres",
        solution.quality.centre_distances,
        "The smaller the distance, the more alike two clusters are.",
        columns=cluster_columns(solution, "auto"),
    )


def unusual_rows(findings: Findings, solution: Solution) -> Iterator[Block]:
    """List the rows farthest from their cluster's centre."""
    outliers = solution.outliers
    if outliers is None:
        return
    count, limit = outliers.n_unusual, number(outliers.limit, 1)
    if count:
        text = plural(
            count,
            "{count} row is unusual, at more than {limit} times the typical distance from a "
            "cluster's centre.",
            "{count} rows are unusual, at more than {limit} times the typical distance from a "
            "cluster's centre.",
            limit=limit,
        )
        if count > len(outliers.ranked):
            text += f" The farthest {len(outliers.ranked)} are listed."
        yield Text(text)
    else:
        yield Text("No row is unusually far from its cluster. These are the farthest.")
    ranked = outliers.ranked.iloc[: max(count, _LEAST_LISTED)].rename_axis("row")
    has_variables, reduction = findings.intake.metric == "euclidean", findings.intake.reduction
    # The scores that stand for categories mean nothing to a reader; a reduction's are explained.
    has_reasons = has_variables and (bool(reduction) or clustered_variables(findings) is None)
    axes = reduction.loadings.columns if reduction else ()
    yield Table(
        "outliers",
        "The farthest rows",
        ranked.assign(why=reasons(ranked).to_numpy()) if has_variables else ranked,
        "The score is a row's distance from the centre, as a multiple of the typical one. A row "
        "of a tiny cluster, or of none, is measured from the nearest larger one.",
        columns={
            "cluster": Column("Cluster", "cluster"),
            "score": "Score",
            **({"unusual": "Unusual"} if 0 < count < len(ranked) else {}),
            **({"why": "Against its cluster"} if has_reasons else {}),
        },
        words={"why": reasons_in_words(ranked, findings.intake.variable_labels, axes)},
    )
