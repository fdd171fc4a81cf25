"""Written tables keep the input's values, and outputs are whole or absent."""

import csv
import datetime as dt
import errno
import os
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

import klaster as kl
from klaster.tables.reading.source import Form, Source
from klaster.tables.writing.atomic import atomic_output, output_group

AWKWARD = [
    "北京",
    "Jõgeva",
    "R&D <1>",
    "</script>",
    "=1+1",
    "@x",
    "-2+3",
    "'=x",
    "a;=1",
    "<r>x</r>",
    'say "hi"',
]
CITIES = ["北京", "上海", "广州"]
TYPED = "id;code;share;day;Cluster\n00123;NA;12 %;01.02.2024;a\n00124;None;-1,50 %;02.02.2024;b\n"
ADDED = pd.DataFrame({"cluster": pd.array([1, None]), "distance": [0.25, np.nan]})


@pytest.fixture
def source(tmp_path):
    (tmp_path / "in.csv").write_bytes(TYPED.encode())
    return kl.read_source(tmp_path / "in.csv")


def test_a_csv_comes_back_as_typed_and_in_its_own_marks(source, tmp_path):
    kl.write_rows(source, ADDED, tmp_path / "out.csv")
    ends = [";cluster_2;distance_2\n", ";1;0,25\n", ";;\n"]
    expected = "".join(map(str.__add__, TYPED.splitlines(), ends))
    assert (tmp_path / "out.csv").read_bytes() == expected.encode("utf-8-sig")


@pytest.mark.parametrize("suffix", ["xlsx", "sav", "parquet"])
def test_other_formats_hold_numbers_as_numbers_and_text_as_text(source, tmp_path, suffix):
    kl.write_rows(source, ADDED, tmp_path / f"out.{suffix}")
    table = kl.read_table(tmp_path / f"out.{suffix}")
    assert_frame_equal(table.iloc[:, :5], source.table)
    assert table["distance_2"].fillna(-1).tolist() == [0.25, -1]


def test_missing_codes_and_units_reach_other_formats(tmp_path):
    (tmp_path / "in.csv").write_text("a;r\n1,5;27%\n99;3%\n98;4%\nNA;5%\nrefused;6%\n2;7%\n")
    source = kl.read_source(tmp_path / "in.csv", kl.ReadOptions(missing_codes=[98, 99, "refused"]))
    for suffix in ("xlsx", "sav", "parquet"):
        kl.write_rows(source, pd.DataFrame({"cluster": [1] * 6}), tmp_path / f"out.{suffix}")
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    assert [cell.value for cell in sheet["A"]] == ["a", 1.5, 99, 98, None, "refused", 2]
    assert (sheet["B2"].value, sheet["B2"].number_format) == (27, 'General" %"')
    stored, about = pyreadstat.read_sav(tmp_path / "out.sav", user_missing=True)
    assert [span["lo"] for span in about.missing_ranges["a"]] == [98, 99]
    for table in (stored, pd.read_parquet(tmp_path / "out.parquet")):
        assert table["a"].fillna(0).tolist() == [1.5, 99, 98, 0, 0, 2]


def test_spss_shows_a_unit_by_its_format_or_else_in_the_label(tmp_path):
    (tmp_path / "in.csv").write_text("r,p,m,n\n27%,$5,3 kg,1\n-3.25%,$12000.5,4 kg,2\n")
    source = kl.read_source(tmp_path / "in.csv")
    kl.write_rows(source, pd.DataFrame({"cluster": [1, 2]}), tmp_path / "out.sav")
    _, about = pyreadstat.read_sav(tmp_path / "out.sav")
    assert [about.original_variable_types[name] for name in "rp"] == ["PCT7.2", "DOLLAR10.1"]
    assert about.column_labels == [None, None, "m (kg)", None, None]
    assert_frame_equal(kl.read_table(tmp_path / "out.sav").iloc[:, :4], source.table)


def test_spss_holds_a_long_text_whole_or_refuses_it(tmp_path):
    longest = "я" * 16_383 + "a"
    kl.write_table(pd.DataFrame({"t": ["a", longest]}), tmp_path / "a.sav")
    assert pyreadstat.read_sav(tmp_path / "a.sav")[0]["t"][1] == longest
    with pytest.raises(kl.KlasterError, match="row 2, column 't' is longer"):
        kl.write_table(pd.DataFrame({"t": ["a", longest + "a"]}), tmp_path / "a.sav")


def test_an_spss_file_keeps_its_label_and_notes(tmp_path):
    table, notes = pd.DataFrame({"x": [1, 2]}), ["Cleaned.", "Волна 2"]
    pyreadstat.write_sav(table, tmp_path / "in.sav", file_label="Survey", note=notes)
    kl.write_rows(kl.read_source(tmp_path / "in.sav"), ADDED, tmp_path / "out.sav")
    about = pyreadstat.read_sav(tmp_path / "out.sav")[1]
    assert (about.file_label, about.notes) == ("Survey", notes)


def test_decimals_that_floats_would_merge_are_no_constant(tmp_path):
    ids = [Decimal("12345678901234567890.12") + row for row in range(4)]
    pd.DataFrame({"d": ids, "x": [0.5, 1, 3, 2]}).to_parquet(tmp_path / "a.parquet")
    roles = kl.prepare(kl.read_table(tmp_path / "a.parquet")).roles
    assert roles.table["reason"]["d"] == "identifier"


def test_a_workbooks_cells_come_back_in_their_own_types(tmp_path):
    rows = [
        ("id", "v", "day"),
        ("007", 1.5, dt.datetime(2024, 1, 5)),
        (8, "n/a", dt.datetime(2024, 1, 6, 9, 30)),
    ]
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(tmp_path / "in.xlsx")
    source = kl.read_source(tmp_path / "in.xlsx")
    kl.write_rows(source, ADDED, tmp_path / "out.xlsx")
    assert [row[:3] for row in openpyxl.load_workbook(tmp_path / "out.xlsx").active.values] == rows
    for suffix in ("csv", "sav", "parquet"):
        kl.write_rows(source, ADDED, tmp_path / f"out.{suffix}")
        assert_frame_equal(
            kl.read_table(tmp_path / f"out.{suffix}").iloc[:, :3], source.table, check_dtype=False
        )


def test_formulas_stay_text(tmp_path):
    table = pd.DataFrame({"=name": AWKWARD, "Q1: age": -np.arange(len(AWKWARD))})
    for name in ("a.csv", "a.xlsx"):
        kl.write_table(table, tmp_path / name)
        assert_frame_equal(kl.read_table(tmp_path / name), table)
    with (tmp_path / "a.csv").open(encoding="utf-8-sig") as file:
        assert not any(row[0].startswith(tuple("=+-@")) for row in csv.reader(file))
    cells = openpyxl.load_workbook(tmp_path / "a.xlsx").active["A"]
    assert [(cell.value, cell.data_type) for cell in cells] == [
        (t, "s") for t in ["=name", *AWKWARD]
    ]


@pytest.mark.parametrize("odd", ["-1-2", "-1+2", "+1-2", "=1", " -1-1", "-inf"])
def test_a_formula_among_typed_numbers_stays_text(tmp_path, odd):
    kl.write_table(pd.DataFrame({"typed": ["-1.5", "2", odd][::-1]}), tmp_path / "a.csv")
    lines = (tmp_path / "a.csv").read_text("utf-8-sig").splitlines()
    assert lines == ["typed", f"'{odd}", "2", "-1.5"]


def test_spss_names_are_mended_and_kept_as_labels(tmp_path):
    names = ["Q1: age", "it's", "2020", "by", "BY", "возраст" * 9]
    kl.write_table(pd.DataFrame([range(6)], columns=names), tmp_path / "a.sav")
    assert list(kl.read_source(tmp_path / "a.sav").form.variable_labels.values()) == names


def test_a_frame_from_memory_with_any_index(tmp_path):
    frame = pd.DataFrame({0: pd.Categorical(["a", None]), "ok": [True, False]}, index=[7, 7])
    for suffix in ("csv", "xlsx", "sav", "parquet"):
        kl.write_rows(Source.of(frame), ADDED, tmp_path / f"a.{suffix}")
        assert kl.read_table(tmp_path / f"a.{suffix}").shape == (2, 4)


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "sav", "parquet"])
def test_columns_of_every_type_may_be_all_missing(tmp_path, suffix):
    kinds = ["Int64", "Float64", "boolean", "str", "string", "object", "category", "datetime64[us]"]
    table = pd.DataFrame({f"c{n}": pd.Series([None], dtype=kind) for n, kind in enumerate(kinds)})
    kl.write_table(table.assign(v=1), tmp_path / f"a.{suffix}")
    assert kl.read_table(tmp_path / f"a.{suffix}").count().tolist() == [0] * len(kinds) + [1]


def test_centres_keep_their_named_index(tmp_path):
    centres = pd.DataFrame({"v": [1.5]}, index=pd.Index([1], name="cluster"))
    kl.write_table(centres, tmp_path / "a.csv", Form(separator=";", decimal=","))
    assert (tmp_path / "a.csv").read_text("utf-8-sig") == "cluster;v\n1;1,5\n"


@given(
    seed=st.integers(0, 10**6),
    marks=st.sampled_from([",.", ";,", ";.", "\t.", "\t,", "|."]),
    grouping=st.sampled_from(["", "\u00a0", "other"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "gb18030"]),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    title=st.booleans(),
    note=st.booleans(),
)
def test_random_tables_in_random_forms(
    tmp_path_factory, seed, marks, grouping, encoding, line_end, title, note
):
    rng = np.random.default_rng(seed)
    count, (separator, decimal) = rng.integers(3, 30), marks
    table = pd.DataFrame(
        {
            "name": [
                f"{word} {CITIES[n % 3]} {n}"
                for n, word in enumerate(rng.choice(["x", 'a "b"', "c, d", "e; f"], count))
            ],
            "whole": rng.integers(-99, 99, count),
            "amount": rng.integers(-(10**7), 10**7, count) + 0.25,
            "gaps": np.where(np.arange(count) % 3 == 1, np.nan, rng.integers(9, size=count) + 0.5),
        }
    ).iloc[:, rng.permutation(4)]
    group = {".": ",", ",": "."}[decimal] if grouping == "other" else grouping
    spelled = table.assign(
        **{
            name: table[name].map(
                lambda value: f"{value:,}".translate({44: group, 46: decimal}), na_action="ignore"
            )
            for name in ("amount", "gaps")
        }
    )
    text = spelled.to_csv(sep=separator, index=False, na_rep="n/a", lineterminator=line_end)
    text = f"Sales{line_end * 2}" * title + text + f"Source: a survey{line_end}" * note
    folder = tmp_path_factory.mktemp("forms")
    (folder / "in.csv").write_bytes(text.encode(encoding))
    source = kl.read_source(folder / "in.csv")
    assert_frame_equal(source.table, table)
    kl.write_rows(source, pd.DataFrame({"distance": np.full(count, 1.125)}), folder / "out.csv")
    assert_frame_equal(kl.read_table(folder / "out.csv"), table.assign(distance=1.125))


def test_the_input_is_never_replaced(source, tmp_path):
    os.link(tmp_path / "in.csv", tmp_path / "link.csv")
    for name in ("in.csv", "link.csv"):
        with pytest.raises(kl.KlasterError, match="is the input"):
            kl.write_rows(source, ADDED, tmp_path / name)
    assert (tmp_path / "in.csv").read_text() == TYPED


def write_all(folder, text, failure=None):
    with output_group():
        for name in ("a.txt", "b.txt", "new/c.txt" if failure else "c.txt"):
            with atomic_output(folder / name) as draft:
                draft.write_text(text)
                if failure and name.endswith("c.txt"):
                    raise failure


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


@pytest.mark.parametrize(
    ("failure", "raised"),
    [
        (OSError(errno.ENOSPC, "No space left"), kl.KlasterError),
        (KeyboardInterrupt(), KeyboardInterrupt),
    ],
)
def test_a_failure_leaves_the_earlier_outputs_whole(tmp_path, failure, raised):
    write_all(tmp_path, "old")
    with pytest.raises(raised):
        write_all(tmp_path, "new", failure)
    assert contents(tmp_path) == dict.fromkeys(["a.txt", "b.txt", "c.txt"], "old")


@pytest.mark.parametrize("failing", range(6))
def test_a_failed_rename_brings_all_earlier_outputs_back(tmp_path, monkeypatch, failing):
    write_all(tmp_path, "old")
    calls, replace = iter(range(99)), Path.replace

    def locked(old, new):
        if next(calls) == failing:
            raise PermissionError(errno.EACCES, "Access is denied")
        return replace(old, new)

    monkeypatch.setattr(Path, "replace", locked)
    with pytest.raises(kl.KlasterError, match="Close it"):
        write_all(tmp_path, "new")
    assert contents(tmp_path) == dict.fromkeys(["a.txt", "b.txt", "c.txt"], "old")


def test_outputs_have_ordinary_permissions(tmp_path):
    write_all(tmp_path, "text")
    (tmp_path / "plain").write_text("")
    assert (tmp_path / "a.txt").stat().st_mode == (tmp_path / "plain").stat().st_mode


def test_places_that_cannot_be_written(source, tmp_path):
    (tmp_path / "folder.csv").mkdir()
    for name, message in [
        ("folder.csv", "a folder"),
        ("in.csv/a.csv", "not a folder"),
        ("a.doc", "End the name"),
    ]:
        with pytest.raises(kl.KlasterError, match=message):
            kl.write_rows(source, ADDED, tmp_path / name)
