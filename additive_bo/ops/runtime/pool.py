"""The threads that run the compiled loops."""

import os
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache

import numba

THREADS: int = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]


@cache
def _pool(pid: int) -> ThreadPoolExecutor:
    """One for each process, since a fork copies no threads.

    Numba's own fallback pool aborts the process when two threads enter it, as TensorFlow's may.
    """
    return ThreadPoolExecutor(THREADS, thread_name_prefix="additive_bo")


def run_in_parts[T](work: Callable[[int], T], parts: int) -> list[T]:
    """`work(part)` for each part at once. The calling thread takes the first."""
    others: dict[int, Future[T]] = {}
    with suppress(RuntimeError):  # once the main thread has ended, a pool takes no more work
        for part in range(1, parts):
            others[part] = _pool(os.getpid()).submit(work, part)
    return [others[part].result() if part in others else work(part) for part in range(parts)]
