"""Pictures of what `explain` reports."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from additive_bo.plots.canvas import PLAIN_TEXT, new_axes, new_grid, shortened

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from additive_bo.sensitivity.report import Report
    from additive_bo.sensitivity.surface import Axis


_MAX_TICKS = 500  # that mark the data under an effect: more would merge into a bar
_MAX_LEVELS = 40  # of a category: past that, only those with the highest and lowest effects
_SIDE_BY_SIDE = 32  # characters of all the levels' labels, past which they stand upright
_PANEL, _INCHES_PER_LEVEL, _INCHES_PER_CHARACTER = (3.2, 2.6), 0.19, 0.07


def importances(report: "Report", ax: "Axes | None" = None, *, top: int = 15) -> "Axes":
    """First-order and total indices of the `top` inputs, with 90% credible intervals."""
    order = np.argsort(-report.total, kind="stable")[:top]
    ax = ax or new_axes(6, 1.4 + 0.36 * len(order))
    rows = np.arange(len(order))
    for shift, kind, label in [(-0.2, "first_order", "alone"), (0.2, "total", "with interactions")]:
        ax.barh(rows + shift, getattr(report, kind)[order], 0.38, label=label)
        ax.hlines(rows + shift, *report.interval(kind)[order].T, color="black", linewidth=1)
    ax.set_yticks(rows, [shortened(report.names[d]) for d in order], **PLAIN_TEXT)
    ax.set(xlabel="share of the variance", xlim=(0, None), ylim=(len(order) - 0.5, -0.5))
    notes = [f"top {top} of {len(report.names)} inputs"] if top < len(report.names) else []
    notes += [] if report.loo_r2 is None else [f"held-out R² {report.loo_r2:.2f}"]
    ax.set_title("; ".join(notes), fontsize="medium")
    ax.legend(loc="lower right", frameon=False)
    return ax


def effects(
    report: "Report",
    inputs: Sequence[int | str] | None = None,
    axes: "Axes | Sequence[Axes] | np.ndarray | None" = None,
) -> "list[Axes]":
    """Main effects with bands of two standard deviations, and ticks where the data lie.

    By default, of the six inputs with the largest first-order index.
    """
    grid = np.array(axes)
    if inputs is None:
        count = 6 if axes is None else grid.size
        inputs = np.argsort(-report.first_order, kind="stable")[:count].tolist()
    if axes is None:
        width, height = np.max([_panel_size(_axis(report, item)) for item in inputs], 0)
        columns = min(len(inputs), 2 if len(inputs) == 4 or width > _PANEL[0] else 3)
        rows = math.ceil(len(inputs) / columns)
        grid = new_grid(rows, columns, (width * columns, height * rows))
        for ax in grid[:, 0]:
            ax.set_ylabel("effect on the objective")
        for ax in grid.flat[len(inputs) :]:
            ax.remove()
    used = list(grid.ravel()[: len(inputs)])
    for item, ax in zip(inputs, used, strict=True):
        _draw_effect(report, item, ax)
    return used


def _axis(report: "Report", item: int | str) -> "Axis":
    return report.surface.axes[report.positions([item])[0]]


def _level_names(choices: Sequence[object]) -> list[str]:
    """Shortened, but no further than tells them apart."""
    for width in (16, 24, 32, 48):
        if len(set(names := [shortened(choice, width) for choice in choices])) == len(choices):
            break
    return names


def _panel_size(axis: "Axis") -> tuple[float, float]:
    """In inches, with room for upright labels."""
    lengths = [len(name) + len(" (10)") for name in _level_names(axis.choices or ())]
    if sum(lengths) <= _SIDE_BY_SIDE:
        return _PANEL
    width = max(_PANEL[0], 1 + _INCHES_PER_LEVEL * min(len(lengths), _MAX_LEVELS))
    return width, _PANEL[1] + _INCHES_PER_CHARACTER * max(lengths)


def _draw_effect(report: "Report", item: int | str, ax: "Axes") -> None:
    (values,), mean, variance = report.effect(item)
    (d,) = report.positions([item])
    axis, observed, band = (
        report.surface.axes[d],
        report.surface.points[:, d],
        2 * np.sqrt(variance),
    )
    if axis.choices is None:
        ax.plot(values, mean, marker="o" if len(values) <= 12 else "", markersize=4)
        ax.fill_between(values, mean - band, mean + band, alpha=0.25, linewidth=0)
        ticks = axis.values(np.unique(observed))
        ticks = ticks[:: math.ceil(len(ticks) / _MAX_TICKS)]
        heights, along_bottom = np.full(len(ticks), 0.03), ax.get_xaxis_transform()
        ax.plot(ticks, heights, "|", color="black", alpha=0.4, transform=along_bottom)
        ax.set_xscale("log" if axis.log else "linear")
    else:
        counts = [np.sum(observed == code) for code in axis.coordinates(list(values))]
        labels = [
            f"{name} ({n})" for name, n in zip(_level_names(list(values)), counts, strict=True)
        ]
        _draw_levels(ax, labels, mean, band)
    ax.axhline(0, color="grey", linewidth=0.5)
    ax.set_xlabel(f"{shortened(axis.name)} ({report.first_order[d]:.0%})", **PLAIN_TEXT)


def _draw_levels(ax: "Axes", labels: list[str], mean: np.ndarray, band: np.ndarray) -> None:
    shown = np.arange(len(labels))
    if len(labels) > _MAX_LEVELS:
        shown = np.delete(np.argsort(mean), slice(_MAX_LEVELS // 2, -_MAX_LEVELS // 2))
        ax.set_title(f"the lowest and highest of {len(labels)} levels", fontsize="small")
    places, rotation = range(len(shown)), 90 if sum(map(len, labels)) > _SIDE_BY_SIDE else 0
    ax.errorbar(places, mean[shown], band[shown], fmt="o", capsize=3, markersize=4)
    texts = [labels[i] for i in shown]
    ax.set_xticks(places, texts, fontsize="small", rotation=rotation, **PLAIN_TEXT)
    ax.set_xlim(-0.5, len(shown) - 0.5)


def pairs(report: "Report", ax: "Axes | None" = None, *, top: int = 12) -> "Axes":
    """A heat map of second-order indices, among the `top` inputs that interact most."""
    ax = ax or new_axes(5.6, 4.6)
    chosen = np.sort(np.argsort(-np.nansum(report.pairs, 1), kind="stable")[:top])
    shares = np.where(np.eye(len(chosen)), np.nan, report.pairs[np.ix_(chosen, chosen)])
    # A floor on the scale keeps negligible interactions pale.
    image = ax.imshow(shares, "Blues", vmin=0, vmax=np.nanmax(shares, initial=0.02))
    labels = [shortened(report.names[d], 20) for d in chosen]
    ax.set_xticks(range(len(chosen)), labels, rotation=45, ha="right", **PLAIN_TEXT)
    ax.set_yticks(range(len(chosen)), labels, **PLAIN_TEXT)
    ax.set_facecolor("lightgrey")
    ax.figure.colorbar(image, ax=ax, label="share of the variance")
    return ax
