"""The rule behind ``method="auto"``. It reads the table's shape and never a clock."""

import math


def most_ward_rows(n_columns: int) -> int:
    """Return the most rows on which exact Ward takes some ten seconds on two cores."""
    by_kd_tree = 2.5e6 * 0.74**n_columns  # boxes rule out less with every column
    by_products = math.sqrt(4.5e11 / (n_columns + 40))  # quadratic in the rows
    return int(max(by_kd_tree, by_products))


def auto_method(n_rows: int, n_columns: int) -> str:
    """Return "ward" while the exact tree takes seconds, and "two_step" beyond."""
    return "ward" if n_rows <= most_ward_rows(n_columns) else "two_step"
