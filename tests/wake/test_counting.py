"""When a watcher counts its unit's tokens."""

import psutil
import pytest

from tests.legion.test_usage import append, request, times
from tests.support.waiting import until


@pytest.mark.lengthy
def test_a_session_that_a_person_started_is_counted_in_a_turn_after_it_and_at_its_exit(stage, tmp_path):
    path, hooks = tmp_path / "session.jsonl", stage.harness()

    def until_counted(number):
        def tokens():
            return stage.cli.but(CYBERLEGION_AGENT_ID=hooks.id).json("unit", "whoami")["tokens"]

        until(lambda: tokens() == times("claude", number)["tokens"], f"{number} requests to be counted", 40)

    for event in ("SessionStart", "UserPromptSubmit"):
        hooks.fire(event, transcript_path=str(path))
    append(path, request("claude", "a", timestamp=None))
    until_counted(1)
    append(path, request("claude", "later", timestamp=None))
    until_counted(2)
    assert stage.column(hooks, "status") == "working"

    append(path, request("claude", "b", timestamp=None))
    hooks.fire("Stop", transcript_path=str(path))
    until_counted(3)

    hooks.fire("UserPromptSubmit", transcript_path=str(path))
    append(path, request("claude", "c", timestamp=None))
    psutil.Process(hooks.agent.pid).kill()
    until(lambda: not stage.watchers(), "the watcher to end")
    assert stage.cli.json("who")["units"][0]["tokens"] == times("claude", 4)["tokens"]
