"""Assign a table's rows by a saved model, and sum up where they went."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from klaster.charts.wording import counted
from klaster.report.document import Block, Column, Document, Section, Table, Text
from klaster.workflows.model.model import Model
from klaster.workflows.model.rules import Normals


def assign_rows(model: Model, table: pd.DataFrame) -> pd.DataFrame:
    """Return the columns to add to `table`, with probabilities if the model has them."""
    return model.assign(table, probabilities=isinstance(model.rule, Normals))


def count_assigned(model: Model, assigned: pd.DataFrame) -> pd.DataFrame:
    """Count the `rows`, and the `unusual` ones, by cluster and last in none. Counts add up."""
    places = model.centres.index.get_indexer(assigned["cluster"]) % (model.k + 1)
    unusual = places[assigned["unusual"].to_numpy()]
    picked = {"rows": places, "unusual": unusual}
    return pd.DataFrame({name: np.bincount(picked[name], None, model.k + 1) for name in picked})


def assignment_document(model: Model, tally: pd.DataFrame) -> Document:
    """Word what `count_assigned` found."""
    noun, clusters = "cluster" if model.is_numbered else "group", model.centres.index
    counts, n_rows = tally.iloc[:-1].set_axis(clusters), int(tally["rows"].sum())
    n_placed, n_unusual = int(counts["rows"].sum()), int(tally["unusual"].sum())
    sizes = pd.Series([cluster.size for cluster in model.clusters], clusters)
    counts = counts.assign(share=counts["rows"] / max(n_placed, 1), model_share=sizes / sizes.sum())
    columns: dict[Hashable, str | Column] = {"cluster": Column(noun.title(), "plain")}
    if model.is_numbered and model.names:
        counts["name"], columns["name"] = [model.names.get(n, "") for n in clusters], "Name"
    columns |= {"rows": "Rows", "share": Column("Share", "percent")}
    columns |= {"model_share": Column("In the model", "percent"), "unusual": "Unusual"}
    blocks: list[Block] = [
        Text(f"Assigned {n_placed:,} of {counted(n_rows, 'row')}.", "lead", brief=True),
        Table("assigned", f"Rows by {noun}", counts, columns=columns, brief=True),
    ]
    if n_unplaced := n_rows - n_placed:
        has_noise = (model.steps()[1].labels < 0).any()
        cause = "for a missing value or as noise" if has_noise else "for a missing value"
        reason = f"In no {noun}, {cause}: {counted(n_unplaced, 'row')}."
        if not has_noise and model.steps()[0].missing == "drop":
            reason += " A model made with --missing impute would place them."
        blocks.append(Text(reason, "warning", brief=True))
    if n_unusual:
        reason = f"Far from every {noun}, and marked as unusual: {counted(n_unusual, 'row')}."
        blocks.append(Text(reason, "warning", brief=True))
    return Document("Assigned rows", "", [Section("Assigned rows", blocks)])
