"""Standard error: notices, errors, and a progress bar once the work has proved long."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.text import Text

from klaster.progress import listening

_LONG_SECONDS = 1.5


def show_error(message: str) -> None:
    """Say why the command stopped."""
    _console().print(Text.assemble(("klaster: ", "bold red"), _printable(message)))


@contextmanager
def watching() -> Iterator[None]:
    """Show the notices and the progress of the work done inside the block."""
    console = _console()
    logger = logging.getLogger("klaster")
    handler, level = _Notices(console), logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    bar = _Bar(console)
    try:
        with listening(bar.update):
            yield
    finally:
        bar.hide()
        logger.removeHandler(handler)
        logger.setLevel(level)


def _printable(message: str) -> str:
    """Messages quote cells, whose control codes the terminal would obey."""
    return "".join(letter if letter.isprintable() else " " for letter in message)


def _console() -> Console:
    return Console(stderr=True, soft_wrap=True, highlight=False)


class _Notices(logging.Handler):
    def __init__(self, console: Console) -> None:
        super().__init__()
        self.console = console

    def emit(self, record: logging.LogRecord) -> None:
        self.console.print(Text(_printable(record.getMessage()), style="dim"))


class _Bar:
    """One bar, for the stage in hand. A log file gets a line for each long stage instead."""

    def __init__(self, console: Console) -> None:
        self.console = console
        self.started = self.stage_started = time.monotonic()
        self.stage = ""
        self.shown = False
        self.display = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TaskProgressColumn(),
            TimeElapsedColumn(),
            console=console,
            transient=True,
            redirect_stdout=False,
            disable=not console.is_interactive,
        )
        self.task = self.display.add_task("", total=1)

    def update(self, stage: str, done: float) -> None:
        now = time.monotonic()
        if stage != self.stage:
            self.stage, self.stage_started, self.shown = stage, now, False
            self.display.reset(self.task, description=stage)
        self.display.update(self.task, completed=done)
        if not self.console.is_interactive:
            if not self.shown and now - self.stage_started > _LONG_SECONDS:
                self.shown = True
                self.console.print(Text(f"{stage}..."))
        elif done >= 1:
            self.hide()
        elif now - self.started > _LONG_SECONDS:
            self.display.start()

    def hide(self) -> None:
        if self.display.live.is_started:
            self.display.stop()
