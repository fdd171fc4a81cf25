"""Public data sets, and what R computes from them. README.md has the credits and the keys."""

import json
from functools import cache
from pathlib import Path

import pandas as pd

DATA = Path(__file__).parent / "data"
NUMERIC_TABLES = ["usarrests", "iris", "mtcars", "penguins", "gapminder2007", "bfi"]


@cache
def expected(name):
    return json.loads((DATA.parent / "expected" / f"{name}.json").read_text())


def table(name):
    """Return the whole table, indexed by its label column if it has one."""
    index = expected(name)["label_column"]
    return pd.read_csv(DATA / f"{name}.csv", keep_default_na=False, na_values="", index_col=index)


def z_scores(name):
    """Return the complete rows of the numeric columns, scaled as R's results assume."""
    numbers = table(name)[expected(name)["numeric"]["columns"]].dropna()
    return (numbers - numbers.mean()) / numbers.std()
