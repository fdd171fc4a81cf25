import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

from klaster import KlasterError, factors, project
from klaster.options.choices import LINKAGES
from klaster.tables.preparation.prepared import prepare
from klaster.trees.divisive import DIVISIVE_METHODS
from tests import reference

TREE_METHODS = (*LINKAGES, *DIVISIVE_METHODS)
N = 200
rng = np.random.default_rng(0)
MEASURES = pd.DataFrame(rng.normal(size=(N, 2)), columns=["a", "b"])
WHOLE = rng.integers(0, 30, N)
DAYS = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.permutation(N), "D")
WORDS = rng.choice(["north", "south", "NA"], N)


def role(name, cells, **options):
    table = MEASURES.assign(**{name: cells})
    found = [tuple(prepare(rows, **options).roles.table.loc[name]) for rows in (table, table[::-1])]
    assert found[0] == found[1]
    return found[0]


@pytest.mark.parametrize(
    ("name", "cells", "reason"),
    [
        *(
            (name, WHOLE, "identifier")
            for name in (
                "id", "ID", "index", "CustomerID", "customerid", "store_id", "id_client", "ZIP",
                "Postal Code", "order no.", "account number", "Unnamed: 0", "№", "Код клиента",
                "客户编号", "SK_ID_CURR", "phone",
            )
        ),
        ("n", np.arange(N), "running_number"),
        ("n", rng.permutation(N) + 1000.0, "running_number"),
        ("n", rng.permutation(3 * N)[:N] + 5000, "running_number"),
        ("built", 1980 + WHOLE, "year"),
        ("Year founded", 1750 + 9 * WHOLE, "year"),
        ("when", DAYS, "date"),
        ("when", DAYS.tz_localize("UTC"), "date"),
        ("when", DAYS.date, "date"),
        ("when", DAYS.to_period("M"), "date"),
        ("when", DAYS.strftime("%d.%m.%Y"), "date"),
        ("when", [datetime.time(hour % 24) for hour in WHOLE], "date"),
        ("order_date", DAYS.strftime("%Y%m%d").astype(int), "date"),
        ("created_at", 1_700_000_000 + 1000 * WHOLE, "date"),
        ("c", 7, "constant"),
        ("c", "same", "constant"),
        ("c", [0.1 + 0.2, 0.3] * (N // 2), "constant"),
        ("c", np.nan, "empty"),
        ("c", None, "empty"),
        ("c", " ", "empty"),
        ("note", [f"note {n // 2}" for n in range(N)], "free_text"),
        ("picture", [b"\xff", b"\x00"] * (N // 2), "free_text"),
        ("price", ["call us", *MEASURES["a"][1:]], "stray_text"),
        *(
            (f"cluster{ending}", WHOLE % 3 + 1, "earlier_result")
            for ending in ("", "_k3_2", "_HDBSCAN", *(f"_{name}" for name in TREE_METHODS))
        ),
    ],
)  # fmt: skip
def test_set_aside(name, cells, reason):
    assert role(name, cells) == ("set_aside", reason)


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        *(
            (name, WHOLE)
            for name in (
                "paid", "acid", "number of children", "no_of_items", "years", "visits per year",
                "price index", "distance", "time", "phone calls", "zip_count", "idle", "Grid",
                "cluster_size",
            )
        ),
        ("index", MEASURES["a"] ** 2),
        ("rating", WHOLE % 5 + 1),
        ("income", rng.integers(10_000, 10_000_000, N)),
        ("spend per year", 1200 + 9 * WHOLE),
        ("wait", pd.to_timedelta(WHOLE, "h")),
        ("exact", [Decimal(int(value)) / 4 for value in WHOLE]),
        ("as text", (WHOLE / 4).astype(str)),
        ("boxed", pd.Series(WHOLE, dtype=object)),
        ("nullable", pd.array([None, *WHOLE[1:]], "Int64")),
        ("arrow", pd.array([None, *WHOLE[1:]], "double[pyarrow]")),
    ],
)  # fmt: skip
def test_measures(name, cells):
    assert role(name, cells) == ("clustered", "measure")


@pytest.mark.parametrize(
    "cells",
    [
        WHOLE % 2,
        WHOLE % 2 + 1.0,
        WHOLE > 9,
        pd.array([None, *(WHOLE[1:] > 9)], "boolean"),
        [None, *(WHOLE[1:] > 9).tolist()],
        WORDS,
        pd.Categorical(WHOLE % 4),
        pd.cut(WHOLE, 3),
        [f"00{value % 3}" for value in WHOLE],
        [[1], "x"] * (N // 2),
    ],
)
def test_categories_and_two_values_describe(cells):
    assert role("kind", cells)[0] == "describes"
    assert prepare(MEASURES.assign(kind=cells)).described["kind"].nunique() in (2, 3, 4)


def test_penguins_use_the_body_measures():
    prepared = prepare(reference.table("penguins"))
    assert prepared.preparation.columns == reference.expected("penguins")["numeric"]["columns"]
    assert prepared.roles.columns("describes") == ["species", "island", "sex"]
    assert prepared.roles.columns("set_aside") == ["year"]


def test_categories_are_used_when_measures_are_few_or_the_metric_is_for_them():
    table = MEASURES.assign(kind=WORDS, flag=WHOLE % 2)
    assert prepare(table).preparation.columns == ["a", "b"]
    assert prepare(table, exclude="b").preparation.columns == ["a", "kind", "flag"]
    assert prepare(table, metric="gower").preparation.columns == ["a", "b", "kind", "flag"]


def test_the_first_unique_text_labels_the_rows():
    codes = [f"{n:05}" for n in range(N)]
    table = MEASURES.assign(kind=WORDS, code=codes, mail=[f"{n}@x" for n in range(N)])
    assert list(prepare(table).rows) == codes
    assert prepare(table).roles.columns("set_aside") == ["mail"]
    assert list(prepare(table, label="KIND").rows) == list(WORDS)


def test_excluding_a_column_brings_no_other_into_use():
    table = MEASURES.assign(
        name=[f"Person {n}" for n in range(N)],
        mail=[f"{n}@x" for n in range(N)],
        kind=WORDS,
        c=MEASURES["a"] ** 2,
        pc_1=MEASURES["b"] - MEASURES["b"].mean(),
    )
    assert prepare(table).roles.columns("set_aside") == ["mail", "pc_1"]
    for excluded in (["name"], ["a", "b"], ["name", "a", "kind"]):
        roles = prepare(table, exclude=excluded).roles
        assert set(roles.columns("set_aside")) == {"mail", "pc_1", *excluded}
        assert roles.label == (None if "name" in excluded else "name")


def test_the_outlier_and_discriminant_columns_are_earlier_results():
    added = ["outlier_rank", "outlier_score", "outlier_ring", "predicted_validated_2"]
    table = MEASURES.assign(**dict.fromkeys(added, MEASURES["a"] ** 2))
    assert prepare(table).preparation.columns == ["a", "b"]


def test_only_details_right_of_a_cluster_are_earlier_results():
    table = MEASURES.assign(distance=WHOLE, cluster_2=WHOLE % 3, distance_2=MEASURES["a"] ** 2)
    assert prepare(table).preparation.columns == ["a", "b", "distance"]


@pytest.mark.parametrize(
    "cells", [np.arange(N), 1980 + WHOLE, DAYS, DAYS.to_period("M"), 7, "same", WORDS, WHOLE > 9]
)
def test_a_named_column_is_always_used(cells):
    prepared = prepare(MEASURES.assign(id=cells), columns=["A", "id"])
    assert prepared.preparation.columns == ["a", "id"]
    assert tuple(prepared.roles.table.loc["b"]) == ("describes", "not_named")
    assert np.isfinite(prepared.matrix).all()


def test_declared_categories():
    table = MEASURES.assign(region=WHOLE % 4, size=rng.choice(["S", "M", "L"], N))
    prepared = prepare(table, categorical="region", ordered={"size": ["S", "M", "L"]}, scale="none")
    assert prepared.roles.columns("describes") == ["region"]
    assert list(prepared.matrix[:, 2]) == list(table["size"].map({"S": 0, "M": 1, "L": 2}))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"columns": ["kinds"]}, "Did you mean 'kind'"),
        ({"columns": ["a"], "exclude": ["a"]}, "'a' is named in both"),
        ({"columns": ["a"], "weights": "a"}, "'a' is named in both"),
        ({"exclude": ["a", "b", "kind"]}, "No column can be clustered on.*'price'"),
        ({"columns": ["price"]}, "'call us' in row 3"),
        ({"columns": ["nothing"]}, "'nothing' has no values"),
        ({"ordered": "kind"}, "order is unknown"),
        ({"ordered": {"kind": ["north", "south"]}}, "'NA' in row"),
        ({"weights": "kind"}, "not a number"),
        ({"weights": "a"}, "weights must be 0 or more"),
        ({"scale": "zz"}, "Unknown scale"),
        ({"scale": "log"}, "'a' has negative values"),
        ({"scale": "bins", "bins": 1}, "number of bins"),
    ],
)
def test_mistakes_are_named(options, message):
    table = MEASURES.assign(kind=WORDS, price=[1, 2, "call us", *WHOLE[3:]], nothing=np.nan)
    with pytest.raises(KlasterError, match=message):
        prepare(table, **options)


def test_limits_and_infinities():
    with pytest.raises(KlasterError, match="1500 categories"):
        prepare(pd.DataFrame({"word": [f"w{n}" for n in range(1500)]}), columns="word")
    words = pd.DataFrame({name: [f"w{n % 900}" for n in range(3600)] for name in "abcd"})
    with pytest.raises(KlasterError, match="3600 categories in all"):
        prepare(words, columns=list("abcd"))
    with pytest.raises(KlasterError, match="row 2, column 1"):
        prepare(pd.DataFrame({"a": [1, np.inf, 3.5], "b": [2, 4, 9]}))
    with pytest.raises(KlasterError, match="empty"):
        prepare(MEASURES[:0])


def test_an_undeclared_distance_matrix_is_refused():
    for matrix in ([[0, 2, 6], [2, 0, 5], [6, 5, 0]], reference.table("eurodist").reset_index()):
        with pytest.raises(KlasterError, match="distances or rows"):
            prepare(matrix)


def test_any_names_any_index_and_polars():
    expected = prepare(MEASURES).matrix
    for names in ([0, 1], ["x", "x"], pd.MultiIndex.from_tuples([("q", 1), ("q", 2)])):
        table = MEASURES.set_axis(names, axis=1).set_axis(pd.MultiIndex.from_arrays([WHOLE, WORDS]))
        before = table.copy()
        prepared = prepare(table)
        assert np.array_equal(prepared.matrix, expected)
        assert np.array_equal(prepared.preparation.transform(table), expected)
        assert prepared.rows.equals(table.index)
        assert prepared.described.index.equals(table.index)
        pd.testing.assert_frame_equal(table, before)
    assert np.array_equal(prepare(MEASURES.to_numpy()).matrix, expected)
    polars = pl.from_pandas(MEASURES).with_columns(kind=pl.Series(WORDS).cast(pl.Categorical))
    assert np.array_equal(prepare(polars).matrix, expected)


def test_scores_are_an_earlier_result_only_beside_their_measures():
    items = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 5))).add_prefix("q")
    for scores in (factors(items, 2).scores, project(items).coordinates):
        roles = prepare(items.join(scores)).roles
        assert roles.columns("clustered") == list(items)
        assert set(roles.table.loc[list(scores), "reason"]) == {"earlier_result"}
        assert prepare(scores).preparation.columns == list(scores)
    sizes = items.assign(dimension_1=np.arange(40) / 7)
    assert prepare(sizes).preparation.columns == list(sizes)
