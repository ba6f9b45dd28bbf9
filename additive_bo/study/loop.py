"""Running an objective over a study, here or on an executor."""

import copy
import math
import time
import warnings
from collections.abc import Callable, Sequence
from concurrent import futures
from contextlib import suppress

from tqdm.auto import tqdm

from additive_bo import checks
from additive_bo.models.names import AUTO, KernelLike
from additive_bo.space.constraints import Constraint
from additive_bo.space.parameters import Params
from additive_bo.space.space import SpaceExhaustedError
from additive_bo.strategy.default import design_size, load_bayesian
from additive_bo.study.arguments import SpaceLike
from additive_bo.study.ledger import MAX_TRIALS
from additive_bo.study.storage import FilePath
from additive_bo.study.study import Study
from additive_bo.study.trial import Told, Trial

type Objective = Callable[[Params], Told]
type Callback = Callable[[Study, Trial], object]  # a true result stops the run

# If so many trials fail before any succeeds, the objective is broken, not unlucky.
_PATIENCE = 10


def minimize(
    objective: Objective,
    space: SpaceLike | Study,
    n_trials: int | None = 60,
    seed: int | None = None,
    *,
    direction: str | Sequence[str] = "minimize",
    storage: FilePath | None = None,
    kernel: KernelLike = AUTO,
    constraints: Sequence[Constraint] = (),
    timeout: float | None = None,
    callback: Callback | None = None,
    executor: futures.Executor | None = None,
    workers: int | None = None,
    progress: bool = True,
) -> Study:
    """Optimise a black box, and return the study. Ctrl-C stops it, and keeps what has finished.

    Args:
        objective: from a dict of params to a number, several numbers, or a `Result`. If it raises,
            or returns None, NaN or infinity, the trial fails and the search goes on. If the first
            ten all fail, the error is raised.
        space: as for `Study`; or a Study to go on with, which brings its own settings.
        n_trials: how many evaluations this call makes. None means until the timeout.
        seed: as for `Study`.
        direction: as for `Study`.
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
    workers = workers or getattr(executor, "_max_workers", 1 if executor is None else None)
    workers = checks.count("workers, the number of trials that the executor runs at once,", workers)
    if not isinstance(space, Study):
        space = Study(space, direction, seed, storage, kernel, constraints=constraints)
    elif (
        seed is not None
        or storage is not None
        or constraints
        or kernel != AUTO
        or direction != "minimize"
    ):
        raise ValueError("a Study brings its own seed, direction, storage, kernel and constraints")
    if executor is not None and len(space.trials) + budget > design_size(space.space):
        # An objective on another thread may import TensorFlow too, and must not race with us.
        load_bayesian()
    with tqdm(total=n_trials, unit="trial", disable=not progress) as bar:
        run = _Run(space, objective, executor or _Inline(), callback, bar)
        run.until(budget, time.monotonic() + seconds, workers)
    return space


class _Inline(futures.Executor):
    """Runs each evaluation at once, on the calling thread."""

    def submit[T](
        self, function: Callable[..., T], /, *args: object, **_: object
    ) -> futures.Future[T]:
        future: futures.Future[T] = futures.Future()
        try:
            future.set_result(function(*args))
        except Exception as error:
            future.set_exception(error)
        return future


class _Run:
    """One call of `minimize`. `running` holds None for a trial until it has been submitted."""

    def __init__(
        self,
        study: Study,
        objective: Objective,
        executor: futures.Executor,
        callback: Callback | None,
        bar: tqdm,
    ) -> None:
        self.study, self.objective, self.executor = study, objective, executor
        self.callback, self.bar = callback, bar
        self.running: dict[int, futures.Future | None] = {}
        self.succeeded = any(trial.state == "complete" for trial in study.trials)
        self.failures: list[BaseException] = []
        self.stopping = False

    def until(self, budget: float, deadline: float, workers: int) -> None:
        started = 0
        try:
            while True:
                self.stopping |= started >= budget or time.monotonic() >= deadline
                if not self.stopping and len(self.running) < workers:
                    self._start()
                    started += 1
                elif self.running:
                    waiting = [future for future in self.running.values() if future]
                    futures.wait(waiting, return_when=futures.FIRST_COMPLETED)
                else:
                    break
                for number, future in list(self.running.items()):
                    if future and future.done():
                        self._report(self._record(number, future))
        except KeyboardInterrupt:
            warnings.warn("Interrupted: the finished trials are kept.", stacklevel=3)
        except futures.BrokenExecutor as error:
            warnings.warn(f"Stopped, because the executor broke: {error}", stacklevel=3)
        else:
            if self.failures and not self.succeeded:
                raise self.failures[0]
        finally:
            self._settle()

    def _start(self) -> None:
        try:
            trial = self.study.ask()
        except SpaceExhaustedError as error:
            if not self.study.trials:
                raise
            warnings.warn(f"Stopped early, because the space is exhausted: {error}", stacklevel=4)
            self.stopping = True
            return
        self.running[trial.number] = None
        self.running[trial.number] = self.executor.submit(
            self.objective, copy.deepcopy(trial.params)
        )

    def _record(self, number: int, future: futures.Future) -> Trial:
        error = futures.CancelledError() if future.cancelled() else future.exception()
        if error is None:
            trial = self.study.tell(number, future.result())
        else:
            blameless = (futures.BrokenExecutor, futures.CancelledError, KeyboardInterrupt)
            reason = f"{type(error).__name__}: {error}"
            trial = self.study.fail(number, reason, avoid=not isinstance(error, blameless))
        del self.running[number]
        self.succeeded |= trial.state == "complete"
        if trial.avoid and not self.succeeded:
            self.failures.append(error or ValueError(f"every trial has failed: {trial.reason}"))
        return trial

    def _report(self, trial: Trial) -> None:
        if len(self.failures) >= _PATIENCE and not self.succeeded:
            raise self.failures[0]
        if not self.bar.disable:
            with suppress(ValueError):  # there is no single best yet
                self.bar.set_postfix(best=self.study.best_value, refresh=False)
            self.bar.update()
        if self.callback is not None and self.callback(self.study, trial):
            self.stopping = True

    def _settle(self) -> None:
        """After an early stop, keep the results that are in, and fail the trials that are not."""
        for number, future in list(self.running.items()):
            if future and not future.cancel() and future.done():
                # A result that cannot be told has already raised its error, or been told.
                with suppress(TypeError, ValueError):
                    self._record(number, future)
        for number in self.running:
            with suppress(ValueError):
                self.study.fail(number, "the run was stopped", avoid=False)
