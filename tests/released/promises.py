"""The releases' snapshots, and what counts as breaking one."""

import json
from pathlib import Path

from tests.released.surface import outline

FOLDER = Path(__file__).parents[1] / "data" / "released"
RELEASES = {path.stem: json.loads(path.read_text()) for path in sorted(FOLDER.glob("*.json"))}


def broken(then, now, where=""):
    """A line for each thing that `then` offered and `now` does not.

    Keys and the items of lists may be added, but nothing may be added to what a caller must give
    (`requires`), nor may released arguments come to conflict. An argument may come to repeat.
    A null says nothing of a value's type.
    """
    if then is None or (now is None and not isinstance(then, dict)):
        return []
    if isinstance(then, list) and isinstance(now, list):
        return [f"{where}: {item} is gone" for item in then if item not in now]
    if not (isinstance(then, dict) and isinstance(now, dict)):
        return [] if then == now else [f"{where}: was {then!r}, is {now!r}"]
    found = []
    for key, value in then.items():
        if key not in now:
            found.append(f"{where}: {key} is gone")
        elif key == "requires":
            found += [f"{where}: now requires {name}" for name in now[key] if name not in value]
        elif key == "repeats" and not value:
            continue
        elif key == "conflicts":
            pairs = [pair for pair in now[key] if pair not in value and set(pair) <= set(then["arguments"])]
            found += [f"{where}: {one} now conflicts with {other}" for one, other in pairs]
        else:
            found += broken(value, now[key], f"{where}/{key}")
    return found


def check_payload(name, payload):
    """Fails unless a real run's JSON has every key that the same run had in each release."""
    # Whether a next step is suggested is no promise.
    now = outline({"help": ["a line"], **payload})
    for version, release in RELEASES.items():
        faults = broken(release["payloads"].get(name), now, name)
        assert not faults, f"{version} printed more: {faults}"
