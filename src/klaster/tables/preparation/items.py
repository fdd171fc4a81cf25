"""Answers that a questionnaire stores as text: ratings in words, ticks and multiple choices."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import groupby

import numpy as np
import pandas as pd

from klaster.tables.answers import (
    Scale,
    answer_key,
    has_degree,
    is_non_answer,
    numbered_points,
    scales_with,
    split_number,
)
from klaster.tables.preparation.missing_codes import MOST_POINTS
from klaster.tables.preparation.variables import (
    NO_YES,
    Answer,
    Variable,
    spelled_levels,
    split_choices,
)

_LEAST_SHARING = 3  # columns with the same answers; two could be a pair such as origin and goal
_MARKS = {"1", "x", "х", "✓", "✔", "√"}  # the second x is Cyrillic
_MARKS |= {"true", "yes", "y", "checked", "selected", "да", "jah", "是"}
_MOST_TICKED = 0.9  # a column that is fuller is as likely a constant with a few cells missing
_SEPARATORS = ";|┋；、,，"
_MOST_CHOICES = 40
_FIRST_ROWS = 1000


def ratings_in_words(levels: Mapping[str, list[str]]) -> dict[str, Variable]:
    """Return the columns, given by their distinct texts, that are ratings, each with its scores."""
    answers = {
        name: [text for text in texts if not is_non_answer(text)]
        for name, texts in levels.items()
        # Bare numbers were made categories on purpose.
        if any(split_number(text)[1] for text in texts)
    }
    answers = {name: texts for name, texts in answers.items() if len(texts) > 1}
    found, opt_outs = _numbered_ratings(answers), _opt_outs(answers)
    answers = {name: [t for t in texts if t not in opt_outs] for name, texts in answers.items()}

    # A column's words may fit several scales. It is on the one that most columns fit.
    fitting = {name: scales_with(texts) for name, texts in answers.items() if name not in found}
    support = Counter(scale for scales in fitting.values() for scale in scales)
    chosen = {name: max(each, key=support.__getitem__) for name, each in fitting.items() if each}
    for scale in dict.fromkeys(chosen.values()):
        found |= _on_scale(scale, {name: answers[name] for name in chosen if chosen[name] is scale})

    # Where most of a battery has an answer whose place is unknown, the rest stays with it.
    unplaced = Counter(text for name in answers.keys() - found.keys() for text in answers[name])
    placed = Counter(text for name in found for text in answers[name])
    for name in list(found):
        if all(unplaced[text] >= max(placed[text], _LEAST_SHARING) for text in answers[name]):
            del found[name]
    if unlisted := tuple(sorted(opt_outs)):
        found = {name: replace(each, non_answers=unlisted) for name, each in found.items()}
    return found


def _opt_outs(answers: Mapping[str, list[str]]) -> set[str]:
    """Find answers such as "I have no car": each is the only one beside a complete scale."""
    found = set()
    for texts in {tuple(texts) for texts in answers.values()}:
        for scale in [] if scales_with(texts) else scales_with(texts, but_for=1):
            ranks = {text: scale.ranks.get(answer_key(text)) for text in texts}
            if scale.is_complete(rank for rank in ranks.values() if rank is not None):
                found |= {text for text, rank in ranks.items() if rank is None}
    # A point of some other scale, or a word of degree, is an answer whose place is unknown.
    return {text for text in found if not (has_degree(text) or scales_with([text]))}


def _numbered_ratings(answers: Mapping[str, list[str]]) -> dict[str, Variable]:
    """Find answers such as "1 - Poor". Categories are numbered too, so more must speak for it."""
    sharing = Counter(text for texts in answers.values() for text in texts)
    found = {}
    for name, texts in answers.items():
        parts = list(numbered_points(texts).values())
        numbers = [number for number, _ in parts if number is not None]
        if len(numbers) < len(texts) or max(numbers) - min(numbers) >= MOST_POINTS:
            continue
        has_padded_codes = any(text.isdigit() and text != str(int(text)) for text in texts)
        if len(set(numbers)) < max(len(texts), 3) or has_padded_codes:
            continue
        words = [words for _, words in parts]
        is_shared = all(sharing[text] >= _LEAST_SHARING for text in texts)
        if is_shared or "" in words or any(map(has_degree, words)) or scales_with(words):
            scores = sorted(zip(numbers, texts, strict=True))
            found[name] = Variable(name, answers=tuple(Answer(text, n) for n, text in scores))
    return found


def _on_scale(scale: Scale, answers: Mapping[str, list[str]]) -> dict[str, Variable]:
    """Score some columns' answers from 1. A point that nobody chose keeps its place."""
    ranks = {text: scale.ranks[answer_key(text)] for texts in answers.values() for text in texts}
    used = {name: {ranks[text] for text in texts} for name, texts in answers.items()}
    if len(set(ranks.values())) < 3:  # good and bad are two categories
        return {}

    # Several columns in a row with the same points show a form of the scale, such as five points
    # beside another question's seven. Any other column is on the shortest form that it fits.
    offered = {name: scale.offered(each) for name, each in used.items()}
    runs = [(points, len(list(run))) for points, run in groupby(offered.values())]
    forms = [points for points, length in runs if length >= _LEAST_SHARING and len(points) > 3]
    forms.append(scale.offered(ranks.values()))
    found = {}
    for name in answers:
        shortest = min((form for form in forms if offered[name] <= form), key=len)
        scores = []
        for score, rank in enumerate(sorted(shortest), start=1):
            texts = sorted(text for text in ranks if ranks[text] == rank) or scale.points[rank]
            scores += [Answer(text, score) for text in texts]
        found[name] = Variable(name, answers=tuple(scores))
    return found


def ticks(constants: Mapping[str, pd.Series]) -> dict[str, Variable]:
    """Return those of the columns with one value in which a blank means no.

    A mark such as 1 or x is a tick. So is any text, where columns are blank in different rows.
    """
    marks, patterns = {}, {}
    for name, column in constants.items():
        codes, texts = spelled_levels(column)
        if len(texts) == 1 and (codes < 0).any() and not is_non_answer(texts[0]):
            marks[name] = texts[0]
            if np.mean(codes >= 0) <= _MOST_TICKED:
                patterns[name] = np.packbits(codes < 0).tobytes()
    if len(set(patterns.values())) < _LEAST_SHARING:
        marks = {name: mark for name, mark in marks.items() if mark.casefold() in _MARKS}
        marks = marks if marks.keys() & patterns.keys() else {}
    return {name: Variable(name, "ordered", NO_YES, tick=mark) for name, mark in marks.items()}


def multiple_choice_items(column: pd.Series) -> Iterator[Variable]:
    """Yield a yes/no item for each option, if the cells list options as in "2,3" or "a;b"."""
    first_cells = column.iloc[:_FIRST_ROWS].dropna().astype("str").tolist()
    joined = "".join(first_cells)
    separator = next((mark for mark in _SEPARATORS if joined.count(mark) >= 3), None)
    if separator is None:
        return
    # Names and free text are ruled out by the first rows, which spares them a full pass.
    parts = [part for text in first_cells for part in text.split(separator)]
    if len(set(parts)) > max(len(parts) / 4, _MOST_CHOICES):
        return
    codes, texts = spelled_levels(column)
    counts = np.bincount(codes[codes >= 0], minlength=len(texts)).tolist()
    cells = [split_choices(text, separator) for text in texts]
    mentions: Counter[str] = Counter()
    for cell, count in zip(cells, counts, strict=True):
        mentions.update(dict.fromkeys(cell, count))
    # What only a row or two have was written in under "Other".
    options = {text for text, count in mentions.items() if count > max(1, sum(counts) / 200)}
    if (
        len(options) > _MOST_CHOICES
        or sum(map(mentions.__getitem__, options)) < 0.8 * mentions.total()
    ):
        return
    # In "Paris, France" each part has a place of its own. An option may come first or later.
    leading = {cell[0] for cell in cells if cell}
    following = {text for cell in cells for text in cell[1:]}
    if len(options & leading & following) >= max(2, len(options) / 3):
        name = str(column.name)
        for text in sorted(options, key=lambda text: (len(text) * text.isdigit(), text)):
            yield Variable(
                f"{name}: {text}", "ordered", NO_YES, tick=text, within=name, separator=separator
            )
