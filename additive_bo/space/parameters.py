"""Named parameters: their values, and the coordinates that the model sees."""

import json
import math
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from decimal import Decimal
from typing import Any

import numpy as np
from trieste.space import Box, CategoricalSearchSpace, SearchSpace

from additive_bo import checks
from additive_bo.models.inputs import Levels

MAX_CHOICES = 1000
_LISTED_LEVELS = 20_000  # a finer grid is searched as a range, and rounded


@dataclass(frozen=True)
class Real:
    """A number from `low` to `high`, both included.

    With `log`, it is searched and modelled on a log scale. With a `step`, its values are low,
    low + step, and so on. Equal bounds fix it.
    """

    low: float
    high: float
    log: bool = False
    step: float | None = None

    def __post_init__(self) -> None:
        for name in ("low", "high") if self.step is None else ("low", "high", "step"):
            try:
                object.__setattr__(self, name, self._number(getattr(self, name)))
            except ValueError as error:
                raise ValueError(f"{name} {error}") from None
        object.__setattr__(self, "log", bool(self.log))
        if self.low > self.high:
            raise ValueError(f"low must not be above high, got {self.low} and {self.high}")
        if self.log:
            checks.positive("low, on a log scale,", self.low)
        if self.step is not None:
            checks.positive("step", self.step)

    def _number(self, value: Any) -> Any:
        try:
            number = float(value)
        except (TypeError, ValueError):
            number = math.nan
        if not math.isfinite(number):
            raise ValueError(f"must be a finite number, got {value!r}")
        return number

    def parse(self, value: Any) -> Any:
        """The value in its plain Python form. It may lie outside the bounds."""
        number = self._number(value)
        if self.log and number <= 0:
            raise ValueError(f"must be positive on a log scale, got {value!r}")
        return number

    @property
    def levels(self) -> float:
        """How many values there are."""
        if self.step is None:
            return 1 if self.low == self.high else math.inf
        return math.floor((self.high - self.low) / self.step + 1e-9) + 1

    def _index(self, value: Any) -> Any:
        return np.clip(np.round((value - self.low) / self.step), 0, self.levels - 1)

    def _scaled(self, value: Any) -> Any:
        return np.log(value) if self.log else np.asarray(value, float)

    def unscaled(self, coordinate: Any) -> Any:
        """Coordinates in the user's units, without rounding."""
        return np.exp(coordinate) if self.log else coordinate

    def nearest(self, coordinates: np.ndarray) -> np.ndarray:
        """The coordinates of the nearest levels of a stepped parameter."""
        return self._scaled(self.low + self.step * self._index(self.unscaled(coordinates)))

    def encode(self, value: float) -> float:
        """The coordinate. A level always has the same one, however its value was rounded."""
        if self.step is not None:
            level = self.low + self.step * self._index(value)
            value = level if abs(level - value) < 1e-6 * self.step else value
        return float(self._scaled(value))

    def decode(self, coordinate: float) -> Any:
        """The nearest value. Bounds and levels come back as the user would write them."""
        value = float(self.unscaled(coordinate))
        if self.step is not None:
            level = Decimal(repr(self.low)) + int(self._index(value)) * Decimal(repr(self.step))
            value = float(level)
        for bound in (self.low, self.high):
            if self.step is None and coordinate == self._scaled(bound):
                value = bound
        return self._number(min(max(value, self.low), self.high))

    @property
    def is_rounded(self) -> bool:
        """Whether it has levels, but too many to list."""
        return self.step is not None and self.levels > _LISTED_LEVELS

    def search_space(self) -> SearchSpace:
        if self.levels > _LISTED_LEVELS:
            return Box([self.encode(self.low)], [self.encode(self.high)])
        values = self.low + (self.step or 0) * np.arange(self.levels)
        return Levels(self._scaled(values))

    def describe(self) -> dict[str, Any]:
        return {"type": type(self).__name__.lower(), **asdict(self)}


@dataclass(frozen=True)
class Integer(Real):
    """A whole number from `low` to `high`, both included. `log` and `step` are as for `Real`."""

    step: int = 1

    def _number(self, value: Any) -> int:
        number = super()._number(value)
        if not number.is_integer() or abs(number) >= 2**53:
            raise ValueError(f"must be a whole number below 2**53, got {value!r}")
        return int(number)


class Categorical:
    """One of some unordered `choices`, which may be any JSON values."""

    def __init__(self, choices: Iterable[Any]) -> None:
        if isinstance(choices, str | set | frozenset | Mapping) or not isinstance(
            choices, Iterable
        ):
            raise TypeError(f"choices must be a list, got {choices!r}")
        self.choices = [_plain(choice) for choice in choices]
        checks.count("the number of choices", len(self.choices), 1, MAX_CHOICES)
        try:
            self._codes = {_exact(choice): code for code, choice in enumerate(self.choices)}
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"choices must be JSON values, got {self.choices!r}: {error}"
            ) from None
        if len(self._codes) < len(self.choices):
            raise ValueError(f"choices must all differ, got {self.choices!r}")

    def __repr__(self) -> str:
        return f"Categorical({self.choices!r})"

    def parse(self, value: Any) -> Any:
        """The choice that is meant. Text may differ from it in case and in outer spaces."""
        value = _plain(value)
        value = None if isinstance(value, float) and math.isnan(value) else value
        try:
            return self.choices[self._codes[_exact(value)]]
        except (KeyError, TypeError, ValueError):
            # Case matters to some choices, such as SMILES, so spaces alone are tried first.
            # An empty cell is not the level "none".
            for loosen in (str.strip, loose) if value is not None else ():
                matches = [c for c in self.choices if loosen(_text(c)) == loosen(_text(value))]
                if len(matches) == 1:
                    return matches[0]
        raise ValueError(f"must be one of {self.choices!r}, got {value!r}")

    def encode(self, value: Any) -> float:
        return float(self._codes[_exact(value)])

    def decode(self, coordinate: float) -> Any:
        return self.choices[round(coordinate)]

    def search_space(self) -> SearchSpace:
        return CategoricalSearchSpace(len(self.choices))

    def describe(self) -> dict[str, Any]:
        return {"type": "categorical", "choices": self.choices}


type Parameter = Real | Categorical


def from_description(description: Mapping[str, Any]) -> Parameter:
    """The reverse of `describe`."""
    fields = dict(description)
    kinds: dict[str, Any] = {"real": Real, "integer": Integer, "categorical": Categorical}
    return kinds[fields.pop("type")](**fields)


def loose(text: str) -> str:
    """Text without the differences that typing it into a table brings."""
    return text.strip().casefold()


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


def _exact(value: Any) -> str:
    """A key that tells True from 1, but not 1 from 1.0, which tables turn into each other."""
    whole = isinstance(value, float) and value.is_integer()
    text = json.dumps(int(value) if whole else value, allow_nan=False)
    return json.dumps(json.loads(text), sort_keys=True) if "{" in text else text


def _text(value: Any) -> str:
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
