"""How a model API failure is told from what Gemini CLI, Copilot CLI and OpenCode record and show."""

import json

import pytest

from cyberlegion.legion import harnesses
from cyberlegion.legion.harnesses.failures import Failure
from cyberlegion.legion.harnesses.transcripts import Transcript
from cyberlegion.mux.panes import Screen
from tests.support import recordings
from tests.support.protocols import anthropic, chat_completions, gemini
from tests.support.protocols.errors import refusal
from tests.support.recordings import payload

GEMINI_401 = payload("gemini-transcript-error-401")
COPILOT_401 = payload("copilot-transcript-session.error")
RESET = 1_798_300_000


@pytest.fixture
def transcript(tmp_path):
    def write(*rows):
        path = tmp_path / "transcript.jsonl"
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
        return Transcript(str(path))

    return write


def opencode_hears(error):
    """As the plugin passes an error on."""
    summary = {"name": error["name"], **error.get("data", {})}
    return harnesses.load("opencode").hear("interrupt", {"session_id": "ses_1", "error": summary})


@pytest.mark.parametrize(
    ("name", "cause", "words"),
    [
        ("gemini-transcript-error-401", "login", "Incorrect API key"),
        ("gemini-transcript-error-429", "rate-limit", "Rate limit exceeded"),
        ("gemini-transcript-error-context", "context-full", "The input token count"),
        ("copilot-transcript-session.error", "login", "Authentication failed"),
        ("copilot-transcript-session.error-429", "rate-limit", "Failed to get response"),
        ("copilot-transcript-session.error-context", "context-full", "Failed to get response"),
    ],
)
def test_a_recorded_row_gives_its_cause_once(transcript, name, cause, words):
    harness, rows = harnesses.load(name.partition("-")[0]), transcript(payload(name))

    failure = harness.failure_in(rows)

    assert (failure.cause, failure.message[: len(words)]) == (cause, words)
    assert 1_798_000_000_000 < failure.at < 1_799_000_000_000
    assert harness.failure_in(rows) is None


@pytest.mark.parametrize(
    ("harness", "rows"),
    [
        ("gemini", [GEMINI_401, {"type": "user", "content": [{"text": "again"}]}]),
        ("gemini", [{**GEMINI_401, "type": "gemini"}]),
        ("gemini", [{**GEMINI_401, "type": "info"}]),
        ("gemini", [{"type": "error", "content": "Unknown command: /429"}]),
        ("gemini", [{"type": "error", "content": ["[API Error: "]}, {"$patch": GEMINI_401}]),
        ("copilot", [COPILOT_401, {"type": "user.message"}]),
        ("copilot", [{**COPILOT_401, "agentId": "helper"}]),
        ("copilot", [{"type": "tool.execution_complete", "data": COPILOT_401}]),
    ],
)
def test_an_earlier_turns_error_and_a_mention_of_one_are_no_failure(transcript, harness, rows):
    assert harnesses.load(harness).failure_in(transcript(*rows)) is None


@pytest.mark.parametrize(
    ("harness", "row"),
    [
        ("gemini", {"type": "error", "content": "[API Error: something new, number 429]"}),
        ("gemini", {"type": "error", "content": '[API Error: {"error": {"code": [401]}}]'}),
        ("copilot", {"type": "session.error", "data": {"errorType": "query", "statusCode": 404}}),
        ("copilot", {"type": "session.error", "data": "429", "timestamp": 1}),
    ],
)
def test_an_error_that_is_not_understood_has_no_cause(transcript, harness, row):
    assert harnesses.load(harness).failure_in(transcript(row)).cause is None


def test_geminis_stop_with_no_text_is_a_failure_only_if_the_transcript_says_so(transcript):
    def hear(*rows):
        stop = payload("gemini-AfterAgent-401", transcript_path=transcript(*rows).path)
        return harnesses.load("gemini").hear(None, stop)

    assert hear(GEMINI_401, {"type": "info", "content": "This request failed."}).failure.cause == "login"
    assert hear(GEMINI_401, {"type": "user"}).failure is None


@pytest.mark.parametrize(
    ("status", "cause", "words"), [(401, "login", "Bad key"), (429, "rate-limit", "Rate limit")]
)
def test_opencodes_recorded_error_stops_the_turn(status, cause, words):
    event = opencode_hears(payload(f"opencode-session.error-{status}")["properties"]["error"])
    assert (event.moment, event.failure) == ("stop", Failure(cause, words))


@pytest.mark.parametrize("protocol", [anthropic, chat_completions, gemini])
@pytest.mark.parametrize(
    ("kind", "cause"),
    [
        ("429", "rate-limit"),
        ("500", "server-error"),
        ("401", "login"),
        ("no-credit", "billing"),
        ("context-full", "context-full"),
    ],
)
def test_opencode_may_pass_on_any_vendors_answer(protocol, kind, cause):
    refused = refusal(protocol, kind, RESET)
    data = {"statusCode": refused.status, "responseBody": json.dumps(refused.body)}
    assert opencode_hears({"name": "APIError", "data": data}).failure.cause == cause


def test_opencode_passes_on_when_a_usage_limit_lifts():
    data = {
        "statusCode": 429,
        "responseBody": json.dumps(refusal(chat_completions, "usage-limit", RESET).body),
    }
    failure = opencode_hears({"name": "APIError", "data": data}).failure
    assert (failure.cause, failure.resets_at) == ("usage-limit", RESET * 1000)


def test_opencodes_esc_and_an_older_plugins_error_stay_interruptions():
    older = harnesses.load("opencode").hear("interrupt", {"session_id": "ses_1"})
    for event in (older, opencode_hears({"name": "MessageAbortedError"})):
        assert (event.moment, event.failure) == ("interrupt", None)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("gemini-api-quota", "Usage limit reached for mock-model."),
        ("claude-api-usage-limit-weekly", "You've hit your weekly limit · resets Dec 28, 4:24pm (UTC)"),
    ],
)
def test_a_dialog_about_a_limit_is_blocked_and_names_its_cause(name, words):
    harness, screen = harnesses.load(name.partition("-")[0]), recordings.screen(name)
    failure = harness.failure_on(screen)
    assert (harness.look(screen).state, failure.cause, failure.message) == ("blocked", "usage-limit", words)


@pytest.mark.parametrize("state", ["idle", "busy", "permission"])
@pytest.mark.parametrize("name", ["gemini-api-quota", "claude-api-usage-limit-weekly"])
def test_a_limits_dialog_that_was_only_printed_is_no_failure(name, state):
    harness = name.partition("-")[0]
    printed, screen = recordings.screen(name).rows, recordings.screen(f"{harness}-{state}")
    cursor = (screen.cursor[0], screen.cursor[1] + len(printed))
    shown = Screen([*printed, *screen.rows], cursor, screen.cursor_visible, screen.title)
    assert harnesses.load(harness).failure_on(shown) is None
