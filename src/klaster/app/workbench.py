"""All that the app holds: the open tables, what was entered for them, and the runs.

A browser refers to tables, runs and files only by the numbers given out here, never by a path.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count
from pathlib import Path
from tempfile import mkdtemp

from klaster.app.forms import Form
from klaster.app.runs import Offer, Run
from klaster.app.variables import Choices, VariableList
from klaster.app.worker import Task, Worker, unless_cancelled
from klaster.errors import KlasterError
from klaster.jobs.analyze import Analysis
from klaster.jobs.publishing import stem_of
from klaster.jobs.registry import JOBS, Job
from klaster.methods.running import ONLY_GAUSSIAN
from klaster.tables.reading.options import ReadOptions
from klaster.tables.reading.read import read_source
from klaster.tables.reading.source import Source
from klaster.wording.labels import job_label

MOST_UPLOADED_BYTES = 2 * 10**9
TOO_LARGE = (
    f"The file is over the limit of {MOST_UPLOADED_BYTES / 1e9:g} GB. Open a sample of it, or "
    "name it at the start: klaster app FILE."
)
# What a field holds in place of a column or a file. Unicode keeps the first letter for programs.
CLUSTERS_OF, MODEL_OF, UPLOAD = "\ufdd3clusters", "\ufdd3model", "\ufdd3upload"

# The table of clusters is tidy, but its cells are as they were typed.
_FOR_CELLS = ("missing_codes", "text", "numbers", "date_order", "decimal")
_NOT_IN_A_NAME = re.compile(r'[\x00-\x1f<>:"|?*]')  # on Windows
_LONGEST_NAME_BYTES = 200


@dataclass(eq=False)
class Table:
    """An open file, with all that the user has entered for it.

    Attributes
    ----------
    source
        What was read; None until then, and if the `reading` form has an error.
    sheets
        A workbook's sheets, which stay known when one of them cannot be read.
    """

    number: int
    path: Path
    reading: Form = field(default_factory=lambda: Form(ReadOptions))
    forms: dict[str, Form] = field(
        default_factory=lambda: {name: Form(job.options, name) for name, job in JOBS.items()}
    )
    choices: Choices = field(default_factory=Choices)
    source: Source | None = None
    sheets: list[str] = field(default_factory=list)
    _variables: VariableList | None = None

    def variables(self, form: Form | None = None, choices: Choices | None = None) -> VariableList:
        """Return the columns with their roles: by default in an analysis, as things now stand."""
        source, last, choices = self.source, self._variables, choices or self.choices
        assert source
        entries = (form or self.forms["analyze"]).entries
        others: dict[str, str | bool] = {
            name: entries[name][0] for name in ("method", "metric", "missing") if entries.get(name)
        }
        if others.get("method") == "mixture" and any(map(entries.get, ONLY_GAUSSIAN)):
            del others["method"]  # it cannot mean latent classes, so the roles are the usual ones
        others["row_names"] = bool(entries.get("row_names", True))
        if last is None or last.source is not source:
            last = VariableList(source, choices, others, glances={})
        elif (last.choices, last.others) != (choices, others):
            last = VariableList(source, choices, others, last.glances)
        self._variables = last
        return last


class Workbench:
    """The state of the app. Whatever takes long is handed to its `worker`.

    Attributes
    ----------
    folder
        The private folder of the uploads and the downloads.
    place
        The screen that was last shown, where a new tab starts.
    revision
        Rises with every change, so that each tab knows when to redraw.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.tables: dict[int, Table] = {}
        self.runs: dict[int, Run] = {}
        self.failed_runs: dict[int, Run] = {}
        self.uploads: dict[str, Path] = {}
        self.downloads: dict[int, Path] = {}
        self.place = "/open"
        self.revision = 0
        self.worker = Worker(self.changed)
        self._revisions, self._table_numbers = count(1), count(1)
        self._download_numbers, self._last_run = count(1), 0

    def changed(self) -> None:
        """Note that the screens are out of date."""
        self.revision = next(self._revisions)

    def new_path(self, name: str) -> Path:
        """Return a place for a file in a folder of its own, under as much of `name` as is safe."""
        name = _NOT_IN_A_NAME.sub("_", re.split(r"[/\\]", name)[-1])
        name = name.encode(errors="replace")[-_LONGEST_NAME_BYTES:].decode(errors="ignore")
        return Path(mkdtemp(dir=self.folder)) / (name.strip(". ") or "table")

    def without_folders(self, message: str) -> str:
        """Cut the paths of uploaded files in a message down to the names that the user knows."""
        return re.sub(re.escape(str(self.folder)) + r"[/\\]\w+[/\\]", "", message)

    def open(self, path: Path) -> Table:
        """Add a table, and start to read it."""
        table = Table(next(self._table_numbers), path)
        self.tables[table.number] = table
        self.read(table)
        return table

    def close(self, table: Table) -> None:
        """Forget a table and its runs, and delete the copy of it."""
        del self.tables[table.number]
        self.runs = {n: run for n, run in self.runs.items() if run.table != table.number}
        if table.path.is_relative_to(self.folder):
            table.path.unlink(missing_ok=True)

    def read(self, table: Table) -> None:
        """Read a table again, as its reading form now says."""

        def work() -> None:
            source = read_source(table.path, ReadOptions.from_typed(table.reading.typed()))
            unless_cancelled()
            for decision in source.decisions:
                if decision.option == "sheet":
                    table.sheets = table.sheets or [str(decision.value), *decision.names]
            table.source = source
            table.reading.fail(None)

        def failed(error: KlasterError | None) -> None:
            table.source = None
            table.reading.fail(error or KlasterError("The reading was cancelled."))

        self.worker.add(Task(f"Reading {table.path.name}", work, failed))

    def start(self, table: Table, job: Job) -> Run:
        """Start a job with what is now entered. If it fails, its form gets the error."""
        # If the last run failed, its number is used again.
        if self.failed_runs.pop(self._last_run, None) is None:
            self._last_run += 1
        form, number = table.forms[job.name], self._last_run
        run = Run(number, table.number, job, table.path.name, form.entries, table.choices)
        form.fail(None)
        entered = replace(form)  # what is typed from now on is for the next run

        def failed(error: KlasterError | None) -> None:
            form.at_fault = entered.at_fault
            form.fail(error)
            self.failed_runs[run.number] = run
            self.runs.pop(run.number, None)

        self.runs[run.number] = run
        self.worker.add(Task(job_label(job.name), partial(self._run, run, table, entered), failed))
        return run

    def edit(self, run: Run, change: Callable[[], list[Analysis]]) -> None:
        """Replace the steps of an analysis by those that `change` returns, with their report."""

        def work() -> None:
            steps = change()
            assert steps[-1].document  # made here, where it shows as work in progress
            unless_cancelled()
            run.keep(steps)

        self.worker.add(Task("Updating the report", work, run.fail))

    def prepare_download(self, run: Run, offer: Offer, counts: dict[str, int]) -> int:
        """Start to write a file, and return the number under which it will be in `downloads`."""
        number = next(self._download_numbers)

        def work() -> None:
            path = run.write(offer, counts, self.new_path(offer.name).parent)
            unless_cancelled()
            self.downloads[number], run.error = path, None

        self.worker.add(Task(f"Writing {offer.name}", work, run.fail))
        return number

    def stand_ins(self, table: Table, name: str, widget: str) -> dict[str, str]:
        """Return the earlier results and uploads that a field can take, each with its label."""
        runs = [run for run in reversed(list(self.runs.values())) if run.outcome]
        if widget != "file":
            return {
                f"{CLUSTERS_OF} {run.number}": f"The {run.analysis.k} clusters of run {run.number}"
                for run in runs
                if run.analysis and run.table == table.number
            }
        models = {
            f"{MODEL_OF} {run.number}": f"The model of run {run.number} ({run.file})"
            for run in runs
            if name == "model" and run.outcome and "model.json" in run.outcome.files
        }
        return models | {key: path.name for key, path in self.uploads.items()}

    def _run(self, run: Run, table: Table, form: Form) -> None:
        """Turn the table's reading, its roles and the job's form into options, and run the job."""
        job, source = run.job, table.source
        if source is None:
            raise KlasterError("The table has not been read. Go back to Data.")
        reading, in_place, own_columns = table.reading.typed(), {}, set()
        for each in form.fields():
            offered = self.stand_ins(table, each.name, each.widget)
            for value in each.values:
                kind, _, number = value.partition(" ")
                is_stand_in = each.widget == "file" or kind in (CLUSTERS_OF, MODEL_OF, UPLOAD)
                if is_stand_in and value not in offered:
                    form.at_fault = each.name
                    raise KlasterError("That is no longer here. Choose it again.")
                if kind == UPLOAD:
                    in_place[value] = str(self.uploads[value])
                elif kind == MODEL_OF:
                    path = self.new_path("model.json")
                    self.runs[int(number)].files({})[path.name](path)
                    in_place[value] = str(path)
                elif kind == CLUSTERS_OF and value not in in_place:
                    if run.commands_before:
                        form.at_fault = each.name
                        raise KlasterError("Use the clusters of only one run at a time.")
                    reading = {name: reading[name] for name in _FOR_CELLS if name in reading}
                    earlier = self.runs[int(number)]
                    source, in_place[value] = self._with_clusters(earlier, reading)
                    run.commands_before = [earlier.command(with_downloads=False)]
                    run.file = f"{stem_of(table.path)}-klaster/{Path(source.path or '').name}"
                elif each.widget == "column":
                    own_columns.add(value)

        roles = table.variables(form, run.choices).typed(without=own_columns)
        options = job.options.from_typed(reading | roles | form.typed(in_place))
        # A model reads a file by its own rules.
        outcome = job.run(
            source.path if job.arguments and source.path else source, options, job.output()
        )
        unless_cancelled()
        if isinstance(outcome.result, Analysis):
            run.steps = [outcome.result]
        run.options, run.outcome = options, outcome

    def _with_clusters(self, run: Run, reading: dict[str, object]) -> tuple[Source, str]:
        """Return the table that an analysis writes, as a command would read it, and its column."""
        analysis = run.steps[-1]
        path = self.new_path(f"{run.job.rows_file}.{analysis.source.form.format}")
        analysis.save_rows(path)
        source = read_source(path, ReadOptions.from_typed(reading))
        added = analysis.assignments.columns
        # The added columns come last, under other names if the table had theirs already.
        written = dict(zip(added, source.table.columns[-len(added) :], strict=True))
        column = written["cluster_name" if len(analysis.names) == analysis.k else "cluster"]
        if source.table[column].nunique() != analysis.k:
            raise KlasterError(
                "A cluster's number or name reads as a missing value, or as another's name. Give "
                "every cluster a clear name of its own, and run this again."
            )
        return source, column
