"""The manual's examples work and its links resolve.

Each page's Python blocks and ``gpukmeans`` lines run in order, in a folder of small made-up files.
A fence that ends in one of ``MARKS``, as in "python needs-gpu", is only compiled or parsed.
"""

import re
import shlex
from pathlib import Path
from urllib.parse import unquote, urlsplit

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt
from PIL import Image
from typer.main import get_command

from gpukmeans_cli.app import app_of, run
from tests.samples import blobs

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MARKS = {"needs-gpu", "needs-cluster", "slow"}

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def command_lines(text):
    lines = (line.removeprefix("$ ") for line in text.replace("\\\n", " ").splitlines())
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("gpukmeans ")]


def parse(arguments):
    name, *rest = arguments
    get_command(app_of()).commands[name].make_context(name, rest)


def anchors(page):
    """As GitHub makes them from headings."""
    found = tokens(page)
    titles = (found[at + 1].content for at, each in enumerate(found) if each.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def resolves(link, page):
    parts = urlsplit(unquote(link))
    if parts.scheme:
        return True
    target = page.parent / parts.path if parts.path else page
    return target.exists() and (not parts.fragment or parts.fragment in anchors(target))


@pytest.fixture
def users_files(tmp_path, monkeypatch):
    """A working folder with each file that an example reads."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    for name, n_rows in ("vectors", 500), ("rows", 500), ("embeddings", 10_000):
        np.save(name, blobs(n_rows, 16, 8).astype(np.float32))

    kinds = np.arange(90) % 3
    penguins = pd.DataFrame(rng.normal(9 + 4 * kinds, size=(3, 90)).T)
    penguins.columns = ["bill", "flipper", "mass"]
    species = np.array(["Adelie", "Chinstrap", "Gentoo"])[kinds]
    penguins.assign(species=species).to_csv("penguins.csv", index=False)
    penguins[:9].to_csv("new.csv", index=False)
    customers = pd.DataFrame(blobs(200, 3, 5), columns=["age", "income", "spend"])
    customers.to_csv("customers.csv", index=False)
    customers[:9].to_csv("new-customers.csv", index=False)

    places = {"latitude": rng.normal(52, 0.1, 120), "longitude": rng.normal(5, 0.2, 120)}
    pd.DataFrame(places | {"hours": rng.integers(1, 5, 120)}).to_csv("addresses.csv", index=False)

    photo = Image.fromarray(rng.integers(0, 256, (24, 32, 3), np.uint8))
    photo.save("photo.jpg")
    photo.save("scan.tif")


@each_page
@pytest.mark.usefixtures("users_files")
def test_examples(page):
    names = {}
    for fence in (token for token in tokens(page) if token.type == "fence"):
        language, *marks = fence.info.split() or [""]
        assert set(marks) <= MARKS
        if language == "python":
            # The blank lines give a traceback the page's own line numbers.
            code = compile("\n" * (fence.map[0] + 1) + fence.content, page, "exec")
            if not marks:
                exec(code, names)
        elif marks:
            for arguments in command_lines(fence.content):
                parse(arguments)
        else:
            for arguments in command_lines(fence.content):
                assert run(arguments) == 0, shlex.join(arguments)


@each_page
def test_links(page):
    inlines = (child for token in tokens(page) for child in token.children or [])
    links = filter(None, (each.attrGet("href") or each.attrGet("src") for each in inlines))
    assert [link for link in links if not resolves(link, page)] == []
