"""Latent classes (Goodman 1974), with the number of them that has the least BIC."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from klaster.arrays import Floats, Ints
from klaster.errors import KlasterError, option
from klaster.methods.partition import ClassTables, Clustering, Fit, Partition, Stored
from klaster.methods.registry import MethodOptions
from klaster.methods.running import NOT_FOR_CLASSES, fit_each_k
from klaster.metrics.space import Space
from klaster.model.rules import LatentClasses
from klaster.partitions.latent_classes import (
    STARTS,
    LatentClassResult,
    Responses,
    fit_classes,
    read_responses,
    require_room,
)
from klaster.rows.in_memory import RowsInMemory
from klaster.tables.preparation.column_types import has_over_two_values
from klaster.tables.preparation.fitted import Preparation
from klaster.tables.preparation.variables import Variable, spell
from klaster.tables.weights import case_weights

_MOST_RATINGS = 7  # the longest usual scale of agreement
# A resample needs only its labels, which settle long before the likelihood does.
_fit_quickly = partial(fit_classes, n_init=8, tol=1e-6, max_iter=300)


def check(space: Space, settings: MethodOptions) -> None:
    """Refuse what leaves no variables to model, or would only seem to change the model."""
    if space.values is None:
        raise KlasterError(
            "Latent classes are a model of variables, and a matrix has none. Use "
            f"{option('method', 'kmedoids')}."
        )
    for name in settings.given(*NOT_FOR_CLASSES):
        raise KlasterError(
            f"Latent classes model each variable as it is, so {option(name)} does not apply."
        )


def cluster(rows: RowsInMemory, ks: list[int], settings: MethodOptions) -> Clustering:
    """Fit the classes for each k. Unless the user limits k, BIC may also choose a single class."""
    assert rows.prepared
    preparation = rows.prepared.preparation
    table = _answers(preparation, rows.prepared.values)
    if not settings.k_range:
        ks = sorted({1, *ks})
    n_levels = np.array([len(variable.levels) for variable in preparation.variables])
    require_room(len(table), n_levels, ks[-1], settings.n_init or STARTS)
    options = settings.given("n_init", "max_iter", "tol", "seed")
    n_values = table.select_dtypes("number").nunique()
    ratings = tuple(n_values.index[n_values <= min(_MOST_RATINGS, len(table) / 2)])
    responses, summaries = read_responses(table, rows.cases), []

    def fit(k: int) -> Partition:
        found = fit_classes(responses, rows.cases, k, **options)
        has_empty = not np.bincount(found.labels, minlength=k).all()
        summaries.append(found.candidates.assign(has_empty=has_empty))
        return _partition(found, rows, ratings)

    partitions = fit_each_k(fit, ks, "Fitting latent classes")
    candidates = pd.concat(summaries).set_index("k")
    best = int(candidates.sort_values(["collapsed", "has_empty", "bic"], kind="stable").index[0])
    k = settings.fixed_k or best
    partitions = {
        each: replace(partition, fit=replace(partition.fit or Fit(), candidates=candidates))
        for each, partition in partitions.items()
        if each > 1 or each == k
    }
    refit = partial(_refit, responses, settings.seed)
    return Clustering(settings.entry, partitions, k, refit=refit)


def describe(settings: MethodOptions, fit: Fit, tree: None, usual: str) -> str:
    """Word the model, and how well it fits."""
    assert fit.classes
    sentences = [
        "Clusters were latent classes, within which the variables are independent, fitted by the "
        f"EM algorithm from {settings.n_init or STARTS} random starts (log-likelihood "
        f"{fit.log_likelihood:,.1f}, BIC {fit.bic:,.1f})."
    ]
    if len(fit.classes.answers):
        sentences.append("Each answer to a categorical variable had a probability in each class.")
    if fit.classes.measures:
        sentences.append("Numeric variables of more than two values were normal in each class.")
    sentences.append("Each case was assigned to its most probable latent class.")
    return " ".join(sentences)


def _answers(preparation: Preparation, values: Floats) -> pd.DataFrame:
    """Return the variables with their missing cells: categories as codes, and any logarithms."""
    columns = zip(preparation.variables, values.T, preparation.shaped(values).T, strict=True)
    return pd.DataFrame(
        {
            variable.name: pd.Categorical(given)
            if variable.levels or not has_over_two_values(given)
            else shaped
            for variable, given, shaped in columns
        }
    )


def _partition(found: LatentClassResult, rows: RowsInMemory, ratings: tuple[str, ...]) -> Partition:
    assert rows.prepared
    preparation, classes, numbers = rows.prepared.preparation, found.classes, np.arange(found.k)
    columns = pd.Index(preparation.columns).get_indexer([each.name for each in found.variables])
    answers = [
        (preparation.variables[column], float(level))
        for column, variable in zip(columns, found.variables, strict=True)
        for level in variable.levels
    ]
    rule = LatentClasses(
        columns.astype(np.int64),
        np.array([value for _, value in answers]),
        classes,
        numbers,
    )
    names = [(variable.name, _level_name(variable, value)) for variable, value in answers]
    index = pd.MultiIndex.from_tuples(names, names=["variable", "answer"])
    # Summed in the order of the values, so that the file's order cannot change a digit.
    labels, weights = found.labels[rows.order], rows.weights[rows.order]
    posteriors = found.probabilities.to_numpy()[rows.order]
    placed = [np.bincount(labels, weights * chances, found.k) for chances in posteriors.T]
    tables = ClassTables(
        classes.shares,
        pd.DataFrame(classes.probabilities.T, index),
        tuple(each.name for each in found.variables if not each.levels),
        ratings,
        np.transpose(placed),
        found.entropy,
    )
    fit = Fit(
        converged=found.converged,
        log_likelihood=found.log_likelihood,
        bic=found.bic,
        classes=tables,
    )
    return Partition(Stored(found.labels), numbers, rule, fit)


def _level_name(variable: Variable, value: float) -> str:
    if variable.levels:
        return variable.levels[int(value)]
    shown = variable.show(np.array([value]))[0]
    return str(shown.date()) if variable.kind == "date" else spell(float(shown))


def _refit(
    responses: Responses, seed: int, positions: Ints, weights: Floats, ks: list[int]
) -> Mapping[int, Ints]:
    resample, found = responses.take(positions), {}
    cases = case_weights(weights, None, len(positions))
    for k in ks:
        try:
            found[k] = _fit_quickly(resample, cases, k, seed=seed).labels
        except KlasterError:  # too few different rows were drawn, so no class came back
            found[k] = np.full(len(positions), -1)
    return found
