"""Every clustering method, and the options of each.

A method is one entry here and one module beside this one. The package's docstring says what that
module defines.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from itertools import chain
from types import ModuleType
from typing import TYPE_CHECKING

from klaster.errors import KlasterError, as_count, listing, option
from klaster.options.choices import COVARIANCES, LINKAGES, STARTS
from klaster.options.declaring import declare
from klaster.options.kinds import Choice, Count, File, Flag, Kind, Listed, Number, Pairs
from klaster.rows.options import Seeded
from klaster.wording import references as works

if TYPE_CHECKING:
    from os import PathLike

    import pandas as pd
    from numpy.typing import ArrayLike
    from sklearn.base import BaseEstimator

# A report describes each cluster of each solution, and past these nobody could read it.
MOST_CLUSTERS = 200
MOST_SOLUTIONS = 50


@dataclass(frozen=True)
class Method:
    """A clustering method.

    Attributes
    ----------
    name, title
        What the option `method` takes, and what a reader sees.
    module
        The module of this package that runs it. It is imported only when it is used.
    options
        Its own options, among the fields of `MethodOptions`.
    needs_coordinates
        Whether it works only on complete Euclidean coordinates, and not on any distances.
    runs_on_dask
        Whether its module can also work on rows that are spread over workers.
    finds_k
        Whether it arrives at a number of clusters by itself, unless it is given one.
    takes_k
        Whether it can be given one.
    chooses_by_bic
        Whether its own BIC chooses among the ks, and not the vote of the criteria.
    cites
        The works that a methods paragraph cites for it.
    """

    name: str
    title: str
    module: str
    options: tuple[str, ...] = ()
    needs_coordinates: bool = False
    runs_on_dask: bool = False
    finds_k: bool = False
    takes_k: bool = True
    chooses_by_bic: bool = False
    cites: Sequence[works.Reference] = ()

    @property
    def makes_tree(self) -> bool:
        """Whether its clusters are a cut of a tree."""
        return "height" in self.options

    def load(self) -> ModuleType:
        """Import the method's module."""
        return import_module(f"klaster.methods.{self.module}")


_TREE = ("height", "min_size", "branch", "branch_cluster", "dendrogram")
_EM = ("n_init", "max_iter", "tol")
_ENTRIES = [
    Method("auto", "the method that suits the table", "auto", _TREE, runs_on_dask=True),
    Method("ward", "Ward's method", "hierarchical", _TREE, cites=[works.WARD_1963]),
    Method("average", "average linkage (UPGMA)", "hierarchical", _TREE, cites=[works.SOKAL_1958]),
    Method("complete", "complete linkage", "hierarchical", _TREE, cites=[works.LANCE_1967]),
    Method("single", "single linkage", "hierarchical", _TREE, cites=[works.LANCE_1967]),
    Method("rms", "root-mean-square linkage", "hierarchical", _TREE),
    Method(
        "weighted", "weighted linkage (WPGMA)", "hierarchical", _TREE, cites=[works.MCQUITTY_1966]
    ),
    Method("centroid", "centroid linkage", "hierarchical", _TREE, cites=[works.LANCE_1967]),
    Method("median", "median linkage", "hierarchical", _TREE, cites=[works.GOWER_1967]),
    Method("genie", "Genie", "hierarchical", _TREE, cites=[works.GAGOLEWSKI_2016]),
    Method("diana", "divisive analysis (DIANA)", "hierarchical", _TREE, cites=[works.KAUFMAN_1990]),
    Method("farthest_pair", "farthest-pair division", "hierarchical", _TREE),
    Method(
        "kmeans",
        "k-means",
        "kmeans",
        ("centres", "classify_only", "init", "n_init", "max_iter", "tol"),
        needs_coordinates=True,
        runs_on_dask=True,
        cites=[works.LLOYD_1982],
    ),
    Method(
        "two_step",
        "the two-step method",
        "two_step",
        (*_TREE, "linkage", "n_leaves"),
        needs_coordinates=True,
        runs_on_dask=True,
        cites=[works.WONG_1982],
    ),
    Method(
        "kmedoids",
        "k-medoids",
        "kmedoids",
        ("n_init",),
        cites=[works.KAUFMAN_1990, works.SCHUBERT_2021],
    ),
    Method(
        "mixture",
        "a Gaussian mixture",
        "mixture",
        ("covariance", *_EM),
        needs_coordinates=True,
        cites=[works.FRALEY_2002],
    ),
    Method(
        "latent_class",
        "latent class analysis",
        "latent_class",
        _EM,
        chooses_by_bic=True,
        cites=[works.GOODMAN_1974],
    ),
    Method(
        "hdbscan",
        "HDBSCAN",
        "hdbscan",
        ("min_size", "parameters"),
        finds_k=True,
        takes_k=False,
        cites=[works.CAMPELLO_2013],
    ),
]
# scikit-learn's clusterers that can be asked for by name, each titled by its class. Its HDBSCAN
# runs only when `parameters` are given.
SCIKIT_LEARN = {
    "hdbscan": "HDBSCAN",
    "dbscan": "DBSCAN",
    "optics": "OPTICS",
    "birch": "Birch",
    "spectral": "SpectralClustering",
    "mean_shift": "MeanShift",
    "affinity_propagation": "AffinityPropagation",
}
_SCIKIT_LEARN_WORKS = {
    "dbscan": works.ESTER_1996,
    "optics": works.ANKERST_1999,
    "birch": works.ZHANG_1996,
    "spectral": works.SHI_2000,
    "mean_shift": works.COMANICIU_2002,
    "affinity_propagation": works.FREY_2007,
}
_ENTRIES += [
    Method(
        name,
        title,
        "scikit_learn",
        ("parameters",),
        finds_k=True,
        cites=[_SCIKIT_LEARN_WORKS[name]],
    )
    for name, title in SCIKIT_LEARN.items()
    if name != "hdbscan"
]
METHODS = {method.name: method for method in _ENTRIES}
# What `compare` runs by default. The first is left out under any metric but the Euclidean.
USUALLY_COMPARED = ("ward", "average", "complete", "single")


def methods_taking(name: str) -> list[str]:
    """Return the methods whose own option this is. The list is empty if it is every method's."""
    return [method.name for method in METHODS.values() if name in method.options]


@dataclass(frozen=True)
class _MethodName(Choice):
    """A method's name. The library also takes a scikit-learn clusterer itself."""

    def check(self, name: str, value: object) -> object:
        return super().check(name, value) if isinstance(value, str) else value

    def record(self, value: object) -> object:
        return " ".join(str(value).split())

    def write(self, recorded: object) -> list[str] | None:
        return [str(recorded)] if recorded in METHODS else None


@dataclass(frozen=True)
class _ClusterCounts(Kind):
    """A number of clusters, several to choose from, or "auto"."""

    def check(self, name: str, value: object) -> str | int | tuple[int, ...]:
        if isinstance(value, str):
            if value.strip().casefold() == "auto":
                return "auto"
            value = self._parse(value)
        ks = set()
        for each in value if isinstance(value, Iterable) else [value]:
            ks.add(k := as_count(name, each))
            if k > MOST_CLUSTERS:
                raise KlasterError(
                    f"k = {k} is past the limit of {MOST_CLUSTERS} clusters that an analysis "
                    "describes. For the labels alone, use klaster.linkage or klaster.KMeans."
                )
        if not 0 < len(ks) <= MOST_SOLUTIONS:
            raise KlasterError(
                f"A range of k holds 1 to {MOST_SOLUTIONS} numbers, lowest first, such as 2-8."
            )
        return ks.pop() if len(ks) == 1 else tuple(sorted(ks))

    def write(self, recorded: object) -> list[str]:
        if not isinstance(recorded, list):
            return [str(recorded)]
        is_run = recorded[-1] - recorded[0] == len(recorded) - 1
        return [f"{recorded[0]}-{recorded[-1]}" if is_run else ",".join(map(str, recorded))]

    @staticmethod
    def _parse(text: str) -> Iterable[int]:
        if ends := re.fullmatch(r"\s*(\d{1,9})\s*(?:-|–|:|\.\.)\s*(\d{1,9})\s*", text):
            return range(int(ends[1]), int(ends[2]) + 1)
        if re.fullmatch(r"\s*-?\d{1,9}\s*(,\s*\d{1,9}\s*)*", text):
            return map(int, text.split(","))
        raise KlasterError(
            f"{option('k')} must be a number such as 4, a range such as 2-8, or auto, not '{text}'."
        )


def _python_value(text: str) -> object:
    """Read a typed parameter as None, a truth value, a number or else text."""
    words = {"none": None, "true": True, "false": False}
    try:
        return words[text.lower()] if text.lower() in words else json.loads(text)
    except ValueError:
        return float(text) if text.replace(".", "", 1).isdecimal() else text


_SPELLINGS = {"k-means": "kmeans", "k-medoids": "kmedoids", "pam": "kmedoids"}
_SPELLINGS |= {"latent_classes": "latent_class", "lca": "latent_class"}
_TREES, _KMEANS, _OTHERS = "Trees", "k-means", "Other methods"
_DENDROGRAM_FORMS = (("horizontal", "vertical"), ("triangular", "rectangular"))
_RIVALS = (
    ("height", "k"),
    ("branch", "branch_cluster"),
    ("centres", "init"),
    ("centres", "n_init"),
    ("min_size", "parameters"),
)
# Without a method, an option selects the only one that takes it; and these select the first.
_SELECTING = ("max_iter", "tol")


@dataclass(frozen=True, kw_only=True)
class MethodOptions(Seeded):
    """The method, the number of clusters, and the options of single methods."""

    k: int | str | Iterable[int] = declare(
        _ClusterCounts("4|2-8|auto"),
        "The number of clusters, or several to choose from. auto tries 2 to 10, and more if the "
        "table shows more groups.",
        default="auto",
    )
    method: str | BaseEstimator = declare(
        _MethodName(choices=tuple(METHODS), spellings=_SPELLINGS, noun="method"),
        "How to cluster. auto chooses the columns, the scale and the method that show the groups "
        "best; under another metric it is average linkage.",
        default="auto",
    )

    height: float | None = declare(Number("H"), "Cut at this height instead of at k.", _TREES)
    min_size: float | None = declare(
        Number("N"),
        "Smaller branches are in no cluster. For hdbscan it is 15, or less in a small table.",
        _TREES,
    )
    branch: str | int | None = declare(Kind("ROW"), "Also draw this row's branch alone.", _TREES)
    branch_cluster: str | int | None = declare(Kind("N"), "Or this cluster's branch.", _TREES)
    dendrogram: str | Iterable[str] | None = declare(
        Listed("FORM,FORM", tuple(chain(*_DENDROGRAM_FORMS))), "How the tree is drawn.", _TREES
    )
    linkage: str | None = declare(
        Choice(choices=LINKAGES), "What joins two-step's small groups; by default ward.", _TREES
    )
    n_leaves: int | None = declare(Count(), "How many small groups; by default 1,000.", _TREES)

    centres: str | PathLike[str] | pd.DataFrame | ArrayLike | None = declare(
        File(), "Start from these centres, which are in the original units.", _KMEANS
    )
    classify_only: bool = declare(
        Flag(), "Leave those centres where they are.", _KMEANS, default=False
    )
    init: str | None = declare(Choice(choices=STARTS), "How the starts are chosen.", _KMEANS)
    n_init: int | None = declare(
        Count(),
        "How many starts to try; by default 10, 3 for a mixture and 30 for latent classes.",
        _KMEANS,
    )
    max_iter: int | None = declare(
        Count(),
        "The most iterations; by default 300, and 5,000 for a mixture or latent classes.",
        _KMEANS,
    )
    tol: float | None = declare(
        Number("D"),
        "Stop once no centre moves farther, or the mean log-likelihood gains less.",
        _KMEANS,
    )

    covariance: str | None = declare(
        Choice("FORM", ("auto", *COVARIANCES)), "The form of a mixture's covariances.", _OTHERS
    )
    parameters: Mapping[str, object] | None = declare(
        Pairs("A=1,B=x", read_value=_python_value),
        "A scikit-learn clusterer's own parameters.",
        _OTHERS,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        owners = {name: methods for name in self.given() if (methods := methods_taking(name))}
        implied = [methods[0] for methods in owners.values() if len(methods) == 1]
        implied += [owners[name][0] for name in _SELECTING if name in owners]
        if self.method == "auto" and implied:
            object.__setattr__(self, "method", implied[0])
        for name, methods in owners.items():
            if name not in self.entry.options:
                raise KlasterError(
                    f"{option(name)} does not apply to the method {self.entry.name}. It goes "
                    f"with: {listing(each for each in methods if each != 'auto')}."
                )
        if self.classify_only and self.centres is None:
            raise KlasterError(f"{option('classify_only')} needs {option('centres')}.")
        for first, second in _RIVALS:
            if self.given(first) and self.given(second):
                raise KlasterError(f"Give either {option(first)} or {option(second)}, not both.")
        for one, other in _DENDROGRAM_FORMS:
            if {one, other} <= set(self.dendrogram or ()):
                raise KlasterError(f"A dendrogram is either {one} or {other}, not both.")
        least_k = min(self.k_range or [self.fixed_k or 2])
        if self.n_leaves and self.n_leaves < least_k:
            raise KlasterError(
                f"{option('n_leaves', self.n_leaves)} is too few for {least_k} clusters."
            )

    @property
    def entry(self) -> Method:
        """The chosen method's entry. A clusterer that the user made goes by its class's name."""
        if isinstance(self.method, str):
            return METHODS[self.method]
        name = type(self.method).__name__
        return Method(name, name, "scikit_learn", finds_k=True)

    @property
    def fixed_k(self) -> int | None:
        """The number of clusters, if the user gave just one."""
        return self.k if isinstance(self.k, int) else None

    @property
    def k_range(self) -> tuple[int, ...] | None:
        """The numbers of clusters to choose among, if the user gave several."""
        return self.k if isinstance(self.k, tuple) else None

    def recorded(self) -> dict[str, object]:
        """Return the given options, with a clusterer as its name and parameters if it has one."""
        recorded = super().recorded()
        if not isinstance(self.method, str):
            recorded |= self.entry.load().as_named_method(self.method)
        return recorded
