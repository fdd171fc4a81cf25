"""The rows on two axes."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from klaster import charts
from klaster.analysis.findings import Findings, Solution
from klaster.charts.text import RowLabels, labelled_rows
from klaster.charts.vega.spec import ChartData
from klaster.explain.maps.projection import Projection
from klaster.explain.maps.supplementary import with_variables
from klaster.formatting import percent
from klaster.narrative.analysis.common import by_k, clustered_variables
from klaster.narrative.blocks import in_words
from klaster.narrative.map import TSNE_CAUTION, tsne_sample
from klaster.narrative.outliers import MOST_NAMED_OUTLIERS
from klaster.report.document import Block, Chart

_FAITHFUL_SHARE = 0.7  # the usual rule of thumb for enough components


def maps(findings: Findings) -> Iterator[Block]:
    """Draw the rows as they lie, and then as the clusters are best seen."""
    coordinates = findings.projection.coordinates.to_numpy()
    if coordinates.shape[1]:
        # With these the search can place even a row that the map does not draw.
        axes = dict(zip("xy", coordinates.T, strict=False))
        places = ChartData(row=np.arange(len(coordinates)), **axes)
        yield by_k(findings, partial(_maps, places, _on_variables(findings, findings.projection)))


def _on_variables(findings: Findings, projection: Projection) -> Projection:
    """Let the arrows show the table's own variables, where scores were clustered in their place."""
    table = None if projection.loadings is None else clustered_variables(findings)
    if table is None:
        return projection
    return with_variables(projection, table, findings.sample.typical_weights)


def _named_rows(findings: Findings, solution: Solution) -> RowLabels:
    """Name every row if there is room for that, and otherwise the most unusual ones."""
    rows, outliers = findings.sample.rows, solution.outliers
    if outliers is None or labelled_rows(rows, None).all():
        return None
    unusual = outliers.ranked.index[: min(outliers.n_unusual, MOST_NAMED_OUTLIERS)]
    return list(unusual[unusual.isin(rows)])


def _maps(
    places: ChartData, projection: Projection, findings: Findings, solution: Solution
) -> Iterator[Block]:
    canonical, named = solution.canonical, _named_rows(findings, solution)
    looks: dict[str, Any] = {
        "labels": solution.sample_labels,
        "names": solution.names,
        "titles": findings.intake.variable_labels,
        "population": findings.intake.rows_used,
        "seed": findings.settings.seed,
    }
    spec = charts.map.spec(projection, row_labels=named, **looks)
    spec["usermeta"]["places"] = places
    title = "Principal components" if projection.method == "pca" else "Map of the distances"
    yield Chart("map", title, spec, _reading(projection, has_unusual=bool(named)))
    # On the further maps, placing every label afresh for each k would be slow.
    row_labels = None if solution.k == findings.k else False
    if findings.tsne:
        yield _tsne(findings.tsne, looks, row_labels)
    if findings.settings.scatter:
        yield _scatter(findings, looks)
    if canonical and canonical.coordinates.shape[1] and projection.coordinates.shape[1] > 1:
        yield Chart(
            "canonical_map",
            "The view that best separates the clusters",
            charts.map.spec(_on_variables(findings, canonical), row_labels=row_labels, **looks),
            "The canonical axes are chosen to pull these clusters apart, so they flatter them: "
            "even noise looks grouped here.",
        )


def _tsne(tsne: Projection, looks: dict[str, Any], row_labels: bool | None) -> Chart:
    reading = f"Each row lies among its nearest neighbours. {TSNE_CAUTION}"
    if tsne.sampled_rows:
        reading += f" {tsne_sample(tsne.sampled_rows)}"
    spec = charts.map.spec(tsne, row_labels=row_labels, **looks)
    return Chart("tsne_map", "t-SNE map", spec, reading)


def _scatter(findings: Findings, looks: dict[str, Any]) -> Chart:
    x, y = map(findings.intake.measure, findings.settings.scatter or ())
    table, preparation = findings.sample.table, findings.intake.preparation
    skewed = preparation.logged if preparation else []
    logged = [name for name in (x, y) if name in skewed and table[name].min() > 0]
    spec = charts.scatter.spec(table, x, y, logged=logged, **looks)
    up, across = in_words([y, x], findings.intake.variable_labels)
    return Chart(
        "scatter", f"{up} against {across}", spec, "Each row, in the variables' own units."
    )


def _reading(projection: Projection, has_unusual: bool) -> str:
    if projection.coordinates.shape[1] == 1:
        return "The rows vary along one direction only, so the map is a histogram."
    reading = "Rows that are alike lie close together."
    share = projection.axes["share"].iloc[:2].sum()
    if share >= _FAITHFUL_SHARE:
        reading += f" The map shows {percent(share)} of the variation."
    elif share > 0:
        reading += (
            f" The map shows {percent(share)} of the variation, so clusters that overlap here may "
            "still be apart."
        )
    if projection.loadings is not None:
        reading += " An arrow points to where its variable is high."
    if projection.categories is not None:
        reading += " A category lies at the middle of its rows."
    if has_unusual:
        reading += " The most unusual rows are named."
    return reading
