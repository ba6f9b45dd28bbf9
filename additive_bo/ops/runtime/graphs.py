"""Graphs that are traced once, and traced again only when the model under them has changed.

A graph holds on to the parameters and priors that it saw. `fingerprint` is the one test of whether
those are still in place, and `traced` applies it, so no other code has to track stale graphs.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

import gpflow
import numpy as np
import tensorflow as tf
import tensorflow_probability as tfp
from gpflow.base import TensorType
from tensorflow.types.experimental import ConcreteFunction

from additive_bo.loading import refuse_after_fork
from additive_bo.ops.runtime.backend import current_backend

type Fingerprint = tuple[Hashable, ...]


class _Entry(NamedTuple):
    fingerprint: Fingerprint
    graph: ConcreteFunction


# Graphs are kept here, not on the objects that own them, so that those can be copied and pickled.
_GRAPHS: WeakKeyDictionary[object, dict[Hashable, _Entry]] = WeakKeyDictionary()


def traced[T](
    function: Callable[..., T],
    bound: Sequence[object],
    shapes: Sequence[Sequence[int | None]],
    dtype: tf.DType,
    *,
    jit_compile: bool = False,
) -> Callable[..., T]:
    """`function(*bound, *arrays)` as a graph, which is then called with arrays of these `shapes`.

    `bound` may nest lists and named tuples, such as a posterior. Its numbers, arrays and tensors
    are fed as floats, so new values and lengths need no new trace. Its other objects are built
    into the graph. The first of those is the owner: the graph lives as long as it does.
    """
    refuse_after_fork()
    leaves = tf.nest.flatten(bound)
    tensors = [_as_tensor(leaf, dtype) for leaf in leaves if _is_fed(leaf)]
    built_in = [leaf for leaf in leaves if not _is_fed(leaf)]
    owner = next(leaf for leaf in built_in if not isinstance(leaf, str | tf.Variable | None))
    # Neither the key nor the fingerprint may hold the owner, or it would live for ever.
    others = tuple(_identity(leaf) for leaf in built_in if leaf is not owner)
    ranks = tuple(len(tensor.shape) for tensor in tensors)
    key = (function, current_backend(), others, ranks)
    present = fingerprint(*built_in)

    # Each input adds to the time of every call, so the scalars go in as one vector.
    scalars = [tensor for tensor, rank in zip(tensors, ranks, strict=True) if rank == 0]
    fed = [tensor for tensor, rank in zip(tensors, ranks, strict=True) if rank > 0]
    if scalars:
        fed.insert(0, tf.stack(scalars))

    entries = _GRAPHS.setdefault(owner, {})
    if key not in entries or entries[key].fingerprint != present:
        all_shapes = [*([None] * len(tensor.shape) for tensor in fed), *shapes]
        specs = [tf.TensorSpec(shape, dtype) for shape in all_shapes]
        entries[key] = _Entry(present, _trace(function, bound, ranks, specs, jit_compile))
    graph = entries[key].graph

    def call(*arrays: TensorType) -> T:
        return graph(*fed, *(tf.convert_to_tensor(array, dtype) for array in arrays))

    return call


def _is_fed(leaf: object) -> bool:
    return isinstance(leaf, int | float | np.generic | np.ndarray | tf.Tensor)


def _as_tensor(leaf: TensorType, dtype: tf.DType) -> tf.Tensor:
    if isinstance(leaf, tf.Tensor):
        return tf.cast(leaf, dtype) if leaf.dtype != dtype else leaf
    return tf.convert_to_tensor(np.asarray(leaf, dtype.as_numpy_dtype))


def _trace(
    function: Callable[..., object],
    bound: Sequence[object],
    ranks: Sequence[int],
    specs: Sequence[tf.TensorSpec],
    jit_compile: bool,
) -> ConcreteFunction:
    arguments = list(bound)

    def with_inputs(*inputs: tf.Tensor) -> object:
        remaining = iter(inputs)
        scalars = iter(tf.unstack(next(remaining), ranks.count(0)) if 0 in ranks else ())
        fed = iter([next(scalars if rank == 0 else remaining) for rank in ranks])
        rebuilt = tf.nest.map_structure(lambda x: next(fed) if _is_fed(x) else x, arguments)
        return function(*rebuilt, *remaining)

    try:
        graph = tf.function(with_inputs, autograph=False, jit_compile=jit_compile or None)
        return graph.get_concrete_function(*specs)
    finally:
        arguments.clear()  # the graph keeps `with_inputs`, which must not keep the owner
        # Bijectors remember the tensors that they have seen, and would keep the graph for ever.
        vars(tfp.bijectors.Bijector)["_cache"].clear()


def fingerprint(*objects: object) -> Fingerprint:
    """The identities of the components, parameters and priors within any GPflow modules.

    It also says which parameters are trained. Unlike `module.parameters`, it is quick enough to
    compare at every step.
    """
    found: list[Hashable] = []
    pending = [item for item in objects if isinstance(item, tf.Module)]
    seen = set(map(id, pending))
    while pending:
        module = pending.pop()
        if isinstance(module, gpflow.Parameter):
            found += [module.trainable, _Identity(module.prior)]
            continue
        for part in _components(module):
            if id(part) not in seen:
                seen.add(id(part))
                found.append(_Identity(part))
                pending.append(part)
    return tuple(found)


def _components(module: tf.Module) -> Iterator[tf.Module]:
    """The modules, parameters among them, in its attributes and in their lists and dicts."""
    values = [value for name, value in vars(module).items() if not name.startswith("_self_")]
    while values:
        value = values.pop()
        if isinstance(value, tf.Module):
            yield value
        elif isinstance(value, list | tuple):
            values += value
        elif isinstance(value, dict):
            values += value.values()


def _identity(value: object) -> Hashable:
    return value if isinstance(value, str) else _Identity(value)


class _Identity:
    """Compares an object by identity, and keeps it alive so that its identity is not reused."""

    def __init__(self, held: object) -> None:
        self.held = held

    def __hash__(self) -> int:
        return id(self.held)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identity) and other.held is self.held
