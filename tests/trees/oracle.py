"""Naive references, written from the definitions and not from the update formulas."""

import numpy as np
from scipy.spatial.distance import pdist, squareform


def same_partition(a, b):
    return len(set(zip(a, b, strict=True))) == len(set(a)) == len(set(b))


def _cost(method, distances, a, b):
    """Each cluster is (rows, their shares of it, its size)."""
    (rows_a, shares_a, size_a), (rows_b, shares_b, size_b) = a, b
    between = distances[np.ix_(rows_a, rows_b)]
    if method in ("single", "complete"):
        return between.min() if method == "single" else between.max()
    if method in ("average", "weighted"):
        return shares_a @ between @ shares_b
    squared = shares_a @ between**2 @ shares_b
    if method != "rms":
        for rows, shares, _ in (a, b):
            squared -= shares @ distances[np.ix_(rows, rows)] ** 2 @ shares / 2
    if method == "ward":
        squared *= 2 * size_a * size_b / (size_a + size_b)
    return np.sqrt(max(squared, 0))


def assert_legal(tree, data, metric="euclidean", weights=None):
    """Replay the tree: each merge must be a least-cost pair, at that cost."""
    distances = squareform(data if metric == "precomputed" else pdist(data, metric))
    n_rows, method = len(distances), tree.method
    weights = np.ones(n_rows) if weights is None else weights
    clusters = {row: ([row], np.ones(1), weights[row]) for row in range(n_rows)}
    costs = np.full((2 * n_rows, 2 * n_rows), np.inf)
    scale = np.sqrt(2 * np.outer(weights, weights) / np.add.outer(weights, weights))
    costs[:n_rows, :n_rows] = distances * (scale if method == "ward" else 1)
    np.fill_diagonal(costs, np.inf)
    for node, ((a, b), height) in enumerate(zip(tree.merges, tree.heights, strict=True), n_rows):
        np.testing.assert_allclose([costs[a, b], height], costs.min(), rtol=1e-9, atol=1e-300)
        (rows_a, shares_a, size_a), (rows_b, shares_b, size_b) = clusters.pop(a), clusters.pop(b)
        share = 0.5 if method in ("weighted", "median") else size_a / (size_a + size_b)
        shares = np.concatenate([share * shares_a, (1 - share) * shares_b])
        merged = rows_a + rows_b, shares, size_a + size_b
        costs[[a, b]] = costs[:, [a, b]] = np.inf
        for other, cluster in clusters.items():
            costs[node, other] = costs[other, node] = _cost(method, distances, merged, cluster)
        clusters[node] = merged


def naive_divisive(distances, method):
    """Return the set of (rows of a cluster, its diameter)."""
    found, pending = {}, [list(range(len(distances)))]
    while pending:
        rows = pending.pop()
        if len(rows) < 2:
            continue
        within = distances[np.ix_(rows, rows)]
        found[frozenset(rows)] = within.max()
        if method == "farthest_pair":
            a, b = np.unravel_index(within.argmax(), within.shape)
            moved = within[b] < within[a]
        else:
            moved = np.arange(len(rows)) == within.sum(axis=1).argmax()
            while (~moved).sum() > 1:
                to_rest = within[:, ~moved].sum(axis=1) / ((~moved).sum() - 1)
                gain = np.where(moved, -1, to_rest - within[:, moved].mean(axis=1))
                if gain.max() <= 0:
                    break
                moved[gain.argmax()] = True
        pending += [list(np.array(rows)[moved]), list(np.array(rows)[~moved])]
    return found


KINDS = ["smooth", "ties", "duplicates", "offset", "tight", "unequal", "chain", "tiny"]


def awkward_rows(kind, n_rows, n_columns, seed):
    rng = np.random.default_rng(seed)
    noise = rng.normal(size=(n_rows, n_columns))
    return {
        "smooth": noise,
        "ties": rng.integers(1, 5, noise.shape).astype(float),
        "duplicates": noise[rng.integers(0, n_rows // 3 + 1, n_rows)],
        "offset": noise + 1.7e12,
        "tight": noise * 1e-6 + 1e6 * rng.normal(size=(3, n_columns))[rng.integers(0, 3, n_rows)],
        "unequal": noise * 10.0 ** np.linspace(-8, 8, n_columns),
        "chain": np.arange(n_rows)[:, None] ** 2.0 * np.ones(n_columns),
        "tiny": noise * 1e-60,
    }[kind]
