"""The short summary that a command prints: the blocks marked `brief`."""

import re
from itertools import accumulate

from rich import box
from rich.cells import cell_len
from rich.console import Console, JustifyMethod, RenderableType
from rich.table import Table as RichTable
from rich.text import Text as RichText

from klaster.charts.style import colour
from klaster.formatting import MISSING
from klaster.report.document import Block, Cards, Command, Document, Facts, Table, Text
from klaster.report.grid import GridColumn, lay_out

_MOST_ROWS = 20
_LONGEST_WORD = 30
_WIDEST = 100
_TONES = {"lead": "bold", "plain": "", "note": "dim", "warning": "yellow", "heading": "bold"}
# Control codes, and the marks that reorder the text around them.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_ASCII = str.maketrans(
    {MISSING: "-", "×": "x", "²": "2", "·": "-", "∞": "inf", "≤": "<=", "−": "-"}
    | {"η": "eta", "λ": "lambda", "χ": "chi", "“": '"', "”": '"'}
)


def print_summary(document: Document, console: Console | None = None) -> None:
    """Print the document's brief blocks, to standard output unless `console` is given."""
    console = console or Console()
    summary = _Summary(console.encoding, console.width)
    for block in document.blocks():
        if getattr(block, "brief", False):
            # A wrapped command could not be pasted.
            whole = isinstance(block, Command)
            width = None if whole or isinstance(block, Table) else min(console.width, _WIDEST)
            console.print(summary.draw(block), width=width, soft_wrap=whole)
            if not (isinstance(block, Text) and block.tone == "lead"):
                console.print()


class _Summary:
    """Draws blocks with text that the terminal can encode and will not obey."""

    def __init__(self, encoding: str, width: int) -> None:
        self.width = width
        self.encoding = encoding

    def draw(self, block: Block) -> RenderableType:
        if isinstance(block, Table):
            return self._table(block)
        if isinstance(block, Cards):
            return self._cards(block)
        if isinstance(block, Facts):
            grid = RichTable.grid(padding=(0, 2))
            for fact in block.facts:
                grid.add_row(self._text(fact.label), self._text(fact.value, "bold"))
            return grid
        assert isinstance(block, Text | Command)
        return self._text(block.text, _TONES[block.tone] if isinstance(block, Text) else "")

    def _text(self, text: str, style: str = "") -> RichText:
        text = _UNPRINTABLE.sub(" ", text)
        if not self.encoding.startswith("utf"):
            text = text.translate(_ASCII)
        return RichText(text.encode(self.encoding, "replace").decode(self.encoding), style)

    def _cards(self, block: Cards) -> RichTable:
        grid = RichTable.grid(padding=(0, 2))
        for justify in ("left", "right", "left"):
            grid.add_column(justify=justify, overflow="fold")
        for card in block.cards[:_MOST_ROWS]:
            title = self._text(card.in_words, f"bold {colour(card.cluster)}")
            grid.add_row(title, self._text(card.size), self._text(card.text))
        if len(block.cards) > _MOST_ROWS:
            grid.add_row("", "", f"{len(block.cards) - _MOST_ROWS} more are in the report.")
        return grid

    def _table(self, table: Table) -> RichTable:
        grid = lay_out(table, _MOST_ROWS)
        needs = [_longest_word(each) for each in grid]
        fitting = sum(used - 3 <= self.width for used in accumulate(need + 3 for need in needs))
        cut_short = len(table.frame) > _MOST_ROWS or fitting < len(grid)
        grid = grid[: max(fitting, 1)]
        drawn = RichTable(
            title=self._text(table.title, "bold"),
            title_justify="left",
            caption="The rest is in the report." if cut_short else None,
            caption_justify="left",
            box=box.SIMPLE_HEAD,
            show_edge=False,
            pad_edge=False,
            min_width=min(len(table.title), _WIDEST),
        )
        # Left to itself, Rich makes a tight table too wide, and then crops its last column.
        unused = max(0, self.width + 3 - sum(need + 3 for need in needs[: len(grid)]))
        for shown, need in zip(grid, needs, strict=False):
            heading = self._text(shown.column.in_words)
            justify: JustifyMethod = "right" if shown.is_numeric else "left"
            extra = min(unused, max(map(cell_len, [heading.plain, *shown.texts()])) - need)
            unused -= extra
            drawn.add_column(heading, justify=justify, width=need + extra, overflow="fold")
        for row in zip(*(shown.texts() for shown in grid), strict=True):
            drawn.add_row(*map(self._text, row))
        return drawn


def _longest_word(shown: GridColumn) -> int:
    """Return the width below which a column would break its words."""
    words = " ".join([shown.column.in_words, *shown.texts()]).split()
    return min(max(map(cell_len, words), default=1), _LONGEST_WORD)
