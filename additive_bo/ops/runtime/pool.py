"""The threads that run the compiled loops."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numba

THREADS: int = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
# Numba's own fallback pool aborts the process when two threads enter it, as TensorFlow's may.
_POOL = ThreadPoolExecutor(THREADS, thread_name_prefix="additive_bo")


def run_in_parts[T](work: Callable[[int], T], parts: int) -> list[T]:
    """`work(part)` for each part at once. The calling thread takes the first."""
    others = [_POOL.submit(work, part) for part in range(1, parts)]
    return [work(0), *(future.result() for future in others)]
