"""The manual's snippets run, and what is generated is up to date."""

import ast
import doctest
import gzip
import importlib
import json
import re
import shlex
from pathlib import Path

import api_reference
import make_sample
import pytest
import sync_stub_docs

from resalg._cli.main import main

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
SAMPLES = ROOT / "src/resalg/_cli/samples"


def page_id(page):
    return page.relative_to(ROOT).as_posix()


def prose_of(page):
    return re.sub(r"^```.*?^```", "", page.read_text(encoding="utf-8"), flags=re.S | re.M)


def anchors_of(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", prose_of(page), flags=re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=page_id)
def test_snippets_run(page, monkeypatch):
    monkeypatch.chdir(SAMPLES)
    text = page.read_text(encoding="utf-8")
    result = doctest.testfile(str(page), module_relative=False, encoding="utf-8")
    assert (result.failed, result.attempted) == (0, text.count(">>> "))


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=page_id)
def test_links_lead_to_a_file_and_a_heading(page):
    for link in re.findall(r"\]\((?!https:)([^)]+)\)", prose_of(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors_of(target), link


@pytest.mark.parametrize("page", PAGES, ids=page_id)
def test_commands_print_what_is_shown(page, capsys, monkeypatch):
    """A `console` block is one command, run among the samples, and all of its output."""
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.chdir(SAMPLES)
    text = page.read_text(encoding="utf-8")
    blocks = re.findall(r"```console\n\$ resalg (.*)\n([^`]*)```", text)
    assert len(blocks) == text.count("```console")
    for command, shown in blocks:
        assert main(shlex.split(command)) in (0, 1), command
        printed = [line.rstrip() for line in capsys.readouterr().out.splitlines()]
        assert printed == shown.splitlines(), command


def test_the_api_reference_is_current():
    assert api_reference.PAGE.read_text() == api_reference.page(), "run `make stubs`"


@pytest.mark.parametrize("module", sync_stub_docs.MODULES)
def test_editors_see_the_docstrings(module):
    tree = ast.parse(sync_stub_docs.stub_path(module).read_text())
    pairs = list(sync_stub_docs.documented(tree, importlib.import_module(module)))
    assert pairs and [ast.get_docstring(node) for node, _ in pairs] == [text for _, text in pairs]


def test_the_sample_is_the_generated_one():
    assert json.loads(gzip.decompress(make_sample.SAMPLE.read_bytes())) == make_sample.sample()
    saved = json.loads(gzip.decompress(make_sample.KUBERNETES_SAMPLE.read_bytes()))
    assert saved == make_sample.kubernetes_sample()
