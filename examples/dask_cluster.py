"""Evaluate on a Dask cluster. Each worker gets a new trial as soon as it is free."""

import os
import time

# Keep TensorFlow's start-up messages out of the output. This must come before it is imported.
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")

from distributed import Client, LocalCluster

import additive_bo as abo


def simulation(params: dict) -> float:
    time.sleep(0.2 + params["x"])  # evaluations of uneven length
    return (params["x"] - 0.3) ** 2 + (params["y"] + 1) ** 2


if __name__ == "__main__":
    space = {"x": abo.Real(0, 1), "y": abo.Real(-3, 3)}
    # For several machines, give Client the address of a scheduler.
    cluster = LocalCluster(n_workers=4, threads_per_worker=1, dashboard_address=None)
    with cluster, Client(cluster) as client:
        study = abo.minimize(simulation, space, 24, 0, executor=client.get_executor(), workers=4)
    print(study.best_params, study.best_value)
