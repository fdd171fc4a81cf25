"""Run a job and put its files in place: all of them, or none."""

import hashlib
import json
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from klaster import progress
from klaster.errors import KlasterError, option
from klaster.formatting import series
from klaster.jobs.options import Output
from klaster.jobs.outcome import FIGURES, PAGE, RESULTS, Outcome
from klaster.jobs.registry import Job
from klaster.options.choices import TABLE_FORMATS
from klaster.options.declaring import Options
from klaster.report.document import Command, Document, Section
from klaster.report.page.html import vega_bundle
from klaster.tables.writing.atomic import (
    atomic_output,
    check_output,
    discard,
    output_group,
    outputs_within,
)

_WRITING = "Writing the files"
# By file in a folder of outputs: the job that wrote it, and its fingerprint. A plain run, which
# writes only the page, the results, the rows and a model, needs and leaves no such record.
_RECORD = ".klaster.json"
Record = dict[str, tuple[str, str]]
_UNEDITED = "known by its time"  # in place of a fingerprint


def publish(job: Job, file: Path, options: Options, output: Options) -> Document:
    """Run `job` on `file`, and write its files. A bad place for them is refused before the work.

    Returns
    -------
    Document
        The job's document, ending with a line on what was written.
    """
    inputs = [file, *(value for value in options.given().values() if isinstance(value, Path))]
    if not isinstance(output, Output):  # the job writes one file, and no report
        with output_group(inputs):
            outcome = job.run(file, options, output)
            _write(outcome, Path())
        return _ending_with(outcome, f"Wrote {series(outcome.files)}.")

    ending = "" if job.name == "analyze" else f"-{job.name}"  # one job's report spares another's
    folder = output.out or Path(f"{stem_of(file)}-klaster{ending}")
    if folder.is_file():
        raise KlasterError(
            f"{option('out')} names a folder for the outputs, and '{folder}' is a file."
        )
    chosen = getattr(output, "format", None)
    tables = filter(None, [job.rows_file, *getattr(output, "save", ())])
    suffix = f".{chosen}" if chosen else file.suffix
    for name in (PAGE, RESULTS, *(table + suffix for table in tables)):
        check_output(folder / name, inputs)

    scheduler = getattr(options, "scheduler", None)
    with _one_cluster(scheduler, folder / f"{job.rows_file}.{chosen or 'parquet'}"):
        with ThreadPoolExecutor(1) as aside:
            aside.submit(vega_bundle)  # a second's work, the first time
            outcome = job.run(file, options, output)
        earlier = _earlier_files(job, folder)
        with output_group(inputs):
            _write(outcome, folder)
            written = outputs_within(folder)
    record = _remove_stale_files(job, folder, earlier, written, inputs)
    if record or output.given().keys() - {"out", "format"}:
        for name in written:
            with suppress(OSError):
                record[name] = job.name, _fingerprint(folder / name)
        record = dict(sorted(record.items()))
        with atomic_output(folder / _RECORD) as draft:
            draft.write_bytes(json.dumps(record, indent=1).encode())
    else:
        discard(folder / _RECORD)
    beside = series(list(outcome.files)[1:], most=len(outcome.files))
    return _ending_with(outcome, f"Wrote {folder / PAGE}, and beside it {beside}.")


def stem_of(file: Path) -> str:
    """Return the part of a file's name that its outputs are named after."""
    names = (Path(name.removesuffix(".gz")).stem for name in file.parts[::-1])
    usable = (name for name in names if not set(name) & set("*?") and name.strip("./\\-"))
    return next(usable, "input")  # a glob's outputs go by its folder


def _write(outcome: Outcome, folder: Path) -> None:
    # The page comes first and results.json last, so their times enclose those of the run's files.
    for done, name in enumerate(sorted(outcome.files, key=lambda name: name == RESULTS)):
        progress.report(_WRITING, done / len(outcome.files))
        outcome.files[name](folder / name)
    progress.report(_WRITING, 1)


def _ending_with(outcome: Outcome, written: str) -> Document:
    """Add a last line, which is not wrapped, so that a path in it can be copied."""
    last = Section("", [Command(written, brief=True)])
    return replace(outcome.document, sections=[*outcome.document.sections, last])


def _earlier_files(job: Job, folder: Path) -> Record:
    """Return the folder's record; after a plain run, just the rows that were written with it."""
    with suppress(OSError, ValueError, TypeError, AttributeError):
        if (folder / _RECORD).exists():
            recorded = json.loads((folder / _RECORD).read_bytes())
            return {name: (writer, mark) for name, (writer, mark) in recorded.items()}
        first, last = ((folder / name).stat().st_mtime for name in (PAGE, RESULTS))
        tables = (folder / f"{job.rows_file}.{suffix}" for suffix in TABLE_FORMATS)
        return {
            path.name: (job.name, _UNEDITED)
            for path in tables
            if path.exists() and first <= path.stat().st_mtime <= last
        }
    return {}


def _remove_stale_files(
    job: Job, folder: Path, earlier: Record, written: list[str], inputs: list[Path]
) -> Record:
    """Remove what earlier runs wrote and this one has outdated. Return their files that are left.

    Another job's rows and model are not stale: only its report is replaced. A file that was edited,
    or that this run has read, is the user's from then on.
    """
    record = {}
    for path in sorted([*folder.glob("*"), *folder.glob(f"{FIGURES}/*")]):
        name = path.relative_to(folder).as_posix()
        with suppress(KlasterError, OSError):
            if name in earlier and name not in written:
                check_output(path, inputs)
                writer, mark = earlier[name]
                if writer != job.name and not name.startswith(("report.", f"{FIGURES}/")):
                    record[name] = writer, mark
                elif mark is _UNEDITED or mark == _fingerprint(path):
                    discard(path)
                    path.parent.rmdir()  # a folder goes with its last figure
    return record


def _fingerprint(path: Path) -> str:
    """Hash a file's content. Dask's folder of rows may be huge, so it goes by its times."""
    if path.is_dir():
        parts = sorted((part.name, part.stat().st_mtime_ns) for part in path.iterdir())
        return hashlib.sha256(repr(parts).encode()).hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def _one_cluster(scheduler: str | None, rows: Path) -> Iterator[None]:
    """Keep one Dask cluster for both the work and its files."""
    if scheduler is None:
        yield
        return
    from klaster.on_dask.workers import workers_at
    from klaster.on_dask.writing import check_folder

    check_folder(rows)
    with workers_at(scheduler):
        yield
