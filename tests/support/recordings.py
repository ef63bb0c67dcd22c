"""The screens and hook payloads that were recorded from the real harnesses."""

import json
import re
from pathlib import Path

from cyberlegion.mux.panes import Screen

DATA = Path(__file__).parents[1] / "data"
SCREENS = sorted(path.stem for path in (DATA / "screens").glob("*.ansi"))


def screen(name):
    facts = (DATA / "screens/META.txt").read_text()
    title, x, y, visible = re.search(
        rf"^{name}: cmd=\S+ title=(.*) cursor=(\d+),(\d+) visible=(\d)", facts, re.M
    ).groups()
    rows = (DATA / f"screens/{name}.ansi").read_text().removesuffix("\n").split("\n")
    return Screen(rows, (int(x), int(y)), visible == "1", title)


def payload(name, **changes):
    return {**json.loads((DATA / f"hook-payloads/{name}.json").read_text()), **changes}
