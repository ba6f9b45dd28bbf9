from unittest import mock

import numpy as np
import pytest

import additive_bo as abo
from additive_bo.surrogate.refitting import Schedule
from tests.problems import BOX, bowl, observe, points


@pytest.mark.parametrize(("start", "wait"), [(10, 1), (90, 1), (100, 2), (500, 10), (2000, 40)])
def test_a_refit_waits_for_two_per_cent_more_data(start, wait):
    schedule = Schedule()
    assert schedule.is_due(start)
    schedule.record_refit(start)
    assert next(added for added in range(1, 99) if schedule.is_due(start + added)) == wait


@pytest.mark.parametrize("rows", [500, 499, 20])
def test_data_that_have_not_grown_are_refitted(rows):
    schedule = Schedule()
    schedule.record_refit(500)
    assert schedule.is_due(rows)


def test_a_surrogate_follows_its_data_between_refits():
    X = points(210)
    model = abo.build_model(observe(X[:200]), BOX, "matern", seed=0)
    model.refitter, refitted_at = mock.Mock(), []
    model.refitter.refit = lambda rng: refitted_at.append(model.model.num_data)
    for rows in range(200, 211):
        model.optimize(observe(X[:rows]))
        np.testing.assert_array_equal(model.posterior.factors.basis, X[:rows])
    assert refitted_at == [200, 204, 208]


def test_constant_results_wait_for_a_difference():
    X = points(6)
    model = abo.build_model((X, np.ones(6)), BOX, "matern", seed=0)
    model.refitter = mock.Mock()
    model.optimize(model.get_internal_data())
    assert model.refitter.refit.call_count == 0
    model.optimize(observe(X, bowl))
    assert model.refitter.refit.call_count == 1
