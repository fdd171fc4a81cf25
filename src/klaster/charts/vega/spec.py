"""Charts as plain Vega-Lite dictionaries, and the way from one to a picture."""

import math
import re
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from klaster.charts.style import THEME
from klaster.errors import choose
from klaster.options.choices import IMAGE_FORMATS

Spec = dict[str, Any]  # JSON, in the schema of Vega-Lite

PRINT_PPI = 216  # three pixels a point

# SVG cannot hold these, and the picture writer would abort on them.
NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class ChartData:
    """The rows that a chart draws, held by column so that a page stores each column once.

    Field names are ours. A user's names travel only as values, where they cannot be parsed.
    """

    def __init__(self, **columns: ArrayLike) -> None:
        self.columns = {name: _plain(values) for name, values in columns.items()}

    def inline(self) -> Spec:
        """Return the rows in Vega-Lite's own form."""
        rows = zip(*self.columns.values(), strict=True)
        return {"values": [dict(zip(self.columns, row, strict=True)) for row in rows]}


def inlined(part: object) -> Any:
    """Return a spec, or a part of one, as Vega-Lite itself takes it."""
    if isinstance(part, ChartData):
        part = part.inline()
    if isinstance(part, dict):
        return {key: inlined(value) for key, value in part.items()}
    if isinstance(part, list | tuple):
        return [inlined(value) for value in part]
    return NOT_IN_XML.sub(" ", part) if isinstance(part, str) else part


def script_safe_json(text: str) -> str:
    """Escape JSON so that no label in it, such as ``</script>``, can end a page's script."""
    return text.replace("<", "\\u003c").replace("\u2028", "\\u2028").replace("\u2029", "\\u2029")


def _plain(values: ArrayLike) -> list[object]:
    """Return a column in JSON's types. An array keeps no more digits than can be seen."""
    if isinstance(values, list):
        return [None if isinstance(v, float) and not math.isfinite(v) else v for v in values]
    array = np.asarray(values)
    if array.dtype.kind != "f":
        return list(array.tolist())
    finite = np.isfinite(array)
    span = np.ptp(array[finite]) if finite.any() else 0
    if span > 0:
        array = array.round(min(5 - math.floor(math.log10(span)), 300))
    return list(array.tolist()) if finite.all() else _plain(array.tolist())


def to_image(spec: Spec, image_format: str) -> bytes:
    """Return the chart as the bytes of a PNG, SVG or PDF file."""
    import vl_convert  # slow to import

    image_format = choose("figure format", image_format, IMAGE_FORMATS)
    whole = inlined({"config": THEME, **spec})
    if image_format == "svg":
        return vl_convert.vegalite_to_svg(whole, allowed_base_urls=[]).encode()
    if image_format == "pdf":
        return vl_convert.vegalite_to_pdf(whole, allowed_base_urls=[])
    return vl_convert.vegalite_to_png(whole, ppi=PRINT_PPI, allowed_base_urls=[])
