"""Links between the project's pages hold, and so do the paths of pages that the code names."""

import re
import subprocess

from command import ROOT

LISTED = subprocess.check_output(["git", "ls-files"], cwd=ROOT, text=True).splitlines()
FILES = [ROOT / name for name in LISTED if (ROOT / name).is_file()]


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.DOTALL | re.MULTILINE)


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def holds(source, link):
    path, _, anchor = link.partition("#")
    target = source / path if source.is_dir() else source.parent / (path or source.name)
    return target.exists() and (not anchor or anchor in anchors(target))


def links(page):
    text = re.sub(r"`[^`\n]*`", "", prose(page))
    found = re.findall(r'\]\(([^)\s]+)\)|src="([^"]+)"', text)
    return [link for link in map("".join, found) if "://" not in link]


def test_links_and_their_anchors():
    found = [(page, link) for page in FILES if page.suffix == ".md" for link in links(page)]
    assert found and [pair for pair in found if not holds(*pair)] == []


def test_pages_that_the_code_names():
    pattern = re.compile(rb"\bdocs/[\w/-]+\.md(?:#[\w-]+)?")
    found = [(file, path.decode()) for file in FILES for path in pattern.findall(file.read_bytes())]
    assert found and [(file, path) for file, path in found if not holds(ROOT, path)] == []


def test_the_index_has_every_page():
    index = ROOT / "docs/README.md"
    listed = {index.parent / link for link in links(index)}
    assert set(ROOT.glob("docs/*/*.md")) - listed == set()
