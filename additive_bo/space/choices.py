"""The choices of a categorical parameter: how they are told apart, found again and stored."""

import json
import unicodedata
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np

from additive_bo import checks
from additive_bo.space.written import as_read, clear_match, misses

type Choice = Any  # any JSON value


def loose(text: str) -> str:
    """Text without the differences that typing it into a table brings."""
    return unicodedata.normalize("NFKC", text).strip().casefold()


def plain(value: object) -> Choice:
    """Python's own scalar for NumPy's. A date stays one, where `item` would give a bare count."""
    is_plain_inside = isinstance(value, np.generic) and value.dtype.kind not in "mM"
    return value.item() if is_plain_inside else value  # type: ignore[attr-defined]


def key(value: Choice) -> str:
    """A key that tells True from 1, but not 1 from 1.0, which tables turn into each other."""
    text = json.dumps(_whole_as_int(value), allow_nan=False)
    may_hold_a_dict = "{" in text
    return json.dumps(json.loads(text), sort_keys=True) if may_hold_a_dict else text


def _whole_as_int(value: Choice) -> Choice:
    return int(value) if isinstance(value, float) and value.is_integer() else value


def labels_apart(choices: Sequence[Choice]) -> dict[int, str]:
    """By position, a label for each choice that a table would confuse, such as "1" and 1."""
    cells = [repr(as_read(choice)) for choice in choices]
    texts = {cell for cell, choice in zip(cells, choices, strict=True) if isinstance(choice, str)}
    others = {cell for cell, c in zip(cells, choices, strict=True) if not isinstance(c, str)}
    confused = texts & others
    return {i: f"{c} ({type(c).__name__})" for i, c in enumerate(choices) if cells[i] in confused}


def meant_by(cell: object, choices: Sequence[Choice]) -> list[Choice]:
    """The choices that a cell may stand for, if it equals none. The surest reading decides."""
    if isinstance(cell, str):
        if cell.endswith(")"):
            labels = labels_apart(choices)
            if found := [choices[i] for i, label in labels.items() if label == cell]:
                return found
        # Case matters to some choices, such as SMILES, so spaces alone are tried first.
        for loosen in (str.strip, loose):
            if found := [c for c in choices if loosen(str(c)) == loosen(cell)]:
                return found
    read = None if checks.is_missing(cell) else as_read(cell)
    equal = [c for c in choices if as_read(c) == read]
    alike = [c for c in equal if type(as_read(c)) is type(read)]
    if alike or not isinstance(read, float):
        return alike
    if equal:  # a sheet may turn True into 1
        return equal
    numbers = [c for c in choices if isinstance(c, Real) and not isinstance(c, bool)]
    if not numbers or not np.isfinite(read):
        return []
    exact = np.array(numbers, float)
    match = clear_match(misses(read, exact, np.ptp(exact) or abs(exact[0])))
    return [] if match is None else [numbers[match]]


def literal(value: Choice) -> Choice:
    """The value in Python's built-in types, whose `repr` can be read back."""
    if isinstance(value, dict):
        return {literal(k): literal(v) for k, v in value.items()}
    if isinstance(value, list | tuple):
        return (tuple if isinstance(value, tuple) else list)(map(literal, value))
    return json.loads(json.dumps(value))
