"""What a stop hook lists as running in the background, and how the watcher finds that it is over."""

import contextlib
import json

import pytest

from cyberlegion.legion import harnesses
from cyberlegion.legion.harnesses.screens import Sight
from cyberlegion.legion.hooks import handling
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.lifecycle import states
from cyberlegion.legion.units import changes, outstanding
from cyberlegion.legion.watcher import rules
from cyberlegion.legion.watcher.background import BackgroundWatch


class Session:
    def __init__(self, hub, transcript):
        self.hub, self.transcript = hub, transcript
        self.unit = states.register(hub, "w", "w")
        changes.set_harness(hub, self.unit, "claude")
        self.watch = BackgroundWatch(hub)
        self.hook("UserPromptSubmit")

    def hook(self, name, **payload):
        event = harnesses.load("claude").hear(name, {"transcript_path": str(self.transcript), **payload})
        handling.handle(self.hub, self.unit, event, print)

    def stop(self, *ids):
        self.hook("Stop", background_tasks=[{"id": id, "status": "running"} for id in ids])

    def end(self, id, kind="queue-operation"):
        content = f"<task-notification>\n<task-id>{id}</task-id>\n<status>killed</status>"
        with self.transcript.open("a") as file:
            print(json.dumps({"type": kind, "content": content}), file=file)

    def rests(self, state="idle", **seen):
        self.watch.attend(self.unit, Sight(state, **seen))
        return outstanding.is_at_rest(self.hub, self.unit)


@pytest.fixture
def session(tmp_path, monkeypatch):
    monkeypatch.setattr(rules, "SETTLE", 0)
    monkeypatch.setattr(handling, "_rouse_watcher", lambda *_: None)
    with contextlib.closing(Hub(str(tmp_path / "hub"))) as hub:
        yield Session(hub, tmp_path / "transcript")


def test_work_is_over_when_each_task_has_ended_since_the_stop(session):
    # A subagent that is given more to do keeps its id.
    session.end("agent")
    session.stop("agent", "shell")
    session.end("shell")
    session.end("agent", kind="user")
    assert not session.rests()

    session.end("agent")
    assert session.rests()


def test_the_end_of_work_is_given_time_to_start_a_turn(session, monkeypatch):
    monkeypatch.setattr(rules, "SETTLE", 3600)
    session.stop("shell")
    session.end("shell")
    assert not session.rests()


def test_a_later_stop_or_session_replaces_the_list_and_a_compaction_does_not(session):
    session.stop("shell")
    session.hook("SessionStart", source="compact")
    assert not session.rests()
    session.stop()
    assert session.rests()

    session.stop("shell")
    session.hook("SessionStart", source="resume")
    assert session.rests()


@pytest.mark.parametrize("tasks", [None, "x", [1, None, {}], [{"id": "a", "status": "completed"}]])
def test_a_list_that_is_not_understood_or_has_ended_holds_nothing_back(session, tasks):
    session.hook("Stop", background_tasks=tasks)
    assert session.rests()


def test_work_on_the_screen_lasts_until_an_idle_screen_lacks_it(session):
    session.hub.change("UPDATE units SET pane = '[]'")
    session.stop()
    assert not session.rests(background=True)
    assert not session.rests("unknown")
    assert session.rests()


def test_a_codex_subagent_runs_until_it_is_reported_or_closed_and_never_outlives_a_resume(session):
    def write(payload):
        with session.transcript.open("a") as file:
            print(json.dumps({"payload": payload}), file=file)

    def call(tool, agent, state="running", at=2000):
        item = {"type": "CollabAgentToolCall", "tool": tool, "agents_states": {agent: state}}
        write({"type": "item_completed", "item": item, "started_at_ms": at})

    session.hub.change("UPDATE units SET harness = 'codex', primed_at = 1000")
    session.stop()
    call("spawn_agent", "earlier", at=500)
    write(["CollabAgentToolCall"])
    assert session.rests()

    for agent in "abc":
        call("spawn_agent", agent)
    call("close_agent", "a")
    call("wait", "b", {"completed": "done"})
    assert not session.rests()
    write({"type": "message", "content": [{"text": '<subagent_notification>\n{"agent_path":"c"}'}]})
    assert session.rests()
