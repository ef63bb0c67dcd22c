"""The plugin reaches users who have no checkout."""

import sys
import zipfile

from tests.e2e.test_install import check, snapshot
from tests.plugin.recipes import ROOT, SKILLS


def test_a_wheel_built_from_the_sdist_holds_the_tree_and_init_finds_it(legion, tmp_path):
    check(sys.executable, "-m", "build", "--outdir", tmp_path / "dist", snapshot(tmp_path / "project"))
    [wheel] = (tmp_path / "dist").glob("*.whl")
    zipfile.ZipFile(wheel).extractall(tmp_path / "site")
    packed = tmp_path / "site/cyberlegion/plugin"

    assert tree(packed) == tree(ROOT / "plugin")
    (packed / "skills/set-up-cyberlegion/SKILL.md").write_text("From the wheel\n")
    rows = legion.but(PYTHONPATH=tmp_path / "site").json("init", "--harness", "claude")["skills"]
    assert [row["skill"] for row in rows] == list(SKILLS)
    assert "From the wheel" in (legion.cwd / ".claude/skills/set-up-cyberlegion/SKILL.md").read_text()


def tree(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
