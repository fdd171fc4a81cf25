"""`Model`: assign new rows, change the clusters, save and load."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from klaster.arrays import Flags, Floats, Ints
from klaster.errors import KlasterError, choose
from klaster.kernels.threads import run_blocks
from klaster.partitions.ruler import Ruler
from klaster.tables.preparation.fitted import Preparation
from klaster.tables.preparation.variables import named_table
from klaster.tables.writing.atomic import Location, atomic_output
from klaster.trees.metrics import METRICS
from klaster.version import __version__
from klaster.workflows.model.clusters import Cluster, Part, find_cluster, merged, renamed
from klaster.workflows.model.records import from_record, to_record
from klaster.workflows.model.rules import Normals, Rule

FORMAT = 1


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
    """

    method: str
    is_numbered: bool
    clusters: tuple[Cluster, ...]
    preparation: Preparation | None
    rule: Rule | None

    def __post_init__(self) -> None:
        labels = sorted(part.label for part in self._parts)
        if not labels or labels != list(range(1, len(labels) + 1)):
            raise ValueError("the clusters' labels do not run from 1")
        if self.preparation is None or self.rule is None:
            return
        choose("metric", self.preparation.metric, METRICS[:-1])
        widths = {self.rule.points.shape[1], *(len(part.centre) for part in self._parts)}
        if widths != {len(self.preparation.axes)} or not {*self.rule.labels} <= {-1, *labels}:
            raise ValueError("the rule does not fit the variables and the clusters")

    def __repr__(self) -> str:
        return f"Model(method={self.method!r}, k={self.k}, columns={self.columns})"

    @property
    def k(self) -> int:
        """The number of clusters."""
        return len(self.clusters)

    @property
    def columns(self) -> list[str]:
        """The columns that a new table needs."""
        return self.preparation.columns if self.preparation else []

    @property
    def names(self) -> dict[int, Any]:
        """The names of the clusters that have one, by number."""
        named = enumerate((cluster.name for cluster in self.clusters), start=1)
        return {number: name for number, name in named if name is not None}

    @property
    def centres(self) -> pd.DataFrame:
        """The clusters' centres in the original units. A logged column's is its geometric mean."""
        preparation, _ = self._steps()
        return preparation.original(self._centres()).set_axis(self._keys.rename("cluster"))

    def assign(self, data: Any, *, probabilities: bool = False) -> pd.DataFrame:
        """Put each row in a cluster.

        Parameters
        ----------
        data
            A pandas or Polars DataFrame with the model's `columns`, in any order and among any
            others; or an array, if the model was made from one.
        probabilities
            Add a ``probability_`` column for each cluster of a mixture or a discriminant rule.

        Returns
        -------
        pandas.DataFrame
            On the table's index: ``cluster``; ``cluster_name``, if clusters were named; the
            ``distance`` to that cluster's centre, in prepared units; and ``unusual``, for a row
            far from every cluster. A row that lacks values has no cluster and no distance.
        """
        preparation, rule = self._steps()
        table = named_table(data)
        values = preparation.read(table)
        usable = np.flatnonzero(preparation.usable(values))
        matrix = preparation.apply(values if len(usable) == len(values) else values[usable])
        places = np.full(len(table), -1)
        distances, is_unusual = np.full(len(table), np.nan), np.zeros(len(table), np.bool_)
        if len(usable):
            places[usable] = self._places[rule.predict(matrix, Ruler.of(preparation))]
            distances[usable], is_unusual[usable] = self.measure(matrix, places[usable])
        columns = {"cluster": pd.array(self._keys.tolist()).take(places, allow_fill=True)}
        if self.is_numbered and self.names:
            names = [str(self.names.get(number, number)) for number in range(1, self.k + 1)]
            columns["cluster_name"] = pd.array(names, "str").take(places, allow_fill=True)
        columns |= {"distance": distances, "unusual": is_unusual}
        if probabilities:
            chances = np.full((len(table), self.k), np.nan)
            chances[usable] = self._probabilities(matrix)
            columns |= {f"probability_{key}": chances[:, n] for n, key in enumerate(self._keys)}
        return pd.DataFrame(columns, copy=False).set_axis(table.index)

    def measure(self, matrix: Floats, places: Ints) -> tuple[Floats, Flags]:
        """Return prepared rows' distances to their cluster's centre, and which are unusual.

        `places` are the rows' clusters counted from 0, and -1 for none.
        """
        ruler, reaches = Ruler.of(self._steps()[0]), np.array([part.reach for part in self._parts])
        points = np.concatenate([self._centres(), [part.centre for part in self._parts]])
        distances, is_unusual = np.empty(len(matrix)), np.empty(len(matrix), np.bool_)

        def fill(start: int, stop: int) -> None:
            block = ruler.between(matrix[start:stop], points)
            distances[start:stop] = block[np.arange(len(block)), places[start:stop]]
            is_unusual[start:stop] = (block[:, self.k :] > reaches).all(axis=1)

        run_blocks(fill, len(matrix), ruler.block_rows(len(points)))
        if ruler.metric == "gower":  # it counts no difference as more than the fitted range
            is_unusual |= (np.abs(matrix[:, ~ruler.is_code] - 0.5) > 1.5).any(axis=1)
        distances[(places < 0) | np.isinf(distances)] = np.nan
        return distances, is_unusual

    def merge(self, clusters: Iterable[Any]) -> "Model":
        """Return a model with `clusters`, given by number or name, as one; renumbered by size."""
        places = [find_cluster(self.clusters, given, self.is_numbered) for given in clusters]
        model = replace(self, clusters=merged(self.clusters, places))
        if not self.is_numbered:
            return model
        sizes = np.array([cluster.size for cluster in model.clusters])
        centres = model._centres().T[::-1] if self.preparation else ()
        order = np.lexsort((*centres, -sizes))
        return replace(self, clusters=tuple(model.clusters[place] for place in order))

    def rename(self, names: Mapping[Any, str]) -> "Model":
        """Return a model with `names` for some clusters, each given by its number or name."""
        places = {find_cluster(self.clusters, key, self.is_numbered): names[key] for key in names}
        return replace(self, clusters=renamed(self.clusters, places))

    def save(self, path: Location) -> None:
        """Write the model as plain JSON."""
        record = {"format": FORMAT, "klaster": __version__} | to_record(self)
        compact = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"))
        lines = (f'"{name}":{compact.encode(part)}' for name, part in record.items())
        with atomic_output(path) as draft:
            draft.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8", newline="")

    @property
    def _parts(self) -> list[Part]:
        return [part for cluster in self.clusters for part in cluster.parts]

    @property
    def _keys(self) -> pd.Index:
        names = [cluster.name for cluster in self.clusters]
        return pd.RangeIndex(1, self.k + 1) if self.is_numbered else pd.Index(names)

    @property
    def _places(self) -> Ints:
        """The cluster's place for each of the rule's labels, and -1 for the label -1."""
        places = np.full(len(self._parts) + 2, -1)
        for place, cluster in enumerate(self.clusters):
            places[[part.label for part in cluster.parts]] = place
        return places

    def _steps(self) -> tuple[Preparation, Rule]:
        if self.preparation is None or self.rule is None:
            raise KlasterError(
                "This model was made from a matrix of distances, so it has no variables by which "
                "to assign new rows. Cluster the table that the distances came from instead."
            )
        return self.preparation, self.rule

    def _centres(self) -> Floats:
        parts, ruler = self._parts, Ruler.of(self._steps()[0])
        places = self._places[[part.label for part in parts]]
        sizes = np.array([part.size or 1e-100 for part in parts])  # an empty part is still there
        return ruler.centres(np.array([part.centre for part in parts]), places, self.k, sizes)

    def _probabilities(self, matrix: Floats) -> Floats:
        if not isinstance(self.rule, Normals):
            raise KlasterError(
                f"Only a mixture or a discriminant rule has probabilities, not {self.method}."
            )
        membership = np.eye(self.k)[self._places[self.rule.labels]]
        return self.rule.posterior(matrix) @ membership if len(matrix) else membership[:0]


def load_model(path: Location) -> Model:
    """Read a model that `Model.save` or a command wrote. Nothing in the file is run.

    Raises
    ------
    KlasterError
        If the file cannot be read, is no model, is damaged, or has a newer format.
    """
    try:
        record = json.loads(Path(path).expanduser().read_bytes())
    except OSError as error:
        raise KlasterError(f"Cannot read the model '{path}': {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise KlasterError(
            f"'{path}' is damaged or is not a model: it is not valid JSON. Give the model.json "
            "that an analysis wrote."
        ) from error
    version = record.get("format") if isinstance(record, dict) else None
    if type(version) is int and version > FORMAT:
        raise KlasterError(
            f"The model '{path}' has format {version}, and this klaster ({__version__}) reads up "
            f"to format {FORMAT}. Upgrade klaster to use this newer model."
        )
    if version != FORMAT:
        raise KlasterError(
            f"'{path}' is not a model: it has no known format number. Give the model.json that an "
            "analysis wrote."
        )
    try:
        model: Model = from_record(Model, record, "model")
    except (ValueError, OverflowError) as error:
        raise KlasterError(
            f"The model '{path}' is damaged: {str(error).rstrip('.')}. Save it again from its "
            "analysis."
        ) from error
    return model
