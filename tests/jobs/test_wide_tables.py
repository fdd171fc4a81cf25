"""With more columns than rows, answers are those of the full matrices, at the table's own cost."""

import tracemalloc

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy.cluster.hierarchy import cophenet, linkage
from scipy.spatial.distance import pdist
from typer.testing import CliRunner

import klaster as kl
from klaster.cli.main import build_app
from klaster.explain.variables import tree as variables_tree
from klaster.kernels.cross_products import CrossProducts
from klaster.tables.reading.cells.grid import Column
from klaster.tables.reading.cells.rules import decide, decide_bare
from klaster.tables.reading.options import ReadOptions

GROUPS = np.arange(24) % 3
pytestmark = pytest.mark.filterwarnings("ignore:With .* variables")


def genes(n_columns, seed=0):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(len(GROUPS), n_columns)) + rng.normal(size=(3, n_columns))[GROUPS]
    return pd.DataFrame(values.round(4)).add_prefix("g")


def test_cross_products_of_few_rows_act_as_their_matrix():
    rows = genes(40).to_numpy()
    thin, full = CrossProducts.of(rows), rows.T @ rows
    assert thin.stored.shape == rows.shape
    assert_allclose(thin @ rows.T, full @ rows.T)
    assert_allclose(thin.rows(np.array([3, 1])), full[[3, 1]])
    assert_allclose((thin + thin).matrix, 2 * full)
    values, vectors = thin.eigen()
    assert_allclose(vectors * values @ vectors.T, full, atol=1e-10)
    assert_allclose(thin.eigenvalues(), values)


def test_a_wide_rule_is_fishers_with_a_tiny_ridge():
    table = genes(80)
    found = kl.discriminant(table, GROUPS)
    means = table.groupby(GROUPS).mean().to_numpy()
    deviations = table.to_numpy() - means[GROUPS]
    within = deviations.T @ deviations
    covariance = (within + 1e-7 * np.diag(within.diagonal())) / (len(table) - 3)
    expected = np.linalg.solve(covariance, means.T)
    assert_allclose(found.classification_coefficients, expected, atol=1e-5 * expected.max())
    new = genes(80, seed=1).to_numpy()
    scores = new @ expected - (means.T * expected).sum(axis=0) / 2
    assert found.rule.posterior(new).argmax(axis=1).tolist() == scores.argmax(axis=1).tolist()


@pytest.mark.parametrize("common", [0, 3])
def test_the_variables_tree_without_its_matrix_is_scipys(common, monkeypatch):
    monkeypatch.setattr(variables_tree, "_SMALL_MATRIX", 0)
    monkeypatch.setattr(variables_tree, "_BLOCK", 4)  # so that sums are dropped and made again
    values = genes(200).to_numpy() + common * genes(1, seed=1).to_numpy()
    values = np.hstack([values, values[:, :5], -2 * values[:, 3:9]])
    expected = linkage(1 - np.abs(1 - pdist(values.T, "correlation")).clip(max=1), "average")
    found = kl.cluster_variables(values).to_scipy()
    assert_allclose(cophenet(found), cophenet(expected), atol=1e-12)


def test_few_rows_may_have_many_categories():
    table = pd.DataFrame(np.random.default_rng(0).integers(15, size=(40, 240))).astype("category")
    prepared = kl.prepare(table, categorical=list(map(str, table)))
    assert prepared.preparation.width > 3000
    assert prepared.matrix.shape == (40, 39)


@pytest.mark.parametrize("form", ["tied", "full"])
def test_too_few_cases_for_a_covariance_matrix_are_refused(form):
    with pytest.raises(kl.KlasterError, match=f"24 cases cannot estimate a {form} covariance"):
        kl.mixture(genes(30), 2, form)


@pytest.mark.parametrize(
    "work",
    [
        kl.project,
        kl.factors,
        kl.outliers,
        kl.cluster_variables,
        lambda table: kl.project(table, "canonical", labels=GROUPS),
        lambda table: kl.discriminant(table, GROUPS),
        lambda table: kl.mixture(table, 2),
        lambda table: kl.prepare(table, metric="mahalanobis"),
        lambda table: kl.project(table > 0, "mca"),
        lambda table: kl.latent_classes(table > 0, 2, n_init=2),
    ],
)
def test_no_matrix_of_all_columns_is_made(work):
    work(genes(30))  # imports and compiles
    table = genes(2100)
    tracemalloc.start()
    try:
        work(table)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 8 * 2100**2 / 2


@pytest.mark.parametrize(
    "command",
    [
        ["discriminant", "--groups", "kind"],
        ["analyze", "--method", "mixture", "-k", "3"],
        ["analyze", "--method", "kmeans", "-k", "3", "--centre-rows", "--draws", "19"],
    ],
)
def test_files_grow_in_step_and_models_assign_their_own_rows(command, tmp_path):
    sizes = []
    for n_columns in (100, 400):
        table, out = genes(n_columns), tmp_path / str(n_columns)
        table.assign(kind=np.array(["a", "b", "c"])[GROUPS]).to_csv(
            tmp_path / "in.csv", index=False
        )
        words = [command[0], str(tmp_path / "in.csv"), *command[1:], "--out", str(out)]
        assert CliRunner().invoke(build_app(), words, catch_exceptions=False).exit_code == 0
        sizes.append({file.name: file.stat().st_size for file in out.iterdir()})
        assigned = kl.load_model(out / "model.json").assign(table).iloc[:, 0]
        assert pd.factorize(assigned)[0].tolist() == GROUPS.tolist()
    assert all(sizes[1][name] < 4.5 * size for name, size in sizes[0].items())


@pytest.mark.parametrize("options", [{}, {"decimal": ","}, {"missing_codes": ("-99", "2")}])
def test_bare_columns_are_decided_together_as_they_are_alone(options):
    spellings = ["1", "2", "3", "1,2", "2,3", "2.5", "1.234", "1,234", "-0.5", "1e-05", "007", ""]
    spellings += ["NA", "-99", " 4 ", "45296", "5 kg", "1234567890123456", "none"]
    rng, options = np.random.default_rng(0), ReadOptions(**options)
    columns = []
    for number in range(400):
        cells = rng.choice(rng.choice(spellings, rng.integers(1, 6)), 30).tolist()
        name = f"x{number}" if number % 9 else f"date {number}"
        columns.append(Column(name, pa.chunked_array([cells]), str))
    rules = decide_bare(columns, options)
    assert len(rules) > 100
    assert rules == {each.name: decide(each, options) for each in columns if each.name in rules}
