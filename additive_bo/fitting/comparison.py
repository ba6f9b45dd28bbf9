"""Comparing kernels on one data set, by evidence and by repeated cross-validation."""

import copy
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import gpflow
import numpy as np
from trieste.space import SearchSpace

from additive_bo import checks
from additive_bo.fitting.loss import Objective
from additive_bo.fitting.multistart import fit
from additive_bo.kernels.capabilities import StartsFromData
from additive_bo.models.arguments import Seed, as_arrays, generator
from additive_bo.models.builders import build_gpr
from additive_bo.models.named_kernels import NAMED

if TYPE_CHECKING:
    import pandas as pd

type KernelLike = str | gpflow.kernels.Kernel


def compare_kernels(
    data: Any,
    kernels: Sequence[KernelLike] | Mapping[str, KernelLike] | None = None,
    seed: Seed = None,
    *,
    search_space: SearchSpace | None = None,
    folds: int = 5,
    repeats: int = 2,
) -> "pd.DataFrame":
    """A table with a row for each kernel, best predictions first, in the units of the data.

    `log_evidence` is the log density of all the data, with the parameters integrated out by
    Laplace's method. `rmse` and `log_density` (per point) are means over `repeats` shuffles of
    `folds` splits, which all kernels share. Each split is fitted afresh. The `_se` columns are
    standard errors, widened for the overlap of training sets (Nadeau and Bengio, 2003).

    Args:
        data: as for `build_gpr`.
        kernels: names or Kernels, or a mapping from labels to them; by default, every name.
            Kernels are copied, not changed.
        seed: for the splits and the fits.
        search_space: as for `build_gpr`.
        folds: splits in each shuffle.
        repeats: shuffles.
    """
    import pandas as pd

    X, Y = as_arrays(data)
    checks.count("folds", folds, 2, len(X))
    checks.count("repeats", repeats)
    rng = generator(seed)
    tests = [t for _ in range(repeats) for t in np.array_split(rng.permutation(len(X)), folds)]
    models = {
        label: build_gpr((X, Y), search_space, copy.deepcopy(kernel), seed=rng)
        for label, kernel in _labelled(kernels).items()
    }
    rows = {}
    for label, model in models.items():
        objective = Objective(model)
        start, scores = objective.read(), []
        for test in tests:
            train = np.delete(X, test, 0), np.delete(Y, test, 0)
            model.set_data(train)
            objective.write(start)
            if isinstance(model.kernel, StartsFromData):  # its first start has seen the test rows
                model.kernel.start_from_data(*train, rng)
            fit(model, rng)
            mean, variance = map(np.asarray, model.predict_y(X[test]))
            squares = (mean - Y[test]) ** 2
            density = -0.5 * np.mean(squares / variance + np.log(2 * np.pi * variance))
            scores.append((np.sqrt(squares.mean()), density))
        model.set_data((X, Y))
        fit(model, rng)
        errors = np.std(scores, 0, ddof=1) * np.sqrt(1 / len(tests) + 1 / (folds - 1))
        rows[label] = [
            objective.log_evidence(),
            *np.column_stack([np.mean(scores, 0), errors]).flat,
        ]
    columns = ["log_evidence", "rmse", "rmse_se", "log_density", "log_density_se"]
    table = pd.DataFrame.from_dict(rows, orient="index", columns=columns).rename_axis("kernel")
    return table.sort_values("log_density", ascending=False)


def _labelled(kernels: Any) -> Mapping[str, KernelLike]:
    kernels = list(NAMED) if kernels is None else kernels
    if not isinstance(kernels, Sequence | Mapping) or isinstance(kernels, str) or not kernels:
        raise ValueError(f"kernels must be a list of names or Kernels, got {kernels!r}")
    if isinstance(kernels, Mapping):
        return kernels
    names = [k if isinstance(k, str) else type(k).__name__ for k in kernels]
    labels = [f"{name} {i}" if names.count(name) > 1 else name for i, name in enumerate(names)]
    return dict(zip(labels, kernels, strict=True))
