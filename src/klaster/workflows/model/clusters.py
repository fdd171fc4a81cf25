"""A model's clusters, and the analyst's changes to them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from klaster.errors import KlasterError, choose
from klaster.partitions.ruler import Points

Name = str | int | float | bool


@dataclass(frozen=True)
class Part:
    """The rows to which the rule gives one `label`: their weight, centre and usual `reach`."""

    label: int
    size: float
    centre: Points
    reach: float

    def __post_init__(self) -> None:
        if self.label < 1 or min(self.size, self.reach) < 0 or self.centre.ndim != 1:
            raise ValueError(f"the cluster with label {self.label} is impossible")


@dataclass(frozen=True)
class Cluster:
    """One part, or several after a merge."""

    name: Name | None
    parts: tuple[Part, ...]

    def __post_init__(self) -> None:
        if not self.parts:
            raise ValueError("a cluster has no parts")

    @property
    def size(self) -> float:
        """The number of its rows, or the sum of their case weights."""
        return sum(part.size for part in self.parts)


def find_cluster(clusters: tuple[Cluster, ...], given: Any, is_numbered: bool) -> int:
    """Return the place of the cluster that `given` names, by number or by name."""
    places: dict[Any, int] = {
        str(cluster.name): place
        for place, cluster in enumerate(clusters)
        if cluster.name is not None
    }
    if is_numbered:
        places |= {str(place + 1): place for place in range(len(clusters))}
    return places[choose("cluster" if is_numbered else "group", given, places)]


def merged(clusters: tuple[Cluster, ...], places: Iterable[int]) -> tuple[Cluster, ...]:
    """Join the clusters at `places`, where the first of them was. Their names join too."""
    chosen = sorted(set(places))
    if len(chosen) < 2:
        raise KlasterError("Name at least two different clusters to merge.")
    members = [clusters[place] for place in chosen]
    name = " + ".join(str(member.name) for member in members if member.name is not None)
    joined = Cluster(name or None, tuple(part for member in members for part in member.parts))
    return tuple(
        joined if place == chosen[0] else cluster
        for place, cluster in enumerate(clusters)
        if place not in chosen[1:]
    )


def renamed(clusters: tuple[Cluster, ...], names: Mapping[int, Any]) -> tuple[Cluster, ...]:
    """Name the clusters at the given places."""
    changed = list(clusters)
    for place, name in names.items():
        if not str(name).strip():
            raise KlasterError("A cluster's name cannot be empty.")
        changed[place] = Cluster(str(name).strip(), clusters[place].parts)
    taken = [str(cluster.name) for cluster in changed if cluster.name is not None]
    for name in taken:
        if taken.count(name) > 1:
            raise KlasterError(f"Two clusters would be named '{name}'. Merge them, or rename one.")
    return tuple(changed)
