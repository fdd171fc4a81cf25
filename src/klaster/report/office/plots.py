"""Bars and lines as PowerPoint's own charts, with their numbers in a workbook inside."""

import math
import textwrap
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from pptx.chart.chart import Chart
from pptx.chart.data import CategoryChartData
from pptx.dml.color import RGBColor
from pptx.enum.chart import (
    XL_CHART_TYPE,
    XL_LABEL_POSITION,
    XL_LEGEND_POSITION,
    XL_MARKER_STYLE,
    XL_TICK_LABEL_POSITION,
    XL_TICK_MARK,
)
from pptx.oxml import parse_xml
from pptx.oxml.ns import nsdecls, qn
from pptx.slide import Slide
from pptx.util import Length, Pt

from klaster.charts.style import GREY, INK, MUTED, colour
from klaster.report.document import Plot
from klaster.report.office.fitting import lines_of, width_of
from klaster.report.office.package import hex_code, plain
from klaster.tables.writing.workbook import new_workbook, write_sheet

_MARKERS = [XL_MARKER_STYLE[name] for name in ("CIRCLE", "SQUARE", "TRIANGLE", "DIAMOND")]
_THICKEST_BAR = 56  # points
_NAMES_SHARE = 0.45  # of a bar chart's width, at most
_AXIS_ROOM = 44


class _Numbers(CategoryChartData):  # type: ignore[misc]
    """A chart's numbers. python-pptx's own workbook would make a formula of a name like =A1."""

    def __init__(self, frame: pd.DataFrame, number_format: str) -> None:
        super().__init__(number_format)
        self.frame = frame.rename(columns=plain).rename_axis(None)
        self.categories = self.frame.index.tolist()
        for name, values in self.frame.items():
            self.add_series(name, [value if math.isfinite(value) else None for value in values])

    @property
    def xlsx_blob(self) -> bytes:
        """The workbook, laid out as the chart expects: names down A, and a column a series."""
        cells = self.frame.reset_index(names=" ", allow_duplicates=True)
        with TemporaryDirectory() as folder:
            with new_workbook(path := Path(folder, "chart.xlsx")) as workbook:
                write_sheet(workbook, workbook.add_worksheet(), cells)
            return path.read_bytes()


def add_plot(slide: Slide, plot: Plot, place: tuple[Length, Length, Length, Length]) -> None:
    """Draw a plot at a `place`: its left, top, width and height."""
    is_shares = plot.kind == "bars" and not plot.labels
    kind = XL_CHART_TYPE.BAR_CLUSTERED if plot.kind == "bars" else XL_CHART_TYPE.LINE_MARKERS
    width, height, frame = place[2].pt, place[3].pt, plot.frame.rename(index=plain)
    if plot.kind == "bars":
        # The names are wrapped here, since LibreOffice would not, beside bars below zero.
        room = _NAMES_SHARE * width
        size = _name_size(frame.index, room, (height - _AXIS_ROOM) / len(frame))
        frame = frame.rename(index=lambda name: _wrapped(name, size, room))
    else:
        size = _name_size(frame.index, (width - 2 * _AXIS_ROOM) / len(frame) - 6, height / 4)
    numbers = _Numbers(frame, "0%" if is_shares else "0.0")
    chart = slide.shapes.add_chart(kind, *place, numbers).chart
    chart.has_title, chart.has_legend = False, plot.kind == "lines"
    chart.font.size, chart.font.color.rgb = Pt(12), rgb(INK)

    names, values = chart.category_axis, chart.value_axis
    names.tick_label_position = XL_TICK_LABEL_POSITION.LOW  # clear of the values below zero
    names.major_tick_mark = values.major_tick_mark = XL_TICK_MARK.NONE
    names.tick_labels.font.size = Pt(size)
    names.format.line.color.rgb = rgb(GREY)
    every_name = parse_xml(f'<c:tickLblSkip {nsdecls("c")} val="1"/>')
    names._element.find(qn("c:noMultiLvlLbl")).addprevious(every_name)
    values.minimum_scale, values.maximum_scale = plot.limits
    values.format.line.fill.background()
    values.major_gridlines.format.line.color.rgb = rgb("#e6e9ee")
    values.tick_labels.font.size, values.tick_labels.font.color.rgb = Pt(11), rgb(MUTED)
    title = values.axis_title.text_frame.paragraphs[0].add_run()
    title.text, title.font.size, title.font.bold = plain(plot.axis), Pt(11), False
    title.font.color.rgb = rgb(MUTED)
    if plot.limits[1] - plot.limits[0] <= 3:
        values.major_unit = 0.5
    if is_shares:  # the bars' own labels say it all
        values.visible = values.has_major_gridlines = values.has_title = False
    if plot.kind == "bars":
        longest = max(width_of(line, size) for name in frame.index for line in name.split("\n"))
        left = (longest + 16) / width
        _place_plot_area(chart, left, 0.01, 0.97 - left, 1 - _AXIS_ROOM / height)
        _bars(chart, plot, (height - _AXIS_ROOM) / len(frame))
    else:
        _lines(chart, plot)


def _bars(chart: Chart, plot: Plot, row: float) -> None:
    chart.category_axis.reverse_order = True  # the first row on top,
    chart.value_axis.tick_label_position = XL_TICK_LABEL_POSITION.HIGH  # and the scale below
    bars = chart.plots[0]
    bars.vary_by_categories = False
    bars.gap_width = round(100 * min(max(row / _THICKEST_BAR - 1, 0.5), 5))
    (series,) = bars.series
    series.invert_if_negative = False
    series.format.fill.solid()
    series.format.fill.fore_color.rgb = rgb(colour(plot.clusters[0]))
    labels = series.data_labels
    labels.show_value, labels.position = True, XL_LABEL_POSITION.OUTSIDE_END
    if not plot.labels:
        labels.font.size, labels.font.bold = Pt(14), True
        labels.number_format, labels.number_format_is_linked = "[<0.0995]0.0%;0%", False
    for place, cluster in enumerate(plot.clusters):
        if cluster != plot.clusters[0]:
            series.points[place].format.fill.solid()
            series.points[place].format.fill.fore_color.rgb = rgb(colour(cluster))
    for place, text in enumerate(plot.labels):
        label = series.points[place].data_label
        run = label.text_frame.paragraphs[0].add_run()
        run.text, run.font.size = plain(text), Pt(12)
        label.text_frame.word_wrap, label.position = False, XL_LABEL_POSITION.OUTSIDE_END


def _lines(chart: Chart, plot: Plot) -> None:
    chart.legend.position, chart.legend.include_in_layout = XL_LEGEND_POSITION.TOP, False
    # Upright names wrap. Left to itself, PowerPoint would slant them and cut them short.
    (names,) = chart.category_axis._element.xpath("c:txPr/a:bodyPr")
    names.attrib.update({"rot": "0", "vert": "horz"})
    for series, cluster in zip(chart.plots[0].series, plot.clusters, strict=True):
        ink, marker = rgb(colour(cluster)), series.marker
        series.smooth = False
        series.format.line.color.rgb, series.format.line.width = ink, Pt(2)
        marker.style, marker.size = _MARKERS[(cluster - 1) % len(_MARKERS)], 9
        marker.format.fill.solid()
        marker.format.fill.fore_color.rgb = marker.format.line.color.rgb = ink


def _name_size(names: pd.Index, width: float, height: float) -> int:
    """Return the largest size of type at which each name fits its room, with no word broken."""
    for size in range(14, 9, -1):
        lines = max(lines_of(name, size, width) for name in names)
        words = (word for name in names for word in name.split())
        if lines * size * 1.2 <= height and all(width_of(word, size) <= width for word in words):
            return size
    return 9


def _wrapped(name: str, size: int, width: float) -> str:
    share = width / max(width_of(name, size), width)
    return textwrap.fill(name, max(int(len(name) * share), 1))


def _place_plot_area(chart: Chart, *shares: float) -> None:
    """Fix the plot's left, top, width and height, so that long names have room to wrap in."""
    sides = "".join(f'<c:{side} val="{at:.4f}"/>' for side, at in zip("xywh", shares, strict=True))
    layout = (
        f'<c:layout {nsdecls("c")}><c:manualLayout><c:layoutTarget val="inner"/>'
        f'<c:xMode val="edge"/><c:yMode val="edge"/>{sides}</c:manualLayout></c:layout>'
    )
    chart._chartSpace.plotArea.insert(0, parse_xml(layout))


def rgb(ink: str) -> RGBColor:
    """Return a colour such as #0072b2 as python-pptx takes it."""
    return RGBColor.from_string(hex_code(ink))
