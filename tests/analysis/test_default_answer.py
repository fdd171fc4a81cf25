"""What `analyze` says with no options, and what binds it, on tables whose groups are known."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits, make_circles, make_moons
from sklearn.metrics import adjusted_rand_score

import klaster as kl
from klaster.report.document import Text
from tests import reference


def analyze(table, **options):
    return kl.analyze(table, draws=19, **options)


def words(analysis):
    return " ".join(text.text for text in analysis.document.find(Text))


def headline(analysis):
    return analysis.document.find(Text)[0].text


def blobs(centres, n_rows=300, spreads=1.0):
    truth = np.arange(n_rows) % len(centres)
    noise = np.random.default_rng(0).normal(size=(n_rows, len(centres[0])))
    values = np.array(centres, float)[truth] + np.resize(spreads, n_rows)[:, None] * noise
    return pd.DataFrame(values).add_prefix("v"), truth


def grid(count):
    side = round(count**0.5)
    return blobs([(9 * (at % side), 9 * (at // side)) for at in range(count)], 30 * count)


def answers(n_rows, chances):
    rng, truth = np.random.default_rng(0), np.arange(n_rows) % len(chances)
    is_yes = rng.random((n_rows, len(chances[0]))) < np.array(chances)[truth]
    return pd.DataFrame(np.where(is_yes, "yes", "no")).add_prefix("q"), truth


def assert_finds(analysis, truth, least=0.95):
    assert (analysis.verdict, analysis.k) == ("separated", len(set(truth)))
    assert adjusted_rand_score(truth, analysis.labels.fillna(0)) > least


RINGS = make_circles(400, noise=0.04, factor=0.5, random_state=0)
MOONS = make_moons(400, noise=0.06, random_state=0)
IN_A_ROW = [(7 * at, 0, 0, 0) for at in range(4)]


@pytest.fixture(scope="module")
def rings():
    return analyze(RINGS[0])


@pytest.mark.parametrize(("count", "method"), [(15, "auto"), (15, "average"), (60, "ward")])
def test_k_has_no_ceiling(count, method):
    table, truth = grid(count)
    found = analyze(table, method=method)
    assert_finds(found, truth)
    assert headline(found) == f"The rows fall into {count} separate groups."


@pytest.mark.parametrize("options", [{"method": "kmeans"}, {"k": range(2, 5)}])
def test_a_search_that_ends_at_a_limit_says_so(options):
    assert "at least" in headline(analyze(grid(15)[0], **options))


@pytest.mark.parametrize("method", ["auto", "single", "hdbscan"])
@pytest.mark.parametrize(("values", "truth"), [RINGS, MOONS], ids=["rings", "moons"])
def test_curved_groups_are_separated(values, truth, method):
    assert_finds(analyze(values, method=method), truth)


def test_a_method_that_cuts_across_the_groups_does_not_deny_them():
    found = analyze(RINGS[0], method="kmeans", k=[2, 3])
    assert headline(found).endswith("but the table has gaps elsewhere.")
    assert "The default method may find them" in words(found)


def test_the_model_of_rings_assigns_old_rows_and_new(rings, tmp_path):
    rings.model.save(tmp_path / "model.json")
    model = kl.load_model(tmp_path / "model.json")
    assert model.assign(RINGS[0])["cluster"].tolist() == rings.labels.tolist()
    new, truth = make_circles(400, noise=0.04, factor=0.5, random_state=1)
    assert adjusted_rand_score(truth, model.assign(new)["cluster"]) > 0.9


def test_the_tree_stays_and_says_that_it_did_not_make_the_clusters(rings, tmp_path):
    assert (rings.method, rings.tree.method, rings.is_tree_cut) == ("density", "ward", False)
    assert len(rings.schedule) == 399
    assert set(rings.branch(cluster=1).rows) >= set(np.flatnonzero(rings.labels == 1))
    assert "The clusters were not cut from it" in words(rings)
    assert "joining dense regions" in words(rings)
    rings.save(tmp_path / "results.json")
    results = json.loads((tmp_path / "results.json").read_text())
    assert (results["method"], results["reason"]) == ("density", "gaps")


def test_the_chart_of_a_curved_gap_shows_it(rings):
    bins = rings.solution.gaps.histograms
    last, first = np.flatnonzero(bins["n_first"])[-1], np.flatnonzero(bins["n_second"])[0]
    assert first - last > 3


def test_the_page_at_any_k_is_what_that_k_gives(rings):
    given = analyze(RINGS[0], k=5)
    assert given.labels.equals(rings.at(5).labels)
    assert given.solution.gaps.groups == rings.solutions[5].gaps.groups
    assert given.indices.equals(rings.indices)


@pytest.mark.parametrize("options", [{"height": 15}, {"branch": 0, "k": 2}])
def test_an_option_of_trees_means_ward_also_in_the_commands_for_other_ks(options):
    found = analyze(RINGS[0], **options)
    assert (found.method, found.search) == ("ward", None)
    assert "method='ward'" in found.command(7)


def test_digits_are_about_ten():
    values, truth = load_digits(return_X_y=True)
    found = analyze(values)
    assert 8 <= found.k <= 14
    assert adjusted_rand_score(truth, found.labels) > 0.7


def test_tiny_clusters_chain_nothing_together():
    table, truth = blobs([(0, 0), (12, 0), (24, 0)])
    between = np.random.default_rng(1).normal([[6, 0]] * 6 + [[18, 0]] * 6, 0.7)
    labels = np.r_[truth, [3] * 6, [4] * 6]
    found = analyze(np.vstack([table, between]), k=5, method="ward")
    assert found.verdict == "separated"
    assert found.assessment.judge(labels).gaps.n_groups >= 3


def test_a_wild_cell_is_named_and_hides_nothing():
    table, truth = blobs([(0, 0), (8, 0), (16, 0)])
    table.loc[7, "v0"] = 9999
    found = analyze(table)
    assert_finds(found, truth)
    assert found.wild_cells[["column", "value"]].to_dict("index") == {
        7: {"column": "v0", "value": 9999}
    }
    assert "v0 is 9999 in row 7" in words(found)
    assert "v0" in set(found.profile.traits["variable"])
    assert found.outliers.ranked.index[0] == 7
    assert found.model.assign(table)["unusual"][7]


def test_a_tight_group_beside_wide_ones_is_its_own():
    table, truth = blobs([(0, 0, 0), (7, 7, 0), (7, 14, 14)], 90, [0.05, 1, 1.5])
    assert_finds(analyze(table), truth)


def test_rare_events_make_no_groups_of_their_own():
    table, truth = blobs([(0, 0), (8, 0), (0, 8)], 240)
    events = np.random.default_rng(0).poisson(0.15, (240, 3))
    assert_finds(analyze(table.assign(a=events[:, 0], b=events[:, 1], c=events[:, 2])), truth)


def test_noisy_columns_are_left_out_unless_they_or_a_method_are_named():
    table, truth = blobs(IN_A_ROW)
    found = analyze(table)
    assert_finds(found, truth)
    assert (found.columns, found.idle_columns) == (["v0"], ["v1", "v2", "v3"])
    assert found.model.columns == found.intake.roles.columns("clustered") == ["v0"]
    assert "v1, v2 and v3 were left out" in words(found)
    for options in ({"columns": list(table)}, {"method": "ward"}, {"scale": "range"}):
        assert analyze(table, k=[3, 4], **options).columns == list(table)


def test_a_row_that_has_only_noisy_columns_gets_no_cluster():
    table, truth = blobs(IN_A_ROW)
    table.loc[:24, "v0"] = np.nan
    found = analyze(table, k=[3, 4])
    assert (found.columns, found.intake.left_out) == (["v0"], {"missing_value": 25})
    assert found.labels.equals(found.model.assign(table)["cluster"])
    assert adjusted_rand_score(truth[25:], found.labels[25:]) > 0.95


def test_a_named_scale_and_range_bind_the_search():
    found = analyze(blobs(IN_A_ROW)[0], scale="none", k=[2, 3])
    assert list(found.solutions) == [2, 3]
    assert {step.spread for step in found.intake.preparation.scalings} == {1}


def test_categories_serve_only_where_the_measures_hold_nothing():
    rng, truth = np.random.default_rng(0), np.arange(210) % 3
    codes = np.where(rng.random((210, 5)) < 0.9, truth[:, None], rng.integers(3, size=(210, 5)))
    table = pd.DataFrame(np.array(list("abc"))[codes]).add_prefix("kind")
    x, y = rng.normal(size=(2, 210))
    found = analyze(table.assign(x=x, y=y), k=[2, 3, 4])
    assert (found.method, found.columns) == ("latent_class", list(table))
    assert_finds(found, truth, 0.9)
    assert analyze(table.assign(x=x, y=x + y), k=[2, 3]).columns == ["x", "y"]


@pytest.mark.parametrize("name", ["amount", "multiple", "any or none", "logged counts"])
def test_the_steps_of_one_column_are_no_groups(name):
    rng = np.random.default_rng(0)
    count, price = 1 + rng.poisson(1, 400), rng.normal(20, 1, 400)
    rating = rng.integers(1, 6, 400)
    values = {
        "amount": np.c_[count, price, count * price],
        "multiple": np.c_[rating, 20 * rating, price],
        "any or none": rng.lognormal(4, 0.5, (400, 3)) * (count > 1)[:, None],
        "logged counts": rng.geometric(0.25, (1500, 2)) - 1,
    }[name]
    assert analyze(values).verdict != "separated"


@pytest.mark.parametrize("method", ["auto", "mixture"])
def test_equal_answers_are_separate_people_in_latent_classes(method):
    table, truth = answers(900, [[0.85] * 5, [0.15] * 5])
    found = analyze(table, method=method, k=[2, 3])
    assert (found.method, found.k) == ("latent_class", 2)
    assert found.assessment.significance.n_rows == 900
    assert adjusted_rand_score(truth, found.labels) > 0.8


def test_order_units_and_threads_change_nothing(monkeypatch):
    rng = np.random.default_rng(0)
    scores = 3 + 0.8 * rng.normal(size=(300, 1)) + 0.8 * rng.normal(size=(300, 5))
    ratings = pd.DataFrame(scores.round().clip(1, 5), columns=list("abcde"))
    found = analyze(ratings)
    monkeypatch.setenv("KLASTER_THREADS", "1")
    again = analyze(ratings.assign(b=20 * ratings["b"]).iloc[::-1, ::-1])
    assert (again.method, again.k, again.verdict) == (found.method, found.k, found.verdict)
    for k in found.solutions:
        assert adjusted_rand_score(found.memberships[k], again.memberships[k].sort_index()) == 1


def test_describing_categories_have_no_say_in_the_draw():
    table = pd.read_csv(reference.DATA / "penguins.csv")
    found, alone = analyze(table), analyze(table.filter(regex="_mm|_g"))
    assert found.labels.equals(alone.labels)
    assert headline(found) == headline(alone)


@pytest.mark.parametrize("n_regions", [2, 6])
def test_a_category_beside_its_code_and_its_region_makes_no_classes(n_regions):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.choice(["yes", "no"], (400, 4)), columns=list("abcd"))
    shops = pd.Series(rng.integers(6, size=400))
    table["shop"], table["shop_code"] = "shop " + shops.astype(str), shops.map("UVWXYZ".__getitem__)
    table["region"] = "region " + (shops % n_regions).astype(str)
    found = analyze(table)
    assert (found.verdict, found.search.reason) == ("none", "segments")
    assert (found.intake.roles.table["reason"] == "fact_of_category").sum() == 2
    assert len(analyze(table, columns=list(table)).intake.roles.variables) == 7


def test_many_answers_that_agree_without_exception_are_groups():
    rng = np.random.default_rng(0)
    truth = np.arange(200) % 2
    answers = np.column_stack([*[truth] * 6, *rng.integers(2, size=(3, 200))])
    assert_finds(analyze(pd.DataFrame(np.where(answers, "yes", "no")).add_prefix("q")), truth)


def test_the_columns_that_are_left_may_have_fewer_distinct_rows():
    rng = np.random.default_rng(0)
    votes = np.arange(100) % 2
    table = pd.DataFrame({"vote": votes, "as_text": np.where(votes, "yea", "nay")})
    table["party"] = np.where(votes ^ (rng.random(100) < 0.1), "red", "blue")
    found = analyze(table.assign(opinion=rng.normal(size=100)))
    assert max(found.solutions) <= 4


def test_a_large_table_of_plain_groups_gets_exact_ward():
    table, truth = blobs([(0, 0), (9, 0), (0, 9)], 6_000)
    found = analyze(table, k=[2, 3])
    assert (found.method, found.is_tree_cut, found.tree.n_rows) == ("ward", True, 6_000)
    assert_finds(found, truth)


def test_a_category_that_decides_the_clusters_is_named():
    found = analyze("examples/countries.csv", metric="gower")
    assert "The clusters are the categories of continent" in words(found)


def test_the_reason_for_k_can_be_followed():
    found = analyze("examples/penguins.csv", metric="gower")
    assert "0 put it first" not in words(found)
    assert "Some criteria prefer 2, but that would hide a gap" in words(found)


def test_ward_divides_a_group_at_a_dip_that_bic_vouches_for():
    analysis = kl.analyze(reference.DATA / "penguins.csv", method="ward", draws=19)
    assert (analysis.verdict, analysis.k) == ("separated", 3)


def genotypes(divergence):
    rng = np.random.default_rng(0)
    truth, common = np.arange(90) % 3, rng.uniform(0.2, 0.8, 300)
    shares = (common + divergence * rng.normal(size=(3, 300))).clip(0.02, 0.98)
    return pd.DataFrame(np.array(["AA", "AB", "BB"])[rng.binomial(2, shares[truth])]), truth


def test_groups_in_more_categories_than_rows_are_found_though_bic_sees_one_class():
    table, truth = genotypes(0.17)
    assert kl.latent_classes(table, range(1, 4), n_init=3).k == 1
    found = analyze(table)
    assert found.verdict == "separated"
    assert adjusted_rand_score(truth, found.labels) == 1


def test_unrelated_categories_that_outnumber_the_rows_are_as_tight_as_their_shuffles():
    found = analyze(genotypes(0)[0])
    assert found.verdict == "none"
    table = found.assessment.significance.table
    np.testing.assert_allclose(table["residual_share"], table["null_mean"], rtol=0.005)


def test_groups_of_few_rows_show_among_many_columns_of_noise():
    rng = np.random.default_rng(0)
    truth = np.arange(60) % 3
    centres = np.linalg.qr(rng.normal(size=(500, 3))).Q.T * 7
    found = analyze(centres[truth] + rng.normal(size=(60, 500)))
    assert (found.verdict, found.k) == ("separated", 3)
    assert adjusted_rand_score(truth, found.labels) > 0.9
