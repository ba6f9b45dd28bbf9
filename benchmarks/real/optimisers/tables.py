"""Searching the rows of a table: BayBE, and a way in for the peers that only know spaces."""

import numpy as np
import pandas as pd

from benchmarks.real.problem import Kind, Optimiser, Problem, Range, Search

_FREE_REPEATS = 2  # budgets' worth


def baybe(problem: Problem, seed: int) -> Search:
    """A campaign with the default recommender, and one-hot categories."""
    from baybe import Campaign, Settings, parameters
    from baybe.searchspace import SearchSpace
    from baybe.targets import NumericalTarget

    Settings(random_seed=seed).activate()
    columns = [
        parameters.NumericalDiscreteParameter(name, column.unique().tolist())
        if pd.api.types.is_numeric_dtype(column)
        else parameters.CategoricalParameter(name, column.unique().tolist())
        for name, column in problem.table.items()
    ]
    space = SearchSpace.from_dataframe(problem.table, columns)
    campaign = Campaign(space, NumericalTarget("loss", minimize=True).to_objective())
    while True:
        row = campaign.recommend(1)
        campaign.add_measurements(row.assign(loss=(yield row.to_dict("records")[0])))


def nearest_rows(optimiser: Optimiser, problem: Problem, seed: int) -> Search:
    """On a table, the optimiser chooses a level for each column, and gets the nearest row.

    A row that was run before costs it nothing. If it has spent two budgets on those, it is stuck,
    and from then on gets the nearest untried row.
    """
    if problem.table is None:
        yield from optimiser(problem, seed)
        return
    table, space = problem.table, {}
    levels = {name: sorted(column.unique().tolist()) for name, column in table.items()}
    for name, values in levels.items():
        space[name] = _kind(values)
    search = optimiser(Problem(problem.objective, problem.budget, space), seed)
    params, results, repeats = next(search), {}, 0
    while True:
        distances = np.zeros(len(table))
        for name, values in levels.items():
            if isinstance(space[name], Range):
                distances += np.square((table[name] - values[params[name]]) / np.ptp(values))
            else:
                distances += table[name] != values[space[name].index(params[name])]
        if repeats >= _FREE_REPEATS * problem.budget:
            distances = np.where(np.isin(table.index, list(results)), np.inf, distances)
        row = int(np.argmin(distances))
        if row in results:
            repeats += 1
        else:
            results[row] = yield table.iloc[[row]].to_dict("records")[0]
        params = search.send(results[row])


def _kind(levels: list) -> Kind:
    """Categories get plain names, since some peers cannot take a formula as one."""
    if isinstance(levels[0], str):
        return [f"level{index}" for index in range(len(levels))]
    return Range(0, len(levels) - 1, whole=True)
