"""The one channel through which long work reports. It is silent unless someone listens."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Listener = Callable[[str, float], None]

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def listening(listener: Listener | None) -> Iterator[None]:
    """Send the progress of the work done inside the block to `listener`.

    Parameters
    ----------
    listener
        Called with the name of a stage and the share of it that is done, from 0 to 1.
        None silences inner work, such as each of many resamples.
    """
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def report(stage: str, done: float) -> None:
    """Tell the listener, if there is one, what share of `stage` is done."""
    if listener := _listener.get():
        listener(stage, done)
