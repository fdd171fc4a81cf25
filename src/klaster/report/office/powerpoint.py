"""A document's slides as a PowerPoint file. Lengths are in points."""

import io
import math
from collections.abc import Iterable, Iterator, Sequence
from copy import deepcopy
from dataclasses import replace
from typing import NamedTuple

import pptx
from pptx.enum.shapes import MSO_SHAPE
from pptx.enum.text import MSO_ANCHOR, MSO_AUTO_SIZE, PP_ALIGN
from pptx.opc.constants import RELATIONSHIP_TYPE
from pptx.oxml import parse_xml
from pptx.oxml.ns import nsdecls, qn
from pptx.presentation import Presentation
from pptx.shapes.autoshape import Shape
from pptx.slide import Slide as Sheet
from pptx.text.text import _Paragraph
from pptx.util import Length, Pt

from klaster.charts.style import INK, MUTED, TINTS, colour
from klaster.charts.vega.spec import to_image
from klaster.report.document import Card, Cards, Chart, Document, Facts, Plot, Slide, Table, Text
from klaster.report.office.fitting import CELL_MARGIN, Panel, lines_of, panels
from klaster.report.office.package import is_template_leftover, packed, plain
from klaster.report.office.plots import add_plot, rgb
from klaster.report.page.tables import Cell, page_table


class Box(NamedTuple):
    """A place on a slide."""

    left: float
    top: float
    width: float
    height: float

    @property
    def lengths(self) -> tuple[Length, Length, Length, Length]:
        """The same, in PowerPoint's units."""
        return Pt(self.left), Pt(self.top), Pt(self.width), Pt(self.height)


_COVER, _WITH_TEXT, _TITLE_ONLY = range(3)  # the layouts of `_blank_deck`
_WIDTH, _HEIGHT = 960, 540
_TITLE = Box(48, 22, 864, 70)
_BODY = Box(48, 100, 864, 384)
_FIGURE, _ASIDE = Box(48, 100, 600, 384), Box(672, 104, 240, 380)
# A picture's small labels need the slide's whole height, so the title stands beside it.
_PICTURE, _BY_PICTURE = Box(310, 16, 620, 484), Box(48, 104, 240, 380)
_FOOTNOTE, _NUMBER = Box(48, 490, 810, 36), Box(862, 490, 50, 36)
_COVER_TITLE, _COVER_SUBTITLE = Box(48, 140, 864, 150), Box(48, 300, 864, 80)
_MARK, _COVER_MARK = Box(0, 34, 26, 46), Box(0, 236, 26, 98)
_CARDS = Box(492, 100, 420, 268)
_FACTS_HEIGHT = 104
_TITLE_SIZE, _TABLE_SIZE, _LEAST_SIZE = 26, 12, 9
_LINE = 1.2  # a line's height, in ems
# By tone: the size against the plain text's, whether it is bold, the colour, and the ems above it.
_TONES = {
    "plain": (1, False, INK, 0.5),
    "lead": (1.5, True, INK, 0.5),
    "heading": (1, True, MUTED, 1.2),
    "note": (0.8, False, MUTED, 0.3),
    "reference": (0.7, False, MUTED, 0.5),
    "warning": (0.85, False, "#9a4a00", 0.7),
}


def to_pptx(document: Document, slides: Iterable[Slide]) -> bytes:
    """Return the PowerPoint file of a document's slides, after a cover with its title."""
    deck = _blank_deck()
    cover = deck.slides.add_slide(deck.slide_layouts[_COVER])
    _set_title(cover, document.title, _COVER_TITLE, 40)
    cover.placeholders[1].text = plain(document.subtitle)
    _add_mark(cover, _COVER_MARK, INK)
    for slide in slides:
        room = _FIGURE if slide.words else _BODY
        if isinstance(slide.figure, Table):
            continued = replace(slide, title=f"{slide.title} (continued)")
            for place, (panel, heights) in enumerate(_table_parts(slide.figure, room)):
                _add_table(_add_slide(deck, continued if place else slide), panel, heights, room)
            continue
        sheet = _add_slide(deck, slide)
        if isinstance(slide.figure, Plot):
            add_plot(sheet, slide.figure, room.lengths)
        elif isinstance(slide.figure, Chart):
            _add_picture(sheet, slide.figure, _PICTURE)
    return packed(deck.save, document.title)


def _blank_deck() -> Presentation:
    """Return a wide deck, whose layouts are a cover, a title with text, and a title alone."""
    deck = pptx.Presentation()
    for owner in (deck.part, deck.part.package):
        for key, relationship in list(owner._rels.items()):
            if is_template_leftover(relationship.reltype):
                owner.drop_rel(key)
    deck.slide_width, deck.slide_height = Pt(_WIDTH), Pt(_HEIGHT)
    del deck.element.find(qn("p:sldSz")).attrib["type"]  # it says 4:3
    for layout in list(deck.slide_layouts):
        if layout.name not in ("Title Slide", "Title and Content", "Title Only"):
            deck.slide_layouts.remove(layout)
    master, cover = deck.slide_master, deck.slide_layouts[_COVER]
    date, footer = _FOOTNOTE._replace(width=150), _FOOTNOTE._replace(left=210, width=540)
    places = [
        *zip(master.placeholders, (_TITLE, _BODY, date, footer, _NUMBER), strict=True),
        *zip(cover.placeholders, (_COVER_TITLE, _COVER_SUBTITLE), strict=False),
    ]
    for shape, box in places:
        shape.left, shape.top, shape.width, shape.height = box.lengths
        shape.text_frame.margin_left = shape.text_frame.margin_right = 0
    cover.placeholders[0].text_frame.vertical_anchor = MSO_ANCHOR.BOTTOM
    (title,) = master.element.xpath("//p:titleStyle/a:lvl1pPr")
    title.set("algn", "l")
    title.find(qn("a:defRPr")).attrib.update({"sz": f"{_TITLE_SIZE}00", "b": "1"})
    title.find(f".//{qn('a:schemeClr')}").set("val", "tx2")
    for subtitle in cover.element.xpath("//a:lvl1pPr"):
        subtitle.set("algn", "l")
        subtitle.find(qn("a:defRPr")).set("sz", "2000")
    # PowerPoint looks for the notes' master in this list, which python-pptx leaves out.
    notes = deck.part.relate_to(deck.notes_master.part, RELATIONSHIP_TYPE.NOTES_MASTER)
    listed = f'<p:notesMasterIdLst {nsdecls("p", "r")}><p:notesMasterId r:id="{notes}"/>'
    deck.element.sldMasterIdLst.addnext(parse_xml(f"{listed}</p:notesMasterIdLst>"))
    return deck


def _add_slide(deck: Presentation, slide: Slide) -> Sheet:
    """Add a slide with all but its figure."""
    layout = deck.slide_layouts[_TITLE_ONLY if slide.figure else _WITH_TEXT]
    sheet: Sheet = deck.slides.add_slide(layout)
    title, room = _TITLE, _ASIDE if slide.figure else _BODY
    if isinstance(slide.figure, Chart):
        title, room = _TITLE._replace(width=_BY_PICTURE.width), _BY_PICTURE
        shape = sheet.shapes.title
        shape.left, shape.top, shape.width, shape.height = title.lengths
    _set_title(sheet, slide.title, title, _TITLE_SIZE)
    texts = [block for block in slide.words if isinstance(block, Text)]
    facts = [fact for block in slide.words if isinstance(block, Facts) for fact in block.facts]
    if facts:
        room = room._replace(height=room.height - _FACTS_HEIGHT - 12)
        top, step = room.top + room.height + 12, (room.width + 24) / len(facts)
        for place, fact in enumerate(facts):
            box = Box(room.left + place * step, top, step - 24, _FACTS_HEIGHT)
            tile = [
                Text(fact.label, "heading"),
                Text(fact.value, "lead"),
                Text(fact.meaning, "note"),
            ]
            _write(sheet.shapes.add_textbox(*box.lengths), tile, box, 16)
    for block in slide.words:
        if isinstance(block, Cards):
            room = room._replace(width=_CARDS.left - room.left - 36)
            _add_cards(sheet, block.cards)
    if not slide.figure:
        _write(sheet.placeholders[1], texts, room, 20)
    elif texts:
        _write(sheet.shapes.add_textbox(*room.lengths), texts, room, 15)
    if slide.footnote:
        footnote = [Text(slide.footnote, "note")]
        _write(sheet.shapes.add_textbox(*_FOOTNOTE.lengths), footnote, _FOOTNOTE, 14)
    if slide.notes:
        sheet.notes_slide.notes_text_frame.text = "\n".join(map(plain, slide.notes))
    number = deepcopy(list(layout.placeholders)[-1].element)
    number.nvSpPr.cNvPr.id = max(shape.shape_id for shape in sheet.shapes) + 1
    sheet.shapes.title.element.addnext(number)
    _add_mark(sheet, _MARK, colour(slide.cluster) if slide.cluster else INK)
    return sheet


def _add_cards(sheet: Sheet, cards: Sequence[Card]) -> None:
    """List a few clusters, each after a bar of its colour."""
    box = _CARDS._replace(height=min(_CARDS.height / len(cards), 84))
    texts = [[Text(card.name, "plain"), Text(card.size, "note")] for card in cards]
    size = min(_fitting_size(each, box._replace(height=box.height - 8), 18) for each in texts)
    for place, card in enumerate(cards):
        at = box._replace(top=box.top + place * box.height)
        _write(sheet.shapes.add_textbox(*at.lengths), texts[place], at, size)
        _add_mark(sheet, Box(at.left - 16, at.top + 2, 6, 2.3 * size), colour(card.cluster))


def _add_mark(sheet: Sheet, box: Box, fill: str) -> None:
    """Draw a bar of colour."""
    mark = sheet.shapes.add_shape(MSO_SHAPE.RECTANGLE, *box.lengths)
    mark.element.remove(mark.element.find(qn("p:style")))  # the template's outline and shadow
    mark.fill.solid()
    mark.fill.fore_color.rgb = rgb(fill)


def _set_title(sheet: Sheet, title: str, box: Box, largest: int) -> None:
    box = box._replace(width=0.96 * box.width)  # bold letters are wider
    size = _fitting_size([Text(title)], box._replace(height=_LINE * largest), largest)
    if size < 0.75 * largest:  # too small on one line
        size = _fitting_size([Text(title)], box, largest)
    run = sheet.shapes.title.text_frame.paragraphs[0].add_run()
    run.text = plain(title)
    if size != _TITLE_SIZE:
        run.font.size = Pt(size)


def _fitting_size(texts: Sequence[Text], box: Box, largest: int) -> int:
    """Return the largest size at which texts fit. PowerPoint would shrink them only on an edit."""
    for size in range(largest, _LEAST_SIZE, -1):
        height = 0.0
        for place, text in enumerate(texts):
            scale, _, _, above = _TONES[text.tone]
            height += lines_of(text.text, size * scale, box.width) * size * scale * _LINE
            height += above * size if place else 0
        if height <= box.height:
            return size
    return _LEAST_SIZE


def _write(shape: Shape, texts: Sequence[Text], box: Box, largest: int) -> None:
    shape.left, shape.top, shape.width, shape.height = box.lengths
    frame, size = shape.text_frame, _fitting_size(texts, box, largest)
    frame.word_wrap, frame.auto_size = True, MSO_AUTO_SIZE.NONE
    frame.margin_left = frame.margin_right = frame.margin_top = frame.margin_bottom = Pt(0)
    for place, text in enumerate(texts):
        scale, is_bold, ink, above = _TONES[text.tone]
        paragraph = frame.add_paragraph() if place else frame.paragraphs[0]
        paragraph.space_before = Pt(above * size if place else 0)
        layout = paragraph._p.get_or_add_pPr()
        layout.attrib.update({"marL": "0", "indent": "0"})
        layout.append(layout.makeelement(qn("a:buNone")))
        _add_run(paragraph, text.text, round(size * scale), is_bold, ink)


def _add_run(paragraph: _Paragraph, text: str, size: int, is_bold: bool, ink: str) -> None:
    run = paragraph.add_run()
    run.text, run.font.size, run.font.bold = plain(text), Pt(size), is_bold
    run.font.color.rgb = rgb(ink)


def _add_picture(sheet: Sheet, chart: Chart, room: Box) -> None:
    picture = sheet.shapes.add_picture(io.BytesIO(to_image(chart.spec, "png")), 0, 0)
    scale = min(room.width / picture.width, room.height / picture.height)
    width, height = picture.width * scale, picture.height * scale
    box = Box(room.left + (room.width - width) / 2, room.top, width, height)
    picture.left, picture.top, picture.width, picture.height = box.lengths
    picture.element.nvPicPr.cNvPr.set("descr", plain(f"{chart.title}. {chart.caption}"))


def _table_parts(table: Table, room: Box) -> Iterator[tuple[Panel, list[float]]]:
    """Divide a table evenly among slides. Each part has the header, and its rows' heights."""
    for panel in panels(page_table(table), room.width, _TABLE_SIZE, least_share=1):
        header, *rows = panel.rows
        head, *heights = (_row_height(row, panel.widths) for row in panel.rows)
        n_parts = math.ceil(len(rows) / max((room.height - head) // max(heights, default=1), 1))
        step = math.ceil(len(rows) / max(n_parts, 1)) or 1
        for at in range(0, len(rows), step):
            part = Panel(panel.widths, [header, *rows[at : at + step]])
            yield part, [head, *heights[at : at + step]]


def _row_height(row: list[Cell], widths: list[float]) -> float:
    cells = zip(row, widths, strict=True)
    lines = max(lines_of(cell.text, _TABLE_SIZE, width - 2 * CELL_MARGIN) for cell, width in cells)
    return lines * _TABLE_SIZE * _LINE + 2 * CELL_MARGIN


def _add_table(sheet: Sheet, panel: Panel, heights: list[float], room: Box) -> None:
    table = sheet.shapes.add_table(len(panel.rows), len(panel.widths), *room.lengths).table
    table.horz_banding = False
    spare = min(max(room.height - sum(heights), 0) / len(heights), _TABLE_SIZE)
    for column, width in zip(table.columns, panel.widths, strict=True):
        column.width = Pt(width)
    for place, (row, cells) in enumerate(zip(table.rows, panel.rows, strict=True)):
        row.height = Pt(heights[place] + spare)
        for drawn, cell in zip(row.cells, cells, strict=True):
            drawn.margin_left = drawn.margin_right = Pt(CELL_MARGIN)
            drawn.margin_top = drawn.margin_bottom = Pt(CELL_MARGIN)
            drawn.vertical_anchor = MSO_ANCHOR.MIDDLE
            drawn.fill.solid()
            tint = TINTS.get(cell.look, "#ffffff") if place else "#e6e9ee"
            drawn.fill.fore_color.rgb = rgb(tint)
            paragraph = drawn.text_frame.paragraphs[0]
            paragraph.alignment = PP_ALIGN.LEFT if cell.look == "text" else PP_ALIGN.CENTER
            _add_run(paragraph, cell.text or " ", _TABLE_SIZE, not place, INK)
