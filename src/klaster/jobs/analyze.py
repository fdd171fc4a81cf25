"""`analyze` and its `Analysis`: the findings, the analyst's last word on them, and their files."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from pathlib import Path

import numpy as np
import pandas as pd

from klaster.analysis.findings import Findings
from klaster.analysis.outputs import Outputs, OutputsInMemory
from klaster.analysis.settings import Settings
from klaster.analysis.study import Study
from klaster.analysis.summaries import list_rows
from klaster.analysis.tree_questions import branch_holding, named_schedule
from klaster.analysis.typing_tool import require_questions, short_form
from klaster.arrays import Data, Ints
from klaster.errors import KlasterError, listing, option
from klaster.evidence.quality.indices import Quality
from klaster.explain.outliers.scores import Outliers
from klaster.explain.profiles.profile import Profile
from klaster.jobs.options import TYPING_ITEMS, AnalysisOutput
from klaster.jobs.outcome import (
    Outcome,
    Writer,
    require_room_for_rows,
    table_name,
    with_report,
)
from klaster.jobs.typing_tool import TypingTool
from klaster.methods.partition import Partition
from klaster.methods.registry import MOST_CLUSTERS
from klaster.methods.running import cluster_rows, load_for_methods
from klaster.model.building import with_choice_of_rows
from klaster.model.clusters import ClusterKey, find_cluster, merged, renamed
from klaster.model.model import Model
from klaster.narrative.analysis.document import analysis_document
from klaster.options.declaring import takes_keywords
from klaster.options.repeating import command_line
from klaster.report.document import Document
from klaster.report.page.html import to_notebook_html
from klaster.report.saving import write_document, write_figures
from klaster.report.terminal import print_summary
from klaster.rows.in_memory import RowsInMemory
from klaster.rows.loading import is_dask_frame
from klaster.tables.reading.limits import TooLargeError
from klaster.tables.reading.source import Source
from klaster.tables.writing.atomic import Location, atomic_output
from klaster.tables.writing.write import write_table
from klaster.trees.tree import Tree

_ALWAYS_RECORDED = ("k", "method", "scale", "missing", "draws", "seed")


@dataclass(frozen=True, eq=False, repr=False)
class Analysis(Findings):
    """The result of `analyze`. It never changes: `merge`, `rename` and `at` return new ones.

    It has all the fields of `Findings`, such as `k`, `verdict`, `tree` and `solutions`. In a
    notebook it shows as its report.

    Examples
    --------
    >>> import klaster as kl
    >>> analysis = kl.analyze("examples/penguins.csv", k=3, draws=19)
    >>> analysis.merge([2, 3]).rename({1: "most"}).names
    {1: 'most'}
    """

    _study: Study
    _outputs: Outputs
    _partition: Partition
    _places: Ints  # for each cluster before merging, the one from 0 that it is now part of

    @classmethod
    def of(cls, study: Study, outputs: Outputs) -> "Analysis":
        """Take the study's chosen solution, with the merges, names and branch of its settings."""
        settings = study.findings.settings
        analysis = cls._unedited(study, outputs, study.findings.k).rename(study.names)
        if settings.merge:
            analysis = analysis._merged(settings.merges)
        analysis = analysis.rename(settings.names or {})
        if not settings.given("branch", "branch_cluster"):
            return analysis
        branch = analysis.branch(settings.branch, cluster=settings.branch_cluster)
        return replace(analysis, shown_branch=branch)

    def __repr__(self) -> str:
        sizes = listing(round(size, 1) for size in self.sizes)
        return f"<Analysis: {self.method}, k = {self.k} ({sizes}), verdict {self.verdict}>"

    def _repr_html_(self) -> str:
        return to_notebook_html(self.document)

    @cached_property
    def labels(self) -> pd.Series:
        """Each row's cluster from 1, on the table's index; <NA> for a row in none."""
        return self._outputs.labels(self._partition)

    @cached_property
    def memberships(self) -> pd.DataFrame:
        """Each row's cluster (down) in each solution (across, by k)."""
        return self._outputs.memberships(self._partitions)

    @cached_property
    def assignments(self) -> pd.DataFrame:
        """The columns that the output table adds: `cluster`, `distance` to its centre, and more.

        `cluster_name` if clusters are named, `cluster_k2`... for a range of k, and
        `probability_1`... for a mixture or latent classes.
        """
        return self._outputs.assignments(self._partition, self.model, self._others)

    @cached_property
    def model(self) -> Model:
        """What assigns new rows to these clusters. It is built when first asked for."""
        model = self._outputs.model(self._partition, self.method, self.solution)
        return with_choice_of_rows(model, self.intake)

    @cached_property
    def document(self) -> Document:
        """The report, before it becomes a page, a workbook or a summary."""
        rows = self._study.rows
        if not isinstance(rows, RowsInMemory):  # on Dask, rows never come to the client
            return analysis_document(self)
        return analysis_document(self, lambda: list_rows(rows, self._partitions))

    @property
    def source(self) -> Source:
        """The table as it was read, with its file's form."""
        return self._outputs.source

    @property
    def sizes(self) -> pd.Series:
        """By cluster: its number of rows, or the sum of their case weights."""
        return self.solution.sizes

    @property
    def names(self) -> dict[int, str]:
        """The names of the clusters that have one."""
        return dict(self.solution.names)

    @property
    def centres(self) -> pd.DataFrame:
        """The clusters' centres in the original units, as the option `centres` takes them."""
        return self.model.centres

    @property
    def quality(self) -> Quality:
        """The indices of the chosen solution, and each cluster's exemplar and spread."""
        return self.solution.quality

    @property
    def profile(self) -> Profile | None:
        """What each cluster is like, in the original units. None for a matrix of distances."""
        return self.solution.profile

    @property
    def outliers(self) -> Outliers | None:
        """The most unusual rows."""
        return self.solution.outliers

    @property
    def anova(self) -> pd.DataFrame:
        """By measure: `f`, `eta_squared`, `p` (empty if it was clustered on) and `p_textbook`."""
        if self.solution.differences is None:
            columns = ["f", "eta_squared", "p", "p_textbook"]
            return pd.DataFrame(columns=columns, dtype=float).rename_axis("variable")
        return self.solution.differences.anova

    @property
    def schedule(self) -> pd.DataFrame:
        """The merges of the tree, or of the branch that was asked for, with the rows' names."""
        return named_schedule(self.shown_branch or self._whole_tree)

    def at(self, k: int) -> "Analysis":
        """Return the analysis with its solution for `k` chosen, without merges or names."""
        if k not in self._study.findings.solutions:
            raise KlasterError(
                f"k = {k} was not tried. Choose from: {listing(self._study.findings.solutions)}."
            )
        unedited = self._unedited(self._study, self._outputs, int(k))
        return replace(unedited, settings=self._settings_at(k))

    def merge(self, clusters: Iterable[str | int]) -> "Analysis":
        """Return the analysis with `clusters`, given by number or name, as one.

        All clusters are then numbered afresh, largest first. Names stay with their clusters.
        """
        if isinstance(clusters, str) or not isinstance(clusters, Iterable):
            raise KlasterError("Give the clusters to merge as a list, such as [2, 4].")
        settings = self._without_branch()  # it may be merged away
        return replace(self, settings=settings, shown_branch=None)._merged([clusters])

    def rename(self, names: Mapping[ClusterKey, str]) -> "Analysis":
        """Return the analysis with `names` for some clusters, each given by number or name."""
        return self._named(renamed(names, self.k, self.names))

    def unname(self, cluster: str | int) -> "Analysis":
        """Return the analysis without the name of one cluster, given by number or name."""
        unnamed = find_cluster(cluster, self.k, self.names)
        return self._named({each: name for each, name in self.names.items() if each != unnamed})

    def branch(self, row: object = None, *, cluster: str | int | None = None) -> Tree:
        """Return the branch that holds the cluster of a named `row`, or a `cluster`, as a tree."""
        if (row is None) == (cluster is None):
            raise KlasterError("Name the branch by either a row or a cluster.")
        if row is None:
            place = find_cluster(cluster, self.k, self.names) - 1
        else:
            place = self._outputs.cluster_of(row, self._partition)
        return branch_holding(self._whole_tree, self._partition.leaf_clusters == place)

    def typing_tool(self, n_items: int = TYPING_ITEMS) -> TypingTool:
        """Find the `n_items` clustered columns that best place a new row, and validate them.

        If there are fewer, it takes them all.
        """
        form = short_form(self, self.model, n_items)
        return TypingTool(**vars(form), _read=self.source.path)

    def summary(self) -> None:
        """Print the summary that the command prints."""
        print_summary(self.document)

    def save(self, path: Location) -> None:
        """Write the report (.html, .docx), slides (.pptx), tables (.xlsx, .json) or tree (.nwk)."""
        if Path(path).suffix.lower() == ".nwk":
            self._write_newick(path)
        else:
            write_document(self.document, path, self._headlines(), self.source.path)

    def save_rows(self, path: Location) -> None:
        """Write every input row with its `assignments`, as .csv, .xlsx, .sav or .parquet."""
        self._outputs.save_rows(self._partition, self.model, self._others, path)

    def save_figures(self, folder: Location, format: str = "png") -> None:
        """Write each of the report's charts into `folder`, as png, svg or pdf."""
        write_figures(self.document, folder, format)

    @classmethod
    def _unedited(cls, study: Study, outputs: Outputs, k: int) -> "Analysis":
        found = study.findings
        at_k = replace(
            found, k=k, solutions=dict(found.solutions), assessment=found.assessment.at(k)
        )
        partition, places = study.partitions[k], np.arange(k)
        return cls(
            **vars(at_k), _study=study, _outputs=outputs, _partition=partition, _places=places
        )

    @property
    def _whole_tree(self) -> Tree:
        if self.tree is None:
            raise _no_tree(self.method)
        return self.tree

    @property
    def _partitions(self) -> dict[int, Partition]:
        return {
            k: self._partition if k == self.k else self._study.partitions[k] for k in self.solutions
        }

    @property
    def _others(self) -> dict[int, Partition]:
        return self._partitions if self.settings.k_range else {}

    def _merged(self, groups: Iterable[Iterable[str | int]]) -> "Analysis":
        new = merged(groups, self.k, self.names)[self._places]
        counted, solution, assessment = self._study.merged(len(new), new)
        places = counted.places[new]
        members = [(np.flatnonzero(places == place) + 1).tolist() for place in range(solution.k)]
        numbers = dict(zip((self._places + 1).tolist(), (places + 1).tolist(), strict=True))
        names: dict[int, list[str]] = {}
        for number, name in self.names.items():
            names.setdefault(numbers[number], []).append(name)
        merges: list[list[int]] = sorted(each for each in members if each[1:])
        changed = replace(
            self,
            settings=replace(self.settings, merge=merges, names=None),
            k=solution.k,
            solutions=dict(
                sorted((self._study.findings.solutions | {solution.k: solution}).items())
            ),
            assessment=assessment,
            _partition=counted.partition,
            _places=places,
        )
        return changed._named({number: " + ".join(names[number]) for number in sorted(names)})

    def _named(self, names: dict[int, str]) -> "Analysis":
        return replace(
            self,
            settings=replace(self.settings, names=names or None),
            solutions=self.solutions | {self.k: replace(self.solution, names=names)},
        )

    def _headlines(self) -> dict[str, object]:
        test = self.assessment.significance
        return {
            "k": self.k,
            "verdict": self.verdict,
            "p_value": test and test.p_value,
            "columns_with_gaps": [] if self.verdict == "separated" else self.columns_with_gaps,
            "idle_columns": self.idle_columns,
            "method": self.method,
            "reason": self.search and self.search.reason.value,
            "metric": self.intake.metric,
            "rows_read": self.intake.rows_read,
            "rows_used": self.intake.rows_used,
            "cases_used": self.intake.n_cases or self.intake.rows_used,
            "columns": self.columns,
            "sizes": self.sizes.tolist(),
            "names": self.names,
            "explained": np.nan_to_num(self.quality.explained).item(),
            "file": self.intake.file or None,
            "settings": {name: getattr(self.settings, name) for name in _ALWAYS_RECORDED}
            | self.settings.recorded(),
            "command": self.command(),
        }

    def _write_newick(self, path: Location) -> None:
        tree = self.shown_branch or self._whole_tree
        with atomic_output(path, [self.source.path]) as draft:
            draft.write_bytes(tree.to_newick().encode(errors="replace") + b"\n")


@takes_keywords(Settings)
def analyze(data: Data | Location, settings: Settings) -> Analysis:
    """Find the groups in a table, say whether they are real, and describe them.

    Parameters
    ----------
    data
        A pandas or Polars DataFrame, a 2-D array, or the path of a file. For a table larger than
        memory: a Dask DataFrame, or a file, folder or glob with a `scheduler`.
    **options

    Returns
    -------
    Analysis
        The clusters, the verdict and the report.

    Raises
    ------
    KlasterError
        For a mistake in the data or the options. The message names its place and the way out.

    Examples
    --------
    >>> import klaster as kl
    >>> analysis = kl.analyze("examples/penguins.csv")
    >>> analysis.verdict, analysis.k
    ('separated', 3)
    """
    return _analyze(data, settings, AnalysisOutput())


def run(file: Path, settings: Settings, output: AnalysisOutput) -> Outcome:
    """Do the job of ``klaster analyze``."""
    if {"schedule", "newick"} & set(output.save) and not settings.entry.makes_tree:
        raise _no_tree(settings.entry.name)
    if "centres" in output.save and settings.is_matrix:
        raise KlasterError(f"{option('save', 'centres')} needs variables, and a matrix has none.")
    return outcome_of(_analyze(file, settings, output), output)


def outcome_of(analysis: Analysis, output: AnalysisOutput) -> Outcome:
    """Return the files of an analysis, which may have been merged or renamed since its run."""
    source = analysis.source
    files: dict[str, Writer] = {
        table_name("clusters", source, output): analysis.save_rows,
        "model.json": analysis.model.save,
    }
    for name in sorted({"centres", "schedule"} & set(output.save)):
        table = getattr(analysis, name)
        files[table_name(name, source, output)] = partial(write_table, table, form=source.form)
    if "newick" in output.save:
        if analysis.tree is None:
            raise _no_tree(analysis.method)
        files["tree.nwk"] = analysis.save
    if "typing" in output.save:
        require_questions(analysis, output.n_items)
        tool = cache(partial(analysis.typing_tool, output.n_items))  # made only if it is written
        files["typing.xlsx"] = files["typing.json"] = lambda path: tool().save(path)
    return with_report(analysis, analysis.document, analysis._headlines(), output, files)


def _analyze(data: Data | Location, settings: Settings, output: AnalysisOutput) -> Analysis:
    """Load and prepare the rows, cluster them, study the clusters, and apply the user's edits."""
    _check_edits(settings)
    if settings.scheduler is not None or is_dask_frame(data):
        from klaster.on_dask.analyze import analyze_on_dask

        return Analysis.of(*analyze_on_dask(data, settings))
    try:
        (rows,) = load_for_methods(data, settings, [settings])
    except TooLargeError as error:
        command = command_line("analyze", str(data), replace(settings, scheduler="local"))
        raise KlasterError(f"{error.template} For Parquet and CSV, that is:\n{command}") from error
    # What the files and the report will need is looked up now, to be refused before the work.
    require_room_for_rows(rows.source, output)
    if settings.branch is not None:
        rows.position_of(settings.branch)
    for name in settings.scatter or ():
        rows.intake.measure(name)
    clustering = cluster_rows(rows, settings)
    rows = clustering.rows or rows
    return Analysis.of(Study(rows, rows.intake, clustering, settings), OutputsInMemory(rows))


def _check_edits(settings: Settings) -> None:
    """Try the merges and names on the most clusters that there can be."""
    if not settings.classify_only:  # its clusters have names already
        k = settings.fixed_k or max(settings.k_range or [MOST_CLUSTERS])
        k = merged(settings.merges, k, {}).max() + 1
        names = renamed(settings.names or {}, k, {})
        if settings.branch_cluster is not None:
            find_cluster(settings.branch_cluster, k, names)


def _no_tree(method: str) -> KlasterError:
    return KlasterError(
        f"The method {method} makes no tree, so it has no branches, schedule or Newick. "
        "Use a linkage such as ward."
    )
