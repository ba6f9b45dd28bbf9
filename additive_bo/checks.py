"""Argument checks whose errors name the argument and the offending value."""

import math
import sys
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

type Shape = tuple[int | None, ...]

# By NumPy's letter for their type: what a cast to float would accept, and rob of its meaning.
_NOT_NUMBERS = {
    "c": "a complex number has no order",
    "M": "a date must be given as a number of days or seconds",
    "m": "a duration must be given as a number of days or seconds",
}


def is_missing(value: object) -> bool:
    """Whether it is None, NaN, masked, or one of pandas' and NumPy's marks for a gap."""
    if isinstance(value, float | np.floating | np.datetime64 | np.timedelta64):
        return bool(value != value)
    pandas = sys.modules.get("pandas")  # if it is not loaded, the value is none of its own
    marks = (None, getattr(pandas, "NA", None), getattr(pandas, "NaT", None))
    return any(value is mark for mark in marks) or np.ma.is_masked(value)


def number(value: Any) -> float:
    """One number, or text that holds one, as a float. A missing one is NaN."""
    if type(value) in (float, int, str):
        return float(value)
    if is_missing(value):
        return math.nan
    kind = np.asarray(value).dtype.kind
    if kind == "b":
        raise TypeError("True and False are not numbers")
    if kind in _NOT_NUMBERS:
        raise TypeError(_NOT_NUMBERS[kind])
    return float(value)


def require(name: str, values: np.ndarray, valid: np.ndarray, expected: str) -> None:
    """Raise unless `valid` holds for every entry of `values`."""
    if not np.all(valid):
        index = tuple(int(i) for i in np.argwhere(~np.atleast_1d(valid))[0])
        where = f" at index {list(index)}" if values.ndim else ""
        raise ValueError(f"{name} must be {expected}, got {np.atleast_1d(values)[index]}{where}")


def finite(name: str, value: ArrayLike, shape: Shape | None = None) -> np.ndarray:
    """`value` as a new float64 array. A None in `shape` stands for any length but zero."""
    try:
        array = _floats(value)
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


def _floats(value: ArrayLike) -> np.ndarray:
    """With NaN for what is missing. Labels may be bools, so those count as 0 and 1."""
    given = np.asanyarray(value)
    if given.dtype.kind in _NOT_NUMBERS:
        raise TypeError(_NOT_NUMBERS[given.dtype.kind])
    if given.dtype == object:
        cells = [c if isinstance(c, bool | np.bool_) else number(c) for c in given.flat]
        return np.array(cells, np.float64).reshape(given.shape)
    return np.array(np.ma.filled(given.astype(np.float64), np.nan))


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
