"""A typing tool's rule as cells, and the formulas that classify one respondent by them.

No text of a user's goes into a formula: it stands in a cell, which the formula compares exactly.
So a quote, or a wildcard such as ``*``, is just a sign. Excel 2007 has every function used.
"""

from contextlib import suppress
from dataclasses import dataclass

from xlsxwriter.utility import xl_rowcol_to_cell

from klaster.analysis.typing_tool import ShortForm
from klaster.tables.preparation.fitted import Preparation, Scaling
from klaster.tables.preparation.transforms import Log
from klaster.tables.preparation.variables import UNTICKED, Variable, spell
from klaster.tables.reading.source import ColumnRule

RULE, ANSWERS = "Rule", "Answers"
FIRST_ROW = 4  # of the figures on both those sheets, from 0
FIRST_SCORE = 2  # the column of cluster 1 on the rule's sheet
# What a variable's working cell holds in place of a number.
MISSING, UNKNOWN = "missing", "unknown"
DAYS_TO_1970 = 25_569  # a sheet's number for the day from which a model counts

Cells = list[list[object]]


@dataclass(frozen=True)
class Item:
    """A variable, the place of its `question` among the tool's, and its rows on the two sheets.

    `minds_case` is for answers that differ only in their letters' case.
    """

    step: Scaling
    question: int
    rule_rows: range
    answer_rows: range
    minds_case: bool

    def value(self, typed: str) -> str:
        """Return the formula for the variable's value, as the model reads the cell `typed`."""
        variable = self.step.variable
        texts, values = (_range(ANSWERS, self.answer_rows, column) for column in (1, 2))
        if variable.within:
            option, mark = (_cell(ANSWERS, self.answer_rows.start, column) for column in (1, 3))
            wanted, listed = (
                f'{mark}&SUBSTITUTE(LOWER({x})," ","")&{mark}' for x in (option, typed)
            )
            return f"IF(ISNUMBER(FIND({wanted},{listed})),1,0)"
        value = f'"{UNKNOWN}"'
        if not variable.levels:
            number = f"IF(ISNUMBER({typed}),{typed},VALUE(TRIM({typed})))"
            shift = f"-{DAYS_TO_1970}" if variable.kind == "date" else ""
            value = f"IFERROR({number}{shift},{value})"
        if self.answer_rows:
            fold = "TRIM({})" if self.minds_case else "LOWER(TRIM({}))"
            is_same = f"EXACT({fold.format(texts)},{fold.format(typed)})"
            value = f"IFERROR(LOOKUP(2,1/{is_same},{values}),{value})"
        blank = "0" if variable.tick else f'"{MISSING}"'
        return f'IFERROR(IF(TRIM({typed})="",{blank},{value}),"{UNKNOWN}")'

    def points(self, value: str, cluster: int) -> str:
        """Return the formula for what the cell `value` adds to the score of a cluster from 0."""
        column, shape = FIRST_SCORE + cluster, self.step.shape
        if self.step.variable.kind == "category":
            return f"INDEX({_range(RULE, self.rule_rows, column)},{value}+1)"
        if isinstance(shape, Log):
            shifted, floor = f"{value}+{shape.offset!r}".upper(), repr(shape.floor).upper()
            value = f"(LN(MAX({shifted},{floor}))+MIN(({shifted})/{floor}-1,0))"
        return f"{_cell(RULE, self.rule_rows.start, column)}*{value}"


@dataclass(frozen=True)
class Working:
    """One respondent's working cells, in a row: whether to start, each value, and each score.

    The three rows that end at `names_row` hold each variable's least, greatest and name.
    """

    items: list[Item]
    k: int
    row: int
    first_column: int
    names_row: int

    def formulas(self, typed: list[str], entered: str) -> list[str]:
        """Return the cells' formulas, given each question's cell and the range of all entries."""
        started = self._at(0)
        values = [f'IF({started},{item.value(typed[item.question])},"")' for item in self.items]
        scores = []
        for cluster in range(self.k):
            terms = [item.points(self._at(1 + n), cluster) for n, item in enumerate(self.items)]
            total = "+".join([_cell(RULE, FIRST_ROW, FIRST_SCORE + cluster), *terms])
            scores.append(f'IF(COUNT({self._values()})={len(self.items)},{total},"")')
        return [f"COUNTA({entered})>0", *values, *scores]

    def cluster(self) -> str:
        """Return the formula for the cluster's number."""
        return self._if_scored(f"MATCH(MAX({self._scores}),{self._scores},0)")

    def name(self, cluster: str) -> str:
        """Return the formula for the name of the cluster whose number is in the cell `cluster`."""
        first, last = (_cell("", FIRST_ROW - 1, FIRST_SCORE + n) for n in (0, self.k - 1))
        return self._if_scored(f"INDEX({RULE}!{first}:{last},{cluster})")

    def probability(self, cluster: str) -> str:
        """Return the formula for the posterior of a cluster, given by its number or a cell."""
        scores = self._scores
        own, total = f"INDEX({scores},{cluster})", f"SUMPRODUCT(EXP({scores}-MAX({scores})))"
        return self._if_scored(f"EXP({own}-MAX({scores}))/{total}")

    def note(self) -> str:
        """Return the formula that names an answer which is unknown, missing or out of range."""
        values = self._values()
        least, greatest, names = (self._values(self.names_row - up) for up in (2, 1, 0))
        is_outside = f"ISNUMBER({values})*(({values}<{least})+({values}>{greatest}))"
        note = f'IFERROR("Outside the range of the study: "&LOOKUP(2,1/({is_outside}),{names}),"")'
        for state, words in {MISSING: "No answer: ", UNKNOWN: "Not a known answer: "}.items():
            note = f'IFERROR("{words}"&INDEX({names},MATCH("{state}",{values},0)),{note})'
        return note

    def _at(self, place: int) -> str:
        return str(xl_rowcol_to_cell(self.row, self.first_column + place, col_abs=True))

    def _values(self, row: int | None = None) -> str:
        first, last = 1, len(self.items)
        if row is None:
            return f"{self._at(first)}:{self._at(last)}"
        return ":".join(_cell("", row, self.first_column + place) for place in (first, last))

    @property
    def _scores(self) -> str:
        return f"{self._at(len(self.items) + 1)}:{self._at(len(self.items) + self.k)}"

    def _if_scored(self, formula: str) -> str:
        return f'IF(COUNT({self._scores})={self.k},{formula},"")'


def lay_out_rule(form: ShortForm) -> tuple[list[Item], Cells, Cells]:
    """Return the items, and the rows of the rule's sheet and of the answers' sheet."""
    readings = {each.name: each.rule for each in form.model.readings}
    slopes = iter(form.coefficients.to_numpy().tolist())
    items: list[Item] = []
    rule: Cells = [["Constant", "", *form.constants]]
    answers: Cells = []
    for step in form.model.steps()[0].scalings:
        variable, width = step.variable, Preparation((step,)).width
        known = _known_answers(variable, readings.get(variable.column, ColumnRule("empty")))
        rule_rows = range(FIRST_ROW + len(rule), FIRST_ROW + len(rule) + width)
        answer_rows = range(FIRST_ROW + len(answers), FIRST_ROW + len(answers) + len(known))
        minds_case = len({text.lower() for text in variable.levels}) < len(variable.levels)
        question = form.items.index(variable.column)
        items.append(Item(step, question, rule_rows, answer_rows, minds_case))
        unit = "for each unit of its logarithm" if step.shape else "for each unit"
        headings = variable.levels if variable.kind == "category" else [unit]
        rule += [[variable.name, heading, *next(slopes)] for heading in headings]
        mark = variable.separator.strip()
        answers += [[variable.name, as_typed(text), value, mark] for text, value in known.items()]
    return items, rule, answers


def as_typed(text: str) -> str | float:
    """Return a number's text as that number, which a sheet spells with its own decimal mark."""
    with suppress(ValueError):
        if spell(number := float(text)) == text and abs(number) < 1e15:
            return number
    return text


def _known_answers(variable: Variable, reading: ColumnRule) -> dict[str, object]:
    """Return the value of each answer that is not simply a number."""
    if variable.within:
        return {variable.tick: 1}
    if variable.tick:
        return {variable.tick: 1, **dict.fromkeys(sorted(UNTICKED), 0)}
    known: dict[str, object] = {level: place for place, level in enumerate(variable.levels)}
    known |= {answer.text: answer.score for answer in variable.answers}
    labelled = {code: known[label] for code, label in reading.value_labels if label in known}
    known |= {code: value for code, value in labelled.items() if code not in known}
    missing = [*map(spell, variable.missing_codes), *reading.missing_codes]
    return known | dict.fromkeys(missing, MISSING)


def _cell(sheet: str, row: int, column: int) -> str:
    address = xl_rowcol_to_cell(row, column, row_abs=True, col_abs=True)
    return f"{sheet}!{address}" if sheet else str(address)


def _range(sheet: str, rows: range, column: int) -> str:
    return f"{_cell(sheet, rows.start, column)}:{_cell('', rows.stop - 1, column)}"
