"""A study's trials as a DataFrame, which `tables` can read back."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from additive_bo.space.choices import labels_apart, loose
from additive_bo.space.parameters import Parameter, Value
from additive_bo.space.space import Space
from additive_bo.study.history import values_of
from additive_bo.study.trial import Trial

PREFIX = "trial_"
# A key of `DataFrame.attrs`. Under it, the name of the measured constraint in each such column.
CONSTRAINTS = "additive_bo.constraints"


def free_label(label: str, taken: Collection[str]) -> str:
    """The label, prefixed until no other column has it."""
    while label in taken:
        label = PREFIX + label
    return label


def value_labels(objectives: int, names: Collection[str]) -> list[str]:
    """Those of the objectives' columns, beside parameters of these names."""
    labels = ["value"] if objectives == 1 else [f"value_{i}" for i in range(objectives)]
    return [free_label(label, names) for label in labels]


def _column(parameter: Parameter, values: list[Value]) -> pd.Series:
    if labels := labels_apart(parameter.choices or ()):
        values = list(map(labels.get, parameter.encode_all(values).astype(int), values))
    # pandas would turn 1 beside None or 0.5 into 1.0, and None into NaN.
    is_mixed = len({type(choice) for choice in parameter.choices or ()}) > 1
    return pd.Series(values, dtype=object if is_mixed else None)


def trials_table(trials: Sequence[Trial], space: Space, objectives: int) -> pd.DataFrame:
    """See `Study.to_dataframe`."""
    columns: dict[str, Sequence[object] | np.ndarray | pd.Series] = {
        name: _column(parameter, [t.params[name] for t in trials])
        for name, parameter in space.parameters.items()
    }
    columns |= zip(value_labels(objectives, columns), values_of(trials, objectives).T, strict=True)
    constraints = {}
    for name in dict.fromkeys(name for t in trials for name in t.constraints):
        constraints[label := free_label(name, columns)] = name
        columns[label] = np.array([t.constraints.get(name) for t in trials], float)
    columns[free_label("state", columns)] = [t.state for t in trials]
    columns[free_label("reason", columns)] = [t.reason for t in trials]
    if any(t.state == "failed" and not t.avoid for t in trials):
        columns[free_label("avoid", columns)] = [t.avoid for t in trials]
    table = pd.DataFrame(columns).rename_axis(free_label("number", set(map(loose, columns))))
    table.attrs[CONSTRAINTS] = constraints
    return table
