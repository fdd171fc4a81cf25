"""``results.json``: a run's headline figures and every table of its document, for programs."""

import json
from collections.abc import Mapping
from typing import Any

from klaster.report.document import Document
from klaster.report.records import table_records
from klaster.tables.writing.atomic import Location, atomic_output
from klaster.version import __version__


def write_results(
    document: Document, path: Location, headlines: Mapping[str, Any] | None = None
) -> None:
    """Write `headlines`, the version and the document's tables as strict JSON, atomically."""
    results = {**(headlines or {}), "version": __version__, "tables": table_records(document)}
    text = json.dumps(results, ensure_ascii=False, allow_nan=False, indent=1)
    with atomic_output(path) as draft:
        draft.write_bytes(text.encode(errors="backslashreplace") + b"\n")
