"""The apostrophe that keeps a spreadsheet from running a CSV cell as a formula."""

import pyarrow as pa
import pyarrow.compute as pc

# Apostrophes that are already there count too, so that taking one off is always exact.
_FORMULA = r"[' ]*[=+\-@\t\r]"
_SIGNED_NUMBER = r"^ *(-|[+-]\p{Sc}?[.,]?\d[\d.,\p{Zs}]*([eE][+-]?\d+)?[%\p{Sc}]? *)$"


def guard(cells: pa.Array) -> pa.Array:
    """Put an apostrophe before each cell that would be run. Signed numbers need none."""
    suspect = pc.match_substring_regex(cells, f"^{_FORMULA}")
    runs = pc.invert(pc.match_substring_regex(cells.filter(suspect), _SIGNED_NUMBER))
    if not runs.true_count:
        return cells
    guarded = pc.utf8_replace_slice(cells, 0, 0, "'")
    return pc.if_else(pc.replace_with_mask(suspect, suspect, runs), guarded, cells)


def unguard(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Take off the apostrophes that `guard` puts on."""
    if not pc.any(pc.starts_with(cells, "'")).as_py():
        return cells
    return pc.replace_substring_regex(cells, f"^'({_FORMULA})", r"\1")
