"""The commands and Python in the manual run as written, wherever they need only the bundled example."""

import re
import shlex
import shutil
import sys

import pytest

from pipeline import build
from tests.support import ROOT

PAGES = [
    "README.md",
    *(f"docs/{name}.md" for name in ("building", "ratings", "python", "format", "training", "scoring", "inspecting")),
    "docs/prompts.md",
]


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES)
def test_a_pages_examples(page, tmp_path, monkeypatch, tercet):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "examples", "examples")
    build(recipe="examples/example.toml")
    blocks, names = re.findall(r"```(sh|python)\n(.*?)```", (ROOT / page).read_text(), re.DOTALL), {}
    assert blocks
    for language, code in blocks:
        if language == "python":
            exec(code, names)
            continue
        for _, *words in (shlex.split(line, comments=True) for line in code.splitlines()):
            if words[:1] == ["python"]:
                monkeypatch.setattr(sys, "argv", words[1:])
                exec((tmp_path / words[1]).read_text(), {"__name__": "__main__"})
            elif words not in ([], ["test"], ["test", "quick"]):
                done = tercet(*words)
                assert done.status == 0, done.err


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
