"""The GPU path, as far as it can be checked without a GPU, and on one if there is."""

import re
import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.framework import kernels as registry

import additive_bo as abo
from additive_bo.ops.runtime.backend import current_backend
from tests.problems import NAMES, wavy
from tests.references import assert_close

needs_gpu = pytest.mark.skipif(not tf.config.list_physical_devices("GPU"), reason="no GPU")


def fit_and_predict(model, X):
    gpr = model.model
    with tf.GradientTape() as tape:
        loss = gpr.training_loss()
    gradients = tape.gradient(loss, gpr.trainable_variables)
    return tf.concat([tf.reshape(t, [-1]) for t in (loss, *gradients, *model.predict(X))], 0)


@pytest.mark.parametrize(
    "name", ["auto", *(pytest.param(name, marks=pytest.mark.slow) for name in NAMES)]
)
def test_fit_and_prediction_compile_under_xla(name):
    X, Y = wavy(10)
    model = abo.build_model((X, Y), None, name, num_components=2, seed=0)
    compiled = tf.function(lambda X: fit_and_predict(model, X), jit_compile=True, autograph=False)
    assert_close(compiled(X + 0.1), fit_and_predict(model, X + 0.1), 1e-7)


def test_the_tensorflow_back_end_never_calls_python():
    X, Y = wavy(10)
    model = abo.build_model((X, Y), None, seed=0)
    with abo.backend("tensorflow"):
        function = tf.function(lambda X: fit_and_predict(model, X), autograph=False)
        graph = function.get_concrete_function(
            tf.TensorSpec([None, 3], tf.float64)
        ).graph.as_graph_def()
    nodes = [*graph.node, *(node for f in graph.library.function for node in f.node_def)]
    devices = {
        node.op: {k.device_type for k in registry.get_registered_kernels_for_op(node.op).kernel}
        for node in nodes
    }
    if tf.test.is_built_with_cuda():
        assert not [op for op, found in devices.items() if not found & {"GPU", "DEFAULT"}]
    assert not [op for op in devices if "PyFunc" in op]


@pytest.mark.slow
def test_xla_holds_nothing_of_size_d_by_n_by_n(tmp_path):
    script = f"""
import os
os.environ["XLA_FLAGS"] = "--xla_dump_to={tmp_path}"
import numpy as np, tensorflow as tf, additive_bo as abo
X = np.random.default_rng(0).random((4000, 50))
model = abo.build_gpr((X, X.sum(1)), kernel="orthogonal", max_order=3)
def step():
    with tf.GradientTape() as tape:
        loss = model.training_loss()
    return loss, tape.gradient(loss, model.trainable_variables)
tf.function(step, jit_compile=True).experimental_get_compiler_ir()(stage="optimized_hlo")
"""
    subprocess.run([sys.executable, "-c", script], check=True)
    text = max(tmp_path.glob("*buffer-assignment.txt"), key=lambda p: p.stat().st_size).read_text()
    matrices = sum(map(int, re.findall(r"allocation \d+: size (\d+)", text))) / (8 * 4000**2)
    print(f"{matrices:.1f} N×N matrices")
    assert 1 < matrices <= 10


@needs_gpu
@pytest.mark.parametrize("name", ["auto", *NAMES])
def test_a_gpu_gives_the_cpus_values(name):
    (X, Y), results = wavy(100), []
    assert current_backend() == "xla"
    for device, backend in [("CPU", "compiled"), ("GPU", "xla")]:
        with tf.device(device), abo.backend(backend):
            results.append(fit_and_predict(abo.build_model((X, Y), None, name, seed=0), X + 0.1))
    assert np.isfinite(results[1]).all()
    assert_close(*results, 1e-7)


@pytest.mark.parametrize(("has_xla", "expected"), [(True, "xla"), (False, "compiled")])
def test_a_plug_ins_gpu_does_not_get_xla(has_xla, expected, monkeypatch):
    monkeypatch.setattr(tf.config, "get_visible_devices", lambda kind: ["a GPU"])
    monkeypatch.setattr(tf.test, "is_built_with_gpu_support", lambda: has_xla)
    assert current_backend() == expected


STUDY_BESIDE_A_GPU = """
import sys
import tensorflow as tf
import additive_bo as abo
from additive_bo.ops.runtime import graphs

grown, seen, current = [], set(), graphs.current_backend
tf.config.list_physical_devices = tf.config.get_visible_devices = lambda kind=None: ["a GPU"]
tf.config.experimental.set_memory_growth = lambda *args: grown.append("trieste" in sys.modules)
graphs.current_backend = lambda: seen.add(current()) or current()
study = abo.minimize(lambda p: p["x"] ** 2, {"x": abo.Real(0, 1)}, 6, kernel="matern")
study.recommend()
assert grown[0] is False and seen == {"compiled"}, (grown, seen)
"""


def test_a_study_leaves_a_gpu_alone():
    subprocess.run([sys.executable, "-c", STUDY_BESIDE_A_GPU], check=True)
