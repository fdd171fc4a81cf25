import subprocess
import sys

import altair as alt
import numpy as np
import pandas as pd
import pytest

import klaster as kl
from tests.charts import AWKWARD, AWKWARD_COLUMNS, scene, texts

ROWS = [*AWKWARD, "bell\x07", *(f"r{n}" for n in range(31))]
COLUMNS = [*AWKWARD_COLUMNS, "tab\x0b"]


@pytest.fixture(scope="module")
def charts():
    values = np.random.default_rng(0).normal(size=(40, 5)) + 7 * (np.arange(40) % 2)[:, None]
    X = pd.DataFrame(values, ROWS, COLUMNS)
    tree, draw = kl.linkage(X), kl.charts
    labels = tree.cut(2)
    profile, assessment = kl.profile(X, labels), kl.assess(X, k=range(2, 5), draws=19)
    return {
        "bars": draw.bars(X.iloc[0], "Value"),
        "criteria": draw.criteria(assessment),
        "dendrogram": draw.dendrogram(tree, k=2),
        "dendrograms": draw.dendrograms({"a": tree, "b": tree}, k=2),
        "distributions": draw.distributions(profile),
        "gap": draw.gap(assessment),
        "heatmap": draw.heatmap(X, tree, k=2),
        "histogram": draw.histogram(X, COLUMNS[-1], labels),
        "intervals": draw.intervals(X, "Value", line=0),
        "lines": draw.lines(X.iloc[:5], "Row", "Value"),
        "map": draw.map(kl.project(X), labels, names={1: "</script>"}),
        "matrix": draw.matrix(X.corr(), "Correlation"),
        "mean_matrix": draw.mean_matrix(profile),
        "means": draw.means(profile),
        "null_band": draw.null_band(assessment.significance),
        "scatter": draw.scatter(X, *COLUMNS[-2:], labels, density=True),
        "silhouettes": draw.silhouettes(kl.quality(X, labels)),
        "splits": draw.splits(tree.cuts([2, 3])),
    }


@pytest.mark.parametrize("name", kl.charts.__all__)
def test_every_chart_is_valid_altair_and_saves(charts, name, tmp_path):
    assert isinstance(charts[name], alt.TopLevelMixin)
    charts[name].save(tmp_path / "chart.png")  # checks the schema too
    assert (tmp_path / "chart.png").stat().st_size > 3000


def test_a_notebook_gets_a_picture_that_needs_no_network(charts):
    ((kind, picture),) = charts["dendrogram"].properties(title="Mine")._repr_mimebundle_().items()
    assert kind == "image/svg+xml"
    assert "Mine" in picture
    assert "&lt;/script&gt;" in picture


def test_charts_combine_and_their_html_keeps_labels_as_text(charts):
    both = (charts["map"] | charts["dendrogram"]).to_dict()
    assert texts(scene(both)).count("北京") == 2
    assert charts["map"].to_html().count("</script>") == charts["bars"].to_html().count("</script>")


@pytest.mark.parametrize("name", ["means", "mean_matrix", "distributions"])
def test_awkward_columns_are_drawn_as_typed(charts, name):
    assert set(AWKWARD_COLUMNS) <= set(texts(scene(charts[name].to_dict()), role=None))


def test_a_report_does_not_import_altair():
    code = "import sys, klaster.workflows.sections.document, klaster.report.saving\n"
    code += "from klaster.charts import *\nassert 'altair' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
