"""Importing TensorFlow, and what needs it, in the middle of a program.

That takes seconds. Two threads that import it at once can deadlock, and an import that Ctrl-C cuts
short cannot be repeated, because TensorFlow registers its parts as it goes.
"""

import signal
import sys
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager

_LOCK = threading.RLock()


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
