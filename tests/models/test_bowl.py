import numpy as np
import pytest
import tensorflow as tf
from trieste.space import Box, CategoricalSearchSpace

import additive_bo as abo
from additive_bo.models.bowl import Bowl
from additive_bo.models.inputs import Inputs
from additive_bo.models.scale import LatentScale
from tests.problems import BOX, LOWER, SPAN, points


def unit_bowl(X, space):
    bowl = Bowl(Inputs(X, space), LatentScale())
    bowl.curvature.assign(1.0)
    return lambda X: bowl(tf.constant(X)).numpy()[:, 0]


def test_it_is_standardised_over_the_box_and_lowest_at_its_centre():
    X = points(200_000)
    bowl = unit_bowl(X[:1], BOX)
    assert (bowl(X).mean(), bowl(X).std()) == pytest.approx((0, 1), abs=0.01)
    squared_distances = np.sum(((X - LOWER) / SPAN - 0.5) ** 2, 1)
    assert np.corrcoef(bowl(X), squared_distances)[0, 1] == pytest.approx(1)


def test_categories_have_no_centre():
    X = np.array([[0.2, level] for level in range(5)])
    assert np.ptp(unit_bowl(X, Box([0.0], [1.0]) * CategoricalSearchSpace(5))(X)) == 0


@pytest.mark.parametrize("sign", [1, -1])
def test_a_few_points_tell_whether_the_corners_are_high_or_low(sign, rng):
    X, space = rng.random((14, 10)), Box([0.0] * 10, [1.0] * 10)
    model = abo.build_model((X, sign * np.sum((X - 0.48) ** 2, 1)), space, seed=0)
    model.optimize(model.get_internal_data())
    assert sign * model.model.mean_function.curvature.numpy() > 0.3
    at_corners = model.predict(rng.integers(0, 2, (20, 10)))[0]
    assert np.min(sign * at_corners) > np.max(sign * model.predict(X)[0])
