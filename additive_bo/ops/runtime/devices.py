"""Keeping a study's models off the GPU, which its objective may need."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import tensorflow as tf

from additive_bo.ops.runtime.backend import backend, forced_backend


def reserve_no_gpu_memory() -> None:
    """By default, TensorFlow's first operation takes nearly all of it."""
    # If TensorFlow is already in use, or its devices have been set up, that choice stands.
    with suppress(RuntimeError, ValueError):
        for gpu in tf.config.list_physical_devices("GPU"):
            tf.config.experimental.set_memory_growth(gpu, True)


@contextmanager
def on_the_cpu() -> Iterator[None]:
    """Unless the user has asked for the GPU's back end."""
    if forced_backend() == "xla":
        yield
        return
    with tf.device("/CPU:0"), backend(forced_backend() or "compiled"):
        yield
