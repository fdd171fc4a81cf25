"""Charts as plain Vega-Lite dictionaries, which cost nothing to build."""

import math
import re
from typing import Any

import numpy as np

Spec = dict[str, Any]

# SVG cannot hold these, and the picture writer would abort on them.
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class Data:
    """The rows that a chart draws, held by column so that a page stores each column once.

    Field names are ours. A user's names travel only as values, where they cannot be parsed.
    """

    def __init__(self, **columns: Any) -> None:
        self.columns = {name: _plain(values) for name, values in columns.items()}

    def inline(self) -> Spec:
        """Return the rows in Vega-Lite's own form."""
        rows = zip(*self.columns.values(), strict=True)
        return {"values": [dict(zip(self.columns, row, strict=True)) for row in rows]}


def inlined(part: Any) -> Any:
    """Return a spec, or a part of one, as Vega-Lite itself takes it."""
    if isinstance(part, Data):
        part = part.inline()
    if isinstance(part, dict):
        return {key: inlined(value) for key, value in part.items()}
    if isinstance(part, list | tuple):
        return [inlined(value) for value in part]
    return _NOT_IN_XML.sub(" ", part) if isinstance(part, str) else part


def script_safe_json(text: str) -> str:
    """Escape JSON so that no label in it, such as ``</script>``, can end a page's script."""
    return text.replace("<", "\\u003c")


def _plain(values: Any) -> list[Any]:
    """Return a column in JSON's types. An array keeps no more digits than can be seen."""
    if isinstance(values, list):
        return [None if isinstance(v, float) and not math.isfinite(v) else v for v in values]
    array = np.asarray(values)
    if array.dtype.kind != "f":
        return list(array.tolist())
    finite = np.isfinite(array)
    spread = np.ptp(array[finite]) if finite.any() else 0
    if spread > 0:
        array = array.round(min(5 - math.floor(math.log10(spread)), 300))
    return list(array.tolist()) if finite.all() else _plain(array.tolist())
