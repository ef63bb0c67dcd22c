"""`maxUnits` and `maxDepth`."""

import contextlib
import os
import signal

from tests.support.cli import finish
from tests.support.git import git
from tests.support.scripts import LINGER, is_running, script
from tests.support.waiting import until


def test_a_script_that_spawns_itself_stops_at_the_last_generation(lead, tmp_path):
    git(lead.cwd, "config", "cyberlegion.maxDepth", "3")
    again = tmp_path / "again.sh"
    again.write_text(
        f"said=$(cyberlegion spawn --harness command --task x --cwd . -- sh {again}) ||\n"
        f'    cyberlegion send --to lead --thread end --body "$said"\n{LINGER}\n'
    )

    lead.json(*script(f"exec sh {again}", "--cwd", "."))

    [told] = lead.json("mail", "await", "--thread", "end", "--timeout", "60s")["messages"]
    assert "code: limit-reached" in told["body"]
    assert "This is final: don't retry" in told["body"]
    assert lead.json("who")["count"] == 1 + 3


def test_of_thirty_spawns_one_gets_the_last_place(lead):
    git(lead.cwd, "config", "cyberlegion.maxUnits", "2")
    lead.json(*script(LINGER, "--cwd", "."))

    racers = [lead.start(*script(LINGER)) for _ in range(30)]

    codes = [finish(racer).get("error", {}).get("code") for racer in racers]
    assert (codes.count(None), codes.count("limit-reached")) == (1, 29)
    assert lead.json("who", "--all")["count"] == 1 + 2
    assert len(git(lead.cwd, "branch").splitlines()) == 1 + 1


def test_a_dead_unit_leaves_its_place_and_needs_one_to_resume(lead, tmp_path):
    git(lead.cwd, "config", "cyberlegion.maxUnits", "1")
    pids = tmp_path / "pids"
    first = lead.json(*script(f"echo $PPID $$ > {pids}; {LINGER}", "--cwd", "."))
    # With its watcher killed first, nobody records the exit.
    for pid in until(lambda: pids.exists() and pids.read_text().split(), "the script to start"):
        with contextlib.suppress(ProcessLookupError):
            os.kill(int(pid), signal.SIGKILL)
        until(lambda: not is_running(pid), "it to end")  # noqa: B023

    second = lead.json(*script(LINGER, "--cwd", "."))

    assert lead.error("unit", "resume", first["id"])["code"] == "limit-reached"
    lead.json("unit", "close", second["id"])
    assert lead.json("unit", "resume", first["id"])["id"] == first["id"]
