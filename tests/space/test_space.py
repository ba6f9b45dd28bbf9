import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from trieste.space import Box, CategoricalSearchSpace, DiscreteSearchSpace, LinearConstraint

import additive_bo as abo


@pytest.mark.parametrize("seed", range(20))
def test_values_stay_in_bounds_and_survive_a_round_trip(seed):
    rng = np.random.default_rng(seed)
    low, log = 10 ** rng.uniform(-9, 6), bool(seed % 2)
    high = low * 10 ** rng.uniform(0.1, 5)
    step = (high - low) / rng.choice([3.3, 10, 1e6])
    whole = abo.Integer(int(low) + 1, int(high) + 9, log, int(rng.integers(1, 4)))
    for parameter in (abo.Real(low, high, log), abo.Real(low, high, log, step), whole):
        ends = parameter.column()[:2]
        values = [parameter.decode(c) for c in (*ends, *rng.uniform(*ends, 20))]
        assert values[0] == parameter.low
        assert all(parameter.low <= v <= parameter.high for v in values)
        assert all(type(v) is type(parameter.low) for v in values)
        assert [parameter.decode(parameter.encode(v)) for v in values] == pytest.approx(
            values, rel=1e-14
        )


def test_steps_are_the_numbers_that_a_person_would_write():
    study = abo.Study({"x": abo.Real(0.1, 0.75, step=0.1)})
    assert sorted(t.params["x"] for t in study.ask(10)) == [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7]


def test_any_json_value_is_a_choice(tmp_path):
    choices = [None, True, 1, "1", 2.5, [64, 32], {"k": "ü"}]
    abo.Study({"c": abo.Categorical(choices)}, storage=tmp_path / "s.db").ask(7)
    stored = [t.params["c"] for t in abo.Study.load(tmp_path / "s.db").trials]
    assert sorted(map(repr, stored)) == sorted(map(repr, choices))


def test_a_trieste_space_is_accepted():
    box = Box([0.0, 0.0], [1.0, 1.0], [LinearConstraint(np.ones((1, 2)), np.zeros(1), np.ones(1))])
    space = (
        box
        * CategoricalSearchSpace(["a", "b"])
        * DiscreteSearchSpace(tf.constant([[3.0], [7.0]], tf.float64))
    )
    for trial in abo.Study(space, seed=0).ask(8):
        x0, x1, x2, x3 = trial.params.values()
        assert x0 + x1 <= 1 + 1e-9 and x2 in "ab" and x3 in (3, 7)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: abo.Real(2, 1), "low must not be above high"),
        (lambda: abo.Real(0, 1, log=True), "on a log scale, must be positive, got 0"),
        (lambda: abo.Real(0, np.inf), "high must be a finite number"),
        (lambda: abo.Integer(0.5, 3), "low must be a whole number"),
        (lambda: abo.Categorical([]), "number of choices"),
        (lambda: abo.Categorical([1, 1.0]), "must all differ"),
        (lambda: abo.Categorical([object()]), "JSON values"),
        (lambda: abo.Categorical("ab"), "must be a list"),
        (lambda: abo.Study({"x": (0, 1)}), "got 'x': "),
        (lambda: abo.Study({"x": abo.Real(0, 1)}, "min"), "got 'min'"),
        (lambda: abo.Study({"x": abo.Real(0, 1)}, kernel="rbf"), "got 'rbf'"),
        (
            lambda: abo.Study({"x": abo.Real(0, 1)}, constraints=[abo.Linear({"y": 1}, 0)]),
            "must name",
        ),
        (
            lambda: abo.Study({"x": abo.Real(0, 1)}, constraints=[lambda p: p["x"]]).ask(),
            "True or False",
        ),
        (
            lambda: abo.Study({f"x{d}": abo.Real(0, 1) for d in range(1001)}),
            "from 1 to 1000, got 1001",
        ),
        (lambda: abo.Study(pd.DataFrame({"x": np.arange(200_001)})), "from 1 to 200000"),
        (
            lambda: abo.Study(pd.DataFrame({"x": [1, None], "y": [1, 2]})),
            "row 1, column 'x' is empty",
        ),
        (lambda: abo.Study(pd.DataFrame({"x": ["THF", "thf"]})), "row 1, column 'x' has 'thf'"),
        (
            lambda: abo.Study(pd.DataFrame({"x": ["1.5", "2", "n.d."]})),
            "row 2, column 'x' has 'n.d.'",
        ),
        (
            lambda: abo.Study({"x": abo.Real(0, 1)}).add(pd.DataFrame({"x": np.zeros(100_001)})),
            "at most 100000",
        ),
    ],
)
def test_bad_spaces_are_named(make, message):
    with pytest.raises((ValueError, TypeError), match=message):
        make()
