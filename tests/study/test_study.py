import numpy as np
import pandas as pd
import pytest

import additive_bo as abo

PLANE = {"x": abo.Real(0, 1), "y": abo.Real(0, 1)}


def bowl(p):
    return (p["x"] - 0.3) ** 2 + (p["y"] - 0.6) ** 2


def minimize(objective, space, n_trials, **options):
    return abo.minimize(objective, space, n_trials, seed=0, progress=False, **options)


@pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")
def test_mixed_parameters_with_an_optimum_on_the_bounds():
    space = {
        "lr": abo.Real(1e-5, 0.3, log=True),
        "depth": abo.Integer(1, 8),
        "act": abo.Categorical(["relu", "gelu"]),
        "fixed": abo.Real(2, 2),
        "only": abo.Categorical(["one"]),
    }

    def score(p):
        return np.log10(p["lr"]) - (p["depth"] - 5) ** 2 / 5 + (p["act"] == "gelu")

    study = minimize(score, space, 22, direction="maximize")
    assert study.best_params == {"lr": 0.3, "depth": 5, "act": "gelu", "fixed": 2, "only": "one"}
    assert study.best_value == score(study.best_params) == study.to_dataframe().value.max()
    again = abo.Study(space, "maximize")
    again.add(study.to_dataframe())
    assert again.best_params == study.best_params


def test_the_same_seed_gives_the_same_run_and_resuming_replays_nothing(tmp_path):
    first, second = (minimize(bowl, PLANE, 10, kernel="matern") for _ in range(2))
    assert first.trials == second.trials
    for _ in range(2):
        resumed = minimize(bowl, PLANE, 3, storage=tmp_path / "s.db")
    assert resumed.trials == first.trials[:6]
    assert len({str(t.params) for t in resumed.trials}) == 6


def test_a_failing_region_is_recorded_and_avoided():
    def fragile(p):
        if p["x"] > 0.6:
            return [None, np.nan, np.inf][int(100 * p["y"]) % 3] if p["y"] > 0.3 else 1 / 0
        return (p["x"] - 0.5) ** 2 + np.sin(3 * p["y"] + 3)

    study = minimize(fragile, PLANE, 40)
    failed = [t for t in study.trials if t.state == "failed"]
    assert all(t.params["x"] > 0.6 and t.value is None for t in failed)
    assert "ZeroDivisionError: division by zero" in {t.reason for t in failed}
    assert sum(t.number >= 15 for t in failed) <= 4
    assert study.best_value < -0.999


@pytest.mark.parametrize(
    ("value", "written"),
    [(None, "missing"), (np.float64("nan"), "missing"), ([np.float32(1), np.inf], "(1.0, inf)")],
)
def test_a_failure_is_recorded_in_plain_numbers(value, written):
    study = abo.Study(PLANE, ["minimize", "maximize"])
    assert study.tell(study.ask(), value).reason == f"the value was {written}"


def test_a_few_penalties_do_not_stop_the_search():
    study = minimize(lambda p: 1e12 if p["x"] > 0.75 else bowl(p), PLANE, 30)
    assert study.best_value < 1e-3


def test_a_small_space_is_exhausted_without_repeats():
    space = {"n": abo.Integer(1, 4), "c": abo.Categorical(["a", "b", "c"])}
    with pytest.warns(UserWarning, match="exhausted"):
        study = minimize(lambda p: p["n"] + (p["c"] == "a"), space, 20)
    assert len({str(t.params) for t in study.trials}) == len(study.trials) == 12
    with pytest.raises(abo.SpaceExhaustedError):
        study.ask()


def test_a_huge_integer_range_is_not_repeated():
    study = minimize(lambda p: (p["n"] - 70_001) ** 2, {"n": abo.Integer(0, 10**5)}, 25)
    assert len({t.params["n"] for t in study.trials}) == 25
    assert abs(study.best_params["n"] - 70_001) < 30


def test_earlier_results_train_the_model_but_those_outside_are_never_best(rng):
    study = abo.Study({"x": abo.Real(0.4, 1), "y": abo.Real(0, 1)}, seed=0)
    for x, y in [(0.3, 0.6), *rng.random((19, 2))]:
        study.add({"x": x, "y": y}, bowl({"x": x, "y": y}))
    assert study.best_params["x"] >= 0.4
    assert study.ask().params == pytest.approx({"x": 0.4, "y": 0.6}, abs=0.05)


def test_results_may_come_late_out_of_order_twice_or_never():
    study = minimize(bowl, PLANE, 7, kernel="matern")
    a, b, c = study.ask(3)
    assert len({tuple(np.round(list(t.params.values()), 3)) for t in (a, b, c)}) == 3
    study.tell(c, 1.0)
    study.tell(a.number, 2.0)
    with pytest.raises(ValueError, match="trial 9 was already told"):
        study.tell(c, 3.0)
    with pytest.raises(ValueError, match="no trial 99"):
        study.tell(99, 3.0)
    with pytest.raises(TypeError, match="must hold numbers"):
        study.tell(b, "good")
    b.params["x"] = 5.0
    with pytest.raises(ValueError, match="has the params"):
        study.tell(b, 3.0)
    study.fail(b.number, "abandoned", avoid=False)
    assert [(t.state, t.value) for t in study.trials[7:]] == [
        ("complete", 2),
        ("failed", None),
        ("complete", 1),
    ]


def test_fractions_that_sum_to_one():
    space = {name: abo.Real(0, 1) for name in "abc"}
    rules = [abo.Linear(dict.fromkeys("abc", 1), 1, 1), lambda p: p["a"] * p["b"] < 0.2]
    study = minimize(
        lambda p: (p["a"] - 0.2) ** 2 + (p["b"] - 0.5) ** 2, space, 18, constraints=rules
    )
    assert all(rule(t.params) for t in study.trials for rule in rules)
    assert study.best_params == pytest.approx({"a": 0.2, "b": 0.5, "c": 0.3}, abs=0.02)


def test_measured_constraints():
    study = minimize(lambda p: abo.Result(bowl(p), {"x": 0.5 - p["x"]}), PLANE, 22)
    assert 0.04 <= study.best_value < 0.045
    assert list(study.to_dataframe()) == ["x", "y", "value", "trial_x", "state", "reason"]
    with pytest.raises(ValueError, match=r"must have the constraints \['x'\]"):
        study.add({"x": 0, "y": 0}, 1.0)


def test_two_objectives():
    def both(p):
        return p["x"] ** 2 + (p["y"] - 0.5) ** 2, -((p["x"] - 1) ** 2) - (p["y"] - 0.5) ** 2

    study = minimize(both, PLANE, 18, direction=["minimize", "maximize"])
    front = pd.DataFrame([t.params for t in study.pareto_front])
    assert len(front) >= 8 and np.ptp(front.x) > 0.7 and np.median(abs(front.y - 0.5)) < 0.05
    assert len(abo.plots.pareto_front(study).collections[1].get_offsets()) == len(front)
    with pytest.raises(ValueError, match="pareto_front"):
        _ = study.best_value


def test_the_recommendation_sees_through_noise(rng):
    study, x = abo.Study({"x": abo.Real(0, 1)}, "maximize", 0), np.linspace(0, 1, 80)
    values = 0.2 * rng.normal(size=80) - 3 * (x - 0.4) ** 2
    values[55] = 0.6
    study.add(pd.DataFrame({"x": x, "value": values}))
    best = study.recommend()
    assert study.best_params["x"] == x[55]
    assert (best.params["x"], best.value) == pytest.approx((0.4, 0), abs=0.15)


def test_a_table_of_candidates(rng):
    table = pd.DataFrame(
        {"solvent": rng.choice(["THF", "DMF", "水"], 150), "T": rng.integers(20, 200, 150)}
    )
    yields = (table.solvent == "DMF") - ((table["T"] - 120) / 100) ** 2
    lookup = dict(zip(table.itertuples(index=False, name=None), yields, strict=True))
    study = minimize(lambda p: lookup[p["solvent"], p["T"]], table, 18, direction="maximize")
    assert study.best_value == yields.max()


SPACE = {"base": abo.Categorical(["KOAc", "CsOPiv"]), "T": abo.Integer(90, 120)}


def test_an_untidy_table_equals_the_clean_one():
    clean = pd.DataFrame({"base": ["KOAc", "CsOPiv"], "T": [90, 105], "yield": [5.5, 70.0]})
    untidy = pd.DataFrame(
        {
            "note": ["x", None, None],
            " Base": [" koac", None, "CSOPIV "],
            "T": [90.0, None, "105"],
            "Yield ": ["5.5", None, 70],
        }
    )
    assert abo.Study(SPACE).add(untidy, "yield") == abo.Study(SPACE).add(clean, "yield")


@pytest.mark.parametrize(
    ("column", "cell", "message"),
    [
        ("base", "KOH", "row 1, column 'base' must be one of .* got 'KOH'"),
        ("T", None, "row 1, column 'T' is empty"),
        ("T", 90.5, "row 1, column 'T' must be a whole number"),
        ("value", "1,5", "row 1, column 'value' must be a finite number, got '1,5'"),
    ],
)
def test_a_bad_cell_is_named_and_nothing_is_added(column, cell, message):
    table = pd.DataFrame({"base": ["KOAc"] * 2, "T": [90, 100], "value": [1, 2]}, dtype=object)
    table.loc[1, column] = cell
    study = abo.Study(SPACE)
    with pytest.raises(ValueError, match=message):
        study.add(table)
    assert study.trials == []


def test_a_discrete_space_too_large_to_count():
    space = {f"n{d}": abo.Integer(0, 100) for d in range(12)}
    study = minimize(lambda p: sum(p.values()), space, 14, kernel="matern")
    assert study.best_trial.number >= 10


def test_a_log_scaled_integer_is_searched_on_that_scale():
    trials = abo.Study({"n": abo.Integer(1, 10_000, log=True)}, seed=0).ask(16)
    assert 6 <= sum(t.params["n"] < 100 for t in trials) <= 10


def test_mixtures_on_a_grid_with_an_earlier_result_off_it():
    space = {f"x{d}": abo.Real(0, 1, step=0.01) for d in range(8)}
    study = abo.Study(space, seed=0, constraints=[abo.Linear(dict.fromkeys(space, 1), 1, 1)])
    study.add(dict.fromkeys(space, 0.125), 0.0)
    abo.minimize(lambda p: np.var(list(p.values())), study, 14, progress=False)
    suggested = study.to_dataframe()[list(space)].to_numpy()[1:]
    np.testing.assert_allclose(suggested.sum(1), 1)
    np.testing.assert_array_equal(suggested, suggested.round(2))


def test_several_objectives_in_huge_units_with_a_penalty(rng):
    study = abo.Study(PLANE, ["maximize", "minimize"], 0, kernel="matern")
    study.add({"x": 0.0, "y": 1.0}, (-1e300, 1e300), {"c": 1e300})
    for x, y in rng.random((12, 2)):
        study.add({"x": x, "y": y}, (1e14 * (x - y), x + y), {"c": x - 2})
    assert study.ask().params["y"] < 0.1


def test_an_objective_may_consume_its_params():
    study = abo.Study({"c": abo.Categorical([{2: 1, 10: 5}, None]), "x": abo.Real(0, 1)})
    trial = study.ask()
    assert study.tell(trial, trial.params.pop("x")).value == study.best_params["x"]


def test_tables_are_not_misread():
    study = abo.Study({"value": abo.Real(0, 1), "c": abo.Categorical(["none", "l1"])})
    table = pd.DataFrame({"value": [0.3], "c": [None], "y": [7.0]})
    with pytest.raises(ValueError, match="'value' is a parameter"):
        study.add(table)
    with pytest.raises(ValueError, match="column 'c' is empty"):
        study.add(table, "y")
