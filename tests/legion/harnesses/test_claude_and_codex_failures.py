"""The API failures that Claude Code and Codex were recorded reporting."""

import json

import pytest

from cyberlegion.legion import harnesses
from cyberlegion.legion.harnesses.transcripts import Transcript
from tests.support.recordings import payload

CLAUDE, CODEX = harnesses.load("claude"), harnesses.load("codex")


@pytest.fixture
def after(tmp_path):
    """Adds rows to a transcript, and returns the failure that a harness then finds."""
    path = tmp_path / "transcript.jsonl"
    transcript = Transcript(str(path))

    def add(harness, *rows):
        with path.open("a") as file:
            file.writelines(f"{json.dumps(row)}\n" for row in rows)
        return harness.failure_in(transcript)

    return add


def codex_row(name):
    return payload(f"codex-transcript-{name}")


@pytest.mark.parametrize(
    ("name", "cause"),
    {
        "401": "login",
        "429": "rate-limit",
        "500": "server-error",
        "529": "server-error",
        "stall": "server-error",
        "billing": "billing",
        "context": "context-full",
        "usage-limit": "usage-limit",
    }.items(),
)
def test_claudes_hook_gives_the_cause(name, cause):
    recorded = payload(f"claude-StopFailure-{name}")
    failure = CLAUDE.hear("StopFailure", recorded).failure
    assert (failure.cause, failure.message) == (cause, recorded["last_assistant_message"])


def test_a_failed_compaction_ends_no_turn_and_an_unknown_error_has_no_cause():
    assert CLAUDE.hear("StopFailure", payload("claude-StopFailure-compaction")) is None
    for error in ("invalid_request", "something_new", ["rate_limit"]):
        assert (
            CLAUDE.hear("StopFailure", payload("claude-StopFailure-429", error=error)).failure.cause is None
        )


def test_claudes_transcript_gives_a_limits_reset(after):
    limit = payload("claude-transcript-usage-limit")
    failure = after(CLAUDE, payload("claude-transcript-assistant"), limit, {"type": "system"})
    assert (failure.cause, failure.resets_at, failure.continues) == ("usage-limit", 1798222726000, True)
    assert failure.at == 1798215528179
    assert after(CLAUDE) is None

    assert not after(CLAUDE, limit | {"quotaLimits": {"rateLimitType": "seven_day"}}).continues
    assert after(CLAUDE, limit, {"type": "user"}) is None
    assert after(CLAUDE, limit | {"isSidechain": True}) is None
    assert after(CLAUDE, limit | {"message": 7, "quotaLimits": [], "timestamp": 7}).resets_at is None


@pytest.mark.parametrize(
    ("name", "cause"),
    {
        "401": "login",
        "429": "rate-limit",
        "500": "server-error",
        "503": "server-error",
        "stall": "server-error",
        "context": "context-full",
        "usage-limit": "usage-limit",
    }.items(),
)
def test_codexs_transcript_gives_the_cause(after, name, cause):
    row = codex_row(f"task_complete-{name}")
    failure = after(CODEX, row)
    assert (failure.cause, failure.message) == (cause, row["payload"]["error"]["message"])
    assert after(CODEX, row, codex_row("task_complete")) is None
    assert after(CODEX, row, {"payload": {"type": "task_started"}}) is None


def test_codexs_reset_is_that_of_the_full_window_even_if_its_row_was_read_earlier(after):
    assert after(CODEX, codex_row("token_count-usage-limit")) is None
    assert after(CODEX, codex_row("task_complete-usage-limit")).resets_at == 1798222722000


@pytest.mark.parametrize("info", ["other", 7, {}, [], {"http_connection_failed": {"http_status_code": 404}}])
def test_what_codex_says_in_another_way_has_no_cause(after, info):
    error = {"message": "no such model", "codex_error_info": info}
    failure = after(CODEX, {"payload": {"type": "task_complete", "error": error}})
    assert (failure.cause, failure.message) == (None, "no such model")
