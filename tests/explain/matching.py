import numpy as np
from scipy.optimize import linear_sum_assignment

from tests import reference


def assert_same_axes(found, expected, atol=1e-8, any_order=False):
    """Compare columns whose signs, and perhaps order, are arbitrary."""
    found, expected = np.asarray(found), np.asarray(expected)
    if any_order:
        unit = [each / np.linalg.norm(each, axis=0) for each in (expected, found)]
        found = found[:, linear_sum_assignment(-np.abs(unit[0].T @ unit[1]))[1]]
    np.testing.assert_allclose(found * np.sign((found * expected).sum(0)), expected, atol=atol)


def complete(name, key):
    """Return the rows and columns on which R computed `key`, and its results."""
    expected = reference.expected(name)[key]
    columns = expected["columns"] + expected.get("group_columns", [])
    return reference.table(name)[columns].dropna(), expected


def repeated(table, seed=0):
    """Return whole-number weights, some of them 0, and the table with its rows so repeated."""
    weights = np.random.default_rng(seed).integers(0, 4, len(table))
    return weights, table.iloc[np.repeat(np.arange(len(table)), weights)]
