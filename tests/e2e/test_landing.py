"""An `edit` unit on a real harness lands a helper's work on its own branch, with nobody asked."""

from pathlib import Path

import pytest

from tests.e2e.worker import Worker
from tests.support.git import git
from tests.support.repositories import commit
from tests.support.scripts import LINGER, script

pytestmark = pytest.mark.lengthy


@pytest.mark.parametrize("harness", ["codex", "claude", "copilot", "gemini", "opencode"])
def test_an_edit_unit_lands_its_helpers_work_from_inside_any_sandbox(rig, harness):
    worker = Worker(rig, harness)
    lead, repo = worker.team.lead, worker.repo
    # A sandbox would let it write neither there, nor the pin.
    git(repo, "config", "cyberlegion.check", f"git for-each-ref refs/cyberlegion > {repo}/.git/seen")
    worker.spawn("--access", "edit", "--handle", "worker")
    as_worker = lead.but(
        CYBERLEGION_AGENT_ID=worker.unit["id"], TMUX_PANE=worker.unit["pane"], cwd=worker.folder
    )
    helper = as_worker.json(*script(LINGER, "--handle", "helper"))
    work = commit(Path(helper["worktree"]), {"helped.txt": "From the helper.\n"})
    before, cli = git(repo, "rev-parse", "main"), f"{lead.argv()[-1]} --confined"

    diff = worker.will(run=f"{cli} unit diff helper")
    itself = worker.will(run=f"{cli} land add worker --onto main")
    landed = worker.will(run=f"{cli} land add helper --wait")

    assert worker.finish() == ["Done"]
    assert not worker.was_blocked()
    assert "helped.txt" in worker.result(diff)
    assert "can't land its own branch" in worker.result(itself)
    assert ",landed," in worker.result(landed)
    assert git(worker.folder, "merge-base", "HEAD", work) == work
    assert (git(worker.folder, "status", "--porcelain"), git(repo, "rev-parse", "main")) == ("", before)
    assert f"{work} commit\trefs/cyberlegion/landings/" in (repo / ".git/seen").read_text()
    assert "landed on" not in str(as_worker.json("inbox")["messages"])
