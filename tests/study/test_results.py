"""What may be told, and what becomes of it."""

import datetime

import numpy as np
import pandas as pd
import pytest

import additive_bo as abo

LINE = {"x": abo.Real(0, 1)}
BOTH = ["maximize", "minimize"]
MISSING = [None, np.nan, pd.NA, pd.NaT, np.ma.masked, np.ma.array([3.0], mask=True)]
MISSING += [np.datetime64("NaT", "s"), pd.Series([None], dtype="Float64"), np.float32("nan")]
NO_NUMBERS = [True, np.array([False]), 1 + 2j, np.complex64(1), "good", {"loss": 1.0}, object()]
NO_NUMBERS += [np.datetime64("2020-01-01"), np.timedelta64(5, "ns"), datetime.timedelta(1)]
NO_NUMBERS += [pd.Timestamp("2020-01-01"), pd.Series(pd.to_timedelta([3], "s"))]


@pytest.mark.parametrize("missing", MISSING, ids=lambda value: type(value).__name__)
def test_a_missing_value_is_never_a_number(missing):
    study = abo.Study(LINE)
    assert study.tell(study.ask(), missing, {"c": 2}).state == "failed"
    assert study.trials[0].constraints == {"c": 2}
    assert study.add({"x": 0.5}, 1.0, {"c": missing}).constraints == {"c": None}
    assert study.feasible_trials == []
    with pytest.raises(ValueError, match="parameter 'x' must be a finite number"):
        study.add({"x": missing}, 1.0)


@pytest.mark.parametrize("odd", NO_NUMBERS, ids=lambda value: type(value).__name__)
def test_what_is_no_number_is_refused_and_the_trial_stays_open(odd):
    study = abo.Study(LINE)
    trial = study.ask()
    with pytest.raises(TypeError, match="a result must hold numbers"):
        study.tell(trial, odd)
    with pytest.raises(TypeError, match="'stable', which is met at or below 0"):
        study.tell(trial, 1.0, {"stable": odd})
    with pytest.raises(ValueError, match="parameter 'x' must be a finite number"):
        study.add({"x": odd}, 1.0)
    assert study.trials == [trial]


@pytest.mark.parametrize(
    "column",
    [
        pd.to_datetime(["2020-01-01", None, "2020-01-03"]),
        pd.to_timedelta([1, 2, 3], "D"),
        np.ma.array([1.0, 2.0, 3.0], mask=[0, 1, 0]),
        pd.array([1, None, 3], "Int64"),
        np.array([1, 2, 3j]),
        np.array([1.0, np.datetime64(5, "ns"), 3.0], object),
    ],
)
def test_the_builders_do_not_cast_either(column):
    with pytest.raises(ValueError, match="X must"):
        abo.build_gpr((column, [1.0, 2.0, 3.0]))
    with pytest.raises(ValueError, match="Y must"):
        abo.build_gpr(([1.0, 2.0, 3.0], column))


def test_a_date_is_no_choice():
    with pytest.raises(ValueError, match="must be JSON values"):
        abo.Categorical(np.array(["2020-01-01", "2021-01-01"], "datetime64[ns]"))


def test_labels_are_honoured_by_every_process(tmp_path):
    study, at = abo.Study(LINE, BOTH, storage=tmp_path / "s.db"), pd.Series({"x": 0.5})
    other = abo.Study.load(tmp_path / "s.db")
    study.add(at, pd.Series({"value_1": 5, "value_0": 90}))
    study.add(at, pd.Series({1: 5, 0: 90}))
    study.add(at, pd.Series({"yield": 90, "cost": 5}))
    other.add(at, pd.Series({"cost": 5, "yield": 90}))
    other.add(at, pd.DataFrame({"cost": [5], "yield": [90]}))
    other.add(pd.DataFrame({"x": [0.5], "cost": [5], "yield": [90]}), ["cost", "yield"])
    assert [trial.value for trial in study.trials] == [(90, 5)] * 6
    with pytest.raises(ValueError, match=r"have had the labels \['yield', 'cost'\]"):
        study.add(at, pd.Series({"price": 5, "yield": 90}))


def test_a_refused_table_leaves_no_labels_and_case_does_not_swap_them():
    study = abo.Study(LINE, BOTH)
    table = pd.DataFrame({"x": [0.1, 0.2], "yield": [90, None], "cost": [5, None]})
    with pytest.raises(ValueError, match="is empty"):
        study.add(table, ["cost", "yield"])
    study.add(table.dropna(), ["yield", "cost"])
    study.add(table.dropna(), ["Cost", "Yield"])
    assert [trial.value for trial in study.trials] == [(90, 5)] * 2
    with pytest.raises(ValueError, match="name the columns in that order"):
        study.add(table.dropna().rename(columns={"cost": "price"}), ["price", "yield"])


@pytest.mark.parametrize("value", [(92, None), pd.Series({"yield": 92, "ee": np.nan})])
def test_a_surplus_gap_does_not_fail_a_result(value):
    study = abo.Study(LINE)
    with pytest.raises(ValueError, match="the study has 1 objective"):
        study.tell(study.ask(), value)


def test_a_partial_result_is_kept_and_can_be_completed(tmp_path):
    study = abo.Study(LINE, BOTH, storage=tmp_path / "s.db")
    trial = study.tell(study.ask(), [92, None], {"impurity": np.nan})
    assert (trial.state, trial.value, trial.avoid) == ("complete", (92, None), False)
    study = abo.Study.load(tmp_path / "s.db")
    assert study.trials == [trial] and study.pareto_front == []
    with pytest.raises(ValueError, match=r"was already told 92.0, not 29.0"):
        study.tell(trial, [29, 3])
    study.tell(trial, [None, 3])
    whole = study.tell(trial, None, {"impurity": -0.1})
    assert (whole.value, whole.constraints) == ((92, 3), {"impurity": -0.1})
    assert study.pareto_front == [whole]
    with pytest.raises(ValueError, match="was already told: it is complete"):
        study.tell(trial, [92, 3], {"impurity": -0.1})


def test_partial_results_guide_the_search():
    study = abo.Study(LINE, seed=0, kernel="matern")
    for i, x in enumerate(np.linspace(0, 1, 12)):
        study.add({"x": x}, (x - 0.3) ** 2, {"c": 0.6 - x if i % 2 else None, "later": None})
    assert study.ask().params["x"] == pytest.approx(0.6, abs=0.05)


def test_an_infinite_constraint_keeps_its_value_and_its_side(tmp_path):
    study = abo.Study(LINE, seed=0, storage=tmp_path / "s.db", kernel="matern")
    for x in np.linspace(0, 1, 9):
        study.add({"x": x}, -x, {"c": np.inf if x > 0.7 else x - 0.7 if x else -np.inf})
    assert abo.Study.load(tmp_path / "s.db").trials == study.trials
    assert (study.trials[-1].value, study.best_value) == (-1, -0.625)
    assert 0.5 < study.ask().params["x"] < 0.75


def test_the_advice_on_other_params_records_no_false_failure():
    study = abo.Study(LINE)
    trial, value = study.ask(), 90
    trial.params["x"] = 0.65
    with pytest.raises(ValueError, match="has the params") as error:
        study.tell(trial, value)
    for call in str(error.value).partition(", call ")[2].split(" and "):
        eval(call, {"study": study, "trial": trial, "value": value})
    assert [(t.state, t.avoid) for t in study.trials] == [("failed", False), ("complete", False)]
    assert study.best_params == {"x": 0.65}


def test_the_advice_on_a_missing_constraint_keeps_the_value():
    study = abo.Study(LINE)
    study.add({"x": 0.1}, 1.0, {"c": -1})
    with pytest.raises(ValueError, match="Give None for one that was not measured"):
        study.add({"x": 0.2}, 0.5)
    assert study.add({"x": 0.2}, 0.5, {"c": None}).value == 0.5
    assert study.best_value == 1


def test_the_advice_on_a_new_constraint_keeps_the_earlier_results():
    study, again = abo.Study(LINE), abo.Study(LINE)
    study.add({"x": 0.1}, 1.0)
    with pytest.raises(ValueError, match="a column for it, and add that to a new study"):
        study.add({"x": 0.2}, 0.5, {"c": 2})
    again.add(study.to_dataframe().assign(c=-1), constraints=["c"])
    again.add({"x": 0.2}, 0.5, {"c": 2})
    assert again.best_value == 1


def test_no_argument_is_dropped():
    narrow = abo.Study(abo.Study(LINE).space, constraints=abo.Linear({"x": 1}, upper=0.1))
    assert all(trial.params["x"] <= 0.1 for trial in narrow.ask(4))
    highest = abo.Study(LINE, "maximize")
    for options in [
        {"direction": "minimize"},
        {"seed": 0},
        {"constraints": [bool]},
        {"workers": 0},
    ]:
        with pytest.raises(ValueError, match=next(iter(options))):
            abo.minimize(lambda p: 1, highest, 1, **options)
    abo.minimize(lambda p: 1, highest, 1, direction="maximize", progress=False)
    assert len(highest.trials) == 1
