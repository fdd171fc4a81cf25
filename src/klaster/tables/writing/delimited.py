"""CSV that opens in the user's own spreadsheet, put together a block at a time by Arrow."""

import codecs
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from klaster import progress
from klaster.kernels.threads import run_tasks, thread_count
from klaster.tables.reading.cells.grid import characters
from klaster.tables.reading.formats.delimited import FORMULA_START
from klaster.tables.reading.source import Form
from klaster.tables.writing.parquet import as_text

_BLOCK_CELLS = 1_000_000
_SIGNED_NUMBER = r"^ *(-|[+-]\p{Sc}?[.,]?\d[\d.,\p{Zs}]*([eE][+-]?\d+)?[%\p{Sc}]? *)$"


def write_csv(table: pd.DataFrame, header: Sequence[str], path: Path, form: Form) -> None:
    """Write UTF-8 with a byte-order mark, by which Excel knows it, in the form's marks."""
    block_rows = max(1000, _BLOCK_CELLS // max(1, len(header)))
    starts, at_once = range(0, len(table), block_rows), 2 * thread_count()

    def lines(block: pd.DataFrame) -> pa.Buffer:
        cells = [_quoted(texts, form.separator) for texts in _columns(block, form.decimal)]
        cells[-1] = pc.binary_join_element_wise(cells[-1], "\n", "")
        return characters(pc.binary_join_element_wise(*cells, form.separator))

    with path.open("wb") as file:
        names = _quoted(guard(pa.array(header, pa.string())), form.separator)
        file.write(codecs.BOM_UTF8 + f"{form.separator.join(names.to_pylist())}\n".encode())
        for done in range(0, len(starts), at_once):
            blocks = [table.iloc[at : at + block_rows] for at in starts[done : done + at_once]]
            file.writelines(run_tasks(lines, blocks))
            progress.report("Writing the table", (done + len(blocks)) / len(starts))


def _columns(block: pd.DataFrame, decimal: str) -> list[pa.Array]:
    """Return each column's cells. Texts are guarded together, as patterns compile slowly."""
    columns = [_texts(column, decimal) for _, column in block.items()]
    places = [
        at
        for at, dtype in enumerate(block.dtypes)
        if isinstance(dtype, pd.StringDtype) and not _are_bare_numbers(columns[at])
    ]
    if places:
        guarded = guard(pa.concat_arrays([columns[at] for at in places]))
        for number, at in enumerate(places):
            columns[at] = guarded.slice(number * len(block), len(block))
    return columns


def _are_bare_numbers(cells: pa.Array) -> bool:
    """Say, far sooner than a pattern could, whether cells have only digits, marks and a sign."""
    rest = characters(cells).to_pybytes().translate(None, b"0123456789.,")
    return not rest or rest == b"-" * pc.starts_with(cells, "-").true_count


def _texts(column: pd.Series, decimal: str) -> pa.Array:
    if column.dtype.kind in "iuf":
        numbers = _strings(column)
        return numbers if decimal == "." else pc.replace_substring(numbers, ".", decimal)
    if isinstance(column.dtype, pd.StringDtype):
        return _strings(column)
    repeats = column.dtype.kind in "bM" or isinstance(column.dtype, pd.CategoricalDtype)
    which, cells = pd.factorize(column) if repeats else (np.arange(len(column)), column)
    spelled = guard(_strings(as_text(pd.Series(cells), decimal)))
    return spelled.take(pa.array(which, mask=which < 0)).fill_null("")


def _strings(column: pd.Series) -> pa.Array:
    cells = pa.array(column)
    if isinstance(cells, pa.ChunkedArray):
        cells = cells.combine_chunks()
    cells = cells.cast(pa.string())
    return cells.fill_null("") if cells.null_count else cells


def _quoted(cells: pa.Array, separator: str) -> pa.Array:
    # A spreadsheet in another region would split at a semicolon or tab, so these are quoted too.
    special = f'"\r\n;\t{separator}'
    present = characters(cells).to_pybytes()
    if not any(mark in present for mark in special.encode()):
        return cells
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(cells, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(cells, f"[{re.escape(special)}]"), quoted, cells)


def guard(cells: pa.Array) -> pa.Array:
    """Put an apostrophe before each cell that a spreadsheet would run as a formula."""
    suspect = pc.match_substring_regex(cells, f"^{FORMULA_START}")
    runs = pc.invert(pc.match_substring_regex(cells.filter(suspect), _SIGNED_NUMBER))
    if not runs.true_count:
        return cells
    guarded = pc.utf8_replace_slice(cells, 0, 0, "'")
    return pc.if_else(pc.replace_with_mask(suspect, suspect, runs), guarded, cells)
