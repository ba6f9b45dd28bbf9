"""One call of `minimize`. However it ends, every evaluation that finishes is recorded."""

import copy
import reprlib
import time
import warnings
from collections.abc import Callable
from concurrent import futures
from contextlib import suppress
from functools import partial

from tqdm.auto import tqdm

from additive_bo.space.space import SpaceExhaustedError
from additive_bo.study import accidents, executors, results
from additive_bo.study.storage import StorageError
from additive_bo.study.study import Study
from additive_bo.study.trial import Told, Trial, failure

type Callback = Callable[[Study, Trial], object]  # a true result stops the run

# If so many trials fail before any succeeds, the objective is broken, not unlucky.
_PATIENCE = 10
_PATIENCE_WITH_ODD_RESULTS = 3  # these cost whole evaluations, and are seldom bad luck
_WARN_FROM = 3  # in a call that is too short to run out of patience
_GRACE = 5.0  # seconds for evaluations that are under way when a run is stopped


class Run:
    """`running` holds None for a trial until it has been submitted."""

    def __init__(
        self,
        study: Study,
        objective: executors.Objective,
        executor: futures.Executor,
        callback: Callback | None,
        budget: float,
        bar: tqdm,
    ) -> None:
        self.study, self.objective, self.executor = study, objective, executor
        self.callback, self.budget, self.bar = callback, budget, bar
        earlier, _ = study.ledger.read()
        self.doubts = accidents.Doubts(earlier, budget)
        self.had_results = any(trial.state == "complete" for trial in earlier)
        self.running: dict[int, futures.Future | None] = {}
        self.failures: dict[int, BaseException] = {}  # by trial, until one succeeds
        self.odd_results = 0
        self.succeeded = self.stopping = self.interrupted = self.warned = False
        self.notice: str | None = None

    def until(self, deadline: float, workers: int) -> None:
        started = 0
        try:
            while True:
                self.stopping |= started >= self.budget or time.monotonic() >= deadline
                if not self.stopping and len(self.running) < workers:
                    self._start()
                    started += 1
                elif self.running:
                    futures.wait(self._submitted(), return_when=futures.FIRST_COMPLETED)
                else:
                    break
                for number, future in list(self.running.items()):
                    if future and future.done():
                        self._report(self._record(number, future))
        except KeyboardInterrupt:
            self.interrupted, ending = True, "Interrupted: the finished trials are kept."
        except futures.BrokenExecutor as error:
            ending = f"Stopped, because the executor broke: {error}"
        else:
            if self.failures and not self.had_results:
                raise self._first_error
            if len(self.failures) < _WARN_FROM:
                return
            ending = f"Every trial has failed, the first with {self._first_error!r}"
        finally:
            self._settle()
        warnings.warn(ending, stacklevel=3)

    @property
    def _first_error(self) -> BaseException:
        return next(iter(self.failures.values()))

    def _submitted(self) -> list[futures.Future]:
        return [future for future in self.running.values() if future]

    def _start(self) -> None:
        if doubted := self.doubts.next():
            trial = self.study.asker.again(doubted)
            self.doubts.started(trial.number)
        else:
            try:
                trial = self.study.asker.for_minimize()
            except SpaceExhaustedError as error:
                if self.doubts.widen():
                    self._start()
                else:
                    self._stop_exhausted(error)
                return
        self.running[trial.number] = None
        params = copy.deepcopy(trial.params)
        self.running[trial.number] = executors.submit(self.executor, self.objective, params)

    def _stop_exhausted(self, error: SpaceExhaustedError) -> None:
        trials, _ = self.study.ledger.read()
        if not trials:
            raise error
        held = [t.number for t in trials if t.state == "pending" and t.number not in self.running]
        note = f". The trials {reprlib.repr(held)} are pending, and were not run" if held else ""
        warnings.warn(f"Stopped early, because the space is exhausted: {error}{note}", stacklevel=5)
        self.stopping = True

    def _record(self, number: int, future: futures.Future) -> Trial:
        error = futures.CancelledError() if future.cancelled() else future.exception()
        if error is None:
            try:
                trial = self._tell(number, future.result())
            except (TypeError, ValueError) as odd:
                error, trial = odd, self._keep_odd(number, future.result(), odd)
        else:
            # Ctrl-C also kills the programs that an objective has started.
            blamed = not (self.interrupted or executors.is_blameless(error))
            trial = self.study.ledger.keep(number, failure(accidents.describe(error), blamed))
        self.running.pop(number, None)
        self.study.ledger.forgive(self.doubts.finished(trial))
        counts_as_failure = trial.avoid or (trial.state == "complete" and error is not None)
        if trial.state == "complete" and error is None:
            self.succeeded, self.failures = True, {}
        elif counts_as_failure and not self.succeeded and (error or not self.had_results):
            self.failures[number] = error or ValueError(f"every trial has failed: {trial.reason}")
        return trial

    def _tell(self, number: int, told: Told) -> Trial:
        ledger = self.study.ledger
        reading = ledger.ordered(results.read(told, len(self.study.directions)))
        outcome = failure(accidents.RETURNED_NONE) if told is None else reading.outcome()
        known = ledger.constraint_names()
        try:
            trial = ledger.keep(number, outcome)
        except StorageError as error:
            error.add_note(f"Trial {number} returned {told!r}. Tell it once that is mended.")
            raise
        if trial.state == "complete" and known is not None and set(known) != set(trial.constraints):
            self._warn_once(
                f"Trial {number} has the constraints {list(trial.constraints)}, and earlier ones "
                f"have {known}. A trial that lacks one cannot be the best."
            )
        return trial

    def _keep_odd(self, number: int, told: Told, error: Exception) -> Trial:
        """A failure; or a partial result, if only some constraints are odd."""
        self.odd_results += 1
        ledger, reason = self.study.ledger, f"{accidents.RETURNED} {told!r:.1000}, and {error}"
        outcome = failure(reason)
        if reading := results.salvage(told, len(self.study.directions)):
            with suppress(ValueError):  # its labels are odd too
                outcome = ledger.ordered(reading).outcome()
        fate = "has failed" if outcome["state"] == "failed" else "is a partial result"
        self._warn_once(f"Trial {number} {fate}: {reason}")
        return ledger.keep(number, outcome)

    def _warn_once(self, message: str) -> None:
        """At the next report, when the result is safe even if warnings are errors."""
        if not self.warned:
            self.warned, self.notice = True, message

    def _is_broken(self) -> bool:
        all_odd = len(self.failures) == self.odd_results >= _PATIENCE_WITH_ODD_RESULTS
        return len(self.failures) >= _PATIENCE or (all_odd and not self.had_results)

    def _report(self, trial: Trial) -> None:
        if self.notice:
            notice, self.notice = self.notice, None
            warnings.warn(notice, stacklevel=4)
        if self._is_broken():
            raise self._first_error
        if not self.bar.disable:
            with suppress(ValueError):  # there is no single best yet
                self.bar.set_postfix(best=self.study.best_value, refresh=False)
            self.bar.update()
        if self.callback is not None and self.callback(self.study, trial):
            self.stopping = True

    def _settle(self) -> None:
        """After an early stop, wait a little. What is still under way is recorded when it ends."""
        for future in self._submitted():
            executors.cancel_if_queued(self.executor, future)
        with suppress(KeyboardInterrupt):  # a second Ctrl-C only ends the wait
            futures.wait([f for f in self._submitted() if not f.done()], _GRACE)
        for number, started in list(self.running.items()):
            if started is None:
                self.study.ledger.keep(number, failure("the run was stopped", avoid=False))
            elif started.done():
                self._record(number, started)
            else:
                started.add_done_callback(partial(self._record, number))
        # An objective that has never worked says nothing about its params.
        if not self.had_results or self._is_broken():
            self.study.ledger.forgive(list(self.failures))
