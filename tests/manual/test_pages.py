"""What the manual points at is there."""

import re

import pytest
from manual.pages import PAGES, ROOT, Page

import vitriol as vt

each_page = pytest.mark.parametrize("page", PAGES.values(), ids=PAGES)


@each_page
def test_links_and_anchors_resolve(page):
    broken = []
    for link in page.links:
        if not re.match(r"https?://", link):
            file, _, anchor = link.partition("#")
            target = page.path.parent / file if file else page.path
            if not target.exists() or (anchor and anchor not in Page(target).anchors):
                broken.append(link)
    assert not broken


@each_page
def test_every_block_states_its_language(page):
    """One that did not would escape the tests of snippets."""
    assert "```" not in page.prose
    assert {block.language for block in page.blocks} <= {"python", "sh", "text"}


@each_page
def test_names_in_the_prose_are_public(page):
    assert set(re.findall(r"`vt\.(\w+)", page.prose)) <= set(vt.__all__)


@each_page
def test_the_files_of_the_source_that_are_named_exist(page):
    named = re.findall(r"`(?:python |pytest [^`]* )?(\w+(?:/\w+)+\.(?:py|txt|zip))", page.prose)
    homes = ROOT, ROOT / "docs", ROOT / "src", ROOT / "src/vitriol"
    assert not [name for name in named if name != "FOLDER/shot.py" and not any((h / name).exists() for h in homes)]


def test_the_readme_links_every_page():
    assert {f"docs/{name}.md" for name in PAGES if name != "README"} <= set(PAGES["README"].links)


def test_the_architecture_names_every_package_and_its_subfolders():
    rows = re.findall(r"^\| \d \| `(\w+)` \|.*\|(.*)\|$", PAGES["architecture"].prose, re.MULTILINE)
    found = {
        file.parent.name: {each.parent.name for each in file.parent.glob("*/__init__.py")}
        for file in ROOT.glob("src/vitriol/*/__init__.py")
    }
    assert {package: set(re.findall(r"`(\w+)`", folders)) for package, folders in rows} == found


def test_the_tests_that_are_cited_exist():
    source = "".join(file.read_text(encoding="utf-8") for file in ROOT.glob("tests/**/test_*.py"))
    cited = {name for page in PAGES.values() for name in re.findall(r"`(test_\w+)`", page.prose)}
    assert cited <= set(re.findall(r"def (test_\w+)", source))
