"""A reader sees the questions' words and an analyst's terms, and the results keep their codes."""

import html
import json
import re

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from scipy.stats import pearsonr
from typer.testing import CliRunner

import klaster as kl
from klaster.cli.main import build_app
from klaster.explain.maps.supplementary import with_variables
from klaster.report.document import Cards, Chart
from tests.charts import scene, texts
from tests.cli.test_commands import klaster

QUESTIONS = {"N1": "I anger easily, and often", "N2": "I feel blue", "N3": "I panic"}


@pytest.fixture(scope="module")
def survey(tmp_path_factory):
    random, groups = np.random.default_rng(0), np.arange(240) % 2
    table = pd.DataFrame(random.normal(5 * groups[:, None], size=(240, 3)), columns=[*QUESTIONS])
    table = table.assign(region=np.where(groups, "north", "south"), pet=["cat", "dog", "fish"] * 80)
    table.loc[9, "N2"] = 12
    path = tmp_path_factory.mktemp("survey") / "survey.sav"
    pyreadstat.write_sav(table, path, column_labels=QUESTIONS)
    return path


def words_of(page):
    """Return a page's text, without its scripts and commands."""
    text = re.sub(r"(?s)<(script|style|pre).*?</\1>", "", page.read_text(encoding="utf-8"))
    return html.unescape(re.sub("<[^>]*>", "\n", text))


def test_cards_tables_and_maps_use_labels_but_rules_and_results_do_not(survey, tmp_path):
    analysis = kl.analyze(survey, k=2, columns=[*QUESTIONS], draws=19)
    card = analysis.document.find(Cards)[0].cards[0]
    assert "“I anger easily, and often” (N1)" in card.text
    assert re.match(r"N\d [≤>]", card.facts[-1].value)
    analysis.save(tmp_path / "page.html")
    lines = words_of(tmp_path / "page.html").splitlines()
    assert lines.count("N2: I feel blue") > lines.count("N2") == 1  # in the table of roles
    assert "high “I feel blue” (N2)" in "".join(lines)
    (drawn,) = (scene(each.spec) for each in analysis.document.find(Chart) if each.name == "map")
    assert {"N2: I feel blue", f"row {analysis.outliers.ranked.index[0]}"} <= set(texts(drawn))
    analysis.save(tmp_path / "results.json")
    tables = json.loads((tmp_path / "results.json").read_text(encoding="utf-8"))["tables"]
    assert {row["variable"] for row in tables["anova"]} == {*QUESTIONS}
    assert tables["outliers"][0]["why"].startswith("high N2")


@pytest.mark.parametrize(
    "options",
    [{"columns": ["N1", "region", "pet"]}, {"columns": [*QUESTIONS], "reduce": "components"}],
)
def test_the_page_shows_the_variables_and_not_their_scores(survey, options, tmp_path):
    analysis = kl.analyze(survey, k=2, method="ward", draws=19, **options)
    analysis.save(tmp_path / "page.html")
    assert re.findall(r"\w+_\w+", words_of(tmp_path / "page.html")) == []
    for chart in analysis.document.find(Chart):
        if chart.name in ("map", "heatmap"):
            written = " ".join(texts(scene(chart.spec), role=None))
            assert "I anger" in written
            assert not re.search(r"[a-z]_\d", written)


@pytest.mark.parametrize("command", ["map", "discriminant --groups region --stepwise"])
def test_no_code_reaches_a_reader(survey, tmp_path, command):
    klaster(f"{command} '{survey}' --out '{tmp_path}'")
    assert re.findall(r"\w+_\w+", words_of(tmp_path / "report.html")) == []


def test_supplementary_variables_are_correlations_and_means():
    table = kl.read_table("examples/penguins.csv").dropna()
    projection = kl.project(table[["bill_length_mm", "bill_depth_mm"]])
    found = with_variables(projection, table[["body_mass_g", "sex"]], np.ones(len(table)))
    axes = projection.coordinates
    correlations = [pearsonr(table["body_mass_g"], axes[axis]).statistic for axis in axes]
    np.testing.assert_allclose(found.loadings.loc["body_mass_g"], correlations)
    np.testing.assert_allclose(found.categories.loc["sex"], axes.groupby(table["sex"]).mean())


def test_slides_tell_apart_the_variables_that_share_a_label(survey, tmp_path):
    table, path = pyreadstat.read_sav(survey)[0], tmp_path / "grid.sav"
    pyreadstat.write_sav(table, path, column_labels=QUESTIONS | {"N2": "How?", "N3": "How?"})
    analysis = kl.analyze(path, k=2, columns=[*QUESTIONS], method="kmeans", draws=19)
    (means,) = (each.figure for each in analysis.document.slides() if "compare" in each.title)
    assert means.frame.index.tolist() == [QUESTIONS["N1"], "How? (N2)", "How? (N3)"]


def test_a_terminal_without_our_signs_spells_them_out(survey, tmp_path):
    line = ["discriminant", str(survey), "--groups", "region", "--out", str(tmp_path)]
    printed = CliRunner(charset="cp1252").invoke(build_app(), line).stdout
    assert "lambda" in printed
    assert "?" not in printed


def test_the_reasons_of_a_ring_use_labels(survey, tmp_path):
    table, path = pyreadstat.read_sav(survey)[0], tmp_path / "ring.sav"
    table.loc[:2, [*QUESTIONS]] = [[0, 0, 40], [0.1, 0, 40.1], [0, 0.1, 40.2]]
    pyreadstat.write_sav(table, path, column_labels=QUESTIONS)
    klaster(f"outliers '{path}' --out '{tmp_path / 'out'}'")
    rings = words_of(tmp_path / "out" / "report.html").partition("Rings")[2]
    assert "“I panic” (N3)" in rings.partition("The farthest rows")[0]
