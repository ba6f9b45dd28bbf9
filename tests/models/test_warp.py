import numpy as np
import pytest
import tensorflow as tf
from scipy import stats

import additive_bo as abo
from additive_bo.models.warp import LogWarp
from tests.problems import wavy
from tests.references import assert_close


@pytest.mark.parametrize("seed", range(5))
def test_it_is_the_standardised_logarithm_with_its_inverse_and_jacobian(seed):
    rng = np.random.default_rng(seed)
    Y = 10 ** rng.uniform(-9, 9) * (rng.lognormal(0, 2, (30, 1)) - 5)
    warp, offset = LogWarp(), rng.lognormal()
    warp.offset.assign(offset)
    warp.calibrate(Y)
    heights = Y - Y.min()
    shifted = heights + offset * np.median(heights[heights > 0])
    latent, _, log_jacobian, link = warp.forward(tf.constant(Y))
    assert_close(latent, stats.zscore(np.log(shifted)))
    slopes = shifted * np.log(shifted).std()
    assert log_jacobian.numpy() == pytest.approx(-np.log(slopes).sum())
    assert_close(link.to_user(latent), (Y, slopes))
    assert_close(link.to_latent(tf.constant(Y)), latent)


def test_a_warped_model_holds_its_data_as_given_and_predicts_without_assigning():
    X, Y = wavy(10)
    model = abo.build_model((X, np.exp(Y)), None, "matern", warp=True).model
    np.testing.assert_array_equal(model.data[1], np.exp(Y))
    graph = tf.function(lambda: model.predict_f(X)).get_concrete_function().graph
    assert not [op.type for op in graph.get_operations() if "Assign" in op.type]


def test_a_plateau_at_the_lowest_value_does_not_make_the_warp_sure(rng):
    X, T = rng.random((14, 2)), rng.random((200, 2))
    data = X, np.where(X[:, :1] > 0.7, 1.0, -1.0)
    model = abo.build_model(data, None, "matern", warp=True, seed=0)
    model.optimize(data)
    mean, variance = model.predict(T[T[:, 0] > 0.7])
    assert np.mean(stats.norm.cdf(-mean / np.sqrt(variance)) > 0.99) < 0.1
    assert model.model.outputs.offset > 0.5
