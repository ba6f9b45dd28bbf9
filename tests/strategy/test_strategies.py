from dataclasses import replace

import gpflow
import numpy as np
import pytest
from scipy.stats import qmc

import additive_bo as abo
from additive_bo.space.space import Space
from additive_bo.strategy import bayesian
from additive_bo.strategy.bayesian import Bayesian
from additive_bo.strategy.default import DefaultStrategy
from additive_bo.strategy.design import SobolDesign
from additive_bo.strategy.history import History

PLANE = Space({"x": abo.Real(0, 1), "y": abo.Real(0, 1)})


def history(points, centre=(0.3, 0.6), pending=0):
    """Results of a bowl. The last few are `pending`."""
    waiting = np.arange(len(points)) >= len(points) - pending
    values = np.where(waiting, np.nan, np.sum((points - centre) ** 2, 1))
    return History(points, values[:, None], {}, ~waiting, waiting, np.zeros(len(points), bool))


def test_the_design_is_one_sobol_sequence_whoever_is_asked(rng):
    points = np.empty((0, 2))
    for _ in range(8):
        points = np.vstack([points, SobolDesign(PLANE, seed=3).suggest(history(points), rng)])
    np.testing.assert_array_equal(points, qmc.Sobol(2, rng=np.random.default_rng(3)).random(8))


@pytest.mark.parametrize(
    ("asked", "pending", "expected"), [(6, 0, True), (7, 0, False), (7, 3, False), (20, 17, True)]
)
def test_the_design_ends_once_half_its_results_are_in(asked, pending, expected, rng):
    strategy = DefaultStrategy(PLANE, "auto", seed=0)
    assert strategy.is_designing(history(rng.random((asked, 2)), pending=pending)) == expected


def test_a_suggestion_depends_on_the_history_and_the_generator_alone(rng):
    past = history(rng.random((12, 2)), pending=2)
    first, second = (Bayesian(PLANE, "matern", seed=0) for _ in range(2))
    suggestions = [s.suggest(past, np.random.default_rng(1)) for s in (first, first, second)]
    np.testing.assert_array_equal(suggestions, [suggestions[0]] * 3)


def test_other_results_at_the_same_points_are_noticed(rng):
    points, strategy = rng.random((25, 2)), Bayesian(PLANE, "matern", seed=0)
    for centre in [(0.3, 0.6), (0.8, 0.2)]:
        assert strategy.suggest(history(points, centre), rng) == pytest.approx(centre, abs=0.05)


def test_a_constraint_may_appear_later(rng):
    past, strategy = history(rng.random((24, 2))), Bayesian(PLANE, "matern", seed=0)
    assert strategy.suggest(past, rng)[0] == pytest.approx(0.3, abs=0.05)
    limited = replace(past, constraints={"x": 0.7 - past.points[:, 0]})
    assert strategy.suggest(limited, rng)[0] == pytest.approx(0.7, abs=0.05)


def test_a_study_turns_sparse_when_it_grows_large(monkeypatch, rng):
    monkeypatch.setattr(bayesian, "SPARSE_FROM", 30)
    study, kinds = abo.Study(PLANE, seed=0), []
    for x, y in rng.random((30, 2)):
        study.add({"x": x, "y": y}, (x - 0.3) ** 2 + (y - 0.6) ** 2)
    for _ in range(3):
        trial = study.ask()
        x, y = trial.params.values()
        model = study._strategy.bayesian._objective(study.asker.history(), 0).model
        kinds.append((isinstance(model, gpflow.models.SGPR), model.num_data))
        study.tell(trial, (x - 0.3) ** 2 + (y - 0.6) ** 2)
    assert kinds == [(False, 30), (True, 31), (True, 32)]
    assert study.recommend().params == pytest.approx({"x": 0.3, "y": 0.6}, abs=0.05)
    assert study.ask().params == pytest.approx({"x": 0.3, "y": 0.6}, abs=0.15)
