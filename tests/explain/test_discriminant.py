import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import multivariate_normal
from sklearn.utils.estimator_checks import check_estimator

import klaster as kl
from tests.explain.matching import assert_same_axes, complete, repeated

tables = pytest.mark.parametrize("name", ["iris", "penguins"])
methods = pytest.mark.parametrize("method", ["linear", "quadratic"])


def rows_of(name):
    table, expected = complete(name, "discriminant")
    return table[expected["columns"]], table[expected["group_columns"][0]], expected


@tables
def test_the_functions_and_their_tests_are_rs(name):
    X, y, expected = rows_of(name)
    found = kl.discriminant(X, y)
    functions, wilks = found.functions, expected["wilks"]
    assert_allclose(functions.eigenvalue, expected["eigenvalues"])
    assert_allclose(functions.canonical_correlation, expected["canonical_correlations"])
    assert_allclose(functions[["wilks_lambda", "chi_square", "df", "p"]].T, list(wilks.values()))
    assert_same_axes(found.coefficients, expected["lda"]["scaling_raw"])
    assert_allclose(found.classification_coefficients, expected["fisher_raw"]["coefficients"])
    assert_allclose(found.classification_constants, expected["fisher_raw"]["constants"])
    box = found.box_m
    assert_allclose([box.m, box.chi_square, box.df, box.p], list(expected["box_m"].values()))


def test_the_coefficient_tables_agree_with_the_scores():
    X, y, _ = rows_of("penguins")
    found = kl.discriminant(X, y)
    scores = found.projection.coordinates
    assert_allclose(X @ found.coefficients + found.constants, scores, atol=1e-10)
    assert_allclose(scores.groupby(y).mean(), found.centroids, atol=1e-10)
    both = pd.concat([X, scores], axis=1)
    within = both - both.groupby(y).transform("mean")
    assert_allclose(within.corr().iloc[:4, 4:], found.structure)
    sd = np.sqrt((within**2).sum() / (len(X) - 3))
    assert_allclose(found.coefficients.mul(sd[:4], axis=0), found.standardized_coefficients)


@tables
@methods
def test_posteriors_and_confusions_are_rs(name, method):
    X, y, expected = rows_of(name)
    found = kl.discriminant(X + 1e5, y, method)
    expected = expected["lda" if method == "linear" else "qda"]
    seen, unseen = expected["resubstitution"], expected["leave_one_out"]
    assert_array_equal(found.confusion, seen["confusion"])
    assert_array_equal(found.validated_confusion, unseen["confusion"])
    assert_allclose(found.posteriors[:5], seen["posterior"], rtol=1e-6)
    assert_allclose(found.validated_posteriors[:5], unseen["posterior"], rtol=1e-6)


@methods
def test_the_closed_form_equals_refitting_and_weights_are_repeated_rows(method):
    X, y, _ = rows_of("iris")
    weights, longer = repeated(X)
    found = kl.discriminant(X, y, method, priors="equal", weights=weights)
    assert found.confusion.equals(
        kl.discriminant(longer, y[longer.index], method, priors="equal").confusion
    )
    for row in np.flatnonzero(weights)[::15]:
        less = weights - (np.arange(150) == row)
        refit = kl.discriminant(X, y, method, priors="equal", weights=less)
        assert_allclose(found.validated_posteriors.iloc[row], refit.posteriors.iloc[row], 1e-7)


@pytest.mark.filterwarnings("ignore::UserWarning")
@methods
def test_a_row_that_alone_has_a_category_does_not_vouch_for_itself(method):
    y, is_lone = np.arange(60) % 3, np.arange(60) == 1
    X = np.column_stack([np.random.default_rng(1).normal(size=(60, 2)) + y[:, None], is_lone])
    found = kl.discriminant(X, y, method, priors="equal")
    refit = kl.discriminant(X, np.where(is_lone, -1, y), method, priors="equal")
    assert_allclose(found.validated_posteriors.iloc[1], refit.posteriors.iloc[1])


def test_stepwise_validation_leaves_out_one_of_a_repeated_row():
    X, y = np.array([[1, 1], [2, 1], [2, 2], [3, 1], [3, 3], [4, 2]]), np.arange(6) // 3
    weights = [40, 30, 5, 30, 20, 5]
    found = kl.discriminant(X, y, stepwise=True, weights=weights)
    longer = kl.discriminant(X.repeat(weights, axis=0), y.repeat(weights), stepwise=True)
    assert_allclose(
        found.validated_posteriors.to_numpy().repeat(weights, axis=0),
        longer.validated_posteriors,
        atol=1e-9,
    )


def test_the_pooled_covariance_divides_by_n_less_g_and_rows_without_a_group_are_classified():
    X, y = [[1], [2], [3], [5], [6], [7], [4.5]], [*"AAABBB", None]
    found = kl.discriminant(X, y)
    assert found.posteriors["B"].iloc[-1] == pytest.approx(0.8808, abs=5e-5)
    assert found.rows.predicted.iloc[-1] == "B"
    assert found.confusion.to_numpy().sum() == 6
    assert_allclose(kl.Discriminant().fit(X, y).predict_proba(X), found.posteriors)


def test_priors_and_costs_move_the_boundary():
    X, y = [[1], [2], [3], [5], [6], [7]], list("AAABBB")

    def decision(**options):
        return kl.Discriminant(**options).fit(X, y).predict([[4.5]])[0]

    # The odds of B there are e² = 7.39.
    assert [decision(costs={"A": cost}) for cost in (7.3, 7.5)] == ["B", "A"]
    assert [decision(priors={"B": 1, "A": odds}) for odds in (7.3, 7.5)] == ["B", "A"]
    assert decision(costs=[[0, 8], [1, 0]]) == decision(costs={("A", "B"): 8}) == "A"
    for options in {"priors": [1]}, {"priors": {"A": 1}}, {"costs": [[0, -1], [1, 0]]}:
        with pytest.raises(kl.KlasterError, match="A, B"):
            decision(**options)


def test_a_rule_from_known_parameters_is_bayes():
    means = pd.DataFrame([[0, 0], [2, 1]], ["low", "high"], ["a", "b"])
    covariances = [[[1, 0.3], [0.3, 2]], [[2, 0], [0, 1]]]
    model = kl.Discriminant.from_parameters(means, covariances, [0.7, 0.3])
    rows = pd.DataFrame([[1, 1], [3, 0], [-1, 0]], columns=["a", "b"])
    normals = map(multivariate_normal, means.to_numpy(), covariances)
    joint = np.transpose([normal.pdf(rows) for normal in normals]) * [0.7, 0.3]
    assert_allclose(model.predict_proba(rows), joint / joint.sum(axis=1, keepdims=True))
    assert model.predict(rows).tolist() == ["low", "high", "low"]
    assert model.transform(rows).shape == (3, 1)
    with pytest.raises(kl.KlasterError, match="positive definite"):
        kl.Discriminant.from_parameters(means, [[1, 2], [2, 1]])


@methods
def test_a_perfect_separator_is_named_and_used(method):
    X = [(1, 0), (2, 0), (3, 0), (1, 1), (2, 1), (4, 1)]
    with pytest.warns(UserWarning, match="perfectly.*column 2|pooled"):
        found = kl.discriminant(X, list("AAABBB"), method)
    assert found.variables.status.tolist() == ["used", "separating"]
    assert (found.accuracy, found.validated_accuracy) == (1, 1)
    assert found.functions.canonical_correlation.iloc[0] == 1


def test_constant_and_collinear_columns_are_named_and_change_nothing():
    X, y, _ = rows_of("iris")
    with pytest.warns(UserWarning, match="'flat'|'sum'") as notes:
        found = kl.discriminant(X.assign(flat=0.1, sum=X.sum(axis=1)), y)
    assert len(notes) == 2
    assert_allclose(found.posteriors, kl.discriminant(X, y).posteriors)


@methods
def test_a_group_of_one_row_is_named_and_missed_when_left_out(method):
    X, y, _ = rows_of("iris")
    with pytest.warns(UserWarning, match="odd"):
        found = kl.discriminant(X, y.mask(y.index == 41, "odd"), method, priors="equal")
    assert found.groups.loc["odd", ["accuracy", "validated_accuracy"]].tolist() == [1, 0]


def test_a_remote_group_costs_the_others_posteriors_no_digits():
    X = np.array([1e9 - 1, 1e9, 1e9 + 1, 1, 2, 3, 5, 6, 7, 4.5])[:, None]
    found = kl.discriminant(X, [*"AAABBBCCC", None])
    assert found.posteriors["C"].iloc[-1] == pytest.approx(0.8808, abs=5e-5)


def test_stepwise_follows_wilks_lambda():
    X, y, _ = rows_of("iris")
    steps = kl.discriminant(X, y, stepwise=True).steps
    assert steps.variable.tolist() == ["Petal.Length", "Sepal.Width", "Petal.Width", "Sepal.Length"]
    for step in steps.index:
        wilks = kl.discriminant(X[steps.variable[:step]], y).functions.wilks_lambda.iloc[0]
        assert steps.wilks_lambda[step] == pytest.approx(wilks, rel=1e-6)


def test_stepwise_removes_a_variable_that_later_ones_replace():
    rng = np.random.default_rng(0)
    y = np.arange(400) % 2
    parts = rng.normal(size=(400, 2)) + y[:, None]
    X = np.column_stack([parts, parts.sum(axis=1) + 0.6 * rng.normal(size=400)])
    found = kl.discriminant(X, y, stepwise=True)
    assert found.steps.variable.iloc[[0, -1]].tolist() == ["x3", "x3"]
    assert found.variables.status.tolist() == ["used", "used", "not_selected"]
    wilks = kl.discriminant(parts, y).functions.wilks_lambda.iloc[0]
    assert (found.steps.wilks_lambda.iloc[-1], found.folds) == (pytest.approx(wilks), 10)


@pytest.mark.filterwarnings("ignore:With 150 variables")
@pytest.mark.parametrize("stepwise", [False, True])
def test_noise_is_not_validated_however_well_it_fits(stepwise):
    X = np.random.default_rng(3).normal(size=(40, 150))
    found = kl.discriminant(X, np.arange(40) % 2, stepwise=stepwise)
    assert found.accuracy > 0.8
    assert found.validated_accuracy < 0.68


@pytest.mark.filterwarnings("ignore")
@methods
def test_it_is_a_scikit_learn_estimator(method):
    check_estimator(kl.Discriminant(method=method))
