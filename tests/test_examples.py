"""The examples, and every Python block in the README and the manual, run as they are written."""

import os
import re
import runpy
import subprocess
import sys
from unittest import mock

import pytest
from matplotlib import pyplot

from tests.pages import ROOT, blocks

PAGES = [p for p in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if blocks(p, "python")]
EXAMPLES = sorted(ROOT.glob("examples/*.py"))
QUIET = {"TF_CPP_MIN_LOG_LEVEL": "3", "TF_ENABLE_ONEDNN_OPTS": "0"}
# Progress bars, and the three lines that TensorFlow 2.18 prints before it reads any setting.
EXPECTED = re.compile(r"\d+%\||before absl::InitializeLog|Unable to register cu(DNN|BLAS) factory")


@pytest.fixture(autouse=True)
def new_user(tmp_path, monkeypatch):
    """An empty folder, and no settings for TensorFlow."""
    monkeypatch.chdir(tmp_path)
    with mock.patch.dict(os.environ):
        for name in QUIET:
            os.environ.pop(name, None)
        yield
    pyplot.close("all")


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_example(path, tmp_path, capsys):
    runpy.run_path(str(path), run_name="__main__")
    pictures = re.findall(r'savefig\("(.+?)"', path.read_text("utf-8"))
    assert sorted(p.name for p in tmp_path.glob("*.png")) == sorted(pictures)
    assert pictures or capsys.readouterr().out
    assert QUIET.items() <= os.environ.items()


def standard_error(*arguments):
    """The lines that a new Python process writes there, other than the expected ones."""
    result = subprocess.run([sys.executable, *arguments], capture_output=True, encoding="utf-8")
    assert result.returncode == 0, result.stderr
    return [line for line in result.stderr.splitlines() if line and not EXPECTED.search(line)]


@pytest.mark.parametrize(
    "path",
    [pytest.param(p, marks=[] if p.stem == "constrained" else pytest.mark.slow) for p in EXAMPLES],
    ids=lambda path: path.stem,
)
def test_example_is_quiet(path):
    assert standard_error(path) == []


def test_the_library_leaves_tensorflows_messages_alone():
    script = f"import os, additive_bo; assert not {QUIET}.items() & os.environ.items()"
    standard_error("-c", script)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_page(page):
    names = {"__name__": "__main__"}
    for block in blocks(page, "python"):
        exec(compile(block, page.name, "exec"), names)
    assert "abo" in names
