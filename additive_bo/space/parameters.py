"""Named parameters: their values, and the coordinates that the model and the search see."""

import ast
import json
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from decimal import Decimal
from typing import Any, NamedTuple, Self

import numpy as np

from additive_bo import checks
from additive_bo.space.choices import key, literal, meant_by, plain
from additive_bo.space.written import misses

# A parameter's value. Users index their params and compute with them, so no narrower type fits.
type Value = Any
type Params = dict[str, Value]

MAX_CHOICES = 1000
_MAX_LISTED_LEVELS = 20_000  # a finer grid is searched as a range, and rounded
_SAME_LEVEL = 1e-6  # of a step: a value this near a level is that level, written with rounding


class Column(NamedTuple):
    """The coordinates that one parameter can take, from `lower` to `upper`.

    With `values`, only those, each as likely as its entry in `weights`, or else equally. Unless
    they are `ordered`, they are the codes 0, 1, … of categories. A grid that is too fine to list
    has a function to the `nearest` of its coordinates instead.
    """

    lower: float
    upper: float
    values: np.ndarray | None = None
    weights: np.ndarray | None = None
    ordered: bool = True
    nearest: Callable[[np.ndarray], np.ndarray] | None = None


class Parameter(ABC):
    """A kind of parameter. It maps the user's values to coordinates, which are floats, and back."""

    log: bool = False  # whether the coordinate is the logarithm of the value
    choices: list[Value] | None = None  # None unless the coordinate is a position in this list

    @abstractmethod
    def parse(self, value: Value) -> Value:
        """The value in its plain Python form. A ValueError's text follows the parameter's name."""

    @abstractmethod
    def encode_all(self, values: Sequence[Value]) -> np.ndarray:
        """The coordinates of parsed values."""

    @abstractmethod
    def decode(self, coordinate: float) -> Value:
        """The value at a coordinate."""

    @abstractmethod
    def column(self) -> Column:
        """The coordinates that it can take."""

    @abstractmethod
    def arguments(self) -> dict[str, object]:
        """The constructor's arguments as JSON values, which a study stores."""

    @classmethod
    def from_arguments(cls, **arguments: Value) -> Self:
        """The reverse of `arguments`."""
        return cls(**arguments)

    def identify(self, value: Value) -> Value:
        """The level or bound of which a parsed value is a rounded form, or else that value."""
        return value

    def limits(self) -> tuple[float, float]:
        """The lowest and the highest coordinate of a result that can be the best."""
        return self.column()[:2]

    def decode_recorded(self, coordinate: float) -> Value:
        """The value at the coordinate of a result, which may lie between two levels."""
        return self.decode(coordinate)


@dataclass(frozen=True)
class Real(Parameter):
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

    def _number(self, value: Value) -> float:
        return finite_number(value)

    def parse(self, value: object) -> float:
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
        # 0.3 / 0.1 falls just short of 3, and must still count as three steps.
        return math.floor((self.high - self.low) / self.step + 1e-9) + 1

    @property
    def is_rounded(self) -> bool:
        """Whether it has levels, but too many to list."""
        return self.step is not None and self.levels > _MAX_LISTED_LEVELS

    def _steps_to(self, values: np.ndarray) -> np.ndarray:
        """The number of steps from `low` to the nearest level."""
        return np.clip(np.round((values - self.low) / self.step), 0, self.levels - 1)

    def _scaled(self, values: np.ndarray) -> np.ndarray:
        return np.log(values) if self.log else values

    def unscaled(self, coordinate: np.ndarray) -> np.ndarray:
        """Coordinates in the user's units, without rounding."""
        return np.exp(coordinate) if self.log else coordinate

    def nearest(self, coordinates: np.ndarray) -> np.ndarray:
        """The coordinates of the nearest levels of a stepped parameter."""
        return self._scaled(self.low + self._steps_to(self.unscaled(coordinates)) * self.step)

    def encode(self, value: float) -> float:
        """The coordinate. A level always has the same one, however its value was rounded."""
        return float(self.encode_all([value])[0])

    def encode_all(self, values: Sequence[float]) -> np.ndarray:
        numbers = np.array(values, float)
        if self.step is not None:
            on_grid = self.low + self.step * self._steps_to(numbers)
            numbers = np.where(abs(on_grid - numbers) < _SAME_LEVEL * self.step, on_grid, numbers)
        return self._scaled(numbers)

    def decode(self, coordinate: float) -> float:
        """The nearest value. Bounds and levels come back as the user would write them."""
        unrounded = self.unscaled(np.asarray(coordinate))
        if self.step is not None:
            steps = int(self._steps_to(unrounded))
            value = float(Decimal(repr(self.low)) + steps * Decimal(repr(self.step)))
        else:  # exp(log(bound)) may miss the bound in the last digit
            bounds = [b for b in (self.low, self.high) if self._scaled(np.asarray(b)) == coordinate]
            value = bounds[0] if bounds else float(unrounded)
        return self._number(min(max(value, self.low), self.high))

    def decode_recorded(self, coordinate: float) -> float:
        level = self.decode(coordinate)
        is_level = self.step is None or self.encode(level) == coordinate
        return level if is_level else float(self.unscaled(np.asarray(coordinate)))

    def identify(self, value: float) -> float:
        if self.step is None and self.low <= value <= self.high:
            return value
        nearest = self.decode(self.encode(min(max(value, self.low), self.high)))
        if nearest == value:
            return value
        span = nearest * math.log(self.high / self.low) if self.log else self.high - self.low
        if self.step is not None:  # a level is nearer than a tenth of a step, however large it is
            span = min(span, 10 * self.step)
        return nearest if misses(value, np.array([float(nearest)]), span)[0] <= 1 else value

    def limits(self) -> tuple[float, float]:
        return self.encode(self.low), self.encode(self.high)

    def column(self) -> Column:
        if self.levels > _MAX_LISTED_LEVELS:
            nearest = self.nearest if self.is_rounded else None
            return Column(*self.limits(), nearest=nearest)
        values = self._scaled(self.low + (self.step or 0) * np.arange(self.levels, dtype=float))
        return ordered_column(values)

    def arguments(self) -> dict[str, object]:
        return asdict(self)


@dataclass(frozen=True)
class Integer(Real):
    """A whole number from `low` to `high`, both included. `log` and `step` are as for `Real`."""

    step: int = 1

    def _number(self, value: Value) -> int:
        number = super()._number(value)
        if not number.is_integer() or abs(number) >= 2**53:
            raise ValueError(f"must be a whole number below 2**53, got {value!r}")
        return int(number)


class Categorical(Parameter):
    """One of some unordered `choices`, which may be any JSON values."""

    choices: list[Value]
    _max_choices: int | None = MAX_CHOICES

    def __init__(self, choices: Iterable[Value]) -> None:
        has_no_order = isinstance(choices, set | frozenset | Mapping)
        if has_no_order or isinstance(choices, str) or not isinstance(choices, Iterable):
            raise TypeError(f"choices must be a list, got {choices!r}")
        self.choices = [plain(choice) for choice in choices]
        checks.count("the number of choices", len(self.choices), 1, self._max_choices)
        try:
            self._codes = {key(choice): code for code, choice in enumerate(self.choices)}
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"choices must be JSON values, got {self.choices!r}: {error}"
            ) from None
        if len(self._codes) < len(self.choices):
            raise ValueError(f"choices must all differ, got {self.choices!r}")

    def __repr__(self) -> str:
        return f"Categorical({self.choices!r})"

    def parse(self, value: object) -> Value:
        """The choice that is meant. Text may differ from it in case and in outer spaces."""
        value = None if checks.is_missing(value) else plain(value)
        try:
            return self.choices[self._codes[key(value)]]
        except (KeyError, TypeError, ValueError):
            meant = meant_by(value, self.choices)
        if len(meant) > 1 and not isinstance(value, str):
            raise ValueError(
                f"could be any of {meant!r}: read the table with dtype=str, keep_default_na=False"
            )
        if len(meant) != 1:
            raise ValueError(f"must be one of {self.choices!r}, got {value!r}")
        return meant[0]

    def encode_all(self, values: Sequence[Value]) -> np.ndarray:
        return np.array([self._codes[key(value)] for value in values], float)

    def decode(self, coordinate: float) -> Value:
        return self.choices[round(coordinate)]

    def column(self) -> Column:
        codes = np.arange(len(self.choices), dtype=float)
        return Column(codes[0], codes[-1], codes, ordered=False)

    def arguments(self) -> dict[str, object]:
        exact = repr(literal(self.choices))
        is_json = exact == repr(json.loads(json.dumps(self.choices)))
        # JSON has no tuples, and no keys but text.
        return {"choices": self.choices} | ({} if is_json else {"literal": exact})

    @classmethod
    def from_arguments(cls, **arguments: Value) -> Self:
        exact = arguments.get("literal")
        return cls(arguments["choices"] if exact is None else ast.literal_eval(exact))


# Every kind of parameter, under the name that stored studies know it by.
KINDS: dict[str, type[Parameter]] = {"real": Real, "integer": Integer, "categorical": Categorical}


def ordered_column(values: np.ndarray) -> Column:
    """Sorted coordinates, each as likely as the stretch of the axis that is nearest to it."""
    weights = np.gradient(values) if len(values) > 1 else np.ones(1)
    return Column(values[0], values[-1], values, weights)


def finite_number(value: Value) -> float:
    """A number, or text that holds one, as a float."""
    try:
        number = checks.number(value)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if not math.isfinite(number):
        raise ValueError(f"must be a finite number, got {value!r}")
    return number
