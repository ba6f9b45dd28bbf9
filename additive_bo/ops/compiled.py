"""The primitive's compiled back end: lays arrays out for the loops, and runs them on threads."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numba
import numpy as np

from additive_bo.ops.loops import BLOCK, forward_rows, reverse_rows

_THREADS = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
# Numba's own fallback pool aborts the process when two threads enter it, as TensorFlow's may.
_POOL = ThreadPoolExecutor(_THREADS, thread_name_prefix="additive_bo")
_FACTORS_PER_THREAD = 200_000  # about 0.1 ms of work: less is not worth waking a thread for


def _to_blocks(columns: np.ndarray) -> np.ndarray:
    """[M, D] to [blocks, D, BLOCK], padded with the last point."""
    index = np.minimum(np.arange(-(-len(columns) // BLOCK) * BLOCK), len(columns) - 1)
    return columns[index].reshape(-1, BLOCK, columns.shape[1]).transpose(0, 2, 1).copy()


def _from_blocks(blocks: np.ndarray, count: int) -> np.ndarray:
    return blocks.transpose(0, 2, 1).reshape(-1, blocks.shape[1])[:count]


def _run(loop: Callable[..., Any], centred: bool, matrix: np.ndarray, *args: np.ndarray) -> list:
    symmetric = len(args) == 5
    # Numba compiles again for read-only arrays, so it gets copies of these small ones.
    inputs = (*map(np.array, args[:5]), *map(_to_blocks, args[-2:]), matrix)
    factors = matrix.size * len(args[0]) // (2 if symmetric else 1)
    parts = max(1, min(_THREADS, factors // _FACTORS_PER_THREAD))
    others = [
        _POOL.submit(loop, part, parts, float(centred), symmetric, *inputs)
        for part in range(1, parts)
    ]
    return [loop(0, parts, float(centred), symmetric, *inputs), *(f.result() for f in others)]


def _is_narrow(args: tuple[np.ndarray, ...]) -> bool:
    """Whether most of a block would be padding, and the transposed problem is the faster."""
    return len(args[-1]) < min(BLOCK, len(args[3]))


def _swap(args: Any) -> list[np.ndarray]:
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
    # The loop leaves out the multipliers that are the same for a whole input.
    p, w = args[:2]
    dy, dv = (_from_blocks(blocks, len(args[-1])) for blocks in (dy, dv))
    shared = [-0.5 * w * dp.sum(1), dw.sum(1), ds.sum(1)]
    if len(args) == 5:
        return [*shared, w * p * (dy - dx), -w * (du + dv)]
    return [*shared, -w * p * dx, -w * du, w * p * dy, -w * dv]
