"""How the clusters differ."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from klaster import charts
from klaster.analysis.findings import Findings, Solution
from klaster.evidence.differences import Differences
from klaster.explain.profiles.profile import Profile
from klaster.formatting import percent, series
from klaster.narrative.account import LONGEST_OPEN_TABLE
from klaster.narrative.analysis.banner import banner_blocks
from klaster.narrative.analysis.common import (
    cluster_columns,
    detail,
    is_kept,
    size_heading,
    whole_of,
)
from klaster.narrative.blocks import P, in_words
from klaster.report.document import Block, Chart, Column, Folded, Table, Text, interval_columns

_LEAST_SHARE = 0.1
_MOST_LINES = 6
_MOST_FOLDED_LINES = 12  # more are a tangle
_MOST_POINTS_IN_LINES = 100
_INVALID_P = (
    "A test cannot confirm a difference that the clustering was asked to make, so p is given only "
    "for variables that were not clustered on. “Textbook p” is what other programs print."
)


def differences(findings: Findings, solution: Solution) -> Iterator[Block]:
    """Compare the clusters on each variable, in its own units."""
    profile = solution.profile
    if profile is None:
        return
    if solution.differences:
        yield from _leading_variables(solution.differences.anova, findings.intake.variable_labels)
    if len(profile.overall):
        yield from _measures(profile, solution, findings.intake.variable_labels)
    if len(profile.categories):
        shares = _category_shares(profile, solution)
        is_long = len(shares.frame) > LONGEST_OPEN_TABLE
        yield detail(findings, solution, shares.title, [shares]) if is_long else shares
    yield from banner_blocks(findings, solution)
    has_room = is_kept(findings, solution, profile.strengths.size)
    descriptives = list(
        _descriptives(profile, size_heading(findings), whole_of(solution), has_room)
    )
    yield detail(findings, solution, "Descriptive statistics", descriptives, is_whole=has_room)
    if solution.differences:
        tests = [_anova(solution.differences)]
        if is_kept(findings, solution, len(tests[0].frame)):  # the t tests are no fewer
            tests.append(_t_tests(solution.differences))
        yield detail(findings, solution, "ANOVA and t tests", tests)


def _leading_variables(anova: pd.DataFrame, labels: Mapping[str, str]) -> Iterator[Text]:
    shares = anova["eta_squared"].dropna()
    leading = [
        f"{name} ({percent(share)})"
        for name, share in zip(in_words(shares.index[:3], labels), shares, strict=False)
        if share >= _LEAST_SHARE
    ]
    if leading and len(shares) > 1:
        yield Text(
            f"The clusters differ most in {series(leading)}. Each figure is the share of that "
            "variable's variation that lies between the clusters."
        )


def _measures(profile: Profile, solution: Solution, titles: Mapping[str, str]) -> Iterator[Block]:
    names, n_measures = solution.names, len(profile.overall)
    lines = Chart(
        "means",
        "Plot of means",
        charts.means.spec(profile, names=names, titles=titles),
        "Each mark is a cluster's mean, in standard deviations (SDs) from the mean of "
        f"{whole_of(solution)}. Its bar is the 95% interval.",
    )
    if solution.k <= _MOST_LINES and solution.k * n_measures <= _MOST_POINTS_IN_LINES:
        yield lines
    else:
        reading = (
            f"Each mean in its own units. Red is above the mean of {whole_of(solution)}, and blue "
            "below it."
        )
        spec = charts.mean_matrix.spec(profile, names=names, titles=titles)
        yield Chart("mean_matrix", "Means at a glance", spec, reading)
        if solution.k <= _MOST_FOLDED_LINES:
            yield Folded(lines.title, [lines])
    yield Chart(
        "distributions",
        "Distributions by cluster",
        charts.distributions.spec(profile, names=names, titles=titles),
        "A box holds the middle half of a cluster, and its line 90%. The black mark is the median.",
    )
    means = pd.DataFrame(
        np.column_stack([profile.summary.means.T, profile.overall["mean"]]),
        profile.overall.index,
        [*profile.clusters.index, "all"],
    )
    columns = cluster_columns(solution) | {"all": Column(whole_of(solution).capitalize(), "mixed")}
    if titles:
        means["label"] = means.index.map(titles.get)
    table = Table("means", "Means", means, "In each variable's own units.", columns=columns)
    yield Folded("Table of means", [table])


def _category_shares(profile: Profile, solution: Solution) -> Table:
    categories, clusters = profile.categories, profile.clusters.index
    count = len(categories) // len(clusters)
    shares = categories["share"].to_numpy().reshape(-1, count).T
    frame = pd.DataFrame(
        np.column_stack([shares, categories["overall_share"].iloc[:count]]),
        categories.index[:count].droplevel("cluster"),
        [*clusters, "all"],
    )
    columns = cluster_columns(solution, "share")
    columns["all"] = Column(whole_of(solution).capitalize(), "percent")
    reading = "The share of each cluster that falls in each category."
    return Table("category_shares", "Categories by cluster", frame, reading, columns=columns)


def _descriptives(profile: Profile, size: str, whole: str, has_room: bool) -> Iterator[Table]:
    v_test = f"The v-test is how far a cluster is from {whole}; beyond ±2 marks a trait."
    if has_room and len(profile.overall):
        headings = interval_columns("mean", "Mean", "mixed")
        headings["sd"] = Column("SD", "mixed", peers="sd")
        for key, heading in {"min": "Least", "median": "Median", "max": "Greatest"}.items():
            headings[key] = Column(heading, "mixed")
        yield Table(
            "descriptives",
            "Measures by cluster",
            profile.measures,
            f"SD is the typical distance from the mean. {v_test}",
            columns={"n": Column(size), **headings, "v_test": Column("v-test")},
            style="mixed",
        )
    if len(profile.categories):
        yield Table(
            "categories",
            "Category counts",
            profile.categories,
            f"Shares are among {whole} that have the variable. {v_test}",
            columns={
                "n": size,
                "share": Column("Share of the cluster", "percent"),
                "share_of_category": Column("Share of the category", "percent"),
                "v_test": "v-test",
            },
        )
    if not has_room:
        return
    yield Table(
        "contrasts",
        "What sets each cluster apart",
        profile.contrasts,
        "Strength, from -1 to 1, is the correlation of a variable with being in the cluster.",
        columns={
            "variable": "Variable",
            **({"category": "Category"} if len(profile.categories) else {}),
            "value": Column("Mean or share", "mixed"),
            "overall": Column(f"In {whole}", "mixed"),
            "strength": Column("Strength", "shaded"),
        },
    )


def _anova(tests: Differences) -> Table:
    return Table(
        "anova",
        "ANOVA",
        tests.anova,
        f"η² is the share of a variable's variation that lies between the clusters. {_INVALID_P}",
        columns={
            "eta_squared": Column("η²", "share"),
            "between_ss": "Between SS",
            "df_between": "df",
            "within_ss": "Within SS",
            "df_within": "df",
            "f": "F",
            "p": P,
            "p_textbook": Column("Textbook p", "p"),
        },
    )


def _t_tests(tests: Differences) -> Table:
    return Table(
        "t_tests",
        "t tests",
        tests.t_tests,
        "t is the difference of two clusters' means in standard errors. Welch's version allows "
        "unequal spreads. As above, p is given only where it is valid.",
        columns={
            "variable": "Variable",
            "first": Column("Cluster", "cluster"),
            "second": Column("Against", "cluster"),
            "difference": Column("Difference", "mixed"),
            "t": "t",
            "p": P,
            "welch_t": "Welch's t",
            "welch_p": Column("Welch's p", "p"),
            "p_textbook": Column("Textbook p", "p"),
        },
    )
