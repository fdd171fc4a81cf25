"""Folders, globs and large files are read as one table."""

import gzip
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import klaster as kl
from klaster.jobs.assign import summary
from klaster.on_dask.outputs import assign_on_dask
from klaster.on_dask.pieces import parquet, text
from klaster.on_dask.pieces.dialects import corrections
from klaster.on_dask.pieces.listing import list_files
from klaster.on_dask.scan import scan_table
from klaster.on_dask.table import DaskTable
from klaster.on_dask.workers import workers_at
from klaster.tables.reading.options import ReadOptions
from klaster.tables.reading.read import read_source
from tests.on_dask import QUICK, sorted_groups, write_files

analyze = partial(kl.analyze, method="kmeans", k="2-3", **QUICK)


def joined(pieces):
    return pd.concat([piece.read().table for piece in pieces], ignore_index=True)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_the_pieces_of_a_text_file_make_the_whole(tmp_path, monkeypatch, pack):
    monkeypatch.setattr(text, "PIECE_BYTES", 2000)
    table = sorted_groups(400).assign(note=[f'строка\n"{row}";\nещё' for row in range(400)])
    content = "Продажи\n\n" + table.to_csv(index=False, sep=";", decimal=",") + "\nSource: shop\n"
    path = tmp_path / "rows.csv"
    path.write_bytes(pack(content.encode("cp1251")))
    pieces, whole = text.text_pieces(path, path.name, ReadOptions()), read_source(path)
    assert len(pieces) > 10
    assert len(whole.table) == 400
    assert_frame_equal(joined(pieces), whole.table)
    numbers = np.concatenate([piece.read().row_numbers for piece in pieces])
    assert numbers.tolist() == whole.row_numbers.tolist()


@pytest.mark.parametrize("group_rows", [7, 150, 1000])
def test_the_pieces_of_a_parquet_file_make_the_whole(tmp_path, monkeypatch, group_rows):
    monkeypatch.setattr(parquet, "PIECE_BYTES", 5000)
    monkeypatch.setattr(parquet, "_BATCH_ROWS", 32)
    table, path = sorted_groups(400), tmp_path / "rows.parquet"
    table.to_parquet(path, row_group_size=group_rows)
    pieces = parquet.parquet_pieces(path, path.name, ReadOptions())
    assert max(piece.stop - piece.start for piece in pieces) < 60
    assert_frame_equal(joined(pieces), table)
    assert [row for piece in pieces for row in piece.read().row_numbers] == list(range(1, 401))


def test_files_are_listed_in_their_natural_order(tmp_path):
    others = "_SUCCESS", ".p2.csv.crc", "notes.md", "_temporary/p1.csv", "p-klaster/centres.csv"
    for name in ("p10.csv", "p2.csv", "p-klaster-map/coordinates.csv", *others):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    for given in (tmp_path, tmp_path / "p*.csv"):
        assert list_files(given) == (tmp_path, [tmp_path / "p2.csv", tmp_path / "p10.csv"])
    with pytest.raises(kl.KlasterError, match="no Parquet or CSV file"):
        list_files(tmp_path / "absent" / "*.csv")


def test_csv_files_that_differ_harmlessly_are_one_table(address, tmp_path):
    table = sorted_groups(300).round(2).assign(late=[None] * 200 + ["x", "y"] * 50)
    table.loc[:99, "c"] = table.loc[:99, "c"].round()
    table.loc[100:119, "kind"] = "NORTH"
    folder = write_files(table, tmp_path / "rows", [100, 100, 200], "csv", float_format="%g")
    table[200:].iloc[:, ::-1].to_csv(folder / "part3.csv", index=False)
    (folder / "part4.csv").touch()
    table.to_csv(tmp_path / "whole.csv", index=False)
    found, expected = analyze(folder / "*.csv", scheduler=address), analyze(tmp_path / "whole.csv")
    assert_frame_equal(found.profile.categories, expected.profile.categories)
    found.save_rows(tmp_path / "found.parquet")
    expected.save_rows(tmp_path / "expected.parquet")
    assert_frame_equal(*(pd.read_parquet(tmp_path / f"{n}.parquet") for n in ("found", "expected")))


def test_folder_keys_are_columns_and_a_stored_index_is_no_measure(address, tmp_path):
    import dask.dataframe as dd

    table = sorted_groups(300).sample(frac=1, random_state=0)
    dd.from_pandas(table, npartitions=2).to_parquet(
        tmp_path / "rows", partition_on="kind", compute_kwargs={"scheduler": "sync"}
    )
    found = analyze(tmp_path / "rows", scheduler=address)
    assert found.columns == ["a", "b", "c"]
    assert found.intake.roles.columns("describes") == ["kind"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda rows: rows.drop(columns="b"),
            "'part0.parquet' has 'b', which 'part1.parquet' lacks",
        ),
        (lambda rows: rows.assign(b="x"), "'b' holds double from 'part0.parquet' on, but .*string"),
        (lambda rows: rows.assign(b=np.inf), "In 'part1.parquet': .*'b'"),
    ],
)
def test_a_file_that_does_not_fit_is_named(address, tmp_path, change, message):
    table = sorted_groups(200)
    folder = write_files(table, tmp_path / "rows", [100])
    change(table[100:]).to_parquet(folder / "part1.parquet", index=False)
    with pytest.raises(kl.KlasterError, match=message):
        analyze(folder, scheduler=address)


def test_a_cut_off_file_and_a_table_without_rows_are_refused(address, tmp_path):
    folder = write_files(sorted_groups(50)[:0], tmp_path / "rows", [0])
    with pytest.raises(kl.KlasterError, match="no rows of data"):
        analyze(folder, scheduler=address)
    (folder / "part1.parquet").write_bytes((folder / "part0.parquet").read_bytes()[:-20])
    with pytest.raises(kl.KlasterError, match=r"part1\.parquet.*cut off"):
        analyze(folder, scheduler=address)


@pytest.mark.parametrize("row", [5, 250])
def test_a_stray_word_counts_only_in_a_column_that_is_used(address, tmp_path, row):
    table = sorted_groups(300).assign(code=[f"{row / 7:.2f}" for row in range(300)])
    table.loc[row, "code"] = "ask Ann"
    folder = write_files(table, tmp_path / "rows", [50, 100], "csv")
    with pytest.raises(kl.KlasterError, match="ask Ann"):
        analyze(folder, scheduler=address)
    found = analyze(folder, scheduler=address, exclude="code")
    found.save_rows(tmp_path / "found.parquet")
    assign_on_dask(found.model, folder, ReadOptions(), address, tmp_path / "assigned.parquet")
    for name in ("found", "assigned"):
        assert pd.read_parquet(tmp_path / f"{name}.parquet")["code"].equals(table["code"])


def test_identifiers_keep_their_zeros_though_one_file_alone_has_them(address, tmp_path):
    table = sorted_groups(300).assign(zip=[f"{9_000 + 70 * row:05}" for row in range(300)])
    folder = write_files(table, tmp_path / "rows", [50, 100], "csv")
    analyze(folder, scheduler=address).save_rows(tmp_path / "found.parquet")
    assert pd.read_parquet(tmp_path / "found.parquet")["zip"].equals(table["zip"])


@pytest.mark.parametrize(("suffix", "place"), [("csv", 252), ("parquet", 251)])
def test_rows_go_by_their_files_own_numbers(address, tmp_path, suffix, place):
    table = sorted_groups(300).drop(columns="name")
    file = write_files(table, tmp_path / "rows", [], suffix) / f"part0.{suffix}"
    found, expected = analyze(file, scheduler=address), analyze(file)
    assert list(found.quality.clusters["exemplar"]) == list(expected.quality.clusters["exemplar"])
    table.loc[250, "kind"] = "east"
    write_files(table, tmp_path / "rows", [], suffix)
    model = analyze(table.drop(index=250), columns=["a", "kind"]).model
    with pytest.raises(kl.KlasterError, match=f"row {place}"):
        assign_on_dask(model, file, ReadOptions(), address, tmp_path / "assigned.parquet")


def test_each_file_is_read_in_its_own_dialect(address, tmp_path):
    table = sorted_groups(300).assign(a=lambda rows: rows["a"].abs() + 1).round(3)
    folder = write_files(table[:200], tmp_path / "rows", [], "csv", float_format="%.3f")
    table[200:].to_csv(folder / "part1.csv", index=False, sep=";", decimal=",", float_format="%.3f")
    analyze(folder, scheduler=address).save_rows(tmp_path / "found.parquet")
    assert_frame_equal(pd.read_parquet(tmp_path / "found.parquet")[list(table)], table)


@pytest.mark.parametrize("cuts", [[], [250]], ids=["one file", "two files"])
def test_what_one_piece_shows_holds_for_the_others(address, tmp_path, cuts):
    table = sorted_groups(300).assign(day="01/02/2024", size="14,156")
    table.loc[290:, ["day", "size"]] = "01/25/2024", "0,891"
    folder = write_files(table[["day", "size"]], tmp_path / "rows", cuts, "csv")
    workers = workers_at(address)
    with workers, pytest.MonkeyPatch.context() as patch:
        patch.setattr(text, "PIECE_BYTES", 2000)
        files = sorted(folder.iterdir())
        pieces = [
            each for file in files for each in text.text_pieces(file, file.name, ReadOptions())
        ]
        rows = joined(scan_table(DaskTable(workers, pieces))[0].partitions)
    assert len(pieces) > 2
    assert rows.iloc[0].tolist() == [pd.Timestamp("2024-01-02"), 14.156]


def test_a_model_remembers_its_codes_and_tells_a_drift(address, tmp_path):
    table = sorted_groups(300).round(2)
    table.loc[7, "a"] = 99
    folder = write_files(table, tmp_path / "rows", [100], "csv")
    model, out = (
        analyze(folder, scheduler=address, missing_codes=[99]).model,
        tmp_path / "a.parquet",
    )

    def told():
        tally = assign_on_dask(model, folder, ReadOptions(), address, out)
        return str(summary(model, tally).sections)

    assert "drifted" not in told()
    assigned = pd.read_parquet(out)
    assert np.flatnonzero(assigned["cluster"].isna()).tolist() == [7]
    write_files(table.assign(c=table["c"] + 300), folder, [100], "csv")
    assert "c (higher)" in told()


def test_a_stray_comma_in_the_largest_piece_makes_no_thousands_in_another(tmp_path):
    whole = "".join(f"{row % 9},{row % 5}\n" for row in range(300))
    (tmp_path / "1.csv").write_text(f'v,w\n"6,9",1\n{whole}')
    (tmp_path / "2.csv").write_text("v,w\n6.871,1\n5.125,2\n")
    (largest,), (other,) = (
        text.text_pieces(tmp_path / name, name, ReadOptions()) for name in ("1.csv", "2.csv")
    )
    other = replace(other, rules=largest.read().rules)
    assert other.read().table["v"].tolist() == [6.871, 5.125]
    assert not corrections([largest, other], [largest.read().rules, other.read().rules])


def test_the_banner_the_typing_tool_and_the_moves_cover_all_the_pieces(address, tmp_path):
    table = sorted_groups(300).round(2).assign(zone=np.repeat(["z", "y", "x"], 100))
    folder, options = (
        write_files(table, tmp_path / "rows", [100], "csv"),
        {"method": "kmeans", "k": 3},
    )
    found = analyze(folder, scheduler=address, **options)
    pd.testing.assert_frame_equal(found.banner, analyze(table, **options).banner)
    model = found.typing_tool(2).model
    tally = assign_on_dask(model, folder, ReadOptions(), address, tmp_path / "a.parquet", "zone")
    expected = pd.crosstab(table["zone"], model.assign(table)["cluster"])
    assert (
        tally.moves.counts.sort_index().iloc[:, :-1].to_numpy().tolist()
        == expected.to_numpy().tolist()
    )
