"""Comparing kernels on one data set, by evidence and by repeated cross-validation."""

import copy
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
from trieste.space import SearchSpace

from additive_bo import checks
from additive_bo.fitting.evidence import log_evidence
from additive_bo.fitting.multistart import fit
from additive_bo.fitting.vector import ParameterVector
from additive_bo.kernels.capabilities import StartsFromData
from additive_bo.models.arguments import Arrays, Data, Seed, as_arrays, generator
from additive_bo.models.builders import build_gpr
from additive_bo.models.gpr import GPR
from additive_bo.models.names import KERNEL_NAMES, KernelLike

if TYPE_CHECKING:
    import pandas as pd

type Kernels = Sequence[KernelLike] | Mapping[str, KernelLike]


def compare_kernels(
    data: Data,
    kernels: Kernels | None = None,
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
    rows = {label: _assess(model, (X, Y), tests, folds, rng) for label, model in models.items()}
    table = pd.DataFrame.from_dict(rows, orient="index").rename_axis("kernel")
    return table.sort_values("log_density", ascending=False)


def _assess(
    model: GPR, data: Arrays, tests: Sequence[np.ndarray], folds: int, rng: np.random.Generator
) -> dict[str, float]:
    """One row of the table."""
    (X, Y), parameters = data, ParameterVector(model)
    start, errors, densities = parameters.read(), [], []
    for test in tests:
        train = np.delete(X, test, 0), np.delete(Y, test, 0)
        model.set_data(train)
        parameters.write(start)
        if isinstance(model.kernel, StartsFromData):  # its first start has seen the test rows
            model.kernel.start_from_data(*train, rng)
        fit(model, rng)
        mean, variance = map(np.asarray, model.predict_y(X[test]))
        squares = (mean - Y[test]) ** 2
        errors.append(np.sqrt(squares.mean()))
        densities.append(-0.5 * np.mean(squares / variance + np.log(2 * np.pi * variance)))
    model.set_data(data)
    fit(model, rng)
    to_standard_error = np.sqrt(1 / len(tests) + 1 / (folds - 1))
    return {
        "log_evidence": log_evidence(parameters),
        "rmse": np.mean(errors),
        "rmse_se": np.std(errors, ddof=1) * to_standard_error,
        "log_density": np.mean(densities),
        "log_density_se": np.std(densities, ddof=1) * to_standard_error,
    }


def _labelled(kernels: Kernels | None) -> Mapping[str, KernelLike]:
    kernels = KERNEL_NAMES if kernels is None else kernels
    if not isinstance(kernels, Sequence | Mapping) or isinstance(kernels, str) or not kernels:
        raise ValueError(f"kernels must be a list of names or Kernels, got {kernels!r}")
    if isinstance(kernels, Mapping):
        return kernels
    names = [k if isinstance(k, str) else type(k).__name__ for k in kernels]
    labels = [f"{name} {i}" if names.count(name) > 1 else name for i, name in enumerate(names)]
    return dict(zip(labels, kernels, strict=True))
