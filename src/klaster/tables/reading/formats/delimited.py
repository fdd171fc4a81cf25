"""Text files: from bytes to a grid of cells.

chardet names the encoding, CleverCSV chooses the separator, and Arrow splits the lines.
"""

import codecs
import io
import re
from collections import Counter, defaultdict
from contextlib import suppress
from itertools import islice, pairwise

import chardet
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from klaster.arrays import Ints
from klaster.errors import KlasterError, option
from klaster.kernels.threads import run_tasks
from klaster.tables.reading import limits
from klaster.tables.reading.cells.grid import Grid
from klaster.tables.reading.options import SEPARATORS, ReadOptions
from klaster.tables.reading.source import Decision, Form

# What a spreadsheet would run. A cell that starts so is written with an apostrophe in front, and
# those that are already there count too, so that taking one off is always exact.
FORMULA_START = r"[' ]*[=+\-@\t\r]"

_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"),
    *("cp1251", "cp1252", "cp1257", "gb18030"),
)
_SAMPLE_BYTES = 1 << 20
_SAMPLE_LINES = 100
_ENCODING_BLOCK = 1 << 15
_THREAD_BYTES = 1 << 21
# Every later step makes a call for each column of each block, so a wide table takes larger ones.
_BYTES_A_COLUMN, _MOST_BLOCK_BYTES = 1 << 15, 1 << 26
# Slices copy nothing, but each one slows every later step a little.
_MOST_SLICES = 100
_SEPARATOR_LINE = re.compile(rb'(?:\xef\xbb\xbf)?"?sep=([\t -~])"?[,;]*(?=[\r\n])', re.IGNORECASE)
_MARKUP = re.compile(r'\s*(<(\?xml|!doctype|html|table)|\[?\s*\{\s*"|%PDF|\{\\rtf)', re.IGNORECASE)
# A quoted cell, or the start of a long one in which the sample ends.
_QUOTED = re.compile(r"""(?<![^,;\t|\n])"(?:[^"]|"")*+\Z|(?:"[^"]*")+""")
_COMMA_NUMBER = re.compile(r"[-−]?[\d\s.]+(,\d+)?\s?%?")


def read_text(data: bytes, options: ReadOptions) -> Grid:
    """Decide the encoding and the separator on a sample, and split the whole file by them."""
    data = data.removesuffix(b"\n\x1a")  # how DOS programs end a file
    encoding = options.encoding or detect_encoding(data)
    data = _as_utf8(data, encoding)
    if declared := _SEPARATOR_LINE.match(data):
        data = data[declared.end() :]  # its line end stays, so that lines keep their numbers
    lines = _sample_lines(data)
    separator = options.separator or (declared[1].decode() if declared else _find_separator(lines))
    n_ends = _count_byte(data, b"\n") or _count_byte(data, b"\r")
    n_lines = n_ends + (not data.endswith((b"\n", b"\r")))
    cells, widths = _split(data, separator, lines, n_lines)
    name = {mark: name for name, mark in SEPARATORS.items()}.get(separator, f"'{separator}'")
    decisions = (
        Decision("encoding", encoding, routine=encoding.startswith("utf")),
        Decision("separator", name, routine=True),
    )
    numbers = _line_numbers(cells, n_lines)
    if options.last_row is None or options.last_row >= numbers[-1]:
        _refuse_open_quote(cells, data, widths, numbers)
    if separator == "\t" and len(cells) < n_lines:
        _refuse_swallowed_rows(cells, numbers)
    if b"'" in data:
        cells = pa.table([_unguarded(column) for column in cells.columns], cells.column_names)
    form = Form(separator="\t" if separator == " " else separator)
    return Grid(cells, numbers, form, decisions, widths)


def detect_encoding(data: bytes) -> str:
    """Return the encoding of some text, or refuse what is binary."""
    sample = _telling_sample(data)
    found = chardet.detect(sample, include_encodings=_ENCODINGS, compat_names=False)["encoding"]
    if found is None:
        raise KlasterError(
            "The file is binary, and not a workbook or an SPSS, Stata or Parquet file. Save the "
            f"table as CSV; if it is text, name its encoding with {option('encoding')}."
        )
    return "utf-8" if found == "ascii" else found


def _telling_sample(data: bytes) -> bytes:
    """Return the different cells that are not ASCII: digits and repeats only mislead chardet."""
    head = data[:_ENCODING_BLOCK]
    if b"\0" in head or data.isascii():  # UTF-16, binary or plain
        return head
    starts = range(0, len(data), _ENCODING_BLOCK)
    start = next(at for at in starts if not data[at : at + _ENCODING_BLOCK].isascii())
    end = start + 8 * _ENCODING_BLOCK
    cells = data[start:end].translate(bytes.maketrans(b'\r,;\t"', b"\n" * 5)).split(b"\n")
    whole = cells if end >= len(data) else cells[:-1]
    return b" ".join(cell for cell in dict.fromkeys(whole) if not cell.isascii()) or data[start:end]


def _as_utf8(data: bytes, encoding: str) -> bytes:
    """Return the text in UTF-8. If it is so already, it is not copied, and keeps any mark."""
    if encoding in ("utf-8", "utf-8-sig"):
        bounds = pa.py_buffer(np.array([0, len(data)], np.int64))
        with suppress(pa.ArrowInvalid):  # Python's decoder says where
            text = pa.Array.from_buffers(pa.large_string(), 1, [None, bounds, pa.py_buffer(data)])
            text.validate(full=True)
            return data
    try:
        return data.decode(encoding).removeprefix("\ufeff").encode()
    except LookupError as error:
        raise KlasterError(f"Unknown encoding '{encoding}'. Try utf-8 or cp1251.") from error
    except UnicodeError as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise KlasterError(
            f"Line {line} is not valid {encoding}. The file is cut off or damaged there, or has "
            f"another encoding: name it with {option('encoding')}."
        ) from error


def _sample_lines(data: bytes) -> list[str]:
    sample = data[:_SAMPLE_BYTES].decode("utf-8-sig", errors="ignore")
    if _MARKUP.match(sample):
        raise KlasterError("The file is HTML, XML, JSON or a document. Save the table as CSV.")
    lines = list(islice(filter(str.strip, io.StringIO(sample, newline=None)), _SAMPLE_LINES))
    if not lines:
        raise KlasterError("There is no table in the file: it is empty.")
    return lines


def _find_separator(lines: list[str]) -> str:
    """Return the mark that gives the most consistent table.

    The measure is CleverCSV's: van den Burg, Nazábal and Sutton (2019), "Wrangling messy CSV files
    by detecting row and type patterns", Data Mining and Knowledge Discovery 33.
    """
    # What is quoted cannot separate, and numbers of one shape need to be typed only once.
    sample = _QUOTED.sub("q", "".join(lines)).translate(str.maketrans("023456789", "1" * 9, "\0"))
    marks = _possible_separators(sample.splitlines() or [""])
    if len(marks) == 1:
        return marks[0]
    from clevercsv.consistency import ConsistencyDetector
    from clevercsv.dialect import SimpleDialect

    detector, dialects = ConsistencyDetector(), [SimpleDialect(mark, "", "") for mark in marks]
    scores = detector.compute_consistency_scores(sample, dialects)
    best = [str(dialect.delimiter) for dialect in detector.get_best_dialects(scores)]
    if len(best) > 1:
        raise KlasterError(
            f"The columns could be separated by {' or '.join(map(repr, best))}. "
            f"Say which with {option('separator')}."
        )
    return best[0]


def _possible_separators(lines: list[str]) -> list[str]:
    """Return the marks to choose among. Spaces and commas also stand inside values."""
    counts = {mark: [line.count(mark) for line in lines] for mark in ",;\t|"}
    words = [len(line.split()) for line in lines]
    # R writes one name fewer than the columns that it has.
    is_aligned = words[0] > 1 and len(set(words[1:])) == 1 and words[-1] - words[0] in (0, 1)
    if is_aligned and all(2 * np.count_nonzero(each) < len(lines) for each in counts.values()):
        return [" "]
    # A name holds no tab, though it may hold commas, as Eurostat's "freq,unit,geo" does.
    if len(set(counts["\t"])) == 1 and re.search(r"[^,;|\s] ?\t[^,;|\s]", lines[0]):
        return ["\t"]
    marks = [mark for mark in counts if any(counts[mark])]
    if "," in marks and "," not in lines[0]:
        is_another_steady = any(len(set(counts[mark])) == 1 for mark in marks)
        if is_another_steady or all(map(_COMMA_NUMBER.fullmatch, lines[1:])):
            return marks[1:] or [";"]  # which one column of decimal commas would go with
    return marks or [","]


def _split(data: bytes, separator: str, lines: list[str], n_lines: int) -> tuple[pa.Table, Ints]:
    """Return the cells, and how many each line has.

    Arrow takes rows of one width at a time: first the usual one, and then each of the others.
    """
    sample = "".join(lines).encode()
    if separator == " " or f'{separator} "'.encode() in sample:
        data, sample = _unpadded(data, separator), _unpadded(sample, separator)
    single, longer = _rows_of_width(sample, separator, 1)
    counts = Counter({1: len(single)} | {width: len(rows) for width, rows in longer.items()})
    usual = max(counts, key=lambda width: (counts[width], width))
    limits.check_shape(n_lines, usual)
    cells, others = _rows_of_width(data, separator, usual)
    widths = np.full(len(cells) + sum(map(len, others.values())), usual)
    if not others:
        return cells, widths
    limits.check_shape(len(widths), max(usual, *others))
    parts = {usual: cells}
    for width, rows in others.items():
        widths[list(rows)] = width
        parts[width], _ = _rows_of_width("\n".join(rows.values()).encode(), separator, width)
    stacked = pa.concat_tables([parts[width] for width in sorted(parts)], promote_options="default")
    order = np.argsort(np.argsort(widths, kind="stable"), kind="stable")
    runs = np.split(order, np.flatnonzero(np.diff(order) != 1) + 1)
    if len(runs) > _MOST_SLICES:
        cells = stacked.take(order)
    else:
        cells = pa.concat_tables(stacked.slice(run[0], len(run)) for run in runs)
    return pa.table([column.fill_null("") for column in cells.columns], cells.column_names), widths


def _rows_of_width(
    data: bytes, separator: str, width: int
) -> tuple[pa.Table, dict[int, dict[int, str]]]:
    """Split the rows that have `width` cells. Return the others' text, by width and position."""
    keys, has_quotes = [str(place) for place in range(width)], b'"' in data
    step = min(max(_THREAD_BYTES, width * _BYTES_A_COLUMN), _MOST_BLOCK_BYTES)

    def split(block: pa.Buffer) -> tuple[pa.Table, list[pa.csv.InvalidRow]]:
        misfits = []

        def set_aside(row: pa.csv.InvalidRow) -> str:
            misfits.append(row)
            return "skip"

        cells = pa.csv.read_csv(
            pa.BufferReader(block),
            # Only without threads of its own does Arrow number the rows that it sets aside.
            pa.csv.ReadOptions(column_names=keys, use_threads=False, block_size=2 * step),
            pa.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=has_quotes,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            # No cell is null, and each column would build its own index of Arrow's usual words.
            pa.csv.ConvertOptions(
                column_types=dict.fromkeys(keys, pa.string()), check_utf8=False, null_values=[]
            ),
        )
        return cells, misfits

    # Without quotation marks every line end ends a row, so threads can share the work.
    near = () if has_quotes else range(step, len(data), step)
    cuts = sorted({0, len(data), *(data.rfind(b"\n", at - step, at) + 1 for at in near)})
    try:
        blocks = run_tasks(
            split, [pa.py_buffer(data)[start:stop] for start, stop in pairwise(cuts)]
        )
    except pa.ArrowInvalid as error:
        raise KlasterError(
            "The text cannot be split into rows: a quotation mark is never closed, or a line is "
            "far too long for a table."
        ) from error
    others: dict[int, dict[int, str]] = defaultdict(dict)
    n_above = 0
    for cells, misfits in blocks:
        for row in misfits:
            others[row.actual_columns][n_above + row.number - 1] = row.text
        n_above += len(cells) + len(misfits)
    return pa.concat_tables(cells for cells, _ in blocks), others


def _unpadded(data: bytes, separator: str) -> bytes:
    """Drop the spaces before each cell, after which Arrow would not see a quotation mark."""
    cell_start = rf"(?<![^{re.escape(separator)}\r\n])"
    data = data.removeprefix(codecs.BOM_UTF8)
    return re.sub(rf'{cell_start}(?: *((?:"[^"]*")+)| +)'.encode(), rb"\1", data)


def _unguarded(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Take off the apostrophe that keeps a spreadsheet from running a cell as a formula."""
    if not pc.any(pc.starts_with(cells, "'")).as_py():
        return cells
    return pc.replace_substring_regex(cells, f"^'({FORMULA_START})", r"\1")


def _count_byte(data: bytes, mark: bytes) -> int:
    """Count a byte, several times faster than `bytes.count`."""
    blocks = np.array_split(np.frombuffer(data, np.uint8), len(data) // _SAMPLE_BYTES + 1)
    return sum(int(np.count_nonzero(block == mark[0])) for block in blocks)


def _line_numbers(cells: pa.Table, n_lines: int) -> Ints:
    numbers = np.arange(1, len(cells) + 1)
    if n_lines > len(cells):  # some cells span lines
        for column in cells.columns:
            numbers[1:] += np.cumsum(pc.count_substring(column, "\n").to_numpy())[:-1]
    return numbers


def _refuse_open_quote(cells: pa.Table, data: bytes, widths: Ints, numbers: Ints) -> None:
    last = cells.column(max(0, int(widths[-1]) - 1))[-1].as_py().replace('"', '""').rstrip("\r\n")
    tail = data[-len(last.encode()) - 1000 :].rstrip(b"\r\n")
    if (
        last
        and tail.endswith(f'"{last}'.encode())
        and ("\n" in last or _count_byte(data, b'"') % 2)
    ):
        raise KlasterError(
            f"A quotation mark on line {numbers[-1]} is never closed, so the file is cut off or "
            "damaged. Mend the line, or stop before it with "
            f"{option('last_row', int(numbers[-1]) - 1)}."
        )


def _refuse_swallowed_rows(cells: pa.Table, numbers: Ints) -> None:
    """Refuse a cell that holds whole rows: tab-separated exports leave quotation marks bare."""
    for column in cells.columns:
        breaks, tabs = (pc.count_substring(column, mark).to_numpy() for mark in "\n\t")
        swallowing = np.flatnonzero((tabs > 0) & (tabs == breaks * (cells.num_columns - 1)))
        if len(swallowing):
            raise KlasterError(
                f"A quotation mark on line {numbers[swallowing[0]]} is closed only on a later "
                "line, which would join rows. Remove it, or close it on its own line."
            )
