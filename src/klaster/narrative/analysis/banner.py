"""The banner table as its reader gets it: figures, the letters under them, and their bases."""

from collections.abc import Hashable, Iterator
from itertools import groupby

import numpy as np
import pandas as pd

from klaster.analysis.findings import Findings, Solution
from klaster.arrays import Floats
from klaster.explain.banner import LEAST_BASE, LEVEL, cluster_bases, letter_of
from klaster.formatting import series
from klaster.narrative.analysis.common import distinct_labels, whole_of
from klaster.report.document import Block, Column, Folded, RowKind, Table, Text

_TITLE = "Banner table"
_SMALL_BASE = 30  # the custom of market research
_FULL_BASE = 0.95  # a variable with this share of each base has its errors to within 3%

# A row's kind, its variable, its heading, and its cells: for the whole, each cluster, and p.
_Line = tuple[RowKind, str, str, list[object]]


def banner_blocks(findings: Findings, solution: Solution) -> Iterator[Block]:
    """Give the banner table and its indices, for the chosen solution alone."""
    if solution.k < 2 or solution.profile is None:
        return
    if solution.k != findings.k:
        advice = "The command under “Data and method” gives it for this one."
        yield Folded(_TITLE, [Text(f"It is kept for the chosen solution only. {advice}", "note")])
        return
    banner, has_weights = findings.banner, findings.intake.has_weights
    whole = whole_of(solution)
    columns: dict[Hashable, str | Column] = {"variable": "Variable", "row": ""}
    columns["all"] = Column(whole.capitalize(), "by_row")
    names = {n: solution.names.get(n, "") for n in solution.sizes.index}
    plain = {n: Column(name, "by_row", n) for n, name in names.items()}
    lettered = {
        n: Column(f"{name} ({letter_of(n - 1)})".strip(), "by_row", n) for n, name in names.items()
    }
    is_tested = not banner["clustered_on"].all()
    shown = columns | lettered | {"p": Column("p", "p")} if is_tested else columns | plain
    bases = cluster_bases(solution.profile.sums)
    lines = list(_banner_lines(banner, bases, solution.sizes, has_weights))
    tables = [_table("banner", _TITLE, _caption(banner, bases, has_weights), lines, shown)]
    if lines := list(_index_lines(banner)):
        reading = (
            f"Each cluster's share or mean, with that of {whole} as 100. Red is 120 or more, and "
            "blue 80 or less. A variable with negative values has no index."
        )
        tables.append(_table("banner_index", "Banner index", reading, lines, columns | plain))
    yield Folded(_TITLE, tables)


def _table(
    name: str, title: str, caption: str, lines: list[_Line], columns: dict[Hashable, str | Column]
) -> Table:
    kinds, variables, headings, cells = zip(*lines, strict=True)
    index = pd.MultiIndex.from_arrays([variables, headings], names=["variable", "row"])
    keys = ["all", *range(1, len(cells[0]) - 1), "p"]
    frame = pd.DataFrame(list(cells), index, keys, object)
    frame = frame[[key for key in keys if key in columns]]
    return Table(name, title, frame, caption, columns=columns, row_kinds=kinds)


def _banner_lines(
    banner: pd.DataFrame, bases: dict[str, Floats], sizes: pd.Series, has_weights: bool
) -> Iterator[_Line]:
    """Give the bases, and then each variable. One with many missing values has its own bases."""
    values, letters = _whole_first(banner["value"]), banner["letters"].to_numpy().tolist()
    headings = {"base": "Unweighted base", "effective_base": "Effective base"}
    headings = headings if has_weights else {"base": "Base"}
    for key, heading in headings.items():
        yield "base", "", heading, [*np.roll(bases[key], 1).tolist(), None]
    yield "share", "", "Share", [1.0, *(sizes / sizes.sum()).tolist(), None]
    own_bases = {heading: _whole_first(banner[key]) for key, heading in headings.items()}
    is_short = (banner["base"].to_numpy() < _FULL_BASE * bases["base"]).any(axis=1)
    is_made = banner["clustered_on"].tolist()
    p_values = banner["p"].tolist()
    for title, rows in _variables(banner):
        variable = f"{title}\N{NO-BREAK SPACE}†" if is_made[rows[0][0]] else title
        for place, (row, kind, heading) in enumerate(rows):
            is_own_test = not place or p_values[row] != p_values[row - 1]
            p = p_values[row] if is_own_test and pd.notna(p_values[row]) else None
            yield kind, variable, heading, [*values[row], p]
            if any(letters[row]):
                yield "letters", variable, "", [None, *letters[row], None]
        if is_short[last := rows[-1][0]]:
            for heading, cells in own_bases.items():
                yield "base", variable, heading, [*cells[last], None]


def _index_lines(banner: pd.DataFrame) -> Iterator[_Line]:
    indices = banner["index"].to_numpy().tolist()
    is_shown = banner["index"].notna().any(axis=1).tolist()
    for variable, rows in _variables(banner):
        for row, _, heading in rows:
            if is_shown[row]:
                yield "index", variable, heading, [100.0, *indices[row], None]


def _variables(banner: pd.DataFrame) -> Iterator[tuple[str, list[tuple[int, RowKind, str]]]]:
    """Give each variable's title, with the place, the kind and the heading of each of its rows."""
    names = banner.index.get_level_values("variable")
    titles = distinct_labels(dict(zip(names, banner["label"], strict=True)))
    for name, run in groupby(enumerate(banner.index), lambda each: each[1][0]):
        rows: list[tuple[int, RowKind, str]] = []
        for row, (_, statistic, category) in run:
            heading = {"mean": "Mean", "top_two": f"Top 2 ({category})"}.get(statistic, category)
            rows.append((row, "mean" if statistic == "mean" else "share", heading))
        yield titles[name], rows


def _whole_first(part: pd.DataFrame) -> list[list[object]]:
    return list(np.roll(part.to_numpy(np.float64), 1, axis=1).tolist())


def _caption(banner: pd.DataFrame, bases: dict[str, Floats], has_weights: bool) -> str:
    figures = (
        "Weighted means and column percentages" if has_weights else "Means and column percentages"
    )
    sentences = [
        f"{figures}, of those who have the variable. If over {1 - _FULL_BASE:.0%} of a cluster "
        "lack it, its own base is given."
    ]
    if not banner["clustered_on"].all():
        sentences.append(
            "Letters under a figure name the clusters that it is significantly above. Where the "
            f"clusters do not differ, a row has at most a {LEVEL:.0%} chance of any letter "
            "(Bonferroni). p tests all the clusters at once."
        )
    sentences.append("† This variable made the clusters, so it gets no test and no letters.")
    sizes = bases["effective_base"][:-1].round()
    base = "effective base" if has_weights else "base"
    if small := [place + 1 for place in np.flatnonzero(sizes < _SMALL_BASE)]:
        which = "cluster" if len(small) == 1 else "clusters"
        sentences.append(
            f"Take care with {which} {series(small)}: the {base} is under {_SMALL_BASE}."
        )
    tested = banner.loc[~banner["clustered_on"], "effective_base"]
    if (tested.round() < LEAST_BASE).any(axis=None):
        sentences.append(f"A figure whose {base} is under {LEAST_BASE} gets no letters.")
    return " ".join(sentences)
