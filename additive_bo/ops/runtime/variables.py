"""A value in variables, so that a graph that Trieste has traced follows it as it changes."""

import tensorflow as tf


class Stored[T]:
    """Nested tuples and lists, whose tensors may be replaced by others of any length."""

    def __init__(self, value: T) -> None:
        self.variables: T = tf.nest.map_structure(_resizable, value)

    def __setstate__(self, state: dict[str, T]) -> None:
        """A copied variable forgets that its shape may change."""
        self.variables = tf.nest.map_structure(_resizable, state["variables"])

    def read(self) -> T:
        """The present value, with tensors in place of the variables."""
        return tf.nest.map_structure(
            lambda leaf: leaf.read_value() if isinstance(leaf, tf.Variable) else leaf,
            self.variables,
        )


def assign[T](variables: T, value: T) -> None:
    """Write a value into the `variables` of a `Stored`. This can be part of a graph."""
    for leaf, new in zip(tf.nest.flatten(variables), tf.nest.flatten(value), strict=True):
        if isinstance(leaf, tf.Variable):
            leaf.assign(new)


def _resizable(leaf: object) -> object:
    if not isinstance(leaf, tf.Tensor | tf.Variable):
        return leaf
    tensor = tf.convert_to_tensor(leaf)
    return tf.Variable(tensor, trainable=False, shape=[None] * len(tensor.shape))
