"""The document as a Word file. What the page folds away goes to an appendix."""

import io
import math
from collections import Counter
from collections.abc import Iterable
from html import escape
from typing import assert_never

from docx.image.image import Image
from docx.oxml import OxmlElement, parse_xml
from docx.shared import Pt, RGBColor
from docx.text.paragraph import Paragraph

from klaster.charts.style import TINTS, WIDTH, colour
from klaster.charts.vega.spec import PRINT_PPI, to_image
from klaster.report.document import (
    Block,
    ByK,
    Card,
    Cards,
    Chart,
    Command,
    Document,
    Fact,
    Facts,
    Folded,
    Table,
    Text,
)
from klaster.report.office.fitting import Panel, panels
from klaster.report.office.package import hex_code, packed, plain
from klaster.report.office.word_styles import (
    TABLE_SIZE,
    TEXT_HEIGHT,
    TEXT_WIDTH,
    TWIPS,
    W,
    blank_document,
)
from klaster.report.page.tables import Cell, page_table

_STYLES = {
    "plain": "Normal",
    "lead": "Lead",
    "note": "Note",
    "warning": "Warning",
    "heading": "Heading 2",
    "reference": "Bibliography",
}
# In the appendix, a table of more than three pages or so is for looking things up in, which the
# workbook does better. It gets one page.
_LONGEST_IN_APPENDIX, _ROWS_ON_A_PAGE = 150, 40
_MOST_ROWS_UNBROKEN = 16
_MOST_LETTERS_UNBROKEN = 600  # in a row; Word would clip a whole one that is taller than a page
_TALLEST_FIGURE = TEXT_HEIGHT - 95  # leaves room for a heading and a caption
_LEAST_SCALE = 0.55  # points to a chart's pixel; its labels are then 6 points high
_OVERLAP = 12  # of a tall figure's parts, so that a label on the cut is whole in one of them


def to_docx(document: Document) -> bytes:
    """Return the Word file of a document, at its own `k`."""
    writer = _Writer(document)
    writer.paragraph(document.title, "Title")
    writer.paragraph(document.subtitle, "Subtitle")
    for section in document.sections:
        writer.paragraph(section.title, "Heading 1")
        writer.blocks(section.blocks)
    writer.appendix()
    _add_field(writer.file.sections[0].footer.paragraphs[0], "PAGE", 1)
    return packed(writer.file.save, document.title)


class _Writer:
    """Adds blocks to a Word file, and numbers its tables and figures."""

    def __init__(self, document: Document) -> None:
        self.k, self.file = document.k, blank_document()
        self.search_note = document.directory and Text(document.directory.note, "note")
        self.counts: Counter[str] = Counter()
        self.folded: list[Folded] = []
        self.is_in_appendix = False

    def paragraph(self, text: str, style: str) -> Paragraph:
        return self.file.add_paragraph(plain(text), style)

    def blocks(self, blocks: Iterable[Block]) -> None:
        for block in blocks:
            match block:
                case Text():
                    if block != self.search_note:  # paper has no search
                        self.paragraph(block.text, _STYLES[block.tone])
                case Command():
                    self.paragraph(block.text, "Command")
                case Facts():
                    for fact in block.facts:
                        self._fact(fact)
                case Cards():
                    for card in block.cards:
                        self._card(card)
                case Table():
                    self._table(block)
                case Chart():
                    self._figure(block)
                case Folded():
                    self.folded.append(block)
                case ByK():
                    self.blocks(block.variants.get(self.k or 0, ()))
                case _:
                    assert_never(block)

    def appendix(self) -> None:
        self.is_in_appendix = True
        if self.folded:
            self.paragraph("Appendix", "Heading 1")
        for folded in self.folded:  # a fold within one joins the end of the list
            self.paragraph(folded.title, "Heading 2")
            self.blocks(folded.blocks)

    def _fact(self, fact: Fact) -> Paragraph:
        line = self.paragraph("", "List Bullet")
        line.add_run(plain(f"{fact.label}: "), "Strong")
        line.add_run(plain(fact.value))
        if fact.meaning:
            line.add_run(plain(f"\N{EN SPACE}{fact.meaning}"), "Meaning")
        return line

    def _card(self, card: Card) -> None:
        heading = self.paragraph("", "Heading 2")
        heading.add_run("■ ").font.color.rgb = RGBColor.from_string(hex_code(colour(card.cluster)))
        heading.add_run(plain(card.in_words))
        summary = self.paragraph(": ".join(filter(None, [card.size, card.text])), "Normal")
        for line in [summary, *map(self._fact, card.facts)][:-1]:
            line.paragraph_format.keep_with_next = True

    def _caption(self, kind: str, block: Table | Chart) -> None:
        """Write a caption whose number is a field, which Word renumbers and can list."""
        self.counts[kind] += 1
        caption = self.paragraph(f"{kind} ", "Caption")
        _add_field(caption, rf"SEQ {kind} \* ARABIC", self.counts[kind])
        caption.add_run(plain(f". {block.title}"))
        if block.caption:
            self.paragraph(block.caption, "Legend")

    def _continued(self, kind: str) -> None:
        self.paragraph(f"{kind} {self.counts[kind]} (continued)", "Legend")

    def _table(self, table: Table) -> None:
        self._caption("Table", table)
        # A survey's banner table is long, and is read from end to end.
        longest = 2 * _LONGEST_IN_APPENDIX if table.row_kinds else _LONGEST_IN_APPENDIX
        is_cut = self.is_in_appendix and len(table.frame) > longest
        shown = page_table(table, _ROWS_ON_A_PAGE) if is_cut else page_table(table)
        for place, panel in enumerate(panels(shown, TEXT_WIDTH, TABLE_SIZE, least_share=0.6)):
            if place:
                self._continued("Table")
            # As XML: python-docx takes seconds over a few thousand cells.
            self.paragraph("", "After Table")._p.addprevious(
                parse_xml(_table_xml(panel, bool(table.row_kinds)))
            )
        if shown.note:
            self.paragraph(shown.note, "Note")

    def _figure(self, chart: Chart) -> None:
        self._caption("Figure", chart)
        png = to_image(chart.spec, "png")
        image = Image.from_blob(png)
        width, height = (pixels * 72 / PRINT_PPI for pixels in (image.px_width, image.px_height))
        scale = TEXT_WIDTH / max(width, WIDTH)  # so that all charts have letters of one size
        n_parts = math.ceil(height * min(scale, _LEAST_SCALE) / _TALLEST_FIGURE)
        part = (height + _OVERLAP * (n_parts - 1)) / n_parts
        scale = min(scale, _TALLEST_FIGURE / part)
        for place in range(n_parts):
            if place:
                self._continued("Figure")
            run = self.paragraph("", "Figure").add_run()
            picture = run.add_picture(io.BytesIO(png), Pt(width * scale), Pt(part * scale))._inline
            picture.docPr.set("descr", plain(f"{chart.title}. {chart.caption}"))
            if n_parts > 1:
                top = place * (part - _OVERLAP) / height
                cut = {"t": top, "b": max(1 - top - part / height, 0)}
                crop = OxmlElement("a:srcRect", {side: f"{1e5 * cut[side]:.0f}" for side in cut})
                picture.xpath(".//a:blip")[0].addnext(crop)


def _add_field(paragraph: Paragraph, instruction: str, value: int) -> None:
    field = f'<w:fldSimple {W} w:instr="{instruction}"><w:r><w:t>{value}</w:t></w:r></w:fldSimple>'
    paragraph._p.append(parse_xml(field))


def _table_xml(panel: Panel, is_cross: bool) -> str:
    """Write a table of fixed widths, whose header repeats on each page.

    A cross table has no rule within one variable's rows.
    """
    widths = [round(width * TWIPS) for width in panel.widths]
    count = len(panel.rows)
    rows = []
    for place, cells in enumerate(panel.rows):
        # A short table stays on one page, and a long one leaves no row or two alone.
        keeps = place < count - 1 and (count <= _MOST_ROWS_UNBROKEN or not 2 < place < count - 3)
        header = "" if place else "<w:tblHeader/>"
        is_short = sum(len(cell.text) for cell in cells) <= _MOST_LETTERS_UNBROKEN
        whole = "<w:cantSplit/>" if is_short else ""
        following = panel.rows[place + 1] if place < count - 1 else []
        keeps |= any(cell.look == "letters" for cell in following)
        open_sides = ""
        if is_cross and place > 1 and not cells[0].text:
            open_sides += '<w:top w:val="nil"/>'
        if is_cross and place > 0 and following and not following[0].text:
            open_sides += '<w:bottom w:val="nil"/>'
        written = "".join(
            _cell_xml(*each, keeps, open_sides) for each in zip(cells, widths, strict=True)
        )
        rows.append(f"<w:tr><w:trPr>{whole}{header}</w:trPr>{written}</w:tr>")
    grid = "".join(f'<w:gridCol w:w="{width}"/>' for width in widths)
    return (
        f'<w:tbl {W}><w:tblPr><w:tblStyle w:val="ReportTable"/>'
        f'<w:tblW w:w="{sum(widths)}" w:type="dxa"/><w:tblLayout w:type="fixed"/>'
        '<w:tblLook w:val="0620" w:firstRow="1"/></w:tblPr>'
        f"<w:tblGrid>{grid}</w:tblGrid>{''.join(rows)}</w:tbl>"
    )


def _cell_xml(cell: Cell, width: int, keeps_with_next: bool, open_sides: str) -> str:
    tint = TINTS.get(cell.look)
    shading = f'<w:shd w:val="clear" w:color="auto" w:fill="{hex_code(tint)}"/>' if tint else ""
    style = "TableText" if cell.look == "text" else "TableNumber"
    keep = "<w:keepNext/>" if keeps_with_next else ""
    borders = f"<w:tcBorders>{open_sides}</w:tcBorders>" if open_sides else ""
    strong = '<w:rPr><w:rStyle w:val="Strong"/></w:rPr>' if cell.look == "letters" else ""
    return (
        f'<w:tc><w:tcPr><w:tcW w:w="{width}" w:type="dxa"/>{borders}{shading}</w:tcPr>'
        f'<w:p><w:pPr><w:pStyle w:val="{style}"/>{keep}</w:pPr>'
        f'<w:r>{strong}<w:t xml:space="preserve">{escape(plain(cell.text))}</w:t></w:r>'
        "</w:p></w:tc>"
    )
