"""Portable keys in herdr's terms. It encodes those that it can name for the pane's keyboard mode."""

from __future__ import annotations

from collections.abc import Sequence

from cyberlegion.mux.keys import parse

# herdr has no names for these. Each is xterm's number and final character.
_SEQUENCES = {
    "home": (1, "H"),
    "end": (1, "F"),
    "insert": (2, "~"),
    "delete": (3, "~"),
    "pageup": (5, "~"),
    "pagedown": (6, "~"),
}


def strokes(names: Sequence[str]) -> list[str | list[str]]:
    """The keys in order, in as few runs as can be: text to write as it is, or herdr's key names."""
    runs: list[str | list[str]] = []
    for key in parse(names):
        if key.name in _SEQUENCES:
            number, final = _SEQUENCES[key.name]
            held = 4 * key.ctrl + 2 * key.alt
            text = (
                f"\x1b[{number};{held + 1}{final}"
                if held
                else f"\x1b[{number if final == '~' else ''}{final}"
            )
        elif len(key.name) == 1 and not (key.ctrl or key.alt):
            text = key.name
        else:
            name = "plus" if key.name == "+" else key.name
            if key.alt:
                name = f"alt+{name}"
            if key.ctrl:
                name = f"ctrl+{name}"
            if runs and isinstance(runs[-1], list):
                runs[-1].append(name)
            else:
                runs.append([name])
            continue
        if runs and isinstance(runs[-1], str):
            runs[-1] += text
        else:
            runs.append(text)
    return runs
