"""Text columns: one spelling for each category."""

import unicodedata
from collections import defaultdict

import pyarrow as pa
import pyarrow.compute as pc

# With more different values than this, a column holds names, and names that differ stay apart.
_MOST_CATEGORIES = 10_000


def composed(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Join accents to their letters, as macOS does not."""
    foreign = pc.unique(cells.filter(pc.invert(pc.string_is_ascii(cells))))
    split = foreign.filter(pc.match_substring_regex(foreign, r"\pM")).to_pylist()
    return respelled(cells, {text: unicodedata.normalize("NFC", text) for text in split})


def usual_spellings(cells: pa.ChunkedArray) -> dict[str, str]:
    """Map the spellings that differ only in case or spacing to the most frequent of them."""
    if len(pc.unique(cells[: 2 * _MOST_CATEGORIES])) > _MOST_CATEGORIES:
        return {}
    counted = pc.value_counts(cells.drop_null())
    if len(counted) > _MOST_CATEGORIES:
        return {}
    counts = dict(zip(*(part.to_pylist() for part in counted.flatten()), strict=True))
    spellings = defaultdict(list)
    for text in sorted(counts, key=lambda text: (-counts[text], len(text), text)):
        spellings[_key(text)].append(text)
    if len(spellings) > max(3, sum(counts.values()) / 2):
        return {}
    return {text: usual for usual, *others in spellings.values() for text in others}


def respelled(cells: pa.ChunkedArray, changes: dict[str, str]) -> pa.ChunkedArray:
    """Return the cells with whole values replaced."""
    if not changes:
        return cells
    places = pc.index_in(cells, pa.array(list(changes)))
    return pc.coalesce(pc.take(pa.array(list(changes.values())), places), cells)


def _key(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().removesuffix(".").split())
