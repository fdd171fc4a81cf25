"""Fills the page's templates. The same document gives the same bytes."""

import json
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.resources import files
from typing import Any

import jinja2
from markupsafe import Markup, escape

from klaster.charts import style
from klaster.charts.spec import Data, Spec
from klaster.report.document import Block, ByK, Directory, Document, Folded
from klaster.report.page.bundle import vega_bundle
from klaster.report.page.tables import page_table
from klaster.version import __version__

_SCRIPTS = ("charts.js", "tables.js", "branches.js", "search.js", "page.js")


def to_html(document: Document) -> str:
    """Return the document as a page that needs no network."""
    store = _Store()
    ks = sorted({k for section in document.sections for k in _ks(section.blocks)})
    return _template().render(
        document=document,
        ks=ks if len(ks) > 1 else [],
        store=store,
        bundle=vega_bundle,
        styles=Markup(_asset("page.css")),
        script=Markup("\n".join(map(_asset, _SCRIPTS))),
        version=__version__,
    )


def to_notebook_html(document: Document) -> str:
    """Return the page in a frame, where its styles and scripts cannot touch the notebook."""
    return (
        f'<iframe title="{escape(document.title)}" sandbox="allow-scripts" '
        'style="width: 100%; height: 46rem; border: 1px solid #e6e9ee; background: white" '
        f'srcdoc="{escape(to_html(document))}"></iframe>'
    )


class _Store:
    """Gathers the page's charts, holding once each column of data that several of them share."""

    def __init__(self) -> None:
        self.specs: list[str] = []
        self._columns: dict[str, int] = {}

    def add(self, spec: Spec) -> int:
        self.specs.append(_compact(spec, default=self._refer))
        return len(self.specs) - 1

    def json(self, directory: Directory | None) -> Markup:
        rows = directory and {
            "labels": list(directory.labels),
            "clusters": {k: self._column(of.tolist()) for k, of in directory.clusters.items()},
            "names": directory.names,
            "note": directory.note,
        }
        look = {"theme": style.THEME, "colours": [(c, style.ink_on(c)) for c in style.COLOURS]}
        text = (
            f'{{"specs":[{",".join(self.specs)}],"columns":[{",".join(self._columns)}],'
            f'"directory":{_compact(rows)},"look":{_compact(look)}}}'
        )
        return Markup(text.replace("<", "\\u003c"))  # so that no label can end the script

    def _refer(self, data: Data) -> Spec:
        return {"$columns": {name: self._column(cells) for name, cells in data.columns.items()}}

    def _column(self, cells: list[Any]) -> int:
        return self._columns.setdefault(_compact(cells), len(self._columns))


def _compact(value: object, **options: Any) -> str:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False, allow_nan=False, **options)


def _ks(blocks: Iterable[Block]) -> Iterator[int]:
    for block in blocks:
        if isinstance(block, ByK):
            yield from block.variants
        elif isinstance(block, Folded):
            yield from _ks(block.blocks)


def _asset(name: str) -> str:
    return (files(__package__) / "templates" / name).read_text(encoding="utf-8")


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_asset),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(page_table=page_table, colour=style.colour, ink_on=style.ink_on)
    environment.filters["kind"] = lambda block: type(block).__name__
    return environment.get_template("page.html")
