"""SPSS and Stata files, with their labels and declared missing codes."""

import io
import re
from collections.abc import Mapping
from typing import Any

import pandas as pd

from klaster.errors import KlasterError, listing
from klaster.tables.names import distinct_names
from klaster.tables.reading import limits
from klaster.tables.reading.cells.grid import spell
from klaster.tables.reading.cells.rules import named_columns
from klaster.tables.reading.content import refusing_damage
from klaster.tables.reading.formats.declared import source_of_columns, without_codes
from klaster.tables.reading.options import ReadOptions
from klaster.tables.reading.source import Decision, Form, Source

# Questions that share one list of at least this many answers are a rating scale.
_SCALE_POINTS, _SCALE_QUESTIONS = 4, 2


def read_labelled(data: bytes, kind: str, options: ReadOptions) -> Source:
    """Read a "sav" or "dta" file. Coded categories show their labels; ratings stay numbers."""
    original, about = _open(data, kind, options.encoding)
    is_spss = kind == "sav"
    form = Form(
        "sav",
        variable_labels={name: text for name, text in about.column_names_to_labels.items() if text},
        value_labels={
            name: {code: text for code, text in labels.items() if is_spss or _is_number(code)}
            for name, labels in about.variable_value_labels.items()
        },
        declarations=_declarations(about) if is_spss else {},
    )
    as_text, as_numbers = named_columns(options, list(original.columns))
    columns, with_codes, categories, ratings = {}, [], [], []
    for name, stored in original.items():
        values = _without_missing(stored, about.missing_ranges.get(name, []), options)
        if values.count() < stored.count():
            with_codes.append(name)
        labels = form.value_labels.get(name, {})
        is_coded = bool(labels) and values.dropna().isin(list(labels)).all()
        if name in as_numbers or (is_coded and name not in as_text and _is_rating(name, about)):
            ratings += [name] if is_coded else []
        elif is_coded or (labels and name in as_text):
            values = _as_categories(values, labels, about.variable_measure.get(name) == "ordinal")
            categories.append(name)
        columns[name] = values
    decisions = [
        Decision(f"{what}: {listing(names)}", option, routine)
        for what, names, option, routine in [
            ("Declared missing codes are left out in", with_codes, None, True),
            ("Value labels are read as categories in", categories, "--numbers", True),
            ("Labelled codes are read as ratings in", ratings, "--text", False),
        ]
        if names
    ]
    if described := "; ".join(f"{name} is '{text}'" for name, text in form.variable_labels.items()):
        decisions.append(Decision(f"Variable labels: {described}", routine=True))
    return source_of_columns(columns, original, form, decisions, options)


def _open(data: bytes, kind: str, encoding: str | None) -> tuple[pd.DataFrame, Any]:
    import pyreadstat

    is_spss = kind == "sav"
    read = pyreadstat.read_sav if is_spss else pyreadstat.read_dta
    what = "SPSS file" if is_spss else "Stata file"
    with refusing_damage(what, pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError):
        try:
            _, about = read(io.BytesIO(data), metadataonly=True, encoding=encoding)
            limits.check_shape(about.number_rows or 0, about.number_columns)
            return read(io.BytesIO(data), encoding=encoding, user_missing=is_spss)  # type: ignore[no-any-return]
        except (pyreadstat.ReadstatError, UnicodeError) as error:
            if isinstance(error, UnicodeError) or re.search("encoding|character set", str(error)):
                raise KlasterError(
                    f"The text in the {what} cannot be decoded. Name its encoding with --encoding."
                ) from error
            raise


def _declarations(about: Any) -> dict[str, Any]:
    measures = about.variable_measure.items()
    return {
        "missing_ranges": {
            name: [span["lo"] if span["lo"] == span["hi"] else span for span in spans]
            for name, spans in about.missing_ranges.items()
        },
        "variable_measure": {name: measure for name, measure in measures if measure != "unknown"},
        "variable_format": {
            name: shown
            for name, shown in about.original_variable_types.items()
            if shown and shown.startswith(("F", "COMMA", "DOT", "DOLLAR", "PCT", "N"))
        },
    }


def _is_number(code: object) -> bool:
    return not isinstance(code, str)  # Stata also labels its missing values, .a to .z


def _without_missing(values: pd.Series, spans: list[Any], options: ReadOptions) -> pd.Series:
    if pd.api.types.infer_dtype(values) in ("date", "datetime"):
        return pd.to_datetime(values)
    for span in spans:
        values = values.mask(values.between(span["lo"], span["hi"]))
    return without_codes(values, options.missing_codes)


def _is_rating(name: str, about: Any) -> bool:
    labels = about.variable_value_labels[name]
    sharing = sum(other == labels for other in about.variable_value_labels.values())
    return all(map(_is_number, labels)) and (
        about.variable_measure.get(name) == "ordinal"
        or (len(labels) >= _SCALE_POINTS and sharing >= _SCALE_QUESTIONS)
    )


def _as_categories(values: pd.Series, labels: Mapping[Any, str], ordered: bool) -> pd.Series:
    codes, found = pd.factorize(values, sort=True)
    names = distinct_names(labels.get(code) or spell(code) for code in found)
    return pd.Series(pd.Categorical.from_codes(codes, names, ordered=ordered))
