"""A private copy of a model, for a posterior that must not change when the model does."""

import copy

import gpflow
import tensorflow as tf

from additive_bo.ops.runtime.graphs import fingerprint, traced


class Twin:
    """Its `model` takes the original's values only in `follow`, and in place, so graphs follow."""

    def __init__(self, original: gpflow.models.GPModel) -> None:
        self.original, self.model = original, copy.deepcopy(original)
        self._fingerprint = fingerprint(original)

    @property
    def is_stale(self) -> bool:
        """Whether a part of the original has been replaced, so that a new twin is needed."""
        return fingerprint(self.original) != self._fingerprint

    def follow(self) -> None:
        dtype = tf.as_dtype(gpflow.default_float())
        traced(_copy_variables, [self.model, self.original], [], dtype)()
        self.model.data, self.model.num_data = self.original.data, self.original.num_data


def _copy_variables(twin: gpflow.Module, original: gpflow.Module) -> None:
    for own, theirs in zip(twin.variables, original.variables, strict=True):
        own.assign(theirs)
