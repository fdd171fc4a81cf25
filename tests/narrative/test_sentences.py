"""The report's figures, recomputed from the output table; and its words, against what ran."""

import operator
import re
from functools import cache

import numpy as np
import pandas as pd
import pyreadstat
import pytest

import klaster as kl
from klaster.formatting import percent
from klaster.jobs.options import AnovaOptions, Output
from klaster.jobs.registry import JOBS
from klaster.narrative.analysis.common import overall_p
from klaster.report.document import Cards, Chart, Facts, Table, Text
from klaster.report.grid import lay_out
from tests import reference
from tests.quick import analyze, blobs

COUNTRIES = pd.read_csv(reference.DATA / "gapminder2007.csv")
MEASURES = ["lifeExp", "pop", "gdpPercap"]
WEIGHTS = 0.3 + np.arange(len(COUNTRIES)) % 4
CENTRES = COUNTRIES.loc[[0, 5, 24], MEASURES]
RUNS = {
    "vote": {"k": [2, 3, 5], "method": "ward"},
    "fixed k": {"k": 3, "method": "kmeans"},
    "noise": {"method": "hdbscan", "parameters": {"min_cluster_size": 5}},
    "least size": {"min_size": 10, "k": 8},
    "height": {"height": 7.5},
    "merged": {"k": 4, "merge": [3, 4]},
    "centres": {"centres": CENTRES},
    "classified": {"centres": CENTRES, "classify_only": True},
    "mixture": {"method": "mixture", "k": range(2, 4), "covariance": "diag"},
    "weights and noise": {"min_size": 12, "k": 6, "weights": WEIGHTS},
}
COMPARISONS = {"≤": operator.le, ">": operator.gt}


@cache
def run(name):
    return analyze(COUNTRIES, **RUNS[name])


def words(document):
    captions = [f"{each.title}. {each.caption}" for each in document.find(Table | Chart)]
    return " ".join([*(each.text for each in document.find(Text)), *captions])


def tables(document):
    return {table.name: table for table in document.find(Table)}


def explained(values, clusters, weights):
    def scatter(rows):
        offsets = values[rows] - np.average(values[rows], 0, weights[rows])
        return (weights[rows] @ offsets**2).sum()

    within = sum(scatter(clusters == each) for each in set(clusters) - {0})
    return 1 - within / scatter(clusters > 0)


@pytest.mark.parametrize("name", RUNS)
def test_the_figures_are_those_of_the_output_table(name):
    analysis, weights = run(name), RUNS[name].get("weights", np.ones(len(COUNTRIES)))
    document, text = analysis.document, words(run(name).document)
    clusters = analysis.assignments["cluster"].fillna(0).to_numpy(int)
    is_placed, count = clusters > 0, np.count_nonzero(clusters)

    facts = {fact.label: fact.value for fact in document.find(Facts)[0].facts}
    values = COUNTRIES[MEASURES].assign(pop=np.log(COUNTRIES["pop"])).to_numpy()
    z = values / np.sqrt(np.cov(values.T, aweights=weights).diagonal())
    share = percent(explained(z, clusters, weights))
    assert (facts["Rows clustered"], facts["Explained"]) == (str(count), share)
    assert f"explains {share} of the variance" in text
    for column, figure in re.findall(r"(lifeExp|pop|gdpPercap) \((\d+%)\)", text):
        assert figure == percent(explained(COUNTRIES[column].to_numpy(), clusters, weights))

    for card in document.find(Cards)[0].cards:
        is_member = clusters == card.cluster
        size = weights @ is_member
        assert f"({percent(size / (weights @ is_placed))}" in card.size
        assert (" of " in card.size) == (count < 142)
        rule, meets = card.facts[-1], np.ones(142, bool)
        for column, sign, value in map(str.split, rule.value.split(" and ")):
            meets &= COMPARISONS[sign](COUNTRIES[column].to_numpy(), float(value.replace(",", "")))
        hits = weights @ (meets & is_member)
        precision, coverage = percent(hits / (weights @ meets)), percent(min(hits / size, 1))
        assert rule.meaning == f"(precision {precision}, coverage {coverage})"

    overall = lay_out(tables(document)["means"])[-1]
    assert overall.column.heading == ("All rows" if count == 142 else "All rows in clusters")
    means = np.average(COUNTRIES[MEASURES][is_placed], 0, weights[is_placed])
    np.testing.assert_allclose(overall.values, means)
    assert ("142 rows were clustered" in text) <= (count == 142)
    assert (f"{142 - count} fell in no cluster" in text) == (count < 142)


@pytest.mark.parametrize("name", RUNS)
def test_only_what_ran_is_described(name):
    text = words(run(name).document)
    assert ("vote" in text) == (name in ("vote", "mixture"))
    is_tested_as_made = name in ("vote", "fixed k", "height")
    assert ("not those on show" in text) != is_tested_as_made
    assert ("search over k" in text) == (name not in ("noise", "centres", "classified"))
    expected = {
        "vote": "Among 2, 3 and 5 clusters",
        "fixed k": "The analyst asked for 3 clusters",
        "noise": "that k-means makes of 82 of the 142 rows",
        "least size": "Branches of fewer than 10 cases",
        "height": "cut at the height 7.5 into",
        "merged": "Of 4 clusters, some were merged into a solution of 3",
        "centres": "started from the given centres",
        "classified": "gdpPercap by the nearest of the given centres",
        "mixture": "clustered again by a Gaussian mixture",
        "weights and noise": "with a weight below 12",
    }
    assert expected[name] in text


def test_a_resample_with_too_few_large_branches_still_shows_the_clusters_it_has():
    plain = analyze(COUNTRIES, method="ward", k=8).solution.stability
    assert run("least size").solution.stability.mean() > plain.mean() - 0.1


def test_a_matrix_is_explained_by_its_distances():
    distances = reference.table("eurodist")
    analysis = analyze(distances, metric="precomputed", k=3)
    squares, clusters = distances.to_numpy(float) ** 2, analysis.labels.to_numpy(int)
    within = sum(squares[clusters == n][:, clusters == n].mean(1).sum() for n in (1, 2, 3))
    text = words(analysis.document)
    assert f"explain {percent(1 - within / squares.mean(1).sum())} of the variation" in text
    assert "precision" not in text


def test_figures_from_a_sample_say_so(monkeypatch):
    monkeypatch.setattr("klaster.analysis.solutions._PAIR_ROWS", 100)
    analysis = analyze(blobs([200, 100])[0], metric="manhattan", k=range(2, 4))
    assert "the explained variation rest on a seeded sample" in words(analysis.document)
    sizes = [card.size.split()[0] for card in analysis.document.find(Cards)[0].cards]
    assert sizes == analysis.labels.value_counts().astype(str).tolist()


def test_a_comparison_states_the_base_of_figures_that_leave_rows_out():
    table = COUNTRIES.assign(continent=COUNTRIES["continent"].mask(COUNTRIES.index < 9))
    found = kl.compare(table, ["hdbscan", "ward"], against="continent", draws=19)
    text, left = words(found.document), found.labels["hdbscan"].isna().sum()
    assert f"hdbscan left {left} of the 142 rows in no cluster" in text
    assert "Some rows have no continent" in text
    assert "hdbscan arrived at that number by itself" in text
    crossed = pd.crosstab(found.labels["hdbscan"], table["continent"])
    shown = tables(found.document)["cross_hdbscan"].frame
    np.testing.assert_array_equal(shown[crossed.columns], crossed)


def fills():
    """Return two doses whose fills are near 50,000 and differ by tenths."""
    random, dose = np.random.default_rng(0), np.arange(80) % 2
    fill = 50_000 + 0.4 * dose + 0.05 * random.normal(size=80)
    return pd.DataFrame({"dose": np.where(dose, "high", "low"), "fill": fill})


def assert_told_apart(table, headings):
    shown = [each for each in lay_out(table) if each.column.heading in headings]
    assert len(shown) == len(headings)
    for row in zip(*(each.texts() for each in shown), strict=True):
        assert len(set(row)) == len(headings), row


def test_digits_follow_the_spread_in_an_analysis():
    shown = tables(analyze(fills(), k=2).document)
    assert_told_apart(shown["descriptives"], ["Mean", "95% from", "to"])
    assert_told_apart(shown["descriptives"], ["Least", "Median", "Greatest"])
    assert_told_apart(shown["contrasts"], ["Mean or share", "In all rows"])
    assert len({each.texts()[0] for each in lay_out(shown["means"])[1:]}) == 3


def test_digits_follow_the_spread_in_an_anova(tmp_path):
    fills().to_csv(tmp_path / "fills.csv", index=False)
    options = AnovaOptions(response="fill", factors=["dose"])
    document = JOBS["anova"].run(tmp_path / "fills.csv", options, Output()).document
    assert_told_apart(tables(document)["means"], ["Mean", "95% from", "to"])
    (chart,) = (each for each in document.find(Chart) if each.name == "means")
    for tip in chart.spec["data"].columns["tip"]:
        assert len(set(re.findall(r"[\d,.]+", tip))) == 3


def test_a_profile_counts_rows_in_no_cluster_against_a_rule_as_the_report_does():
    analysis = run("noise")
    found = kl.profile(COUNTRIES[MEASURES], analysis.labels).clusters
    np.testing.assert_allclose(found["precision"], analysis.profile.clusters["precision"])
    assert found["precision"].min() < 0.9


def test_the_verdict_and_the_methods_name_variables_by_their_labels(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"q1": rng.normal(np.arange(120) % 2 * 12), "q2": rng.normal(size=120)})
    path, labels = tmp_path / "survey.sav", {"q1": "Visits", "q2": "Spend"}
    pyreadstat.write_sav(table, path, column_labels=labels)
    text = words(analyze(path, k=2, method="ward").document)
    assert "“Visits” (q1) alone decides the clusters" in text
    assert "on 2 variables (“Visits” (q1) and “Spend” (q2))" in text


def test_a_choice_of_more_classes_than_bic_finds_is_explained():
    rng = np.random.default_rng(0)
    chances = np.repeat([[0.15] * 8, [0.85] * 8, [0.85] * 4 + [0.45] * 4], [130, 130, 55], axis=0)
    table = pd.DataFrame(np.where(rng.random(chances.shape) < chances, "yes", "no"))
    analysis = analyze(table.add_prefix("q"), k=range(2, 5))
    assert analysis.k == 3
    assert "BIC is lowest with 2 classes." in words(analysis.document)
    assert "AIC3 chose these 3. For the simpler model, give k=2." in words(analysis.document)


def test_the_warning_of_too_few_iterations_is_a_sentence():
    analysis = analyze(COUNTRIES, k=4, method="mixture", covariance="diag", max_iter=1)
    assert "The clusters had not settled when a Gaussian mixture" in words(analysis.document)


def test_the_summary_says_how_another_k_came_from_a_mixture():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(np.r_[rng.normal(0, 0.3, (150, 3)), rng.normal(1, 2, (150, 3))])
    analysis = analyze(table.add_prefix("v"), k=4)
    assert analysis.method == "mixture"
    summary = " ".join(each.text for each in analysis.document.find(Text) if each.brief)
    assert "The method's 2 clusters were then divided into 4" in summary
    assert "Left to choose, the search finds signs of 2 overlapping groups." in summary


@pytest.mark.parametrize(("n_apart", "verdict"), [(4, "none"), (6, "continuous")])
def test_signs_of_groups_are_a_hint_where_chance_explains_them(n_apart, verdict):
    rng = np.random.default_rng(3)
    rows = 0.25 * rng.normal(size=(44, 2))
    rows[:, 0] += rng.normal(size=44)
    rows[:, 1] += rows[:, 0]
    rows[:n_apart] = 0.1 * rng.normal(size=(n_apart, 2)) + [2, -1]
    analysis = kl.analyze(rows, draws=19)
    assert analysis.verdict == verdict
    assert re.search(r"signs of \d overlapping groups", words(analysis.document))
    assert ("only a hint" in words(analysis.document)) == (verdict == "none")


def test_a_measure_that_repeats_another_is_named():
    table = blobs([30, 30])[0]
    analysis = analyze(table.assign(charge=(0.17 * table["v0"]).round(3)), k=2, method="kmeans")
    assert "counts twice: charge repeats v0." in words(analysis.document)
    assert "counts twice" not in words(run("fixed k").document)


def test_few_draws_give_no_bound_that_belies_the_verdict():
    values = np.random.default_rng(0).normal(size=(120, 2))
    values[:60] += 8
    assert overall_p(kl.significance(values, draws=19)) == "p = 0.050"
    assert overall_p(kl.significance(values, draws=100)) == "p < 0.01"
