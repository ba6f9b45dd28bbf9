"""Scenarios with many processes: python -m tests.study.processes FOLDER SCENARIO....

They fork after the import, which takes seconds, and before TensorFlow has started any threads.
"""

import os
import random
import resource
import signal
import sys
import time

import additive_bo as abo
from additive_bo.study.storage import Storage
from additive_bo.study.trial import Trial


def write(path, report):
    storage = Storage(path, {"seed": 0})
    number = len(storage.changes()[0])
    while True:
        for state, value in [("pending", None), ("complete", float(number))]:
            with storage.transaction():
                storage.write([Trial(number, {"x": "." * 500}, state, value)])
        os.write(report, b"%d\n" % number)
        number += 1


def kills(path):
    random.seed(0)
    told = set()
    for _ in range(100):
        reader, writer = os.pipe()
        if not (child := os.fork()):
            try:
                write(path, writer)
            finally:
                os._exit(1)
        os.close(writer)
        time.sleep(random.uniform(0, 0.08))
        os.kill(child, signal.SIGKILL)
        assert os.waitpid(child, 0)[1] == signal.SIGKILL
        with os.fdopen(reader) as lines:
            told |= set(map(int, lines))
        storage = Storage(path, {"seed": 0})
        assert told <= {t.number for t in storage.changes()[0] if t.value == t.number}
        storage.close()
    assert len(told) > 20


def sharing(path):
    children = []
    for _ in range(8):
        if not (child := os.fork()):
            status = 1
            try:
                study = abo.Study(
                    {"a": abo.Integer(0, 9), "b": abo.Integer(0, 9)}, seed=0, storage=path
                )
                trials = study.ask(10)
                while len(study.trials) < 80:  # so that no process needs a model
                    time.sleep(0.05)
                for trial in trials:
                    study.tell(trial, trial.number)
                status = 0
            finally:
                os._exit(status)
        children.append(child)
    assert all(os.waitpid(child, 0)[1] == 0 for child in children)
    trials = abo.Study.load(path).trials
    assert [t.value for t in trials] == list(range(80))
    assert len({str(t.params) for t in trials}) == 80


def full_disk(path):
    study = abo.Study({"x": abo.Real(0, 1)}, storage=path)
    pending, added = study.ask(), 0
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (os.path.getsize(path) + 8192, limits[1]))
    try:
        while added < 10_000:
            study.add({"x": 0.5}, added)
            added += 1
    except abo.StorageError as error:
        assert "disk is full" in str(error)
    assert 0 < added < 10_000
    resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    study.tell(pending, -1)
    assert study.trials == abo.Study.load(path).trials
    assert [t.value for t in study.trials] == list(range(-1, added))


if __name__ == "__main__":
    for scenario in sys.argv[2:]:
        globals()[scenario](os.path.join(sys.argv[1], f"{scenario}.db"))
