"""A small document with every kind of block, and names that trouble other tools."""

import numpy as np
import pandas as pd

import klaster as kl
from klaster.report import document as doc
from tests.charts import AWKWARD, AWKWARD_COLUMNS

HOSTILE = "[red]\x1b[2J<img src=x onerror=alert(1)>{{ 7 * 7 }}"


def sample_document():
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(8, 4)), AWKWARD, AWKWARD_COLUMNS)

    def sizes(k):
        frame = pd.DataFrame(
            {"size": 1500 // np.arange(1, k + 1), "share": 1 / k, "p": [1e-9, np.nan, 0.25][:k]},
            pd.RangeIndex(1, k + 1, name="cluster"),
        )
        columns = {
            "size": "Rows",
            "share": doc.Column("Share", "percent"),
            "p": doc.Column("p", "p"),
        }
        return doc.Table("sizes", "Sizes", frame, "How large.", columns=columns, brief=True)

    blocks = [
        doc.Text(HOSTILE, "lead", brief=True),
        doc.Facts([doc.Fact("Rows", "8", HOSTILE)]),
        doc.Cards([doc.Card(1, "北京", "8 rows", 1, HOSTILE)], brief=True),
        doc.ByK({k: [sizes(k)] for k in (2, 3)}),
        doc.Folded("Detail", [doc.Table("rows", "Rows: [all]/*?", rows, "=1+1")]),
        doc.Chart("map", "Map", kl.charts.scatter.spec(rows, *AWKWARD_COLUMNS[:2])),
        doc.Command("klaster analyze " + "long-name-" * 12, brief=True),
    ]
    return doc.Document("</title>", HOSTILE, [doc.Section("All", blocks)], k=3)
