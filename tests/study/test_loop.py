import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from distributed import Client, LocalCluster

import additive_bo as abo

LINE = {"x": abo.Real(0, 1)}
CUBE = {name: abo.Real(0, 1) for name in "xyzw"}  # its first ten trials need no model


@pytest.mark.parametrize(
    ("objective", "n_trials", "error", "message"),
    [
        (lambda p: p["typo"], 100, KeyError, "typo"),
        (lambda p: None, 3, ValueError, "every trial has failed: the value was None"),
    ],
)
def test_an_objective_that_always_fails_is_an_error(objective, n_trials, error, message):
    study = abo.Study(LINE)
    with pytest.raises(error, match=message):
        abo.minimize(objective, study, n_trials, progress=False)
    assert len(study.trials) == min(n_trials, 10)


def test_ctrl_c_keeps_what_has_finished():
    values = [1.0, 2.0]

    def objective(params):
        if not values:
            raise KeyboardInterrupt
        return values.pop()

    with pytest.warns(UserWarning, match="Interrupted"):
        study = abo.minimize(objective, LINE, 10, progress=False)
    assert [(t.value, t.state, t.avoid) for t in study.trials] == [
        (2, "complete", False),
        (1, "complete", False),
        (None, "failed", False),
    ]


def test_a_callback_or_a_time_limit_stops_the_run(capsys):
    study = abo.minimize(lambda p: 1.5, CUBE, 9, callback=lambda study, trial: trial.number == 2)
    assert len(study.trials) == 3
    assert "best=1.5" in capsys.readouterr().err
    assert abo.minimize(lambda p: 1, CUBE, None, timeout=0, progress=False).trials == []


def test_no_worker_waits_for_the_slowest():
    others_done, first, order = threading.Event(), threading.Lock(), []

    def objective(params):
        if first.acquire(blocking=False):
            assert others_done.wait(60)
        return params["x"]

    def callback(study, trial):
        order.append(trial.number)
        if len(order) == 5:
            others_done.set()

    with ThreadPoolExecutor(2) as pool:
        study = abo.minimize(objective, CUBE, 6, callback=callback, executor=pool, progress=False)
    assert order[-1] in (0, 1)
    assert {t.state for t in study.trials} == {"complete"}


def test_a_dask_worker_that_dies_costs_at_most_its_trial(tmp_path):
    marker = str(tmp_path / "died")

    def objective(params):
        time.sleep(0.05)
        if params["x"] > 0.5 and not os.path.exists(marker):
            os.mkdir(marker)
            os._exit(1)
        return params["x"]

    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        executor = client.get_executor()
        study = abo.minimize(objective, CUBE, 9, 0, executor=executor, workers=2, progress=False)
    assert os.path.exists(marker)
    assert len(study.trials) == 9
    assert sum(t.state == "complete" for t in study.trials) >= 8


def test_failures_are_raised_even_if_the_space_runs_out_first():
    with pytest.raises(ZeroDivisionError), pytest.warns(UserWarning, match="exhausted"):
        abo.minimize(lambda p: 1 / 0, {"n": abo.Integer(1, 4)}, progress=False)
