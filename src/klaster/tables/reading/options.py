"""The overrides for every decision that reading takes."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from numbers import Integral

from klaster.errors import KlasterError, choose

SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "bar": "|", "space": " "}
DECIMAL_MARKS = {"point": ".", "comma": ","}

Spare = Callable[[str], bool]  # whether the job can do without the numbers of a column, by name


@dataclass(frozen=True)
class ReadOptions:
    """How to read a file. Whatever is left unset is decided from the file itself.

    Rows go by the numbers that the file's own editor shows, from 1.

    Attributes
    ----------
    sheet
        A workbook's sheet, by name or by number from 1.
    encoding
        The encoding of text, such as "utf-8" or "cp1251".
    separator
        One character, or "comma", "semicolon", "tab", "bar" or "space".
    decimal
        The decimal mark: "." or ",", or "point" or "comma".
    header_row
        The row that holds the column names; 0 if there is none.
    first_row, last_row
        The first and the last row of data.
    missing_codes
        More words or codes that mean "missing", such as "refused" or -99.
    text
        Columns to keep as text, spelled as typed.
    numbers
        Columns to read as numbers.
    date_order
        "dmy" or "mdy", for dates such as 01/02/2024.
    """

    sheet: str | int | None = None
    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    header_row: int | None = None
    first_row: int | None = None
    last_row: int | None = None
    missing_codes: Sequence[str] = ()
    text: Sequence[str] = ()
    numbers: Sequence[str] = ()
    date_order: str | None = None

    def __post_init__(self) -> None:
        checked = {
            "separator": _separator(self.separator),
            "decimal": _decimal(self.decimal),
            "date_order": self.date_order and choose("date order", self.date_order, ["dmy", "mdy"]),
            **{name: _words(getattr(self, name)) for name in ("missing_codes", "text", "numbers")},
        }
        for name, value in checked.items():
            object.__setattr__(self, name, value)
        self._check_rows()

    def _check_rows(self) -> None:
        least = 0
        for name, gap in (("header_row", 1), ("first_row", 0), ("last_row", 0)):
            row = getattr(self, name)
            if row is not None and (not isinstance(row, Integral) or row < least):
                option = name.replace("_", "-")
                raise KlasterError(f"--{option} must be a row number, {least} or more, not {row}.")
            least = max(1, least if row is None else int(row) + gap)


def _separator(given: str | None) -> str | None:
    if given is None or (len(given) == 1 and given.isascii() and given not in '"\r\n\0'):
        return given
    return "\t" if given == r"\t" else SEPARATORS[choose("separator", given, SEPARATORS)]


def _decimal(given: str | None) -> str | None:
    if given is None or given in DECIMAL_MARKS.values():
        return given
    return DECIMAL_MARKS[choose("decimal mark", given, DECIMAL_MARKS)]


def _words(given: object) -> tuple[str, ...]:
    if isinstance(given, Iterable) and not isinstance(given, str):
        return tuple(str(word) for word in given)
    return () if given is None else (str(given),)
