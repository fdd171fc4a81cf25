"""SPSS, Stata and Parquet files, read and written back."""

import datetime as dt
from decimal import Decimal
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
from pandas.testing import assert_frame_equal

import klaster as kl

DATA = Path(__file__).parents[1] / "reference" / "data"


def ones(source):
    return pd.DataFrame({"cluster": [1] * len(source.table)})


def test_declared_missing_codes_and_labels_give_the_csvs_table():
    table = kl.read_table(DATA / "penguins.sav")
    as_text = table.astype(dict.fromkeys(["species", "island", "sex"], "str"))
    assert_frame_equal(as_text, pd.read_csv(DATA / "penguins.csv"))


def test_a_sav_comes_back_with_its_codes_and_labels(tmp_path):
    source = kl.read_source(DATA / "penguins.sav")
    kl.write_rows(source, ones(source), tmp_path / "out.sav")
    before, declared = pyreadstat.read_sav(DATA / "penguins.sav", user_missing=True)
    after, kept = pyreadstat.read_sav(tmp_path / "out.sav", user_missing=True)
    assert_frame_equal(after.drop(columns="cluster"), before)
    assert kept.variable_value_labels == declared.variable_value_labels
    assert kept.missing_ranges == declared.missing_ranges
    assert kept.column_labels[:-1] == declared.column_labels


def test_ratings_stay_numbers_unless_the_user_says_otherwise(tmp_path):
    scale = dict(enumerate(["never", "seldom", "often", "always"], 1))
    labels = {"q1": scale, "q2": scale, "sex": {1: "f", 2: "m"}}
    frame = pd.DataFrame({"q1": [1, 4], "q2": [2, 3], "sex": [2, 1]})
    pyreadstat.write_sav(frame, tmp_path / "a.sav", variable_value_labels=labels)
    table = kl.read_table(tmp_path / "a.sav")
    assert table.to_dict("list") == {"q1": [1, 4], "q2": [2, 3], "sex": ["m", "f"]}
    table = kl.read_table(tmp_path / "a.sav", text="q1", numbers="sex")
    assert table.to_dict("list") == {"q1": ["never", "always"], "q2": [2, 3], "sex": [2, 1]}


def test_stata(tmp_path):
    frame = pd.DataFrame(
        {
            "kind": pd.Categorical(["b", "a", None]),
            "v": [1.5, None, 3],
            "name": ["x", "", "NA"],
            "day": pd.to_datetime(["2024-01-05", None, "2024-02-01"]),
        }
    )
    for version in (114, 118):
        frame.to_stata(
            tmp_path / "a.dta", write_index=False, version=version, variable_labels={"v": "Value"}
        )
        source = kl.read_source(tmp_path / "a.dta")
        assert source.form.variable_labels == {"v": "Value"}
        kl.write_rows(source, ones(source), tmp_path / "out.sav")
        for table in (source.table, kl.read_table(tmp_path / "out.sav")):
            assert_frame_equal(table[list(frame)], frame.replace("", None), check_dtype=False)


def test_parquet_keeps_its_types(tmp_path):
    stored = pa.table(
        {
            "id": pa.array([2**60 + 1, None], pa.int64()),
            "price": [Decimal("1.50"), Decimal("2.25")],
            "day": [dt.date(2024, 1, 5), None],
            "kind": pa.array(["a", "b"]).dictionary_encode(),
            "zip": ["123", "456"],
            "ok": [True, None],
            "tags": [[1], [2, 3]],
        }
    )
    pq.write_table(stored, tmp_path / "a.parquet")
    source = kl.read_source(tmp_path / "a.parquet")
    assert source.table["price"].tolist() == [1.5, 2.25]
    assert source.table["zip"].tolist() == ["123", "456"]
    assert source.table["day"].dtype.kind == "M"
    assert "tags" not in source.table
    for suffix in ("parquet", "csv", "xlsx", "sav"):
        kl.write_rows(source, ones(source), tmp_path / f"out.{suffix}")
        assert kl.read_table(tmp_path / f"out.{suffix}")["price"].tolist() == [1.5, 2.25]
    assert pq.read_table(tmp_path / "out.parquet").drop_columns("cluster").equals(stored)
