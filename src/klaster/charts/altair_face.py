"""Specs as Altair charts that show in a notebook without a network."""

import json
from typing import Any

import altair as alt

from klaster.charts.images import to_image
from klaster.charts.spec import Spec, inlined
from klaster.charts.style import THEME


class _ScriptSafe(json.JSONEncoder):
    """Keeps a label such as ``</script>`` from ending the script that holds it."""

    def encode(self, o: Any) -> str:
        return super().encode(o).replace("<", "\\u003c")


class _Offline(alt.TopLevelMixin):
    """Adds the theme on the way out, since Altair will not combine charts that carry one."""

    def to_dict(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        spec = super().to_dict(*args, **kwargs)
        if (kwargs.get("context") or {}).get("top_level", True):
            own = spec.get("config", {})
            spec["config"] = alt.utils.update_nested(THEME, own, copy=True)
        return spec

    def to_html(self, *args: Any, **kwargs: Any) -> str:
        return super().to_html(*args, **_script_safe(kwargs))

    def save(self, *args: Any, **kwargs: Any) -> None:
        super().save(*args, **_script_safe(kwargs))

    def _repr_mimebundle_(self, *args: Any, **kwargs: Any) -> Any:
        return {"image/svg+xml": to_image(self.to_dict(validate=False), "svg").decode()}


class LayerChart(_Offline, alt.LayerChart):
    """Altair's layered chart, shown offline."""


class ConcatChart(_Offline, alt.ConcatChart):
    """Altair's chart of several panels, shown offline."""


def as_altair(spec: Spec) -> alt.LayerChart | alt.ConcatChart:
    """Return a spec, whose top is layers or panels, as the Altair chart of that kind."""
    parts = _parts(inlined(spec))
    for key in ("autosize", "usermeta"):  # only a page needs them, and they bar combining charts
        parts.pop(key, None)
    return ConcatChart(**parts) if "concat" in spec else LayerChart(**parts)


def _parts(spec: Spec) -> Spec:
    parts = dict(spec)
    for key in parts.keys() & {"layer", "concat"}:
        parts[key] = [_view(view) for view in spec[key]]
    if "params" in parts:
        parts["params"] = [alt.VariableParameter(**param) for param in parts["params"]]
    if "encoding" in parts:
        kind = alt.SharedEncoding if "layer" in parts else alt.FacetedEncoding
        parts["encoding"] = kind(**parts["encoding"])
    return parts


def _view(spec: Spec) -> alt.LayerChart | alt.Chart:
    return (alt.LayerChart if "layer" in spec else alt.Chart)(**_parts(spec))


def _script_safe(options: dict[str, Any]) -> dict[str, Any]:
    return options | {"json_kwds": {"cls": _ScriptSafe, **(options.get("json_kwds") or {})}}
