"""What `explain` returns."""

import html
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from additive_bo import checks
from additive_bo.fitting.validation import Validation
from additive_bo.kernels import EmpiricalMeasure
from additive_bo.ops.runtime.devices import on_the_cpu
from additive_bo.sensitivity.exact import ExactAnalysis
from additive_bo.sensitivity.sampled import SampledAnalysis, index_draws
from additive_bo.sensitivity.surface import Surface
from additive_bo.sensitivity.trust import needed_r2, validate
from additive_bo.space.parameters import Value

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

type Input = int | str
_KINDS = ("first_order", "total", "shapley")
_PRINTED_ROWS = 20


class Effect(NamedTuple):
    """A component's posterior mean and variance on a grid, and the grid's `values` by axis."""

    values: tuple[np.ndarray | list[Value], ...]
    mean: np.ndarray
    variance: np.ndarray


class Report:
    """Shares of the variance of the posterior mean, with the inputs independent.

    Attributes:
        names: of the inputs. Methods take a name or a position.
        first_order: [D], each input alone.
        total: [D], each input with all its interactions.
        shapley: [D], each interaction shared equally among its inputs. They sum to 1.
        by_order: [R], by the number of interacting inputs; None where there is no closed form.
        mean: of the objective, in its own units.
        variance: of the objective, in its own units.
        method: "closed form" or "quasi-Monte Carlo".
    """

    def __init__(self, surface: Surface, analysis: ExactAnalysis | SampledAnalysis, seed: int):
        self.surface, self._analysis, self._seed = surface, analysis, seed
        self.names = [axis.name for axis in surface.axes]
        self.mean, self.method = surface.unit * float(analysis.mean), analysis.method
        self.variance = float(surface.unit) * float(analysis.variance) * float(surface.unit)
        self.first_order = self._share(analysis.first_order)
        self.total = np.maximum(self._share(analysis.total), self.first_order)
        shapley = self._share(analysis.shapley)
        self.shapley = shapley / (shapley.sum() or 1.0)
        self.by_order = None if analysis.by_order is None else self._share(analysis.by_order)

    def _share(self, variance: np.ndarray | float) -> np.ndarray:
        total = self._analysis.variance
        return np.clip(variance / (total if total > 0 else np.inf), 0.0, 1.0)

    @cached_property
    def _validation(self) -> Validation | None:
        with on_the_cpu():
            return validate(self.surface.posterior, self._seed)

    @property
    def loo_r2(self) -> float | None:
        """R² on recipes that are left out of the fit, each with its replicates.

        It is found on first use, by up to ten fits. It is None for a model without Gaussian data.
        """
        return self._validation and self._validation.r2

    def positions(self, inputs: Sequence[Input]) -> list[int]:
        for item in inputs:
            if isinstance(item, str) and item not in self.names:
                raise ValueError(f"there is no input {item!r}; the names are {self.names}")
        positions = [
            self.names.index(i)
            if isinstance(i, str)
            else checks.count("input", i, 0, len(self.names) - 1)
            for i in inputs
        ]
        if not positions or len(set(positions)) < len(positions):
            raise ValueError(f"give one or more different inputs, got {list(inputs)}")
        return positions

    def index(self, *inputs: Input) -> float:
        """The share of the interaction of exactly these inputs."""
        return float(self._share(self._analysis.subset_variance(self.positions(inputs))))

    @cached_property
    def pairs(self) -> np.ndarray:
        """[D, D] second-order indices. When sampled, NaN beyond the 12 likeliest inputs."""
        return self._share(self._analysis.pair_variances())

    def strongest_pairs(self, count: int = 5) -> list[tuple[str, str, float]]:
        """Two names and their second-order index, largest first."""
        known = zip(*np.nonzero(np.triu(np.isfinite(self.pairs), 1)), strict=True)
        found = [(self.names[i], self.names[j], float(self.pairs[i, j])) for i, j in known]
        return sorted(found, key=lambda pair: -pair[2])[:count]

    @cached_property
    def _draws(self) -> np.ndarray:
        estimates = np.array([getattr(self, kind) for kind in _KINDS])
        return index_draws(self.surface, estimates, np.random.default_rng(self._seed))

    def interval(self, kind: str = "first_order", level: float = 0.9) -> np.ndarray:
        """[D, 2] credible intervals for the true function's "first_order", "total" or "shapley".

        They come from 100 posterior draws, made on first use, with their spread doubled. Draws give
        some variance even to an idle input, so an interval is extended where it would not reach
        the mean's own index.
        """
        if kind not in _KINDS or not 0 < level < 1:
            raise ValueError(f"kind must be in {_KINDS} and level in (0, 1), got {kind!r}, {level}")
        tails, estimate = [0.5 - level / 2, 0.5 + level / 2], getattr(self, kind)
        low, high = np.quantile(self._draws[_KINDS.index(kind)], tails, 1)
        return np.column_stack([np.minimum(low, estimate), np.maximum(high, estimate)])

    def effect(self, *inputs: Input, values: Sequence[Sequence[Value]] | None = None) -> Effect:
        """The main effect of one input, or the interaction of several, in the objective's units.

        `values` has a list for each input, and by default spans its measure. The objective is
        `mean` plus the effects of all subsets.
        """
        subset = self.positions(inputs)
        axes = [self.surface.axes[d] for d in subset]
        if values is None:
            size = 48 // len(subset) ** 2 + 4  # 52 points for one input, and 16 by 16 for two
            grids = [self._grid(d, size) for d in subset]
        elif len(values) != len(subset):
            raise ValueError(f"values must hold a list for each of {len(subset)} input(s)")
        else:
            grids = [axis.coordinates(v) for axis, v in zip(axes, values, strict=True)]
        mesh = np.stack(np.meshgrid(*grids, indexing="ij"), -1)
        moments = self._analysis.component(subset, mesh.reshape(-1, len(subset)))
        shown = tuple(axis.values(grid) for axis, grid in zip(axes, grids, strict=True))
        mean, variance = (moment.reshape(mesh.shape[:-1]) for moment in moments)
        unit = self.surface.unit
        with np.errstate(over="ignore"):
            return Effect(shown, unit * mean, unit * variance * unit)

    def _grid(self, d: int, size: int) -> np.ndarray:
        measure = self.surface.measures[d]
        if isinstance(measure, EmpiricalMeasure) and (
            self.surface.axes[d].choices is not None or len(measure.points) <= size
        ):
            return measure.points
        low, high = measure.from_uniform(np.array([0.002, 0.998]))
        return np.linspace(low, high, size)

    def contributions(self, point: Mapping[str, Value] | Sequence[float]) -> np.ndarray:
        """[D] Shapley values of one prediction. They sum to that prediction less `mean`."""
        if hasattr(point, "keys") and list(point.keys()) != list(range(len(point))):
            point = dict(point)  # type: ignore[arg-type]  # a table's row goes by its labels
        if len(point) != len(self.names) or (
            isinstance(point, Mapping) and set(point) != set(self.names)
        ):
            raise ValueError(f"point must have a value for each of {self.names}, got {point!r}")
        values = [point[n] for n in self.names] if isinstance(point, Mapping) else point
        pairs = zip(self.surface.axes, values, strict=True)
        coordinates = np.concatenate([axis.coordinates([value]) for axis, value in pairs])
        return self.surface.unit * self._analysis.contributions(coordinates)

    def to_dataframe(self, intervals: bool = True) -> "pd.DataFrame":
        """A row for each input, with 90% `intervals` in the `_low` and `_high` columns."""
        import pandas as pd

        columns = {}
        for kind in _KINDS:
            columns[kind] = getattr(self, kind)
            if intervals:
                columns[f"{kind}_low"], columns[f"{kind}_high"] = self.interval(kind).T
        return pd.DataFrame(columns, pd.Index(self.names, name="input"))

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Importance bars. `additive_bo.plots` has the other pictures."""
        from additive_bo.sensitivity import plots

        return plots.importances(self, ax)

    def _summary(self) -> tuple[list[str], "pd.DataFrame"]:
        import pandas as pd

        lines = [
            f"Shares of the variance, by {self.method}, with 90% credible intervals.",
            f"The objective has mean {self.mean:.4g} and standard deviation "
            f"{self.surface.unit * np.sqrt(max(self._analysis.variance, 0)):.4g}.",
        ]
        if self._validation is not None:
            score, recipes = self._validation
            verdict = "" if score >= needed_r2(recipes) else ": it has learned too little to trust"
            lines.append(f"The model's R² on {recipes} held-out recipes is {score:.3f}{verdict}.")
        if self.by_order is not None:
            shares = ", ".join(f"{share:.1%}" for share in self.by_order[:5])
            more = ", …" if len(self.by_order) > 5 else ""
            lines.append(f"By order: {shares}{more}.")
        strong = [
            f"{a} × {b} {share:.1%}" for a, b, share in self.strongest_pairs(3) if share > 0.005
        ]
        if strong:
            lines.append(f"Strongest pairs: {', '.join(strong)}.")
        order = np.argsort(-self.shapley, kind="stable")
        shown, hidden = order[:_PRINTED_ROWS], order[_PRINTED_ROWS:]
        if len(hidden):
            rest = self.shapley[hidden].sum()
            lines.append(f"Not shown: {len(hidden)} inputs, which share {rest:.1%}.")
        cells = {
            kind: [
                "{:.3f} [{:.3f}, {:.3f}]".format(*row)
                for row in np.column_stack([getattr(self, kind), self.interval(kind)])[shown]
            ]
            for kind in _KINDS
        }
        return lines, pd.DataFrame(cells, [self.names[d] for d in shown])

    def __repr__(self) -> str:
        lines, table = self._summary()
        return "\n".join([*lines, "", table.to_string()])

    def _repr_html_(self) -> str:
        lines, table = self._summary()
        return f"<p>{'<br>'.join(map(html.escape, lines))}</p>{table.to_html()}"
