"""Whether the default model knows what it does not know.

python -m benchmarks.real.calibration DATA fits it to some random points of each problem, and
predicts others.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import tensorflow as tf
from scipy import special, stats

import additive_bo as abo
from additive_bo.models.posterior import Posterior
from additive_bo.space import sampling
from benchmarks.real.optimisers.ours import new_study
from benchmarks.real.problem import Problem
from benchmarks.real.problems import SUITES
from benchmarks.timing import print_header, print_row

SIZES = (15, 30)
POINTS = 210  # of each problem, from which each seed draws those to fit
_MIXTURE = "An equal mixture of its fits"  # whose log density the others' are measured from
_LEAST_LOG_DENSITY = -15.0  # so that one result cannot decide a mean


def _distribution(posterior: Posterior, X: np.ndarray, Y: np.ndarray) -> np.ndarray:
    """The predicted chance of a lower result than each of Y, and its log density, as [2, N, 1]."""
    mean, variance = posterior.marginals(tf.constant(X))
    normal = stats.norm(mean, np.sqrt(variance + posterior.noise_at(mean)))
    z = posterior.link.to_latent(tf.constant(Y))
    return np.array([normal.cdf(z), normal.logpdf(z) - np.log(posterior.link.to_user(z)[1])])


def _predictions(model: abo.Surrogate, X: np.ndarray, Y: np.ndarray) -> dict[str, np.ndarray]:
    mean, variance = model.predict_y(X)
    normal, contest = stats.norm(mean, np.sqrt(variance)), model.refitter
    fits = [contest.fits[structure.name] for structure in contest.structures]
    chances, logs = np.stack([_distribution(fit.posterior(), X, Y) for fit in fits], 1)
    best = np.argmin([fit.loss for fit in fits])
    return {
        "The default model": _distribution(model.posterior, X, Y),
        "Its `predict_y`, read as a normal": np.array([normal.cdf(Y), normal.logpdf(Y)]),
        _MIXTURE: np.array([chances.mean(0), special.logsumexp(logs, 0) - np.log(len(fits))]),
        "Its best fit alone": np.array([chances[best], logs[best]]),
    }


def measure(problem: Problem, seeds: int) -> Iterator[tuple[str, int, float, float]]:
    """For each fit and way to predict: its name, the size, the coverage and the log density."""
    space, rng = new_study(problem, seed=0).space, np.random.default_rng(0)
    is_table = problem.table is not None
    X = sampling.all_points(space) if is_table else sampling.sample(space, POINTS, rng)
    X = rng.permutation(X)[:POINTS]
    Y = np.array([[problem.objective(space.decode(point))] for point in X])
    Y /= Y.std()  # so that densities can be averaged over problems
    model = abo.build_model((X, Y), space, seed=0)
    for size in SIZES:
        for seed in range(seeds):
            seen, unseen = np.split(np.random.default_rng(seed).permutation(len(X)), [size])
            model.refitter.fits = {}  # a fit from scratch, without tracing a new model
            model.optimize((X[seen], Y[seen]))
            for name, (chances, logs) in _predictions(model, X[unseen], Y[unseen]).items():
                covered = np.mean(np.abs(chances - 0.5) < 0.475)
                yield name, size, covered, np.maximum(logs, _LEAST_LOG_DENSITY).mean()


def _with_interval(by_problem: pd.Series, style: str) -> str:
    low, high = stats.ttest_1samp(by_problem, 0).confidence_interval(0.9)
    return f"{by_problem.mean():{style}} ({low:{style}} to {high:{style}})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--suite", choices=SUITES, default="main")
    parser.add_argument("--seeds", type=int, default=8)
    args = parser.parse_args()
    rows = [
        (name, *row)
        for family in SUITES[args.suite].values()
        for name, load in family.items()
        for row in measure(load(args.data), args.seeds)
    ]
    results = pd.DataFrame(rows, columns=["problem", "way", "size", "coverage", "density"])
    print_header("Predicting with", "points", "95% intervals hold", "at worst", "log density gain")
    mixture = results.density[results.way == _MIXTURE].to_numpy()
    results["density"] -= np.repeat(mixture, results.way.nunique())
    for (way, size), part in results.groupby(["way", "size"], sort=False):
        means = part.groupby("problem")[["coverage", "density"]].mean()
        worst = f"{means.coverage.min():.0%} ({means.coverage.idxmin()})"
        coverage = _with_interval(means.coverage, ".0%")
        print_row(way, size, coverage, worst, _with_interval(means.density, ".2f"))


if __name__ == "__main__":
    main()
