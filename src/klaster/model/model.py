"""`Model`: assign new rows, count where they went, save and load."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from klaster.arrays import Data, Flags, Floats, Ints
from klaster.errors import KlasterError, choose, option
from klaster.kernels.threads import run_blocks
from klaster.model.clusters import Cluster, ClusterKey, Name, renamed
from klaster.model.drift import Baseline, Counts
from klaster.model.moves import Moves, earlier_column
from klaster.model.readings import ColumnReading, as_remembered, readings_of
from klaster.model.records import FORMAT, from_record, migrated, to_record
from klaster.model.rules import LatentClasses, Rule
from klaster.options.choices import METRICS
from klaster.partitions.fitted_metric import FittedMetric
from klaster.rows.reading import all_but, read_and_announce
from klaster.tables.preparation.fitted import Preparation
from klaster.tables.preparation.selection import usable_rows
from klaster.tables.preparation.totals import find_totals
from klaster.tables.preparation.variables import named_table
from klaster.tables.reading.options import ReadOptions
from klaster.tables.reading.source import ColumnRule, Source
from klaster.tables.reading.transposing import has_variables_in_rows, transposed_source
from klaster.tables.writing.atomic import Location, atomic_output
from klaster.version import __version__

_ADVICE = "Give the model.json that an analysis wrote."


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """What it takes to put a new row in a cluster. Get one from an analysis or `load_model`.

    Attributes
    ----------
    method
        The method that made the clusters.
    is_numbered
        Whether clusters go by their numbers, from 1. A discriminant rule's go by their names.
    clusters
        Each cluster's name, size, centre and usual reach.
    preparation, rule
        The steps from a table to a matrix, and from its rows to clusters. A model made from a
        matrix of distances has neither.
    readings
        How the columns were read from their file: missing codes, marks and units.
    baseline
        What the model's own rows were like, by which a drift is told. Format 1 kept none.
    judged_by
        Whose reach a usual row lies within: its "own_cluster", or in format 1 "any_cluster".
    fills_from_centres
        Whether a row that has half of its values takes the rest from the centre that it is nearest
        to. That serves a model whose own rows were complete, which has no estimates to draw.
    skips_totals
        Whether rows such as "World" get no cluster, as those of the model's own table got none.

    Examples
    --------
    >>> import klaster as kl
    >>> import pandas as pd
    >>> model = kl.analyze(pd.DataFrame({"x": [0, 1, 2, 10, 12]}), k=2, draws=19).model
    >>> model.assign({"x": 11})["cluster"].tolist()
    [2]
    """

    method: str
    is_numbered: bool
    clusters: tuple[Cluster, ...]
    preparation: Preparation | None
    rule: Rule | None
    readings: tuple[ColumnReading, ...] = ()
    baseline: Baseline | None = None
    judged_by: Literal["own_cluster", "any_cluster"] = "own_cluster"
    fills_from_centres: bool = field(default=False, metadata={"optional": True})
    skips_totals: bool = field(default=False, metadata={"optional": True})

    def __post_init__(self) -> None:
        if not self.clusters:
            raise ValueError("there are no clusters")
        if self.preparation is None or self.rule is None:
            return
        choose("metric", self.preparation.metric, METRICS[:-1])
        widths = {len(each.centre) for each in self.clusters}
        if not isinstance(self.rule, LatentClasses):
            widths.add(self.rule.points.shape[1])
        elif not set(self.rule.columns) <= set(range(len(self.columns))):
            raise ValueError("the latent classes do not fit the variables")
        labels = {-1, *range(1, self.k + 1)}
        if widths != {len(self.preparation.axes)} or not labels.issuperset(self.rule.labels):
            raise ValueError("the rule does not fit the variables and the clusters")
        if self.baseline and len(self.baseline.deciles) != len(self.preparation.columns):
            raise ValueError("the baseline does not fit the variables")

    def __repr__(self) -> str:
        return f"Model(method={self.method!r}, k={self.k}, columns={self.columns})"

    @property
    def k(self) -> int:
        """The number of clusters."""
        return len(self.clusters)

    @property
    def columns(self) -> list[str]:
        """The columns that a new table needs."""
        variables = self.preparation.variables if self.preparation else ()
        return list(dict.fromkeys(variable.column for variable in variables))

    @property
    def names(self) -> dict[int, Name]:
        """The names of the clusters that have one, by number."""
        named = enumerate((cluster.name for cluster in self.clusters), start=1)
        return {number: name for number, name in named if name is not None}

    @property
    def has_probabilities(self) -> bool:
        """Whether the rule gives each row a probability for each cluster."""
        return hasattr(self.rule, "posterior")

    @property
    def centres(self) -> pd.DataFrame:
        """The clusters' centres in the original units. A logged column's is its geometric mean."""
        preparation, _ = self.steps()
        return preparation.original(self._points).set_axis(self._keys.rename("cluster"))

    @property
    def reading_rules(self) -> dict[str, ColumnRule]:
        """By column, how it was read, as `read_source` takes it."""
        undecided = dict.fromkeys(self.columns, ColumnRule("empty"))
        return undecided | {reading.name: reading.rule for reading in self.readings}

    def remembering(self, rules: Mapping[str, ColumnRule], missing_codes: Sequence[str]) -> "Model":
        """Return a model that reads new rows by its own file's `rules` and `missing_codes`."""
        return replace(self, readings=readings_of(self.columns, rules, missing_codes))

    def assign(
        self, data: Data | Location | Mapping[str, object], *, probabilities: bool = False
    ) -> pd.DataFrame:
        """Put each row in a cluster.

        Parameters
        ----------
        data
            A pandas or Polars DataFrame with the model's `columns`, in any order and among any
            others; the path of such a file; one row as a dict; or an array, if the model was made
            from one. What was a missing code in the model's own file is missing here too.
            A table in which those names head the rows is transposed.
        probabilities
            Add a ``probability_`` column for each cluster, if the model `has_probabilities`.

        Returns
        -------
        pandas.DataFrame
            On the table's index: ``cluster``; ``cluster_name``, if clusters were named; the
            ``distance`` to that cluster's centre, in prepared units; and ``unusual``, for a row
            far from its cluster. A row that lacks too many values has no cluster and no distance.
        """
        self.steps()  # a model that cannot assign is refused before a long read
        if isinstance(data, str | os.PathLike):
            source = read_and_announce(
                data, ReadOptions(), all_but(self.columns), self.reading_rules
            )
            assigned = self.assign(source.numbered, probabilities=probabilities)
            return assigned.set_axis(source.table.index)
        if isinstance(data, pd.DataFrame) and has_variables_in_rows(data, self.columns):
            data = transposed_source(Source.of(data)).table
        table = named_table(pd.DataFrame([data]) if isinstance(data, Mapping) else data)
        values, _ = self.read_cases(table)
        return self.assign_values(values, probabilities=probabilities).set_axis(table.index)

    def read(self, table: pd.DataFrame) -> Floats:
        """Return rows by the model's `columns`, with categories as codes and NaN for missing."""
        return self.steps()[0].read(as_remembered(table, self.readings))

    def read_cases(self, table: pd.DataFrame) -> tuple[Floats, int]:
        """Do as `read` does, but give no values to the totals that it skips, and count those."""
        values, totals = self.read(table), []
        if self.skips_totals and len(values):
            totals = find_totals(table, self.steps()[0].variables, values).index.tolist()
            values[totals] = np.nan
        return values, len(totals)

    def usable(self, values: Floats) -> Flags:
        """Say which rows have enough values to be given a cluster."""
        missing = "estimate" if self.fills_from_centres else self.steps()[0].missing
        return usable_rows(values, missing)

    def assign_values(self, values: Floats, *, probabilities: bool = False) -> pd.DataFrame:
        """Do as `assign` does, for what `read` returned."""
        preparation, rule = self.steps()
        usable = np.flatnonzero(self.usable(values))
        used = values if len(usable) == len(values) else values[usable]
        filled = self._filled(used) if self.fills_from_centres else used
        matrix = preparation.apply(filled)
        codes = np.full(len(values), -1)
        distances, is_unusual = np.full(len(values), np.nan), np.zeros(len(values), np.bool_)
        if len(usable):
            labels = rule.predict(self._for_rule(used, matrix), FittedMetric.of(preparation))
            codes[usable] = np.maximum(labels - 1, -1)
            distances[usable], is_unusual[usable] = self.measure(matrix, codes[usable])
            if any(step.has_limits for step in preparation.scalings):
                as_given = preparation.without_limits().apply(filled)
                is_unusual[usable] |= self.measure(as_given, codes[usable])[1]
        columns = self.cluster_columns(codes) | {"distance": distances, "unusual": is_unusual}
        if probabilities:
            columns |= self.probability_columns(used, matrix, usable, len(values))
        return pd.DataFrame(columns, copy=False)

    def measure(self, matrix: Floats, codes: Ints) -> tuple[Floats, Flags]:
        """Return prepared rows' distances to their cluster's centre, and which are unusual.

        `codes` are the rows' clusters counted from 0, and -1 for none. A row in none is unusual if
        it is beyond the reach of every cluster.
        """
        metric, points = FittedMetric.of(self.steps()[0]), self._points
        reaches = np.array([[cluster.reach] for cluster in self.clusters])
        distances, is_unusual = np.empty(len(matrix)), np.empty(len(matrix), np.bool_)

        def fill(start: int, stop: int) -> None:
            block = metric.between(points, matrix[start:stop])
            distances[start:stop] = block[codes[start:stop], np.arange(stop - start)]
            is_unusual[start:stop] = (block > reaches).all(axis=0)

        run_blocks(fill, len(matrix), metric.block_rows(self.k))
        if self.judged_by == "own_cluster":
            is_unusual = np.where(codes < 0, is_unusual, distances > reaches[codes, 0])
        if metric.name == "gower":  # it counts no difference as more than the fitted range
            is_unusual |= (np.abs(matrix[:, ~metric.is_code] - 0.5) > 1.5).any(axis=1)
        distances[(codes < 0) | np.isinf(distances)] = np.nan
        return distances, is_unusual

    def cluster_columns(self, codes: Ints) -> dict[str, Data]:
        """Return `cluster`, and `cluster_name` if any is named, for clusters counted from 0."""
        columns = {"cluster": pd.array(self._keys.tolist())}
        if self.is_numbered and self.names:
            names = [str(self.names.get(number, number)) for number in self._keys]
            columns["cluster_name"] = pd.array(names, "str")
        return {name: cells.take(codes, allow_fill=True) for name, cells in columns.items()}

    def probability_columns(
        self, values: Floats, matrix: Floats, places: Ints, n_rows: int
    ) -> dict[str, Floats]:
        """Return a column of `n_rows` for each cluster, with some rows at their `places`.

        `values` are those rows as they were read, and `matrix` as they were prepared.
        """
        if not (self.rule and hasattr(self.rule, "posterior")):
            raise KlasterError(
                "Only a mixture, latent classes or a discriminant rule has probabilities, and this "
                f"model has kept none. For one that does, give {option('method', 'mixture')}."
            )
        chances = np.full((n_rows, self.k), np.nan)
        if len(matrix):  # a merged cluster has several distributions
            is_member = self.rule.labels[:, None] == np.arange(1, self.k + 1)
            chances[places] = self.rule.posterior(self._for_rule(values, matrix)) @ is_member
        return {f"probability_{key}": chances[:, n] for n, key in enumerate(self._keys)}

    def rename(self, names: Mapping[ClusterKey, str]) -> "Model":
        """Return a model with `names` for some clusters, each given by its number or name."""
        new = renamed(names, self.k if self.is_numbered else 0, self.names)
        clusters = (replace(each, name=new.get(n)) for n, each in enumerate(self.clusters, 1))
        return replace(self, clusters=tuple(clusters))

    def save(self, path: Location) -> None:
        """Write the model as plain JSON."""
        record = {"format": FORMAT, "klaster": __version__} | to_record(self)
        compact = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"))
        with atomic_output(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
            for place, (name, part) in enumerate(record.items()):
                file.writelines([",\n" if place else "{\n", f'"{name}":', compact.encode(part)])
            file.write("\n}\n")

    def _filled(self, values: Floats) -> Floats:
        """Take each row's missing values from the centre that its others are nearest to."""
        incomplete = np.flatnonzero(np.isnan(values).any(axis=1))
        if not len(incomplete):
            return values
        preparation, rows, filled = self.steps()[0], values[incomplete], values.copy()
        metric, nearest = FittedMetric.of(preparation), np.full(len(rows), np.inf)
        for point, centre in zip(self._points, preparation.inverted(self._points), strict=True):
            trial = np.where(np.isnan(rows), centre, rows)
            distances = metric.between(point[None], preparation.apply(trial))[0]
            is_nearer = distances <= nearest
            filled[incomplete[is_nearer]] = trial[is_nearer]
            nearest[is_nearer] = distances[is_nearer]
        return filled

    def _for_rule(self, values: Floats, matrix: Floats) -> Floats:
        """Return rows as the rule takes them. Latent classes must see which values are missing."""
        preparation, rule = self.steps()
        return rule.read(values, preparation) if isinstance(rule, LatentClasses) else matrix

    @property
    def _points(self) -> Floats:
        return np.array([cluster.centre for cluster in self.clusters])

    @property
    def _keys(self) -> pd.Index:
        names = [cluster.name for cluster in self.clusters]
        return pd.RangeIndex(1, self.k + 1) if self.is_numbered else pd.Index(names)

    def steps(self) -> tuple[Preparation, Rule]:
        """Return the `preparation` and the `rule`, or refuse a model that cannot assign."""
        if self.preparation is None or self.rule is None:
            raise KlasterError(
                "This model was made from a matrix of distances, so it has no variables by which "
                "to assign new rows. Cluster the table that the distances came from instead."
            )
        return self.preparation, self.rule


def load_model(path: Location) -> Model:
    """Read a model that `Model.save` or a command wrote. Nothing in the file is run.

    Raises
    ------
    KlasterError
        If the file cannot be read, is no model, is damaged, or has a newer format.

    Examples
    --------
    >>> import tempfile
    >>> import klaster as kl
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     kl.analyze([[0], [1], [2], [10], [12]], k=2, draws=19).model.save(f"{folder}/m.json")
    ...     kl.load_model(f"{folder}/m.json").k
    2
    """
    try:
        record = json.loads(Path(path).expanduser().read_bytes())
    except OSError as error:
        raise KlasterError(
            f"Cannot read the model '{path}': {error.strerror}. {_ADVICE}"
        ) from error
    except (ValueError, RecursionError) as error:
        raise KlasterError(
            f"'{path}' is damaged or is not a model: it is not valid JSON. {_ADVICE}"
        ) from error
    version = record.get("format") if isinstance(record, dict) else None
    if type(version) is int and version > FORMAT:
        raise KlasterError(
            f"The model '{path}' has format {version}, and this klaster ({__version__}) reads up "
            f"to format {FORMAT}. Upgrade klaster to use this newer model."
        )
    if type(version) is not int or version < 1:
        raise KlasterError(f"'{path}' is not a model: it has no known format number. {_ADVICE}")
    try:
        model: Model = from_record(Model, migrated(record, version), "model")
    except (ValueError, OverflowError) as error:
        raise KlasterError(
            f"The model '{path}' is damaged: {str(error).rstrip('.')}. Save it again from its "
            "analysis."
        ) from error
    return model


@dataclass(frozen=True)
class AssignedCounts:
    """Counts of assigned rows.

    Attributes
    ----------
    rows, unusual
        By cluster, and last in none.
    missing
        By column of the model: the missing values of the rows in none.
    counts, unusual_counts
        The usable rows, and the unusual ones, against the model's baseline, if it has one.
    moves
        The rows by their earlier cluster, if they have one.
    n_incomplete, n_totals
        The rows that have a cluster though they lack some values; and those skipped as totals.
    """

    rows: Ints
    unusual: Ints
    missing: Ints
    counts: Counts | None
    unusual_counts: Counts | None
    moves: Moves | None
    n_incomplete: int
    n_totals: int

    def merge(self, other: "AssignedCounts") -> "AssignedCounts":
        """Count the rows of both."""
        return AssignedCounts(
            self.rows + other.rows,
            self.unusual + other.unusual,
            self.missing + other.missing,
            self.counts and other.counts and self.counts.merge(other.counts),
            self.unusual_counts
            and other.unusual_counts
            and self.unusual_counts.merge(other.unusual_counts),
            self.moves and other.moves and self.moves.merge(other.moves),
            self.n_incomplete + other.n_incomplete,
            self.n_totals + other.n_totals,
        )


def assign_rows(
    model: Model, table: pd.DataFrame, earlier: str | None = None
) -> tuple[pd.DataFrame, AssignedCounts]:
    """Return the columns to add to `table`, with any probabilities; and their counts.

    `earlier` names the column of the rows' earlier clusters, if that is not ``cluster``.
    """
    earlier = earlier_column(table, earlier, model.columns)
    values, n_totals = model.read_cases(table)
    assigned = model.assign_values(values, probabilities=model.has_probabilities)
    codes = model.centres.index.get_indexer(assigned["cluster"])
    count = partial(np.bincount, minlength=model.k + 1)
    places, is_missing = codes % (model.k + 1), np.isnan(values)
    missing = is_missing[codes < 0].sum(axis=0) - n_totals
    n_incomplete = int(is_missing[codes >= 0].any(axis=1).sum()) if is_missing.any() else 0
    is_unusual = assigned["unusual"].to_numpy()
    usable = values[model.usable(values)] if is_missing.any() else values
    counts = model.baseline.count(usable) if model.baseline else None
    unusual_counts = model.baseline.count(values[is_unusual]) if model.baseline else None
    moves = None if earlier is None else Moves.of(table[earlier], places, model.k)
    return assigned.set_axis(table.index), AssignedCounts(
        count(places),
        count(places[is_unusual]),
        missing,
        counts,
        unusual_counts,
        moves,
        n_incomplete,
        n_totals,
    )
