"""Small problems in awkward units."""

import numpy as np
import tensorflow as tf
from trieste.data import Dataset
from trieste.space import Box

from additive_bo.models.names import KERNEL_NAMES

NAMES = list(KERNEL_NAMES)
LOWER, SPAN = np.array([1000.0, -0.002]), np.array([500.0, 0.004])
BOX = Box(list(LOWER), list(LOWER + SPAN))


def bowl(X):
    """Its minimum, 5e4, is at (0.3, 0.6) of the box."""
    u = (np.asarray(X) - LOWER) / SPAN - [0.3, 0.6]
    return 5e4 + 1e3 * (u**2 + 0.2 * u * u[..., ::-1]).sum(-1, keepdims=True)


def observe(X, function=bowl):
    return Dataset(tf.constant(X), tf.constant(function(X)))


def points(count, seed=0):
    return LOWER + SPAN * np.random.default_rng(seed).random((count, 2))


def wavy(count, seed=0, noise=0.05):
    rng = np.random.default_rng(seed)
    X = rng.random((count, 3))
    y = np.sin(5 * X[:, 0]) + 2 * X[:, 0] * X[:, 1] + noise * rng.standard_normal(count)
    return X, y[:, None]
