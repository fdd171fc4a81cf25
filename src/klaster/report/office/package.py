"""What Word's and PowerPoint's files share: their text, their theme and their zip archive."""

import io
import re
import zipfile
from collections.abc import Callable
from html import escape
from typing import IO

from klaster.charts import style
from klaster.charts.vega.spec import NOT_IN_XML

FONT = "Arial"  # as in the charts, and the font whose widths `text_width` knows

_PROPERTIES = (
    '<?xml version="1.0" encoding="UTF-8" standalone="yes"?><cp:coreProperties '
    'xmlns:cp="http://schemas.openxmlformats.org/package/2006/metadata/core-properties" '
    'xmlns:dc="http://purl.org/dc/elements/1.1/"><dc:title>{}</dc:title></cp:coreProperties>'
)
_THEME_COLOURS = {"dk2": style.INK} | {f"accent{n}": style.colour(n) for n in range(1, 7)}


def plain(text: str) -> str:
    """Return text on one line, without the control characters that the files cannot hold."""
    return re.sub(r"[\t\r\n]", " ", NOT_IN_XML.sub(" ", text))


def hex_code(colour: str) -> str:
    """Write a colour such as #0072b2 as Office does."""
    return colour.removeprefix("#").upper()


def packed(save: Callable[[IO[bytes]], None], title: str) -> bytes:
    """Return the file that `save` writes, in the charts' font and colours.

    Its only property is its title, and it holds no dates, so the same input gives the same bytes.
    """
    written, result = io.BytesIO(), io.BytesIO()
    save(written)
    with zipfile.ZipFile(written) as source, zipfile.ZipFile(result, "w") as archive:
        for name in source.namelist():
            content = source.read(name)
            if name == "docProps/core.xml":
                content = _PROPERTIES.format(escape(plain(title))).encode()
            elif name.endswith("/theme/theme1.xml"):
                content = _themed(content.decode()).encode()
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return result.getvalue()


def is_template_leftover(relationship: str) -> bool:
    """Say whether a type of part tells of the library's blank template, and not of this file."""
    return relationship.endswith(("/thumbnail", "/extended-properties", "/printerSettings"))


def _themed(theme: str) -> str:
    """Put the look in the theme, where a reader can swap it for a house style in one step."""
    theme = re.sub(r'<a:latin typeface="[^"+]*"', f'<a:latin typeface="{FONT}"', theme)
    for slot, colour in _THEME_COLOURS.items():
        theme = re.sub(rf'(<a:{slot}>\s*<a:srgbClr val=")\w+', rf"\g<1>{hex_code(colour)}", theme)
    return theme
