"""Assign a table's rows by a saved model, and sum up where they went."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from klaster.arrays import Ints
from klaster.charts.wording import counted, series
from klaster.report.document import Block, Column, Document, Section, Table, Text
from klaster.workflows.model.model import Model
from klaster.workflows.model.rules import Normals


@dataclass(frozen=True)
class Tally:
    """Counts of assigned rows.

    Attributes
    ----------
    rows, unusual
        By cluster, and last in none.
    gaps
        By column of the model: the missing values of the rows in none.
    """

    rows: Ints
    unusual: Ints
    gaps: Ints

    def merge(self, other: "Tally") -> "Tally":
        """Count the rows of both."""
        return Tally(self.rows + other.rows, self.unusual + other.unusual, self.gaps + other.gaps)


def assign_rows(model: Model, table: pd.DataFrame) -> tuple[pd.DataFrame, Tally]:
    """Return the columns to add to `table`, with any probabilities; and their tally."""
    assigned = model.assign(table, probabilities=isinstance(model.rule, Normals))
    codes = model.centres.index.get_indexer(assigned["cluster"])
    count = partial(np.bincount, minlength=model.k + 1)
    places, unplaced = codes % (model.k + 1), model.steps()[0].read(table[codes < 0])
    unusual = places[assigned["unusual"].to_numpy()]
    return assigned, Tally(count(places), count(unusual), np.isnan(unplaced).sum(axis=0))


def assignment_document(model: Model, tally: Tally) -> Document:
    """Word where the rows went."""
    noun, clusters = "cluster" if model.is_numbered else "group", model.centres.index
    counts = pd.DataFrame({"rows": tally.rows[:-1], "unusual": tally.unusual[:-1]}, clusters)
    n_rows, n_placed = int(tally.rows.sum()), int(tally.rows[:-1].sum())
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
        reason = f"In no {noun}: {counted(n_unplaced, 'row')}{_causes(model, tally)}."
        blocks.append(Text(reason, "warning", brief=True))
    if n_unusual := int(tally.unusual.sum()):
        reason = f"Far from every {noun}, and marked as unusual: {counted(n_unusual, 'row')}."
        blocks.append(Text(reason, "warning", brief=True))
    return Document("Assigned rows", "", [Section("Assigned rows", blocks)])


def _causes(model: Model, tally: Tally) -> str:
    preparation, rule = model.steps()
    causes = ["as noise"] if (rule.labels < 0).any() else []
    if gapped := [name for name, gaps in zip(model.columns, tally.gaps, strict=True) if gaps]:
        causes.append(f"for a missing value in {series(gapped, last='or')}")
        if preparation.missing == "drop":
            causes[-1] += ". To place rows with gaps, make the model with --missing impute"
    return f", {' or '.join(causes)}" if causes else ""
