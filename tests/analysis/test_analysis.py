"""An analysis in the analyst's hands: merging, naming, branches, files and mistakes."""

import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest

import klaster as kl
from klaster.options.repeating import _quoted_on_windows
from tests import reference
from tests.quick import analyze, blobs, column, groups_of, penguins, states


def test_tables_rows_and_model_follow_a_merge_and_names():
    before, table = states(), reference.table("usarrests")
    after = before.rename({4: "violent", 1: "middling"}).merge(["violent", 2]).rename({3: "calm"})
    assert before.sizes.tolist() == [19, 12, 12, 7]
    assert after.sizes.tolist() == [19, 19, 12]
    assert groups_of(after.labels) == groups_of(before.labels.replace(4, 2))
    names = after.assignments["cluster_name"]
    expected = before.labels.map({1: "middling", 2: "violent", 3: "calm", 4: "violent"})
    assert names.tolist() == expected.tolist()
    assert after.model.assign(table)["cluster_name"].tolist() == names.tolist()
    assert after.memberships[3].tolist() == after.labels.tolist()
    direct = kl.quality(reference.z_scores("usarrests"), after.labels)
    assert after.quality.indices.tolist() == pytest.approx(direct.indices.tolist())
    assert before.names == {}


def test_merging_across_a_gap_changes_the_verdict():
    analysis = analyze(blobs([40, 30])[0], k=[2, 3], scale="none")
    assert analysis.verdict == "separated"
    assert analysis.merge([1, 2]).verdict != "separated"


def test_results_repeat_the_run(tmp_path):
    edited = penguins().at(5).merge([1, 4]).merge([3, 4]).rename({2: "Jõgeva, north"})
    edited.save(tmp_path / "results.json")
    results = json.loads((tmp_path / "results.json").read_text("utf-8"))
    assert results["sizes"] == edited.sizes.tolist()
    assert (results["k"], results["rows_used"], results["version"]) == (3, 342, kl.__version__)
    again = kl.analyze(reference.DATA / results["file"], **results["settings"])
    assert again.assignments.equals(edited.assignments)


def test_the_call_for_each_solution_makes_that_solution():
    table = column([0, 1, 3, 10, 12, 30, 34, 70])
    merged = analyze(table, method="single", scale="none", height=5).merge([1, 2])
    for k in (2, 3, 4):
        again = eval(merged.command(k), {"kl": kl, "table": table})
        assert again.labels.tolist() == merged.memberships[k].tolist()


def test_a_branch_holds_its_rows_cluster():
    analysis = states()
    cluster = analysis.labels["Texas"]
    members = set(analysis.labels.index[analysis.labels == cluster])
    assert set(analysis.branch("texas").rows) == members
    for number, size in analysis.sizes.items():
        assert analysis.branch(cluster=number).n_rows == size
    first = analysis.schedule.loc[1]
    assert {first["left_row"], first["right_row"]} == {"Iowa", "New Hampshire"}


def test_saved_rows_keep_the_index_that_names_them(tmp_path):
    states().save_rows(tmp_path / "rows.csv")
    saved = kl.read_table(tmp_path / "rows.csv")
    assert saved.iloc[:, 0].tolist() == states().labels.index.tolist()
    assert saved["cluster"].tolist() == states().labels.tolist()


def test_it_shows_in_a_notebook_and_pickles():
    assert "Texas" in states()._repr_html_()
    assert pickle.loads(pickle.dumps(states())).merge([1, 2]).sizes.tolist() == [31, 12, 7]


def test_any_index_and_polars_and_the_input_is_untouched():
    table = column([0, 1, 10, 11, 12]).set_axis(["a", "a", "b", "c", "d"])
    copy = table.copy()
    labels = analyze(table, k=2).labels
    assert labels.index.equals(table.index)
    assert table.equals(copy)
    assert analyze(pl.from_pandas(table), k=2).labels.tolist() == labels.tolist() == [2, 2, 1, 1, 1]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"k": 0}, "k must be a whole number"),
        ({"k": 2.5}, "k must be a whole number"),
        ({"k": 9}, "5 distinct rows"),
        ({"k": "many"}, "such as 2-8"),
        ({"k": range(8, 2)}, "lowest first"),
        ({"k": 10**6}, "past the limit"),
        ({"method": "wart"}, "Did you mean 'ward'"),
        ({"method": np.mean}, "scikit-learn clusterer"),
        ({"method": "kmeans", "metric": "cosine"}, "not with the metric cosine"),
        ({"method": "ward", "metric": "manhattan"}, "needs Euclidean"),
        ({"method": "kmeans", "height": 1}, "does not apply to the method kmeans"),
        ({"method": "dbscan", "k": 2}, "by itself"),
        ({"k": 2, "height": 1}, "not both"),
        ({"classify_only": True}, "needs centres"),
        ({"centres": pd.DataFrame({"x": [1]})}, "centres cannot be used"),
        ({"metric": "precomputed", "scale": "z"}, "has none"),
        ({"colums": ["x"]}, "Did you mean 'columns'"),
        ({"sheet": 1}, "for a file"),
        ({"k": 2, "merge": [1, 3]}, "Unknown cluster '3'"),
    ],
)
def test_a_mistake_names_its_cause(options, cause):
    with pytest.raises(kl.KlasterError, match=cause):
        analyze(column([0, 1, 3, 7, 15]).assign(y=[2, 9, 4, 4.5, 1]), **options)


@pytest.mark.parametrize(
    ("word", "quoted"),
    [("a.csv", "a.csv"), ("R&D, new", '"R&D, new"'), ("it's $x", "'it''s $x'")],
)
def test_quoting_on_windows(word, quoted):
    assert _quoted_on_windows(word) == quoted


def test_a_long_wide_table_is_described_on_fewer_rows_and_counted_on_all():
    rng = np.random.default_rng(0)
    groups = np.arange(20_100) % 2
    groups[:40] = 2
    values = rng.normal(size=(20_100, 125)) + 30 * np.eye(125)[groups]
    analysis = kl.analyze(values, method="kmeans", k=3, scale="none", draws=19)
    assert 16_000 <= len(analysis.sample.rows) < 16_040
    assert np.count_nonzero(analysis.sample.positions < 40) == 40
    assert analysis.sizes.tolist() == [10_030, 10_030, 40]
