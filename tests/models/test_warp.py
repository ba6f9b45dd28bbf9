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
    warp, (offset, headroom) = LogWarp(), rng.lognormal(size=2)
    warp.offset.assign(offset)
    warp.headroom.assign(headroom)
    warp.calibrate(Y)
    heights, depths = Y - Y.min(), Y.max() - Y
    above_floor = heights + offset * np.median(heights[heights > 0])
    below_ceiling = depths + headroom * np.median(depths[depths > 0])
    logs = np.log(above_floor / below_ceiling)
    latent, _, log_jacobian, link = warp.forward(tf.constant(Y))
    assert_close(latent, stats.zscore(logs))
    slopes = logs.std() / (1 / above_floor + 1 / below_ceiling)
    inner = np.argsort(Y[:, 0])[
        [1, *range(1, 29), 28]
    ]  # the two ends take their neighbours' slopes
    assert log_jacobian.numpy() == pytest.approx(-np.log(slopes[inner]).sum())
    assert_close(link.to_user(latent), (Y, slopes))
    assert_close(link.to_latent(tf.constant(Y)), latent)


@pytest.mark.parametrize("seed", range(5))
def test_it_maps_all_numbers_to_all_numbers_in_order(seed):
    rng, warp = np.random.default_rng(seed), LogWarp()
    for parameter in (warp.offset, warp.headroom):
        parameter.assign(10 ** rng.uniform(-5, 5))
    warp.calibrate(Y := rng.normal(size=(20, 1)))
    link, z = warp.forward(tf.constant(Y)).link, tf.constant(np.linspace(-40, 40, 401))
    y, slopes = link.to_user(z)
    assert np.all(np.diff(y) > 0)
    np.testing.assert_allclose(link.to_latent(y), z, atol=1e-6)
    differences = (link.to_user(z + 1e-4)[0] - link.to_user(z - 1e-4)[0]) / 2e-4
    np.testing.assert_allclose(differences, slopes, rtol=1e-3)


@pytest.mark.parametrize("sign", [1, -1])
def test_it_finds_the_logarithm_of_either_tail(sign, rng):
    X = rng.random((30, 2))
    exponents = -12 * np.sum((X - [0.3, 0.6]) ** 2, 1, keepdims=True)
    data = X, sign * np.exp(exponents)
    model = abo.build_model(data, None, "matern", warp=True, seed=0)
    model.optimize(data)
    latent = model.posterior.link.to_latent(tf.constant(data[1]))
    assert np.corrcoef(latent[:, 0], sign * exponents[:, 0])[0, 1] > 0.99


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
