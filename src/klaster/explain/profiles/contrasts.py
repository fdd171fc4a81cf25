"""What sets each cluster apart, ranked, and a one-line description made from the top of it."""

from collections.abc import Collection, Hashable
from typing import Any

import pandas as pd

_MOST_TRAITS = 3
_MOST_FOR_A_RULE = 20
_LEAST_V_TEST = 2.0
_LEAST_Z = 0.25
_VERY_Z = 2.0
_LEAST_RISE_IN_SHARE = 0.1
_COLUMNS = [
    "cluster",
    "rank",
    "variable",
    "category",
    "value",
    "overall",
    "z",
    "v_test",
    "strength",
]


def rank_contrasts(measures: pd.DataFrame, categories: pd.DataFrame) -> pd.DataFrame:
    """Rank each cluster's variables by their correlation with being in it.

    A categorical variable stands by its most over-represented category.
    """
    records = [
        (cluster, variable, None, mean, overall, z, v_test, strength)
        for (cluster, variable), mean, overall, z, v_test, strength in _rows(
            measures, "mean", "overall_mean", "z"
        )
    ]
    leading: dict[tuple[Hashable, Hashable], tuple[Any, ...]] = {}
    for place, share, overall, v_test, strength in _rows(categories, "share", "overall_share"):
        if place[:2] not in leading or strength > leading[place[:2]][-1]:
            leading[place[:2]] = (*place, share, overall, float("nan"), v_test, strength)
    ranked: dict[Hashable, list[tuple[Any, ...]]] = {
        place[0]: [] for table in (measures, categories) for place in table.index
    }
    for cluster, *fields in sorted([*records, *leading.values()], key=lambda row: -abs(row[-1])):
        ranked[cluster].append((cluster, len(ranked[cluster]) + 1, *fields))
    table = pd.DataFrame([row for rows in ranked.values() for row in rows], None, _COLUMNS, object)
    numbers = dict.fromkeys(_COLUMNS[4:], float) | {"rank": int}
    return table.astype(numbers).set_index(["cluster", "rank"])


def descriptions(
    contrasts: pd.DataFrame, clusters: pd.Index, variables: Collection[Hashable]
) -> list[str]:
    """Describe each cluster by its strongest traits among `variables`."""
    traits: dict[Hashable, list[str]] = {cluster: [] for cluster in clusters}
    for row in contrasts.itertuples():
        if row.variable in variables and abs(row.v_test) >= _LEAST_V_TEST:
            traits[row.Index[0]] += _trait(row)
    return [", ".join(found[:_MOST_TRAITS]) or "no marked traits" for found in traits.values()]


def strongest(contrasts: pd.DataFrame, variables: Collection[Hashable]) -> set[Hashable]:
    """Return those of `variables` that are among some cluster's strongest, for the rules to use."""
    ranked = contrasts["variable"][contrasts["variable"].isin(list(variables))]
    return set(ranked.groupby(level="cluster", sort=False).head(_MOST_FOR_A_RULE))


def _rows(table: pd.DataFrame, *columns: str) -> list[tuple[Any, ...]]:
    numbers = (table[name].tolist() for name in (*columns, "v_test", "strength"))
    return [row for row in zip(table.index, *numbers, strict=True) if row[-1] == row[-1]]


def _trait(row: Any) -> list[str]:
    if row.category is None:
        degree = "very " if abs(row.z) >= _VERY_Z else ""
        side = "high" if row.z > 0 else "low"
        return [f"{degree}{side} {row.variable}"] if abs(row.z) >= _LEAST_Z else []
    degree = "always" if row.value == 1 else "mostly" if row.value > 0.5 else "often"
    is_marked = row.value - row.overall >= _LEAST_RISE_IN_SHARE
    return [f"{row.variable} {degree} {row.category}"] if is_marked else []
