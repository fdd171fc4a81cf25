"""The analysis cut down to a talk for a client, who calls the clusters segments."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from klaster.analysis.findings import Findings
from klaster.charts.text import has_names, row_names
from klaster.explain.profiles.profile import Profile
from klaster.formatting import numbers, percent, series
from klaster.narrative.analysis.common import distinct_labels, member_names, whole_of
from klaster.narrative.analysis.methods import methods_paragraph
from klaster.narrative.analysis.verdict import (
    cautions,
    conclusion,
    figures,
    other_solutions,
    suggests_groups,
)
from klaster.report.document import (
    Card,
    Cards,
    Chart,
    Column,
    Document,
    Facts,
    Plot,
    Slide,
    Table,
    Text,
)

# What one slide holds, and can still be read from across a room.
_MOST_SIZES = 15
_MOST_MARKS = 7
_MOST_FACTS = 4
_MOST_MEMBERS = 8
_MOST_LINES = 6
_MOST_POINTS, _MOST_LONG_NAMES = 12, 7
_SHORT_NAME = 9  # letters
_LONGEST_PHRASE = 90  # letters; a longer description or rule is left to the speaker's notes
_MOST_COMPARED = 35  # a questionnaire is shown whole; of a wider table, only the most telling
_LEAST_V_TEST = 2  # a smaller difference is within chance
_LEAST_Z = 0.1  # and a smaller one than this, however sure, is too slight to tell a client of
_SCALE = "Standard deviations from the overall mean"


def slides(findings: Findings, report: Document) -> Iterator[Slide]:
    """Give the verdict, the sizes, each segment, the comparison, the map and the method."""
    solution = findings.solution
    cards = report.find(Cards)[0].cards
    # Descriptions stand in for names in the headings, if they all fit there.
    titled = cards
    if all(card.name or len(card.text) <= _LONGEST_PHRASE for card in cards):
        titled = [replace(card, name=card.name or card.text) for card in cards]
    yield _verdict(findings, titled)
    if solution.k > 1:
        yield from _sizes(cards)
        traits = _traits(findings, solution.profile) if solution.profile else None
        yield from (_segment(findings, card, traits) for card in titled)
        if traits is not None:
            # A few remote rows would flatten the other segments' lines.
            main = [card for card in cards if card.cluster not in solution.gaps.outliers]
            compared = main if len(main) > 1 else cards
            is_shown = traits["cluster"].isin([card.cluster for card in compared])
            yield from _comparison(findings, compared, traits[traits["is_clustered"] & is_shown])
    for chart in report.find(Chart):
        if chart.name == "map":
            yield Slide("The segments on a map", chart, [Text(chart.caption)])
    paragraph, references = methods_paragraph(findings, solution)
    yield Slide("How the segments were found", words=[paragraph, *references])


def _verdict(findings: Findings, cards: Sequence[Card]) -> Slide:
    """Lead with what the client can use. Without gaps, that is the segments and not their lack."""
    solution = findings.solution
    headline, reasons = conclusion(findings, solution)
    notes: list[str] = []
    count = solution.k - len(solution.gaps.outliers)
    is_tested = findings.assessment.significance and len(solution.gaps.pairs)
    is_gapless = solution.verdict != "separated" and not suggests_groups(findings, solution)
    if count > 1 and is_tested and is_gapless:
        notes = [headline, *reasons]
        headline = f"These {count} segments divide a continuum: each runs into another."
        if solution.gaps.outliers:
            headline = f"The {count} main segments divide a continuum: each runs into another."
        reasons = [
            "Use them to describe and address different parts of the whole. A case near a border "
            "could as well belong to the next segment."
        ]
        if solution.verdict == "none":
            reasons.append(
                "Data with no groups at all would give segments as tight, so these are a "
                "convenience and not a discovery."
            )
    words: list[Text | Cards] = [Text(reason) for reason in reasons]
    words += map(Text, other_solutions(findings, solution))
    words += [Text(caution, "warning") for caution in cautions(findings, solution)]
    if 1 < len(cards) <= _MOST_LINES:
        words.append(Cards([replace(card, name=_name(card)) for card in cards]))
    facts = Facts(list(figures(findings, solution)))
    footnote = "Each segment is one cluster of the analysis."
    return Slide(headline, words=[*words, facts], footnote=footnote, notes=notes)


def _sizes(cards: Sequence[Card]) -> Iterator[Slide]:
    limits = 0, min(1.12 * max(card.share for card in cards), 1.1)
    for title, places in _parts("The sizes of the segments", len(cards), _MOST_SIZES):
        shown = cards[places]
        frame = pd.DataFrame({"Share": [card.share for card in shown]}, list(map(_name, shown)))
        yield Slide(title, Plot("bars", frame, "Share", [card.cluster for card in shown], limits))


def _segment(findings: Findings, card: Card, traits: pd.DataFrame | None) -> Slide:
    who, plot, footnote = list(_members(findings, card)), None, ""
    if traits is not None:
        own = traits[traits["cluster"] == card.cluster].sort_values("size", ascending=False)
        # A category that is rare here says less than the one that is common in its place.
        own = own[own["is_measure"] | (own["z"] > 0)].drop_duplicates("variable")
        who = [*_outside_traits(own[~own["is_clustered"]]), *who]
        if len(marks := own[own["is_clustered"]].head(_MOST_MARKS)):
            plot = _marks(card.cluster, marks.sort_values("z", ascending=False))
            footnote = (
                "The bars show what marks this segment most. Each gives its mean or share, and in "
                f"brackets that of {whole_of(findings.solution)}."
            )
    if card.cluster in findings.solution.gaps.outliers:
        who.insert(0, Text("These are only outliers: a few remote rows."))
    words = [Text(card.size, "lead"), *([Text("Who is in it", "heading"), *who] if who else [])]
    notes = [card.text, *(f"{fact.label}: {fact.value} {fact.meaning}" for fact in card.facts)]
    return Slide(_name(card), plot, words, footnote, card.cluster, notes)


def _marks(cluster: int, marks: pd.DataFrame) -> Plot:
    labels = ["{} ({})".format(*_written(mark)) for _, mark in marks.iterrows()]
    low, high = min(marks["z"].min(), 0), max(marks["z"].max(), 0)
    room = (high - low or 1) * (0.5 if low and high else 0.35)  # for the longest bars' labels
    limits = _round_limits(low and low - room, high and high + room)
    frame = pd.DataFrame({_SCALE: marks["z"].to_numpy()}, marks["name"])
    return Plot("bars", frame, _SCALE, [cluster] * len(marks), limits, labels)


def _outside_traits(traits: pd.DataFrame) -> Iterator[Text]:
    """Say how a segment differs in the variables that did not make it, such as age."""
    clear = traits[(traits["v_test"].abs() >= _LEAST_V_TEST) & (traits["size"] >= _LEAST_Z)]
    for _, trait in clear.head(_MOST_FACTS).iterrows():
        value, overall = _written(trait)
        if trait["is_measure"]:
            yield Text(f"{trait['name']}: {value} on average, against {overall} overall.")
        else:
            yield Text(f"{trait['name']}: {value}, against {overall} overall.")
    if len(traits) and clear.empty:
        alike = series(traits["title"], 3, "or")
        yield Text(f"It does not clearly differ from the whole in {alike}.")


def _members(findings: Findings, card: Card) -> Iterator[Text]:
    """Name a segment's rows if they have names, and give its rule."""
    rows, solution = findings.sample.rows, findings.solution
    if members := member_names(findings, solution).get(card.cluster):
        yield Text(f"It holds {series(members, _MOST_MEMBERS)}.")
        if len(members) <= 2:  # neither is more typical, and no rule is needed
            return
    (exemplar,) = row_names(rows, [solution.quality.clusters["exemplar"][card.cluster]])
    if has_names(rows) or solution.profile is None:
        yield Text(f"Its most typical member is {exemplar}.")
    own = solution.profile.clusters.loc[card.cluster] if solution.profile else None
    if own is not None and 0 < len(own["rule"]) <= _LONGEST_PHRASE:
        rule = re.sub("(?<=[≤>] )-", "−", own["rule"])  # a line may break after a hyphen
        yield Text(
            f"As a rule of thumb, {rule}. That holds for {percent(own['coverage'])} of the "
            f"segment, and {percent(own['precision'])} of those for whom it holds are in it."
        )


def _comparison(findings: Findings, cards: Sequence[Card], traits: pd.DataFrame) -> Iterator[Slide]:
    """Set the segments side by side: a few as lines and shares, and many as a shaded table."""
    whole = whole_of(findings.solution)
    if len(cards) > _MOST_LINES:
        shown, note = _most_telling(traits, _MOST_LONG_NAMES, cards, "z")
        reading = (
            f"Each figure is in standard deviations from the mean of {whole}: red is above it, "
            f"and blue below. {note}"
        )
        if len(shown):
            columns = {name: Column(name, "shaded") for name in shown.index}
            table = Table("comparison", "", shown.T.rename_axis("Segment"), columns=columns)
            yield Slide("How the segments compare", table, footnote=reading)
        return
    means, note = _most_telling(traits[traits["is_measure"]], _MOST_COMPARED, cards, "z")
    if len(means):
        limits = _round_limits(means.min(axis=None) - 0.05, means.max(axis=None) + 0.05)
        most = _MOST_POINTS if max(map(len, means.index)) <= _SHORT_NAME else _MOST_LONG_NAMES
        reading = f"Each line is a segment's means, and zero is the mean of {whole}. {note}"
        for title, places in _parts("How the segments' means compare", len(means), most):
            plot = Plot("lines", means[places], _SCALE, [card.cluster for card in cards], limits)
            yield Slide(title, plot, footnote=reading)
    shares, note = _most_telling(traits[~traits["is_measure"]], _MOST_COMPARED, cards, "value")
    if len(shares):
        reading = f"Each figure is the share of a segment that falls in the category. {note}"
        table = Table("comparison", "", shares, style="share")
        yield Slide("How the segments' categories compare", table, footnote=reading)


def _most_telling(
    traits: pd.DataFrame, most: int, cards: Sequence[Card], figure: str
) -> tuple[pd.DataFrame, str]:
    """Return a `figure` by trait and segment, in the table's order, and a note if some are cut."""
    by_trait = traits.assign(square=traits["strength"] ** 2).groupby("trait")
    most = most if by_trait.ngroups <= most else min(most, _MOST_POINTS)
    chosen = by_trait["square"].sum().nlargest(most).index.sort_values()
    table = traits.pivot(index="trait", columns="cluster", values=figure)
    table = table.reindex(index=chosen, columns=[card.cluster for card in cards])
    table = table.set_axis(by_trait["name"].first()[chosen].tolist())
    note = f"Of {by_trait.ngroups:,} traits, these {most} tell the segments apart best."
    return table.set_axis(list(map(_name, cards)), axis=1), note if by_trait.ngroups > most else ""


def _traits(findings: Findings, profile: Profile) -> pd.DataFrame:
    """List each cluster's means and its categories' shares, on one scale, `z`."""
    measures = profile.measures.rename(columns={"mean": "value", "overall_mean": "overall"})
    parts = [measures.reset_index().assign(is_measure=True, category="")]
    if len(profile.categories):
        shares = profile.categories.rename(columns={"share": "value", "overall_share": "overall"})
        spread = np.sqrt(shares["overall"] * (1 - shares["overall"]))
        z = (shares["value"] - shares["overall"]) / spread
        parts.append(shares.assign(z=z, is_measure=False).reset_index())
    traits = pd.concat([part for part in parts if len(part)] or parts, ignore_index=True)
    labels = findings.intake.variable_labels
    title_of = distinct_labels({name: labels.get(name) or str(name) for name in traits["variable"]})
    titles = [title_of[name] for name in traits["variable"]]
    named = zip(titles, traits["category"], traits["is_measure"], strict=True)
    traits = traits.assign(
        trait=traits.groupby("cluster").cumcount(),
        title=titles,
        name=[title if is_measure else f"{title} = {level}" for title, level, is_measure in named],
        size=traits["z"].abs(),
        is_clustered=traits["variable"].isin(findings.columns),
    )
    return traits[np.isfinite(traits["z"])]


def _name(card: Card) -> str:
    return f"Segment {card.cluster}: {card.name}" if card.name else f"Segment {card.cluster}"


def _written(trait: pd.Series) -> list[str]:
    """Write a segment's mean or share, and the overall one."""
    pair = [trait["value"], trait["overall"]]
    return numbers(pair) if trait["is_measure"] else list(map(percent, pair))


def _round_limits(low: float, high: float) -> tuple[float, float]:
    step = 0.5 if high - low <= 2 else 1
    return math.floor(low / step) * step, math.ceil(high / step) * step


def _parts(title: str, count: int, most: int) -> Iterator[tuple[str, slice]]:
    """Divide `count` things evenly among slides, and number those if there are several."""
    n_parts = math.ceil(count / most)
    for part in range(n_parts):
        places = slice(math.ceil(part * count / n_parts), math.ceil((part + 1) * count / n_parts))
        yield f"{title} ({part + 1} of {n_parts})" if n_parts > 1 else title, places
