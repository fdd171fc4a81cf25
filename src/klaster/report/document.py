"""The neutral document. Its forms, such as the page, Word and the terminal's, cannot disagree.

All text is plain: no form reads it as markup. `brief` marks what the terminal summary shows.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal, TypeVar

import pandas as pd

from klaster.arrays import Ints
from klaster.charts.vega.spec import Spec

Style = Literal["auto", "mixed", "percent", "share", "p", "plain", "cluster", "shaded", "by_row"]
RowKind = Literal["base", "mean", "share", "letters", "index"]


@dataclass(frozen=True)
class Text:
    """A paragraph. A `lead` is a conclusion in large type, and a `note` is small print.

    A `reference` is one work in a list of them.
    """

    text: str
    tone: Literal["plain", "lead", "note", "warning", "heading", "reference"] = "plain"
    brief: bool = False


@dataclass(frozen=True)
class Command:
    """A command line to copy."""

    text: str
    brief: bool = False


@dataclass(frozen=True)
class Fact:
    """A headline figure, already worded, and what it means."""

    label: str
    value: str
    meaning: str = ""


@dataclass(frozen=True)
class Facts:
    """A row of headline figures."""

    facts: Sequence[Fact]
    brief: bool = False


@dataclass(frozen=True)
class Card:
    """A cluster at a glance. Its `name` may be empty."""

    cluster: int
    name: str
    size: str
    share: float
    text: str
    facts: Sequence[Fact] = ()

    @property
    def in_words(self) -> str:
        """Return the title for forms that have no numbered chips."""
        return f"Cluster {self.cluster} {self.name}".strip()


@dataclass(frozen=True)
class Cards:
    """The clusters side by side."""

    cards: Sequence[Card]
    brief: bool = False


@dataclass(frozen=True)
class Column:
    """How a column is headed and written.

    Attributes
    ----------
    style
        "auto" gives all its numbers the same decimals if it can. "mixed" is for rows in different
        units, and gives each number four digits. Both add more where the spread is small.
        "percent" takes shares from 0 to 1, and "share" also tints them, as "shaded" tints
        values from -1 to 1. "plain" is for years and codes. "cluster" shows the clusters'
        numbers in their colours. "by_row" follows the table's `row_kinds`.
    cluster
        The cluster whose number and colour go before the heading.
    peers
        A name shared by the columns that are read against each other along a row, such as a mean
        and the ends of its interval. Without one, a table's "mixed" columns are all peers.
    """

    heading: str
    style: Style = "auto"
    cluster: int | None = None
    peers: str = ""

    @property
    def in_words(self) -> str:
        """Return the heading for forms that have no colours."""
        return f"Cluster {self.cluster} {self.heading}".strip() if self.cluster else self.heading


def interval_columns(key: str, heading: str, style: Style = "auto") -> dict[str, Column]:
    """Head an estimate and its 95% interval, `ci_low` to `ci_high`, so that their digits differ."""
    headings = {key: heading, "ci_low": "95% from", "ci_high": "to"}
    return {name: Column(text, style, peers=key) for name, text in headings.items()}


@dataclass(frozen=True)
class Table:
    """A table of numbers, with a `caption` on how to read it.

    Attributes
    ----------
    name
        Its snake_case key in the JSON form, which holds the whole frame.
    frame
        The numbers. The index is shown too, unless it is an unnamed range.
    columns
        The columns to show, in order, with their headings; it may also head the index, by its
        name. Without it, all are shown under their own names, as typed.
    words
        By the name of a column or an index, what a reader sees in place of each code in it.
    row_kinds
        For a cross table, what each row holds. Its index is then the variable and the row's
        heading, and its rows keep their order. A cell of None is left blank.
    """

    name: str
    title: str
    frame: pd.DataFrame
    caption: str = ""
    _: KW_ONLY
    columns: Mapping[Any, str | Column] | None = None
    words: Mapping[Any, Mapping[Any, str]] = field(default_factory=dict)
    style: Style = "auto"
    brief: bool = False
    row_kinds: Sequence[RowKind] = ()


@dataclass(frozen=True)
class Chart:
    """A chart, such as ``charts.dendrogram.spec(tree)``. `name` is its figure file's stem."""

    name: str
    title: str
    spec: Spec
    caption: str = ""


@dataclass(frozen=True)
class Folded:
    """Detail that the page keeps closed until it is asked for."""

    title: str
    blocks: Sequence["Block"]


@dataclass(frozen=True)
class ByK:
    """Blocks for each number of clusters. The page holds all; other forms, the document's `k`."""

    variants: Mapping[int, Sequence["Block"]]


Block = Text | Command | Facts | Cards | Table | Chart | Folded | ByK
Kind = TypeVar("Kind")


@dataclass(frozen=True)
class Section:
    """The answer to one of the reader's questions."""

    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Plot:
    """Bars or lines, as numbers that a slide's reader can edit.

    Attributes
    ----------
    frame
        A row for each bar or each point of a line, and a column for each series.
    axis
        What the numbers are.
    clusters
        Whose colour each bar, or each line, wears.
    limits
        The ends of the axis, so that several slides can share one scale.
    labels
        The text at the end of each bar. Without them the numbers are shares, and show themselves.
    """

    kind: Literal["bars", "lines"]
    frame: pd.DataFrame
    axis: str
    clusters: Sequence[int]
    limits: tuple[float, float]
    labels: Sequence[str] = ()


@dataclass(frozen=True)
class Slide:
    """One point of a talk: a figure, with `words` beside it, or the words alone.

    `cluster` is the one that it is about, if any. `notes` are for the speaker.
    """

    title: str
    figure: Plot | Table | Chart | None = None
    words: Sequence[Text | Facts | Cards] = ()
    footnote: str = ""
    cluster: int | None = None
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class Directory:
    """The rows that the page's search can find.

    Attributes
    ----------
    labels, clusters, names
        Each row's label; and by k, each row's cluster from 1 and the clusters' names.
    n_charted
        How many of the first rows the charts know, by their places here.
    note
        What to add when no row has the very label that was typed.
    is_partial
        Whether these are only a sample of the rows that were clustered.
    """

    labels: Sequence[str]
    clusters: Mapping[int, Ints]
    names: Mapping[int, Mapping[int, str]]
    n_charted: int
    note: str
    is_partial: bool


@dataclass(frozen=True)
class Document:
    """A report. `k` is the variant on show at first, if any block varies by k.

    `looks` has, by k and cluster, the number whose colour it wears on the page.
    `slides` cuts it down to a talk, if it makes one. That is done only when it is asked for.
    """

    title: str
    subtitle: str
    sections: Sequence[Section]
    k: int | None = None
    directory: Directory | None = None
    slides: Callable[[], Iterable[Slide]] | None = None
    looks: Mapping[int, Mapping[int, int]] = field(default_factory=dict)

    def blocks(self) -> Iterator[Block]:
        """Yield every block in reading order, unfolded, for the document's own `k`."""
        for section in self.sections:
            yield from self._unfold(section.blocks)

    def find(self, kind: type[Kind]) -> list[Kind]:
        """Return the blocks of one kind."""
        return [block for block in self.blocks() if isinstance(block, kind)]

    def _unfold(self, blocks: Iterable[Block]) -> Iterator[Block]:
        for block in blocks:
            if isinstance(block, Folded):
                yield from self._unfold(block.blocks)
            elif isinstance(block, ByK):
                yield from self._unfold(block.variants.get(self.k or 0, ()))
            else:
                yield block
