"""The data that the page's scripts read, as JSON that is safe inside a script element."""

import base64
import json
import zlib
from collections.abc import Callable, Mapping

import numpy as np
from markupsafe import Markup

from klaster.charts import style
from klaster.charts.clusters import paint, with_looks
from klaster.charts.vega.spec import ChartData, Spec, script_safe_json
from klaster.report.document import Directory, Document


class Store:
    """Gathers the page's charts, holding once each column of data that several of them share."""

    def __init__(self) -> None:
        self.specs: list[str] = []
        self._columns: dict[str, int] = {}
        self._references: dict[ChartData, Spec] = {}

    def add(self, spec: Spec, looks: Mapping[int, int]) -> int:
        """Keep a chart, with its clusters in their `looks`, and return its number."""
        spec = with_looks(spec, looks) if any(n != look for n, look in looks.items()) else spec
        self.specs.append(_compact(spec, default=self._refer))
        return len(self.specs) - 1

    def json(self, document: Document) -> Markup:
        """Return the charts, their look and the rows to search."""
        directory, looks = document.directory, document.looks
        worn = (look for each in looks.values() for look in each.values())
        most = max([*worn, *looks.keys(), len(style.COLOURS)])  # the keys are the ks
        colours = list(zip(*paint(range(1, most + 1)).values(), strict=True))
        look = {"theme": style.THEME, "colours": colours, "looks": looks}
        text = (
            f'{{"specs":[{",".join(self.specs)}],"columns":[{",".join(self._columns)}],'
            f'"directory":{_compact(directory and _packed(directory))},"look":{_compact(look)}}}'
        )
        return Markup(script_safe_json(text))

    def _refer(self, data: ChartData) -> Spec:
        if data not in self._references:
            columns = {
                name: self._columns.setdefault(_compact(cells), len(self._columns))
                for name, cells in data.columns.items()
            }
            self._references[data] = {"$columns": columns}
        return self._references[data]


def _packed(directory: Directory) -> dict[str, object]:
    """Compress the labels and the clusters, which the page unpacks at the first search."""
    clusters = np.column_stack(list(directory.clusters.values())).clip(0).astype("<u2")
    return {
        "labels": _deflate(_compact(list(directory.labels)).encode(errors="replace")),
        "clusters": _deflate(clusters.tobytes()),
        "ks": [str(k) for k in directory.clusters],
        "names": directory.names,
        "charted": directory.n_charted,
        "note": directory.note,
        "partial": directory.is_partial,
    }


def _deflate(content: bytes) -> str:
    return base64.b64encode(zlib.compress(content, level=3)).decode()


def _compact(value: object, default: Callable[[ChartData], Spec] | None = None) -> str:
    return json.dumps(
        value, separators=(",", ":"), ensure_ascii=False, allow_nan=False, default=default
    )
