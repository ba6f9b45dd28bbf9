"""Importing TensorFlow, and what needs it, in the middle of a program.

That takes seconds. Two threads that import it at once can deadlock, and an import that Ctrl-C cuts
short cannot be repeated, because TensorFlow registers its parts as it goes. Nor does it
survive a fork.
"""

# Our libraries import these two, which cannot be done once the main thread has ended.
import concurrent.futures.process
import concurrent.futures.thread  # noqa: F401
import os
import signal
import sys
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager

_LOCK = threading.RLock()
_lost_its_threads = False


def _after_fork() -> None:
    global _LOCK, _lost_its_threads
    _LOCK = threading.RLock()
    # TensorFlow starts its threads with its first operation, not when it is imported.
    eager = sys.modules.get("tensorflow.python.eager.context")
    _lost_its_threads = bool(eager and eager.context_safe() and eager.context_safe()._initialized)


if hasattr(os, "register_at_fork"):  # Windows cannot fork
    os.register_at_fork(after_in_child=_after_fork)


def refuse_after_fork() -> None:
    """Raise where TensorFlow would wait for ever for threads that a fork has left behind."""
    if _lost_its_threads:
        raise RuntimeError(
            "this process was forked from one that had already used TensorFlow, so a model would "
            'hang. Start it from multiprocessing.get_context("spawn")'
        )


@contextmanager
def undisturbed() -> Iterator[None]:
    """One thread at a time enters the block, and Ctrl-C takes effect only at its end."""
    handler = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(handler):
        with _LOCK:  # no KeyboardInterrupt can arrive here
            yield
        return
    interrupts: list[int] = []
    signal.signal(signal.SIGINT, lambda number, _: interrupts.append(number))
    try:
        with _LOCK:
            yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if interrupts:
            signal.raise_signal(signal.SIGINT)


def guarded(
    package: str, names: Collection[str], load: Callable[[str], object]
) -> Callable[[str], object]:
    """A package's `__getattr__`, which has `load` import each of the `names` once, undisturbed."""

    def get(name: str) -> object:
        if name not in names:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        with undisturbed():
            value = load(name)
        setattr(sys.modules[package], name, value)
        return value

    return get
