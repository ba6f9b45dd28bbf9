"""TensorFlow is imported in mid-run, so that must survive threads and Ctrl-C."""

import signal
import subprocess
import sys

import pytest

from additive_bo.loading import undisturbed


def test_ctrl_c_waits_for_the_end_of_the_block():
    steps, handler = [], signal.getsignal(signal.SIGINT)
    with pytest.raises(KeyboardInterrupt), undisturbed():
        with undisturbed():
            signal.raise_signal(signal.SIGINT)
        steps.append("went on")
    assert steps == ["went on"]
    assert signal.getsignal(signal.SIGINT) is handler


INTERRUPTED = """
import signal, sys
import additive_bo as abo

def interrupt(event, arguments):
    if event == "import" and arguments[0] == "tensorflow.python.ops.nn" and not sent:
        sent.append(True)
        signal.raise_signal(signal.SIGINT)

sent = []
sys.addaudithook(interrupt)
study = abo.minimize(lambda p: p["x"], {"x": abo.Real(0, 1)}, 9, kernel="matern")
assert sent and len(study.trials) == 5
assert abo.minimize(lambda p: p["x"], study, 2).best_value < 0.01
"""

THREADS = """
from concurrent.futures import ThreadPoolExecutor
import additive_bo as abo

with ThreadPoolExecutor(6) as pool:
    names = ["kernels", "build_gpr", "fit", "explain", "build_rule", "backend"]
    assert all(pool.map(lambda name: getattr(abo, name), names))
"""

OBJECTIVE_IMPORTS = """
from concurrent.futures import ThreadPoolExecutor
import sys
import additive_bo as abo

with ThreadPoolExecutor(2) as pool:
    def loaded(params):
        return float("trieste" in sys.modules)
    space = {"x": abo.Real(0, 1)}
    assert abo.minimize(loaded, space, 5, executor=pool).to_dataframe().value.max() == 0
    assert abo.minimize(loaded, space, 6, executor=pool, kernel="matern").best_value == 1
"""


@pytest.mark.parametrize(
    "program",
    [INTERRUPTED, THREADS, OBJECTIVE_IMPORTS],
    ids=["ctrl_c_while_loading", "threads_load_at_once", "loaded_before_workers_start"],
)
def test_in_a_new_process(program):
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
