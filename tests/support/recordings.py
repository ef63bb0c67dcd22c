"""The screens and hook payloads that were recorded from the real harnesses."""

import json
import re
import socket
from pathlib import Path

from cyberlegion.mux.panes import Screen

DATA = Path(__file__).parents[1] / "data"
SCREENS = sorted(path.stem for path in (DATA / "screens").glob("*.ansi"))
# Saved by tests/e2e/test_looks.py: a file for each harness and look, with a screen for each state.
LOOKS = DATA / "screens/looks"
# What can come between two letters of a path that is wrapped or styled.
_GAP = r"((?:\x1b\[[0-9;:]*m|[\s│┃])*)"


def screen(name):
    facts = (DATA / "screens/META.txt").read_text()
    title, x, y, visible = re.search(
        rf"^{name}: cmd=\S+ title=(.*) cursor=(\d+),(\d+) visible=(\d)", facts, re.M
    ).groups()
    rows = (DATA / f"screens/{name}.ansi").read_text().removesuffix("\n").split("\n")
    return Screen(rows, (int(x), int(y)), visible == "1", title)


def looks(name):
    """The screens of one harness and look, by the name of their state."""
    saved = json.loads((LOOKS / f"{name}.json").read_text())
    return {
        state: Screen(it["rows"], tuple(it["cursor"]), it["visible"], it["title"])
        for state, it in saved.items()
    }


def save_looks(name, screens, folders):
    """The names of `folders` are crossed out letter for letter, so that the layout stays."""
    secrets = [text for folder in folders for text in (str(folder), folder.name, f"{folder.parent.name}/")]
    secrets.append("pytest-of")  # What a narrow pane leaves of the scratch folder.
    saved = {
        state: {
            "title": _crossed_out(it.title, secrets).replace(socket.gethostname(), "host"),
            "cursor": it.cursor,
            "visible": it.cursor_visible,
            "rows": _crossed_out("\n".join(it.rows), secrets).split("\n"),
        }
        for state, it in screens.items()
    }
    LOOKS.mkdir(exist_ok=True)
    (LOOKS / f"{name}.json").write_text(json.dumps(saved, indent=0, ensure_ascii=False) + "\n")


def _crossed_out(text, secrets):
    for secret in secrets:
        letters = re.sub(r"\w", "x", secret)
        crossed = "".join(rf"\g<{index}>{letter}" for index, letter in enumerate(letters[1:], 1))
        text = re.sub(_GAP.join(map(re.escape, secret)), letters[0] + crossed, text)
    return text


def payload(name, **changes):
    return {**json.loads((DATA / f"hook-payloads/{name}.json").read_text()), **changes}
