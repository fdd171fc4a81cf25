"""Several methods on one table."""

import pandas as pd
import pytest
from sklearn.cluster import AgglomerativeClustering
from sklearn.metrics import adjusted_rand_score

import klaster as kl
from tests import reference


def test_methods_compared_with_each_other_a_known_class_and_chance():
    table, expected = reference.table("iris"), reference.expected("iris")
    coded = table.assign(Species=pd.factorize(table["Species"])[0])
    comparison = kl.compare(coded, ["ward", "average"], k=3, against="species", scale="z", draws=19)
    assert comparison.first.columns == expected["numeric"]["columns"]
    for method, name in (("ward", "ward.D2"), ("average", "average")):
        tree = expected["hclust"][name]
        assert comparison.methods.loc[method, "cophenetic"] == pytest.approx(tree["cophenetic"])
        index = adjusted_rand_score(tree["cuts"]["3"], table["Species"])
        assert comparison.adjusted_rand.loc[method, "Species"] == pytest.approx(index)
    explained = comparison.explained.set_index("grouping")
    assert explained.loc["ward", "explained"] == pytest.approx(comparison.first.quality.explained)
    assert explained["random_mean"].tolist() == pytest.approx([2 / 149] * 3, abs=0.01)


def test_two_clusterers_of_one_class_are_both_kept(tmp_path):
    methods = [AgglomerativeClustering(linkage=name) for name in ("ward", "single")]
    comparison = kl.compare(reference.table("usarrests"), methods, k=4, draws=19)
    assert list(comparison.labels) == ["AgglomerativeClustering", "AgglomerativeClustering_2"]
    assert comparison.adjusted_rand.iloc[0, 1] < 0.5
    comparison.save(tmp_path / "report.html")


def test_each_methods_analysis_is_that_of_analyze_at_the_chosen_k(tmp_path):
    table = reference.table("usarrests")
    for method, compared in kl.compare(table, ["ward", "kmeans"], k=4, draws=19).analyses.items():
        alone = kl.analyze(table, method=method, k=4, draws=19)
        assert list(compared.solutions) == [4]
        pd.testing.assert_frame_equal(compared.indices, alone.indices.loc[[4]])
        compared.merge([1, 2]).save(tmp_path / "merged.html")
        compared.save(tmp_path / "report.html")


def test_one_methods_option_is_refused_by_its_own_name():
    with pytest.raises(kl.KlasterError, match=r"^init is for one method"):
        kl.compare(reference.table("usarrests"), init="ward")


@pytest.mark.parametrize("methods", [["ward", "latent_class"], ["latent_class", "ward"]])
def test_latent_classes_see_their_own_rows_wherever_they_stand_in_the_list(methods):
    table = reference.table("iris").iloc[::2, 2:].reset_index(drop=True)
    table.iloc[:2, 0] = None
    table["known"] = ["a", "b", "c"] * 25
    comparison = kl.compare(table, methods, k=3, against="known", draws=19)
    for method, compared in comparison.analyses.items():
        alone = kl.analyze(table, method=method, k=3, exclude="known", draws=19)
        assert compared.columns == alone.columns
        pd.testing.assert_series_equal(compared.labels, alone.labels)
        assert comparison.agreements[method].cross_table.sum(axis=None) == 73
    page = comparison._repr_html_()
    assert "73 rows were clustered on Petal.Length and Petal.Width by ward." in page
    assert "75 rows were clustered on Petal.Length, Petal.Width and Species by latent_class" in page
    assert "compared on the 73 rows" in page
    assert "Some rows have no known" not in page


def test_a_method_that_takes_no_k_may_come_first():
    comparison = kl.compare(reference.table("iris"), ["hdbscan", "ward"], k=4, draws=19)
    assert (comparison.k, [each.k for each in comparison.analyses.values()]) == (4, [2, 4])


def test_one_cluster_is_no_agreement():
    page = kl.compare(reference.table("usarrests"), ["ward", "single"], k=1, draws=19)._repr_html_()
    assert "nothing to compare" in page
