"""The primitive's inner loops, compiled by Numba.

They take one row against one block of columns at a time. The column is the innermost index, and
its count is a constant, so every inner loop becomes vector instructions.
"""

import math
from collections.abc import Callable
from typing import Any

import numba
import numpy as np

BLOCK = 64  # columns: enough to hide a loop's start-up, few enough to stay in the first cache
CHUNK = 16  # rows that a thread takes at a time; it divides BLOCK

_TAYLOR = tuple(1 / math.factorial(k) for k in range(13, 0, -1))
_LN2_HIGH = float(np.float32(math.log(2)))  # short, so that its whole multiples are exact
_LN2_LOW = -1.904654299957768e-09


def _compile(**options: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        try:
            return numba.njit(function, cache=True, nogil=True, error_model="numpy", **options)
        except RuntimeError:  # neither the package's folder nor the user's cache can be written
            return numba.njit(function, nogil=True, error_model="numpy", **options)

    return decorate


@numba.njit(fastmath={"contract"}, forceinline=True)
def _exp_less(t: float, c: float) -> float:
    """exp(t) - c for t ≤ 0, to full precision for c = 0 and c = 1.

    The C library's exp would stop a loop from vectorising. Here t = n log 2 + r, a polynomial
    gives expm1(r), and n goes straight into the exponent bits, where -1023 spells zero.
    """
    t = -709.0 if t < -709.0 else t
    n = np.rint(t * (1 / math.log(2)))
    r = (t - n * _LN2_HIGH) - n * _LN2_LOW
    series = 0.0
    for coefficient in _TAYLOR:
        series = series * r + coefficient
    scale = np.int64((np.int32(n) + 1023) << 52).view(np.float64)
    return scale * (series * r) + (scale - c)


@numba.njit(fastmath={"contract"}, forceinline=True)
def _factor(g_less_c: float, u: float, v: float, c: float) -> float:
    """g - (c + u)(c + v), with the 1s cancelled exactly."""
    return (g_less_c - c * u) - (c + u) * v


@_compile(fastmath={"contract"})
def forward_rows(
    part: int,
    parts: int,
    c: float,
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
    """Fill every `parts`-th chunk of rows of `out`. y and v are [blocks, D, BLOCK]."""
    (rows, columns), dimension, order = out.shape, len(p), len(s) - 1
    e, z = np.ones((order + 1, BLOCK)), np.empty(BLOCK)
    for first in range(part * CHUNK, rows, parts * CHUNK):
        for block in range(first // BLOCK + 1 if symmetric else len(y)):
            start = block * BLOCK
            for i in range(first, min(first + CHUNK, rows)):
                for r in range(1, order + 1):
                    for j in range(BLOCK):
                        e[r, j] = 0.0
                for d in range(dimension):
                    xd, ud, wd, rate = x[i, d], u[i, d], w[d], -0.5 * p[d]
                    for j in range(BLOCK):
                        step = xd - y[block, d, j]
                        z[j] = wd * _factor(_exp_less(rate * step * step, c), ud, v[block, d, j], c)
                    for r in range(min(d + 1, order), 0, -1):
                        higher, lower = e[r], e[r - 1]
                        for j in range(BLOCK):
                            higher[j] += z[j] * lower[j]
                for j in range(BLOCK):
                    z[j] = s[0]
                for r in range(1, order + 1):
                    for j in range(BLOCK):
                        z[j] += s[r] * e[r, j]
                width = min(BLOCK, (i + 1 if symmetric else columns) - start)
                for j in range(width):
                    out[i, start + j] = z[j]
                if symmetric:
                    for j in range(width):
                        out[start + j, i] = z[j]


@_compile(fastmath={"contract", "reassoc"})
def reverse_rows(
    part: int,
    parts: int,
    c: float,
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
    Σ_r a_r e[d, r-1], and a step back is a_r ← a_r + z_d a_{r+1}. Then z = w (g - (c+u)(c+v)) and
    g = exp(-½ p (x - y)²) give the rest by the chain rule.
    """
    (rows, columns), dimension, order = cotangent.shape, len(p), len(s) - 1
    e = np.zeros((dimension + 1, order + 1, BLOCK))
    e[:, 0] = 1.0
    g, f = np.empty((dimension, BLOCK)), np.empty((dimension, BLOCK))
    a, seed, dz = np.zeros((order + 2, BLOCK)), np.empty(BLOCK), np.empty(BLOCK)
    dp, dw = np.zeros((dimension, BLOCK)), np.zeros((dimension, BLOCK))
    ds = np.zeros((order + 1, BLOCK))
    dx, du, dy, dv = np.zeros(x.shape), np.zeros(x.shape), np.zeros(y.shape), np.zeros(y.shape)
    for first in range(part * CHUNK, rows, parts * CHUNK):
        for block in range(first // BLOCK + 1 if symmetric else len(y)):
            start = block * BLOCK
            for i in range(first, min(first + CHUNK, rows)):
                seed[:] = 0.0
                for j in range(min(BLOCK, (i + 1 if symmetric else columns) - start)):
                    seed[j] = cotangent[i, start + j]
                if symmetric:
                    for j in range(min(BLOCK, i - start)):
                        seed[j] += cotangent[start + j, i]

                for d in range(dimension):
                    xd, ud, wd, rate = x[i, d], u[i, d], w[d], -0.5 * p[d]
                    for j in range(BLOCK):
                        step = xd - y[block, d, j]
                        g_less_c = _exp_less(rate * step * step, c)
                        g[d, j] = g_less_c
                        f[d, j] = _factor(g_less_c, ud, v[block, d, j], c)
                    for r in range(1, min(d + 1, order) + 1):
                        new, old, lower = e[d + 1, r], e[d, r], e[d, r - 1]
                        for j in range(BLOCK):
                            new[j] = old[j] + wd * f[d, j] * lower[j]

                for r in range(order + 1):
                    sr = s[r]
                    for j in range(BLOCK):
                        ds[r, j] += seed[j] * e[dimension, r, j]
                        a[r, j] = seed[j] * sr
                for d in range(dimension - 1, -1, -1):
                    xd, ud, wd = x[i, d], u[i, d], w[d]
                    for j in range(BLOCK):
                        dz[j] = 0.0
                    for r in range(1, min(d + 1, order) + 1):
                        adjoint, above, lower = a[r], a[r + 1], e[d, r - 1]
                        for j in range(BLOCK):
                            dz[j] += adjoint[j] * lower[j]
                            adjoint[j] += wd * f[d, j] * above[j]
                    along_x = along_u = 0.0
                    for j in range(BLOCK):
                        step = xd - y[block, d, j]
                        slope = dz[j] * (g[d, j] + c) * step
                        along_x += slope
                        dy[block, d, j] += slope
                        dp[d, j] += slope * step
                    for j in range(BLOCK):
                        along_u += dz[j] * (c + v[block, d, j])
                        dv[block, d, j] += dz[j] * (c + ud)
                        dw[d, j] += dz[j] * f[d, j]
                    dx[i, d] += along_x
                    du[i, d] += along_u
    return dp, dw, ds, dx, du, dy, dv
