"""`minimize`: an objective run over a study, here or on an executor."""

import math
import time
from collections.abc import Sequence
from concurrent import futures

from tqdm.auto import tqdm

from additive_bo import checks
from additive_bo.loading import refuse_after_fork
from additive_bo.models.names import AUTO, KernelLike
from additive_bo.strategy.default import design_size, load_tensorflow
from additive_bo.study.arguments import Constraints, SpaceLike, as_directions
from additive_bo.study.executors import Inline, Objective, worker_count
from additive_bo.study.ledger import MAX_TRIALS
from additive_bo.study.run import Callback, Run
from additive_bo.study.storage import FilePath
from additive_bo.study.study import Study


def minimize(
    objective: Objective,
    space: SpaceLike | Study,
    n_trials: int | None = 60,
    seed: int | None = None,
    *,
    direction: str | Sequence[str] | None = None,
    storage: FilePath | None = None,
    kernel: KernelLike = AUTO,
    constraints: Constraints = (),
    timeout: float | None = None,
    callback: Callback | None = None,
    executor: futures.Executor | None = None,
    workers: int | None = None,
    progress: bool = True,
) -> Study:
    """Optimise a black box, and return the study. Ctrl-C stops it, and keeps what has finished.

    Any exception that ends the run has the study as its attribute `study`.

    Args:
        objective: from a dict of params to a number, several numbers, or a `Result`. If it raises,
            or returns None, NaN, infinity or anything odd, the trial fails and the search goes on.
            If the first ten all fail, the error is raised.
        space: as for `Study`; or a Study to go on with, which brings its own settings.
        n_trials: how many evaluations this call makes. None means until the timeout.
        seed: as for `Study`.
        direction: as for `Study`, where the default is `"minimize"`.
        storage: as for `Study`.
        kernel: as for `Study`.
        constraints: as for `Study`.
        timeout: seconds after which no new trial starts.
        callback: called with the study and each finished trial. Return True to stop.
        executor: runs the evaluations. A worker gets its next trial as soon as it is free.
        workers: how many trials run at once. Python's own pools say so themselves.
        progress: whether to show a progress bar.
    """
    if not callable(objective):
        raise TypeError(f"objective must be a function, got {objective!r}")
    if n_trials is None and timeout is None and callback is None:
        raise ValueError("give n_trials, a timeout or a callback that stops the run")
    budget = math.inf if n_trials is None else checks.count("n_trials", n_trials, 0, MAX_TRIALS)
    seconds = math.inf if timeout is None else float(checks.non_negative("timeout", timeout, ()))
    if executor is None and workers not in (None, 1):
        raise ValueError(f"workers={workers!r} needs an executor")
    workers = worker_count(executor or Inline()) if workers is None else workers
    workers = checks.count("workers, the number of trials that the executor runs at once,", workers)
    if isinstance(space, Study):
        study = space
        if seed is not None or storage is not None or constraints or kernel != AUTO:
            raise ValueError("a Study brings its own seed, storage, kernel and constraints")
        if direction is not None and as_directions(direction) != study.directions:
            raise ValueError(f"the study's direction is {study.directions}, not {direction!r}")
    else:
        direction = "minimize" if direction is None else direction
        study = Study(space, direction, seed, storage, kernel, constraints=constraints)
    try:
        if len(study.ledger.read()[0]) + budget > design_size(study.space):
            refuse_after_fork()  # now, and not once the design has been paid for
            if executor is not None:
                # An objective on another thread may import TensorFlow too, and race with us.
                load_tensorflow()
        with tqdm(total=n_trials, unit="trial", disable=not progress) as bar:
            run = Run(study, objective, executor or Inline(), callback, budget, bar)
            run.until(time.monotonic() + seconds, workers)
    except BaseException as error:
        vars(error)["study"] = study
        error.add_note("The trials so far are in this exception's attribute `study`.")
        raise
    return study
