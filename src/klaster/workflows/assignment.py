"""Assign a table's rows by a saved model, and sum up where they went."""

from collections.abc import Hashable

import pandas as pd

from klaster.charts.wording import counted
from klaster.report.document import Block, Column, Document, Section, Table, Text
from klaster.workflows.model.model import Model
from klaster.workflows.model.rules import Normals


def assign_rows(model: Model, table: pd.DataFrame) -> pd.DataFrame:
    """Return the columns to add to `table`, with probabilities if the model has them."""
    return model.assign(table, probabilities=isinstance(model.rule, Normals))


def assignment_document(model: Model, assigned: pd.DataFrame) -> Document:
    """Count the rows, and the unusual ones, in each cluster."""
    noun, clusters = "cluster" if model.is_numbered else "group", model.centres.index
    by_cluster = assigned.groupby("cluster")["unusual"]
    counts = by_cluster.agg(rows="size", unusual="sum").reindex(clusters, fill_value=0)
    n_placed, n_unusual = int(counts["rows"].sum()), int(assigned["unusual"].sum())
    sizes = pd.Series([cluster.size for cluster in model.clusters], clusters)
    counts = counts.assign(share=counts["rows"] / max(n_placed, 1), model_share=sizes / sizes.sum())
    columns: dict[Hashable, str | Column] = {"cluster": Column(noun.title(), "plain")}
    if model.is_numbered and model.names:
        counts["name"], columns["name"] = [model.names.get(n, "") for n in clusters], "Name"
    columns |= {"rows": "Rows", "share": Column("Share", "percent")}
    columns |= {"model_share": Column("In the model", "percent"), "unusual": "Unusual"}
    blocks: list[Block] = [
        Text(f"Assigned {n_placed:,} of {counted(len(assigned), 'row')}.", "lead", brief=True),
        Table("assigned", f"Rows by {noun}", counts, columns=columns, brief=True),
    ]
    if n_unplaced := len(assigned) - n_placed:
        reason = f"In no {noun}, for a missing value or as noise: {counted(n_unplaced, 'row')}."
        blocks.append(Text(reason, "warning", brief=True))
    if n_unusual:
        reason = f"Far from every {noun}, and marked as unusual: {counted(n_unusual, 'row')}."
        blocks.append(Text(reason, "warning", brief=True))
    return Document("Assigned rows", "", [Section("Assigned rows", blocks)])
