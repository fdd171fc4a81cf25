"""The rule that gives a row to a group, as plain arrays that a file can hold."""

from dataclasses import dataclass
from functools import cached_property

from klaster.arrays import Floats, Ints
from klaster.partitions.gaussians import Gaussians


@dataclass(frozen=True)
class NormalRule(Gaussians):
    """Bayes' rule for normal groups, which are counted from 0. Their `shares` are the priors.

    `costs` is true group x predicted group: the cost of each decision.
    """

    costs: Floats

    @property
    def is_linear(self) -> bool:
        """Whether all groups share one covariance matrix."""
        return len(self.covariances) == 1

    @cached_property
    def separations(self) -> Floats:
        """The `squared_distances` of the means themselves."""
        return self.squared_distances(self.means)

    def decide(self, posteriors: Floats) -> Ints:
        """Return each row's group of least expected cost: the likeliest, if costs are equal."""
        groups: Ints = (posteriors @ self.costs).argmin(axis=1)
        return groups
