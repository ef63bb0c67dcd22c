"""What a set-up wrote is no work, and what was changed on top of it is. All on real git."""

import os
from pathlib import Path

import pytest

from cyberlegion.contract.errors import CodedError
from cyberlegion.mux import shell_command, worktrees
from cyberlegion.mux.worktrees import back_references, preparing
from tests.support.git import git, make_repo
from tests.support.repositories import commit

COMMIT = "git -c user.name=t -c user.email=t@example.invalid commit -qm work"
SETUP = f"""
    echo new >> lock; rm old; echo 1 > made; ln -s made link; echo 1 > 'staged *'; git add 'staged *'
    echo PORT=1 >> .env; mkdir deps; echo 1 > deps/a
    git clone -q "$UPSTREAM" vendor; echo patch >> vendor/README.md
    git init -q deps/own; cd deps/own; echo 1 > a; git add a; {COMMIT}
"""


def sh(job, command):
    env = {**os.environ, "UPSTREAM": job.main}
    outcome = shell_command.run(f"set -e\n{command}", job.path, env, 60)
    assert outcome.status == 0, outcome.tail


def prepare(repo, command):
    job = worktrees.plan(str(repo), "job")
    worktrees.create(job)
    preparing.begin(job)
    sh(job, command)
    preparing.finish(job)
    return job


@pytest.fixture
def job(repo):
    commit(repo, {"lock": "1\n", "old": "1\n", ".gitignore": "deps/\n.env\n", ".worktreeinclude": ".env\n"})
    (repo / ".env").write_text("KEY=1\n")
    return prepare(repo, SETUP)


def test_what_it_wrote_goes_with_the_worktree(job):
    assert worktrees.untouched(job)
    assert worktrees.commit_edits(job, "Edits") is None
    sh(job, "touch deps/b")
    assert not worktrees.untouched(job)
    assert worktrees.remove(job, force=False) == []


def test_only_the_work_on_top_is_committed_even_if_all_was_staged(job):
    sh(job, "echo 2 >> made; echo 1 > 'staged too'; git add -A")
    worktrees.check_committable(job, wholly=True)
    made = worktrees.commit_edits(job, "Edits")

    assert git(job.main, "diff", "--name-only", job.base, made).splitlines() == ["made", "staged too"]
    assert Path(job.path, "lock").read_text() == "1\nnew\n"
    assert worktrees.remove(job, force=False) == [job.branch]


@pytest.mark.parametrize(
    ("work", "paths"),
    [
        (
            "echo 2 >> lock; echo 2 > old; chmod +x made; ln -sf lock link; echo 2 >> .env",
            [".env", "link", "lock", "made", "old"],
        ),
        ("cp lock deps; echo 2 > lock; git add lock; cp deps/lock .", ["lock"]),
        (f"cp lock deps; echo 2 > lock; {COMMIT} lock; cp deps/lock .", ["lock"]),
        (
            f"echo 2 >> vendor/README.md; cd deps/own; git checkout -q --detach; {COMMIT} --allow-empty; "
            "git checkout -q -",
            ["deps/own", "vendor"],
        ),
    ],
)
def test_a_change_on_top_is_work(job, work, paths):
    sh(job, work)
    with pytest.raises(CodedError) as refusal:
        worktrees.remove(job, force=False)
    assert refusal.value.details["paths"] == paths


@pytest.mark.parametrize("repo", ["submodules"], indirect=True)
def test_a_build_in_a_submodule_is_no_work(repo):
    job = prepare(repo, "echo 1 > lib/inner/built")
    worktrees.check_removable(job, force=False)
    sh(job, "echo 2 > lib/inner/built")
    assert worktrees.edits(job) == ["lib"]


def test_copies_that_lead_back_are_found(tmp_path):
    repo = make_repo(tmp_path / "shop")
    commit(repo, {".gitignore": "_*\n", ".worktreeinclude": "_*\n", "packages/ui/index.js": ""})
    leading = {
        "_a/site-packages/shop.pth": f"{repo}\n",
        "_b/site-packages/__editable___shop_finder.py": f"MAPPING = {{'shop': '{repo}/src'}}\n",
        "_c/site-packages/shop.egg-link": f"{repo}/src\n.",
        "_d/bin/pytest": f"#!{repo}/_d/bin/python\n",
    }
    harmless = {"_e/other.pth": f"{repo}-other/src\n", "_e/notes": str(repo), "_e/bin/x": "#!/bin/sh\n"}
    for path, text in (leading | harmless).items():
        (repo / path).parent.mkdir(parents=True, exist_ok=True)
        (repo / path).write_text(text)
    (repo / "_e/ui").symlink_to("../packages/ui")
    (repo / "_env").symlink_to(repo / "README.md")
    (repo / "_modules").symlink_to(repo / "packages")

    job = prepare(repo, "true")
    assert back_references.find(job) == [*leading, "_modules"]
    sh(job, "pwd > _a/site-packages/shop.pth; rm -r _b _c _d _modules")
    assert back_references.find(job) == []
