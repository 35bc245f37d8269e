"""The manual's examples run, in a folder that `hustings demo --out` has filled."""

import re
import shlex
import shutil
import tomllib
from pathlib import Path

import pytest
from click.testing import CliRunner
from hustings.schemas.settings import Settings
from hustings.services.cli import main

from tests import settings_page
from tests.reference import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, *languages):
    fenced = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
    return [(language, code) for language, code in fenced if language in languages]


def hustings(*arguments):
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == 0, f"{shlex.join(arguments)}\n{result.output}"


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    hustings("demo", "--exit", "--out", str(folder))
    return folder


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "sh", "python")], ids=lambda page: page.name
)
def test_examples_run(page, demo, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(demo, tmp_path / "demo"))
    variables = {}
    for language, code in blocks(page, "sh", "python", "toml"):
        if language == "python":
            exec(code, variables)
        elif language == "toml":
            named = re.match(r"# (\S+\.toml)", code)
            Path(named[1] if named else "hustings.toml").write_text(code)
        else:
            for line in code.replace("\\\n", " ").splitlines():
                if line.startswith("hustings "):
                    hustings(*shlex.split(line, comments=True)[1:])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_settings_are_valid_and_links_lead_somewhere(page):
    for _, code in blocks(page, "toml"):
        Settings.model_validate(tomllib.loads(code))
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]


def test_the_readme_lists_every_page():
    assert [
        page.name for page in PAGES[1:] if f"docs/{page.name}" not in PAGES[0].read_text()
    ] == []


def test_the_settings_page_is_current():
    assert settings_page.PAGE.read_text() == settings_page.page(), "python -m tests.settings_page"
