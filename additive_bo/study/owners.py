"""Who is working on a pending trial, and whether they are still there."""

import os
import platform
import secrets
from typing import NamedTuple
from weakref import WeakValueDictionary

_CLOCK_DRIFT = 5.0  # seconds by which two readings of a process's start may differ
_LIVING: "WeakValueDictionary[str, Identity]" = WeakValueDictionary()


class Owner(NamedTuple):
    """One `Study` object in one process. A pid alone would not do, because pids are reused.

    `runs` counts how often `minimize` has started the trial. It is 0 after a plain `ask`.
    """

    host: str
    pid: int
    started: float
    token: str
    runs: int

    def is_gone(self) -> bool:
        """Only if that is sure. Nothing is known of a process in another container or machine."""
        if self.host != platform.node():
            return False
        if self.pid == os.getpid():
            return self.token not in _LIVING
        started = _start_of(self.pid)
        return started is None or abs(started - self.started) > _CLOCK_DRIFT


class Identity:
    """An owner exists for as long as something holds this."""

    def __init__(self) -> None:
        self._token = secrets.token_hex(8)
        _LIVING[self._token] = self

    def owner(self, runs: int) -> Owner:
        pid = os.getpid()
        return Owner(platform.node(), pid, _start_of(pid) or 0.0, self._token, runs)


def _start_of(pid: int) -> float | None:
    import psutil  # a study that is only read does without it

    try:
        process = psutil.Process(pid)
        return None if process.status() == psutil.STATUS_ZOMBIE else process.create_time()
    except psutil.NoSuchProcess:
        return None
