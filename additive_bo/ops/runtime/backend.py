"""Which back end runs the additive primitive and the Gaussian log density."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import tensorflow as tf
from tensorflow.python.saved_model import save_context

_NAMES = ("compiled", "tensorflow", "xla")
_forced: ContextVar[str | None] = ContextVar("additive_bo_backend", default=None)


@contextmanager
def backend(name: str) -> Iterator[None]:
    """Force a back end for whatever runs, or is traced, inside the block.

    Args:
        name: `"compiled"` (Numba and LAPACK; the default on a CPU), `"tensorflow"` (TensorFlow
            operations) or `"xla"` (the same operations, with the likelihood padded and compiled
            by XLA; the default on a GPU).
    """
    if name not in _NAMES:
        raise ValueError(f"backend must be one of {_NAMES}, got {name!r}")
    token = _forced.set(name)
    try:
        yield
    finally:
        _forced.reset(token)


def forced_backend() -> str | None:
    """The one that a surrounding `backend` block has asked for."""
    return _forced.get()


def is_saving() -> bool:
    """Whether the graph being traced is for a SavedModel."""
    return save_context.in_save_context()


def current_backend() -> str:
    """The back end for operations that are created now."""
    # A call into Python can be neither saved nor compiled, whatever the user asked for.
    if is_saving() or tf.__internal__.get_enclosing_xla_context() is not None:
        return "tensorflow"
    return _forced.get() or ("xla" if _has_gpu_with_xla() else "compiled")


def _has_gpu_with_xla() -> bool:
    """A GPU that a plug-in brings, such as Apple's, has neither XLA nor float64."""
    return bool(tf.config.get_visible_devices("GPU")) and tf.test.is_built_with_gpu_support()
