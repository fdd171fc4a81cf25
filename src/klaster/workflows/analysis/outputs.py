"""The results that need every row: the labels, the output table and the model."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from klaster.arrays import Floats, Ints
from klaster.errors import KlasterError, choose
from klaster.kernels.moments import moments
from klaster.tables.reading.source import Source
from klaster.workflows.analysis.findings import Solution
from klaster.workflows.analysis.memory import RowsInMemory
from klaster.workflows.analysis.partition import Partition, numbered
from klaster.workflows.analysis.rows import SAMPLE_ROWS
from klaster.workflows.model.building import build_model, distances_model
from klaster.workflows.model.model import Model
from klaster.workflows.model.rules import Normals


@dataclass(frozen=True, eq=False)
class Outputs:
    """The outputs of a table in memory."""

    rows: RowsInMemory

    @property
    def source(self) -> Source:
        """The table as it is written back: an index that names the rows becomes a column."""
        source = self.rows.source
        if source.table.index.name is None and source.table.index.dtype.kind == "i":
            return source
        return Source.of(source.table.reset_index(allow_duplicates=True))

    def labels(self, partition: Partition) -> pd.Series:
        """Return each of the table's rows' cluster from 1, and <NA> for none."""
        codes = np.full(len(self.rows.source.table), -1)
        codes[self.rows.places] = self._codes(partition)
        labels = pd.arrays.IntegerArray(codes + 1, codes < 0)
        return pd.Series(labels, self.rows.source.table.index, name="cluster", copy=False)

    def cluster_of(self, row: object, partition: Partition) -> int:
        """Return the cluster, from 0, of the first row with this name."""
        names = self.rows.space.rows.astype(str)
        if str(row) not in names and len(names) > SAMPLE_ROWS:  # too many to suggest the nearest
            raise KlasterError(f"No clustered row is named '{row}'.")
        name = str(row) if str(row) in names else choose("clustered row", row, names.unique())
        cluster = int(self._codes(partition)[np.argmax(names == name)])
        if cluster < 0:
            raise KlasterError(f"The row '{name}' is in no cluster.")
        return cluster

    def model(self, partition: Partition, method: str, solution: Solution) -> Model:
        """Build the model of a partition."""
        if self.rows.prepared is None:
            return distances_model(solution.sizes.tolist(), method, names=solution.names)
        labels, rule = numbered(self._codes(partition)), partition.numbered_rule
        return build_model(self.rows.prepared, labels, method, names=solution.names, rule=rule)

    def assignments(
        self, partition: Partition, model: Model, others: Mapping[int, Partition]
    ) -> pd.DataFrame:
        """Return the columns to add to the table, with one for each of the `others` by k."""
        labels, prepared = self.labels(partition), self.rows.prepared
        columns = {"cluster": labels.array}
        if model.names:
            names = [model.names.get(number, str(number)) for number in range(1, model.k + 1)]
            places = labels.to_numpy(np.int64, na_value=0) - 1
            columns["cluster_name"] = pd.array(names, "str").take(places, allow_fill=True)
        columns["distance"] = self._on_table(self._distances(self._codes(partition), model))
        columns |= {f"cluster_k{k}": self.labels(other).array for k, other in others.items()}
        if prepared and isinstance(partition.rule, Normals):
            chances = partition.rule.posterior(prepared.matrix)
            for cluster in range(partition.k):
                summed = chances[:, partition.clusters == cluster].sum(axis=1)
                columns[f"probability_{cluster + 1}"] = self._on_table(summed)
        return pd.DataFrame(columns, labels.index, copy=False)

    def _codes(self, partition: Partition) -> Ints:
        return np.concatenate(self.rows.map(partition.codes))

    def _distances(self, codes: Ints, model: Model) -> Floats:
        rows = self.rows
        if rows.prepared:
            return model.measure(rows.prepared.matrix, codes)[0]
        centres = moments(rows.points, codes, model.k, rows.weights).mean
        return np.where(codes < 0, np.nan, np.linalg.norm(rows.points - centres[codes], axis=1))

    def _on_table(self, values: Floats) -> Floats:
        column = np.full(len(self.rows.source.table), np.nan)
        column[self.rows.places] = values
        return column
