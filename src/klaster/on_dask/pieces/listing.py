"""The files that a name, a folder or a glob stands for."""

import glob
import re
from pathlib import Path

from klaster.errors import KlasterError
from klaster.tables.writing.atomic import Location

_SUFFIXES = (".parquet", ".parq", ".pq", ".csv", ".tsv", ".txt")
_PASSED_OVER = re.compile(r"[._].*|.*-klaster(-[a-z]+)?|.*-assigned\.parquet")


def list_files(given: Location) -> tuple[Path, list[Path]]:
    """Return the folder that the files are under, and the files, with part 2 before part 10."""
    path = Path(given).expanduser()
    if path.is_file():
        return path.parent, [path]
    if path == Path("-"):
        raise KlasterError("Workers cannot read standard input. Save it as a file, and name that.")
    if path.is_dir():
        root, files = path, _tables_under(path)
    else:
        root = next((folder for folder in path.parents if folder.is_dir()), Path())
        pattern = str(path.relative_to(root))
        found = [root / name for name in glob.glob(pattern, root_dir=root, recursive=True)]  # noqa: PTH207
        files = [file for file in found if file.is_file() and not file.name.startswith("_")]
        files += [file for folder in found if folder.is_dir() for file in _tables_under(folder)]
    if not files:
        raise KlasterError(f"There is no Parquet or CSV file at '{given}'.")
    return root, sorted(set(files), key=_natural_order)


def _tables_under(folder: Path) -> list[Path]:
    """Pass over what tools keep beside their data, such as _SUCCESS, and earlier results."""
    return [
        file
        for file in folder.rglob("*")
        if file.name.lower().removesuffix(".gz").endswith(_SUFFIXES)
        and not any(map(_PASSED_OVER.fullmatch, file.relative_to(folder).parts))
        and file.is_file()
    ]


def _natural_order(file: Path) -> tuple[str, str]:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), file.as_posix()), file.as_posix()
