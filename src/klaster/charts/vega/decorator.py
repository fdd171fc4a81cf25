"""Give a spec function its Altair face, importing Altair only when a chart is asked for."""

from collections.abc import Callable
from functools import update_wrapper
from typing import TYPE_CHECKING, Generic, ParamSpec

from klaster.charts.vega.spec import Spec

if TYPE_CHECKING:
    import altair

Arguments = ParamSpec("Arguments")


class chart(Generic[Arguments]):
    """Make a function that returns a spec return an Altair chart; ``.spec`` is the original."""

    def __init__(self, spec: Callable[Arguments, Spec]) -> None:
        self.spec = spec
        update_wrapper(self, spec)

    def __call__(
        self, *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> "altair.LayerChart | altair.ConcatChart":
        """Draw the chart."""
        from klaster.charts.vega.altair_face import as_altair

        return as_altair(self.spec(*args, **kwargs))
