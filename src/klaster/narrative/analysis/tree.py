"""The tree, its cut and its merges."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from klaster import charts
from klaster.analysis.findings import Findings, Solution
from klaster.analysis.tree_questions import named_schedule
from klaster.charts.text import row_names
from klaster.charts.trees.outline import outline
from klaster.charts.vega.spec import ChartData
from klaster.formatting import number
from klaster.narrative.analysis.common import by_k, clustered_variables
from klaster.report.document import Block, Chart, Column, Folded, Table, Text
from klaster.trees.tree import Tree

_MOST_MERGES = 2000
_MOST_GROUPS = 20  # more colours cannot be told apart in a strip

_HeatMap = Callable[[Solution, int | None], Chart]


def tree_blocks(findings: Findings) -> Iterator[Block]:
    """Show the tree, if the method makes one."""
    tree = findings.tree
    if tree is None or findings.sample_leaves is None:
        return
    if findings.has_grouped_leaves:
        yield Text(
            f"The rows were first gathered into {tree.n_rows:,} small groups, which are the "
            "tree's leaves."
        )
    if not findings.is_tree_cut:
        yield Text(
            "This is Ward's tree of the same rows. The clusters were not cut from it, so a branch "
            "can hold rows of several, and a cluster can lie in several branches."
        )
    if findings.shown_branch:
        yield _branch(findings, tree, findings.shown_branch)
    tips = outline(tree).tip_of_leaf[findings.sample_leaves]
    places = ChartData(row=np.arange(len(tips)), tip=tips)
    yield by_k(findings, partial(_cut, tree, places, _heat_maps(findings, tree)))
    if (
        tree.has_telling_heights
        and findings.cophenetic is not None
        and np.isfinite(findings.cophenetic)
    ):
        yield Text(
            f"The cophenetic correlation is {number(findings.cophenetic, 2)}: at 1, the heights "
            "would mirror the distances between the rows exactly. The tree's coefficient is "
            f"{number(tree.coefficient, 2)}: near 1, rows join their neighbours far below the top.",
            "note",
        )
    yield Folded("Schedule of merges", [_schedule(tree, findings.is_tree_cut)])


def _cut(
    tree: Tree, places: ChartData, heat_map: _HeatMap | None, findings: Findings, solution: Solution
) -> Iterator[Block]:
    settings = findings.settings
    is_chosen = solution.k == findings.k
    height = settings.height if is_chosen else None
    # After the user's merges, or with small branches left out, no cut at k gives these clusters.
    is_cut = height is None and not (settings.min_size or (is_chosen and settings.merge))
    k = solution.k if is_cut and findings.is_tree_cut and tree.has_telling_heights else None
    labels = solution.leaf_labels
    spec = charts.dendrogram.spec(
        tree, k, height=height, labels=labels, names=solution.names, opens=True, **_form(findings)
    )
    spec["usermeta"]["places"] = places  # where the search finds each row
    reading = "Rows that are alike join near the leaves, so a long branch marks a distinct group."
    if not tree.has_telling_heights:
        reading = (
            "Genie makes small clusters merge first, however far they lie. So the branches show "
            "which rows belong together, but their heights do not show how many groups there are."
        )
    cut = " The dashed line is the cut." if (k or 1) > 1 or height is not None else ""
    yield Chart("dendrogram", "Dendrogram", spec, reading + cut)
    if heat_map:
        yield Folded("Heat map", [heat_map(solution, k)])


def _heat_maps(findings: Findings, tree: Tree) -> _HeatMap | None:
    """Return what draws the rows in the tree's order, for a solution and the k of its cut."""
    if findings.solution.profile is None or findings.intake.metric != "euclidean":
        return None
    values, variables = findings.sample.frame, clustered_variables(findings)
    reading = "The values as they were clustered: red is above the mean, and blue below it."
    if variables is not None:
        values = pd.get_dummies(variables, prefix_sep=": ", dtype=float).copy()  # as one block
        reading = "Red is above a variable's mean, or having a category, and blue is the opposite."
    groups = _known_groups(findings)

    def heat_map(solution: Solution, k: int | None) -> Chart:
        spec = charts.heatmap.spec(
            values,
            tree,
            k,
            labels=solution.leaf_labels,
            names=solution.names,
            leaves=findings.sample_leaves,
            groups=groups,
            titles=findings.intake.variable_labels,
        )
        return Chart("heatmap", "The rows in the tree's order", spec, reading)

    return heat_map


def _known_groups(findings: Findings) -> pd.Series | None:
    """Return the describing column of categories that goes best with the chosen clusters."""
    profile = findings.solution.profile
    if profile is None or profile.categories.empty:
        return None
    strengths = (profile.categories["strength"] ** 2).groupby(level="variable", sort=False)
    table, clustered = findings.sample.table, set(findings.columns)
    for name in strengths.sum().sort_values(ascending=False, kind="stable").index:
        if name in table and name not in clustered and table[name].nunique() <= _MOST_GROUPS:
            return table[name].astype("category")
    return None


def _branch(findings: Findings, tree: Tree, branch: Tree) -> Chart:
    settings, labels = findings.settings, findings.solution.leaf_labels
    is_within = tree.rows.isin(branch.rows)
    # A name that rows outside the branch share would not tell whose cluster to take.
    own = labels[is_within] if labels is not None and is_within.sum() == branch.n_rows else None
    spec = charts.dendrogram.spec(branch, labels=own, **_form(findings))
    title = f"The branch of {settings.branch}"
    if settings.branch is None:
        title = f"The branch of cluster {settings.branch_cluster}"
    reading = f"The smallest branch that holds the whole of this cluster, one of {findings.k}."
    return Chart("branch", title, spec, reading)


def _form(findings: Findings) -> dict[str, Any]:
    """Return the dendrogram's options for the words of the setting `dendrogram`."""
    words = findings.settings.dendrogram or ()
    horizontal = "horizontal" in words or (False if "vertical" in words else None)
    return {"horizontal": horizontal, "triangular": "triangular" in words}


def _schedule(tree: Tree, is_cut: bool) -> Table:
    schedule = named_schedule(tree, last=_MOST_MERGES).iloc[::-1]
    for side in ("left", "right"):
        rows, steps = schedule.pop(f"{side}_row"), schedule.pop(f"{side}_step")
        schedule[side] = np.where(
            steps.isna(), row_names(tree.rows, rows), [f"step {step}" for step in steps]
        )
    columns = {"clusters": "Clusters left", "left": "Joins", "right": "With", "size": "Size"}
    columns["height"] = "Height"
    if "within_ss" in schedule:
        columns["within_ss"] = "Within SS"
    reading = "The merges, from the last one back."
    if len(schedule) < tree.n_rows - 1:
        reading = f"The last {_MOST_MERGES:,} merges, from the last one back."
    if not is_cut:
        reading += " They are those of Ward's tree, which did not make the clusters."
    elif tree.has_telling_heights:
        reading += " A big drop in height suggests where to cut."
    return Table(
        "schedule",
        "Merges",
        schedule,
        reading,
        columns={"step": Column("Step", "plain"), **columns},
    )
