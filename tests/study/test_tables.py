"""A study's trials out to files and back, and values that a table has rounded."""

import io

import numpy as np
import pandas as pd
import pytest

import additive_bo as abo

NAMES = ["number", "value", "value_0", "state", "reason", "avoid", "Number", "温度", "a b", "x,y"]
CHOICES = [
    [0.5, 1.0, "sqrt"],
    [None, 1, 2],
    [True, False, None],
    [True, "auto"],
    ["None", "LiCl"],
    ["NA", "EU", "AS"],
    ["007", "12", "x"],
    ["01", "02"],
    [1, "1", None, "None", True, "true", [], "[]"],
    [(64, 32), (8,), ()],
    [[1, 2], {"a": (1, 2)}, {0: 1, 1: 5}],
    [0.1 + 0.2, 1 / 3, 1e-7 / 3],
    ["C", "c", "a, b", 'say "hi"', "two\nlines"],
]
NUMBERS = [
    abo.Real(-1 / 3, 2 / 3),
    abo.Real(1e-9, 1e3, log=True),
    abo.Real(0.1, 0.9, step=0.1),
    abo.Integer(-5, 10**12),
]


def through_csv(table, **options):
    return pd.read_csv(io.StringIO(table.to_csv(**options)))


def through_xlsx(table, **options):
    table.to_excel(book := io.BytesIO(), **options)
    return pd.read_excel(book)


def random_study(seed, path):
    """Parameters of awkward names and kinds, and trials in every state."""
    rng = np.random.default_rng(seed)
    kinds = [abo.Categorical(CHOICES[(seed + i) % len(CHOICES)]) for i in (0, 5)]
    names = rng.permutation(NAMES).tolist()
    space = dict(zip(names, [*kinds, *NUMBERS], strict=False))
    objectives, limits = rng.integers(1, 3), ["c", names[0], names[-1]][: rng.integers(4)]
    study = abo.Study(space, ["minimize"] * objectives, seed, path)
    for i, trial in enumerate(study.ask(10)):
        values, measured = list(rng.normal(size=objectives)), {c: rng.normal() for c in limits}
        if i < 2:
            study.fail(trial, "it broke, badly", avoid=i == 0 or seed % 2 == 0)
        elif i == 2:
            study.tell(trial, [values[0], None][:objectives], dict.fromkeys(limits))
        elif i < 9:
            study.tell(trial, values, measured)
    return study, space, limits


def assert_same_trials(found, expected):
    assert len(found) == len(expected)
    for a, b in zip(found, expected, strict=True):
        assert (a.number, a.state, a.reason, a.avoid) == (b.number, b.state, b.reason, b.avoid)
        assert list(a.constraints) == list(b.constraints)
        numbers = [np.append(t.value, [*t.constraints.values()]).astype(float) for t in (a, b)]
        np.testing.assert_allclose(*numbers, rtol=1e-12)
        for name, value in b.params.items():
            assert type(a.params[name]) is type(value)
            assert a.params[name] == (pytest.approx(value) if type(value) is float else value)


@pytest.mark.parametrize("seed", range(24))
def test_any_study_comes_back_from_storage_a_frame_csv_and_xlsx(seed, tmp_path):
    study, space, limits = random_study(seed, tmp_path / "s.db")
    assert repr(abo.Study.load(tmp_path / "s.db").trials) == repr(study.trials)
    assert abo.Study(space, study.directions).add(study.to_dataframe()) == study.trials
    for through in (through_csv, through_xlsx):
        table = through(study.to_dataframe(), index=seed % 3 > 0)
        again = abo.Study(space, study.directions)
        assert_same_trials(again.add(table, constraints=limits), study.trials)
        assert [t.number for t in again.pareto_front] == [t.number for t in study.pareto_front]


def test_constraints_in_a_file_are_never_passed_over():
    space = {"x": abo.Real(0, 1)}
    study = abo.Study(space)
    study.add({"x": 0.1}, 0.0, {"x": 5})
    study.add({"x": 0.9}, 1.0, {"x": -1})
    table, again = through_csv(study.to_dataframe()), abo.Study(space)
    with pytest.raises(ValueError, match=r"pass constraints=\['x'\]"):
        again.add(table)
    assert again.add(table, constraints=["x"]) == study.trials
    assert again.add(table)[0].constraints == {"x": 5}  # it knows the name by now


EDITS = {
    "as text": lambda table: through_csv(table).astype(str),
    "a note in a cell": lambda table: through_csv(table.assign(c=["n.d.", 3])),
    "another state": lambda table: through_csv(table.assign(state=["done", "complete"])),
    "empty columns dropped": lambda table: through_csv(table).dropna(axis=1, how="all"),
    "sorted": lambda table: through_csv(table).sort_index(axis=1),
    "a new result": lambda table: through_csv(table.assign(value=None, y=[1, 0])),
    "value renamed": lambda table: through_csv(table.rename(columns={"value": "y"})),
    "constraint renamed": lambda table: table.rename(columns={"c": "cost"}),
}


@pytest.mark.parametrize("edit", EDITS)
def test_nor_are_those_in_an_edited_table(edit):
    study = abo.Study({"x": abo.Real(0, 1)})
    study.add({"x": 0.1}, 1.0, {"c": -1})
    study.add({"x": 0.9}, 0.0, {"c": 3})
    table = EDITS[edit](study.to_dataframe())
    with pytest.raises(ValueError, match=r"pass constraints=\['(c|cost)'\]"):
        abo.Study(study.space).add(table, "y" if "y" in table else "value")


def test_texts_that_pandas_has_confused_are_refused_with_a_remedy():
    study, text = abo.Study({"python": abo.Categorical(["3.1", "3.10"])}), "python,value\n3.10,1\n"
    with pytest.raises(ValueError, match="dtype=str, keep_default_na=False"):
        study.add(pd.read_csv(io.StringIO(text)))
    study.add(pd.read_csv(io.StringIO(text), dtype=str, keep_default_na=False))
    assert study.best_params == {"python": "3.10"}


CANDIDATES = {
    "random": pd.DataFrame(np.random.default_rng(0).random((12, 3)), columns=list("abc")),
    "logarithmic": pd.DataFrame({"conc": np.logspace(-4, -1, 12)}),
    "sums": pd.DataFrame({"t": np.arange(-0.3, 0.85, 0.1), "s": ["a", "b"] * 6}),
    "far from 0": pd.DataFrame({"t": 1e4 + np.linspace(0, 1e3, 12)}),
}
WRITERS = {
    "csv": through_csv,
    "xlsx": through_xlsx,
    "four digits": lambda table: through_csv(table, float_format="%.4g"),
    "float32": lambda table: table.astype(dict.fromkeys(table.select_dtypes(float), "float32")),
}


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize("kind", CANDIDATES)
def test_a_rounded_candidate_is_that_candidate(kind, writer):
    table = CANDIDATES[kind]
    study = abo.Study(table)
    study.add(WRITERS[writer](table.assign(value=np.arange(12.0))))
    assert [t.params for t in study.feasible_trials] == table.to_dict("records")
    assert study.space.size == len({tuple(point) for point in study.asker.history().tried})


def test_a_result_between_the_candidates_can_be_the_best_and_is_not_moved():
    study = abo.Study(pd.DataFrame({"T": [20, 40, 60, 80], "c": [0.5, 99.5, 60.4, 1]}), "maximize")
    for value, params in enumerate([{"T": 65, "c": 1}, {"T": 63.7, "c": 1}, {"T": 60, "c": 60}]):
        study.add(params, value)
        assert study.best_params == params
    assert study.add({"T": 40, "c": 100}, 9).params["c"] == 100
    assert study.best_value == 2


def test_eighths_are_found_at_two_decimals_and_a_blank_is_no_candidate():
    eighths = pd.DataFrame({"c": np.arange(1, 13) / 8})
    study = abo.Study(eighths)
    study.add(through_csv(eighths.assign(value=1), float_format="%.2f"))
    assert [t.params for t in study.trials] == eighths.to_dict("records")
    study = abo.Study(pd.DataFrame({"c": np.logspace(-1.5, 2, 8)}))
    assert study.add({"c": 0}, 1.0).params == {"c": 0}


def test_thirds_at_two_decimals_make_a_whole():
    whole = abo.Linear(dict.fromkeys("abc", 1), 1, 1)
    study = abo.Study(dict.fromkeys("abc", abo.Real(0, 1)), constraints=whole)
    for share in (0.33, 0.3, 0.34):
        study.add(dict.fromkeys("abc", share), 1.0)
    assert [t.number for t in study.feasible_trials] == [0]


def test_whole_numbers_get_no_allowance():
    whole = abo.Linear(dict.fromkeys("abc", 1), 100, 100)
    study = abo.Study(dict.fromkeys("abc", abo.Integer(0, 100)), constraints=whole)
    study.add({"a": 50, "b": 30, "c": 21}, 1.0)
    assert study.feasible_trials == []


def test_rounded_levels_and_bounds_are_those_levels_and_bounds():
    space = {
        "a": abo.Real(0, 1, step=1 / 3),
        "b": abo.Real(0, 2 / 3),
        "c": abo.Real(0, 1, step=0.3),
    }
    study = abo.Study(space, constraints=[lambda p: p["c"] > 0.92])
    study.add({"a": 0.333, "b": 0.6667, "c": 0.95}, 1.0)
    assert study.best_params == {"a": 1 / 3, "b": 2 / 3, "c": 0.95}
    study.add({"a": 0.3, "b": 0.7, "c": 0.95}, 0.0)
    assert study.best_value == 1


def test_a_limit_is_met_to_the_digits_that_were_written():
    space = {name: abo.Real(0, 100) for name in "abc"}
    study = abo.Study(space, constraints=[abo.Linear(dict.fromkeys("abc", 1), upper=100)])
    for shares in [(33.34, 33.34, 33.33), (50.2, 50, 0), (33.34, 33.34, 33.34)]:
        study.add(dict(zip("abc", shares, strict=True)), 1.0)
    assert [t.number for t in study.feasible_trials] == [0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x;value\n0,5;1\n", "separated by semicolons"),
        ("Plate 1,\nx,value\n0.5,1\n", "read it with skiprows"),
        ("Plate 1\nx,value\n0.5,1\n", "read it with skiprows"),
        ("x,value,value\n0.5,1,2\n", "two columns 'value'"),
        ("x,value\n0.5,TRUE\n", "column 'value' must be a finite number"),
        ("x,value\n0.5,\n", "row 0, column 'value' is empty"),
    ],
)
def test_a_misread_file_of_results_is_refused_by_its_cause(text, message):
    with pytest.raises(ValueError, match=message):
        abo.Study({"x": abo.Real(0, 1)}).add(pd.read_csv(io.StringIO(text)))
