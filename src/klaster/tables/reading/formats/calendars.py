"""Dates and durations as SPSS and Stata store them: as numbers, told apart by a display format.

pyreadstat's own conversion knows only some formats, drops a duration's days, and fails on a far
date. The formats are in SPSS's Command Syntax Reference, under "Date and Time Formats", and in
Stata's `help datetime`.
"""

import re

import numpy as np
import pandas as pd

from klaster.arrays import Floats

SPSS_EPOCH = np.datetime64("1582-10-14", "s")

_DAY = 86_400
_SPSS_DATE = re.compile(r"[AEJS]?DATE|QYR|MOYR|WKYR|YMDHMS")
_SPSS_DURATION = re.compile(r"[DM]?TIME")
# Python's own dates span the years 1 to 9999.
_FIRST, _END = (np.array(["0001", "10000"], "datetime64[s]") - SPSS_EPOCH).astype(float)
_STATA_EPOCH = float((np.datetime64("1960-01-01") - SPSS_EPOCH).astype(int))
_STATA_TIME = re.compile(r"%-?(?:t([cCdwmqh])|d)(.*)")
_STATA_MONTHS = {"m": (1, "MOYR8"), "q": (3, "QYR8"), "h": (6, "MOYR8")}
# The calendar repeats after 400 years.
_CYCLE_MONTHS, _CYCLE_DAYS = 4800, 146_097
# The months that a leap second has preceded (IERS Bulletin C).
_AFTER_LEAP_SECONDS = """
    1972-07 1973-01 1974-01 1975-01 1976-01 1977-01 1978-01 1979-01 1980-01 1981-07 1982-07 1983-07
    1985-07 1988-01 1990-01 1991-01 1992-07 1993-07 1994-07 1996-01 1997-07 1999-01 2006-01 2009-01
    2012-07 2015-07 2017-01
"""


def is_time_format(spss_format: str) -> bool:
    """Say whether SPSS shows numbers in this format as dates, times of day or durations."""
    return bool(_SPSS_DATE.match(spss_format) or _SPSS_DURATION.match(spss_format))


def read_times(seconds: pd.Series, spss_format: str) -> pd.Series:
    """Return SPSS's seconds as dates, times of day or durations. One out of range is missing."""
    seconds = seconds.where((seconds >= _FIRST) & (seconds < _END))
    fraction, whole = np.modf(seconds)
    # A double holds today's dates only to 2 microseconds, so prefer the milliseconds it stands for.
    milliseconds = np.rint(fraction * 1000)
    is_round = np.floor(seconds) + (milliseconds % 1000) / 1000 == seconds
    microseconds = (milliseconds * 1000).where(is_round, np.rint(fraction * 1e6))
    spans = pd.Series(
        whole.to_numpy().astype("timedelta64[s]")
        + microseconds.to_numpy().astype("timedelta64[us]")
    )
    if _SPSS_DATE.match(spss_format):
        return spans + SPSS_EPOCH
    # TIME serves for both the clock and the stopwatch, and only the latter passes 24 hours.
    if spss_format.startswith("TIME") and seconds.dropna().between(0, _DAY, "left").all():
        return (spans + SPSS_EPOCH).dt.time.where(spans.notna(), None)
    return spans


def stata_as_spss(counts: Floats, stata_format: str) -> tuple[Floats, str] | None:
    """Return a Stata date or time as SPSS's seconds and format; None for any other variable."""
    found = _STATA_TIME.fullmatch(stata_format)
    if not found:
        return None
    unit, details = found[1] or "d", found[2]
    if unit in _STATA_MONTHS:
        months, shown = _STATA_MONTHS[unit]
        return _month_start(np.floor(counts) * months), shown
    if unit == "w":  # a year has 52 weeks, and its first begins on 1 January
        years, weeks = np.divmod(np.floor(counts), 52)
        return _month_start(12 * years) + 7 * _DAY * weeks, "WKYR10"
    if unit == "d":
        return _STATA_EPOCH + _DAY * counts, "DATE11"
    whole, milliseconds = np.divmod(counts, 1000)
    has_fractions = (milliseconds > 0).any()
    shows_no_day = bool(details) and not re.search("[CcYyJjNnDd]|[Mm]on", details)
    if shows_no_day and not (np.abs(whole) > 366 * _DAY).any():
        return whole + milliseconds / 1000, "TIME12.3" if has_fractions else "TIME8"
    whole += _STATA_EPOCH
    if unit == "C":  # this clock counts leap seconds, and SPSS's does not
        starts = np.array(_AFTER_LEAP_SECONDS.split(), "datetime64[s]") - SPSS_EPOCH
        whole -= np.searchsorted(starts.astype(float) + np.arange(len(starts)), whole, "right")
    return whole + milliseconds / 1000, "DATETIME24.3" if has_fractions else "DATETIME20"


def _month_start(months: Floats) -> Floats:
    """Return the start of each month, counted from January 1960, in SPSS's seconds."""
    cycles, rest = np.divmod(months, _CYCLE_MONTHS)
    start = np.datetime64("1960-01") + rest.astype("timedelta64[M]")
    seconds: Floats = (start - SPSS_EPOCH) / np.timedelta64(1, "s") + cycles * _CYCLE_DAYS * _DAY
    return seconds
