"""Run each page's Python blocks and klaster commands, in order, in an empty folder."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

import klaster as kl
from klaster.cli.main import build_app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.DOTALL | re.MULTILINE)
# Commands for a Dask cluster name a reader's machines. Their own tests start a local one.
# The app runs until it is stopped.
COMMAND = re.compile(r"^klaster (?!app\b|.*--scheduler)(.*)", re.MULTILINE)


def text(page):
    return page.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(text(page))], ids=lambda page: page.name
)
def test_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, code in BLOCK.findall(text(page)):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
        for line in COMMAND.findall(code) if language == "sh" else []:
            result = CliRunner().invoke(build_app(), shlex.split(line, comments=True))
            assert result.exit_code == 0, f"klaster {line}\n{result.output}"


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", text(page)), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text(page)):
        target = page.parent / file if file else page
        assert target.exists()
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


def test_the_reference_lists_every_public_name():
    reference = text(ROOT / "docs" / "reference.md")
    assert [name for name in kl.__all__ if f"`kl.{name}" not in reference] == []
