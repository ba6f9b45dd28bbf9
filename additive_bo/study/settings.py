"""Whether a file holds the study that is asked for."""

import json

from additive_bo.study.storage import FilePath, Settings, StorageError

_FUNCTIONS = "number of constraint functions"


def check_same(stored: Settings, given: Settings, path: FilePath | None) -> None:
    """Raise a StorageError that names the first difference, and says how to go on."""
    theirs, ours = _comparable(stored), _comparable(json.loads(json.dumps(given)))
    for key in theirs | ours:
        if theirs.get(key) != ours.get(key):
            difference = f"{theirs.get(key, 'absent'):.300}, not {ours.get(key, 'absent'):.300}"
            advice = _advice(key, stored)
            raise StorageError(
                f"{path} holds a different study: its {key} is {difference}. {advice}"
            )


def _advice(key: str, stored: Settings) -> str:
    has_functions = stored["space"]["constraint_functions"] > 0
    if key == _FUNCTIONS and has_functions:
        return "Functions are not stored, so pass the same ones again as constraints=[...]"
    load = "Study.load(path, constraints=its_functions)" if has_functions else "Study.load(path)"
    return (
        f"To go on from its results, make a study in a new file, and call add({load}"
        ".to_dataframe()) on it. Give that table a column for any new parameter"
    )


def _comparable(settings: Settings) -> dict[str, str]:
    """What must stay the same for the life of a study. The order of things does not matter."""

    def text(value: object) -> str:
        return json.dumps(value, sort_keys=True, ensure_ascii=False)

    space = settings["space"]
    parts = {"direction": text(settings["directions"])}
    for entry in space["parameters"]:
        order = {"choices": sorted(entry["choices"], key=text)} if "choices" in entry else {}
        parts[f"parameter {entry['name']!r}"] = text(
            {key: value for key, value in (entry | order).items() if key != "literal"}
        )
    rows = {
        text(dict(zip(t["columns"], r, strict=True))) for t in space["tables"] for r in t["rows"]
    }
    parts["list of candidates"] = ", ".join(sorted(rows))
    parts["list of linear constraints"] = text(sorted(space["linear_constraints"], key=text))
    parts[_FUNCTIONS] = text(space["constraint_functions"])
    return parts
