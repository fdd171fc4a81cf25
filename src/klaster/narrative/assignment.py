"""The summary of assigned rows: where they went, and whether they have drifted."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from klaster.arrays import Floats
from klaster.formatting import percent, plural, row_count, series
from klaster.model.model import AssignedCounts, Model
from klaster.model.moves import Moves
from klaster.narrative.blocks import Headings, brief, lead, warning
from klaster.report.document import Block, Column, Document, Section, Table
from klaster.tables.preparation.variables import Variable


@dataclass(frozen=True)
class Drift:
    """How new rows differ from a model's own.

    Attributes
    ----------
    shifted
        The variables, the most changed first, each with the changes in the shares under its cuts.
    is_general
        Whether all the rows show those changes. If not, too many are unusual, and those do.
    """

    shifted: list[tuple[Variable, Floats]]
    is_general: bool


_MOST_EARLIER = 20  # a column with more values, and strange ones, is no earlier segmentation

_CLUSTER_WORDS = {
    "heading": "Cluster",
    "title": "Rows by cluster",
    "in_none": "In no cluster: {rows}.",
    "far_from_own": "Far from their own cluster, and marked as unusual: {rows}.",
    "far_from_all": "Far from every cluster, and marked as unusual: {rows}.",
}
_GROUP_WORDS = {
    "heading": "Group",
    "title": "Rows by group",
    "in_none": "In no group: {rows}.",
    "far_from_own": "Far from their own group, and marked as unusual: {rows}.",
    "far_from_all": "Far from every group, and marked as unusual: {rows}.",
}


def assignment_document(model: Model, tally: AssignedCounts, drift: Drift | None) -> Document:
    """Word where the rows went, and their `drift` if they have one."""
    clusters = model.centres.index
    words = _CLUSTER_WORDS if model.is_numbered else _GROUP_WORDS
    counts = pd.DataFrame({"rows": tally.rows[:-1], "unusual": tally.unusual[:-1]}, clusters)
    n_rows, n_placed = int(tally.rows.sum()), int(tally.rows[:-1].sum())
    sizes = pd.Series([cluster.size for cluster in model.clusters], clusters)
    counts = counts.assign(share=counts["rows"] / max(n_placed, 1), model_share=sizes / sizes.sum())
    columns: Headings = {"cluster": Column(words["heading"], "plain")}
    if model.is_numbered and model.names:
        counts["name"], columns["name"] = [model.names.get(n, "") for n in clusters], "Name"
    columns |= {"rows": "Rows", "share": Column("Share", "percent")}
    columns |= {"model_share": Column("In the model", "percent"), "unusual": "Unusual"}
    one, many = "Assigned {placed:,} of {count} row.", "Assigned {placed:,} of {count} rows."
    blocks: list[Block] = [
        lead(plural(n_rows, one, many, placed=n_placed)),
        Table("assigned", words["title"], counts, columns=columns, brief=True),
    ]
    if tally.moves and len(tally.moves.counts):
        blocks += _moves(model, tally.moves)
    if tally.n_incomplete:
        one = "{count} row lacks some values, and was placed by its others."
        many = "{count} rows lack some values, and were placed by their others."
        blocks.append(brief(plural(tally.n_incomplete, one, many)))
    if tally.n_totals:
        one = "{count} row was skipped as a total of others."
        many = "{count} rows were skipped as totals of others."
        way_out = "A model that is made with --keep-totals takes every row."
        blocks.append(brief(plural(tally.n_totals, one, many), way_out))
    if n_unplaced := n_rows - n_placed - tally.n_totals:
        in_none = words["in_none"].format(rows=row_count(n_unplaced))
        blocks.append(warning(" ".join([in_none, *_causes(model, tally)])))
    if n_unusual := int(tally.unusual.sum()):
        far = words["far_from_own" if model.judged_by == "own_cluster" else "far_from_all"]
        blocks.append(warning(far.format(rows=row_count(n_unusual))))
    if drift is not None:
        blocks.append(warning(_drift(model, tally, drift)))
    return Document("Assigned rows", "", [Section("Assigned rows", blocks)])


def _moves(model: Model, moves: Moves) -> Iterator[Block]:
    """Set the earlier clusters against the new. Rows can stay only if those are the model's own."""
    keys, counts = model.centres.index, moves.counts
    places = moves.places_among(keys, {number: str(name) for number, name in model.names.items()})
    are_own = bool((places >= 0).all())
    if not are_own and len(counts) > _MOST_EARLIER:
        yield brief(
            f"The column '{moves.column}' has {len(counts):,} values, too many to show who moved."
        )
        return
    texts = counts.index.tolist()
    n_digits = [len(text) * text.isdigit() for text in texts]  # so that 10 comes after 9
    order = np.lexsort((texts, n_digits, np.where(places < 0, model.k, places)))
    counts, places = counts.iloc[order], places[order]
    table = counts.set_axis([*keys, "in_none"], axis=1).rename_axis("earlier")
    columns: Headings = {"earlier": "Earlier"}
    for number, key in enumerate(keys, start=1):
        name = str(model.names.get(number, ""))
        columns[key] = Column(name, cluster=number if model.is_numbered else None)
    if table["in_none"].any():
        columns["in_none"] = "In none"
    placed = counts.iloc[:, :-1].sum(axis=1)
    if are_own and (n_placed := int(placed.sum())):
        stayed = counts.to_numpy()[np.arange(len(counts)), places]
        table["stayed"], columns["stayed"] = stayed / placed, Column("Stayed", "percent")
        n_moved = n_placed - int(stayed.sum())
        one = "Against the column '{column}', {count} of {rows} has moved ({share})."
        many = "Against the column '{column}', {count} of {rows} have moved ({share})."
        share, rows = percent(n_moved / n_placed), row_count(n_placed)
        yield brief(plural(n_moved, one, many, column=moves.column, rows=rows, share=share))
    title = f"Who moved: from '{moves.column}' (down) to now (across)"
    yield Table("moves", title, table, columns=columns, brief=True)


def _drift(model: Model, tally: AssignedCounts, drift: Drift) -> str:
    """Say how the new rows as a whole differ from the model's own."""
    assert model.baseline is not None
    changes = series((_change(*each) for each in drift.shifted), 6)
    how = f"They differ in {changes}."
    if not drift.is_general:
        share = tally.unusual[:-1].sum() / tally.rows[:-1].sum()
        how = (
            f"Of the assigned rows, {share:.0%} are unusual, against "
            f"{model.baseline.unusual:.0%} of the model's. "
        )
        how += f"Those rows differ in {changes}." if changes else "No one variable shows it."
    return (
        f"The new rows have drifted from those that the model was made from. {how} Check their "
        "units and their source, or make a new model."
    )


def _change(variable: Variable, shifts: Floats) -> str:
    """Name a variable with its direction, given the changes in the shares under its cuts."""
    if variable.kind == "category":
        return f"{variable.name} (other shares)"
    if shifts.min() < 0 < shifts.max():
        return f"{variable.name} (another spread)"
    is_up = shifts.min() < 0
    if variable.kind == "date":
        return f"{variable.name} (later)" if is_up else f"{variable.name} (earlier)"
    return f"{variable.name} (higher)" if is_up else f"{variable.name} (lower)"


def _causes(model: Model, tally: AssignedCounts) -> Iterator[str]:
    """Say why some rows are in no cluster."""
    preparation, rule = model.steps()
    has_noise = (rule.labels < 0).any()
    lacking = (name for name, n in zip(preparation.columns, tally.missing, strict=True) if n)
    columns = series(lacking, last="or")
    if columns and has_noise:
        yield f"Such rows are noise, or have a missing value in {columns}."
    elif columns:
        yield f"Such rows have a missing value in {columns}."
    elif has_noise:
        yield "Such rows are noise."
    if columns and (model.fills_from_centres or preparation.missing == "estimate"):
        yield "A row needs half of its values."
    elif columns and preparation.missing == "drop" and model.method != "typing":
        yield "To place them, make the model with --missing estimate."
