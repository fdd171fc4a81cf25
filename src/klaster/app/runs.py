"""A finished job: its edits, the files that it offers, and the command that writes the same."""

import shutil
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from klaster.app.forms import Entries
from klaster.app.variables import Choices
from klaster.errors import KlasterError
from klaster.jobs.analyze import Analysis, outcome_of
from klaster.jobs.options import AnalysisOutput, Output
from klaster.jobs.outcome import RESULTS, Outcome, Writer, with_report
from klaster.jobs.registry import Job
from klaster.options.declaring import Option, Options
from klaster.options.kinds import Count, Flag, Listed
from klaster.options.repeating import command_line, python_call
from klaster.report.document import Document

# The jobs that the library offers under the same name, with the same options.
_IN_THE_LIBRARY = ("analyze", "compare")


@dataclass(frozen=True)
class Offer:
    """A file that a run can write, and the output `option` with the `value` that asks for it."""

    name: str
    option: str | None = None
    value: str | bool = True

    @property
    def form(self) -> str:
        """Its format, such as "docx"."""
        return Path(self.name).suffix.removeprefix(".") or str(self.value)


@dataclass(eq=False)
class Run:
    """One run of a job on a table. Until it ends, it has no `outcome`.

    Attributes
    ----------
    file, commands_before
        How a command names its table, and the commands that make that table.
    entries, choices
        What its form and the list of variables held when it started.
    steps
        For an analysis: how it stood at first, and after each edit that has not been undone.
    taken
        The output options that ask for the files which were downloaded.
    error
        Why the last edit or download failed.
    """

    number: int
    table: int
    job: Job
    file: str
    entries: Entries
    choices: Choices
    options: Options | None = None
    outcome: Outcome | None = None
    commands_before: list[str] = field(default_factory=list)
    steps: list[Analysis] = field(default_factory=list)
    n_edits: int = 0
    taken: dict[str, object] = field(default_factory=dict)
    error: KlasterError | None = None

    @property
    def analysis(self) -> Analysis | None:
        """The clusters as they now stand, if the job finds any."""
        return self.steps[-1] if self.steps else None

    @property
    def document(self) -> Document:
        """The report as it now stands."""
        assert self.outcome
        return self.analysis.document if self.analysis else self.outcome.document

    @property
    def uses_files(self) -> bool:
        """Whether its options name a file, such as a model."""
        return any(isinstance(value, Path) for value in self._settings.given().values())

    @property
    def numbering(self) -> str:
        """A text that changes whenever a cluster's number comes to mean other rows."""
        return f"{self.number}:{self.steps[-1].unmerged_k}:{self.steps[-1].settings.merges}"

    def at(self, k: int) -> Analysis:
        """Return the solution for `k`, with the names and merges that it last had."""
        earlier = (step for step in reversed(self.steps) if step.unmerged_k == k)
        return next(earlier, None) or self.steps[0].at(k)

    def named(self, cluster: int, name: str) -> Analysis:
        """Return the analysis with a cluster's new name, or without its name if that is empty."""
        analysis = self.steps[-1]
        return analysis.rename({cluster: name}) if name.strip() else analysis.unname(cluster)

    def keep(self, steps: list[Analysis]) -> None:
        """Take the steps that an edit, or its undoing, has left."""
        self.steps, self.error = steps, None
        self.n_edits += 1

    def fail(self, error: KlasterError | None) -> None:
        """Note why an edit or a download failed. One that was cancelled has no error."""
        self.error = error

    def offers(self) -> list[Offer]:
        """List the files of a plain run, and those that each output option adds."""
        usual = self.files({})
        offers = [Offer(name) for name in usual if name != RESULTS]
        for name, declared in self.job.output.declared().items():
            values = [True] if isinstance(declared.kind, Flag) else declared.kind.choices
            for value in values:
                with suppress(KlasterError):  # such as the tree of a method that makes none
                    files = self.files(self._asking({}, Offer("", name, value)))
                    offers += [Offer(file, name, value) for file in files if file not in usual]
        return offers

    def files(self, asked: Mapping[str, object]) -> Mapping[str, Writer]:
        """Return the writers that the job would have given under other output options."""
        assert self.outcome
        output = self.job.output.of(asked)
        if self.analysis and isinstance(output, AnalysisOutput):
            return outcome_of(self.analysis, output).files
        if not isinstance(output, Output):
            return self.outcome.files
        # The writer of a table takes its format from the path.
        files, rows = dict(self.outcome.files), self.job.rows_file
        if "format" in asked:
            written = next(name for name in files if Path(name).stem == rows)
            files[f"{rows}.{asked['format']}"] = files.pop(written)
        return with_report(self.outcome.result, self.document, {}, output, files).files

    def counts_for(self, offer: Offer) -> dict[str, Option]:
        """Return the output options that size an offer, such as a typing tool's questions."""
        declared, asking = self.job.output.declared(), f"{offer.option}={offer.value}"
        return {
            n: each
            for n, each in declared.items()
            if each.needs == asking and isinstance(each.kind, Count)
        }

    def write(self, offer: Offer, counts: Mapping[str, int], folder: Path) -> Path:
        """Write one of the `offers` into a folder. Several files, as of figures, are zipped."""
        path = folder / offer.name
        self.files(self._asking(counts, offer))[offer.name](path)
        self.taken = self._asking({**self.taken, **counts}, offer)
        return Path(shutil.make_archive(str(path), "zip", path)) if path.is_dir() else path

    def command(self, *, with_downloads: bool = True) -> str:
        """Write the lines that repeat the run with its edits, and write what was downloaded."""
        output = self.job.output.of(self.taken if with_downloads else {})
        own = command_line(self.job.name, self.file, self._settings, output, self.job.arguments)
        return "\n".join([*self.commands_before, own])

    def python(self) -> str | None:
        """Write the same as a Python script, if the library has the job."""
        if self.job.name not in _IN_THE_LIBRARY:
            return None
        call = python_call(self.job.name, self.file, self._settings)
        names = self.files(self.taken)
        lines = ["import klaster as kl", "", f"result = {call}"]
        lines += [f"result.save({name!r})" for name in names if name.startswith("report.")]
        rows = (name for name in names if Path(name).stem == self.job.rows_file)
        lines += [f"result.save_rows({name!r})" for name in rows]
        if "model.json" in names:
            lines.append("result.model.save('model.json')")
        if self.analysis and "figures" in self.taken:
            lines.append(f"result.save_figures('figures', {self.taken['figures']!r})")
        return "\n".join(lines)

    @property
    def _settings(self) -> Options:
        assert self.options
        return self.analysis.settings if self.analysis else self.options

    def _asking(self, asked: Mapping[str, object], offer: Offer) -> dict[str, object]:
        """Add the option that asks for a file to those `asked` already."""
        if offer.option is None:
            is_rows = Path(offer.name).stem == self.job.rows_file  # in the input's own format
            return {
                name: each for name, each in asked.items() if not (is_rows and name == "format")
            }
        value: object = offer.value
        if isinstance(self.job.output.declared()[offer.option].kind, Listed):
            earlier = asked.get(offer.option)
            value = list(dict.fromkeys([*(earlier if isinstance(earlier, list) else []), value]))
        return {**asked, offer.option: value}
