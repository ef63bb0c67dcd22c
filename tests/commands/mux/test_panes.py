"""The pane verbs of `cyber-mux`, and the "Panes" failure cases, on every multiplexer."""

import json
import shlex
import sys

import pytest

from cyberlegion.mux.driving import fresh_match, pattern
from cyberlegion.mux.panes import PLACEMENTS
from tests.mux.backend_suite import RECORDER
from tests.support.cli import finish
from tests.support.waiting import until


def ids(mux):
    return [pane["id"] for pane in mux.json("list")["panes"]]


def recorder(mux, file):
    """A pane that writes down every byte it gets."""
    command = shlex.join([sys.executable, "-c", RECORDER, str(file), ""])
    pane = mux.json("open", "--launch", command)["pane"]
    until(file.exists, "the recorder")
    return pane


@pytest.mark.parametrize("at", PLACEMENTS)
def test_a_label_finds_the_pane_at_every_placement_and_survives_a_title(mux, at):
    pane = mux.json("open", "--at", at, "--label", "work", "--launch", r"printf '\033]2;other\007ready\n'")[
        "pane"
    ]

    assert mux.json("wait", "work", "--regex", "^ready$") == {"pane": pane, "matchedLine": "ready"}
    assert mux.json("close", "work") == {"pane": pane}
    assert pane not in ids(mux)


@pytest.mark.parametrize(
    ("locator", "code"),
    [("work", "pane-not-found"), ("%99", "pane-not-found"), ("1", "pane-not-found"), ("", "usage-error")],
)
def test_a_locator_that_matches_nothing_touches_nothing(mux, locator, code):
    mux.json("open", "--label", "worker-long")
    before = ids(mux)

    assert mux.error("close", locator)["code"] == code
    assert ids(mux) == before


def test_an_id_outranks_a_label_and_a_label_may_look_like_an_id(mux, server):
    mux.json("open", "--label", server.first_pane)
    odd = mux.json("open", "--label", "%99")["pane"]

    assert [mux.json("exists", name)["pane"] for name in (server.first_pane, "%99")] == [
        server.first_pane,
        odd,
    ]


def test_two_labels_are_ambiguous_and_each_candidate_is_a_retry(mux):
    panes = [mux.json("open", "--label", "twin")["pane"] for _ in range(2)]
    error = mux.error("send", "text", "twin", "x")

    assert (error["code"], error["exit"]) == ("ambiguous-pane", 2)
    assert error["candidates"] == [{"id": pane, "label": "twin", "cwd": str(mux.cwd)} for pane in panes]


def test_exists_answers_with_a_word_and_its_exit_status(mux, server):
    answers = [mux.run("exists", name) for name in (server.first_pane, "nowhere")]

    assert [(done.stdout, done.returncode) for done in answers] == [("live\n", 0), ("gone\n", 1)]
    assert json.loads(mux.run("exists", "nowhere", "--format=json").stdout)["live"] is False


def test_awkward_text_arrives_byte_for_byte(mux, tmp_path):
    pane = recorder(mux, tmp_path / "got")
    texts = ["hi;", "-n", "-R x", "Enter", "#{x}", "🙂", "x" * 20_000]
    for text in texts:
        mux.json("send", "text", pane, text)
    mux.json("send", "text", pane, "--", "--full")
    mux.json("send", "text", pane, "-", stdin="a\r\nb\n")
    assert mux.error("send", "keys", pane, "a", "Entr")["exit"] == 2
    mux.json("send", "keys", pane, "ctrl+a", "-")
    mux.json("submit", pane, "end")

    expected = "".join([*texts, "--full", "a\r\nb\n", "\x01-", "end\r"]).encode()
    until(lambda: (tmp_path / "got").read_bytes() == expected, "exactly those bytes")


def test_cwd_label_and_env_are_literal_and_a_missing_folder_is_an_error(mux):
    text = "a #(touch ran) #{x}\t;"
    (mux.cwd / text).mkdir()
    pane = mux.json(
        "open", "--cwd", text, "--label", text, "--env", f"V={text}", "--launch", 'printf %s "$V" > v'
    )
    until(
        lambda: (mux.cwd / text / "v").exists() and (mux.cwd / text / "v").read_text() == text, "the variable"
    )

    [row] = [row for row in mux.json("list")["panes"] if row["id"] == pane["pane"]]
    assert (row["label"], row["cwd"]) == (text, str(mux.cwd / text))
    assert not list(mux.cwd.rglob("ran"))
    assert mux.error("open", "--cwd", "absent")["code"] == "path-not-found"
    assert len(ids(mux)) == 2


def test_a_launched_command_is_the_foreground_job_and_leaves_a_shell(mux):
    pane = mux.json("open", "--launch", "exec tail -f /dev/null")["pane"]
    until(lambda: mux.json("list")["panes"][-1]["command"] == "tail", "the command to be listed")

    mux.json("send", "keys", pane, "ctrl+c")
    mux.json("submit", pane, "echo $((6 * 7))")
    assert mux.json("wait", pane, "--regex", "42$")["pane"] == pane


def test_read_gives_just_the_lines_asked_for(mux):
    pane = mux.json("open", "--launch", "seq 100; exec cat")["pane"]
    mux.json("wait", pane, "--regex", "^100$")

    assert mux.json("read", pane, "--lines", "3") == {"pane": pane, "text": "98\n99\n100", "truncated": True}
    assert mux.json("read", pane)["help"] == [f"cyber-mux read {pane} --format json --full"]
    assert mux.run("read", pane, "--full", "--format", "text").stdout.endswith(
        "".join(f"{n}\n" for n in range(1, 101))
    )


def test_wait_new_ignores_the_word_in_the_typed_command(mux, server):
    pane = server.first_pane
    mux.json("submit", pane, "read go; while sleep 0.1; do echo finished; done")
    assert "read go" in mux.json("wait", pane, "--match", "finished")["matchedLine"]
    assert (
        mux.error("wait", pane, "--match", "finished", "--new", "--timeout", "300ms")["code"] == "timed-out"
    )

    waiter = mux.start("wait", pane, "--match", "finished", "--new")
    mux.json("submit", pane)
    assert finish(waiter)["matchedLine"] == "finished"


@pytest.mark.parametrize(
    ("before", "now", "expected"),
    [
        (["ok", "$"], ["ok", "$"], None),
        (["ok", "$"], ["ok", "$ make", "ok"], "ok"),
        (["a", "ok", "b"], ["ok", "b", "c"], None),
        (["ok so far"], ["ok so far..."], None),
        (["testing... o"], ["testing... ok"], "testing... ok"),
    ],
)
def test_only_a_line_or_an_ending_that_was_not_there_is_new(before, now, expected):
    assert fresh_match(before, now, pattern("ok", None)) == expected


def test_a_bad_pattern_is_a_usage_error(mux, server):
    assert mux.error("wait", server.first_pane, "--regex", "(")["code"] == "usage-error"


@pytest.mark.parametrize("verb", [["list"], ["exists", "work"], ["open"]])
def test_a_server_that_is_down_is_no_mux(mux, server, verb):
    server.stop()
    assert mux.error(*verb)["code"] == "no-mux"


@pytest.mark.parametrize(
    ("name", "variable"),
    [
        ("screen", "STY"),
        ("zellij", "ZELLIJ"),
        ("wezterm", "WEZTERM_PANE"),
        ("cmux", "CMUX_SURFACE_ID"),
        ("orca", "ORCA_WORKTREE_ID"),
    ],
)
def test_other_multiplexers_are_refused_by_name(legion, name, variable):
    mux = legion.but(program="cyber-mux", CYBER_MUX=name, **{variable: "1"})
    error = mux.error("list")

    assert (error["code"], name in error["message"]) == ("backend-unsupported", True)
    assert (mux.json("doctor")["mux"], mux.json("mode")["mode"]) == (name, "none")
