"""Time everything that users call, beside the nearest peer.

python -m benchmarks.interfaces [--peers PYTHON] [part ...]

PYTHON is an interpreter that has Optuna, PyTorch and BoTorch.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.regret.optimisers import OPTIMISERS
from benchmarks.timing import in_new_process, milliseconds, print_header, print_row, regression_data


def once(function: Callable[[], Any]) -> float:
    start = time.perf_counter()
    function()
    return 1e3 * (time.perf_counter() - start)


def megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def black_box(X: np.ndarray) -> np.ndarray:
    shifted = X - np.linspace(0.2, 0.8, X.shape[1])
    return np.sum(shifted**2 + 0.05 * np.sin(9 * X), 1) + 0.5 * shifted[:, 0] * shifted[:, -1]


def one_loop(name: str, rows: str, inputs: str, batch_size: str, steps: str) -> list[float]:
    """The first suggestion's milliseconds, the mean for a later tell and ask, and peak memory."""
    if name == "study":
        from additive_bo.strategy.default import load_tensorflow

        load_tensorflow()  # the import is timed on its own
    X = np.random.default_rng(0).random((int(rows), int(inputs)))
    search = OPTIMISERS[name](X, black_box(X), 0, int(batch_size))
    start = time.perf_counter()
    points = next(search)
    first = time.perf_counter() - start
    points, start = search.send(black_box(points)), time.perf_counter()
    for _ in range(int(steps)):
        points = search.send(black_box(points))
    return [1e3 * first, 1e3 * (time.perf_counter() - start) / int(steps), megabytes()]


def loops(python: str | None) -> None:
    def run(interpreter: str | None, *arguments: object) -> list[float]:
        module = "benchmarks.interfaces"
        return (
            in_new_process(interpreter, module, "--loop", *arguments)
            if interpreter
            else [np.nan] * 3
        )

    print_header(
        "tell and ask: N, D, batch", "Study", "first", "MB", "Optuna", "BoTorch", "Trieste"
    )
    for size, steps, rivals in [
        ((10, 1, 1), 20, 1),
        ((100, 10, 1), 20, 3),
        ((500, 20, 1), 25, 3),
        ((100, 10, 50), 1, 1),
        ((100, 200, 1), 10, 1),
        ((1000, 100, 1), 10, 0),
        ((2900, 10, 1), 30, 0),
    ]:
        first, each, memory = run(sys.executable, "study", *size, steps)
        peers = [
            (python, "optuna", min(steps, 10)),
            (python, "botorch", 2),
            (sys.executable, "trieste", 1),
        ]
        times = [
            run(interpreter, name, *size, count)[1] for interpreter, name, count in peers[:rivals]
        ]
        cells = [f"{t:.0f} ({t / each:.1f}x)" for t in times] + [""] * (3 - rivals)
        print_row(", ".join(map(str, size)), each, first, memory, *cells)


def models(python: str | None) -> None:
    import gpflow
    import tensorflow as tf
    from trieste.data import Dataset
    from trieste.models.gpflow import GaussianProcessRegression, build_gpr
    from trieste.space import Box

    import additive_bo as abo
    from additive_bo.models.names import KERNEL_NAMES
    from benchmarks.textbook import TextbookAdditive

    def with_gradient(kernel: gpflow.kernels.Kernel, X: np.ndarray) -> float:
        @tf.function(autograph=False)
        def step(X: tf.Tensor) -> Any:
            with tf.GradientTape() as tape:
                total = tf.reduce_sum(tf.square(kernel(X)))
            return tape.gradient(total, kernel.trainable_variables)

        return milliseconds(partial(step, tf.constant(X)), 0.3)

    print_header("matrix and gradient: N, D", *KERNEL_NAMES, "textbook additive")
    for N, D in [(10, 1), (300, 7), (100, 100), (1500, 5)]:
        data, space = regression_data(N, D), Box([0.0] * D, [1.0] * D)
        kernels = [
            abo.build_gpr(data, space, n, max_order=3, num_components=4).kernel
            for n in KERNEL_NAMES
        ]
        kernels.append(TextbookAdditive(D, min(D, 3)))
        print_row(f"{N}, {D}", *(with_gradient(kernel, data[0]) for kernel in kernels))

    print_header("N, D", "call", "ours", "Trieste's Matérn", "ratio")
    for N, D in [(50, 3), (500, 20)]:
        data, space = Dataset(*map(tf.constant, regression_data(N, D))), Box([0.0] * D, [1.0] * D)
        pair = (
            abo.build_model(data, space, seed=0),
            GaussianProcessRegression(build_gpr(data, space, trainable_likelihood=True)),
        )
        many, batch = space.sample(10_000), tf.reshape(space.sample(10_000), [200, 50, D])
        rows = {"first fit": [once(partial(model.optimize, data)) for model in pair]}
        for label, points in [("predict 1 point", many[:1]), ("predict 10,000 points", many)]:
            rows[label] = [milliseconds(partial(model.predict, points), 0.3) for model in pair]
        paths = [model.trajectory_sampler().get_trajectory() for model in pair]
        rows["50 trajectories at 200 points"] = [
            milliseconds(partial(p, batch), 0.3) for p in paths
        ]
        for label, (ours, theirs) in rows.items():
            print_row(f"{N}, {D}", label, ours, theirs, f"{theirs / ours:.1f}x")

    print_header("N, D, R", "fit", "explain", "its intervals")
    for N, D, R in [(100, 5, 5), (500, 50, 3), (500, 50, 50)]:
        model = abo.build_gpr(
            regression_data(N, D), Box([0.0] * D, [1.0] * D), "orthogonal", max_order=R
        )
        fitted = once(partial(abo.fit, model, 0)) if R < 50 else ""
        start, report = time.perf_counter(), abo.explain(model)
        report.strongest_pairs()
        explained = 1e3 * (time.perf_counter() - start)
        print_row(f"{N}, {D}, {R}", fitted, explained, once(report.interval) if R < 50 else "")


def thompson(python: str | None) -> None:
    import tensorflow as tf
    from trieste import acquisition
    from trieste.acquisition.optimizer import generate_continuous_optimizer
    from trieste.data import Dataset
    from trieste.models.gpflow import GaussianProcessRegression, build_gpr
    from trieste.space import Box

    import additive_bo as abo

    data, space = Dataset(*map(tf.constant, regression_data(500, 20))), Box([0.0] * 20, [1.0] * 20)
    print_header("Thompson batch of 50 at N = 500, D = 20", "first", "second")
    for name in ("auto", "additive", "Trieste's Matérn"):
        if " " in name:
            model = GaussianProcessRegression(build_gpr(data, space, trainable_likelihood=True))
        else:
            model = abo.build_model(data, space, name, seed=0)
        model.optimize(data)
        # Trieste's default of 20,000 samples needs over 20 GB with its own model.
        search = generate_continuous_optimizer(2000, 4)
        builder = acquisition.ParallelContinuousThompsonSampling()
        rule = acquisition.EfficientGlobalOptimization(builder, search, 50)
        print_row(name, *(once(partial(rule.acquire_single, space, model, data)) for _ in range(2)))


def sparse(python: str | None) -> None:
    import gpflow

    import additive_bo as abo

    print_header("Sparse fit and prediction, D = 8", "rows", "time", "peak MB so far")
    for kind in ("SVGP", "SGPR"):
        for rows in (10_000, 100_000):
            likelihood = gpflow.likelihoods.Gaussian() if kind == "SVGP" else None
            data, start = regression_data(rows, 8), time.perf_counter()
            model = abo.build_sparse(data, likelihood=likelihood)
            abo.fit(model, seed=0)
            model.predict_y(data[0][:1000])
            print_row(kind, rows, 1e3 * (time.perf_counter() - start), megabytes())


def storage(python: str | None) -> None:
    import optuna
    import pandas as pd

    import additive_bo as abo

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    names = [f"x{d}" for d in range(10)]
    table = pd.DataFrame(np.random.default_rng(0).random((1000, 11)), columns=[*names, "value"])
    space = dict.fromkeys(names, optuna.distributions.FloatDistribution(0, 1))
    print_header("Storage, 1,000 trials of 10 parameters", "ours", "Optuna's SQLite")
    with tempfile.TemporaryDirectory() as folder:
        path, url = Path(folder) / "ours.db", f"sqlite:///{folder}/optuna.db"
        ours = abo.Study(dict.fromkeys(names, abo.Real(0, 1)), storage=path)
        ours.add(table)
        theirs = optuna.create_study(
            storage=url, study_name="s", sampler=optuna.samplers.RandomSampler()
        )
        for row in table.to_dict("records"):
            value = row.pop("value")
            theirs.add_trial(
                optuna.trial.create_trial(params=row, distributions=space, value=value)
            )
        opened = milliseconds(lambda: abo.Study.load(path).trials, 0.5)
        print_row(
            "open and list",
            opened,
            milliseconds(lambda: optuna.load_study(study_name="s", storage=url).trials, 0.5),
        )
        # Trials that are set aside keep a study in its initial design, which needs no model.
        ours = abo.Study(dict.fromkeys(names, abo.Real(0, 1)), storage=Path(folder) / "failed.db")
        theirs = optuna.create_study(storage=url, sampler=optuna.samplers.RandomSampler())
        steps = [
            lambda: ours.fail(ours.ask(), avoid=False),
            lambda: theirs.tell(theirs.ask(space), state=optuna.trial.TrialState.FAIL),
        ]
        for step in steps * len(table):
            step()
        print_row("ask and fail, without a model", *(milliseconds(step, 0.5) for step in steps))


def workers(python: str | None) -> None:
    from distributed import Client, LocalCluster

    import additive_bo as abo

    def objective(params: dict) -> float:
        time.sleep(2 + 6 * (1000 * params["x0"] % 1))
        return sum((x - 0.3) ** 2 for x in params.values())

    space, seconds = {f"x{d}": abo.Real(0, 1) for d in range(6)}, 90
    cluster = LocalCluster(n_workers=8, threads_per_worker=1, dashboard_address=None)
    with cluster, Client(cluster) as client:
        start, busy = time.monotonic(), []

        def note(study: abo.Study, trial: abo.Trial) -> None:
            overrun = max(time.monotonic() - start - seconds, 0)
            busy.append(max(2 + 6 * (1000 * trial.params["x0"] % 1) - overrun, 0))

        executor = client.get_executor()
        abo.minimize(
            objective,
            space,
            None,
            0,
            timeout=seconds,
            callback=note,
            executor=executor,
            workers=8,
            progress=False,
        )
    print_header(
        "Dask, 8 workers, evaluations of 2 to 8 s", "trials", f"busy in the first {seconds} s"
    )
    print_row("LocalCluster", len(busy), f"{sum(busy) / (8 * seconds):.1%}")


PARTS = {part.__name__: part for part in (loops, models, thompson, sparse, storage, workers)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(PARTS))
    parser.add_argument("--peers", metavar="PYTHON")
    parser.add_argument("--loop", nargs=5, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.loop:
        print(json.dumps(one_loop(*args.loop)))
    elif len(args.parts) == 1:
        PARTS[args.parts[0]](args.peers)
    else:  # each in a process of its own, so that its memory is its own
        print("Times are in milliseconds.", flush=True)
        for part in args.parts or PARTS:
            peers = ["--peers", args.peers] if args.peers else []
            subprocess.run(
                [sys.executable, "-m", "benchmarks.interfaces", part, *peers], check=True
            )
