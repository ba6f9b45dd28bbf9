"""Any sequence of calls leaves a study as it leaves a plain list."""

from dataclasses import replace

import numpy as np
import pytest

import additive_bo as abo

SPACE = {"x": abo.Real(0, 1), "n": abo.Integer(1, 50), "c": abo.Categorical(["a", (1, 2), None])}
MAX_RESULTS = 4  # with more, a study would fit a model


def best_of(trials):
    feasible = [
        t
        for t in trials
        if t.state == "complete" and t.params["x"] <= 1 and (t.constraints["c"] or 1) < 0
    ]
    return max(feasible, key=lambda t: t.value, default=None)


@pytest.mark.parametrize("seed", range(12))
def test_a_study_follows_a_plain_list(seed, tmp_path):
    rng, path, expected = np.random.default_rng(seed), tmp_path / "s.db", []
    studies = [abo.Study(SPACE, "maximize", seed, path) for _ in range(2)]
    for _ in range(60):
        study = studies[rng.integers(2)]
        action = rng.choice(["ask", "ask", "tell", "tell", "fail", "add", "reload", "spoil"])
        has_room = sum(t.state == "complete" for t in expected) < MAX_RESULTS
        old = expected[rng.integers(len(expected))] if expected else None
        value, measured = rng.normal(), {"c": rng.normal() if rng.random() < 0.7 else None}
        result = {"state": "complete", "value": value, "constraints": measured}
        if action == "ask":
            trial = study.ask()
            assert trial.params not in [
                t.params for t in expected if t.state != "failed" or t.avoid
            ]
            expected.append(abo.Trial(len(expected), trial.params))
        elif action == "add" and has_room:
            params = {"x": 1.5 * rng.random(), "n": 3, "c": (1, 2)}
            study.add(params, value, measured)
            expected.append(abo.Trial(len(expected), params, **result))
        elif action == "reload":
            studies[0] = abo.Study.load(path)
        elif action == "spoil":  # what a study hands out is a copy
            for trial in study.trials + study.feasible_trials:
                trial.params.clear()
                trial.constraints["c"] = -1
        elif old is None or action == "add":
            continue
        elif old.state == "complete" and old.constraints["c"] is None and action == "tell":
            study.tell(old, None, measured)
            expected[old.number] = replace(old, constraints=measured)
        elif old.state != "pending":
            with pytest.raises(ValueError, match="already told"):
                study.tell(old, value, measured) if action == "tell" else study.fail(old)
        elif action == "tell" and has_room:
            study.tell(old, value, measured)
            expected[old.number] = replace(old, **result)
        else:
            study.fail(old.number, "why", avoid=value > 0)
            expected[old.number] = replace(old, state="failed", reason="why", avoid=value > 0)
        for study in studies:
            assert study.trials == expected
            assert study.pareto_front == ([best_of(expected)] if best_of(expected) else [])
    assert abo.Study(SPACE, "maximize").add(study.to_dataframe()) == expected
