"""The primitive's inner loops, compiled by Numba: one row against a block of WIDTH columns."""

from collections.abc import Callable

import numba
import numpy as np

from additive_bo.ops.lanes import WIDTH, Lanes, exp_less, load, store, total

_CHUNK = 16  # rows that a thread takes at a time; it divides WIDTH


def _compile[T](function: Callable[..., T]) -> Callable[..., T]:
    try:
        return numba.njit(function, cache=True, nogil=True, error_model="numpy")
    except RuntimeError:  # neither the package's folder nor the user's cache can be written
        return numba.njit(function, nogil=True, error_model="numpy")


@numba.njit(forceinline=True)
def _add(array: np.ndarray, index: tuple[int, ...], value: Lanes) -> None:
    store(array, index, load(array, index) + value)


@numba.njit
def _zeros(shape: tuple[int, ...]) -> np.ndarray:
    """Zeros that start on a cache line, so that no load straddles two."""
    size = 1
    for length in shape:
        size *= length
    room = np.zeros(size + 8)
    start = -(np.int64(room.ctypes.data) // 8) % 8
    return room[start : start + size].reshape(shape)


@numba.njit
def _to_blocks(columns: np.ndarray) -> np.ndarray:
    """[M, D] to [blocks, D, WIDTH], padded with the last point."""
    count, dimension = columns.shape
    blocks = _zeros((-(-count // WIDTH), dimension, WIDTH))
    for j in range(len(blocks) * WIDTH):
        for d in range(dimension):
            blocks[j // WIDTH, d, j % WIDTH] = columns[min(j, count - 1), d]
    return blocks


@_compile
def forward_rows(
    part: int,
    parts: int,
    centred: bool,
    symmetric: bool,
    p: np.ndarray,
    w: np.ndarray,
    s: np.ndarray,
    x: np.ndarray,
    u: np.ndarray,
    y: np.ndarray,
    v: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill every `parts`-th chunk of rows of `out`."""
    (rows, columns), dimension, order, c = out.shape, len(p), len(s) - 1, 1.0 if centred else 0.0
    ys, vs = _to_blocks(y), _to_blocks(v)
    e, z, tile = _zeros((order + 1, WIDTH)), _zeros((dimension, WIDTH)), _zeros((_CHUNK, WIDTH))
    store(e, (0,), 1.0)
    for first in range(part * _CHUNK, rows, parts * _CHUNK):
        height = min(_CHUNK, rows - first)
        for block in range(first // WIDTH + 1 if symmetric else len(ys)):
            for i in range(first, first + height):
                for d in range(dimension):
                    step = x[i, d] - load(ys, (block, d))
                    factor = exp_less(-0.5 * p[d] * step * step, c)
                    if centred:
                        factor = (factor - u[i, d]) - (1.0 + u[i, d]) * load(vs, (block, d))
                    store(z, (d,), w[d] * factor)
                for r in range(1, order + 1):
                    store(e, (r,), 0.0)
                for d in range(dimension):
                    factor, lower = load(z, (d,)), load(e, (0,))
                    for r in range(1, min(d + 1, order) + 1):
                        old = load(e, (r,))
                        store(e, (r,), old + factor * lower)
                        lower = old
                result = s[0] * load(e, (0,))
                for r in range(1, order + 1):
                    result += s[r] * load(e, (r,))
                store(tile, (i - first,), result)

            start = block * WIDTH
            whole = start + WIDTH <= (first if symmetric else columns)
            for i in range(first, first + height):
                if whole:
                    store(out, (i, start), load(tile, (i - first,)))
                    continue
                for j in range(start, min(start + WIDTH, i + 1 if symmetric else columns)):
                    out[i, j] = tile[i - first, j - start]
            for j in range(start, min(start + WIDTH, rows) if symmetric else 0):
                for i in range(max(first, j + 1), first + height):
                    out[j, i] = tile[i - first, j - start]


@_compile
def reverse_rows(
    part: int,
    parts: int,
    centred: bool,
    symmetric: bool,
    p: np.ndarray,
    w: np.ndarray,
    s: np.ndarray,
    x: np.ndarray,
    u: np.ndarray,
    y: np.ndarray,
    v: np.ndarray,
    cotangent: np.ndarray,
) -> tuple[np.ndarray, ...]:
    """The gradients for (p, w, s, x, u, y, v) from every `parts`-th chunk of rows.

    The forward step is e[d+1, r] = e[d, r] + z_d e[d, r-1], and the result is Σ_r s_r e[D, r].
    So with a_r the adjoint of e[d+1, r], which starts as cotangent · s_r, the adjoint of z_d is
    Σ_r a_r e[d, r-1], and a step back is a_r ← a_r + z_d a_{r+1}. Then z = w f, with
    f = g - (1+u)(1+v) and g = exp(-½ p (x - y)²), gives the rest by the chain rule. Multipliers
    that are the same for a whole input are applied at the end.
    """
    (rows, columns), dimension, order, c = (
        cotangent.shape,
        len(p),
        len(s) - 1,
        1.0 if centred else 0.0,
    )
    ys, vs = _to_blocks(y), _to_blocks(v)
    e, a = _zeros((dimension + 1, order + 1, WIDTH)), _zeros((order + 1, WIDTH))
    for d in range(dimension + 1):
        store(e, (d, 0), 1.0)
    g, f, tile = _zeros((dimension, WIDTH)), _zeros((dimension, WIDTH)), _zeros((_CHUNK, WIDTH))
    dps, dws, dss = _zeros(g.shape), _zeros(g.shape), _zeros(a.shape)
    dx, du, dys, dvs = _zeros(x.shape), _zeros(x.shape), _zeros(ys.shape), _zeros(ys.shape)
    for first in range(part * _CHUNK, rows, parts * _CHUNK):
        height = min(_CHUNK, rows - first)
        for block in range(first // WIDTH + 1 if symmetric else len(ys)):
            start = block * WIDTH
            whole = start + WIDTH <= (first if symmetric else columns)
            for i in range(first, first + height):
                if whole:
                    store(tile, (i - first,), load(cotangent, (i, start)))
                    continue
                store(tile, (i - first,), 0.0)
                for j in range(start, min(start + WIDTH, i + 1 if symmetric else columns)):
                    tile[i - first, j - start] = cotangent[i, j]
            for j in range(start, min(start + WIDTH, rows) if symmetric else 0):
                for i in range(max(first, j + 1), first + height):
                    tile[i - first, j - start] += cotangent[j, i]

            for i in range(first, first + height):
                for d in range(dimension):
                    step = x[i, d] - load(ys, (block, d))
                    factor = exp_less(-0.5 * p[d] * step * step, c)
                    if centred:
                        store(g, (d,), factor + 1.0)
                        factor = (factor - u[i, d]) - (1.0 + u[i, d]) * load(vs, (block, d))
                    store(f, (d,), factor)
                for d in range(dimension):
                    z, lower = w[d] * load(f, (d,)), load(e, (0, 0))
                    for r in range(1, min(d + 1, order) + 1):
                        old = load(e, (d, r))
                        store(e, (d + 1, r), old + z * lower)
                        lower = old

                seed = load(tile, (i - first,))
                for r in range(order + 1):
                    _add(dss, (r,), seed * load(e, (dimension, r)))
                    store(a, (r,), s[r] * seed)
                for d in range(dimension - 1, -1, -1):
                    factor = load(f, (d,))
                    z = w[d] * factor
                    dz = adjoint = load(a, (1,))
                    for r in range(2, min(d + 1, order) + 1):
                        above = load(a, (r,))
                        store(a, (r - 1,), adjoint + z * above)
                        dz += above * load(e, (d, r - 1))
                        adjoint = above
                    _add(dws, (d,), dz * factor)
                    if centred:
                        factor = load(g, (d,))
                        du[i, d] += total(dz * (1.0 + load(vs, (block, d))))
                        _add(dvs, (block, d), dz * (1.0 + u[i, d]))
                    step = x[i, d] - load(ys, (block, d))
                    slope = dz * factor * step
                    dx[i, d] += total(slope)
                    _add(dys, (block, d), slope)
                    _add(dps, (d,), slope * step)

    dp, dw, ds = np.empty(dimension), np.empty(dimension), np.empty(order + 1)
    dy, dv = np.empty(y.shape), np.empty(y.shape)
    for r in range(order + 1):
        ds[r] = total(load(dss, (r,)))
    for d in range(dimension):
        dp[d], dw[d] = -0.5 * w[d] * total(load(dps, (d,))), total(load(dws, (d,)))
        for i in range(rows):
            dx[i, d] *= -w[d] * p[d]
            du[i, d] *= -w[d]
        for j in range(columns):
            dy[j, d] = w[d] * p[d] * dys[j // WIDTH, d, j % WIDTH]
            dv[j, d] = -w[d] * dvs[j // WIDTH, d, j % WIDTH]
    return dp, dw, ds, dx, du, dy, dv
