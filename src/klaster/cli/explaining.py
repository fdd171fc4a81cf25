"""What the commands anova, discriminant, map, variables and outliers share."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

from klaster.cli.options import PREPARING, Input, Output, Text, keywords, option

if TYPE_CHECKING:
    from klaster.workflows.explaining.outcome import Outcome

Missing = Annotated[Text, option(PREPARING, "HOW", "drop such rows (the default), or impute.")]
Unscaled = Annotated[
    Text, option(PREPARING, "NAME", "none (the default), or any of analyze's, such as auto or log.")
]


def explain(
    command: str, workflow: Callable[..., "Outcome"], source: Input, output: Output, **given: Any
) -> None:
    """Run a workflow on the file with the options that were `given`, and publish its outcome."""
    from klaster.cli.publishing import Destination
    from klaster.workflows.analysis.recipe import command_line
    from klaster.workflows.results import write_results

    destination = Destination(output, source.file, command)
    options = {
        name: value
        for name, value in (keywords(source) | given).items()
        if value is not None and value is not False and (name, value) != ("seed", 0)
    }
    outcome = workflow(**options)
    document = outcome.document(command_line(command, options.pop("file").name, options))
    headlines = {**outcome.headlines, "settings": options}
    results = {"results.json": lambda path: write_results(document, path, headlines)}
    destination.publish(document, {**outcome.files, **results})
