"""The drawing library that a page carries, kept on disk because packing it takes seconds."""

import os
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from uuid import uuid4

import vl_convert


@cache
def vega_bundle() -> str:
    """Return Vega, Vega-Lite and Vega-Embed as one script."""
    places = [folder / f"vega-{version('vl-convert-python')}.js" for folder in _cache_folders()]
    for place in places:
        with suppress(OSError):
            return place.read_bytes().decode()
    script = vl_convert.javascript_bundle()  # type: ignore[call-arg]  # its stub is wrong
    for place in places:
        with suppress(OSError):  # with no writable folder, each run packs it again
            place.parent.mkdir(parents=True, exist_ok=True)
            draft = place.with_suffix(f".{uuid4().hex}")
            draft.write_bytes(script.encode())
            draft.replace(place)
            break
    return script


def _cache_folders() -> list[Path]:
    """Return the places where compiled kernels are kept too: by the code, else the user's own."""
    folders = [Path(__file__).parent / "__pycache__"]
    with suppress(RuntimeError):  # no home folder
        own = os.environ.get("LOCALAPPDATA") or os.environ.get("XDG_CACHE_HOME")
        folders.append(Path(own or Path.home() / ".cache") / "klaster")
    return folders
