"""The list of variables shows the roles that the job then gives."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import klaster as kl
from klaster.analysis.settings import Settings
from klaster.app.variables import Choices, VariableList
from klaster.app.workbench import Table
from klaster.methods.running import load_for_methods
from klaster.tables.reading.source import Source
from tests import reference

CHOICES = [
    Choices(),
    Choices({"bill_length_mm": "describes", "sex": "clustered", "island": "set_aside"}),
    Choices({"body_mass_g": "weights", "year": "describes"}, {"island": "ordered"}),
    Choices({"species": "label"}, {"year": "categorical", "flipper_length_mm": "measures"}),
]


@pytest.mark.parametrize("others", [{}, {"method": "latent_class"}, {"metric": "gower"}])
@pytest.mark.parametrize("choices", CHOICES)
def test_the_roles_on_show_are_those_of_the_run(choices, others):
    source = kl.read_source(reference.DATA / "penguins.csv")
    source.table.loc[:250, "bill_depth_mm"] = np.nan
    listed = VariableList(source, choices, others, {})
    settings = Settings.from_typed(listed.typed() | others)
    roles = load_for_methods(source, settings, [settings])[0].intake.roles.table["role"]
    assert {name: role for name, (role, _) in listed.roles.items()} == roles.to_dict()


def test_a_long_run_of_columns_is_written_by_its_ends():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(9, 30))).add_prefix("q")
    listed = VariableList(Source.of(table), Choices({"q2": "describes"}), {}, {})
    assert listed.typed() == {"columns": ["q0,q1,q3..q29"]}
    assert listed.typed(without=["q29"]) == {"columns": ["q0,q1,q3..q28"]}
    assert len(listed.matching("", "clustered")) == 29


@pytest.mark.parametrize("entries", [{}, {"covariance": ["diag"]}])
def test_a_mixture_of_answers_shows_the_roles_of_the_latent_classes_that_run(entries):
    answers = np.random.default_rng(0).integers(0, 2, (60, 4)).astype(float)
    answers[:2, 0] = answers[:40, 3] = np.nan
    table = Table(1, Path("answers.csv"), source=Source.of(pd.DataFrame(answers).add_prefix("q")))
    form = table.forms["analyze"]
    form.enter({"method": ["mixture"], **entries})
    settings = Settings.from_typed(form.typed())
    roles = load_for_methods(table.source, settings, [settings])[0].intake.roles.table["role"]
    assert (roles["q3"] == "clustered") == (not entries)
    assert {name: role for name, (role, _) in table.variables().roles.items()} == roles.to_dict()


@pytest.mark.parametrize("between", ["<", " < "])
@pytest.mark.parametrize("levels", [("<18", "18-40", ">40"), (">40", "18-40", "<18")])
def test_a_level_can_begin_with_the_sign_that_orders_them(levels, between):
    table = pd.DataFrame({"age": ["18-40", "<18", ">40"] * 4, "spend": np.sqrt(range(12))})
    choices = Choices(treatments={"age": "ordered"}).with_order("age", between.join(levels))
    listed = VariableList(Source.of(table), choices, {}, {})
    settings = Settings.from_typed(listed.typed())
    age = load_for_methods(table, settings, [settings])[0].intake.preparation.variables[0]
    assert age.levels == levels
