"""Several methods on one table."""

import pandas as pd
import pytest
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
