"""Graphs that are traced once for an object, and kept outside it so that it can be copied."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any
from weakref import WeakKeyDictionary, proxy

import gpflow
import tensorflow as tf

from additive_bo.ops.runtime.backend import current_backend

_GRAPHS: WeakKeyDictionary[Any, dict[Hashable, Callable[..., Any]]] = WeakKeyDictionary()


def traced(
    function: Callable[..., Any],
    owner: Any,
    shapes: Sequence[Sequence[int | None]],
    dtype: tf.DType,
    variant: Hashable = None,
) -> Callable[..., Any]:
    """`function(owner, *arrays)` as a graph, for tensors of these shapes.

    The graph lives as long as its owner. `variant` must change whenever the graph would.
    """
    graphs = _GRAPHS.setdefault(owner, {})
    key = (function, current_backend(), variant)
    if key not in graphs:
        weak = proxy(owner)
        graph = tf.function(lambda *arrays: function(weak, *arrays), autograph=False)
        graphs[key] = graph.get_concrete_function(*(tf.TensorSpec(s, dtype) for s in shapes))
    concrete = graphs[key]
    return lambda *arrays: concrete(*(tf.convert_to_tensor(a, dtype) for a in arrays))


def forget(owner: Any) -> None:
    """Drop an owner's graphs."""
    _GRAPHS.pop(owner, None)


def parts(module: gpflow.Module) -> tuple[Hashable, ...]:
    """The identities of a model's components and parameters, which a graph holds on to.

    This is quick enough to compare at every step, unlike `module.parameters`.
    """
    found: list[Hashable] = []  # not the module itself, which its graphs' keys must not keep alive
    for value in vars(module).values():
        for part in value if isinstance(value, list | tuple) else [value]:
            if isinstance(part, gpflow.Module):
                found += [_Same(part), *parts(part)]
            elif isinstance(part, gpflow.Parameter):
                found.append(_Same(part))
    return tuple(found)


def layout(parameters: Sequence[gpflow.Parameter]) -> Hashable:
    """What a graph over GPflow parameters depends on: which are trained, and their priors."""
    return tuple((p.unconstrained_variable.ref(), p.trainable, _Same(p.prior)) for p in parameters)


class _Same:
    """Compares an object by identity, and keeps it alive so that its identity is not reused."""

    def __init__(self, held: object) -> None:
        self.held = held

    def __hash__(self) -> int:
        return id(self.held)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Same) and other.held is self.held
