import re
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

import additive_bo as abo

SPACE = {'it\'s "µ"; --': abo.Real(0, 1), "温度 $x$": abo.Categorical(["a b", "é"])}


@pytest.fixture
def path(tmp_path):
    study = abo.Study(SPACE, storage=tmp_path / "study.db")
    study.tell(study.ask(), 1.0)
    return tmp_path / "study.db"


def execute(path, statement):
    with closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(statement).fetchall()


def assert_refused(path, message, space=SPACE, **options):
    before = path.read_bytes()
    with pytest.raises(abo.StorageError, match=message):
        abo.Study(space, storage=path, **options)
    assert path.read_bytes() == before


def test_names_stay_text(path):
    assert "温度 $x$" in execute(path, "SELECT params FROM trials")[0][0]
    reordered = abo.Study(dict(reversed(SPACE.items())), storage=path)
    assert reordered.trials == abo.Study.load(path).trials
    assert list(abo.Study.load(path).best_params) == list(SPACE)


def test_a_different_study_is_refused(path):
    assert_refused(path, "parameter 'n' is absent", {**SPACE, "n": abo.Integer(0, 1)})
    assert_refused(path, "its parameter '温度", {**SPACE, "温度 $x$": abo.Categorical(["a b"])})
    assert_refused(path, "its direction", direction="maximize")
    assert_refused(path, "number of constraint functions", constraints=[bool])


def test_a_newer_format_is_refused(path):
    execute(path, "PRAGMA user_version = 3")
    assert_refused(path, "has format 3")


def test_other_files_are_refused(tmp_path):
    execute(tmp_path / "other.db", "CREATE TABLE trials (x)")
    (tmp_path / "table.csv").write_text("x,y\n" * 100)
    (tmp_path / "byte").write_text("\n")
    for name in ("other.db", "table.csv", "byte"):
        assert_refused(tmp_path / name, "not an additive_bo study")
    with pytest.raises(abo.StorageError, match="there is no study"):
        abo.Study.load(tmp_path / "missing.db")
    assert not (tmp_path / "missing.db").exists()


def test_a_table_of_candidates_is_stored(tmp_path):
    table = pd.DataFrame({"a": ["x", "y", "y"], "b": [1, 2, 3]})
    first = abo.Study(table, storage=tmp_path / "s.db").ask()
    rest = abo.Study.load(tmp_path / "s.db").ask(5)
    assert sorted(tuple(t.params.values()) for t in [first, *rest]) == [
        ("x", 1),
        ("y", 2),
        ("y", 3),
    ]


def test_format_1_opens_whole(tmp_path):
    study = abo.Study.load(shutil.copy(Path(__file__).parent / "format_1.db", tmp_path))
    assert (study.directions, study.seed) == (["minimize", "maximize"], 7)
    assert study.space.parameters["rate"] == abo.Real(1e-4, 1, log=True)
    assert study.space.parameters["depth"] == abo.Integer(2, 10, step=2)
    assert study.space.parameters["kind"].choices == ["é", None, [1, 2]]
    assert study.space.constraints == (abo.Linear({"depth": 1}, upper=8),)
    params = {"rate": 0.01, "depth": 4, "kind": [1, 2]}
    assert study.trials[:2] == [
        abo.Trial(0, params, "complete", (1.5, -2.0), {"mass": -0.25}),
        abo.Trial(1, params, "failed", reason="the value was None", avoid=True),
    ]
    study.tell(2, (0, 0), {"mass": 0})
    assert study.ask().number == 3


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.parametrize("scenario", ["kills", "sharing", "full_disk"])
def test_nothing_is_lost(scenario, tmp_path):
    command = [sys.executable, "-m", "tests.study.processes", tmp_path, scenario]
    result = subprocess.run(
        command, cwd=Path(__file__).parents[2], capture_output=True, timeout=300
    )
    assert result.returncode == 0, result.stderr.decode()


def test_format_1_is_read_as_it_is_and_migrated_by_a_write(tmp_path):
    path = Path(shutil.copy(Path(__file__).parent / "format_1.db", tmp_path))
    before, study = path.read_bytes(), abo.Study.load(path)
    trials = study.trials
    assert path.read_bytes() == before
    study.ask()
    assert execute(path, "PRAGMA user_version") == [(2,)]
    assert abo.Study.load(path).trials[:3] == trials


def test_format_2_opens_whole(tmp_path):
    study = abo.Study.load(shutil.copy(Path(__file__).parent / "format_2.db", tmp_path))
    params = {"x": 0.5, "layers": (64, 32)}
    assert study.trials[:2] == [
        abo.Trial(0, params, "complete", (92, None), {"a": None, "b": float("inf")}),
        abo.Trial(1, params, "failed", None, {"a": 1}, "the value was missing", avoid=True),
    ]
    told = study.tell(2, pd.Series({"cost": 5, "yield": 80}), {"a": 0, "b": 0})
    assert told.value == (80, 5)


def test_memory_makes_no_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for _ in range(2):
        assert abo.Study(SPACE, storage=":memory:").ask().number == 0
    assert not list(tmp_path.iterdir())


def test_a_study_cut_at_any_length_is_called_damaged(path):
    whole = path.read_bytes()
    for length in [1, 10, 70, 100, *range(1000, len(whole), 1024), 4096, len(whole) - 1]:
        path.write_bytes(whole[:length])
        assert_refused(path, "damaged or truncated")
    path.write_bytes(whole.replace(b'"directions"', b"#directions#"))
    assert_refused(path, "damaged or truncated")


@pytest.mark.parametrize("functions", [[], [lambda p: p["x"] > 0]])
def test_the_advice_on_a_different_study_keeps_everything(functions, tmp_path):
    path, wider = tmp_path / "s.db", {"x": abo.Real(0, 2)}
    old = abo.Study({"x": abo.Real(0, 1)}, storage=path, constraints=functions)
    old.add({"x": 0.1}, 0.0, {"c": 5})
    old.add({"x": 0.9}, 1.0, {"c": -1})
    old.fail(old.ask())
    old.ask()
    with pytest.raises(abo.StorageError) as error:
        abo.Study(wider, storage=path, constraints=functions)
    call, new = re.search(r"add\(.*\)\)", str(error.value))[0], abo.Study(wider)
    eval(call, {"add": new.add, "Study": abo.Study, "path": path, "its_functions": functions})
    assert new.trials == old.trials and new.best_value == 1
    if functions:
        with pytest.raises(abo.StorageError, match="pass the same ones again as constraints"):
            abo.Study.load(path)
