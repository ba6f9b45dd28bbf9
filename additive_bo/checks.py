"""Argument checks whose errors name the argument and the offending value."""

from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

type Shape = tuple[int | None, ...]


def require(name: str, values: np.ndarray, valid: np.ndarray, expected: str) -> None:
    """Raise unless `valid` holds for every entry of `values`."""
    if not np.all(valid):
        index = tuple(int(i) for i in np.argwhere(~np.atleast_1d(valid))[0])
        where = f" at index {list(index)}" if values.ndim else ""
        raise ValueError(f"{name} must be {expected}, got {np.atleast_1d(values)[index]}{where}")


def finite(name: str, value: ArrayLike, shape: Shape | None = None) -> np.ndarray:
    """`value` as a new float64 array. A None in `shape` stands for any length but zero."""
    try:
        array = np.array(value, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold numbers only: {error}") from None
    if shape is not None and (
        array.ndim != len(shape)
        or any(n == 0 or want not in (None, n) for n, want in zip(array.shape, shape, strict=True))
    ):
        wanted = ", ".join("any" if n is None else str(n) for n in shape)
        raise ValueError(f"{name} must have shape [{wanted}], got {list(array.shape)}")
    require(name, array, np.isfinite(array), "finite")
    return array


def positive(name: str, value: ArrayLike, shape: Shape | None = None) -> np.ndarray:
    """`finite`, and above zero."""
    array = finite(name, value, shape)
    require(name, array, array > 0, "positive")
    return array


def non_negative(name: str, value: ArrayLike, shape: Shape | None = None) -> np.ndarray:
    """`finite`, and not below zero."""
    array = finite(name, value, shape)
    require(name, array, array >= 0, "non-negative")
    return array


def count(name: str, value: object, least: int = 1, most: int | None = None) -> int:
    """`value` as a whole number within bounds."""
    if isinstance(value, Integral) and not isinstance(value, bool):
        number = int(value)
        if number >= least and (most is None or number <= most):
            return number
    bounds = f"of at least {least}" if most is None else f"from {least} to {most}"
    raise ValueError(f"{name} must be a whole number {bounds}, got {value!r}")
