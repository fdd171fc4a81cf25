"""What was done to the data, and how to do it again."""

from collections.abc import Iterator

from klaster.analysis.findings import Findings, Solution
from klaster.formatting import plural, series
from klaster.narrative.account import account, clustering_blocks
from klaster.narrative.analysis.common import by_k, has_latent_classes, if_short
from klaster.narrative.analysis.methods import methods_paragraph
from klaster.narrative.analysis.search import search_account
from klaster.narrative.blocks import brief
from klaster.report.document import Block, Column, Command, Folded, Table, Text

_MIXTURE_COLUMNS = {
    "covariance": "Covariance",
    "n_parameters": "Parameters",
    "log_likelihood": "Log-likelihood",
    "bic": "BIC",
    "collapsed": "Collapsed",
}


def data_and_method(findings: Findings) -> Iterator[Block]:
    """Account for every row and column, then give the method and the command."""
    sentences = list(clustering_account(findings, findings.entry.title))
    if findings.settings.method == "auto" and findings.method == "two_step":
        sentences.insert(1, "That method is made for large tables.")
    if has_latent_classes(findings):
        sentences[1:1] = _classes_account(findings)
    sentences[1:1] = search_account(findings)
    yield brief(*sentences, *_repeats(findings))
    if small_print := " ".join(_small_print(findings)):
        yield Text(small_print)
    yield from clustering_blocks(findings.intake)
    yield by_k(findings, _record)


def clustering_account(findings: Findings, method: str) -> Iterator[str]:
    """Say in a few sentences which rows and columns were clustered, by `method`, and which not."""
    count, columns = findings.intake.rows_used, findings.columns
    named = if_short(columns, 6) or plural(len(columns), "{count} variable", "{count} variables")
    places_all = not any(each.rows_in_none for each in findings.solutions.values())
    if places_all and columns:
        yield f"{count:,} rows were clustered on {named} by {method}."
    elif places_all:
        yield f"{count:,} rows were clustered by {method}."
    elif columns:
        yield f"Clusters were sought among {count:,} rows on {named} by {method}."
    else:
        yield f"Clusters were sought among {count:,} rows by {method}."
    yield from account(findings.intake, findings.sample.rows, is_clustering=True)


def _classes_account(findings: Findings) -> Iterator[str]:
    if findings.settings.method == "mixture":
        yield "That is the mixture that suits categories and yes/no answers."
    preparation = findings.intake.preparation
    if findings.intake.missing_values and preparation and preparation.missing != "drop":
        yield "A row with missing values is placed by those that it has."


def _repeats(findings: Findings) -> Iterator[str]:
    if repeated := findings.repeated_columns:
        pairs = [
            f"{name} repeats {repeated[name]}" for name in findings.columns if name in repeated
        ]
        yield (
            f"Some information counts twice: {series(pairs, 4)}. To count it once, leave the "
            "repeats out with --exclude."
        )


def _small_print(findings: Findings) -> Iterator[str]:
    sample, quality = findings.sample, findings.solution.quality
    if sample.is_partial:
        yield (
            "Sizes and means come from all the rows. The verdict, maps, medians and rules rest on "
            f"seeded samples of up to {len(sample.rows):,}."
        )
    count = len(quality.silhouettes)
    if quality.is_sampled and sample.space.coordinates is None:
        yield (
            "Silhouettes, exemplars and the explained variation rest on a seeded sample of "
            f"{count:,} rows."
        )
    elif quality.is_sampled:
        yield (
            f"Silhouettes and other statistics of pairs rest on a seeded sample of {count:,} rows."
        )


def _record(findings: Findings, solution: Solution) -> Iterator[Block]:
    fit = solution.fit
    if fit and fit.history is not None and len(fit.history):
        reading = "How far the centres moved in each step, and the sum of squares left after it."
        columns = {"shift": Column("Shift", "mixed"), "within_ss": Column("Within SS")}
        history = Table("history", "Iterations", fit.history, reading, columns=columns)
        yield Folded(f"Iterations of {findings.entry.title}", [history])
    if fit and fit.covariance and fit.candidates is not None:
        reading = "The form with the lowest BIC was chosen, among those that did not collapse."
        if findings.settings.covariance not in (None, "auto"):
            reading = "The analyst chose this form."
        tried = Table("mixtures", "Mixtures", fit.candidates, reading, columns=_MIXTURE_COLUMNS)
        yield Folded("Mixtures tried", [tried])
    yield Text("For a methods section", "heading")
    paragraph, references = methods_paragraph(findings, solution)
    yield paragraph
    if references:
        yield from (Text("References", "heading"), *references)
    yield Text(
        "To repeat this analysis" if solution.k == findings.k else "To make this solution",
        "heading",
    )
    yield Command(findings.command(solution.k))
