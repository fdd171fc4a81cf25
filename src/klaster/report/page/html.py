"""Fills the page's templates. The same document gives the same bytes."""

from collections.abc import Iterable, Iterator
from functools import cache
from importlib.metadata import version
from importlib.resources import files

import jinja2
import vl_convert
from markupsafe import Markup, escape

from klaster.charts import style
from klaster.kernels.cache import read_cached, write_cached
from klaster.report.document import Block, ByK, Document, Folded
from klaster.report.page.store import Store
from klaster.report.page.tables import page_table
from klaster.version import __version__

_SCRIPTS = ("charts.js", "touch.js", "tables.js", "branches.js", "search.js", "page.js")


def to_html(document: Document) -> str:
    """Return the document as a page that needs no network."""
    store = Store()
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


@cache
def vega_bundle() -> str:
    """Return Vega, Vega-Lite and Vega-Embed as one script."""
    name = f"vega-{version('vl-convert-python')}.bundle"
    script = next(read_cached(name), None)
    if script is None:
        script = vl_convert.javascript_bundle().encode()  # type: ignore[call-arg]  # a wrong stub
        write_cached(name, script)
    return script.decode()
