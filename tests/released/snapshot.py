"""Write a release's promises to tests/data/released: `python -m tests.released.snapshot COMMIT`."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.released.promises import FOLDER
from tests.support.released import ROOT, Installation, extract

CONTRACT = "tests/test_contract.py::test_success_and_failure_keep_the_contract_in_every_format"


def take(commit, folder):
    (folder / "tree").mkdir()
    tree = extract(commit, folder / "tree")
    python = Installation(folder / "venv", tree).python
    env = {**os.environ, "PYTHONPATH": str(Path(__file__).parent), "SNAPSHOT": str(folder / "snapshot")}
    subprocess.run([python, "-m", "pytest", "-q", "-p", "recording", CONTRACT], cwd=tree, env=env, check=True)
    return {"commit": commit, **json.loads((folder / "snapshot").read_text())}


def layout(value, indent=""):
    """JSON in which whatever fits on a line takes one."""
    line = json.dumps(value, sort_keys=True)
    if len(line) <= 100 or not isinstance(value, dict):
        return line
    rows = (f"{indent} {json.dumps(key)}: {layout(value[key], indent + ' ')}" for key in sorted(value))
    return "{\n" + ",\n".join(rows) + f"\n{indent}}}"


if __name__ == "__main__":
    [name] = sys.argv[1:]
    commit = subprocess.check_output(
        ["git", "-C", ROOT, "rev-parse", f"{name}^{{commit}}"], text=True
    ).strip()
    with tempfile.TemporaryDirectory() as scratch:
        snapshot = take(commit, Path(scratch))
    (FOLDER / f"{snapshot['version']}.json").write_text(layout(snapshot) + "\n")
