"""The EM algorithm (Dempster, Laird and Rubin 1977), behind mixtures and latent classes alike."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from numbers import Real

import numpy as np

from klaster.arrays import Flags, Floats, Ints
from klaster.errors import KlasterError, as_count, option
from klaster.kernels.lanes import WIDTH, aligned_zeros
from klaster.kernels.order import sort_rows
from klaster.kernels.partitions.em import CHUNK, GROUP, Design, Estimate, Sums, iterate
from klaster.kernels.threads import run_blocks
from klaster.options.choices import COVARIANCES
from klaster.tables.weights import CaseWeights

# A component of few cases for its columns, and this much thinner than usual, fits an accident.
FEW_CASES_A_COLUMN = 5
THIN = 1e-3

_BLOCK_ROWS = 8192
_CALL_WORK = 1 << 28  # products in one call of the kernel, so that Ctrl-C is prompt
_NO_POSTERIORS = np.empty((0, 0))


@dataclass(frozen=True, eq=False)
class Patterns:
    """Distinct rows in the order of their values, with `weights` that add up to 1.

    `measures` are standardised. `answers` hold each category's level, from 0 to below its
    `n_levels`. Both have NaN where a value is missing.
    """

    measures: Floats
    answers: Floats
    n_levels: Ints
    weights: Floats

    def __len__(self) -> int:
        return len(self.weights)

    def thinned(self, size: int) -> "Patterns":
        """Return at most `size` patterns that stand for all, drawn at even steps of the weight."""
        if len(self) <= size:
            return self
        steps_passed = np.rint(np.cumsum(self.weights) * size)
        hits = np.diff(steps_passed, prepend=0)
        kept = np.flatnonzero(hits)
        return Patterns(self.measures[kept], self.answers[kept], self.n_levels, hits[kept] / size)

    @cached_property
    def floors(self) -> Floats:
        """Each measure's least honest variance, given the step between its values.

        Below step² / 2π, one value is given more than a probability of 1 spread over its step.
        That is how a spike on a rating buys likelihood.
        """
        steps = np.diff(np.sort(self.measures, axis=0), axis=0)
        least = np.where(steps > 1e-9, steps, np.inf).min(axis=0, initial=np.inf)
        floors: Floats = np.minimum(least**2 / (2 * np.pi), 0.9)  # one component always fits
        return floors

    @cached_property
    def products(self) -> Floats:
        """The mean products of complete measures."""
        return (self.measures.T * self.weights) @ self.measures

    @cached_property
    def incomplete(self) -> Ints:
        """The measures that have a missing value."""
        return np.flatnonzero(np.isnan(self.measures).any(axis=0))

    def design(self, form: str, ridges: Floats, floors: Floats, incomplete: Ints) -> Design:
        """Lay the patterns out for the kernel, with room for missing values in `incomplete`."""
        n_rows, n_measures = self.measures.shape
        n_padded, n_columns = _round_up(n_rows, WIDTH), 1 + n_measures + len(incomplete)
        columns, weights = np.zeros((n_padded, n_columns)), np.zeros(n_padded)
        columns[:, 0], weights[:n_rows] = 1, self.weights
        is_present = ~np.isnan(self.measures)
        np.copyto(columns[:n_rows, 1 : 1 + n_measures], self.measures, where=is_present)
        columns[:n_rows, 1 + n_measures :] = is_present[:, incomplete]
        presence = np.zeros(n_measures, np.int64)
        presence[incomplete] = np.arange(1 + n_measures, n_columns)

        first_levels = np.append(0, np.cumsum(self.n_levels))
        answers = np.zeros((n_padded, len(self.n_levels)), np.uint32)
        places = self.answers + first_levels[:-1]
        answers[:n_rows] = np.fmin(places, first_levels[-1], out=places)

        if form == "full":
            left, right = np.tril_indices(n_measures)
        else:
            left = right = np.arange(0 if form == "tied" else n_measures)
        terms = np.zeros((n_columns + len(left), 2), np.uint32)
        terms[:n_columns, 0] = np.arange(n_columns)
        terms[n_columns:, 0], terms[n_columns:, 1] = left + 1, right + 1
        tiles = aligned_zeros((n_padded // WIDTH, n_columns, WIDTH), np.float64)
        tiles[:] = columns.reshape(-1, WIDTH, n_columns).transpose(0, 2, 1)
        products = self.products if form == "tied" else np.empty((0, 0))
        model = COVARIANCES.index(form), ridges, floors, products
        return Design(tiles, weights, answers, first_levels, terms, presence, *model)


class Run:
    """EM from one start. It can be stopped, moved to other rows, and taken up again.

    Attributes
    ----------
    estimate
        The parameters so far.
    score
        Their mean log-likelihood, once an iteration has been made.
    n_iter, converged
        The iterations made on the present rows, and whether the last gained less than was asked.
    """

    def __init__(
        self,
        design: Design,
        shares: Floats,
        means: Floats,
        variances: Floats,
        probabilities: Floats | None = None,
    ) -> None:
        """Start from independent columns.

        `means` is components x measures, `variances` is that or one row for all, and
        `probabilities` is levels x components. The full and tied forms take one row of variances.
        """
        k, n_measures = means.shape
        form, first_product = COVARIANCES[design.form], design.tiles.shape[1]
        coefficients = np.zeros((_round_up(k, GROUP), len(design.terms)))
        coefficients[:k, 0] = np.log(shares)
        coefficients[:k, 1 : 1 + n_measures] = means / variances
        constants = -(np.log(2 * np.pi * variances) + means**2 / variances) / 2
        np.add.at(coefficients[:k].T, design.presence, constants.T)
        matrices = {"full": k, "tied": 1}.get(form, 0)
        if not matrices:  # squares that are alike in all components do not move a posterior
            coefficients[:k, first_product:] = -0.5 / variances
        log_probabilities = aligned_zeros(
            (design.first_levels[-1] + 1, _round_up(k, WIDTH)), np.float64
        )
        if probabilities is not None:
            log_probabilities[:-1, :k] = np.log(probabilities)
        covariances = np.empty((matrices or k, n_measures if matrices else 1, n_measures))
        self.estimate = Estimate(
            np.empty(k), np.empty(means.shape), covariances, coefficients, log_probabilities
        )
        self.move_to(design)

    def move_to(self, design: Design) -> None:
        """Go on with other rows of the same columns."""
        self.design, self.score, self.n_iter, self.converged = design, -np.inf, 0, False
        self._sums: Sums | None = None

    def advance(self, max_iter: int, tol: float) -> None:
        """Iterate until the score gains less than `tol`, or `n_iter` reaches `max_iter`."""
        design, estimate, n_rows = self.design, self.estimate, len(self.design.weights)
        sums = self._sums or self._sum_rows(_NO_POSTERIORS)[0]
        row_work = estimate.coefficients.size + design.answers.shape[1] * WIDTH
        at_once = 1 + _CALL_WORK // (n_rows * row_work)
        self.converged = False
        while self.n_iter < max_iter and not self.converged:
            if n_rows <= _BLOCK_ROWS:
                most = min(at_once, max_iter - self.n_iter)
                done, self.score, self.converged = self._iterate(0, n_rows, sums, most, tol)
            else:
                done, former = self._iterate(0, 0, sums, 1, tol)[0], self.score
                sums, self.score = self._sum_rows(_NO_POSTERIORS)
                self.converged = abs(self.score - former) < tol
            self.n_iter += done
        self._sums = sums

    def evaluate(self) -> tuple[Floats, Floats]:
        """Return rows x components of posteriors, and each row's log density, with the padding.

        The tied form's densities are right only in their weighted mean.
        """
        found = np.empty((len(self.estimate.shares) + 1, len(self.design.weights)))
        self._sum_rows(found)
        return found[:-1].T, found[-1]

    def has_idle(self) -> bool:
        """Say whether some component is the likeliest for no row."""
        labels, k = self.evaluate()[0].argmax(axis=1), len(self.estimate.shares)
        return not np.bincount(labels, self.design.weights, k).all()

    def _sum_rows(self, posteriors: Floats) -> tuple[Sums, float]:
        """Make the expectation step on all threads. Return the sums and the score."""
        shapes = self.estimate.coefficients.shape, self.estimate.log_probabilities.shape

        def sum_block(start: int, stop: int) -> tuple[Floats, Floats, float]:
            sums = Sums(np.empty(shapes[0]), aligned_zeros(shapes[1], np.float64))
            return *sums, self._iterate(start, stop, sums, 0, 0.0, posteriors)[1]

        blocks = run_blocks(sum_block, len(self.design.weights), _BLOCK_ROWS)
        terms, answers, score = (sum(parts[1:], parts[0]) for parts in zip(*blocks, strict=True))
        return Sums(terms, answers), score

    def _iterate(
        self,
        start: int,
        stop: int,
        sums: Sums,
        n_iter: int,
        tol: float,
        posteriors: Floats = _NO_POSTERIORS,
    ) -> tuple[int, float, bool]:
        n_inverted = self.estimate.covariances.shape[1] if n_iter else 0
        by_component = aligned_zeros((len(sums.terms), CHUNK), np.float64)
        by_row = aligned_zeros((CHUNK, sums.answers.shape[1]), np.float64)
        swept = aligned_zeros((n_inverted, _round_up(n_inverted, WIDTH)), np.float64)
        limits, scratch = (n_iter, tol, self.score), (by_component, by_row, swept)
        return iterate(self.design, start, stop, self.estimate, sums, *limits, posteriors, *scratch)


def distinct_patterns(values: Floats, weights: Floats) -> tuple[Floats, Floats, Ints]:
    """Return the distinct rows in value order, their shares of the weight, and each row's place.

    A pattern that only weightless rows have is among them, with a share of 0.
    """
    order, is_new = sort_rows(values, weights)
    firsts, places = np.flatnonzero(is_new), np.empty(len(values), np.int64)
    places[order] = np.cumsum(is_new) - 1
    summed = np.add.reduceat(weights[order], firsts)
    return values[order[firsts]], summed / summed.sum(), places


def standardise(values: Floats, weights: Floats) -> tuple[Floats, Flags, Floats, Floats]:
    """Return z-scores of the columns that vary, which those are, and all centres and scales.

    Missing values stay NaN. A constant column has a scale of 1.
    """
    is_present, least = ~np.isnan(values), np.fmin.reduce(values)
    varies = np.fmax.reduce(values) > least
    present = np.where(varies, np.einsum("i,ij->j", weights, is_present), 1)
    centre = least + np.einsum("i,ij->j", weights, np.fmax(values - least, 0)) / present
    centred = values - centre
    squares = np.einsum("i,ij->j", weights, np.fmax(centred**2, 0))
    scale = np.where(varies, np.sqrt(squares / present), 1)
    centred /= scale
    return centred if varies.all() else centred.compress(varies, axis=1), varies, centre, scale


def checked_options(
    k: int | Iterable[int], n_init: int, max_iter: int, tol: float, seed: int
) -> tuple[list[int], int, int, float, int]:
    """Check the options that both kinds of mixture take. `k` comes back as a sorted list."""
    ks = sorted({as_count("k", each) for each in (k if isinstance(k, Iterable) else [k])})
    if not ks:
        raise KlasterError(f"The range of {option('k')} is empty. Give at least one number.")
    if not (isinstance(tol, Real) and tol >= 0):
        raise KlasterError(f"{option('tol')} must be a number of 0 or more, not {tol!r}.")
    n_init, max_iter = as_count("n_init", n_init), as_count("max_iter", max_iter)
    return ks, n_init, max_iter, float(tol), as_count("seed", seed, 0)


def sample_size(cases: CaseWeights) -> float:
    """Return the number of cases in BIC: Kish's effective size, summed in a fixed order."""
    return cases[np.lexsort([cases.frequencies, cases.weights])].effective_size


def bic(log_likelihood: float, n_parameters: int, n_cases: float) -> float:
    """Return Schwarz's criterion, of which less is better."""
    return -2 * log_likelihood + n_parameters * float(np.log(n_cases))


def run_bytes(n_rows: int, k: int, n_sums: int) -> int:
    """Return the memory for a run's parameters and for its `n_sums` sums a component."""
    return 8 * _round_up(k, WIDTH) * n_sums * (4 + n_rows // _BLOCK_ROWS)


def _round_up(count: int, step: int) -> int:
    return count + -count % step
