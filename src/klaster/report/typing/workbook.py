"""The sheets of a typing tool: one respondent, a batch, the accuracy, and the rule."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

import pandas as pd
from xlsxwriter import Workbook
from xlsxwriter.format import Format
from xlsxwriter.utility import xl_range, xl_range_abs, xl_rowcol_to_cell
from xlsxwriter.worksheet import Worksheet

from klaster.analysis.typing_tool import ShortForm
from klaster.charts import style
from klaster.formatting import number, percent, plural, series
from klaster.report.sheets import NOTE_LOOK, height_of, start_sheet, write_cell
from klaster.report.typing.formulas import (
    ANSWERS,
    FIRST_ROW,
    RULE,
    Cells,
    Item,
    Working,
    lay_out_rule,
)
from klaster.tables.writing.workbook import new_workbook

BATCH_ROWS = 1_000

_BOX = {"border": 1, "border_color": style.RULE, "valign": "vcenter"}
_ENTRY = _BOX | {"bg_color": "#fff9e5", "align": "center"}
_HEADING = {"bold": True, "bg_color": style.ACCENT, "font_color": "#ffffff", "text_wrap": True}
_LOOKS: dict[str, dict[str, object]] = {
    "note": NOTE_LOOK,
    "heading": _HEADING | {"valign": "vcenter", "indent": 1},
    "over_figures": _HEADING | {"valign": "vcenter", "align": "center"},
    "text": {"text_wrap": True, "valign": "vcenter", "align": "left", "indent": 1},
    "entry": _ENTRY,
    "date_entry": _ENTRY | {"num_format": "yyyy-mm-dd"},
    "text_entry": _ENTRY | {"num_format": "@"},
    "result": {"bold": True, "align": "center", "valign": "vcenter"},
    "share": {"num_format": "0%", "align": "center", "valign": "vcenter"},
    "points": {"num_format": "0.0000", "align": "center"},
    "warning": {"font_color": "#b2182b"},
}


def write_typing_workbook(form: ShortForm, path: Path) -> None:
    """Write the workbook, whose formulas give typed answers the cluster that the model gives."""
    with new_workbook(path) as workbook:
        _Writer(workbook, form).write()


class _Writer:
    """Fills the sheets. `asked` holds, for each question, the first of its items."""

    def __init__(self, workbook: Workbook, form: ShortForm) -> None:
        self.workbook, self.form, self.k = workbook, form, form.model.k
        self.looks: dict[str, Format] = {name: workbook.add_format(_LOOKS[name]) for name in _LOOKS}
        self.items, self.rule, self.answers = lay_out_rule(form)
        self.asked = [next(own) for _, own in groupby(self.items, lambda item: item.question)]
        self.names = [str(form.model.names.get(n, f"Cluster {n}")) for n in range(1, self.k + 1)]

    def write(self) -> None:
        self._one_respondent()
        self._batch()
        self._accuracy()
        reading = (
            "A cluster's score is its constant plus the points for each answer, and the highest "
            "score wins. This is a linear discriminant rule. The other sheets' formulas read it."
        )
        headings = ["Variable", "Points", *self.names]
        self._table(RULE, reading, headings, self.rule, [28, 30], "points")
        reading = "The words and codes that the formulas know, and the value that each stands for."
        headings = ["Variable", "Answer", "Value", "Between choices"]
        self._table(ANSWERS, reading, headings, self.answers, [28, 40], "result")

    def _one_respondent(self) -> None:
        form, widths = self.form, [60, 26, 44]
        reading = plural(
            len(form.items),
            "Type the answer in the yellow cell.",
            "Type all {count} answers in the yellow cells.",
        )
        accuracy = percent(form.accuracy.iloc[-1])
        reading += f" In validation, {accuracy} of respondents got their own cluster."
        sheet = self._sheet("One respondent", "Typing tool", reading, widths)
        self._headings(sheet, FIRST_ROW - 1, ["Question", "Answer", "Answers in the study"], {1})
        rows = range(FIRST_ROW, FIRST_ROW + len(form.items))
        for row, column, item in zip(rows, form.items, self.asked, strict=True):
            label, hint = form.labels.get(column), self._hint(item)
            question = f"{label} ({column})" if label else column
            self._put(sheet, row, 0, question, "text")
            sheet.write_blank(row, 1, None, self._entry_look(item))
            self._put(sheet, row, 2, hint, "text")
            sheet.set_row(row, max(height_of(question, widths[0]), height_of(hint, widths[2])))
            self._guide(sheet, item, range(row, row + 1), 1)
        working = Working(self.items, self.k, FIRST_ROW, len(widths) + 1, FIRST_ROW - 1)
        typed = [xl_rowcol_to_cell(row, 1) for row in rows]
        self._working_headings(sheet, working)
        self._work(sheet, working, typed, f"{typed[0]}:{typed[-1]}")

        row = rows.stop + 1
        self._headings(sheet, row, ["Result", "", ""], set())
        results = self._results(working, xl_rowcol_to_cell(row + 1, 1))
        for down, (heading, formula, look) in enumerate(results, row + 1):
            self._put(sheet, down, 0, heading, "text")
            self._formula(sheet, down, 1, formula, look)
        row += len(results) + 2
        self._headings(sheet, row, ["Each cluster", "Probability", ""], {1})
        for place, name in enumerate(self.names, start=1):
            self._put(sheet, row + place, 0, name, "text")
            self._formula(sheet, row + place, 1, working.probability(str(place)), "share")
        sheet.print_area(0, 0, row + self.k, len(widths) - 1)
        sheet.set_selection(FIRST_ROW, 1, FIRST_ROW, 1)

    def _batch(self) -> None:
        form, count = self.form, len(self.form.items)
        reading = (
            "Type or paste one respondent to a row, with the columns in this order. For more than "
            f"{BATCH_ROWS:,}, copy a whole row down."
        )
        widths = [13, *[18] * count, 10, *([26] if form.model.names else []), 13, 48]
        sheet = self._sheet("Batch", "A batch of respondents", reading, widths)
        rows, first_working = range(FIRST_ROW, FIRST_ROW + BATCH_ROWS), len(widths) + 1
        for place, (column, item) in enumerate(zip(form.items, self.asked, strict=True), start=1):
            self._put(sheet, FIRST_ROW - 2, place, form.labels.get(column, ""), "note")
            self._guide(sheet, item, rows, place)
        if form.labels:
            sheet.set_row(FIRST_ROW - 2, max(height_of(text, 16) for text in form.labels.values()))
        looks = [self.looks["entry"], *map(self._entry_look, self.asked)]
        for row in rows:
            for place, entry in enumerate(looks):
                sheet.write_blank(row, place, None, entry)
            working = Working(self.items, self.k, row, first_working, FIRST_ROW - 1)
            typed = [xl_rowcol_to_cell(row, place) for place in range(1, count + 1)]
            self._work(sheet, working, typed, xl_range(row, 0, row, count))
            results = self._results(working, xl_rowcol_to_cell(row, count + 1))
            for place, (_, formula, look) in enumerate(results, start=count + 1):
                self._formula(sheet, row, place, formula, look)
        headings = ["Respondent", *form.items, *(heading for heading, _, _ in results)]
        self._headings(sheet, FIRST_ROW - 1, headings, set(range(len(headings) - 1)))
        sheet.set_row(FIRST_ROW - 1, max(height_of(column, 16) for column in form.items))
        self._working_headings(sheet, working)
        sheet.freeze_panes(FIRST_ROW, 1)
        sheet.repeat_rows(FIRST_ROW - 1)

    def _accuracy(self) -> None:
        form = self.form
        sizes = [cluster.size for cluster in form.model.clusters]
        reading = (
            "The share of the study's respondents who get their own cluster, when neither the "
            "choice of questions nor the rule has seen them (ten-fold cross-validation). Always "
            f"guessing the largest cluster would give {percent(max(sizes) / sum(sizes))}. This "
            "workbook is the last row."
        )
        rows: Cells = [
            [n, form.labels.get(item, item), form.accuracy[n], *form.cluster_accuracy.loc[n]]
            for n, item in enumerate(form.items, start=1)
        ]
        headings = ["Questions", "The last one added", "All", *self.names]
        self._table("Accuracy", reading, headings, rows, [11, 56], "share")

    def _results(self, working: Working, cluster: str) -> list[tuple[str, str, str]]:
        """Return each result's heading, formula and look. The first goes in the cell `cluster`."""
        name = [("Name", working.name(cluster), "result")] if self.form.model.names else []
        return [
            ("Cluster", working.cluster(), "result"),
            *name,
            ("Probability", working.probability(cluster), "share"),
            ("Note", working.note(), "warning"),
        ]

    def _work(self, sheet: Worksheet, working: Working, typed: list[str], entered: str) -> None:
        for place, formula in enumerate(working.formulas(typed, entered), working.first_column):
            self._formula(sheet, working.row, place, formula)

    def _working_headings(self, sheet: Worksheet, working: Working) -> None:
        """Head the working columns, and fold them away."""
        first, row = working.first_column, working.names_row
        variables = [item.step.variable for item in self.items]
        for place, heading in enumerate(["Started", *(v.name for v in variables), *self.names]):
            self._put(sheet, row, first + place, heading)
        for place, variable in enumerate(variables):
            ends = (0, len(variable.levels)) if variable.levels else self.form.ranges.iloc[place]
            for up, end in zip((2, 1), ends, strict=True):
                self._put(sheet, row - up, first + 1 + place, end)
        last = first + len(variables) + self.k
        sheet.set_column(first, last, 12, None, {"level": 1, "hidden": True})
        sheet.set_column(last + 1, last + 1, None, None, {"collapsed": True})

    def _hint(self, item: Item) -> str:
        variable = item.step.variable
        if variable.within:
            options = (
                each.step.variable.tick for each in self.items if each.question == item.question
            )
            return f"Any of {series(options, 20)}, with “{variable.separator}” between them"
        if variable.tick:
            return f"{variable.tick}, or a blank"
        if variable.levels or variable.answers:
            return "; ".join(variable.levels or (answer.text for answer in variable.answers))
        ends = self.form.ranges.loc[variable.name]
        if variable.kind == "date":
            return " to ".join(pd.to_datetime(ends, unit="D").dt.strftime("%Y-%m-%d"))
        return " to ".join(number(end) if end % 1 == 0 else f"{end:,.6g}" for end in ends)

    def _guide(self, sheet: Worksheet, item: Item, rows: range, column: int) -> None:
        """Offer a question's words in a list. Other answers are left to the note."""
        variable, first = item.step.variable, item.answer_rows.start
        if not variable.tick and (count := len(variable.levels or variable.answers)):
            words = f"={ANSWERS}!{xl_range_abs(first, 1, first + count - 1, 1)}"
            guide = {"validate": "list", "source": words, "show_error": False}
            sheet.data_validation(rows[0], column, rows[-1], column, guide)

    def _entry_look(self, item: Item) -> Format:
        variable = item.step.variable
        if variable.kind == "date":
            return self.looks["date_entry"]
        # As text, since a sheet would take 18-24, 007 or 2,3 for a date or a number.
        return self.looks["text_entry" if variable.levels or variable.answers else "entry"]

    def _table(
        self,
        name: str,
        reading: str,
        headings: list[str],
        rows: Cells,
        widths: list[int],
        look: str,
    ) -> None:
        """Add a sheet whose first columns, of these `widths`, name the rows of its figures."""
        figures = range(len(widths), len(headings))
        sheet = self._sheet(name, name, reading, [*widths, *[14] * len(figures)])
        self._headings(sheet, FIRST_ROW - 1, headings, set(figures))
        sheet.set_row(FIRST_ROW - 1, max(height_of(headings[place], 12) for place in figures))
        for row, cells in enumerate(rows, FIRST_ROW):
            for place, cell in enumerate(cells):
                self._put(sheet, row, place, cell, look if place in figures else "text")

    def _sheet(self, name: str, title: str, reading: str, widths: Sequence[int]) -> Worksheet:
        sheet = self.workbook.add_worksheet(name)
        start_sheet(self.workbook, sheet, title, reading, widths)
        return sheet

    def _headings(self, sheet: Worksheet, row: int, texts: list[str], centred: set[int]) -> None:
        for place, text in enumerate(texts):
            self._put(sheet, row, place, text, "over_figures" if place in centred else "heading")

    def _put(self, sheet: Worksheet, row: int, place: int, cell: object, look: str = "") -> None:
        write_cell(sheet, row, place, cell, self.looks.get(look))

    def _formula(self, sheet: Worksheet, row: int, place: int, text: str, look: str = "") -> None:
        # A viewer that calculates nothing then shows what the formulas give for no answers.
        sheet.write_formula(row, place, f"={text}", self.looks.get(look), "")
