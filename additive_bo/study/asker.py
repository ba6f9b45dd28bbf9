"""Handing out trials: new ones from the strategy, and those that others have left behind."""

import threading
from dataclasses import replace

import numpy as np

from additive_bo.space.space import Space
from additive_bo.strategy.history import History, Strategy
from additive_bo.study.history import history_of
from additive_bo.study.ledger import Ledger
from additive_bo.study.trial import Trial, failure

_CLASH = 0.01  # of each span: a point this near another process's new trial is chosen again
_MAX_DEATHS = 3  # of processes that ran one trial, after which its params get the blame


class Asker:
    """`signs` is 1 for each objective that is minimised, and -1 for each that is maximised."""

    def __init__(
        self, ledger: Ledger, space: Space, strategy: Strategy, signs: np.ndarray, seed: int
    ) -> None:
        self._ledger, self._space, self._strategy = ledger, space, strategy
        self._signs, self._seed = signs, seed
        self._lock = threading.Lock()

    def history(self) -> History:
        return history_of(*self._ledger.read(), self._signs)

    def for_user(self) -> Trial:
        """A new trial. Every pending one may be under way in a laboratory, whoever asked for it."""
        return self._suggested(runs=0, passed_over=[])

    def for_minimize(self) -> Trial:
        """A trial whose `minimize` was killed, or else a new one.

        A trial from a plain `ask` is left to its user. But if its study has been closed, it may
        never be told. So it keeps no point from being run, and is run if the search picks it.
        """
        while True:
            with self._ledger.transaction():
                orphans = self._ledger.orphans()
                killed = next((number for number, runs in orphans.items() if runs), None)
                if killed is not None and orphans[killed] < _MAX_DEATHS:
                    return self._ledger.claim(killed, orphans[killed] + 1)
                if killed is not None:
                    reason = f"its process died {_MAX_DEATHS} times"
                    self._ledger.rewrite([killed], failure(reason))
            if killed is None:
                return self._suggested(runs=1, passed_over=list(orphans))

    def again(self, trial: Trial) -> Trial:
        """A new trial for `minimize`, with the params of an earlier one."""
        with self._ledger.transaction():
            return self._ledger.start(trial.params, runs=1)

    def _suggested(self, runs: int, passed_over: list[int]) -> Trial:
        """The search runs with the file unlocked, so others may take the same point meanwhile."""
        while True:
            with self._lock:
                history = self.history()
                pending = history.pending.copy()
                pending[passed_over] = False
                self._ledger.check_room(1)
                # Randomness follows the trial's number, so a resumed study replays nothing.
                rng = np.random.default_rng([self._seed, len(history)])
                point = self._strategy.suggest(replace(history, pending=pending), rng)
                with self._ledger.transaction():
                    same = [n for n in passed_over if np.array_equal(history.points[n], point)]
                    if same and same[0] in self._ledger.orphans():
                        return self._ledger.claim(same[0], runs)
                    gaps = np.abs(self._ledger.read()[1][len(history) :] - point)
                    if not same and not np.all(gaps < _CLASH * self._space.spans, 1).any():
                        return self._ledger.start(self._space.decode(point), runs)
                    passed_over = [n for n in passed_over if n not in same]
