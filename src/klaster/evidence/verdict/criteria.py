"""The criteria for the number of clusters, each one's own choice, and their vote."""

import numpy as np
import pandas as pd

from klaster.arrays import Floats, Ints
from klaster.evidence.quality.pairs import pair_statistics
from klaster.evidence.verdict.mixture_bic import mixture_bic
from klaster.kernels.moments import moments
from klaster.kernels.threads import single_threaded_blas
from klaster.trees.space import Space

# Each criterion's column in the table, and the sign that makes more of it better.
CRITERIA = {
    "gaps": ("groups", 1),
    "test": ("log_p", -1),
    "silhouette": ("silhouette", 1),
    "calinski_harabasz": ("calinski_harabasz", 1),
    "bic": ("bic", -1),
    "elbow": ("elbow", 1),
}


def measure(
    space: Space, exact: Floats, dithered: Floats, weights: Floats, codes: Ints
) -> dict[str, float]:
    """Measure one partition of a sample, leaving out the rows in no cluster."""
    kept = np.flatnonzero(codes >= 0)
    present, codes = np.unique(codes[kept], return_inverse=True)
    k, n_rows = len(present), len(kept)
    if not 1 < k < n_rows:
        return {"clusters": k, "residual_share": float(k <= 1)}
    weights = weights[kept] / weights[kept].mean()
    sums = moments(exact[kept], codes, k, weights)
    residual = sums.squares.sum() / sums.pooled().squares.sum()
    with single_threaded_blas(), np.errstate(divide="ignore"):
        return {
            "clusters": k,
            "residual_share": residual,
            "silhouette": pair_statistics(space.take(kept), codes, k, weights).silhouette,
            "calinski_harabasz": (1 / residual - 1) * (n_rows - k) / (k - 1),
            "bic": mixture_bic(dithered[kept], weights, codes, k),
        }


def elbows(clusters: Ints, residual_shares: Floats) -> Floats:
    """Return how many times more the last cluster cut the residual share than the next one does."""
    shares = {1: 1.0} | dict(zip(clusters[::-1], residual_shares[::-1], strict=True))
    before, at, after = (
        np.log(np.maximum([shares.get(count + step, np.nan) for count in clusters], 1e-12))
        for step in (-1, 0, 1)
    )
    ratios: Floats = (before - at) / np.maximum(at - after, 1e-3)
    return ratios


def own_choices(criteria: pd.DataFrame, longest_branch: int | None) -> pd.Series:
    """Return the k that each criterion prefers, and <NA> where it has no opinion."""
    choices: dict[str, int | None] = {}
    candidates = _candidates(criteria)
    for name, (column, sign) in CRITERIA.items():
        scores = sign * candidates[column].dropna()
        choices[name] = scores.idxmax() if len(scores) else None
    if not (candidates["groups"] > 1).any():
        choices["gaps"] = None
    if longest_branch is not None:
        choices["longest_branch"] = longest_branch
    return pd.Series(choices, dtype="Int64", name="k").rename_axis("criterion")


def vote(criteria: pd.DataFrame, choices: pd.Series) -> int:
    """Choose k: among the partitions that show the most groups, the one with the most votes."""
    candidates = _candidates(criteria)
    candidates = candidates[candidates["groups"] == candidates["groups"].max()]
    votes = choices.value_counts().reindex(candidates.index, fill_value=0)
    return int(votes.idxmax())


def _candidates(criteria: pd.DataFrame) -> pd.DataFrame:
    """Drop each k that only peels more outliers off the partition before it."""
    distinct = criteria[(criteria["clusters"] > 1) & ~criteria["clusters"].duplicated()]
    return distinct if len(distinct) else criteria.iloc[:1]
