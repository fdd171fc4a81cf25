"""A table's list of variables: a glance at each, its role, and the options that say those roles."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import groupby

import numpy as np
import pandas as pd

from klaster.errors import KlasterError
from klaster.formatting import numbers
from klaster.methods.running import roles_for_method
from klaster.options.kinds import join_with_commas, split_order
from klaster.rows.options import FOR_CASES, TableOptions
from klaster.tables.preparation.variables import named_table
from klaster.tables.reading.source import Source
from klaster.wording.labels import TREATMENTS
from klaster.wording.roles import REASONS

_FOR_ONE_COLUMN = ("label", *FOR_CASES)  # each is both a role and its option
_BARS = 16
_LEAST_RUN = 10  # fewer names are clearer when they are all spelled out
_OVERRULED = "it cannot have the role that you chose: {}"
_MOST_ORDERED_LEVELS = 30  # as many as one would put in order by hand


@dataclass(frozen=True)
class Choices:
    """What the user has said of some columns. klaster decides the rest.

    Attributes
    ----------
    roles
        By column, its role.
    treatments
        By column, the option that is to list it, such as "categorical".
    orders
        By ordered column of text, its levels with ``<`` between them.
    """

    roles: Mapping[str, str] = field(default_factory=dict)
    treatments: Mapping[str, str] = field(default_factory=dict)
    orders: Mapping[str, str] = field(default_factory=dict)

    def with_role(self, names: list[str], role: str) -> "Choices":
        """Give columns a role, or with "auto" leave theirs to klaster."""
        roles = dict(self.roles)
        if role in _FOR_ONE_COLUMN:
            roles, names = {name: each for name, each in roles.items() if each != role}, names[:1]
        return replace(self, roles=_changed(roles, names, role))

    def with_treatment(self, names: list[str], treatment: str) -> "Choices":
        """Give columns one of the `TREATMENTS`, or with "auto" leave that to klaster."""
        return replace(self, treatments=_changed(self.treatments, names, treatment))

    def with_order(self, name: str, levels: str) -> "Choices":
        """Put a column's categories in order, given with ``<`` between them."""
        return replace(self, orders={**self.orders, name: "<".join(split_order(levels))})


@dataclass(frozen=True)
class Glance:
    """A column in small: `bars` from 0 to 1, the words beside them, and its share of missing."""

    bars: list[float]
    words: str
    missing: float
    is_numeric: bool
    levels: list[str]


class VariableList:
    """The columns of a table that was read, under the user's `choices`.

    `others` are the job's options that bear on the roles which klaster gives, such as the metric.

    Attributes
    ----------
    roles
        By column, its role and the reason in words.
    error
        Why no analysis can run with these roles, if that is so.
    """

    def __init__(
        self,
        source: Source,
        choices: Choices,
        others: Mapping[str, str | bool],
        glances: dict[str, Glance],
    ) -> None:
        self.source, self.choices, self.others, self.glances = source, choices, others, glances
        self._table = named_table(source.table)
        self.error: KlasterError | None = None
        self.roles = dict.fromkeys(self._table.columns, ("set_aside", ""))
        self._chosen = {name: choices.roles[name] for name in self.roles if name in choices.roles}
        self._listed: list[str] | None = None
        self._decide()
        # The columns are listed only if klaster's own choice differs, to keep the command short.
        if any(self.roles[name][0] != role for name, role in self._chosen.items()):
            automatic = self.roles
            wanted = {name: self._chosen.get(name, role) for name, (role, _) in automatic.items()}
            self._listed = [name for name, role in wanted.items() if role == "clustered"]
            self._decide()
            # That a column is listed or not is no reason to a reader, who listed none.
            self.roles |= {n: was for n, was in automatic.items() if was[0] == self.roles[n][0]}
        for name, role in self._chosen.items():
            if self.error or self.roles[name][0] == role:
                self.roles[name] = role, "your choice"
            else:
                self.roles[name] = self.roles[name][0], _OVERRULED.format(self.roles[name][1])

    def typed(self, without: Collection[str] = ()) -> dict[str, object]:
        """Return the options that give these roles, as `Options.from_typed` takes them.

        The columns `without` have another part in the job, such as its groups.
        """
        typed: dict[str, object] = {
            role: name for name, role in self._chosen.items() if role in _FOR_ONE_COLUMN
        }
        lists = {"exclude": [name for name, role in self._chosen.items() if role == "set_aside"]}
        for treatment in TREATMENTS:
            lists[treatment] = [
                n for n in self.roles if self.choices.treatments.get(n) == treatment
            ]
        ordered = [f"{n}={self.order(n)}" if self.order(n) else n for n in lists.pop("ordered")]
        typed |= {keyword: [self._in_runs(names)] for keyword, names in lists.items() if names}
        if ordered:
            typed["ordered"] = [join_with_commas(ordered)]
        if self._listed is not None:
            typed["columns"] = [self._in_runs([n for n in self._listed if n not in without])]
        return typed

    def matching(self, words: str, role: str = "") -> list[str]:
        """Return the columns with that `role` whose name or label holds each of the `words`."""
        labels, wanted = self.source.form.variable_labels, words.casefold().split()
        return [
            name
            for name, (its_role, _) in self.roles.items()
            if role in ("", its_role)
            and all(word in f"{name} {labels.get(name, '')}".casefold() for word in wanted)
        ]

    def glance(self, name: str) -> Glance:
        """Return a column in small. It is worked out when it is first shown."""
        if name not in self.glances:
            self.glances[name] = _glance(self._table[name])
        return self.glances[name]

    def order(self, name: str) -> str:
        """Return the levels of an ordered column of text, lowest first; nothing for numbers."""
        return self.choices.orders.get(name) or "<".join(self.glance(name).levels)

    def _in_runs(self, names: list[str]) -> str:
        """Join names, with ``first..last`` for a long run: a command has a limited length."""
        wanted = set(names)
        entries: list[str] = []
        for is_wanted, neighbours in groupby(self.roles, wanted.__contains__):
            run = list(neighbours) if is_wanted else []
            is_long = len(run) >= _LEAST_RUN and f"{run[0]}..{run[-1]}" not in self.roles
            entries += [f"{run[0]}..{run[-1]}"] if is_long else run
        return join_with_commas(entries)

    def _decide(self) -> None:
        try:
            options = TableOptions.from_typed({**self.typed(), **self.others})
            table = roles_for_method(self.source, options, self.others.get("method")).table
        except KlasterError as error:
            self.error = error
            return
        self.error = None
        self.roles = {name: (role, REASONS[reason]) for name, role, reason in table.itertuples()}


def _changed(chosen: Mapping[str, str], names: list[str], choice: str) -> dict[str, str]:
    changed = {**chosen, **dict.fromkeys(names, choice)}
    return {name: each for name, each in changed.items() if each != "auto"}


def _glance(column: pd.Series) -> Glance:
    cells = column.dropna()
    missing, is_numeric = 1 - len(cells) / max(len(column), 1), column.dtype.kind in "fiu"
    if is_numeric and len(values := cells[np.isfinite(cells)].to_numpy(float)):
        ends = [values.min(), values.max()]
        is_whole = bool((values == values.round()).all()) and max(np.abs(ends)) < 1e15
        counts = np.ones(1)
        with suppress(ValueError):  # a range too narrow or too wide to divide stays one bar
            n_bars = int(min(_BARS, ends[1] - ends[0] + 1)) if is_whole else _BARS
            counts = np.histogram(values, n_bars)[0].astype(float)
        words = " to ".join([f"{end:.0f}" for end in ends] if is_whole else numbers(ends))
        return Glance((counts / counts.max()).tolist(), words, missing, True, [])
    found = cells.astype(str).value_counts()
    words = ", ".join(found.index[:4]) + (f" … {len(found):,} in all" if len(found) > 4 else "")
    levels = sorted(found.index) if len(found) <= _MOST_ORDERED_LEVELS else []
    if isinstance(column.dtype, pd.CategoricalDtype):
        levels = [str(level) for level in column.cat.categories]
    return Glance((found.iloc[:_BARS] / found.max()).tolist(), words, missing, False, levels)
