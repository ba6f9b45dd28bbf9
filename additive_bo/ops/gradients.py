"""Hand-written reverse passes that keep higher derivatives right."""

import weakref
from collections.abc import Callable, Sequence

import numpy as np
import tensorflow as tf
from tensorflow.python.eager import forwardprop_util

type Tensors = Sequence[tf.Tensor]

_GRADIENTS = object()  # a graph's collection; only those that text names are copied or saved


def custom_gradient[T](
    function: Callable[..., tuple[T, Callable[..., object]]],
) -> Callable[..., T]:
    """`tf.custom_gradient`, without its leak.

    In a graph, that puts the gradient function in a global registry, and with it the tensors that
    it uses and their whole graph. So the graph holds the function, and the registry a weak link.
    TensorFlow 2.18 also keeps the results there, so it gets them in a list that is then blanked.
    """

    def call(*args: tf.Tensor) -> T:
        if tf.executing_eagerly():
            return tf.custom_gradient(function)(*args)
        results: list[T | None] = []

        @tf.custom_gradient
        def wrapped(*args: tf.Tensor) -> tuple[list[T | None], Callable[..., object]]:
            value, gradient = function(*args)
            results.append(value)
            tf.compat.v1.add_to_collection(_GRADIENTS, gradient)
            link = weakref.proxy(gradient)
            return results, lambda *cotangents: link(*cotangents)

        (value,) = wrapped(*args)
        results[:] = [None] * len(tf.nest.flatten(value))
        return value

    return call


def pull_back(
    function: Callable[..., tf.Tensor | Tensors], args: Tensors, cotangent: tf.Tensor | Tensors
) -> list[tf.Tensor]:
    """The dense gradient of sum(cotangent · function(*args)) for each argument."""
    args = [tf.identity(arg) for arg in args]  # one tensor may be passed in two places
    with tf.GradientTape(watch_accessed_variables=False) as tape:
        tape.watch(args)
        value = function(*args)
    gradients = tape.gradient(value, args, cotangent, unconnected_gradients="zero")
    return [
        tf.math.unsorted_segment_sum(g.values, g.indices, tf.shape(arg)[0])
        if isinstance(g, tf.IndexedSlices)
        else g
        for g, arg in zip(gradients, args, strict=True)
    ]


def with_reverse_pass(
    definition: Callable[..., tf.Tensor],
    forward: Callable[..., Tensors],
    reverse: Callable[..., Tensors],
    args: Tensors,
) -> tf.Tensor:
    """`definition(*args)`, with its value and its gradient computed some faster way.

    `forward(*args)` returns the value, then whatever it wants to keep. `reverse(cotangent, args,
    kept)` returns a gradient for each argument. TensorFlow would take that gradient for a constant
    and get second derivatives silently wrong, so those come from differentiating `definition`.
    So do forward-mode derivatives, during which the tapes in `pull_back` would record nothing.
    """
    if forwardprop_util.pack_tangents(list(args)).tangents:
        return definition(*args)

    @custom_gradient
    def evaluate(*args: tf.Tensor) -> tuple[tf.Tensor, Callable[..., Tensors]]:
        value, *kept = forward(*args)

        @custom_gradient
        def gradient(*inputs: tf.Tensor) -> tuple[Tensors, Callable[..., Tensors]]:
            def curvature(*directions: tf.Tensor) -> Tensors:
                return pull_back(
                    lambda cotangent, *at: pull_back(definition, at, cotangent),
                    inputs,
                    list(directions),
                )

            results = reverse(inputs[0], inputs[1:], kept)
            shaped = [tf.ensure_shape(g, a.shape) for g, a in zip(results, args, strict=True)]
            return shaped, curvature

        return value, lambda cotangent: gradient(tf.convert_to_tensor(cotangent), *args)

    return evaluate(*args)


def call_numpy(
    function: Callable[..., Sequence[np.ndarray]], args: Tensors, outputs: int
) -> Tensors:
    """Run a float64 NumPy function as an operation whose results have the arguments' type."""
    dtype = args[0].dtype

    def converted(*arrays: np.ndarray) -> list[np.ndarray]:
        results = function(*(np.asarray(array, np.float64, order="C") for array in arrays))
        return [np.asarray(result, dtype.as_numpy_dtype) for result in results]

    if tf.executing_eagerly():
        return [tf.convert_to_tensor(result) for result in converted(*args)]
    return tf.nest.flatten(tf.numpy_function(converted, args, [dtype] * outputs, stateful=False))
