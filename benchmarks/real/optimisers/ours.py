"""This package, through `Study`."""

from typing import Any

from benchmarks.real.problem import Kind, Problem, Range, Search


def new_study(problem: Problem, seed: int, **options: Any) -> Any:
    import additive_bo as abo

    def parameter(kind: Kind) -> object:
        if not isinstance(kind, Range):
            return abo.Categorical(kind)
        return (abo.Integer if kind.whole else abo.Real)(kind.low, kind.high, log=kind.log)

    if problem.space is None:
        return abo.Study(problem.table, seed=seed, **options)
    return abo.Study({n: parameter(k) for n, k in problem.space.items()}, seed=seed, **options)


def study(problem: Problem, seed: int, **options: Any) -> Search:
    loop = new_study(problem, seed, **options)
    if problem.starts_at_centre:
        loop.add(problem.centre, (yield problem.centre))
    while True:
        trial = loop.ask()
        loop.tell(trial, (yield trial.params))
