"""Default fits beside the published tables: python -m benchmarks.published DATA [part ...]

DATA holds NAME.csv, with the target last, and folds/NAME.csv. See docs/benchmarks.md.
"""

import argparse
import time
from pathlib import Path

import gpflow
import numpy as np
import pandas as pd

import additive_bo as abo
from additive_bo.fitting.evidence import log_evidence
from additive_bo.fitting.vector import ParameterVector
from benchmarks.timing import print_header, print_row

# MSE and NLL of the additive kernel, its MSE's standard error, and the MSE of structure search.
DUVENAUD = {
    "concrete_500": (0.089, 0.114, 0.010, 0.087),
    "pumadyn8nh_512": (0.316, 0.841, 0.023, 0.315),
    "servo": (0.110, 0.309, 0.038, 0.102),
    "housing": (0.102, 0.194, 0.015, 0.082),
}
KERNELS = ["additive", "orthogonal", "haad", "el", "matern"]


def load(folder: Path, name: str) -> tuple[np.ndarray, np.ndarray]:
    table = pd.read_csv(folder / f"{name}.csv").to_numpy(float)
    return table[:, :-1], table[:, -1:]


def splits(folder: Path, name: str, column: str) -> list[np.ndarray]:
    folds = pd.read_csv(folder / "folds" / f"{name}.csv")[column].to_numpy()
    return [folds == fold for fold in np.unique(folds)]


def errors(model: gpflow.models.GPModel, X: np.ndarray, Y: np.ndarray) -> tuple[float, float]:
    """The mean squared error and the mean negative log density."""
    mean, variance = map(np.asarray, model.predict_y(X))
    squares = (mean - Y) ** 2
    return squares.mean(), 0.5 * np.mean(squares / variance + np.log(2 * np.pi * variance))


def cross_validate(
    X: np.ndarray, Y: np.ndarray, tests: list[np.ndarray], kernel: str
) -> np.ndarray:
    """MSE, NLL and the training set's log evidence, for each fold."""
    rows = []
    for test in tests:
        model = abo.build_gpr((X[~test], Y[~test]), kernel=kernel, seed=0)
        abo.fit(model, seed=0)
        rows.append((*errors(model, X[test], Y[test]), log_evidence(ParameterVector(model))))
    return np.array(rows)


def by_evidence(results: np.ndarray) -> np.ndarray:
    """In each fold, the row of the kernel whose evidence on the training rows is highest."""
    return results[results[..., 2].argmax(0), np.arange(results.shape[1])]


def regression(folder: Path) -> None:
    print_header("MSE / NLL", "published additive", *KERNELS, "by evidence", "structure search")
    for name, (mse, nll, error, search) in DUVENAUD.items():
        X, Y = ((t - t.mean(0)) / t.std(0, ddof=1) for t in load(folder, name))
        tests = splits(folder, name, "duvenaud_fold")
        results = np.array([cross_validate(X, Y, tests, kernel) for kernel in KERNELS])
        ours = ["{:.3f} / {:.3f}".format(*r.mean(0)) for r in (*results, by_evidence(results))]
        print_row(name, f"{mse:.3f} ± {error:.3f} / {nll:.3f}", *ours, search)


def autompg(folder: Path) -> None:
    X, Y = load(folder, "autompg")
    tests = splits(folder, "autompg", "oak_fold")
    print_header("RMSE / NLL", "published orthogonal", *KERNELS, "variance at first order")
    results = [cross_validate(X, Y, tests, kernel) for kernel in KERNELS]
    ours = [f"{np.sqrt(r[:, 0]).mean():.3f} / {r[:, 1].mean():.3f}" for r in results]
    model = abo.build_gpr((X, Y), kernel="orthogonal")
    abo.fit(model, seed=0)
    print_row(
        "autompg", 2.685, *ours, f"{abo.explain(model).first_order.sum():.1%} (published 97%)"
    )


def extrapolation(folder: Path) -> None:
    print_header("MSE", "published", "median of 10 seeds", "worst", "median NLL", "RBF")
    for name, known, ahead, published in [
        ("airline", 96, 48, 460),
        ("co2_1964_2008", 200, 301, 9.5),
    ]:
        X, Y = load(folder, name)
        train = X[:known, -1:], Y[:known]
        test = X[known : known + ahead, -1:], Y[known : known + ahead]
        rbf = gpflow.kernels.RBF(train[1].var(), train[0].std())
        results = []
        for seed, kernel in enumerate(["spectral_mixture"] * 10 + [rbf]):
            model = abo.build_gpr(train, kernel=kernel, seed=seed)
            abo.fit(model, seed=seed)
            results.append(errors(model, *test))
        mse, nll = np.transpose(results[:-1])
        print_row(name, published, np.median(mse), mse.max(), np.median(nll), results[-1][0])


def sparse(folder: Path) -> None:
    print_header("Sparse models", "result", "compared with")
    X, Y = load(folder, "pumadyn8nh_8192")
    Y, start = Y / Y.std(), time.perf_counter()
    model = abo.build_sparse((X[:7168], Y[:7168]), likelihood=gpflow.likelihoods.Gaussian())
    abo.fit(model, seed=0)
    seconds = time.perf_counter() - start
    exact = abo.build_gpr((X[:512], Y[:512]))
    abo.fit(exact, seed=0)
    ours, theirs = (errors(m, X[7168:], Y[7168:])[0] for m in (model, exact))
    print_row(
        "pumadyn, SVGP", f"MSE {ours:.4f} in {seconds:.0f} s", f"{theirs:.4f}, exact on 512 rows"
    )

    X, Y = load(folder, "breast")
    wrong = []
    for test in splits(folder, "breast", "oak_fold"):
        likelihood = gpflow.likelihoods.Bernoulli()
        model = abo.build_sparse((X[~test], Y[~test]), kernel="orthogonal", likelihood=likelihood)
        abo.fit(model, seed=0)
        wrong.append(np.mean((model.predict_y(X[test])[0] > 0.5) != (Y[test] > 0)))
    print_row("breast, orthogonal", f"{np.mean(wrong):.2%} error", "5.56%, published")


PARTS = {part.__name__: part for part in (regression, autompg, extrapolation, sparse)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=", ".join(PARTS))
    args = parser.parse_args()
    for part in args.parts:
        PARTS[part](args.data)
