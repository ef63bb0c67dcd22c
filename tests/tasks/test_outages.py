"""What strikes all of a plan's workers at once. The rounds are real, and their slow steps only listed."""

import json
import os
from concurrent.futures import Future

import pytest

from cyberlegion.contract.times import now
from cyberlegion.legion.lifecycle.caps import Caps
from cyberlegion.legion.operations import tasks
from cyberlegion.legion.running import room
from cyberlegion.legion.running.jobs import Job, Jobs
from cyberlegion.legion.running.rounds import Rounds
from cyberlegion.legion.settings import Settings
from cyberlegion.legion.tasks import states
from cyberlegion.legion.tasks.record import Spec
from tests.support.board import Board
from tests.support.repositories import commit


class Listed(Jobs):
    def __init__(self):
        self.by_task = {}

    def add(self, kind, task, work):
        self.by_task[task.id] = Job(kind, task, Future())

    def steps(self):
        return [(job.kind.name, job.task.key) for job in self.by_task.values()]


@pytest.fixture
def board(tmp_path, repo, monkeypatch):
    made = Board(tmp_path, repo, monkeypatch)
    yield made
    made.close()


def rounds_of(board, jobs):
    board.hub.change("UPDATE units SET plan = ? WHERE worktree NOTNULL", board.plan.id)
    return Rounds(board.hub, board.plan, 12, Caps(Settings(str(board.repo)), confined=False), jobs)


def test_ten_workers_at_one_usage_limit_use_no_attempt_and_no_more_start(board):
    board.write(script={"command": "true"})
    keys = [f"t{number}-" for number in range(11)]
    with board.hub.transaction():
        states.put(board.hub, board.plan, {key: Spec(key, key, recipe={"harness": "claude"}) for key in keys})
    for key in keys[:10]:
        board.start(key)
    limit = {"cause": "usage-limit", "message": "resets at 3", "since": now(), "retryAt": now() + 3_600_000}
    at_limit = "UPDATE units SET trouble = ?, status_at = ?, conversed = 1 WHERE worktree NOTNULL"
    board.hub.change(at_limit, json.dumps(limit), now())
    jobs = Listed()
    rounds = rounds_of(board, jobs)

    assert rounds.go() is not None and rounds.go() is not None
    assert jobs.steps() == [("START", "script")]
    assert [(board[key].state, board.outcomes(key)) for key in keys[:10]] == [("running", [None])] * 10
    assert [board.mail(f"{key}1") for key in keys[:10]] == [[]] * 10

    board.hub.change("UPDATE units SET trouble = NULL, status = 'working' WHERE worktree NOTNULL")
    rounds.go()
    assert jobs.steps() == [("START", "script"), ("START", keys[10])]
    assert [board[key].attempts for key in keys[:10]] == [1] * 10


def test_a_full_disk_starts_no_unit_costs_no_attempt_and_is_told_once(board, monkeypatch):
    board.write(**{key: {"command": "true", "attempts": 1} for key in ("crashed", "finishing", "next")})
    board.start("crashed")
    worker, path = board.start("finishing")
    commit(path, {"a": "a"})
    crash = """UPDATE units SET status = 'exited', exit_status = 1, status_at = ?, shell = '|||'
               WHERE handle = 'crashed1'"""
    board.hub.change(crash, now())
    board.hub.change("UPDATE units SET status = 'working' WHERE handle = 'finishing1'")
    jobs = Listed()
    rounds = rounds_of(board, jobs)

    with monkeypatch.context() as full:
        disk = os.statvfs(board.repo)
        full.setattr(room, "_BYTES", 2 * disk.f_blocks * disk.f_frsize)
        assert rounds.go() is not None and rounds.go() is not None
        assert jobs.steps() == [("CLOSE", "crashed")]
        assert (board["crashed"].state, board["crashed"].attempts) == ("ready", 0)
        [told] = board.mail("owner")
        assert "starts no new units" in told
        assert tasks.done(worker)["state"] == "landing"

    rounds.go()
    board.land()
    assert (jobs.steps()[-1], board.mail("owner"), board.files()) == (("START", "next"), [], {"a"})
