"""`Discriminant`: discriminant analysis as a scikit-learn classifier and transformer."""

import warnings
from dataclasses import replace
from typing import Self, cast

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin, TransformerMixin
from sklearn.base import ClassNamePrefixFeaturesOutMixin as NamedAxes
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, column_or_1d

from klaster.arrays import Data, Floats, Labels, Weights
from klaster.errors import KlasterError
from klaster.estimators.base import Estimator, RandomState, as_seed, plain_weights
from klaster.explain.axes import LinearMap
from klaster.explain.discriminant.analysis import discriminate, rule_settings
from klaster.explain.discriminant.fitting import kept_columns
from klaster.explain.discriminant.rule import Costs, Priors, known_directions, known_rule
from klaster.tables.inputs import Groups, Matrix, as_frame, is_frame
from klaster.tables.weights import case_weights


class Discriminant(NamedAxes, TransformerMixin, ClassifierMixin, Estimator):  # type: ignore[misc]
    """Linear or quadratic discriminant analysis. The pooled covariance divides by n - g.

    The parameters are those of `klaster.discriminant`. Here -1 is a class like any other, and a
    row whose class is missing does not train the rule. `transform` gives the canonical scores.

    Attributes
    ----------
    classes_, priors_, means_
        The groups, their prior probabilities, and their means of the variables used.
    support_
        The positions of the variables used.
    eigenvalues_, canonical_correlations_, wilks_lambda_
        By canonical function. A lambda is that of the function with all later ones.
    scalings_
        Variables x functions: the raw canonical coefficients.
    confusion_, leave_one_out_confusion_
        True x predicted groups. A stepwise rule on over 200 rows is validated in ten folds.
    analysis_
        Every table, as `klaster.discriminant` returns them.

    Examples
    --------
    >>> import klaster as kl
    >>> model = kl.Discriminant().fit([[0], [1], [2], [10], [12]], ["a", "a", "a", "b", "b"])
    >>> model.predict([[3], [9]]).tolist()
    ['a', 'b']
    """

    def __init__(
        self,
        priors: Priors = "proportional",
        *,
        method: str = "linear",
        costs: Costs | None = None,
        stepwise: bool = False,
        f_enter: float = 3.84,
        f_remove: float = 2.71,
        random_state: RandomState = 0,
    ) -> None:
        self.priors = priors
        self.method = method
        self.costs = costs
        self.stepwise = stepwise
        self.f_enter = f_enter
        self.f_remove = f_remove
        self.random_state = random_state

    @classmethod
    def from_parameters(
        cls, means: Data, covariances: Data, priors: Priors = "equal", *, costs: Costs | None = None
    ) -> Self:
        """Make a fitted rule from known parameters.

        Parameters
        ----------
        means
            Groups x variables. A DataFrame's index names the groups; otherwise they count from 0.
        covariances
            One matrix for a linear rule, or one for each group for a quadratic one.
        priors, costs
            As for a rule that is estimated.
        """
        groups = as_frame(means).index
        rule = known_rule(means, covariances, priors, costs, groups)
        model = cls(priors, method="linear" if rule.is_linear else "quadratic", costs=costs)
        model._rows(means)
        model.classes_, model.support_ = groups.to_numpy(), np.arange(rule.means.shape[1])
        model.rule_, model.priors_, model.means_ = rule, rule.shares, rule.means
        model._keep_scores(known_directions(rule).linear)
        return model

    def fit(
        self,
        X: Data,
        y: Labels,
        sample_weight: Weights | None = None,
        frequencies: Weights | None = None,
    ) -> Self:
        """Estimate the rule from the rows of `X` whose group `y` gives.

        `sample_weight` are sampling weights in every test and in validation; `frequencies` count
        identical cases. As scikit-learn requires, whole weights give the covariances the divisor
        that repeated rows would.
        """
        values = self._training_rows(X)
        columns = as_frame(X[:1] if is_frame(X) else values[:1]).columns  # type: ignore[index]
        rows = X.index if isinstance(X, pd.DataFrame) else pd.RangeIndex(len(values))
        groups = self._groups(y, values)
        cases = case_weights(plain_weights(sample_weight), frequencies, len(values))
        options = self.priors, self.costs, self.stepwise, self.f_enter, self.f_remove
        settings = rule_settings(groups, cases, self.method, *options)
        settings = replace(settings, divides_as_counts=cases.has_whole_weights)
        seed = as_seed(self.random_state)
        found = discriminate(Matrix(values, rows, columns), groups, cases, settings, seed)
        for note in found.notes:
            warnings.warn(note, stacklevel=2)
        self.analysis_, self.rule_ = found, found.rule
        self.priors_, self.means_ = found.rule.shares, found.rule.means
        self.support_ = np.flatnonzero(found.variables["status"].isin(["used", "separating"]))
        self.eigenvalues_ = found.functions["eigenvalue"].to_numpy()
        self.canonical_correlations_ = found.functions["canonical_correlation"].to_numpy()
        self.wilks_lambda_ = found.functions["wilks_lambda"].to_numpy()
        self.confusion_, self.leave_one_out_confusion_ = found.confusion, found.validated_confusion
        self._keep_scores(cast(LinearMap, found.projection.linear))
        return self

    def predict_proba(self, X: Data) -> Floats:
        """Return rows x groups of posterior probabilities."""
        values = kept_columns(self._new_rows(X), self.support_)
        return self.rule_.posterior(values)

    def predict(self, X: Data) -> Labels:
        """Return each row's group of least expected cost: the likeliest, if costs are equal."""
        posteriors = self.predict_proba(X)
        return np.asarray(self.classes_[self.rule_.decide(posteriors)])

    def transform(self, X: Data) -> Floats:
        """Return rows x functions of canonical scores."""
        values = self._new_rows(X)
        return self.linear_.apply(values)

    def _keep_scores(self, linear: LinearMap) -> None:
        self.linear_, self.scalings_ = linear, linear.coefficients
        self._n_features_out = linear.coefficients.shape[1]

    def _groups(self, y: Labels | None, values: Floats) -> Groups:
        if y is None:
            raise KlasterError("Discriminant requires y to be passed, but the target y is None.")
        labels = column_or_1d(np.asarray(y), warn=True)
        check_consistent_length(values, labels)
        codes, self.classes_ = pd.factorize(labels, sort=True)
        if not len(self.classes_):
            raise KlasterError("Input y contains NaN in every row, so no row has a group.")
        if self.classes_.dtype == object and isinstance(y, pd.Series | list):
            self.classes_ = pd.Series(self.classes_).infer_objects().to_numpy()
        check_classification_targets(np.tile(self.classes_, 3))
        return Groups(codes.astype(np.int64), pd.Index(self.classes_))
