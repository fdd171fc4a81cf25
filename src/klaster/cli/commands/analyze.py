"""``klaster analyze``."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from klaster.cli.clustering_options import Preparing, Tuning, clustering_keywords, pairs
from klaster.cli.options import (
    OUTPUT,
    Input,
    Names,
    Output,
    Scheduler,
    Seed,
    Text,
    Variables,
    listed,
    option,
)
from klaster.errors import choose

_EXTRAS = ("centres", "schedule", "newick")
_METHODS = (
    "auto (Ward, or two_step on very many rows); ward, average, complete, single, rms, weighted, "
    "centroid, median; diana, farthest_pair; kmeans, two_step, mixture; or scikit-learn's hdbscan, "
    "dbscan, optics, birch, spectral, mean_shift, affinity_propagation."
)


@dataclass(frozen=True)
class MoreOutput:
    """The files of an analysis, beyond those of every command."""

    format: Annotated[
        Text, option(OUTPUT, "FORMAT", "Of the rows: csv, xlsx, sav or parquet. As FILE's.")
    ] = None
    save: Annotated[
        Names,
        option(OUTPUT, "A,B", "Also write: centres, schedule, newick (the tree or --branch)."),
    ] = None


def analyze(
    source: Input,
    variables: Variables,
    preparing: Preparing,
    tuning: Tuning,
    output: Output,
    more: MoreOutput,
    k: Annotated[str, option(None, "4|2-8|auto", "How many clusters.", "--k", "-k")] = "auto",
    method: Annotated[str, option(None, "NAME", _METHODS)] = "auto",
    merge: Annotated[Names, option(None, "2,4", "Merge these clusters. May be repeated.")] = None,
    names: Annotated[
        Names, option(None, "1=loyal,2=new", "Name clusters, by their numbers after merging.")
    ] = None,
    draws: Annotated[int, option(None, "N", "Null draws in the test for clusters.")] = 100,
    seed: Seed = 0,
    scheduler: Scheduler = None,
) -> None:
    """Find the clusters in a table, judge them, and write a report, the rows and a model."""
    from klaster.cli.publishing import Destination, Writer
    from klaster.tables.writing.write import FORMATS, write_table
    from klaster.workflows.analysis.analyze import analyze as run

    destination = Destination(output, source.file, inputs=[tuning.centres])
    asked_format = more.format and choose("format", more.format, FORMATS)
    extras = {choose("file to save", name, _EXTRAS) for name in listed(more.save) or ()}
    options = clustering_keywords(source, variables, preparing, tuning)
    with _workers(scheduler, destination.folder / f"clusters.{asked_format or 'parquet'}"):
        analysis = run(
            options.pop("file"),
            k=k,
            method=method,
            merge=merge and [listed([group]) for group in merge],
            names=pairs("--names", listed(names)) or None,
            draws=draws,
            seed=seed,
            scheduler=scheduler,
            **options,
        )
        form = analysis.source.form
        suffix = asked_format or form.format
        files: dict[str, Writer] = {
            f"clusters.{suffix}": analysis.save_rows,
            "results.json": analysis.save,
            "model.json": analysis.model.save,
        }
        if "centres" in extras:
            files[f"centres.{suffix}"] = lambda path: write_table(analysis.centres, path, form)
        if "newick" in extras:
            files["tree.nwk"] = analysis.save
        if "schedule" in extras:
            files[f"schedule.{suffix}"] = lambda path: write_table(analysis.schedule, path, form)
        destination.publish(analysis.document, files)


def _workers(scheduler: Text, rows: Path) -> AbstractContextManager[None]:
    """Keep one Dask cluster for both the analysis and its files."""
    if scheduler is None:
        return nullcontext()
    from klaster.workflows.on_dask.workers import workers_at
    from klaster.workflows.on_dask.writing import check_folder

    check_folder(rows)
    return workers_at(scheduler)
