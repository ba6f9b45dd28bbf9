"""Training data and seeds, converted and checked once."""

import numpy as np
import tensorflow as tf
from gpflow.base import TensorType
from trieste.data import Dataset

from additive_bo import checks
from additive_bo.loading import refuse_after_fork

type Data = Dataset | tuple[TensorType, TensorType]
type Arrays = tuple[np.ndarray, np.ndarray]
type Seed = int | np.random.Generator | None


def as_arrays(data: Data) -> Arrays:
    """X [N, D] and Y [N, 1] from a Trieste Dataset or a pair of array-likes."""
    refuse_after_fork()
    if isinstance(data, Dataset):
        data = data.astuple()
    if not isinstance(data, tuple | list) or len(data) != 2:
        raise TypeError(f"data must be a Trieste Dataset or a pair (X, Y), got {type(data)}")
    X, Y = (checks.finite(name, values) for name, values in zip("XY", data, strict=True))
    X, Y = (values[:, None] if values.ndim == 1 else values for values in (X, Y))
    if X.size == 0:
        raise ValueError(f"data must hold at least one observation, got X of shape {X.shape}")
    if Y.ndim == 2 and Y.shape[1] > 1:
        raise ValueError(f"Y must have one column, got {Y.shape[1]}: build a model for each output")
    return checks.finite("X", X, (None, None)), checks.finite("Y", Y, (len(X), 1))


def generator(seed: Seed) -> np.random.Generator:
    """A private generator. Without a seed it follows `tf.random.set_seed`, as Trieste does."""
    if seed is None:
        seed = int(tf.random.uniform([], maxval=2**62, dtype=tf.int64))
    return np.random.default_rng(seed)
