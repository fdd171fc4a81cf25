"""A blank Word document: its paper, and the named styles that hold all of its look."""

import docx
from docx.document import Document as WordFile
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls, qn
from docx.shared import Mm, Pt, RGBColor

from klaster.charts.style import ACCENT, INK, MUTED, RULE
from klaster.report.office.fitting import CELL_MARGIN
from klaster.report.office.package import hex_code, is_template_leftover

TEXT_WIDTH, TEXT_HEIGHT = Mm(170).pt, Mm(253).pt  # on A4
TABLE_SIZE = 8
TWIPS = 20  # to a point
W = nsdecls("w")

# By name: the size, whether it is bold, the colour, and the space before and after.
_PARAGRAPHS = {
    "Normal": (10.5, False, INK, 0, 7),
    "Title": (24, True, INK, 0, 4),
    "Subtitle": (11, False, MUTED, 0, 12),
    "Heading 1": (16, True, INK, 20, 6),
    "Heading 2": (12, True, INK, 14, 4),
    "Caption": (10, True, INK, 12, 2),
    "Footer": (9, False, MUTED, 0, 0),
    "Lead": (13, True, ACCENT, 0, 6),
    "Note": (9, False, MUTED, 2, 6),
    "Legend": (9, False, MUTED, 0, 5),
    "Warning": (10.5, False, INK, 4, 7),
    "Command": (9, False, INK, 2, 8),
    "Bibliography": (10, False, INK, 0, 4),
    "Figure": (10.5, False, INK, 2, 10),
    "Table Text": (TABLE_SIZE, False, INK, 2, 2),
    "Table Number": (TABLE_SIZE, False, INK, 2, 2),
    "After Table": (4, False, INK, 0, 4),
}
_TABLE_STYLE = f"""
<w:style {W} w:type="table" w:customStyle="1" w:styleId="ReportTable">
  <w:name w:val="Report Table"/><w:basedOn w:val="TableNormal"/>
  <w:tblPr>
    <w:tblBorders>
      <w:top w:val="single" w:sz="8" w:color="{hex_code(INK)}"/>
      <w:bottom w:val="single" w:sz="8" w:color="{hex_code(INK)}"/>
      <w:insideH w:val="single" w:sz="2" w:color="{hex_code(RULE)}"/>
    </w:tblBorders>
    <w:tblCellMar>
      <w:left w:w="{CELL_MARGIN * TWIPS:.0f}" w:type="dxa"/>
      <w:right w:w="{CELL_MARGIN * TWIPS:.0f}" w:type="dxa"/>
    </w:tblCellMar>
  </w:tblPr>
  <w:tblStylePr w:type="firstRow">
    <w:rPr><w:b/></w:rPr>
    <w:tcPr>
      <w:tcBorders><w:bottom w:val="single" w:sz="6" w:color="{hex_code(INK)}"/></w:tcBorders>
      <w:vAlign w:val="bottom"/>
    </w:tcPr>
  </w:tblStylePr>
</w:style>"""


def blank_document() -> WordFile:
    """Return an empty A4 document that has every style which the report uses."""
    file = docx.Document()
    for key, relationship in list(file.part.package.rels.items()):
        if is_template_leftover(relationship.reltype):
            del file.part.package.rels[key]
    paper = file.sections[0]
    paper.page_width, paper.page_height = Mm(210), Mm(297)
    paper.left_margin = paper.right_margin = Mm(20)
    paper.top_margin = paper.bottom_margin = Mm(22)

    # The template asks for Word 2010's layout, and for a Japanese font for Chinese characters.
    settings = file.settings.element
    settings.find(qn("w:themeFontLang")).set(qn("w:eastAsia"), "zh-CN")
    for setting in settings.xpath("//w:compatSetting[@w:name='compatibilityMode']"):
        setting.set(qn("w:val"), "15")

    styles = file.styles
    for name, (size, is_bold, colour, before, after) in _PARAGRAPHS.items():
        if name not in styles:
            added = styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH, builtin=name == "Bibliography")
            added.base_style = styles["Normal"]
        font, layout = styles[name].font, styles[name].paragraph_format
        # False would undo the bold of a table's header.
        font.size, font.bold, font.italic = Pt(size), is_bold or None, None
        font.color.rgb = RGBColor.from_string(hex_code(colour))
        layout.space_before, layout.space_after = Pt(before), Pt(after)
        layout.line_spacing = 1.15 if name in ("Normal", "Warning") else 1
        layout.keep_with_next = name.startswith(("Heading", "Caption", "Legend", "Lead"))
        layout.widow_control = True
    styles["Command"].font.name = "Courier New"
    styles["Warning"].paragraph_format.left_indent = Pt(14)
    styles["Warning"].font.italic = True
    styles["Bibliography"].paragraph_format.left_indent = Pt(24)
    styles["Bibliography"].paragraph_format.first_line_indent = Pt(-24)
    styles["Table Text"].paragraph_format.left_indent = Pt(CELL_MARGIN)
    styles["Table Number"].paragraph_format.alignment = WD_ALIGN_PARAGRAPH.RIGHT
    styles["Footer"].paragraph_format.alignment = WD_ALIGN_PARAGRAPH.CENTER
    meaning = styles.add_style("Meaning", WD_STYLE_TYPE.CHARACTER)
    meaning.font.color.rgb = RGBColor.from_string(hex_code(MUTED))
    styles.element.append(parse_xml(_TABLE_STYLE))
    return file
