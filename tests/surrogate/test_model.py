import copy
import gc
import pickle
import subprocess
import sys
import weakref

import gpflow
import numpy as np
import pytest
import tensorflow as tf
from trieste.data import Dataset
from trieste.models.gpflow import GaussianProcessRegression
from trieste.models.utils import get_module_with_variables

import additive_bo as abo
from additive_bo.kernels.transforms import positive_parameter
from additive_bo.models.outputs import marginals_to_user
from additive_bo.ops.runtime import graphs
from tests.problems import BOX, SPAN, bowl, observe, points
from tests.references import assert_close


def skewed(X):
    return 1e-6 * np.exp((bowl(X) - 5e4) / 100 + 0.03 * np.sin(X[:, :1] ** 2))


@pytest.fixture(scope="module")
def warped():
    data = observe(points(25), skewed)
    model = abo.build_model(data, BOX, seed=0)
    model.optimize(data)
    return model


def test_equals_triestes_model():
    ours = abo.build_model(observe(points(8)), BOX, "orthogonal", noise_variance=4.0)
    gpr = ours.model
    stock = gpflow.models.GPR(gpr.data, gpr.kernel, gpr.mean_function, likelihood=gpr.likelihood)
    theirs = GaussianProcessRegression(stock, posterior=stock.posterior(None))
    theirs._posterior = None
    X, batches = tf.constant(points(4, 1)), tf.constant(points(6, 2).reshape(3, 2, 2))
    extra = observe(batches.numpy())
    for method, arguments in [
        ("predict", [batches]),
        ("predict_y", [X]),
        ("predict_joint", [batches]),
        ("covariance_between_points", [batches, X]),
        ("conditional_predict_f", [X, extra]),
        ("conditional_predict_y", [X, extra]),
        ("conditional_predict_joint", [X, extra]),
        ("get_observation_noise", []),
    ]:
        results = (tf.nest.flatten(getattr(m, method)(*arguments)) for m in (ours, theirs))
        for actual, expected in zip(*results, strict=True):
            assert_close(actual, tf.convert_to_tensor(expected), 1e-7)


def test_a_warped_model_speaks_the_users_units(warped):
    X = points(20, 1)
    median, variance = warped.predict(X)
    assert np.median(np.abs(np.log(median / skewed(X)))) < 0.1
    assert_close(np.diag(warped.predict_joint(X)[1][0]), variance[:, 0], 1e-6)
    for samples in (
        warped.sample(X, 4000),
        warped.reparam_sampler(4000).sample(tf.constant(X), jitter=1e-12),
    ):
        assert np.all(np.abs(np.median(samples, 0) - median) < 0.15 * np.sqrt(variance))
        np.testing.assert_allclose(np.var(samples, 0), variance, rtol=0.25)
    y = tf.constant([[-1.0], [0.0], [1e-6], [1e-3], [5.0]], tf.float64)
    link = warped.posterior.link
    np.testing.assert_allclose(link.to_user(link.to_latent(y))[0], y, atol=1e-15)
    assert_close(warped.get_internal_data().observations, skewed(points(25)))


def test_pending_points_give_a_new_posterior_that_is_conditioned_on_their_means(warped):
    X, pending = tf.constant(points(5, 1)), points(3, 2)
    before = warped.predict(X)
    believed = Dataset(tf.constant(pending), warped.predict(pending)[0])
    posterior = warped.posterior.given_pending(pending[:1]).given_pending(pending[1:])
    actual = marginals_to_user(posterior.link, *posterior.marginals(X))
    for ours, expected in zip(actual, warped.conditional_predict_f(X, believed), strict=True):
        assert_close(ours, expected, 1e-5)
    np.testing.assert_array_equal(warped.predict(X), before)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))])
def test_copies_are_independent_and_can_be_refitted(warped, clone):
    X, twin, data = points(5, 1), clone(warped), observe(points(30))
    before = warped.predict(X)
    np.testing.assert_array_equal(twin.predict(X), before)
    twin.update(data)
    twin.optimize(data)
    assert_close(twin.predict(X)[0] - 5e4, bowl(X) - 5e4, 0.02)
    np.testing.assert_array_equal(warped.predict(X), before)


@pytest.mark.parametrize("backend", ["compiled", "xla"])
def test_a_replaced_parameter_is_followed(backend):
    data, X = observe(points(12)), points(5, 1)
    with abo.backend(backend):
        model = abo.build_model(data, BOX, "matern", seed=0)
        model.optimize(data)
        model.predict(X)
        start = 0.2 * model.model.inputs.spans
        model.model.kernel.lengthscales = positive_parameter(start)
        model.optimize(data)
        assert not np.allclose(model.get_kernel().lengthscales, start, rtol=0.01)
        assert_close(model.predict(X)[0] - 5e4, model.model.predict_f(X)[0] - 5e4, 1e-5)


def test_eager_predictions_have_first_and_second_derivatives(warped):
    def derivatives(X):
        with tf.GradientTape() as outer:
            outer.watch(X)
            with tf.GradientTape() as inner:
                inner.watch(X)
                mean, _ = warped.predict(X)
            slope = inner.gradient(mean, X)
        return slope, outer.gradient(slope, X)

    X = tf.constant(points(3, 1))
    step = 1e-4 * SPAN[0] * np.eye(2)[0]
    slope, bend = derivatives(X)
    above, below = (warped.predict(X + side * step)[0] for side in (1, -1))
    assert_close(slope[:, :1], (above - below) / (2 * step[0]), 1e-3)
    above, below = (np.sum(derivatives(X + side * step)[0], 1) for side in (1, -1))
    assert_close(bend[:, 0], (above - below) / (2 * step[0]), 1e-3)


def test_a_saved_model_needs_only_tensorflow(warped, tmp_path):
    module, X = get_module_with_variables(warped), points(5, 1)
    signature = [tf.TensorSpec([None, 2], tf.float64)]
    module.predict = tf.function(warped.predict, input_signature=signature)
    expected = module.predict(X)  # traced with the compiled back end first
    tf.saved_model.save(module, str(tmp_path))
    script = (
        "import sys, numpy, tensorflow as tf;"
        "saved = tf.saved_model.load(sys.argv[1]);"
        f"result = saved.predict(numpy.array({X.tolist()}));"
        "assert 'additive_bo' not in sys.modules;"
        "numpy.save(sys.argv[1] + '/result', result)"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True)
    assert_close(np.load(tmp_path / "result.npy"), expected, 1e-7)


def test_growing_data_trace_nothing_and_leave_nothing_behind():
    data, rule, counts = observe(points(4)), abo.build_rule(BOX, seed=0), []
    model = abo.build_model(data, BOX, seed=0)
    for _ in range(50):
        model.update(data)
        model.optimize(data)
        data += observe(rule.acquire_single(BOX, model, data).numpy())
        counts.append([id(entry.graph) for entry in graphs._GRAPHS[model.model].values()])
        if len(counts) in (10, 50):
            gc.collect()
            counts[-1] = (counts[-1], len(gc.get_objects()))
    # The search has graphs for the leader, and for a structure that may not lead.
    assert set(counts[0]) <= set(counts[9][0]) <= set(counts[49][0])
    assert len(counts[49][0]) <= len(counts[0]) + 3
    assert counts[49][1] - counts[9][1] < 1000
    assert np.min(data.observations) - 5e4 < 1e-3
    alive = weakref.ref(model), weakref.ref(model.model)
    del model
    gc.collect()
    gc.collect()
    assert [reference() for reference in alive] == [None, None]


def test_many_candidates_are_predicted_in_tiles(warped):
    X = points(100_000, 3)
    assert warped.posterior.rows_per_tile < len(X)
    mean, variance = warped.predict(X[:, None])
    assert mean.shape == variance.shape == (100_000, 1, 1)
    assert_close(mean[-9:, 0], warped.predict(X[-9:])[0], 1e-7)


def test_huge_penalties_leave_the_rest_modelled():
    X = points(50)
    data = observe(X, lambda X: np.where(X[:, :1] > 1430, 1e300, bowl(X)))
    model = abo.build_model(data, BOX, seed=0)
    model.optimize(data)
    T = points(200, 1)
    T = T[T[:, 0] < 1300]
    assert np.std(model.predict(T)[0] - bowl(T)) < 0.25 * np.std(bowl(T))


def test_known_noise_holds_under_the_warp():
    data = observe(points(20))
    model = abo.build_model(data, BOX, noise_variance=9.0, seed=0)
    model.optimize(data)
    assert model.get_observation_noise().numpy() == pytest.approx(9, rel=1e-3)


def test_large_data_get_a_sparse_model():
    model = abo.build_model(observe(points(3001)), BOX, "matern")
    assert isinstance(model.model, gpflow.models.SGPR)
    batches = points(6, 1).reshape(3, 2, 2)
    mean, covariance = model.predict_joint(batches)
    assert covariance.shape == (3, 1, 2, 2)
    assert_close(mean - 5e4, bowl(batches) - 5e4, 0.02)
