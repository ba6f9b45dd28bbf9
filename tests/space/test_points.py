"""The one space: its points, what is inside it, and Trieste's spaces as one."""

import dataclasses
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from trieste import space as T

import additive_bo as abo
from additive_bo.space import sampling
from additive_bo.space.description import describe, from_description
from additive_bo.space.from_trieste import from_trieste
from additive_bo.space.parameters import KINDS, Parameter, ordered_column
from additive_bo.space.repair import repair
from additive_bo.space.space import Space


def random_trieste_space(rng):
    plane = T.LinearConstraint(rng.uniform(0.5, 1, (1, 2)), np.array([-np.inf]), np.ones(1))
    disc = T.NonlinearConstraint(lambda x: tf.reduce_sum(x**2, -1, keepdims=True), 0.1, 0.8)
    parts = [
        T.Box([0.0, 0.0], [1.0, 1.0], [plane]),
        T.Box([-1.0, -1.0], [1.0, 1.0], [disc]),
        T.Box([2.0], [2.0]),
        T.CategoricalSearchSpace([3, 2]),
        T.DiscreteSearchSpace(tf.constant(rng.random((5, 2)))),
        T.DiscreteSearchSpace(tf.constant(rng.random((4, 1)))),
    ]
    return [parts[i] for i in rng.permutation(len(parts))[:4]]


@pytest.mark.parametrize("seed", range(10))
def test_sampled_and_moved_points_are_in_the_trieste_space(seed):
    rng = np.random.default_rng(seed)
    parts = random_trieste_space(rng)
    nested = T.TaggedProductSearchSpace([T.TaggedProductSearchSpace(parts[:2]), *parts[2:]])
    space = from_trieste(nested)
    drawn = sampling.sample(space, 60, rng)
    mask, steps = rng.random(drawn.shape) < 0.5, rng.normal(0, 0.3, drawn.shape)
    points = np.vstack([drawn, repair(space, sampling.move(space, drawn, mask, steps, rng))])
    assert len(points) > 40 and np.all(nested.contains(points))
    edges = np.cumsum([part.dimension for part in parts])[:-1]
    for part, columns in zip(parts, np.split(points, edges, axis=1), strict=True):
        assert not part.has_constraints or np.all(part.is_feasible(tf.constant(columns)))
    np.testing.assert_array_equal(space.encode([space.decode(point) for point in points]), points)


def test_a_union_of_boxes_gives_a_model_its_bounds_but_is_not_searched():
    union = T.TaggedMultiSearchSpace([T.Box([0.0], [1.0]), T.Box([3.0], [4.0])])
    assert abo.build_gpr(([0.5], [1.0]), union).inputs.spans == pytest.approx([4])
    for build in (abo.build_rule, abo.Study):
        with pytest.raises(TypeError, match="cannot search a TaggedMultiSearchSpace"):
            build(union)


def test_triestes_categories_may_share_a_tag():
    assert from_trieste(T.CategoricalSearchSpace(["a", "b", "a"])).size == 3


def test_only_a_study_limits_the_number_of_triestes_categories():
    space = T.CategoricalSearchSpace(1001)
    assert from_trieste(space).size == 1001
    with pytest.raises(ValueError, match="number of choices"):
        abo.Study(space)


def test_a_space_never_changes():
    parameters = {"x": abo.Real(0, 1)}
    space = abo.Study(parameters).space
    parameters["y"] = abo.Real(0, 1)
    with pytest.raises(dataclasses.FrozenInstanceError):
        space.constraints = ()
    with pytest.raises(ValueError, match="read-only"):
        space.upper[0] = 2
    narrower = abo.Study(space, constraints=[abo.Linear({"x": 1}, upper=0.1)])
    assert max(trial.params["x"] for trial in narrower.ask(4)) <= 0.1 + 1e-9
    assert (space.names, space.constraints) == (["x"], ())


def test_a_result_between_the_candidates_is_inside_and_one_beyond_them_is_not():
    study = abo.Study(pd.DataFrame({"x": [1.0, 2.0, 4.0]}))
    study.add(pd.DataFrame({"x": [2.0, 3.0, 5.0], "value": [3, 2, 1]}))
    assert study.best_params == {"x": 3.0}
    assert sorted(trial.params["x"] for trial in study.ask(5)) == [1, 4]


@dataclass(frozen=True)
class PowerOfTwo(Parameter):
    """The example in CONTRIBUTING.md."""

    highest: int
    log = True

    def parse(self, value):
        return int(value)

    def encode_all(self, values):
        return np.log(np.array(values, float))

    def decode(self, coordinate):
        return round(np.exp(coordinate))

    def column(self):
        return ordered_column(self.encode_all(2 ** np.arange(self.highest.bit_length())))

    def arguments(self):
        return {"highest": self.highest}


def test_a_new_kind_of_parameter_needs_one_class_and_one_entry(monkeypatch, tmp_path):
    monkeypatch.setitem(KINDS, "power_of_two", PowerOfTwo)
    parameters, path = {"size": PowerOfTwo(4096), "rate": abo.Real(1, 1)}, tmp_path / "s.db"
    study = abo.minimize(
        lambda p: np.log2(p["size"] / 64) ** 2, parameters, 8, 0, storage=path, kernel="matern"
    )
    assert abo.Study.load(path).best_params == {"size": 64, "rate": 1}
    assert from_description(describe(Space(parameters)), ()).parameters == parameters
    (sizes,), effect, _ = study.explain().effect("size")
    assert sizes[effect.argmin()] == pytest.approx(64)
