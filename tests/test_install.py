"""The install instructions agree with the files that they repeat."""

import tomllib

from tests.pages import ROOT, blocks


def test_users_are_given_our_own_uv_settings():
    (given,) = map(tomllib.loads, blocks("docs/install.md", "toml"))
    ours = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    assert given["tool"]["uv"] == ours["tool"]["uv"]
    python = (ROOT / ".python-version").read_text("utf-8").strip()
    assert given["project"]["requires-python"] == f"=={python}.*"


def test_ci_ends_with_the_readmes_test_command():
    (command,) = (block for block in blocks("README.md", "sh") if "pytest" in block)
    assert (ROOT / ".ci/run").read_text("utf-8").endswith(command)
