"""How the clusters differ: their means and their distributions."""

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from klaster.arrays import Ints
from klaster.charts.basic import shades
from klaster.charts.clusters import ClusterKey, Names
from klaster.charts.style import INK
from klaster.charts.text import Titles, text_width, titled, wrap
from klaster.charts.vega.parts import (
    PHONE_WIDTH,
    TIP,
    chart,
    figure,
    fluid,
    footnote,
    headings,
    layer,
    lookup,
    named_rows,
    ordinal,
    panels,
    quantity,
    reference_line,
    short_number,
)
from klaster.charts.vega.spec import ChartData, Spec
from klaster.errors import KlasterError, choose
from klaster.formatting import decimals_for, digits_for

if TYPE_CHECKING:
    from klaster.explain.profiles.profile import Profile

Variables = Sequence[Hashable] | None

_MOST_MEANS = 30
_MOST_DISTRIBUTIONS = 9
_MOST_SHADED = 80
_MOST_ACROSS = 15
_ROOM, _LEAST_CELL = 730, 38  # pixels: for names and cells together, and for a mean's digits
_LARGE_FORM = ".3s"
_Z_TITLE = "SDs from the overall mean"


@chart
def means(
    profile: "Profile", *, variables: Variables = None, names: Names = None, titles: Titles = None
) -> Spec:
    """Draw each cluster's means with their 95% intervals, in standard deviations.

    Parameters
    ----------
    profile
        The result of `klaster.profile`.
    variables
        The measures to show. By default, the 30 on which the clusters differ most.
    names
        Names for clusters, by their numbers.
    titles
        Longer names for variables, such as an SPSS file's labels, to show after their own.

    Examples
    --------
    >>> import klaster as kl
    >>> iris = kl.read_table("tests/reference/data/iris.csv")
    >>> profile = kl.profile(iris.select_dtypes("number"), iris["Species"])
    >>> chart = kl.charts.means(profile)
    """
    key = ClusterKey.of(profile.clusters.index, names)
    chosen, shown, note = _strongest(profile, variables, titles, _MOST_MEANS)
    data = _cells(profile, chosen, key, "z", "z_low", "z_high", "mean")
    count = len(key.numbers)
    step = min(4, 22 / count)
    shift = {"yOffset": {"expr": f"(datum.place - {(count - 1) / 2}) * {step}"}}
    y, height, phone = named_rows("variable", shown, 44 if len(chosen) <= 8 else 30, grid=True)
    where = {"x": quantity("z", _Z_TITLE), "y": y}
    colour = key.colour()
    point = {"type": "point", "filled": True, "size": 70 if count < 7 else 48, "opacity": 1}
    layers = [
        reference_line("x", 0),
        layer(
            {"type": "line", "orient": "horizontal", "opacity": 0.35, **shift},
            **where,
            color=colour,
        ),
        # The interval of a cluster of two or three rows would stretch the axis past all the means.
        layer(
            {"type": "rule", "strokeWidth": 1.5, "clip": True, **shift},
            x="z_low",
            x2="z_high",
            y=y,
            color=colour,
        ),
        layer(point | shift, **where, color=colour, shape=key.shape(), tooltip=TIP),
    ]
    z = [0, *(value for value in data.columns["z"] if isinstance(value, float))]
    where["x"]["scale"] = {"domain": [min(z) - 0.4, max(z) + 0.4], "nice": False}
    tip = _tip(shown, key, "'mean ' + " + _written("mean"))
    return fluid(data, layers, height, phone=phone, transform=[tip], **note)


@chart
def mean_matrix(
    profile: "Profile", *, variables: Variables = None, names: Names = None, titles: Titles = None
) -> Spec:
    """Shade each cluster's means, for many variables or clusters. The options are as in `means`.

    Examples
    --------
    >>> import klaster as kl
    >>> iris = kl.read_table("tests/reference/data/iris.csv")
    >>> profile = kl.profile(iris.select_dtypes("number"), iris["Species"])
    >>> chart = kl.charts.mean_matrix(profile)
    """
    key = ClusterKey.of(profile.clusters.index, names)
    count = len(key.numbers)
    # Many clusters continue in further bands below, where their numbers still have room.
    bands = np.array_split(np.arange(count), -(-count // _MOST_ACROSS))
    most = max(_MOST_SHADED // len(bands), 1)
    chosen, shown, note = _strongest(profile, variables, titles, most)
    across = len(bands[0])
    names_width = min(1.1 * max(map(text_width, shown)) + 1, 380, _ROOM - _LEAST_CELL * across)
    step = min(110, int(_ROOM - names_width) // across)
    y, height, phone = named_rows(
        "variable", shown, 22 if len(chosen) <= 30 else 16, None, names_width
    )
    top = headings(list(key.short_captions(4 * step if step >= 80 else 150).values()), step)
    x = ordinal("place", key.numbers, key.title, orient="top", **top)
    shade = shades("z", "Shade: SDs from the overall mean", 2)
    ink = {"expr": f"abs(datum.z) > 1.3 ? 'white' : '{INK}'"}
    text = {"type": "text", "fontSize": 10, "fill": ink, "text": {"expr": _written("mean")}}
    data = _cells(profile, chosen, key, "z", "mean")
    tip = _tip(shown, key, "'mean ' + " + _written("mean"))
    views = []
    for band in bands:
        where = {"x": x | {"scale": {"domain": band.tolist()}}, "y": y}
        layers = [
            layer({"type": "rect", "stroke": "white"}, **where, color=shade, tooltip=TIP),
            layer(text | {"limit": step}, **where, tooltip=TIP),
        ]
        within = {"filter": f"inrange(datum.place, [{band[0]}, {band[-1]}])"}
        views.append(figure(data, layers, step * len(band), height, transform=[within, tip]))
    if key.is_numbered:  # a phone has room for their numbers only
        phone["x"] = ordinal("place", key.numbers)["axis"] | {"title": key.title}
        phone["x"] |= {"labelAlign": "center", "labelBaseline": "bottom"}
        phone["width"] = max(_LEAST_CELL * across, PHONE_WIDTH - min(names_width, 170) - 20)
    whole = views[0] if len(views) == 1 else panels(views, 1)
    return whole | note | {"usermeta": {"phone": phone}}


@chart
def distributions(
    profile: "Profile", *, variables: Variables = None, names: Names = None, titles: Titles = None
) -> Spec:
    """Draw box plots by cluster in the variables' own units, from the 5th to the 95th percentile.

    The options are as in `means`. By default there are up to nine variables.

    Examples
    --------
    >>> import klaster as kl
    >>> iris = kl.read_table("tests/reference/data/iris.csv")
    >>> profile = kl.profile(iris.select_dtypes("number"), iris["Species"])
    >>> chart = kl.charts.distributions(profile, variables=["Petal.Length"])
    """
    key = ClusterKey.of(profile.clusters.index, names)
    count = len(key.numbers)
    most = _MOST_DISTRIBUTIONS if count <= 12 else 6 if count <= 24 else 3  # to fit on a page
    chosen, shown, note = _strongest(profile, variables, titles, most)
    data = _cells(profile, chosen, key, "p05", "q1", "median", "q3", "p95")
    captions = key.numbers if key.is_numbered else list(key.short_captions(110).values())
    y, colour = ordinal("place", captions), key.colour(legend=bool(names))
    across = 2 if len(chosen) in (1, 2, 4) else 3
    width, views = 330 if across == 2 else 205, []
    for place, lines in enumerate(wrap(shown, width + 10, 3, 12)):
        x = quantity("p05", None, tickCount=4, labelOverlap=True)
        x["axis"]["title"] = lines if lines[1:] else lines[0]
        if data.columns["form"][place] == _LARGE_FORM:
            x["axis"]["labelExpr"] = short_number("datum.value")
        layers = [
            layer({"type": "rule"}, x=x, x2="p95", y=y, color=colour),
            layer(
                {"type": "bar", "height": 11, "minBandSize": 3},
                x="q1",
                x2="q3",
                y=y,
                color=colour,
                tooltip=TIP,
            ),
            layer(
                {"type": "tick", "color": INK, "thickness": 2, "size": 13, "opacity": 1},
                x="median",
                y=y,
            ),
        ]
        size = {"width": width, "height": (17 if count <= 24 else 14) * count + 4}
        views.append(
            {"layer": layers, "transform": [{"filter": f"datum.variable == {place}"}], **size}
        )
    middle = f"'median ' + {_written('median')} + ', middle half ' + {_written('q1')}"
    tip = _tip(shown, key, f"{middle} + ' to ' + {_written('q3')}")
    return panels(views, across, data=data, transform=[tip], **note)


def _strongest(
    profile: "Profile", variables: Variables, titles: Titles, most: int
) -> tuple[Ints, list[str], Spec]:
    """Return the places of the measures to show, in order; their titles; and any footnote."""
    known: pd.Index = profile.overall.index
    if variables is None:
        offered = np.arange(len(known))
    else:
        offered = known.get_indexer(
            [name if name in known else choose("measure", name, known) for name in variables]
        )
    if not len(offered):
        raise KlasterError("There are no measures to draw: the profile has only categories.")
    chosen, note = offered, ""
    if len(offered) > most:
        strength = np.nansum(profile.strengths**2, axis=0)[offered]
        chosen = offered[np.sort(np.argsort(-strength, kind="stable")[:most])]
        note = f"The {most} of {len(offered):,} variables on which the clusters differ most."
    return chosen, titled(known[chosen], titles), footnote(note)


def _cells(profile: "Profile", chosen: Ints, key: ClusterKey, *statistics: str) -> ChartData:
    place, variable = np.indices((len(key.numbers), len(chosen))).reshape(2, -1)
    # Variables differ in their units, so their numbers go as lists, which are not rounded.
    found = profile.summary.statistics(chosen)
    numbers = {name: found[name].ravel().tolist() for name in statistics}
    extent = profile.overall.iloc[chosen][["mean", "sd", "min", "max"]].to_numpy(np.float64)
    forms = np.array([_number_form(mean, sd, max(-low, high)) for mean, sd, low, high in extent])
    cluster = np.array(key.numbers)[place]
    return ChartData(
        place=place, variable=variable, cluster=cluster, form=forms[variable], **numbers
    )


def _number_form(mean: float, sd: float, largest: float) -> str:
    """Return the format whose digits follow a variable's spread."""
    if not sd > 0:
        return ",.2f"
    digits = digits_for([mean, mean + sd])
    if largest >= 1e6 and digits == 3:
        return _LARGE_FORM
    return f",.{min(decimals_for(max(abs(mean), sd), digits), 12)}f"


def _written(field: str) -> str:
    """Return an expression that writes a field in its variable's format, with B for billions."""
    number = f"replace(format(datum.{field}, datum.form), 'G', 'B')"
    return f"(isValid(datum.{field}) ? {number} : '')"


def _tip(shown: list[str], key: ClusterKey, numbers: str) -> Spec:
    variable = lookup(dict(enumerate(shown)), "datum.variable")
    return {"calculate": f"{key.tip()} + '\\n' + {variable} + ': ' + {numbers}", "as": "tip"}
