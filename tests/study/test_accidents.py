"""Whatever goes wrong around the objective, results are kept and params are not blamed."""

import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.error import URLError

import pandas as pd
import pytest
from distributed import Client, LocalCluster

import additive_bo as abo
from additive_bo.study import run

CUBE = {name: abo.Real(0, 1) for name in "xyzw"}  # its first ten trials need no model
FEW = {"n": abo.Integer(1, 6), **dict.fromkeys("abc", abo.Real(0, 0))}  # nor do any of these


def minimize(objective, space, n_trials, **options):
    return abo.minimize(objective, space, n_trials, progress=False, **options)


def distance(p):
    return abs(p["n"] - 5)


@pytest.mark.parametrize("odd", ["error", {"loss": 1}, [1, 2], [], True, pd.Timedelta(1)], ids=str)
@pytest.mark.parametrize("position", [0, 3])
def test_one_odd_result_fails_only_its_trial(odd, position):
    values = [1.0, 2.0, 3.0, 4.0]
    values.insert(position, odd)
    with pytest.warns(UserWarning, match=f"Trial {position} has failed"):
        study = minimize(lambda p: values.pop(0), CUBE, 5)
    assert [t.value for t in study.trials if t.state == "complete"] == [1, 2, 3, 4]
    assert repr(odd) in study.trials[position].reason


def test_a_result_without_its_constraints_is_kept_but_is_not_the_best():
    values = [abo.Result(1.0, {"c": -1}), 0.0, abo.Result(2.0, {"c": -1})]
    with pytest.warns(UserWarning, match="cannot be the best"):
        study = minimize(lambda p: values.pop(0), CUBE, 3)
    assert [t.value for t in study.trials] == [1, 0, 2] and study.best_value == 1


def test_a_value_outlives_an_odd_constraint():
    values = [abo.Result(1.0, {"c": -1, "d": -1}), abo.Result(0.0, {"c": "n.d.", "d": -2})]
    with pytest.warns(UserWarning, match="Trial 1 is a partial result"):
        study = minimize(lambda p: values.pop(0), CUBE, 2)
    assert study.best_value == 1
    assert study.tell(1, None, {"c": -1}).constraints == {"c": -1, "d": -2}
    assert study.best_value == 0


@pytest.mark.filterwarnings("ignore:Trial 0 is a partial result")
def test_results_that_are_all_odd_soon_stop_the_run():
    with pytest.raises(TypeError, match="True and False are not numbers") as error:
        minimize(lambda p: abo.Result(p["x"], {"stable": True}), CUBE, 50)
    assert len(error.value.study.trials) == 3


@pytest.mark.parametrize("kind", [ZeroDivisionError, SystemExit])
def test_any_exception_carries_the_study(kind):
    def callback(study, trial):
        if trial.number == 2:
            raise kind

    with pytest.raises(kind) as error:
        minimize(lambda p: 7, CUBE, 5, callback=callback)
    assert [t.value for t in error.value.study.trials] == [7, 7, 7]


@pytest.mark.parametrize("grace", [0.0, 30.0])
def test_evaluations_that_outlast_ctrl_c_are_kept(grace, monkeypatch):
    monkeypatch.setattr(run, "_GRACE", grace)
    all_started, turns = threading.Barrier(3), iter([0.0, 0.5, 0.5])

    def objective(params):
        all_started.wait(60)
        time.sleep(next(turns))
        return params["x"]

    def interrupt(study, trial):
        raise KeyboardInterrupt

    with ThreadPoolExecutor(3) as pool, pytest.warns(UserWarning, match="Interrupted"):
        study = minimize(objective, CUBE, 9, executor=pool, callback=interrupt)
    assert [t.value for t in study.trials] == [t.params["x"] for t in study.trials]


def test_a_solver_that_dies_of_ctrl_c_is_not_blamed_and_its_colours_are_dropped():
    both_started, turns = threading.Barrier(2), iter([False, True])

    def objective(params):
        both_started.wait(60)
        if next(turns):
            time.sleep(0.5)
            raise RuntimeError("\x1b[31mkilled\x1b[0m")
        return 1.0

    def interrupt(study, trial):
        raise KeyboardInterrupt

    with ThreadPoolExecutor(2) as pool, pytest.warns(UserWarning, match="Interrupted"):
        study = minimize(objective, CUBE, 2, executor=pool, callback=interrupt)
    failed = [(t.reason, t.avoid) for t in study.trials if t.state == "failed"]
    assert failed == [("RuntimeError: killed", False)]


def test_a_result_is_kept_if_another_has_given_its_trial_up():
    study = abo.Study(CUBE)
    minimize(lambda p: study.fail(0, avoid=False) and 5.0, study, 1)
    assert [t.value for t in study.trials] == [None, 5]
    assert study.trials[0].params == study.trials[1].params


@pytest.mark.filterwarnings("ignore:Stopped early")
@pytest.mark.parametrize("attempts", [1, 2])
@pytest.mark.parametrize(
    "broken",
    [lambda p: p["typo"], lambda p: None, lambda p: p.tpyo if p["n"] > 3 else distance(p)],
    ids=["always", "no return", "in one branch"],
)
def test_the_mended_run_finds_the_optimum(broken, attempts, tmp_path):
    for _ in range(attempts):
        try:
            minimize(broken, FEW, 10, storage=tmp_path / "s.db")
        except (KeyError, ValueError) as error:
            assert not any(trial.avoid for trial in error.study.trials)
    assert minimize(distance, FEW, 10, storage=tmp_path / "s.db").best_value == 0


@pytest.mark.filterwarnings("ignore:Stopped early", "ignore:Every trial", "ignore:Trial . has")
@pytest.mark.parametrize(
    "broken",
    [
        lambda p: float("a typo"),
        lambda p: None,
        lambda p: {"loss": distance(p)},
        lambda p: float("0,5") if p["n"] == 5 else distance(p),
    ],
    ids=["always", "no return", "a dict", "in one branch"],
)
def test_a_run_that_broke_half_way_is_mended_too(broken):
    study = abo.Study(FEW, seed=0)
    study.add({"n": 1, "a": 0, "b": 0, "c": 0}, 4)
    minimize(broken, study, 5)
    assert minimize(distance, study, 5).best_value == 0


@pytest.mark.filterwarnings("ignore:Stopped early")
@pytest.mark.parametrize("kind", [ConnectionError, URLError])
def test_an_outage_is_forgiven_within_the_run(kind):
    calls = iter(range(100))

    def objective(params):
        if next(calls) in (1, 2, 3):
            raise kind("the licence server is down")
        return distance(params)

    study = minimize(objective, FEW, 12, seed=0)
    assert sorted(t.params["n"] for t in study.feasible_trials) == [1, 2, 3, 4, 5, 6]


@pytest.mark.filterwarnings("ignore:Stopped early")
@pytest.mark.parametrize("kind", [FloatingPointError, FileNotFoundError])
def test_params_that_are_to_blame_are_repeated_only_once(kind):
    def objective(params):
        if params["n"] > 4:
            raise kind("diverged")
        return distance(params)

    study = abo.Study(FEW, seed=0)
    study.add({"n": 1, "a": 0, "b": 0, "c": 0}, 4)
    for _ in range(9):
        minimize(objective, study, 1)
    assert len(study.trials) == 7
    assert {t.params["n"] for t in study.trials if t.avoid} == {5, 6}


KILLED = """
import os, signal, sys
import additive_bo as abo
space = {name: abo.Real(0, 1) for name in "xyzw"}
die = lambda p: os.kill(os.getpid(), signal.SIGKILL)
abo.minimize(die, space, 1, storage=sys.argv[1], progress=False)
"""


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs SIGKILL")
@pytest.mark.parametrize(("kills", "states"), [(2, ["complete"]), (3, ["failed", "complete"])])
def test_a_killed_trial_is_run_again_but_not_for_ever(kills, states, tmp_path):
    for _ in range(kills):
        assert subprocess.run([sys.executable, "-c", KILLED, tmp_path / "s.db"]).returncode == -9
    study = minimize(lambda p: 1.0, CUBE, 1, storage=tmp_path / "s.db")
    assert [t.state for t in study.trials] == states


def test_a_forgotten_ask_hides_no_point_and_a_living_one_is_left_alone(tmp_path):
    lost = abo.Study(FEW, seed=0, storage=tmp_path / "s.db").ask()
    laboratory = abo.Study.load(tmp_path / "s.db")
    waiting = laboratory.ask()
    with pytest.warns(UserWarning, match=rf"The trials \[{waiting.number}\] are pending"):
        study = minimize(
            lambda p: abs(p["n"] - lost.params["n"]), FEW, 9, storage=tmp_path / "s.db"
        )
    assert study.best_trial.number == lost.number
    assert laboratory.tell(waiting, 3.0).state == "complete"


@pytest.fixture
def client():
    options = {"threads_per_worker": 2, "dashboard_address": None}
    with LocalCluster(n_workers=1, processes=False, **options) as cluster, Client(cluster) as c:
        yield c


def test_dask_does_not_serve_an_old_error(client, tmp_path):
    path = str(tmp_path / "input")
    options = {"seed": 0, "executor": client.get_executor(), "workers": 2}

    def objective(params):
        return os.path.getsize(path)

    with pytest.raises(FileNotFoundError) as kept:  # a notebook keeps its last error too
        minimize(objective, CUBE, 3, **options)
    (tmp_path / "input").write_text("abc")
    assert [t.value for t in minimize(objective, CUBE, 3, **options).trials] == [3, 3, 3]
    assert len(kept.value.study.trials) == 3


def test_a_closed_dask_client_ends_the_run_and_blames_nothing(client):
    options = {"executor": client.get_executor(), "workers": 2}
    with pytest.warns(UserWarning, match="the executor broke"):
        study = minimize(lambda p: 1.0, CUBE, 9, callback=lambda *_: client.close(), **options)
    assert study.best_value == 1
    assert not any(t.avoid or t.state == "pending" for t in study.trials)
