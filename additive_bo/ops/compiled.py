"""The primitive's compiled back end: runs the loops on threads."""

from collections.abc import Callable, Sequence

import numpy as np

from additive_bo.ops.lanes import WIDTH
from additive_bo.ops.loops import forward_rows, reverse_rows
from additive_bo.ops.runtime.pool import THREADS, run_in_parts

_FACTORS_PER_THREAD = 200_000  # about 0.1 ms of work: less is not worth waking a thread for


def _run[T](
    loop: Callable[..., T], centred: bool, matrix: np.ndarray, *args: np.ndarray
) -> list[T]:
    symmetric = len(args) == 5
    # Numba compiles again for read-only arrays, so it gets copies of these small ones.
    inputs = (*map(np.array, (*args[:5], *args[-2:])), matrix)
    factors = matrix.size * len(args[0]) // (2 if symmetric else 1)
    parts = max(1, min(THREADS, factors // _FACTORS_PER_THREAD))
    return run_in_parts(lambda part: loop(part, parts, centred, symmetric, *inputs), parts)


def _is_narrow(args: tuple[np.ndarray, ...]) -> bool:
    """Whether most of a block would be padding, and the transposed problem is the faster."""
    return len(args[-1]) < min(WIDTH, len(args[3]))


def _swap(args: Sequence[np.ndarray]) -> list[np.ndarray]:
    return [*args[:3], *args[5:], *args[3:5]]


def forward(centred: bool, *args: np.ndarray) -> list[np.ndarray]:
    """The matrix, from (precisions, weights, coefficients, x, u) and, unless symmetric, (y, v)."""
    if _is_narrow(args):
        return [forward(centred, *_swap(args))[0].T]
    matrix = np.empty((len(args[3]), len(args[-1])))
    _run(forward_rows, centred, matrix, *args)
    return [matrix]


def reverse(centred: bool, cotangent: np.ndarray, *args: np.ndarray) -> list[np.ndarray]:
    """The gradient for each argument of `forward`."""
    if _is_narrow(args):
        return _swap(reverse(centred, cotangent.T.copy(), *_swap(args)))
    cotangent = cotangent.view()
    cotangent.flags.writeable = False
    parts = _run(reverse_rows, centred, cotangent, *args)
    dp, dw, ds, dx, du, dy, dv = (sum(terms[1:], terms[0]) for terms in zip(*parts, strict=True))
    return [dp, dw, ds, dx + dy, du + dv] if len(args) == 5 else [dp, dw, ds, dx, du, dy, dv]
