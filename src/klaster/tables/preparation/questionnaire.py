"""Which of a table's columns are a questionnaire's items, and which ratings share a scale."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from klaster.tables.answers import UNKNOWN
from klaster.tables.preparation.column_types import words_of
from klaster.tables.preparation.contents import LEAST_ANSWERS, Contents
from klaster.tables.preparation.missing_codes import MOST_POINTS

# Three columns of small numbers often share their ends by chance. Words do not.
_LEAST_ITEMS, _LEAST_WORDED_ITEMS, _LEAST_PLAIN_ITEMS = 4, 3, 5


@dataclass(frozen=True)
class Questionnaire:
    """The columns that are a questionnaire's items, and the rating `batteries` among them.

    The `others` would have been clustered on, and only describe: each is given with the reason.
    """

    items: list[str] = field(default_factory=list)
    batteries: list[list[str]] = field(default_factory=list)
    others: dict[str, str] = field(default_factory=dict)


def find_questionnaire(
    found: Contents, ordered: Mapping[str, int], settled: Collection[str]
) -> Questionnaire:
    """Find a survey's items, if they are the bulk of the table.

    `ordered` has the number of levels of each column whose order the user gave. The
    `settled` columns' roles are not in question.
    """
    names, measures = list(found.types), found.of_type("measure")
    batteries, n_on_scale = _rating_batteries(found, ordered)
    items = [name for battery in batteries for name in battery]
    items += [name for name in found.of_type("rating") if items and name not in items]
    is_export = any(found.says(name, "export", whole=True) for name in names)
    is_plain = False
    if not items:
        items = found.of_type("tick", "choices")
        if sum(len(found.variables[name]) for name in items) < _LEAST_ITEMS:
            items = _plain_battery(found)
            is_plain = True
    if not (items or is_export):
        return Questionnaire()

    reasons = {}
    for name in set(found.of_type("measure", "two_valued", "category")) - {*items, *settled}:
        meanings = (each for each in ("bookkeeping", "demographic") if found.says(name, each))
        reasons[name] = next(meanings, "not_an_item")
    others = [name for name in measures if name in reasons]
    unexplained = [name for name in others if reasons[name] == "not_an_item"]
    n_unexplained = sum(not found.says(name, "weight") for name in unexplained)
    # Four columns of small numbers may yet be counts or grades among a few measures.
    is_firm = n_on_scale > _LEAST_ITEMS or n_unexplained < 2 or bool(found.of_type("rating"))
    if batteries:
        is_bulk = is_firm and n_on_scale >= 2 * n_unexplained
    elif is_plain:  # any table has dummies, so these displace nothing that may be its subject
        n_personal = sum(reasons[name] != "bookkeeping" for name in others)
        is_bulk = not n_unexplained and len(items) >= 2 * n_personal
    else:  # ticks, or the options of more than one multiple choice
        n_ticks = len(found.of_type("tick"))
        is_bulk = n_ticks >= 2 * n_unexplained and (len(items) > 1 or len(others) < 2)
    if not (items and is_bulk):
        apart = ["bookkeeping"] if is_export else []
        if is_firm and n_on_scale > n_unexplained:  # a survey with many kinds of question
            apart = ["bookkeeping", "demographic"]
        return Questionnaire([], batteries, {n: reasons[n] for n in others if reasons[n] in apart})
    if is_plain:  # other questions are categories as well
        items += [
            n for n in found.of_type("two_valued", "category") if reasons.get(n) == "not_an_item"
        ]
    return Questionnaire(items, batteries, {name: reasons[name] for name in others})


def _rating_batteries(found: Contents, ordered: Mapping[str, int]) -> tuple[list[list[str]], int]:
    """Group the ratings by their scales' numbers of points, where enough columns share one.

    Also count the items that span their whole scale, which are the evidence for it.
    """
    worded = dict(ordered)
    for name in found.of_type("rating"):
        scores = [answer.score for answer in found.variables[name][0].answers]
        worded[name] = max(scores) - min(scores) + 1
    numeric = {
        name: counts
        for name, counts in found.counts.items()
        if found.types[name] == "measure"
        and counts.counts.sum() >= max(LEAST_ANSWERS, 3 * counts.n_points)
    }
    points = {name: counts.n_points for name, counts in numeric.items() if counts.n_points} | worded
    if len(points) < _LEAST_WORDED_ITEMS:
        return [], 0

    def is_background(name: str) -> bool:
        is_named = found.says(name, "demographic") or found.says(name, "bookkeeping")
        return name not in worded and (is_named or found.says(name, "category", whole=True))

    # Counts start at 0 and trail off, so that several end at the same number by chance.
    plain = [name for name in points if not is_background(name)]
    shown = [n for n in plain if n in worded or numeric[n].values[0] or numeric[n].ends_abruptly]
    in_words = Counter(worded.values())
    in_numbers = Counter(points[name] for name in shown if name not in worded)
    numeric_sizes = [size for size, count in in_numbers.items() if count >= _LEAST_ITEMS]
    sizes = {*numeric_sizes, *(n for n, count in in_words.items() if count >= _LEAST_WORDED_ITEMS)}

    # An item may leave an end of its scale unused. Numbers are on no scale of words.
    size_of = {name: size for name, size in worded.items() if size in sizes}
    for name in plain:
        fitting = [size for size in numeric_sizes if size >= points[name]]
        if fitting and name not in worded:
            size_of[name] = min(fitting)

    # Where nearly all go by names such as Q1 and Q2, a column before or after them is something
    # else, in any language. One among them is an item, though it asks about "Income".
    names = list(found.types)
    stems = {name: words_of(name).partition(" ")[0] for name in size_of if name not in worded}
    n_alike = Counter(stems.values())
    alike = [at for at, name in enumerate(names) if n_alike[stems.get(name, " ")] > 1]
    if len(alike) >= max(_LEAST_ITEMS, 0.7 * len(stems)):
        for name in stems.keys() - names[alike[0] : alike[-1] + 1]:
            del size_of[name]
    for before, name, after in zip(names, names[1:], names[2:], strict=False):
        is_among = before in size_of and size_of[before] == size_of.get(after)
        if is_among and name in numeric and len(numeric[name].values) <= MOST_POINTS:
            size_of.setdefault(name, size_of[before])
    batteries = [[name for name in names if size_of.get(name) == size] for size in sorted(sizes)]
    return batteries, sum(points.get(name) == size for name, size in size_of.items())


def _plain_battery(found: Contents) -> list[str]:
    """Return the runs of columns with the same few answers, such as yes and no, or 1 and 2."""

    def answers(name: str) -> frozenset[object]:
        if found.types[name] == "two_valued" and name in found.counts:
            return frozenset(found.counts[name].values.tolist())
        levels = found.levels.get(name, ()) if found.types[name] == "category" else ()
        return frozenset(levels) - {UNKNOWN}

    runs: list[list[str]] = []
    previous: frozenset[object] = frozenset()
    for name in found.types:
        own = answers(name)
        # On a longer scale, a question may have an answer or two that nobody gave to the next.
        if own and (own == previous or len(own & previous) >= max(3, len(own ^ previous))):
            runs[-1].append(name)
        elif own:
            runs.append([name])
        previous = own
    return [name for run in runs if len(run) >= _LEAST_PLAIN_ITEMS for name in run]
