"""Tables that nothing was tuned to, in the forms that the functions and commands take."""

from functools import cached_property

import numpy as np
import pandas as pd

WIDE_COLUMNS = 200


def _traits(rng, n_rows, n_columns):
    """Return correlated columns with five unequal groups."""
    groups = rng.choice(5, n_rows, p=[0.45, 0.25, 0.15, 0.1, 0.05])
    hidden = rng.normal(size=(n_rows, 4)) + 1.5 * rng.normal(size=(5, 4))[groups]
    values = hidden @ rng.normal(size=(4, n_columns)) + rng.normal(size=(n_rows, n_columns))
    return (values - values.mean(axis=0)) / values.std(axis=0)


def _duplicates(rng, n_rows):
    distinct = _traits(rng, max(n_rows // 20, 60), 6).round(2)
    return distinct[rng.integers(len(distinct), size=n_rows)]


def _sorted(rng, n_rows):
    values = _traits(rng, n_rows, 4)
    return values[np.argsort(values[:, 0])]


KINDS = {
    "skewed": lambda rng, n: np.exp(1.2 * _traits(rng, n, 7)) * (rng.random((n, 7)) > 0.15),
    "ratings": lambda rng, n: (3 + 1.2 * _traits(rng, n, 20)).round().clip(1, 5).astype(int),
    "duplicates": _duplicates,
    "wide": lambda rng, n: _traits(rng, max(n // 10, 300), WIDE_COLUMNS),
    "sorted": _sorted,
    "float32": lambda rng, n: _traits(rng, n, 16).astype(np.float32),
    "text": lambda rng, n: _traits(rng, n, 8).round(3),
}


class Table:
    """One kind of table. A wide one has a tenth of the rows, and a text one is a DataFrame."""

    def __init__(self, kind, n_rows, folder):
        self.kind, self.folder, self.rng = kind, folder, np.random.default_rng(n_rows)
        self.values = KINDS[kind](self.rng, n_rows)
        self.numbers = pd.DataFrame(self.values).add_prefix("v")
        self.X = self.values
        if kind == "text":
            self.X = self.numbers = self.numbers.rename(index="customer {}".format)

    @cached_property
    def labels(self):
        """Four groups that the columns explain only in part."""
        return (self.values[:, :4] + self.rng.normal(size=(len(self.values), 4))).argmax(axis=1)

    @cached_property
    def frame(self):
        """The table as an analyst holds it."""
        if self.kind != "text":
            return self.numbers
        towns = self.rng.zipf(1.5, len(self.values)) % 300
        words = {"town": [f"town {n}" for n in towns], "plan": np.array(list("ABCD"))[self.labels]}
        return self.numbers.assign(**words).rename_axis("name").reset_index()

    @cached_property
    def grouped(self):
        """The same, with two factors."""
        return self.frame.assign(group=self.labels, shift=self.rng.choice(3, len(self.values)))

    @cached_property
    def weighted(self):
        """The same, with sampling weights."""
        return self.frame.assign(weight=self.rng.lognormal(0, 0.5, len(self.values)))

    @cached_property
    def kinds(self):
        """Up to ten of the columns, as categories."""
        some = self.numbers.iloc[:, :10]
        return (some.rank(pct=True) * 3.99).astype(int).astype(str)

    def file(self, name="frame"):
        """Write one of the forms, once."""
        path = self.folder / f"{self.kind}-{len(self.values)}-{name}.csv"
        if not path.exists():
            getattr(self, name).to_csv(path, index=False, float_format="%.6g")
        return str(path)
