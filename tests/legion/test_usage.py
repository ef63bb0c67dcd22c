"""Counting tokens, from rows that were recorded from the real harnesses."""

import contextlib
import json
import os
import sqlite3

import pytest

from cyberlegion import Legion, Tokens
from cyberlegion.legion import harnesses
from cyberlegion.legion.harnesses.usage import READERS
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.lifecycle import states
from cyberlegion.legion.units import changes, queries, usage
from cyberlegion.legion.units.record import Status
from tests.support.recordings import payload

NOTHING = {"tokens": None, "cost": None}
# The recording of one request, its id there, and its tokens.
RECORDED = {
    "claude": ("assistant", "msg_78ef57965f7a4058a760ca965132afe0", (32101, 30000, 50)),
    "codex": ("token_usage_record", "resp_dad94ab91f3045b186cd4fa78af05481", (30103, 30000, 50)),
    "copilot": ("session.usage_record", "chatcmpl_a7059f65ac5c4f89b633909e116e96b4", (30124, 30000, 50)),
    "gemini": ("message", "1b2c4a0c-88c1-41d3-aa5c-dca0ff8b1703", (30101, 30000, 70)),
}
EACH = pytest.mark.parametrize("harness", RECORDED)


def request(harness, key, **changed):
    name, recorded_key, _ = RECORDED[harness]
    return json.dumps(payload(f"{harness}-transcript-{name}", **changed)).replace(recorded_key, key) + "\n"


def cost_state(dollars):
    return json.dumps(payload("claude-transcript-cost-state", totalCostUSD=dollars)) + "\n"


def times(harness, number, cost=None):
    counts = [number * count for count in RECORDED[harness][2]]
    return {"tokens": dict(zip(("input", "cached", "output"), counts, strict=True)), "cost": cost}


def append(path, *lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        file.writelines(lines)


@pytest.fixture
def hub(legion):
    with contextlib.closing(Hub(str(legion.hub))) as hub:
        yield hub


@pytest.fixture
def path(tmp_path):
    return tmp_path / "session.jsonl"


def enrol(hub, harness, transcript, name="w", born=1):
    with hub.transaction(durable=False):
        unit = states.import_(hub, name, name, Status.EXITED, {"harness": harness, "created_at": born})
        changes.set_transcript(hub, unit, str(transcript))
    return unit


@EACH
def test_a_request_counts_once_whatever_becomes_of_its_transcript(hub, path, harness):
    enrol(hub, harness, path)
    assert usage.count(hub, "w") == NOTHING

    second = request(harness, "b")
    append(path, request(harness, "a"), request(harness, "a"), second[:-20])
    assert usage.count(hub, "w") == times(harness, 1)
    append(path, second[-20:], request(harness, "a"))
    assert usage.count(hub, "w") == usage.count(hub, "w") == times(harness, 2)

    path.write_text(request(harness, "b") + request(harness, "c"))
    assert usage.count(hub, "w") == times(harness, 3)
    path.write_text("".join(request(harness, key) for key in "dea"))
    assert usage.count(hub, "w") == times(harness, 5)
    path.unlink()
    assert usage.count(hub, "w") == times(harness, 5)
    os.mkfifo(path)
    assert usage.count(hub, "w") == times(harness, 5)


def spoilt(value, junk):
    """`value` with each of its parts in turn replaced."""
    yield junk
    if isinstance(value, dict):
        yield from ({**value, key: each} for key in value for each in spoilt(value[key], junk))


@EACH
def test_no_row_fails_a_count_or_hides_the_next(hub, path, harness):
    enrol(hub, harness, path)
    path.write_bytes(b'\xff"usage" "tokens" "token_usage_record" "session.usage_record"\n')
    for row in (request(harness, "a"), cost_state(1)):
        for junk in (None, True, -1, 10**30, float("nan"), "\ud800\0", [1], {}):
            append(path, *(json.dumps(each) + "\n" for each in spoilt(json.loads(row), junk)))
    before = usage.count(hub, "w")["tokens"]["input"]
    append(path, request(harness, "b"))

    # Copilot's row has a second id, which stands in for a spoilt one.
    assert before == RECORDED[harness][2][0] * (2 if harness == "copilot" else 1)
    assert usage.count(hub, "w")["tokens"]["input"] == before + RECORDED[harness][2][0]


def test_what_a_harness_leaves_out_is_null_and_a_later_row_completes_it(hub, path):
    enrol(hub, "gemini", path)
    append(path, request("gemini", "a", tokens={"input": 5, "output": "many"}))
    assert usage.count(hub, "w")["tokens"] == {"input": 5, "cached": None, "output": None}
    append(path, request("gemini", "a"))
    assert usage.count(hub, "w") == times("gemini", 1)


def test_only_the_new_part_is_read_and_a_count_with_no_news_takes_no_lock(hub, path, monkeypatch):
    enrol(hub, "claude", path)
    append(path, *(request("claude", str(key)) for key in range(1200)))
    assert usage.count(hub, "w") == times("claude", 1200)
    with path.open("r+") as file:
        file.write(request("claude", "x"))
    append(path, request("claude", "new"))
    assert usage.count(hub, "w") == times("claude", 1201)

    monkeypatch.delattr(Hub, "transaction")
    assert usage.count(hub, "w") == times("claude", 1201)


def test_a_second_reader_may_count_while_the_first_is_reading(hub, path, monkeypatch):
    enrol(hub, "claude", path)
    append(path, request("claude", "a"), request("claude", "b"))

    def overtaken(reader, row):
        monkeypatch.undo()
        with contextlib.closing(Hub(hub.root, patience=0.1)) as other:
            assert usage.count(other, "w") == times("claude", 2)
        return reader.use_in(row)

    monkeypatch.setattr(READERS["claude"], "use_in", overtaken)
    assert usage.count(hub, "w") == times("claude", 2)


def test_claudes_cleared_sessions_subagents_and_costs_add_up(hub, path, tmp_path):
    unit = enrol(hub, "claude", path)
    append(path, request("claude", "a"), cost_state(0.25), cost_state(0.25))
    append(path, request("claude", "failure").replace("claude-opus-5-6", "<synthetic>"))
    append(tmp_path / "session/subagents/agent-1.jsonl", request("claude", "b"))
    with hub.transaction():
        changes.set_transcript(hub, unit, str(tmp_path / "next.jsonl"))
    append(tmp_path / "next.jsonl", request("claude", "c"), cost_state(0.1))
    assert usage.count(hub, "w") == times("claude", 3, cost=0.35)

    append(tmp_path / "next.jsonl", request("claude", "d"), cost_state(0.4))
    assert usage.count(hub, "w") == times("claude", 4, cost=0.65)


def test_a_resumed_or_forked_conversation_brings_no_tokens_along(hub, path, tmp_path):
    enrol(hub, "claude", path, "first")
    append(path, request("claude", "a"), cost_state(1))
    usage.count(hub, "first")
    states.close(hub, queries.get(hub, "first"))
    later = {"timestamp": "2100-01-01T00:00:00.000Z"}

    enrol(hub, "claude", tmp_path / "fork.jsonl", "fork")
    append(tmp_path / "fork.jsonl", request("claude", "a"), request("claude", "b"))
    enrol(hub, "claude", path, "resumed", born=4_000_000_000_000)
    append(
        path, request("claude", "in no unit"), cost_state(2), request("claude", "c", **later), cost_state(2.5)
    )

    assert usage.count(hub, "first") == times("claude", 1, cost=1)
    assert usage.count(hub, "fork") == times("claude", 1)
    assert usage.count(hub, "resumed") == times("claude", 1, cost=0.5)


def test_codexs_subagents_are_found_among_other_sessions_and_on_later_days(hub, tmp_path):
    def rollout(day, thread, **meta):
        path = tmp_path / f"s[1]/2026/12/{day}/rollout-{thread * 36}.jsonl"
        first = {"type": "session_meta", "payload": {key: value * 36 for key, value in meta.items()}}
        append(path, json.dumps(first, separators=(",", ":")) + "\n", request("codex", thread))
        return path

    root = rollout(25, "a", session_id="a")
    append(root, json.dumps(payload("codex-transcript-token_count")) + "\n")
    enrol(hub, "codex", root)
    rollout(25, "x", session_id="x")
    rollout(25, "y", session_id="x", parent_thread_id="x")
    assert usage.count(hub, "w") == times("codex", 1)

    child = rollout(25, "b", session_id="a", parent_thread_id="a")
    rollout(26, "c", session_id="a", parent_thread_id="b")
    assert usage.count(hub, "w") == times("codex", 3)
    append(child, request("codex", "more"))
    assert usage.count(hub, "w") == times("codex", 4)


def test_geminis_subagents_are_in_a_folder_named_for_its_session(hub, path, tmp_path):
    enrol(hub, "gemini", path)
    append(path, '{"sessionId": "a-1"}\n', request("gemini", "a"))
    append(tmp_path / "a-1/sub.jsonl", '{"sessionId": ".."}\n', request("gemini", "b"))
    append(tmp_path / "another/sub.jsonl", request("gemini", "c"))
    assert usage.count(hub, "w") == times("gemini", 2)


def test_copilots_transcript_is_known_from_the_start(monkeypatch):
    monkeypatch.setenv("COPILOT_HOME", "/home/dev/wk/home/p/.copilot")
    event = harnesses.load("copilot").hear("sessionStart", payload("copilot-sessionStart"))
    assert event.transcript == payload("copilot-agentStop")["transcriptPath"]


def test_opencode_is_counted_from_its_database(hub, tmp_path, monkeypatch):
    database = tmp_path / "a?b#c%20.db"
    monkeypatch.setenv("OPENCODE_DB", str(database))
    enrol(hub, "opencode", harnesses.load("opencode").hear("start", {"session_id": "main"}).transcript)
    assert usage.count(hub, "w") == NOTHING
    database.write_text("not a database")
    assert usage.count(hub, "w") == NOTHING
    database.unlink()

    def message(ended):
        info = payload("opencode-message.updated")["properties"]["info"]
        return json.dumps(info | {"time": {"created": 5, "completed": ended}})

    with contextlib.closing(sqlite3.connect(database, isolation_level=None)) as db:
        db.execute("CREATE TABLE session AS SELECT 'sub' AS id, 'main' AS parent_id")
        db.execute("CREATE TABLE message (session_id, time_updated, data)")
        rows = [("main", message(10)), ("main", message(10)), ("sub", message(11)), ("other", message(12))]
        rows += [("main", '"tokens'), ("main", message(10**30)), ("main", message(None))]
        db.executemany("INSERT INTO message VALUES (?, 20, ?)", rows)
        tokens = {"input": 60212, "cached": 60000, "output": 100}
        assert usage.count(hub, "w") == {"tokens": tokens, "cost": 0.020136}
        db.execute("UPDATE message SET time_updated = 21, data = ? WHERE rowid = 7", (message(13),))
        assert usage.count(hub, "w")["tokens"]["output"] == 150


def test_close_counts_last_and_the_count_outlives_the_unit_until_gc(legion, hub, path, tmp_path):
    enrol(hub, "claude", path)
    append(path, request("claude", "a"))
    usage.count(hub, "w")
    heading, row = legion.run("who", "--fields", "handle,tokens", "--format", "text").stdout.splitlines()[-2:]
    assert (heading.split(), row.strip()) == (
        ["HANDLE", "TOKENS"],
        "w       input 32101, cached 30000, output 50",
    )
    append(path, request("claude", "b"), cost_state(0.5))
    final = times("claude", 2, cost=0.5).items()

    assert legion.json("unit", "close", "w")["closed"][0].items() >= final

    append(path, request("claude", "c"))
    assert legion.json("unit", "close", "w")["closed"][0].items() >= final
    assert legion.json("who", "--closed")["units"][0].items() >= final
    elsewhere = legion.but(CYBERLEGION_ROOT=str(tmp_path / "elsewhere"))
    elsewhere.json("admin", "migrate", "--from", legion.hub)
    assert elsewhere.json("who", "--closed")["units"][0].items() >= final
    legion.json("admin", "gc", "--older-than", "0", "--apply")
    assert hub.rows("SELECT unit FROM uses UNION SELECT unit FROM transcripts") == []
    assert usage.count(hub, "w") == NOTHING


def test_the_api_has_them(legion, hub, path, monkeypatch):
    monkeypatch.setattr(os, "environ", legion.env)
    monkeypatch.chdir(legion.cwd)
    enrol(hub, "claude", path)
    append(path, request("claude", "a"), cost_state(0.5))
    usage.count(hub, "w")
    with Legion(space=legion.hub) as api:
        for record in (*api.units(), *api.close("w")):
            assert (record.tokens, record.cost) == (Tokens(input=32101, cached=30000, output=50), 0.5)
