"""The kinds of value that options take: how each is typed, checked and written back."""

import csv
import json
import math
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from pathlib import Path
from typing import Any, ClassVar

from klaster.errors import KlasterError, as_count, choose, option


@dataclass(frozen=True)
class Kind:
    """Plain text, and the base of the other kinds.

    Attributes
    ----------
    placeholder
        What stands for the value in the help, such as ``COL``.
    choices
        The only values that it takes, if there are few.
    typed_as
        The type that a command line gives to `read`. A list holds each use of the flag.
    """

    placeholder: str = "NAME"
    choices: Sequence[str] = ()
    typed_as: ClassVar[object] = str

    def read(self, name: str, typed: Any) -> object:
        """Turn what was typed for the option `name` into the value that the library takes."""
        return typed

    def check(self, name: str, value: Any) -> object:
        """Return the value in its standard form, or raise a KlasterError."""
        return value

    def record(self, value: object) -> object:
        """Return the value in JSON's types."""
        return _plain(value)

    def write(self, recorded: Any) -> list[str] | None:
        """Return the text after each use of the flag, or None if only Python can say it."""
        return [str(recorded)] if isinstance(recorded, str | Real) else None


@dataclass(frozen=True)
class Flag(Kind):
    """Yes or no. One that is on by default is typed as ``--no-...``."""

    placeholder: str = ""
    typed_as = bool

    def check(self, name: str, value: Any) -> bool:
        return bool(value)


@dataclass(frozen=True)
class Count(Kind):
    """A whole number of at least `least`."""

    placeholder: str = "N"
    least: int = 1
    typed_as = int

    def check(self, name: str, value: Any) -> int:
        return as_count(name, value, self.least)


@dataclass(frozen=True)
class Number(Kind):
    """A finite number that is not negative."""

    placeholder: str = "X"
    typed_as = float

    def check(self, name: str, value: Any) -> object:
        if not (isinstance(value, Real) and 0 <= float(value) < math.inf):
            raise KlasterError(f"{option(name)} must be finite and 0 or more, not {value!r}.")
        return value


@dataclass(frozen=True)
class Choice(Kind):
    """One of `choices`, in any letter case, or one of their other `spellings`."""

    spellings: Mapping[str, str] = field(default_factory=dict)
    noun: str | None = None

    def check(self, name: str, value: Any) -> object:
        known = self.spellings.get(str(value).casefold())
        return known or choose(self.noun or f"{option(name)} value", value, self.choices)


@dataclass(frozen=True)
class File(Kind):
    """A path. The library may take a table in its place."""

    placeholder: str = "FILE"
    typed_as = Path

    def record(self, value: Any) -> object:
        if hasattr(value, "columns"):
            return _plain({name: value[name].to_list() for name in value.columns})
        return _plain(value)


@dataclass(frozen=True)
class Column(Kind):
    """A column's name. For weights, the library also takes a number for each row."""

    placeholder: str = "COL"
    UNLISTED: ClassVar[str] = "(one for each row)"

    def record(self, value: object) -> object:
        return self.UNLISTED if is_several(value) else _plain(value)

    def write(self, recorded: Any) -> list[str] | None:
        return None if recorded == self.UNLISTED else [str(recorded)]


@dataclass(frozen=True)
class Listed(Kind):
    """Several values, typed with commas between them. Double quotes keep a value's own commas."""

    placeholder: str = "A,B"
    typed_as = list[str]

    def read(self, name: str, typed: Any) -> object:
        return split_at_commas(typed)

    def check(self, name: str, value: Any) -> object:
        if not self.choices:
            return value
        return tuple(choose(f"{option(name)} value", each, self.choices) for each in as_list(value))

    def write(self, recorded: Any) -> list[str] | None:
        return [join_with_commas(as_list(recorded))]


@dataclass(frozen=True)
class Columns(Listed):
    """Several columns: names, runs such as ``A1..A5``, or patterns such as ``C*``."""


@dataclass(frozen=True)
class Pairs(Listed):
    """A dict, typed as ``key=value,key=value``.

    Attributes
    ----------
    read_value
        Turns a value's text into the value, or raises a ValueError.
    """

    read_value: Callable[[str], object] = str

    def read(self, name: str, typed: Any) -> object:
        # Either side may hold an equals sign: a text value does, and the key of any other.
        split = str.partition if self.read_value is str else str.rpartition
        found, texts = {}, []
        for text in split_at_commas(typed):  # a full-width comma may also lie within a name
            parts = text.split("\N{FULLWIDTH COMMA}")
            texts += parts if all("=" in part for part in parts) else [text]
        for text in texts:
            key, _, value = split(text, "=")
            try:
                if not (key and value):
                    raise ValueError(text)
                found[key.strip()] = self.read_value(value)
            except ValueError:
                wanted = "name=number" if self.read_value is float else "name=value"
                raise KlasterError(
                    f"{option(name)} takes a list of {wanted}, and '{text}' is not one."
                ) from None
        return found

    def check(self, name: str, value: Any) -> object:
        # Numbers may also come as a sequence, one for each column or group.
        if self.read_value is not float and not isinstance(value, Mapping):
            raise KlasterError(f"{option(name)} must be a dict, not {value!r}.")
        return value

    def write(self, recorded: Any) -> list[str] | None:
        if not isinstance(recorded, dict):
            return None
        return [join_with_commas(f"{key}={value}" for key, value in recorded.items())]


def is_several(value: object) -> bool:
    """Say whether an option holds a collection, as against one name or number."""
    is_single = isinstance(value, str | bytes) or getattr(value, "ndim", 1) == 0
    return isinstance(value, Iterable) and not is_single


def as_list(value: Any) -> list[Any]:
    """Return an option that is nothing, one thing or several as a list."""
    return list(value) if is_several(value) else [] if value is None else [value]


def split_at_commas(texts: Iterable[str]) -> list[str]:
    """Split each text at the commas that are not within double quotes."""
    rows = csv.reader((" ".join(text.splitlines()) for text in texts), skipinitialspace=True)
    return [name for row in rows for name in row if name]


def join_with_commas(values: Iterable[object]) -> str:
    """Write a list so that `split_at_commas` gives it back."""
    return ",".join(
        '"' + text.replace('"', '""') + '"' if "," in text or text[:1] in ' "' else text
        for text in map(str, values)
    )


def split_order(text: str) -> list[str]:
    """Split levels that have ``<`` between them. One may begin with that sign, as "<18" does."""
    return [level.strip() for level in re.findall(r"\s*(<?[^<]+)<?", text)]


def _plain(value: Any) -> object:
    if isinstance(value, os.PathLike):
        return Path(value).name  # a report is handed on, so it shows no folder
    if getattr(value, "ndim", None) == 0:  # one of NumPy's numbers
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return json.dumps(value)
    if isinstance(value, str | int | float | None):
        return value
    if hasattr(value, "items"):
        return {str(key): _plain(each) for key, each in value.items()}
    return [_plain(each) for each in value] if isinstance(value, Iterable) else str(value)
