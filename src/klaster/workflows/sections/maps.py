"""The rows on two axes."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from klaster import charts
from klaster.charts.spec import Data, Spec
from klaster.charts.wording import percent
from klaster.explain.maps.projection import Projection
from klaster.report.document import Block, Chart
from klaster.workflows.analysis.findings import Findings, Solution
from klaster.workflows.sections.common import by_k


def maps(findings: Findings) -> Iterator[Block]:
    """Draw the rows as they lie, and then as the clusters are best seen."""
    coordinates = findings.projection.coordinates.to_numpy()
    if coordinates.shape[1]:
        # With these the search can place even a row that the map does not draw.
        axes = dict(zip("xy", coordinates.T, strict=False))
        yield by_k(findings, partial(_maps, Data(row=np.arange(len(coordinates)), **axes)))


def _maps(places: Data, findings: Findings, solution: Solution) -> Iterator[Block]:
    projection = findings.projection
    spec = _draw(findings, solution, projection)
    spec["usermeta"]["places"] = places
    title = "Principal components" if projection.method == "pca" else "Map of the distances"
    yield Chart("map", title, spec, _reading(projection))
    canonical = solution.canonical
    if canonical and canonical.coordinates.shape[1] and projection.coordinates.shape[1] > 1:
        yield Chart(
            "canonical_map",
            "The view that best separates the clusters",
            _draw(findings, solution, canonical),
            "The canonical axes are chosen to pull these clusters apart, so they flatter them: "
            "even noise looks grouped here.",
        )


def _draw(findings: Findings, solution: Solution, projection: Projection) -> Spec:
    return charts.map.spec(
        projection,
        solution.sample_labels,
        names=solution.names,
        population=findings.intake.rows_used,
        seed=findings.settings.seed,
    )


def _reading(projection: Projection) -> str:
    if projection.coordinates.shape[1] == 1:
        return "The rows vary along one direction only, so the map is a histogram."
    reading = "Rows that are alike lie close together."
    share = projection.axes["share"].iloc[:2].sum()
    if share > 0:
        caution = ", so clusters that overlap here may still be apart" if share < 0.7 else ""
        reading += f" The map shows {percent(share)} of the variation{caution}."
    if projection.loadings is not None:
        reading += " An arrow points to where its variable is high."
    return reading
