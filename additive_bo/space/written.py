"""What becomes of a value that is written into a table and read back."""

import math
from decimal import Decimal

import numpy as np

# The texts that pandas reads as an empty cell.
_READ_AS_EMPTY = {
    *("", "#N/A", "#N/A N/A", "#NA", "-1.#IND", "-1.#QNAN", "-NaN", "-nan", "1.#IND", "1.#QNAN"),
    *("<NA>", "N/A", "NA", "NULL", "NaN", "None", "n/a", "nan", "null"),
}
_SINGLE_PRECISION = 2e-7  # relative: the least that any table or file is trusted to keep
# Nobody rounds so short a number to a whole one or to one digit: a run at 100 is not one at 99.5.
_SHORT_DIGITS = 4
MAX_ROUNDING = 0.01  # of the span: "1" is not 0.6, although that rounds to it
_CLEAR_LEAD = 3  # a match must be so many times nearer than the next


def as_read(value: object) -> object:
    """The cell that pandas may make of a value: None, a bool, a float, or else text."""
    text = str(value).strip()
    if text in _READ_AS_EMPTY:
        return None
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    try:
        return text if "_" in text else float(text)
    except ValueError:
        return text


def half_unit(number: float) -> float:
    """Half a unit in the last digit that is written: 0.005 for 0.25, and 0.5 for 60."""
    _, digits, exponent = Decimal(repr(float(number))).normalize().as_tuple()
    # The zeros of 12300 may come from the notation 1.23E+04. Those of 60 were typed.
    return 0.5 * 10.0 ** (int(exponent) if len(digits) >= 3 else min(int(exponent), 0))


def misses(written: float, exact: np.ndarray, span: float) -> np.ndarray:
    """How far a number is from each of some `exact` ones. Up to 1, rounding explains that."""
    size = np.maximum(np.abs(exact), np.finfo(float).tiny)
    # Arithmetic leaves 5e-17 where it means 0, and fine grids lie far from 0.
    floor = np.clip(_SINGLE_PRECISION * size, 1e-15 * span, MAX_ROUNDING * span or math.inf)
    gaps, rounding = np.abs(exact - written), min(half_unit(written), MAX_ROUNDING * span)
    tolerance = floor.copy()
    has_decimals = written % 1 != 0 and written != float(f"{written:.1g}")
    for i in np.flatnonzero(gaps <= rounding + floor):
        if has_decimals or abs(float(f"{exact[i]:.{_SHORT_DIGITS}g}") - exact[i]) > floor[i]:
            tolerance[i] += rounding
    with np.errstate(over="ignore"):
        return gaps / tolerance


def clear_match(distances: np.ndarray) -> int | None:
    """The position of the one match among some `misses`, if there is one."""
    close = np.flatnonzero(distances <= 1)
    close = close[np.argsort(distances[close])]
    if len(close) > 1 and distances[close[1]] <= _CLEAR_LEAD * distances[close[0]]:
        return None
    return int(close[0]) if len(close) else None
