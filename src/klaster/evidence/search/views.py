"""The preparations that the search weighs. None depends on the columns' units."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from klaster.arrays import Flags, Floats, Ints, as_kernel_array
from klaster.evidence.groups import thresholds
from klaster.evidence.groups.cloud import make_cloud
from klaster.evidence.groups.joining import Judge
from klaster.evidence.groups.steps import least_steps
from klaster.kernels.moments import moments
from klaster.kernels.threads import run_blocks
from klaster.tables.preparation.fitted import Preparation
from klaster.tables.preparation.fitting import OrderedRows, fit_preparation
from klaster.tables.preparation.variables import Variable

_DEGREES = 3
_MOST_SCREENED = 200  # columns; relations between all pairs of more would take too long
_SCREENED_ROWS = 1_000
# A category may come with its number and its region. If more columns follow it without one
# exception, as genes follow a species, they are evidence of groups.
_MOST_DERIVED = 2
_BLOCK_CELLS = 1 << 16


@dataclass(frozen=True, eq=False)
class View:
    """One way to prepare the variables.

    Attributes
    ----------
    places
        Which of the variables are used.
    limits
        Their least and greatest values that are not wild. Cells beyond count as these.
    preparation
        The fitted steps for those variables.
    is_common_scale
        Whether a step of the variables' shared scale counts the same in each, and not an SD.
    idle
        The names of the variables that are left out because they only blur the others' groups.
    derived
        The names of the categories that are left out because they follow from another.
    """

    places: Ints
    limits: Floats
    preparation: Preparation
    is_common_scale: bool = False
    idle: tuple[str, ...] = ()
    derived: tuple[str, ...] = ()

    def apply(self, values: Floats) -> Floats:
        """Turn rows of all the variables into the matrix that is clustered."""
        return self.preparation.apply(values[:, self.places].clip(*self.limits))


def views_to_try(
    values: Floats,
    weights: Floats,
    variables: tuple[Variable, ...],
    places: Ints,
    keeps_columns: bool,
    keeps_scale: bool,
) -> list[View]:
    """Return the views of the measures at `places` that the user allows, the usual one first."""
    if keeps_scale:
        no_limits = np.tile([[-np.inf], [np.inf]], len(places))
        return [View(places, no_limits, Preparation.unscaled(variables[at].name for at in places))]
    standard = standard_view(values, weights, variables, places)
    active = None if keeps_columns else active_view(standard, standard.apply(values), weights)
    return list(filter(None, [standard, common_scale_view(standard, values), active]))


def standard_view(
    values: Floats, weights: Floats, variables: tuple[Variable, ...], places: Ints
) -> View:
    """Return z-scores of the variables at `places`, fitted without their wild cells."""
    limits = np.transpose([_tame_range(values[:, place]) for place in places])
    rows = OrderedRows(
        np.ascontiguousarray(values[:, places].clip(*limits)), weights, np.arange(len(values))
    )
    chosen = tuple(variables[place] for place in places)
    return View(places, limits, fit_preparation(rows, chosen, missing="impute"))


def common_scale_view(standard: View, values: Floats) -> View | None:
    """Return the variables counted in steps, if most span the same number, as ratings do."""
    cells = values[:, standard.places].clip(*standard.limits)
    steps = least_steps(cells)
    spans = np.round((np.fmax.reduce(cells) - np.fmin.reduce(cells)) / steps)
    if len(spans) < 3 or np.mean(spans == spans.max()) <= 0.5:
        return None
    scalings = tuple(
        replace(scaling, shape=None, centre=0.0, spread=float(step))
        for scaling, step in zip(standard.preparation.scalings, steps, strict=True)
    )
    preparation = replace(standard.preparation, scalings=scalings)
    return replace(standard, preparation=preparation, is_common_scale=True)


def active_view(standard: View, matrix: Floats, weights: Floats) -> View | None:
    """Return the view without its idle variables, if some are idle and some are not.

    A column with one hump that is independent of the rest cannot add a group: the joint density is
    then a product, whose humps are those of the rest. It can only blur their gaps.
    """
    if not 1 < matrix.shape[1] <= _MOST_SCREENED:
        return None
    is_active = related_columns(matrix)
    for place in np.flatnonzero(~is_active):
        evidence = _evidence_of_humps(matrix[:_SCREENED_ROWS, place], weights[:_SCREENED_ROWS])
        is_active[place] = evidence >= thresholds.GAP_EVIDENCE + np.log(len(is_active))
    if is_active.all() or not is_active.any():
        return None
    kept, names = np.flatnonzero(is_active), standard.preparation.columns
    scalings = tuple(standard.preparation.scalings[place] for place in kept)
    return View(
        standard.places[kept],
        standard.limits[:, kept],
        replace(standard.preparation, scalings=scalings),
        idle=tuple(names[place] for place in np.flatnonzero(~is_active)),
    )


def related_columns(matrix: Floats) -> Flags:
    """Say which columns depend on some other, along a line or a curve of their ranks."""
    n_rows, n_columns = matrix.shape
    if n_columns > _MOST_SCREENED or n_rows <= _DEGREES:
        return np.ones(n_columns, np.bool_)
    ranks = pd.DataFrame(matrix).rank(pct=True).to_numpy().T - 0.5
    basis, lengths = np.linalg.qr(ranks[:, :, None] ** np.arange(_DEGREES + 1))
    # A column of few values has fewer curves than degrees.
    basis *= np.abs(lengths.diagonal(axis1=1, axis2=2))[:, None] > 1e-8
    curves = basis[:, :, 1:].swapaxes(1, 2).reshape(-1, n_rows)
    correlations = (curves @ curves.T).reshape(n_columns, _DEGREES, n_columns, _DEGREES)
    # Between independent columns, each of these is a chi-square with one degree of freedom.
    squares = (n_rows - 1) * correlations**2
    p = 2 * np.minimum(chdtrc(1, squares[:, 0, :, 0]), chdtrc(_DEGREES**2, squares.sum((1, 3))))
    np.fill_diagonal(p, 1)
    is_related: Flags = p.min(axis=1) <= thresholds.RELATED_P / max(n_columns - 1, 1)
    return is_related


def derived_categories(codes: Floats) -> Flags:
    """Say which columns of categories only spell or group another's in another way.

    They agree by definition, which would pass for latent classes. Of equals, the first stays.
    """
    is_derived = np.zeros(codes.shape[1], np.bool_)
    if codes.shape[1] > _MOST_SCREENED:
        return is_derived
    codes = np.nan_to_num(codes, nan=-1)
    levels = [np.unique(column, return_index=True, return_inverse=True) for column in codes.T]
    is_settled = is_derived.copy()
    for place in np.argsort([-len(firsts) for _, firsts, _ in levels], kind="stable"):
        if not is_settled[place]:
            is_settled[place], (_, firsts, own) = True, levels[place]
            follows = (codes[firsts[own]] == codes).all(axis=0) & ~is_settled
            is_settled |= follows
            is_derived |= follows & (follows.sum() <= _MOST_DERIVED)
    return is_derived


def _evidence_of_humps(column: Floats, weights: Floats) -> float:
    if np.ptp(column) == 0:
        return 0.0
    cloud = make_cloud(column[:, None], weights)
    line = cloud.points[:, 0]
    pieces = ((line - line.min()) / np.ptp(line) * 15.999).astype(np.int64)
    borders = Judge(cloud).groups(pieces, dips_suffice=True).borders.values()
    return sum(max(border.evidence, border.dip_evidence) for border in borders)


def _tame_range(column: Floats) -> tuple[float, float]:
    """Return the range of a column without the few cells that lie far beyond all the others."""
    known = np.sort(column[~np.isnan(column)])
    most = min(max(int(thresholds.WILD_SHARE * len(known)), 2), len(known) // 20)
    width = known[-1 - most] - known[most]
    voids = np.flatnonzero(np.diff(known) > width) if width > 0 else np.empty(0, np.int64)
    below, above = voids[voids < most], voids[voids >= len(known) - 1 - most]
    return (
        known[below[-1] + 1] if len(below) else -np.inf,
        known[above[0]] if len(above) else np.inf,
    )


def column_order(values: Floats, weights: Floats) -> Ints:
    """Order the columns by the shapes of their values, which their units do not change."""
    shares = weights / weights.sum()
    whole = moments(as_kernel_array(values), weights=shares)
    spreads = np.sqrt(whole.squares) + 1e-300

    def keys(start: int, stop: int) -> Floats:
        scores, own = (values[start:stop] - whole.mean) / spreads, shares[start:stop]
        scores[np.isnan(scores)] = 0
        squares = scores**2
        # The last key tells apart columns that hold the same values in different rows.
        skews, kurtoses = own @ (squares * scores), own @ squares**2
        return np.array([skews, kurtoses, own * squares.sum(axis=1) @ scores])

    blocks = run_blocks(keys, len(values), 1 + _BLOCK_CELLS // values.shape[1])
    return np.lexsort(np.round(sum(blocks), 7)[::-1])
