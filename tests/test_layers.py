"""The shape of the package: what imports what, and when TensorFlow is loaded."""

import ast
import re
import subprocess
import sys

import pytest

import additive_bo as abo
from additive_bo.models import named_kernels
from additive_bo.models.names import KERNEL_NAMES
from tests.pages import ROOT

PACKAGE = ROOT / "additive_bo"
SOURCES = {p.relative_to(PACKAGE): ast.parse(p.read_text("utf-8")) for p in PACKAGE.rglob("*.py")}
# CONTRIBUTING.md has a table of the layers, from the top down.
LAYERS = re.findall(r"^\| `(\w+)/` \|", (ROOT / "CONTRIBUTING.md").read_text("utf-8"), re.M)


def imported_names(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_imports_run_down_the_layers():
    assert set(LAYERS) == {path.parts[0] for path in SOURCES if len(path.parts) > 1}
    upward = set()
    for path, tree in SOURCES.items():
        above = LAYERS[: LAYERS.index(path.parts[0])] if path.parts[0] in LAYERS else LAYERS
        for name in imported_names(tree):
            if name.startswith("additive_bo.") and name.split(".")[1] in above:
                upward.add(path.as_posix())
    assert upward == {"sensitivity/plots.py"}  # for Report.plot


def files_that_test_for(is_wanted):
    """Those with an isinstance call on a class whose dotted name is wanted."""
    return {
        path.as_posix()
        for path, tree in SOURCES.items()
        for call in ast.walk(tree)
        if isinstance(call, ast.Call) and ast.unparse(call.func) == "isinstance"
        if any(map(is_wanted, re.findall(r"[\w.]+", ast.unparse(call.args[1]))))
    }


def test_one_file_knows_triestes_spaces():
    found = files_that_test_for(lambda name: name.endswith(("SearchSpace", "Box")))
    assert found == {"space/from_trieste.py"}


def test_nothing_asks_which_of_our_kernels_it_has():
    kernels = {name for name in abo.kernels.__all__ if not name.endswith("Measure")}
    kernels |= {"OrthogonalKernel", "FixedWidthKernel", "DefaultKernel"}
    assert not files_that_test_for(lambda name: name.split(".")[-1] in kernels)


def test_the_names_that_a_study_checks_are_those_of_the_kernels():
    assert tuple(named_kernels._BUILDERS) == KERNEL_NAMES


@pytest.mark.parametrize(
    "name",
    [
        *re.findall(r"^::: (\S+)", (ROOT / "docs/api.md").read_text("utf-8"), re.M),
        "additive_bo.sensitivity.plots.convergence",
    ],
)
def test_every_name_in_the_manual_is_an_attribute(name):
    assert eval(name, {"additive_bo": abo}).__doc__


WITHOUT_A_MODEL = """
import sys
import additive_bo as abo

def loaded(*names):
    return [name for name in names if name in sys.modules]

space = {"x": abo.Real(0, 1), "n": abo.Integer(1, 9), "c": abo.Categorical(["a", "b"])}
rules = [abo.Linear({"x": 1, "n": 1}, upper=8), lambda p: p["x"] > 0.1]
study = abo.Study(space, storage="s.db", kernel="matern", constraints=rules)
study.add({"x": 0.5, "n": 2, "c": "a"}, 1.0, {"limit": -1})
assert abo.Study.load("s.db", constraints=rules).best_value == 1
assert not loaded("scipy", "pandas")

abo.minimize(lambda p: abo.Result(p["x"], {"limit": -1}), study, 7)
study.fail(study.ask())
table = study.to_dataframe()
pair = abo.Study(table[list(space)], ["minimize", "maximize"])
pair.add(table.dropna(subset="value"), ["value", "limit"])
assert len(pair.pareto_front) == 1 and pair.ask().state == "pending"
abo.plots.convergence(study)
assert not loaded("tensorflow", "gpflow", "trieste", "numba")
"""


def test_a_study_loads_no_tensorflow_until_it_needs_a_model(tmp_path):
    subprocess.run([sys.executable, "-c", WITHOUT_A_MODEL], cwd=tmp_path, check=True)
