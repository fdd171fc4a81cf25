"""Run the default method's search within the user's options, and apply its choice of columns."""

import operator
from dataclasses import dataclass, replace

import numpy as np

from klaster import progress
from klaster.arrays import Flags, Floats, Ints
from klaster.evidence.search.choice import Choice, choose_clusters
from klaster.methods.registry import MethodOptions
from klaster.metrics.space import prepared_space
from klaster.rows.in_memory import RowsInMemory
from klaster.rows.intake import Intake
from klaster.tables.preparation.fitted import Preparation
from klaster.tables.preparation.fitting import OrderedRows, fit_preparation
from klaster.tables.preparation.roles import Roles, batteries_among
from klaster.tables.preparation.selection import usable_rows
from klaster.tables.preparation.variables import Variable, read_values
from klaster.tables.weights import CaseWeights

# Each of these cuts a tree, takes a branch of it, or puts other axes in the variables' place.
_PREVENT_SEARCH = ("height", "min_size", "branch", "branch_cluster", "reduce", "centre_rows")
_SCALING_OPTIONS = ("scale", "variable_weights")
# The reasons for which a column of categories only describes although the user did not say so.
_RESERVE_REASONS = ("category", "two_valued", "codes")
# A category with more levels has too many parameters for latent classes.
_MOST_LEVELS = 20
# A spread in the search's sample is within this factor of the whole table's, but for wild values.
_SAME_SPREAD = 1.1


@dataclass(frozen=True, eq=False)
class Plan:
    """The search's `choice`, and what it means for the table's columns.

    Attributes
    ----------
    roles
        The columns' roles under that choice.
    places
        Where their variables are among the values that were searched.
    idle
        The measures that are left out.
    keeps_scale
        Whether the user has chosen the scale.
    """

    choice: Choice
    roles: Roles
    places: Ints
    idle: tuple[str, ...]
    keeps_scale: bool

    def among(self, is_kept: Flags) -> "Plan":
        """Return the plan for only some of the rows that were searched."""
        choice, is_in = self.choice, is_kept[self.choice.rows]
        groups = np.unique(choice.groups.labels[is_in], return_inverse=True)[1]
        choice = replace(
            choice,
            rows=(is_kept.cumsum() - 1)[choice.rows[is_in]],
            weights=choice.weights[is_in],
            labels=np.unique(choice.labels[is_in], return_inverse=True)[1],
            groups=replace(choice.groups, labels=groups),
            sample=choice.sample[is_in],
            segments={},
        )
        return replace(self, choice=choice)

    def scaled(self, fitted: Preparation) -> Preparation:
        """Give the chosen variables' usual preparation the search's scale, where it differs."""
        view = self.choice.view
        if self.keeps_scale or fitted.has_categories:
            return fitted
        steps = list(fitted.scalings)
        places = {name: place for place, name in enumerate(fitted.columns)}
        means = view.apply(self.choice.sample).mean(axis=0)
        for own, limits, mean in zip(view.preparation.scalings, view.limits.T, means, strict=True):
            place = places[own.variable.name]
            step = steps[place]
            least, greatest = (float(end) if np.isfinite(end) else None for end in limits)
            if step.variable.kind != "measure":  # a rare level or an early date is no slip
                least = greatest = None
            is_alike = type(own.shape) is type(step.shape) and (
                1 / _SAME_SPREAD < own.spread / step.spread < _SAME_SPREAD
            )
            # A giant that the logarithm brings near the others, such as China, is not wild.
            is_wild = np.isfinite(limits).any() and not step.shape
            if view.is_common_scale or is_wild or not is_alike:
                steps[place] = replace(
                    step,
                    shape=own.shape,
                    centre=float(own.centre + mean * own.spread),
                    spread=own.spread,
                    least=least,
                    greatest=greatest,
                )
        if all(map(operator.is_, steps, fitted.scalings)):
            return fitted
        scale = "common" if view.is_common_scale else fitted.scale
        return replace(fitted, scalings=tuple(steps), scale=scale)


def can_search(intake: Intake, settings: MethodOptions) -> bool:
    """Say whether the options leave a choice of method.

    They leave none if they cut a tree or take a branch of it, or if they ask for distances that
    the search cannot take as given.
    """
    preparation = intake.preparation
    if preparation is None or settings.given(*_PREVENT_SEARCH):
        return False
    if preparation.metric != "euclidean" or preparation.missing == "pairwise":
        return False
    has_measures = any(variable.kind != "category" for variable in preparation.variables)
    binding = (*_SCALING_OPTIONS, "columns") if has_measures else _SCALING_OPTIONS
    return not (preparation.has_categories and settings.given(*binding))


def reserve_categories(roles: Roles, settings: MethodOptions) -> tuple[Variable, ...]:
    """Return the describing categories that may be clustered on, if the measures hold nothing."""
    if settings.given("columns", *_SCALING_OPTIONS):
        return ()
    reasons = roles.table["reason"]
    return tuple(
        variable
        for variable in roles.describing
        if variable.kind == "category"
        and reasons[variable.column] in _RESERVE_REASONS
        and len(variable.levels) <= _MOST_LEVELS
    )


def make_plan(
    values: Floats,
    reserve: dict[Variable, Floats],
    cases: CaseWeights,
    intake: Intake,
    settings: MethodOptions,
) -> tuple[Plan, Floats]:
    """Search the clustered variables' `values`, and those of the `reserve_categories`.

    Also return the values of the variables that were chosen.
    """
    roles, preparation = intake.roles, intake.preparation
    assert roles
    assert preparation
    progress.report("Searching for groups", 0)
    if settings.given("missing") == {"missing": "drop"}:  # the rows have been settled
        reserve = {each: codes for each, codes in reserve.items() if not np.isnan(codes).any()}
    variables = (*roles.variables, *reserve)
    searched = with_reserve = np.column_stack([values, *reserve.values()]) if reserve else values
    is_category = np.array([variable.kind == "category" for variable in variables])
    keeps_scale = bool(settings.given(*_SCALING_OPTIONS))
    if keeps_scale:
        searched = preparation.apply(with_reserve)
    elif preparation.missing == "estimate":  # latent classes need no estimates
        completed = np.column_stack([preparation.completed(values), *reserve.values()])
        searched = np.where(is_category, with_reserve, completed)
    keeps_columns = bool(settings.given("columns"))
    choice = choose_clusters(
        searched,
        variables,
        cases,
        settings.seed,
        keeps_columns=keeps_columns,
        keeps_scale=keeps_scale,
    )
    progress.report("Searching for groups", 1)
    view, names = choice.view, [variable.name for variable in variables]
    is_left_out = np.isin(names, (*view.idle, *view.derived))
    is_used = ~is_left_out & (is_category == is_category[view.places[0]])
    places = np.flatnonzero(is_used)
    idle = tuple(variables[at].name for at in np.flatnonzero(~is_used & ~is_category))
    chosen = _roles_clustering_on(roles, [variables[at] for at in places], view.derived)
    plan = Plan(choice, chosen, places, idle, keeps_scale)
    return plan, values if chosen is roles else with_reserve.take(places, axis=1)


def planned_rows(rows: RowsInMemory, settings: MethodOptions) -> tuple[Plan, RowsInMemory]:
    """Search rows in memory, and return them with the columns and the scale that were chosen."""
    prepared = rows.prepared
    assert prepared
    reserve = {
        each: read_values(prepared.table, (each,))[prepared.kept, 0]
        for each in reserve_categories(prepared.roles, settings)
    }
    plan, values = make_plan(prepared.values, reserve, rows.cases, rows.intake, settings)
    preparation = prepared.preparation
    if plan.roles is not prepared.roles:
        missing = preparation.missing
        if missing == "drop" and np.isnan(values).any():  # among categories that only described
            missing = "estimate"
        # Without the columns that were left out, a row may have too little to be placed by.
        if not (is_usable := usable_rows(values, missing)).all():
            plan, values = plan.among(is_usable), values[is_usable]
            rows = _keeping_only(rows, is_usable)
        is_missing = np.isnan(values)
        counts = zip(plan.roles.variables, is_missing.sum(axis=0).tolist(), strict=True)
        intake = replace(
            rows.intake,
            missing_values={each.name: n for each, n in counts if n} | rows.intake.missing_values,
            n_half_complete=int(is_missing.any(axis=1).sum()),
        )
        rows, ordered = replace(rows, intake=intake), OrderedRows(values, rows.weights, rows.order)
        preparation = fit_preparation(ordered, plan.roles.variables, missing=missing)
    preparation = plan.scaled(preparation)
    if preparation is prepared.preparation:
        return plan, rows
    assert rows.prepared
    matrix = preparation.apply(values)
    return plan, replace(
        rows,
        intake=replace(rows.intake, roles=plan.roles, preparation=preparation),
        space=prepared_space(preparation, matrix, rows.space.rows),
        prepared=replace(
            rows.prepared, roles=plan.roles, preparation=preparation, matrix=matrix, values=values
        ),
    )


def _keeping_only(rows: RowsInMemory, is_kept: Flags) -> RowsInMemory:
    """Leave the other rows out for their missing values. The caller makes the matrix anew."""
    prepared, intake, cases = rows.prepared, rows.intake, rows.cases[is_kept]
    assert prepared
    kept, order = prepared.kept.copy(), (is_kept.cumsum() - 1)[rows.order[is_kept[rows.order]]]
    kept[rows.places] = is_kept
    n_left_out = intake.left_out.get("missing_value", 0) + int((~is_kept).sum())
    intake = replace(
        intake,
        rows_used=len(order),
        left_out=intake.left_out | {"missing_value": n_left_out},
        n_cases=intake.n_cases and int(cases.n_cases),
    )
    weights = None if prepared.weights is None else cases.weights
    frequencies = None if prepared.frequencies is None else cases.frequencies
    prepared = replace(prepared, kept=kept, weights=weights, frequencies=frequencies, order=order)
    space = rows.space.take(is_kept)
    return RowsInMemory(rows.source, intake, rows.places[is_kept], space, cases, order, prepared)


def _roles_clustering_on(
    roles: Roles, variables: list[Variable], derived: tuple[str, ...]
) -> Roles:
    """Return the roles in which just these `variables` are clustered on, and others describe."""
    if tuple(variables) == roles.variables:
        return roles
    table, left = roles.table.copy(), [each for each in roles.variables if each not in variables]
    used = list(dict.fromkeys(each.column for each in variables))
    for variable in left:
        if variable.column not in used:  # a multiple choice is several variables
            table.loc[variable.column, "role"] = "describes"
            if variable.kind != "category":
                table.loc[variable.column, "reason"] = "idle"
    table.loc[table.index.isin(derived), "reason"] = "fact_of_category"
    table.loc[used, "role"] = "clustered"
    return replace(
        roles,
        table=table,
        variables=tuple(variables),
        batteries=batteries_among(roles.batteries, variables),
        variable_weights=(1.0,) * len(variables),
        describing=(*(each for each in roles.describing if each not in variables), *left),
    )
