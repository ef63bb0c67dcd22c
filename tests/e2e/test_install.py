"""The product as users get it: from a wheel, and from a git URL, used outside the checkout."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.e2e.team import Team
from tests.support.cli import BIN, scratch_env
from tests.support.git import git

ROOT = Path(__file__).parents[2]


def check(*argv, **options):
    done = subprocess.run(list(map(str, argv)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def snapshot(folder):
    """A repository that holds the working tree as it is now, committed or not."""
    for name in git(ROOT, "ls-files", "--cached", "--others", "--exclude-standard").splitlines():
        if (ROOT / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(ROOT / name, folder / name, follow_symlinks=False)
    git(folder, "init", "--quiet")
    git(folder, "add", ".")
    git(folder, "commit", "--quiet", "--message=Snapshot")
    return folder


def installed(tmp_path, source):
    """The `cyberlegion` of a new environment, with its source gone."""
    project = snapshot(tmp_path / "project")
    requirement = f"git+file://{project}"
    if source == "wheel":
        check(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path / "dist", project)
        [requirement] = (tmp_path / "dist").glob("*.whl")
    check(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    check(sys.executable, "-m", "pip", "--python", tmp_path / "venv/bin/python", "install", requirement)
    shutil.rmtree(project)
    return tmp_path / "venv/bin/cyberlegion"


@pytest.mark.timeout(400)
@pytest.mark.parametrize(("source", "harness"), [("wheel", "claude"), ("git", "codex")])
def test_the_main_job_runs_from_an_installed_copy(rig, tmp_path, source, harness):
    team = Team(rig, program=installed(tmp_path, source))
    team.will_answer(harness, "fix the flaky test", "Done")

    unit = team.spawn(harness, "--wait")

    assert unit["reply"]["body"] == "Done"
    assert rig.model.heard(harness, f"{tmp_path}/venv/bin/cyberlegion --confined mail read")
    assert team.lead.but(program=tmp_path / "venv/bin/cyber-mux").json("mode") == {
        "mode": "tmux",
        "canSpawn": True,
    }


def test_the_examples_do_their_jobs(tmp_path):
    printed = check(ROOT / "examples/run.sh", env=scratch_env(tmp_path), cwd=BIN)

    for answer in ("Ran 2 tests", "OK", "TODO: charge by weight", "Fix typos in the README (editor-"):
        assert answer in printed
    assert "cart.py: 2 functions: total, shipping" in printed
    assert not (tmp_path / "hub").exists()


@pytest.mark.lengthy
@pytest.mark.timeout(180)
def test_the_example_plan_meets_each_mishap(tmp_path):
    printed = check(ROOT / "examples/run.sh", "plan", env=scratch_env(tmp_path), cwd=BIN)

    rows = r"^ *(\w+) +(done|parked) +(\d) "
    tasks = re.findall(rows, printed, re.MULTILINE)
    assert tasks == re.findall(rows, (ROOT / "README.md").read_text(), re.MULTILINE)
    assert len(tasks) == 7
    conflicting, jointly_red, falsely_claimed = printed.split("$ cyberlegion task show")[1:]
    assert re.search("fail +it conflicts.*finish", conflicting, re.DOTALL)
    assert re.search("fail +the check exited.*finish", jointly_red, re.DOTALL)
    assert re.search("park +the check exited", falsely_claimed)
    landed = re.findall(r"^\w{7,} (.*)", printed.partition("$ git log")[2], re.MULTILINE)
    assert len(landed) == 6 and "Add refunds" not in landed
    assert not (tmp_path / "hub").exists()
