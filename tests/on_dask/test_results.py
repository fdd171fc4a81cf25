"""On Dask, the results are those in memory."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from sklearn.datasets import make_circles
from sklearn.metrics import adjusted_rand_score

import klaster as kl
from klaster.on_dask import methods
from tests.on_dask import MEASURES, QUICK, sorted_groups, write_files

SUMS = ["size", "within_ss", "mean_distance", "max_distance", "exemplar", "farthest"]


def assert_same(found, expected):
    assert found.intake.left_out == expected.intake.left_out
    assert found.intake.missing_values == expected.intake.missing_values
    assert_frame_equal(found.intake.roles.table, expected.intake.roles.table)
    assert_frame_equal(found.centres, expected.centres, rtol=1e-9)
    assert_frame_equal(found.quality.clusters[SUMS], expected.quality.clusters[SUMS], rtol=1e-9)
    moments = ["n", "mean", "sd", "min", "max"]
    assert_frame_equal(found.profile.measures[moments], expected.profile.measures[moments])
    assert_frame_equal(found.profile.categories, expected.profile.categories)
    assert list(found.outliers.ranked.index) == list(expected.outliers.ranked.index)


def test_the_same_start_gives_the_result_in_memory(address, tmp_path):
    table = sorted_groups(120_000, apart=3)
    table.loc[::97, "a"] = np.nan
    table.loc[77_777, "kind"] = "once"
    cuts = [0, 5, *range(7000, 120_000, 7000)]  # an empty file, and more than one merge of many
    folder = write_files(table, tmp_path / "rows", cuts)
    options = {"centres": table[MEASURES].iloc[[1, 2, 3]], **QUICK}
    found, expected = kl.analyze(folder, scheduler=address, **options), kl.analyze(table, **options)
    assert_same(found, expected)
    assert len(found.solution.fit.history) == len(expected.solution.fit.history) > 3

    shares = np.bincount(found.sample.positions[found.sample.is_typical] // 12_000) / 2000
    assert shares == pytest.approx(1, abs=0.12)
    found.save(tmp_path / "report.html")
    assert "seeded sample" in (tmp_path / "report.html").read_text(encoding="utf-8")
    found.save_rows(tmp_path / "clusters.parquet")
    written = pd.read_parquet(tmp_path / "clusters.parquet")
    assert_frame_equal(written, table.join(expected.assignments), check_dtype=False)
    found.model.save(tmp_path / "model.json")
    assigned = kl.load_model(tmp_path / "model.json").assign(table)
    assert assigned["cluster"].equals(expected.labels)


def test_a_dask_frame_with_weights_categories_and_empty_partitions(client):
    table = sorted_groups(900).set_index("name")
    table["w"] = np.random.default_rng(1).uniform(0.5, 3, 900) * (table["counter"] >= 5150)
    table.iloc[400:410, 1] = np.nan
    frame = dd.from_pandas(table, npartitions=9, sort=False)
    is_wanted = lambda rows: (rows["counter"] < 5600) | (rows["counter"] >= 5700)  # noqa: E731
    frame, table = frame[is_wanted(frame)], table[is_wanted(table)]
    options = {"columns": [*MEASURES, "kind"], "weights": "w", "missing": "impute", **QUICK}
    options |= {"k": range(2, 5), "method": "kmeans", "names": {1: "first"}}
    found, expected = kl.analyze(frame, **options), kl.analyze(table, **options)
    assert (found.k, found.verdict) == (expected.k, expected.verdict)
    assert_same(found, expected)
    for name in ("assignments", "memberships"):
        lazy, known = getattr(found, name), getattr(expected, name)
        assert_frame_equal(lazy.compute(), known, check_dtype=False, check_index_type=False)
    assert found.labels.compute().tolist() == expected.labels.tolist()
    assert_same(found.merge([2, 3]), expected.merge([2, 3]))


def test_missing_values_are_estimated_as_in_memory(client):
    table = sorted_groups(600).assign(sparse=lambda rows: rows["a"][::3] ** 2)
    table.loc[::7, "a"] = np.nan
    options = {"centres": table[MEASURES].iloc[[1, 2, 3]], **QUICK}
    found = kl.analyze(dd.from_pandas(table, npartitions=3), **options)
    expected = kl.analyze(table, **options)
    assert found.intake.n_estimated == 86
    assert_same(found, expected)
    assert found.labels.compute().tolist() == expected.labels.tolist()


def test_totals_and_long_form_are_refused(client):
    table = sorted_groups(60)[["name", *MEASURES]]
    long = dd.from_pandas(table.melt("name"), npartitions=2)
    with pytest.raises(kl.KlasterError, match="long form"):
        kl.analyze(long)
    table.loc[60] = ["Total", *table[MEASURES].sum()]
    with pytest.raises(kl.KlasterError, match=r"totals of others: Total.*keep_totals=True"):
        kl.analyze(dd.from_pandas(table, npartitions=2))


def test_a_matrix_of_correlations_or_distances_is_not_taken_for_cases(client):
    correlations = (
        pd.DataFrame(np.random.default_rng(0).normal(size=(30, 8))).add_prefix("v").corr()
    )
    for matrix, words in ((correlations, "correlations or cov"), (1 - correlations, "distances")):
        with pytest.raises(kl.KlasterError, match=words):
            kl.analyze(dd.from_pandas(matrix, npartitions=2))


def test_the_questions_under_a_header_help_to_decide_the_roles(address, tmp_path):
    rng, names = np.random.default_rng(0), [f"Q{n}" for n in range(1, 8)]
    answers = pd.DataFrame(rng.integers(1, 6, (60, 7)), columns=names)
    questions = [*(f"How much do you like brand {n}?" for n in "ABCDEF"), "What is your income?"]
    ids = [f'{{"ImportId":"QID{n}"}}' for n in range(1, 8)]
    path = tmp_path / "survey.csv"
    pd.concat([pd.DataFrame([questions, ids], columns=names), answers]).to_csv(path, index=False)
    options = {"method": "kmeans", "k": 2, **QUICK}
    found = kl.analyze(path, scheduler=address, **options)
    assert found.columns == kl.analyze(path, **options).columns == names[:6]


def test_frequencies_and_weights_together(client):
    table, rng = sorted_groups(300)[MEASURES], np.random.default_rng(2)
    table = table.assign(w=rng.uniform(0.5, 3, 300), n=rng.integers(0, 4, 300))
    table.loc[:99, "n"] = 0  # a whole partition
    options = {"weights": "w", "frequencies": "n", "method": "kmeans", "k": 2, **QUICK}
    found = kl.analyze(dd.from_pandas(table, npartitions=3), **options)
    expected = kl.analyze(table, **options)
    assert found.intake.n_cases == expected.intake.n_cases == table["n"].sum()
    assert found.sample.frequencies.tolist() == expected.sample.frequencies.tolist()
    assert found.sizes.tolist() == pytest.approx(expected.sizes.tolist())
    assert found.quality.silhouette == pytest.approx(expected.quality.silhouette)


@pytest.mark.parametrize("method", ["auto", "kmeans"])
def test_sorted_files_hide_no_group(address, tmp_path, method):
    table = sorted_groups(110_000)
    table.loc[109_960:, MEASURES] += [300, 3000, 30_000]
    folder = write_files(table, tmp_path / "rows", [30_000, 60_000, 109_960])
    found = kl.analyze(folder, scheduler=address, method=method, k="3-5", scale="z", **QUICK).at(4)
    assert found.method == method.replace("auto", "two_step")
    truth = table["kind"].mask(table.index >= 109_960, "remote")
    assert found.sizes.tolist() == pytest.approx(truth.value_counts().tolist(), abs=3)
    assert (found.solution.sample_labels == 4).sum() == 40
    assert found.model.assign(table)["cluster"].value_counts().tolist() == found.sizes.tolist()


@pytest.mark.parametrize(
    "options",
    [
        {"method": "two_step", "linkage": "average", "k": "2-3"},
        {"method": "kmeans", "reduce": "components", "n_axes": 2, "k": "2-3"},
        {"centres": [[8, 0, 0], [99, 999, 9999], [0, 80, 0]], "classify_only": True},
    ],
)
def test_the_options_mean_what_they_do_in_memory(client, options):
    table = sorted_groups(300)
    found = kl.analyze(dd.from_pandas(table, npartitions=3), **options, **QUICK)
    expected = kl.analyze(table, **options, **QUICK)
    assert_same(found, expected)
    assert found.names == expected.names


def test_roles_follow_all_the_rows_and_not_a_sample(client, monkeypatch):
    monkeypatch.setattr("klaster.on_dask.scan._SAMPLE_ROWS", 30)
    table = sorted_groups(2000).assign(rare=0.0, flag=0)
    table.loc[[700, 1900], "rare"], table.loc[1234, "flag"] = [1.5, 2.5], 1
    found = kl.analyze(dd.from_pandas(table, npartitions=4), k="2-3", method="kmeans", **QUICK)
    reasons = found.intake.roles.table["reason"][["counter", "rare", "flag"]]
    assert reasons.tolist() == ["running_number", "measure", "two_valued"]


def test_the_default_chooses_on_its_sample_and_labels_every_row(address, tmp_path):
    values, truth = make_circles(6_000, noise=0.04, factor=0.5, random_state=0)
    pd.DataFrame(values, columns=["x", "y"]).to_parquet(tmp_path / "rings.parquet")
    found = kl.analyze(tmp_path / "rings.parquet", scheduler=address, k=[2, 3], draws=19)
    assert (found.method, found.verdict, found.k) == ("density", "separated", 2)
    found.save_rows(tmp_path / "out.parquet")
    saved = pd.read_parquet(tmp_path / "out.parquet")
    assert adjusted_rand_score(truth, saved["cluster"]) > 0.98
    assert found.model.assign(saved)["cluster"].tolist() == saved["cluster"].tolist()


def test_the_default_finds_its_segments_without_iterating_over_the_workers(client, monkeypatch):
    passes, sums = [], methods._RowSource.sums
    monkeypatch.setattr(
        methods._RowSource, "sums", lambda *given: passes.append(given) or sums(*given)
    )
    steps = np.random.default_rng(0).normal(size=(6_000, 3)) * [3, 2, 1]
    table = pd.DataFrame(steps.cumsum(axis=1)).add_prefix("v")
    found = kl.analyze(dd.from_pandas(table, npartitions=3), k=[2, 3], draws=19)
    assert (found.method, len(passes)) == ("kmeans", 1)  # which fills two-step's small groups
    expected = kl.analyze(table, k=[2, 3], draws=19)
    assert adjusted_rand_score(expected.labels, found.labels.compute()) > 0.9


def test_idle_columns_are_those_in_memory(address, tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(600, 5))).add_prefix("v")
    table["v0"] += 7 * rng.integers(5, size=600)
    table.loc[::50, "v4"] = np.nan
    folder = write_files(table, tmp_path / "rows", [200])
    found = kl.analyze(folder, scheduler=address, **QUICK)
    assert found.idle_columns == kl.analyze(table, **QUICK).idle_columns == list(table)[1:]


def test_a_survey_is_read_as_in_memory(address, tmp_path):
    rng = np.random.default_rng(0)
    words = np.array(["Never", "Rarely", "Sometimes", "Often", "Always", "Don't know"])
    chances = [0.2, 0.2, 0.2, 0.2, 0.195, 0.005]
    table = pd.DataFrame(rng.choice(words, (600, 4), p=chances)).add_prefix("q")
    table["age"] = np.append([998, 999], rng.integers(18, 80, 598))
    table["used"] = rng.choice(["TV", "TV;web", "web;radio", "radio;TV", "web"], 600)
    folder = write_files(table, tmp_path / "rows", [0, 200, 400])
    centres = pd.DataFrame(rng.uniform(1, 5, (3, 4))).add_prefix("q")  # no row is as near to two
    options = {"centres": centres, "centre_rows": True, **QUICK}
    found, expected = kl.analyze(folder, scheduler=address, **options), kl.analyze(table, **options)
    assert_frame_equal(found.intake.roles.table, expected.intake.roles.table)
    assert_frame_equal(found.centres, expected.centres, rtol=1e-9)
    assert_frame_equal(found.profile.categories, expected.profile.categories)
    assert found.intake.roles.found_codes["age"] == ("998", "999")
    assert found.intake.n_same_answers == expected.intake.n_same_answers > 0
