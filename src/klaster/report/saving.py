"""A document's files. Each appears whole or not at all."""

from collections.abc import Iterator

from klaster import progress
from klaster.charts.vega.images import to_image
from klaster.report.document import Chart, Document
from klaster.report.page.html import to_html
from klaster.report.workbook import write_xlsx
from klaster.tables.writing.atomic import Location, atomic_output


def write_page(document: Document, path: Location) -> None:
    """Write the document as one offline HTML file."""
    page = to_html(document).encode(errors="replace")
    with atomic_output(path) as draft:
        draft.write_bytes(page)


def write_workbook(document: Document, path: Location) -> None:
    """Write the document as an Excel workbook, with a sheet for each table."""
    with atomic_output(path) as draft:
        write_xlsx(document, draft)


def figures(document: Document, image_format: str) -> Iterator[tuple[str, bytes]]:
    """Yield the name and content of a PNG, SVG or PDF file for each chart."""
    charts = document.find(Chart)
    for done, chart in enumerate(charts, start=1):
        yield f"{chart.name}.{image_format}", to_image(chart.spec, image_format)
        progress.report("Drawing the figures", done / len(charts))
