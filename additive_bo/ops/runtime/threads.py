"""Keeping BLAS to one thread where its threads cost more than they save.

After a call, OpenBLAS's workers spin for a while, on the cores that the compiled loops and
TensorFlow want next. That halves the speed of a likelihood of a few hundred points.
"""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

_THREADS_PAY_FROM = 750  # rows

_lock = threading.Lock()
_limit = ExitStack()
_users = 0


@cache
def _controller() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def blas_threads_for(rows: int) -> Iterator[None]:
    """Limit BLAS for small matrices. The last block to end, on any thread, lifts the limit."""
    global _users
    if rows >= _THREADS_PAY_FROM:
        yield
        return
    with _lock:
        if not _users:
            _limit.enter_context(_controller().limit(limits=1))
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _limit.close()
