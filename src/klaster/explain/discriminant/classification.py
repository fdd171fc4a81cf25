"""Apply a fitted rule to the rows, in one pass, with and without each row's own part in it."""

from dataclasses import dataclass

import numpy as np

from klaster.arrays import Floats, Ints
from klaster.explain.discriminant.fitting import Fit, kept_columns
from klaster.explain.discriminant.rule import NormalRule
from klaster.explain.discriminant.validation import leave_one_out
from klaster.kernels.threads import run_blocks


@dataclass(frozen=True)
class Classified:
    """What a rule makes of each row.

    Attributes
    ----------
    posteriors, predicted, probability, distance
        Groups x rows; the group decided on; its posterior; the Mahalanobis distance to its mean.
    validated_posteriors, validated
        The first two by a rule that has not seen the row: NaN and -1, if the row has no group.
    """

    posteriors: Floats
    predicted: Ints
    probability: Floats
    distance: Floats
    validated_posteriors: Floats
    validated: Ints


def classify(
    fit: Fit, rule: NormalRule, values: Floats, codes: Ints, gone: Floats, refitted: Floats | None
) -> Classified:
    """Classify all rows. Unless `refitted` posteriors are given, leave out the weight `gone`."""
    posteriors, unseen = np.empty((2, len(rule.means), len(values)))
    predicted, validated = np.empty((2, len(values)), np.int64)
    probability, distance = np.empty((2, len(values)))

    def fill(start: int, stop: int) -> None:
        block, rows = slice(start, stop), np.arange(stop - start)
        squares = rule.squared_distances(kept_columns(values[block], fit.screening.kept))
        chances = posteriors[:, block] = rule.weigh(squares + rule.log_determinants)[0]
        decided = predicted[block] = rule.decide(chances.T)
        probability[block], distance[block] = chances[decided, rows], squares[decided, rows] ** 0.5
        if refitted is None:
            chances = leave_one_out(fit, rule, squares, codes[block], gone[block])
        else:
            chances = refitted[block].T
        unseen[:, block], validated[block] = chances, rule.decide(chances.T)

    _ = rule.separations  # factors the covariances once, before the threads ask
    run_blocks(fill, len(values), rule.block_rows)
    unknown = np.flatnonzero(codes < 0)
    unseen[:, unknown], validated[unknown] = np.nan, -1
    return Classified(posteriors, predicted, probability, distance, unseen, validated)
