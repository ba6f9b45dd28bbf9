"""Pictures. Each draws on the axes that it is given, or on new ones, and returns them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from additive_bo.kernels.capabilities import HasSpectralCurve

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Names are the user's text: a dollar sign in one is not mathematics.
_TEXT: dict[str, Any] = {"parse_math": False}


def _subplots(*grid: int, **options: Any) -> Any:
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError("plots need matplotlib, which the `plot` extra installs") from error
    return pyplot.subplots(*grid, layout="constrained", **options)[1]


def _short(label: Any, width: int = 28) -> str:
    text = str(label)
    return text if len(text) <= width else f"{text[: width // 2 - 1]}…{text[-(width // 2) :]}"


def importances(report: Any, ax: "Axes | None" = None, *, top: int = 15) -> "Axes":
    """First-order and total indices of the `top` inputs, with 90% credible intervals."""
    order = np.argsort(-report.total, kind="stable")[:top]
    ax = ax or _subplots(figsize=(6, 1.4 + 0.36 * len(order)))
    rows = np.arange(len(order))
    for shift, kind, label in [(-0.2, "first_order", "alone"), (0.2, "total", "with interactions")]:
        ax.barh(rows + shift, getattr(report, kind)[order], 0.38, label=label)
        ax.hlines(rows + shift, *report.interval(kind)[order].T, color="black", linewidth=1)
    ax.set_yticks(rows, [_short(report.names[d]) for d in order], **_TEXT)
    ax.set(xlabel="share of the variance", xlim=(0, None), ylim=(len(order) - 0.5, -0.5))
    notes = [f"top {top} of {len(report.names)} inputs"] if top < len(report.names) else []
    notes += [] if report.loo_r2 is None else [f"leave-one-out R² {report.loo_r2:.2f}"]
    ax.set_title("; ".join(notes), fontsize="medium")
    ax.legend(loc="lower right", frameon=False)
    return ax


def effects(
    report: Any, inputs: Sequence[int | str] | None = None, axes: Any = None
) -> "list[Axes]":
    """Main effects with bands of two standard deviations, and ticks where the data lie.

    By default, of the six inputs with the largest first-order index.
    """
    if inputs is None:
        count = 6 if axes is None else np.size(axes)
        inputs = np.argsort(-report.first_order, kind="stable")[:count].tolist()
    if axes is None:
        columns = 2 if len(inputs) == 4 else min(len(inputs), 3)
        rows = -(-len(inputs) // columns)
        axes = _subplots(
            rows, columns, figsize=(3.2 * columns, 2.6 * rows), sharey=True, squeeze=False
        )
        for ax in axes[:, 0]:
            ax.set_ylabel("effect on the objective")
        for ax in axes.flat[len(inputs) :]:
            ax.remove()
    used = list(np.ravel(axes)[: len(inputs)])
    for item, ax in zip(inputs, used, strict=True):
        (values,), mean, variance = report.effect(item)
        d = report.names.index(item) if isinstance(item, str) else item
        axis, band = report.surface.axes[d], 2 * np.sqrt(variance)
        if axis.levels is None:
            ax.plot(values, mean, marker="o" if len(values) <= 12 else "", markersize=4)
            ax.fill_between(values, mean - band, mean + band, alpha=0.25, linewidth=0)
            seen = axis.values(np.unique(report.surface.points[:, d]))
            rug = {"color": "black", "alpha": 0.4, "transform": ax.get_xaxis_transform()}
            ax.plot(
                seen[:: -(-len(seen) // 500)],
                [0.03] * len(seen[:: -(-len(seen) // 500)]),
                "|",
                **rug,
            )
            ax.set_xscale("log" if axis.log else "linear")
        else:
            counts = np.bincount(report.surface.points[:, d].astype(int), minlength=len(mean))
            labels = [f"{_short(v, 16)} ({n})" for v, n in zip(values, counts, strict=True)]
            slant = {"rotation": 45, "ha": "right"} if sum(map(len, labels)) > 32 else {}
            ax.errorbar(range(len(mean)), mean, band, fmt="o", capsize=3)
            ax.set_xticks(range(len(mean)), labels, fontsize="small", **slant, **_TEXT)
            ax.set_xlim(-0.5, len(mean) - 0.5)
        ax.axhline(0, color="grey", linewidth=0.5)
        ax.set_xlabel(f"{_short(axis.name)} ({report.first_order[d]:.0%})", **_TEXT)
    return used


def pairs(report: Any, ax: "Axes | None" = None, *, top: int = 12) -> "Axes":
    """A heat map of second-order indices, among the `top` inputs that interact most."""
    ax = ax or _subplots(figsize=(5.6, 4.6))
    chosen = np.sort(np.argsort(-np.nansum(report.pairs, 1), kind="stable")[:top])
    shares = np.where(np.eye(len(chosen)), np.nan, report.pairs[np.ix_(chosen, chosen)])
    # A floor on the scale keeps negligible interactions pale.
    image = ax.imshow(shares, "Blues", vmin=0, vmax=np.nanmax(shares, initial=0.02))
    labels = [_short(report.names[d], 20) for d in chosen]
    ax.set_xticks(range(len(chosen)), labels, rotation=45, ha="right", **_TEXT)
    ax.set_yticks(range(len(chosen)), labels, **_TEXT)
    ax.set_facecolor("lightgrey")
    ax.figure.colorbar(image, ax=ax, label="share of the variance")
    return ax


def convergence(results: Any, ax: "Axes | None" = None) -> "Axes":
    """Each value and the best so far, from a `Study` or a Trieste Dataset that is minimised."""
    if hasattr(results, "observations"):
        values, sign = np.asarray(results.observations), 1
        counted = np.ones(len(values), bool)
    else:
        trials, width = results.trials, len(results.directions)
        values = np.array([np.broadcast_to(np.array(t.value, float), width) for t in trials])
        counted = np.isin(np.arange(len(trials)), [t.number for t in results.feasible_trials])
        sign = 1 if results.directions[0] == "minimize" else -1
    if values.shape[1:] != (1,):
        raise ValueError("convergence needs results with one objective; see pareto_front")
    ax = ax or _subplots(figsize=(6, 3.6))
    values, steps = values[:, 0], np.arange(1, len(values) + 1)
    ax.plot(steps[counted], values[counted], ".", alpha=0.6, label="evaluations")
    if np.isfinite(values[~counted]).any():
        ax.plot(steps[~counted], values[~counted], "x", color="grey", label="infeasible")
    best = sign * np.fmin.accumulate(np.where(counted, sign * values, np.nan))
    ax.step(steps, best, where="post", label="best so far")
    known = values[np.isfinite(values)]
    if len(known) and known.max() > 30 * known.min() > 0:
        ax.set_yscale("log")
    ax.set(xlabel="evaluation", ylabel="objective")
    ax.locator_params("x", integer=True)
    ax.legend()
    return ax


def pareto_front(
    study: Any, ax: "Axes | None" = None, *, objectives: tuple[int, int] = (0, 1)
) -> "Axes":
    """A study's feasible trials in two of its objectives, with those on the front marked."""
    if not set(objectives) <= set(range(len(study.directions))):
        raise ValueError(f"the study has {len(study.directions)} objective(s), got {objectives}")
    ax = ax or _subplots(figsize=(5, 4))
    for trials, label, colour, size in [
        (study.feasible_trials, "trials", "grey", 12),
        (study.pareto_front, "Pareto front", "C0", 40),
    ]:
        x, y = ([trial.value[k] for trial in trials] for k in objectives)
        ax.scatter(x, y, size, colour, label=label)
    xlabel, ylabel = (f"objective {k} ({study.directions[k]})" for k in objectives)
    ax.set(xlabel=xlabel, ylabel=ylabel)
    ax.legend()
    return ax


def spectrum(kernel: HasSpectralCurve, ax: "Axes | None" = None, *, input: int = 0) -> "Axes":
    """A spectral mixture's density along one `input`, with the others integrated out."""
    if not isinstance(kernel, HasSpectralCurve):
        raise TypeError(f"kernel must be a SpectralMixture, got {type(kernel)}")
    frequencies, density = kernel.spectral_curve(input)
    ax = ax or _subplots(figsize=(6, 3.2))
    floor = 1e-7 * density.max()
    ax.semilogy(frequencies, np.maximum(density, floor / 10))
    ax.set(xlabel="frequency (cycles per unit of input)", ylabel="spectral density")
    ax.set_ylim(floor, 3 * density.max())
    return ax
