"""The report of the unusual rows."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from klaster import charts
from klaster.charts.text import labelled_rows, titled
from klaster.explain.maps.projection import Projection
from klaster.explain.outliers.scores import Outliers
from klaster.formatting import number, plural, series
from klaster.narrative.account import account_blocks
from klaster.narrative.blocks import Headings, brief, lead, reasons_in_words, report
from klaster.report.document import Block, Chart, Document, Table, Text
from klaster.rows.in_memory import RowsInMemory

MOST_NAMED_OUTLIERS = 10
_MOST_DRAWN = 30


def outliers_document(
    found: Outliers,
    mapped: tuple[pd.DataFrame, Projection] | None,
    rows: RowsInMemory,
    labels: pd.Series | None,
    command: str,
    *,
    top: int,
    seed: int,
) -> Document:
    """Word the `top` rows. `mapped` holds some lines of the ranking, and their map."""
    one, many = "{count} unusual row of {total:,}", "{count} unusual rows of {total:,}"
    return report(
        "Unusual rows",
        rows.intake.file,
        [plural(found.n_unusual, one, many, total=len(found.ranked))],
        {
            "Which rows are unusual?": _listing(found, rows, top),
            "Where they lie": _pictures(found, mapped, top, seed, rows.intake.variable_labels),
        },
        [
            *account_blocks(rows, None if labels is None else labels.name),
            Text(" ".join(_method(found, labels))),
        ],
        command,
    )


def _listing(found: Outliers, rows: RowsInMemory, top: int) -> Iterator[Block]:
    ranked, count, total = found.ranked, found.n_unusual, len(found.ranked)
    one, many = "{count} row is unusual, of {total:,}.", "{count} rows are unusual, of {total:,}."
    none = "No row is unusually far from its cluster."
    yield lead(plural(count, one, many, total=total) if count else none)
    if rows.intake.n_cases and count:
        cases = rows.cases.frequencies[ranked["position"][ranked["unusual"]]].sum()
        yield brief(f"That is {number(cases)} of the {number(rows.cases.n_cases)} cases.")
    if count > top:
        yield brief(f"The first {top:,} are listed here, and the outliers file has all.")
    members, labels = ranked[ranked["ring"].notna()].groupby("ring"), rows.intake.variable_labels
    if members.ngroups:
        table = members.agg(
            size=("rank", "size"), rank=("rank", "min"), reasons=("reasons", "first")
        )
        table["members"] = [series(group.index, 4) for _, group in members]
        columns: Headings = {"size": "Rows"}
        if rows.intake.n_cases:  # one row of several cases may be a ring
            table["size"] = [int(rows.cases.frequencies[g["position"]].sum()) for _, g in members]
            columns = {"size": "Cases"}
        columns |= {"rank": "Best rank", "reasons": "Why", "members": "Members"}
        reading = (
            "Remote rows that are much like each other, and so may have one cause. They need not "
            "each be unusual. The reasons are those of the first member."
        )
        words = {"reasons": reasons_in_words(members.head(1), labels)}
        yield Table("rings", "Rings", table, reading, columns=columns, words=words, brief=True)
    columns = {ranked.index.name: "Row", "rank": "Rank", "score": "Score"}
    columns |= {"unusual": "Unusual"} if 0 < count < top else {}
    columns |= {"ring": "Ring"} if members.ngroups else {}
    tails = "In a long tail, a value counts by how rare it is. " if len(found.long_tailed) else ""
    reading = (
        "The score is a row's distance from its cluster's centre, as a multiple of the typical "
        f"one. {tails}Above {number(found.limit)}, a row is unusual."
    )
    listed = ranked.iloc[:top].drop(columns=["position", "cluster", "measured_from"])
    columns |= {"reasons": "Against its cluster"}
    words = {"reasons": reasons_in_words(listed, labels)}
    yield Table(
        "outliers", "The farthest rows", listed, reading, columns=columns, words=words, brief=True
    )
    assert rows.prepared is not None
    variables = rows.prepared.described[rows.prepared.preparation.columns]
    values = variables.iloc[ranked["position"].iloc[:top]].set_axis(listed.index)
    yield Table("values", "Their values", values, "In the table's own units.")


def _pictures(
    found: Outliers,
    mapped: tuple[pd.DataFrame, Projection] | None,
    top: int,
    seed: int,
    titles: Mapping[str, str],
) -> Iterator[Block]:
    ranked = found.ranked
    leading = ranked.iloc[: min(top, _MOST_DRAWN)]
    spec = charts.bars.spec(leading["score"], "Score", line=found.limit)
    yield Chart("scores", "The highest scores", spec, "Beyond the dashed line, a row is unusual.")
    deviations = found.deviations.iloc[: len(leading)]
    strongest = deviations.abs().max().nlargest(_MOST_DRAWN).index
    deviations = deviations.loc[:, deviations.columns.isin(strongest)]
    deviations.columns = titled(deviations.columns, titles)
    spec = charts.matrix.spec(deviations, "Deviation")
    reading = "Each variable's part in the score: red above the cluster's centre, and blue below."
    yield Chart("deviations", "What makes them so", spec, reading)
    if mapped is None:
        return
    shown, projection = mapped
    is_marked = shown["unusual"] | shown["ring"].notna()
    kinds = np.where(shown["ring"].notna(), "in a ring", shown["unusual"].map({True: "unusual"}))
    colours = kinds if is_marked.any() else None
    leading = shown.index[is_marked][:MOST_NAMED_OUTLIERS].tolist()
    named = None if labelled_rows(shown.index, None).all() else leading
    spec = charts.map.spec(
        projection, colours, titles=titles, row_labels=named, population=len(ranked), seed=seed
    )
    reading = "Principal components of those parts."
    if is_marked.any() and not is_marked.all():
        reading += " In choosing the axes, the coloured rows together count as much as the rest."
    yield Chart("map", "Map", spec, reading)


def _method(found: Outliers, labels: pd.Series | None) -> Iterator[str]:
    one = "Rows were measured against {count} cluster found by k-means."
    many = "Rows were measured against {count} clusters found by k-means."
    if labels is not None:
        one = "Rows were measured against {count} group of {column}."
        many = "Rows were measured against {count} groups of {column}."
    yield plural(len(found.centres), one, many, column=None if labels is None else labels.name)
    if count := int(found.ranked["tiny_cluster"].sum()):
        yield plural(
            count,
            "{count} row in a tiny cluster had the nearest larger one as the measure.",
            "{count} rows in tiny clusters had the nearest larger one as the measure, so that a "
            "few similar outliers cannot vouch for each other.",
        )
    if count := int(found.ranked["cluster"].isna().sum()):
        yield plural(
            count,
            "{count} row in no group had the nearest as the measure.",
            "{count} rows in no group had the nearest as the measure.",
        )
    if len(found.widened):
        yield (
            f"The most extreme values of {series(found.widened.index, 6)} had no say in the scale, "
            "so that they cannot hide lesser ones."
        )
    if len(found.long_tailed):
        yield f"Long tails were shortened in {series(found.long_tailed, 6)}."
