"""The part that each column plays, and why."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import compress
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd

from klaster.arrays import VariableWeights, Weights
from klaster.errors import KlasterError, is_named, listing, option
from klaster.kernels.threads import run_tasks
from klaster.options.kinds import as_list, split_order
from klaster.tables.answers import UNKNOWN, is_non_answer
from klaster.tables.names import INDEX_COLUMNS, WEIGHT_COLUMN, loosely, matching_columns
from klaster.tables.preparation.column_types import (
    ColumnType,
    earlier_results,
    earlier_scores,
    type_of,
)
from klaster.tables.preparation.contents import (
    Contents,
    is_coded_category,
    is_likely_weight,
    read_contents,
    with_missing_codes,
)
from klaster.tables.preparation.fitted import CATEGORY_METRICS, CODE_METRICS
from klaster.tables.preparation.questionnaire import Questionnaire, find_questionnaire
from klaster.tables.preparation.variables import Variable, read_numbers, spell, spelled_levels
from klaster.tables.weights import column_weights
from klaster.wording.roles import REASONS

Role = Literal["clustered", "describes", "label", "weights", "frequencies", "set_aside"]

Column: TypeAlias = str | int  # a column's name; those of an array are numbers
Columns: TypeAlias = Column | Iterable[Column]
Orders: TypeAlias = Mapping[Column, Iterable[object]]  # each column's levels, lowest first

# Each category becomes a column, and their covariance matrix is decomposed. These limits keep
# that to seconds, and the matrix of indicators to 4 GB.
MOST_LEVELS = 1000
_MOST_INDICATORS = 3000
_MOST_INDICATOR_CELLS = 500_000_000

# More texts than this may be the names of people who have several rows each.
_MOST_ANONYMOUS_LEVELS = 10

_MEASURES = {"measure", "ordered", "rating"}
_DESCRIBING = {"two_valued", "category", "codes", "tick", "choices"}
_COUNTING_METRICS = ("braycurtis", "canberra")  # they take small whole numbers as amounts
_NAMED_ROLES: dict[str, tuple[Role, str]] = {
    "columns": ("clustered", "named"),
    "exclude": ("set_aside", "excluded"),
    "label": ("label", "named"),
    "weights": ("weights", "named"),
    "frequencies": ("frequencies", "named"),
}


@dataclass(frozen=True)
class Roles:
    """Every column's role.

    Attributes
    ----------
    table
        By column: ``role`` (clustered, describes, label, weights, frequencies or set_aside) and
        ``reason``, a key of `REASONS`.
    variables
        The columns that are clustered on, in the table's order.
    variable_weights
        How much each of them counts.
    describing
        The columns that only describe the clusters, each as a measure or as categories.
    excludes_label
        Whether a column that could have named the rows was excluded. Nothing else then does.
    batteries
        The variables that are ratings on one scale, for each scale that has several.
    found_codes
        By column, the missing codes and the words such as "Don't know" that were found in it.
    """

    table: pd.DataFrame
    variables: tuple[Variable, ...]
    variable_weights: tuple[float, ...]
    describing: tuple[Variable, ...]
    excludes_label: bool = False
    batteries: tuple[tuple[str, ...], ...] = ()
    found_codes: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    def columns(self, role: Role) -> list[str]:
        """Return the names of the columns with that role."""
        return list(self.table.index[self.table["role"] == role])

    @property
    def label(self) -> str | None:
        """The column that names the rows."""
        return next(iter(self.columns("label")), None)

    @property
    def weights(self) -> str | None:
        """The column of sampling weights."""
        return next(iter(self.columns("weights")), None)

    @property
    def frequencies(self) -> str | None:
        """The column that counts each row's cases."""
        return next(iter(self.columns("frequencies")), None)


def assign_roles(
    table: pd.DataFrame,
    *,
    columns: Columns | None = None,
    exclude: Columns | None = None,
    label: Column | None = None,
    weights: Column | Weights | None = None,
    frequencies: Column | Weights | None = None,
    categorical: Columns | None = None,
    ordered: Columns | Orders | None = None,
    measures: Columns | None = None,
    variable_labels: Mapping[str, str] | None = None,
    variable_weights: VariableWeights | None = None,
    metric: str = "euclidean",
    row_names: bool = True,
    use_categories: bool = False,
    known: Mapping[str, ColumnType] | None = None,
) -> Roles:
    """Give each column of a `named_table` its role. `prepare` describes the options.

    If `table` is only a sample, `known` has the column types that it cannot show.
    """
    if table.empty:
        raise KlasterError(f"The table is empty: {len(table)} rows and {table.shape[1]} columns.")

    # What the user said.
    option_of = _named_columns(
        table,
        columns=columns,
        exclude=exclude,
        label=label,
        weights=None if weights is None or np.ndim(weights) else weights,
        frequencies=None if frequencies is None or np.ndim(frequencies) else frequencies,
    )
    orders = _orders(table, ordered)
    declared = dict.fromkeys(_matched(table, measures), "measure")
    declared |= dict.fromkeys(_matched(table, categorical), "category")
    declared |= dict.fromkeys(orders, "ordered")
    file_weight = table.attrs.get(WEIGHT_COLUMN) if weights is None else None
    if file_weight not in table or file_weight in option_of | declared:
        file_weight = None

    # What the columns hold. Excluded ones are judged too, so that no other steps into their place:
    # whoever excludes people's names does not want their e-mail addresses shown instead.
    unused = [name for name, given in option_of.items() if given not in ("columns", "exclude")]
    judged = dict(table.drop(columns=unused).items())
    types = dict(zip(judged, run_tasks(type_of, judged.values()), strict=True))
    types |= {name: found for name, found in (known or {}).items() if name in types}
    numeric = {name: judged[name] for name in types if types[name] == "measure"}
    results = earlier_results(list(table.columns)) | earlier_scores(numeric)
    results -= set(option_of)
    settled = {name for name in declared if declared[name] != "ordered" or orders[name]}
    settled |= {*results, *([file_weight] if file_weight else [])}
    found = read_contents(judged, types, variable_labels or {}, settled)
    types = found.types
    n_levels = {name: len(levels) for name, levels in orders.items() if levels and name in types}
    survey = find_questionnaire(found, n_levels, settled)
    n_items = sum(option_of.get(name) != "exclude" for name in survey.items)
    if metric == "gower" or n_items < min(2, len(survey.items)):  # Gower's is for mixed columns
        noted = {name: why for name, why in survey.others.items() if why == "bookkeeping"}
        survey = Questionnaire([], survey.batteries, noted)
    if metric in _COUNTING_METRICS:
        survey = Questionnaire()
    items, reasons = set(survey.items), dict[str, str](types)
    for name in set(found.of_type("measure")) - items - settled:
        if name not in option_of and is_likely_weight(found, judged[name], in_survey=bool(items)):
            reasons[name] = "likely_weight"
        elif is_coded_category(found, judged[name]):
            reasons[name] = "codes"
    reasons |= dict.fromkeys(results, "earlier_result") | declared
    others = {n: why for n, why in survey.others.items() if reasons[n] == "measure"}

    # The roles. Categories are clustered on only if the metric suits them, or measures are lacking.
    available = [n for n in types if option_of.get(n) != "exclude" and n not in others]
    measured = [name for name in available if reasons[name] in _MEASURES]
    if len(measured) == 1 and measured[0] not in declared:
        categories = [table[name] for name in available if reasons[name] == "category"]
        # Alone, a province's population would only sort the provinces, and hide the answers.
        if len(categories) > 1 and any(_decides(each, table[measured[0]]) for each in categories):
            others[measured[0]] = "fact_of_category"
    n_measures = len(measured)
    uses_categories = not items and (use_categories or metric in CATEGORY_METRICS or n_measures < 2)
    usable = _MEASURES | _DESCRIBING if uses_categories else _MEASURES
    if metric == "braycurtis":  # a rare species is counted 0 or 1
        usable = usable | {"two_valued"}
    unique = [name for name in types if types[name] == "unique_text"]
    unique.sort(key=lambda name: name not in table.attrs.get(INDEX_COLUMNS, ()))  # an index first
    excludes_label = label is None and not set(unique).isdisjoint(_matched(table, exclude))
    default_label = unique[0] if unique and label is None and not excludes_label else None
    hidden = [] if row_names else [name for name in types if reasons[name] == "category"]
    roles: dict[str, tuple[Role, str]] = {}
    for name in table:
        if name in option_of:
            roles[name] = _NAMED_ROLES[option_of[name]]
        elif name == file_weight:
            roles[name] = "weights", "declared_weight"
        elif name == default_label and reasons[name] == "unique_text":
            roles[name] = "label", "unique_text"
        elif name in hidden and name not in declared and _may_name_rows(table, name, label):
            roles[name] = "set_aside", "may_name_rows"
        elif columns is None and name in others:
            roles[name] = "describes", others[name]
        elif columns is None and (reasons[name] in usable or name in items):
            roles[name] = "clustered", reasons[name]
        elif reasons[name] in _MEASURES | _DESCRIBING:
            roles[name] = "describes", reasons[name] if columns is None else "not_named"
            if types[name] == "two_valued":  # shares say more than a mean
                declared.setdefault(name, "category")
        else:
            roles[name] = "set_aside", reasons[name]

    def variables(role: Role) -> list[Variable]:
        made: list[Variable] = []
        for name in (name for name in table if roles[name][0] == role):
            kind = "category" if reasons[name] == "codes" else declared.get(name)
            if kind is None and metric not in _COUNTING_METRICS and found.is_coded_1_and_2(name):
                kind = "ordered"  # still one column, but described by its shares
            made += found.variables.get(name) or [
                _variable(table[name], found, kind, orders.get(name))
            ]
        return [with_missing_codes(each, found, survey.batteries) for each in made]

    candidates, describing = variables("clustered"), variables("describes")
    if not candidates:
        why = listing(f"'{name}' ({REASONS[reason]})" for name, (_, reason) in roles.items())
        raise KlasterError(
            f"No column can be clustered on: {why}. "
            f"To use one anyway, name it in {option('columns')}."
        )
    importance = column_weights(variable_weights, pd.Index([each.name for each in candidates]))
    for variable in compress(candidates, importance == 0):
        roles[variable.column] = "describes", "no_weight"
        describing.append(variable)
    clustered = tuple(compress(candidates, importance))
    if metric not in CODE_METRICS:
        _refuse_too_many_indicators(clustered, len(table))
    return Roles(
        pd.DataFrame.from_dict(roles, "index", columns=["role", "reason"]).rename_axis("column"),
        clustered,
        tuple(importance[importance > 0].tolist()),
        tuple(describing),
        excludes_label,
        batteries_among(survey.batteries, clustered),
        _found_codes(table, found, (*clustered, *describing)),
    )


def batteries_among(
    batteries: Iterable[Iterable[str]], variables: Iterable[Variable]
) -> tuple[tuple[str, ...], ...]:
    """Return what is left of the batteries, if only these `variables` are clustered on."""
    names = {variable.name for variable in variables}
    kept = (tuple(name for name in battery if name in names) for battery in batteries)
    return tuple(battery for battery in kept if len(battery) > 2)  # two agree by chance


def read_answers(
    table: pd.DataFrame,
    names: list[str],
    ordered: Columns | Orders | None,
    measures: Columns | None,
) -> tuple[tuple[Variable, ...], dict[str, tuple[str, ...]]]:
    """Say how to read those of the named columns that hold ratings, ticks or missing codes.

    This is for a job that gives no roles. Also return what is read as missing in each.
    """
    orders, columns = _orders(table, ordered), dict(table.items())
    types = dict(zip(columns, run_tasks(type_of, columns.values()), strict=True))
    settled = {*_matched(table, measures), *(name for name in orders if orders[name])}
    found = read_contents(columns, types, {}, settled)
    variables: list[Variable] = []
    for name in names:
        if found.types[name] in ("rating", "tick"):
            variables += found.variables[name]
        elif name in orders or name in found.codes:
            kind = "ordered" if name in orders else None
            variable = _variable(columns[name], found, kind, orders.get(name))
            variables.append(with_missing_codes(variable, found, []))
    return tuple(variables), _found_codes(table, found, tuple(variables))


def _orders(table: pd.DataFrame, ordered: Columns | Orders | None) -> dict[str, tuple[str, ...]]:
    """Return the ordered columns, each with its levels if they were given.

    Text without levels takes the next that are given, as in ``a,b,c=low<high``. Levels without a
    column, as in ``low<high``, hold for all the text that has no other answers.
    """
    is_text = (
        {name: dtype.kind == "O" for name, dtype in table.dtypes.items()}
        if ordered is not None
        else {}
    )
    given = ordered if isinstance(ordered, Mapping) else dict.fromkeys(as_list(ordered))
    orders: dict[str, tuple[str, ...]] = {}
    following: tuple[str, ...] = ()
    for key, listed in reversed(list(given.items())):
        if listed is None and "<" in str(key) and key not in table:
            levels = tuple(dict.fromkeys(split_order(str(key))))
            names = [name for name in table if is_text[name] and _is_on(levels, table[name])]
            if not names:
                raise KlasterError(
                    f"No column has only the answers {listing(levels)}. List them all in "
                    f"{option('ordered')}, as the table spells them."
                )
            orders = dict.fromkeys(names, levels) | orders
            continue
        if listed is not None:
            following = tuple(dict.fromkeys(map(spell, listed)))
        for name in _matched(table, key):
            takes_levels = listed is not None or (is_text[name] and _is_on(following, table[name]))
            orders.setdefault(name, following if takes_levels else ())
    return orders


def _is_on(levels: tuple[str, ...], column: pd.Series) -> bool:
    """Say whether a column has answers, and none but these `levels`."""
    known, texts = set(map(loosely, levels)), spelled_levels(column)[1]
    is_answered = any(loosely(text) in known for text in texts)
    return is_answered and all(loosely(text) in known or is_non_answer(text) for text in texts)


def _found_codes(
    table: pd.DataFrame, found: Contents, variables: tuple[Variable, ...]
) -> dict[str, tuple[str, ...]]:
    """Return, by variable, what its column holds that is read as missing."""
    codes = {}
    for each in variables:
        texts = list(map(spell, found.codes.get(each.name, ())))
        if each.answers or (each.kind == "ordered" and not each.tick):
            unlisted = [t for t in spelled_levels(table[each.name])[1] if t not in each.levels]
            texts += [t for t in unlisted if is_non_answer(t) or t in each.non_answers]
        elif each.kind == "category" and found.has_unknown(each.name):
            texts.append(UNKNOWN)
        if texts:
            codes[each.name] = tuple(texts)
    return codes


def _decides(category: pd.Series, measure: pd.Series) -> bool:
    """Say whether a measure has one value in each category."""
    return bool(measure.groupby(category.to_numpy()).nunique().max() == 1)


def _may_name_rows(table: pd.DataFrame, name: str, label: Column | None) -> bool:
    """Say whether a column has many categories, or one for each name in the `label` column."""
    n_levels = int(table[name].nunique())
    if n_levels > _MOST_ANONYMOUS_LEVELS or label is None:
        return n_levels > _MOST_ANONYMOUS_LEVELS
    pairs = table[[name, *_matched(table, label)]].dropna().drop_duplicates()
    return all(column.is_unique for _, column in pairs.items())


def _matched(table: pd.DataFrame, given: object) -> list[str]:
    """Return the columns that a name, or each of several, stands for."""
    return matching_columns(given, table.columns)


def _named_columns(table: pd.DataFrame, **options: object) -> dict[str, str]:
    """Return the option that names each column. To exclude the label or weights is harmless.

    A run or a pattern among the `columns` passes over those that another option names.
    """
    option_of: dict[str, str] = {}
    for keyword, names in options.items():
        for name in _matched(table, names):
            earlier = option_of.get(name, keyword)
            if earlier not in (keyword, "exclude") and is_named(name, as_list(options[earlier])):
                raise KlasterError(
                    f"Column '{name}' is named in both {option(option_of[name])} and "
                    f"{option(keyword)}. Give it one role."
                )
            option_of[name] = keyword
    return option_of


def _variable(
    column: pd.Series, contents: Contents, declared: str | None, order: tuple[str, ...] | None
) -> Variable:
    """Say how a column becomes numbers, from what was found in it and what is `declared`."""
    name = str(column.name)
    found = contents.types[name]
    if codes := contents.codes.get(name):
        column = column.mask(np.isin(read_numbers(column), codes))
    if contents.has_unknown(name):
        column = column.mask(column.astype("str").str.strip() == UNKNOWN)
    if found == "empty":
        raise KlasterError(f"Column '{name}' has no values. Leave it out.")
    is_categorical = isinstance(column.dtype, pd.CategoricalDtype)
    is_ordered = is_categorical and column.cat.ordered
    is_time = pd.api.types.infer_dtype(column) in ("time", "timedelta", "timedelta64")
    is_numeric = pd.api.types.is_numeric_dtype(column) or is_time
    is_text = found in ("category", "unique_text", "free_text", "constant") and not is_numeric
    if declared == "category" or (declared is None and is_text and not is_ordered):
        return Variable(name, "category", _levels(column))
    if order:
        return Variable(name, "ordered", order)
    if declared == "ordered" and is_text and not is_categorical:
        raise KlasterError(
            f"Column '{name}' is text, so its order is unknown. Give its categories from lowest "
            f"to highest in {option('ordered')}: {listing(_levels(column))}."
        )
    if declared == "ordered" or is_ordered:
        every_level = pd.Series(column.cat.categories, dtype=column.dtype) if is_ordered else column
        return Variable(name, "ordered", _levels(every_level.rename(name)))
    return Variable(name, "date" if found == "date" and not is_numeric else "measure")


def _levels(column: pd.Series) -> tuple[str, ...]:
    levels = spelled_levels(column)[1]
    if len(levels) > MOST_LEVELS:
        raise KlasterError(
            f"Column '{column.name}' has {len(levels)} categories, over the limit of "
            f"{MOST_LEVELS}. Group them, or leave the column out."
        )
    return tuple(levels)


def _refuse_too_many_indicators(variables: tuple[Variable, ...], n_rows: int) -> None:
    """Stop if the categories' indicators would not fit in memory."""
    counts = {v.name: len(v.levels) for v in variables if v.kind == "category"}
    # There are no more axes than rows, so fewer rows leave room for more indicators.
    most = max(_MOST_INDICATORS, _MOST_INDICATORS**2 // n_rows)
    limit = min(most, _MOST_INDICATOR_CELLS // n_rows)
    if sum(counts.values()) > limit:
        largest = max(counts, key=counts.__getitem__)
        raise KlasterError(
            f"The variables have {sum(counts.values())} categories in all, over the limit of "
            f"{limit} for {n_rows} rows. Group them, or leave out a column such as '{largest}' "
            f"({counts[largest]})."
        )
