import numpy as np
import pytest
import tensorflow as tf
from gpflow.utilities import tabulate_module_summary

import additive_bo as abo
from additive_bo.models.gap import Gap, without_gap
from tests.problems import BOX, bowl, observe, points


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([0, 1, 2, 4, 1e9], [0, 1, 2, 4, 6]),
        ([10, 11, 12, 1e9, 1e9, 1e9, 1e9], [10, 11, 12, 13, 13, 13, 13]),
        ([0, 1, 2, 4, 1e5, 1e5 + 3], [0, 1, 2, 4, 6, 9]),
        ([0, 1, 2, 4, 1e9, 1e300], [0, 1, 2, 4, 6, 14]),
        ([0, 1e-9, 1, 2, 4], [0, 1e-9, 1, 2, 4]),
        ([0, 0], [0, 0]),
    ],
)
def test_only_penalties_are_moved(values, expected):
    assert without_gap(np.array(values, float)).tolist() == pytest.approx(expected)


def test_a_violation_stays_one_and_a_met_constraint_too():
    assert without_gap(np.array([-9, -8, -7, 1e9]), limit=0.0).tolist() == [-9, -8, -7, 1]
    met = np.array([-1e9, -1e9 + 1, -1e9 + 2, -5])
    assert without_gap(met, limit=0.0).tolist() == met.tolist()


@pytest.mark.parametrize("seed", range(5))
def test_opening_is_increasing_and_undoes_closing(seed):
    rng = np.random.default_rng(seed)
    values = np.append(rng.normal(size=9), 1e5 + 10 ** rng.uniform(-1, 9) * rng.random(3))
    gap = Gap.find(values)
    np.testing.assert_allclose(gap.open(gap.close(tf.constant(values)))[0], values, rtol=1e-9)
    assert np.all(np.diff(gap.open(tf.constant(np.linspace(-9, 30, 500)))[0]) > 0)


def test_predictions_describe_penalties_as_they_were_told():
    data = observe(points(40), lambda X: np.where(X[:, :1] > 1400, 1e12, bowl(X)))
    model = abo.build_model(data, BOX, seed=0)
    model.optimize(data)
    np.testing.assert_array_equal(model.get_internal_data().observations, data.observations)
    np.testing.assert_allclose(model.predict(data.query_points)[0], data.observations, rtol=1e-3)


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize("highest", [6.0, 1e308])
def test_gpflow_can_print_the_default_model(highest):
    model = abo.build_model((np.arange(6.0), [1, 2, 3, 4, 5, highest]), None)
    assert "outputs.offset" in tabulate_module_summary(model.model)
