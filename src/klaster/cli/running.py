"""What every command shares: groups of options, threads, notices, progress and exit codes."""

import inspect
import os
from collections.abc import Callable
from dataclasses import is_dataclass
from typing import Annotated, Any

import typer

from klaster.cli.console import show_error, watching
from klaster.errors import KlasterError

_MISTAKE = 2
_INTERRUPTED = 130

# The libraries read theirs when they are imported, which is after this is set.
_THREAD_LIMITS = ("KLASTER_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS")
_THREADS = inspect.Parameter(
    "threads",
    inspect.Parameter.KEYWORD_ONLY,
    default=None,
    annotation=Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Use at most this many threads.")
    ],
)


def as_command(function: Callable[..., None]) -> Callable[..., None]:
    """Wrap `function` for Typer.

    A parameter whose type is a dataclass stands for a group of options, one for each field, so
    that the options which commands share are declared once.
    """
    own = inspect.signature(function).parameters.values()
    groups: dict[str, Any] = {
        each.name: each.annotation for each in own if is_dataclass(each.annotation)
    }

    def command(threads: int | None, **given: Any) -> None:
        if threads:
            os.environ.update(dict.fromkeys(_THREAD_LIMITS, str(threads)))
        for name, group in groups.items():
            given[name] = group(**{each.name: given.pop(each.name) for each in _fields(group)})
        _run(lambda: function(**given))

    flat = [
        option.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for each in own
        for option in (_fields(groups[each.name]) if each.name in groups else [each])
    ]
    flat.append(_THREADS)
    command.__name__, command.__doc__ = function.__name__, function.__doc__
    command.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    command.__annotations__ = {option.name: option.annotation for option in flat}
    return command


def _fields(group: Any) -> list[inspect.Parameter]:
    return list(inspect.signature(group).parameters.values())


def _run(work: Callable[[], None]) -> None:
    try:
        with watching():
            work()
    except KlasterError as mistake:
        show_error(str(mistake))
        raise typer.Exit(_MISTAKE) from None
    except MemoryError:
        show_error("Memory ran out. Use fewer rows or columns, or close other programs.")
        raise typer.Exit(_MISTAKE) from None
    except KeyboardInterrupt:
        show_error("Interrupted.")
        raise typer.Exit(_INTERRUPTED) from None
