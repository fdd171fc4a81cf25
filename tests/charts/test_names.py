"""Long names, variables' labels and many clusters."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import klaster as kl
from klaster.charts.clusters import lasting_looks
from klaster.charts.style import colour
from klaster.charts.text import shorten, text_width, wrap
from tests.charts import scene, texts

STEMS = {
    "Насколько вы удовлетворены работой нашего отделения в том, что касается ": ["цен", "очередей"],
    "城镇居民家庭平均每人全年现金消费性支出构成情况以及历年变化趋势之": ["衣着", "居住", "交通"],
    "satisfaction_with_the_service_of_the_branch_office_in_the_town_of_": ["york", "leeds"],
}
ENDS = [end for ends in STEMS.values() for end in ends]
NAMES = [stem + end for stem, ends in STEMS.items() for end in ends]


def test_a_cut_name_keeps_each_part_that_differs():
    filler = "and so on, at a length that no chart has room for"
    parts = [(who, what) for who in ("men", "women") for what in ("tea", "milk")]
    names = [f"Share, {filler}, of {who}, {filler}, who drink {what}" for who, what in parts]
    for (who, what), short in zip(parts, shorten(names), strict=True):
        assert who in short
        assert what in short


@given(
    st.lists(st.text("ab Я北_", max_size=90), max_size=6), st.integers(40, 200), st.integers(1, 3)
)
def test_lines_fit_and_lose_nothing_unless_they_say_so(names, width, most):
    for name, lines in zip(names, wrap(names, width, most, 10), strict=True):
        assert len(lines) <= most
        assert max(map(text_width, lines)) <= width + 1e-9
        assert "…" in "".join(lines) or "".join(lines).replace(" ", "") == name.replace(" ", "")


@pytest.mark.parametrize("chart", ["means", "mean_matrix", "distributions", "map", "heatmap"])
def test_every_chart_tells_long_labels_and_segments_apart(chart):
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(30, len(NAMES)))).add_prefix("v")
    tree = kl.linkage(rows)
    labels = tree.cut(2)
    stem = "Уверенные и общительные жители самых разных, но обязательно "
    looks = {"titles": dict(zip(rows, NAMES, strict=True))}
    looks["names"] = {1: f"{stem}крупных городов", 2: f"{stem}малых городов"}
    given = {"map": (kl.project(rows), labels), "heatmap": (rows, tree, 2)}
    spec = getattr(kl.charts, chart).spec(*given.get(chart, [kl.profile(rows, labels)]), **looks)
    written = "".join(texts(scene(spec), role=None)).replace(" ", "")
    wanted = ["v0", "v6"] if chart == "heatmap" else [*ENDS, "крупных", "малых"]
    assert [part for part in wanted if part not in written] == []


def test_sixty_clusters_have_their_own_colours_numbers_and_means():
    labels = np.arange(600) // 10
    grid = np.column_stack(np.divmod(labels, 8)) + np.random.default_rng(0).normal(
        0, 0.05, (600, 2)
    )
    numbers = {str(n) for n in range(1, 61)}
    assert len({colour(n) for n in range(1, 61)}) == 60
    assert set(texts(scene(kl.charts.scatter.spec(grid, "x1", "x2", labels)))) == numbers
    assert set(texts(scene(kl.charts.dendrogram.spec(kl.linkage(grid), 60)))) >= numbers
    means = scene(kl.charts.mean_matrix.spec(kl.profile(grid, labels)))
    assert len(texts(means)) == 120
    assert set(texts(means, "axis-label")) >= numbers


def test_a_colour_stays_with_its_rows_while_the_numbers_change():
    labels = {
        2: [1, 1, 1, 1, 1, 2, 2, -1],
        3: [1, 1, 1, 3, 3, 2, 2, -1],
        4: [3, 4, 3, 1, 1, 2, 2, 2],
    }
    looks = lasting_looks({k: np.array(each) for k, each in labels.items()}, 3)
    assert looks == {2: {1: 1, 2: 2}, 3: {1: 1, 2: 2, 3: 3}, 4: {1: 3, 2: 2, 3: 1, 4: 4}}


def test_a_plain_chart_says_what_is_wrong_with_its_table():
    table = pd.DataFrame({"name": ["a", "b"], "value": [1, 2], "low": [0, 1]})
    for draw in (kl.charts.matrix, kl.charts.intervals):
        with pytest.raises(kl.KlasterError, match="names in the index"):
            draw(table, "Effect")
    with pytest.raises(kl.KlasterError, match="three columns"):
        kl.charts.intervals(table.set_index("name"), "Effect")
