"""Forks, and threads that outlive the main one. Each program runs in a process of its own."""

import os
import subprocess
import sys

import pytest

FORKS = """
import multiprocessing
import additive_bo as abo

def work():
    try:
        study = abo.minimize(lambda p: p["x"] ** 2, {"x": abo.Real(-1, 1)}, 6, 0, kernel="matern")
        print(len(study.trials), "trials", flush=True)
    except RuntimeError as error:
        print(len(error.study.trials), "trials:", error, flush=True)

def in_a_child():
    child = multiprocessing.get_context("fork").Process(target=work, daemon=True)
    child.start()
    child.join(100)

import tensorflow as tf
in_a_child()
tf.ones(3)
in_a_child()
"""

AFTER_MAIN = """
import os, threading
import additive_bo as abo
from additive_bo.ops.runtime.pool import run_in_parts

def late():
    threading.main_thread().join()
    print(run_in_parts(abs, 3))
    print(abo.minimize(lambda p: p["x"] ** 2, {"x": abo.Real(-1, 1)}, 6, 0, kernel="matern"))

run_in_parts(abs, 3)
if not os.fork():
    os._exit(sum(run_in_parts(abs, 3)))
print(os.waitstatus_to_exitcode(os.wait()[1]))
threading.Thread(target=late).start()
"""


def lines_of(program):
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=240)
    assert result.returncode == 0, result.stderr.decode()
    return result.stdout.decode().splitlines()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_works_or_says_why_before_any_trial():
    before, after = lines_of(FORKS)
    assert before == "6 trials"
    assert after.startswith("0 trials: this process was forked") and '"spawn"' in after


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_work_goes_on_after_a_fork_and_after_the_main_thread():
    assert lines_of(AFTER_MAIN) == ["3", "[0, 1, 2]", "<Study of ['x'] with 6 trials>"]
