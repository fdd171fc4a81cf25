"""`compare`: cluster one table by several methods."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd

from klaster.analysis.findings import Compared
from klaster.analysis.outputs import OutputsInMemory
from klaster.analysis.settings import Settings
from klaster.analysis.study import Study
from klaster.arrays import Data, Labels
from klaster.errors import choose
from klaster.evidence.agreement import Agreement, agreement
from klaster.jobs.analyze import Analysis
from klaster.jobs.options import CompareOptions, RowsOutput
from klaster.jobs.outcome import Outcome, table_name, with_report
from klaster.methods.registry import USUALLY_COMPARED
from klaster.methods.running import check_method, cluster_rows, load_for_methods
from klaster.narrative.comparison import comparison_document
from klaster.options.declaring import takes_keywords
from klaster.options.kinds import as_list
from klaster.options.repeating import command_line
from klaster.report.document import Document
from klaster.report.page.html import to_notebook_html
from klaster.report.saving import write_document
from klaster.rows.in_memory import RowsInMemory
from klaster.tables.inputs import known_groups
from klaster.tables.names import distinct_names, free_names
from klaster.tables.preparation.variables import named_table, read_numbers
from klaster.tables.reading.source import Source
from klaster.tables.writing.atomic import Location
from klaster.tables.writing.write import write_rows


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Compared):
    """The result of `compare`, with all the fields of `Compared`. A notebook shows its report.

    Examples
    --------
    >>> import klaster as kl
    >>> comparison = kl.compare("examples/penguins.csv", ["ward", "kmeans"], k=3, draws=19)
    >>> list(comparison.labels)
    ['ward', 'kmeans']
    """

    analyses: dict[str, Analysis]

    def __repr__(self) -> str:
        return f"<Comparison: {', '.join(self.analyses)}, k = {self.k}>"

    def _repr_html_(self) -> str:
        return to_notebook_html(self.document)

    @cached_property
    def labels(self) -> pd.DataFrame:
        """Each row's cluster (down) by each method (across), from 1."""
        labels = {method: each.labels.array for method, each in self.analyses.items()}
        return pd.DataFrame(labels, self.first.labels.index)

    @cached_property
    def document(self) -> Document:
        """The report, before it becomes a page, a workbook or a summary."""
        return comparison_document(self)

    def save(self, path: Location) -> None:
        """Write the report (.html or .docx), or its tables (.xlsx or .json)."""
        write_document(self.document, path, self._headlines(), self.source.path)

    def save_rows(self, path: Location) -> None:
        """Write every input row with its cluster by each method."""
        write_rows(self.source, self.labels.add_prefix("cluster_"), path)

    @property
    def first(self) -> Analysis:
        """The first method's analysis."""
        return next(iter(self.analyses.values()))

    @property
    def source(self) -> Source:
        """The table as it was read, with its file's form."""
        return self.first.source

    def _headlines(self) -> dict[str, object]:
        return {"k": self.k, "methods": list(self.analyses), "command": self.command}


@takes_keywords(CompareOptions)
def compare(data: Data | Location, options: CompareOptions) -> Comparison:
    """Cluster a table by several methods, and see how far they agree.

    Parameters
    ----------
    data
        A DataFrame, a 2-D array or a path, as in `analyze`.
    **options

    Returns
    -------
    Comparison
        The methods' analyses, and their agreement with each other, `against` and chance.

    Examples
    --------
    >>> import klaster as kl
    >>> comparison = kl.compare("examples/penguins.csv", ["ward"], k=3, against="species")
    >>> print(comparison.adjusted_rand.loc["ward", "species"].round(2))
    0.92
    """
    return _compare(data, options)


def run(file: Path, options: CompareOptions, output: RowsOutput) -> Outcome:
    """Do the job of ``klaster compare``."""
    comparison = _compare(file, options)
    files = {table_name("clusters", comparison.source, output): comparison.save_rows}
    return with_report(comparison, comparison.document, comparison._headlines(), output, files)


def _compare(data: Data | Location, options: CompareOptions) -> Comparison:
    against, outcome = options.against, options.outcome
    outside = options.given("against", "outcome")
    usual = USUALLY_COMPARED if options.metric in (None, "euclidean") else USUALLY_COMPARED[1:]
    options = replace(options, methods=as_list(options.methods) or usual)
    each_method = [options.part(Settings, method=each) for each in as_list(options.methods)]
    each_rows = load_for_methods(data, options, each_method, list(outside.values()))
    # Latent classes may use more rows and columns. The methods are compared on those of the others.
    rows = min(each_rows, key=lambda each: (len(each.places), len(each.axes)))
    table = named_table(rows.source.numbered if rows.intake.file else rows.source.table)
    columns = {role: table[choose("column", name, table.columns)] for role, name in outside.items()}
    numbers = None if outcome is None else read_numbers(columns["outcome"])[rows.places]

    k, analyses = _analyses(each_rows, each_method)
    groupings = {name: each.labels.iloc[rows.places] for name, each in analyses.items()}
    other_name, first = None, next(iter(analyses))
    if against is not None:
        (other_name,) = free_names([columns["against"].name], analyses)
        groupings[other_name] = known_groups(columns["against"].iloc[rows.places])
    agree: Callable[..., Agreement] = partial(
        agreement, outcome=numbers, draws=options.draws, seed=options.seed, **rows.cases.keywords
    )
    other, points = groupings[other_name or first], pd.DataFrame(rows.points, copy=False)
    agreements = {name: agree(groupings[name], other, points) for name in analyses}
    return Comparison(
        k=k,
        is_k_chosen=not isinstance(options.k, int),
        analyses=analyses,
        methods=_side_by_side(analyses),
        adjusted_rand=_adjusted_rand(groupings, rows),
        against=other_name,
        outcome=None if outcome is None else str(columns["outcome"].name),
        agreements=agreements,
        explained=_explained(agreements, other_name),
        command=command_line("compare", rows.intake.file, options),
    )


def _analyses(
    each_rows: list[RowsInMemory], each_method: list[Settings]
) -> tuple[int, dict[str, Analysis]]:
    """Return the k that the user gave or the first method chose, and each method's run at it."""

    def at(k: int, settings: Settings) -> Settings:
        return replace(settings, k=k if settings.entry.takes_k else "auto")

    def analyze(rows: RowsInMemory, settings: Settings, earlier: Analysis | None) -> Analysis:
        clustering = cluster_rows(rows, settings)
        rows = clustering.rows or rows
        study = Study(rows, rows.intake, clustering, settings, every_k=False, earlier=earlier)
        return Analysis.of(study, OutputsInMemory(rows))

    (first_rows, leading), *others = zip(each_rows, each_method, strict=True)
    for rows, settings in others:  # refuse a later method before the first has run
        check_method(rows.space, at(2, settings))
    given_k = leading.fixed_k
    first = analyze(first_rows, at(given_k, leading) if given_k else leading, None)
    k = given_k or first.k
    found = [first, *(analyze(rows, at(k, settings), first) for rows, settings in others)]
    return k, dict(zip(distinct_names(each.method for each in found), found, strict=True))


def _side_by_side(analyses: dict[str, Analysis]) -> pd.DataFrame:
    rows = {
        method: {
            "verdict": each.verdict,
            "cophenetic": np.nan if each.cophenetic is None else each.cophenetic,
            "coefficient": each.tree.coefficient if each.tree else np.nan,
            "explained": each.quality.explained,
            "silhouette": each.quality.silhouette,
            "stability": each.solution.stability.min(),
            "largest": each.sizes.max(),
            "smallest": each.sizes.min(),
        }
        for method, each in analyses.items()
    }
    return pd.DataFrame.from_dict(rows, "index").rename_axis("method")


def _adjusted_rand(groupings: Mapping[str, Labels], rows: RowsInMemory) -> pd.DataFrame:
    names = pd.Index(groupings, name="grouping")
    table = pd.DataFrame(np.eye(len(names)), names, list(names))
    for first, second in combinations(names, 2):
        found = agreement(groupings[first], groupings[second], **rows.cases.keywords)
        table.loc[first, second] = table.loc[second, first] = found.adjusted_rand
    return table


def _explained(agreements: dict[str, Agreement], other_name: str | None) -> pd.DataFrame:
    def part(found: Agreement, side: str, name: str) -> pd.DataFrame:
        return found.explained[found.explained["grouping"] == side].assign(grouping=name)

    parts = [part(found, "labels", method) for method, found in agreements.items()]
    if other_name:
        parts.append(part(next(iter(agreements.values())), "against", other_name))
    return pd.concat(parts).sort_values("target", kind="stable", ignore_index=True)
