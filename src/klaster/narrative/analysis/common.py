"""What the sections share: the solutions on show, and the names of things."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from klaster.analysis.findings import Findings, Solution
from klaster.charts.text import MOST_LABELS, has_names, row_names
from klaster.evidence.significance import Significance
from klaster.evidence.verdict.assessment import LEVEL
from klaster.formatting import p_phrase, series
from klaster.narrative.blocks import in_words
from klaster.report.document import Block, ByK, Column, Folded, Style, Table, Text

# These keep the page small and quick, however wide a range of k was asked for.
_MOST_SOLUTIONS = 20
_MOST_CLUSTERS_IN_ALL = 220
_LONGEST_OTHER_TABLE = 100
_LETTERS_A_NAME = 27  # on average; a list of longer names buries its sentence
# Hennig's guide to the mean Jaccard overlap.
_STABILITIES = ((0.85, "very stable"), (0.75, "stable"), (0.6, "doubtful"), (0.0, "unstable"))


def shown_solutions(findings: Findings) -> list[Solution]:
    """Return the solutions that the page holds: the chosen one, and the nearest others."""
    nearest = sorted(findings.solutions, key=lambda k: abs(k - findings.k))[:_MOST_SOLUTIONS]
    while len(nearest) > 1 and sum(nearest) > _MOST_CLUSTERS_IN_ALL:
        nearest.pop()
    return [_with_names(findings.solutions[k], findings.solution) for k in sorted(nearest)]


def _with_names(solution: Solution, chosen: Solution) -> Solution:
    """Give a cluster the name that the very same rows have in the `chosen` solution."""
    if solution is chosen or not chosen.names:
        return solution
    names = dict(solution.names)
    for number, name in chosen.names.items():
        is_member = chosen.sample_labels == number
        heir = int(solution.sample_labels[is_member.argmax()])
        is_same = heir > 0 and np.array_equal(solution.sample_labels == heir, is_member)
        if is_same and np.isclose(solution.sizes[heir], chosen.sizes[number], rtol=1e-9):
            names[heir] = name
    return replace(solution, names=names)


def clustered_variables(findings: Findings) -> pd.DataFrame | None:
    """Return the sample's own variables, if scores such as pc_1 or mca_1 stood for some of them."""
    sample, reduction = findings.sample, findings.intake.reduction
    names = list(reduction.loadings.index) if reduction else findings.columns
    if not names or (set(sample.axes.tolist()) <= set(names)):
        return None
    return sample.table[[name for name in names if name in sample.table]]


def has_latent_classes(findings: Findings) -> bool:
    """Say whether the clusters are latent classes, which rest on the answers and no distances."""
    return bool(findings.solution.fit and findings.solution.fit.classes)


def member_names(findings: Findings, solution: Solution) -> dict[int, list[str]]:
    """Return each cluster's rows in order of name; nothing if they have none, or are too many."""
    rows, labels = findings.sample.rows, solution.sample_labels
    if not has_names(rows) or findings.intake.rows_used > MOST_LABELS:
        return {}
    return {n: sorted(row_names(rows, rows[labels == n])) for n in solution.sizes.index}


def by_k(findings: Findings, blocks: Callable[[Findings, Solution], Iterable[Block]]) -> ByK:
    """Make the same blocks for each solution on show."""
    return ByK({each.k: list(blocks(findings, each)) for each in shown_solutions(findings)})


def detail(
    findings: Findings,
    solution: Solution,
    title: str,
    tables: Sequence[Table],
    is_whole: bool = True,
) -> Folded:
    """Fold tables away. Long ones are kept for the chosen solution only.

    If the list `is_whole`, it lacks no table that was too long even to be made.
    """
    kept: list[Block] = [t for t in tables if is_kept(findings, solution, len(t.frame))]
    if len(kept) < len(tables) or not is_whole:
        advice = "The command under “Data and method” gives them for this one."
        kept.append(Text(f"Long tables are kept for the chosen solution only. {advice}", "note"))
    return Folded(title, kept)


def is_kept(findings: Findings, solution: Solution, n_rows: int) -> bool:
    """Say whether `detail` keeps a table of so many rows."""
    return solution.k == findings.k or n_rows <= _LONGEST_OTHER_TABLE


def cluster_columns(solution: Solution, style: Style = "mixed") -> dict[Hashable, str | Column]:
    """Head one column for each cluster, by its colour and name."""
    numbers = solution.sizes.index.tolist()
    return {n: Column(solution.names.get(n, ""), style, cluster=n) for n in numbers}


def ks_tried(findings: Findings) -> str:
    """Write "2 to 10", or "2, 4 and 8" if some numbers between were not tried."""
    ks = findings.assessment.criteria.index.tolist()
    return f"{ks[0]} to {ks[-1]}" if ks[-1] - ks[0] == len(ks) - 1 else series(ks, 12)


def whole_of(solution: Solution) -> str:
    """Name the rows that a cluster is set against."""
    return "all rows in clusters" if solution.rows_in_none else "all rows"


def size_heading(findings: Findings) -> str:
    """Say what a size counts."""
    if findings.intake.has_weights:
        return "Weight"
    return "Cases" if findings.intake.n_cases else "Rows"


def worded(findings: Findings, names: Iterable[object]) -> list[str]:
    """Name variables in a sentence, by their labels if the file gives any."""
    return in_words(names, findings.intake.variable_labels)


def distinct_labels(labels: Mapping[Hashable, str]) -> dict[Hashable, str]:
    """Let each variable's label stand alone, but add its name to one that others share."""
    uses = Counter(labels.values())
    return {name: f"{text} ({name})" if uses[text] > 1 else text for name, text in labels.items()}


def if_short(names: Sequence[str], most: int) -> str:
    """List some names, or return nothing if they would bury the sentence that holds them."""
    listed = series(names, most)
    return listed if len(listed) <= _LETTERS_A_NAME * most else ""


def stability_word(overlap: float) -> str:
    """Say in a word how well a cluster comes back in resamples."""
    return next(word for least, word in _STABILITIES if round(overlap, 2) >= least)


def overall_p(test: Significance) -> str:
    """Write the test's p-value. If no draw came near the data, it is only a bound."""
    bound = 1 / test.draws  # one above the level would seem to deny a significant result
    return f"p < {bound:.2g}" if test.p_value < bound <= LEVEL else p_phrase(test.p_value)
