"""Reading and writing tables, against pandas."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import klaster as kl
from benchmarks.harness import overlapping_groups, race, time_and_peak
from klaster.tables.reading.source import Form

# Reading may take twice as long as pandas, which is told the file's form.
READ_TARGET = 1 / 2


def tables(n_rows):
    rng = np.random.default_rng(0)
    numbers = pd.DataFrame(overlapping_groups(n_rows, 10)).add_prefix("v")
    mixed = numbers.round(2).assign(
        v0=pd.Series(np.arange(n_rows)).astype("str").radd("C"),
        v1=rng.choice(["north", "south", "east", "Jõgeva"], n_rows),
        v2=rng.integers(10_000, size=n_rows),
        v3=numbers["v3"].round(2).where(rng.random(n_rows) > 0.1),
    )
    ratings = pd.DataFrame(rng.integers(1, 6, (n_rows, 10))).add_prefix("q")
    return {
        "full digits": (numbers, Form()),
        "4 decimals": (numbers.round(4), Form()),
        "decimal commas": (numbers.round(4), Form(separator=";", decimal=",")),
        "ratings": (ratings, Form()),
        "text and missing cells": (mixed, Form()),
    }


def count_rows(path):
    return len(kl.read_table(path))


def run(n_rows=1_000_000):
    with tempfile.TemporaryDirectory() as folder:
        path, out = Path(folder, "table.csv"), Path(folder, "out.csv")
        for name, (table, form) in tables(n_rows).items():
            kl.write_table(table, path, form)
            peer = partial(pd.read_csv, path, sep=form.separator, decimal=form.decimal)
            work = f"read {n_rows:,} x 10, {name}"
            race(work, partial(kl.read_table, path), {"pandas.read_csv": peer}, READ_TARGET)
        time_and_peak(f"read {n_rows:,} x 10, own process", count_rows, path)
        source = kl.read_source(path)
        added = pd.DataFrame({"cluster": np.arange(n_rows) % 8, "distance": np.arange(n_rows) / 7})
        peer = partial(source.table.join(added).to_csv, out, index=False)
        ours = partial(kl.write_rows, source, added, out)
        race(f"write {n_rows:,} x 12", ours, {"DataFrame.to_csv": peer}, 2)
