import io
import json
from dataclasses import replace

import numpy as np
import openpyxl
import pandas as pd
import pytest
from rich.console import Console

from klaster.kernels import cache
from klaster.report.document import Document, Section, Table
from klaster.report.grid import lay_out
from klaster.report.page import html
from klaster.report.page.html import to_html
from klaster.report.saving import figures, write_results, write_workbook
from klaster.report.terminal import print_summary
from tests.charts import AWKWARD, AWKWARD_COLUMNS
from tests.report import sample_document


def printed(encoding):
    file = io.TextIOWrapper(io.BytesIO(), encoding)
    print_summary(sample_document(), Console(file=file, width=80))
    file.seek(0)
    return file.read()


def test_the_terminal_shows_brief_blocks_and_obeys_no_text():
    text = printed("utf-8")
    assert "[red]" in text
    assert "\x1b" not in text
    assert "1,500" in text
    assert "0.250" in text  # a row that only k = 3 has
    assert "Jõgeva" not in text
    assert "long-name-" * 12 in text


@pytest.mark.parametrize("width", [45, 47, 50, 60])
def test_a_tight_table_wraps_its_headings_and_crops_nothing(width):
    figures = {"sum of squares": [143_001_222], "mean square": [71_500_611], "last one": [987]}
    table = Table("terms", "Terms", pd.DataFrame(figures, ["species:sex"]), brief=True)
    file = io.StringIO()
    print_summary(Document("", "", [Section("", [table])]), Console(file=file, width=width))
    assert "species:sex 143,001,222 71,500,611 987" in " ".join(file.getvalue().split())


@pytest.mark.parametrize("encoding", ["cp1252", "cp866", "ascii"])
def test_the_terminal_survives_a_code_page(encoding):
    assert "Cluster 1 ??  8 rows" in printed(encoding)


def test_records_are_strict_json_and_unrounded(tmp_path):
    write_results(sample_document(), tmp_path / "results.json", {})
    tables = json.loads((tmp_path / "results.json").read_bytes())["tables"]
    assert tables["sizes"][1] == {"cluster": 2, "size": 750, "share": 1 / 3, "p": None}
    assert list(tables["rows"][0]) == ["name", *AWKWARD_COLUMNS]


def test_the_workbook_has_numbers_as_numbers_and_text_as_text(tmp_path):
    write_workbook(sample_document(), tmp_path / "report.xlsx")
    _, sizes, rows = openpyxl.load_workbook(tmp_path / "report.xlsx").worksheets
    assert [cell.value for cell in sizes[5]] == [1, 1500, pytest.approx(1 / 3), 1e-9]
    assert sizes["C5"].number_format == "0.0%"
    assert rows.title == "Rows all"
    assert [cell.value for cell in rows["A"][4:]] == AWKWARD
    assert not any(cell.data_type == "f" for row in rows for cell in row)


@pytest.mark.parametrize(
    ("kind", "start"), [("png", b"\x89PNG"), ("svg", b"<svg"), ("pdf", b"%PDF")]
)
def test_figures(kind, start):
    ((name, content),) = figures(sample_document(), kind)
    assert name == f"map.{kind}"
    assert content.startswith(start)


@pytest.mark.parametrize(
    ("values", "texts"),
    [
        ([1, 20000], ["1", "20,000"]),
        ([1.5, -0.001, np.nan], ["1.50", "0.00", "–"]),
        ([17.1512, 4201.75], ["17.2", "4,202"]),
        ([499.871, 500.312], ["499.87", "500.31"]),
        ([0.50012, 0.50034], ["0.50012", "0.50034"]),
        ([500.1, 500.24, 500.3, 500.4, 1e6], ["500.10", "500.24", "500.30", "500.40", "1,000,000"]),
        ([0.3, 0.1 + 0.2], ["0.300", "0.300"]),
        ([True, False], ["yes", "no"]),
        ([np.inf, 2.5], ["∞", "2.50"]),
        (pd.array([1, None]), ["1", "–"]),
    ],
)
def test_a_column_gets_sensible_digits(values, texts):
    (column,) = lay_out(Table("t", "T", pd.DataFrame({"x": values})))
    assert column.texts() == texts


def test_the_page_is_the_same_each_time_and_holds_no_user_markup():
    page = to_html(sample_document())
    assert page == to_html(sample_document())
    assert page.count("</script>") == 3
    assert page.count("</title>") == 1
    assert "<img src=x" not in page


def test_a_long_table_is_cut_short_in_the_page_and_says_so():
    long = Table("t", "T", pd.DataFrame({"x": range(100_000)}))
    page = to_html(replace(sample_document(), sections=[Section("", [long])]))
    assert "The first 300 of 100,000 rows" in page
    assert len(page) < 100_000


def test_the_script_is_packed_once_and_needs_no_writable_folder(tmp_path, monkeypatch):
    script = html.vega_bundle()
    (tmp_path / "file").touch()
    packed = []
    monkeypatch.setattr(html.vl_convert, "javascript_bundle", lambda: packed.append(1) or script)
    for folders, packings in [(["file/a"], 2), (["file/a", "b"], 3)]:
        monkeypatch.setattr(cache, "_cache_folders", lambda f=folders: [tmp_path / n for n in f])
        assert html.vega_bundle.__wrapped__() == html.vega_bundle.__wrapped__() == script
        assert len(packed) == packings
