"""The report of a comparison."""

from collections.abc import Iterator

import numpy as np

from klaster import charts
from klaster.analysis.findings import Compared
from klaster.formatting import number, plural, row_count, series
from klaster.narrative.account import (
    clustering_blocks,
    left_out,
    loses_many_rows,
    several_rows_each,
)
from klaster.narrative.analysis.data import clustering_account
from klaster.narrative.blocks import Headings, brief, lead, warning
from klaster.report.document import Block, Chart, Column, Command, Document, Section, Table, Text

_FIT_COLUMNS: Headings = {
    "verdict": "Verdict",
    "cophenetic": "Cophenetic",
    "explained": Column("Explained", "percent"),
    "silhouette": "Silhouette",
    "smallest": "Smallest",
    "stability": "Stability",
}
_SHAPE_COLUMNS: Headings = {
    "coefficient": "Coefficient",
    "largest": "Largest",
    "smallest": "Smallest",
}
_CHANCE_COLUMNS: Headings = {
    "grouping": "Grouping",
    "explained": Column("Explained", "percent"),
    "random_mean": Column("Random: mean", "percent"),
    "random_high": Column("Random: best 5%", "percent"),
}
_ALIKE, _UNLIKE = 0.8, 0.4


def comparison_document(found: Compared) -> Document:
    """Write the report."""
    intake = found.first.intake
    sections = [
        Section("Do the methods agree?", list(_method_blocks(found))),
        Section("The trees", list(_tree_blocks(found))),
        Section("Cluster by cluster", list(_cross_blocks(found))),
        Section("Against chance", list(_chance_blocks(found))),
        Section("Data and method", list(_data_blocks(found))),
    ]
    clusters = plural(found.k, "{count} cluster", "{count} clusters")
    subtitle = f"{row_count(intake.rows_used)}, {clusters}"
    title = f"Methods compared on {intake.file}" if intake.file.strip("-") else "Methods compared"
    return Document(title, subtitle, [section for section in sections if section.blocks])


def _method_blocks(found: Compared) -> Iterator[Block]:
    yield lead(_conclusion(found))
    separating = found.methods.index[found.methods["verdict"] == "separated"]
    gaps = (
        f"Gaps lie between the clusters of {series(separating)}."
        if len(separating)
        else "No method's clusters have gaps between them, so they are segments, not groups."
    )
    yield brief(f"{_numbers(found)} {gaps}")
    yield from (warning(sentence) for sentence in _ungrouped(found))
    reading = (
        "A cophenetic correlation near 1 means that the tree mirrors the distances. It favours "
        "trees that only split off outliers, so read it beside the smallest cluster's size. "
        "Stability is the least stable cluster's."
    )
    if len({tuple(each.columns) for each in found.analyses.values()}) > 1:
        reading += " Each method's figures are of the variables that it used, and those differ."
    if found.first.intake.is_weighted:
        reading += " Sizes are sums of weights."
    yield Table("methods", "The methods", found.methods, reading, columns=_FIT_COLUMNS, brief=True)
    if len(found.adjusted_rand) > 1:
        reading = "The adjusted Rand index: 1 for the same groups, and about 0 for unrelated ones."
        title = "Agreement (adjusted Rand index)"
        yield Table(
            "adjusted_rand", title, found.adjusted_rand, reading, style="shaded", brief=True
        )


def _numbers(found: Compared) -> str:
    """Say how many clusters the methods made, and what settled that."""
    first = next(iter(found.analyses))
    others = [f"{name} made {each.k}" for name, each in found.analyses.items() if each.k != found.k]
    one, many = "Each made {count} cluster.", "Each made {count} clusters."
    if others:
        one = "Each was to make {count} cluster, but {others}."
        many = "Each was to make {count} clusters, but {others}."
    made = plural(found.k, one, many, others=series(others))
    if found.first.is_k_voted:
        return f"{made} The evidence on {first} chose that number."
    return f"{made} {first} arrived at that number by itself." if found.is_k_chosen else made


def _ungrouped(found: Compared) -> Iterator[str]:
    """State the base of the figures that some rows are not in."""
    fewest = min(each.intake.rows_used for each in found.analyses.values())
    for method, each in found.analyses.items():
        total = each.intake.rows_used
        if total > fewest:
            yield (
                f"{method} also clustered rows with missing values. It is compared on the "
                f"{fewest:,} rows that every method used."
            )
        if count := each.solution.rows_in_none:
            yield (
                f"{method} left {count:,} of the {total:,} rows in no cluster. Its figures, and "
                f"every comparison with it, are of the other {total - count:,}."
            )
    if _lacks_known_groups(found, fewest):
        yield f"Some rows have no {found.against}. Every comparison with it leaves them out."


def _lacks_known_groups(found: Compared, n_rows: int) -> bool:
    """Say whether some of the `n_rows` compared have no group in the column of `against`."""
    return bool(found.against) and any(
        not np.isclose(
            found.agreements[method].cross_table.sum(axis=None), each.solution.sizes.sum(), 1e-9
        )
        for method, each in found.analyses.items()
        if each.intake.rows_used == n_rows
    )


def _conclusion(found: Compared) -> str:
    methods = list(found.analyses)
    if all(each.k == 1 for each in found.analyses.values()):
        return "All the rows are in one cluster, so there is nothing to compare. Give a --k from 2."
    if found.against:
        with_other = found.adjusted_rand.loc[methods, found.against]
        best, index = with_other.idxmax(), with_other.max()
        if index < _UNLIKE:
            return (
                f"No method's clusters match {found.against}. The nearest are the {best} ones: "
                f"their adjusted Rand index is {number(index, 2)}, where 1 is the same groups and "
                "0 is chance."
            )
        return (
            f"The {best} clusters are the nearest to {found.against}: their adjusted Rand index is "
            f"{number(index, 2)}, where 1 is the same groups and 0 is chance."
        )
    if len(methods) == 1:
        return f"The clusters of {methods[0]} are compared only with random groupings."
    between = found.adjusted_rand.to_numpy()[np.triu_indices(len(methods), 1)]
    if between.min() >= _ALIKE:
        return "The methods find much the same clusters."
    if between.max() < _UNLIKE:
        return "The methods disagree: these clusters depend on the method."
    first, second = (methods[each[between.argmax()]] for each in np.triu_indices(len(methods), 1))
    return f"The methods agree only in part; {first} and {second} are the most alike."


def _tree_blocks(found: Compared) -> Iterator[Block]:
    trees = {method: each.tree for method, each in found.analyses.items() if each.tree}
    if trees:
        labels = {method: found.analyses[method].solution.leaf_labels for method in trees}
        spec = charts.dendrograms.spec(trees, found.k, labels=labels)
        reading = "Each tree has its own scale of heights, and numbers its clusters largest first."
        yield Chart("dendrograms", "Dendrograms", spec, reading)
        reading = "Near 1, the coefficient means that rows join their neighbours far below the top."
        shapes = found.methods.loc[list(trees), list(_SHAPE_COLUMNS)]
        yield Table("shapes", "The trees' shapes", shapes, reading, columns=_SHAPE_COLUMNS)


def _cross_blocks(found: Compared) -> Iterator[Block]:
    methods = list(found.analyses)
    other = found.against or methods[0]
    for method in methods if found.against else methods[1:]:
        table = found.agreements[method].cross_table.rename_axis(method)
        reading = "Where groupings agree, each line and each column has one large count."
        title = f"{method} (down) against {other} (across)"
        yield Table(f"cross_{method.lower()}", title, table, reading)


def _chance_blocks(found: Compared) -> Iterator[Block]:
    for target, table in found.explained.groupby("target"):
        columns = _CHANCE_COLUMNS
        reading = (
            "Clusters made from these variables beat random groups even in noise: this shows how "
            "much they capture, and only the verdict whether they are real."
        )
        if target == "outcome":
            columns = columns | {"share_as_good": Column("p", "p")}
            reading = "p is the share of random groupings of the same sizes that explain as much."
        if any(_ungrouped(found)):
            first = next(iter(found.analyses))
            reading += f" Each is of the rows that also have a group in {found.against or first}."
            if found.against:
                reading += f" That of {found.against} is of those that have one in {first}."
        what = found.outcome if target == "outcome" else "the variables"
        frame = table.drop(columns="target").set_index("grouping")
        is_brief = target == "outcome" or bool(found.against)
        title = f"Share of the scatter of {what} explained"
        yield Table(f"explained_{target}", title, frame, reading, columns=columns, brief=is_brief)


def _data_blocks(found: Compared) -> Iterator[Block]:
    first = found.first
    on_same_data: dict[tuple[object, ...], list[str]] = {}
    for method, each in found.analyses.items():
        on_same_data.setdefault((each.intake.rows_used, *each.columns), []).append(method)
    for methods in on_same_data.values():
        yield brief(*clustering_account(found.analyses[methods[0]], series(methods)))
    yield from map(warning, several_rows_each(first.intake))
    if loses_many_rows(first.intake):
        yield warning(" ".join(left_out(first.intake)))
    yield from clustering_blocks(first.intake)
    yield Text("To repeat this comparison", "heading")
    yield Command(found.command)
