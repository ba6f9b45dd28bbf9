import numpy as np
import pytest

import additive_bo as abo
from additive_bo.surrogate.penalties import PenaltyCap
from tests.problems import BOX, points


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([0, 1, 2, 4, 1e9], [0, 1, 2, 4, 6]),
        ([10, 11, 12, 1e9, 1e9, 1e9, 1e9], [10, 11, 12, 13, 13, 13, 13]),
        ([0, 1e-9, 1, 2, 4], [0, 1e-9, 1, 2, 4]),
        ([0, 0], [0, 0]),
    ],
)
def test_only_penalties_are_capped(values, expected):
    assert PenaltyCap()(np.array(values, float)).tolist() == expected


def test_a_capped_violation_is_still_a_violation():
    assert PenaltyCap(limit=0.0)(np.array([-9, -8, -7, 1e9])).tolist() == [-9, -8, -7, 1]


def test_the_surrogate_keeps_the_results_as_told():
    Y = np.array([[5.0], [6.0], [7.0], [1e12]])
    model = abo.build_model((points(4), Y), BOX)
    np.testing.assert_array_equal(model.get_internal_data().observations, Y)
    np.testing.assert_array_equal(model.model.data[1], [[5], [6], [7], [8]])
