"""`--format text` as a person sees it, in a terminal of a real width."""

import re

import pytest

from tests.support.mail import seed, sql
from tests.support.waiting import until

SENTENCE = "The test shared a cart with its neighbour, so their order decided the total. " * 3
BODY = f"{SENTENCE}\n\n  - a fixture\n  - 日本語"


def screen(cli, tmux, width, *args):
    """The lines that the command prints. One that is too long for the terminal stays one line."""
    argv = ["env", *(f"{name}={value}" for name, value in cli.env.items()), *cli.argv("--format=text", *args)]
    size = ["-x", str(width), "-y", "60"]
    pane = tmux.run("new-session", "-dP", *size, "sh", "-c", '"$@"; echo END; exec cat', "sh", *argv)

    def finished():
        text, end, _ = tmux.run("capture-pane", "-pJ", "-t", pane).partition("END\n")
        return end and [line.rstrip() for line in text.splitlines()]

    return until(finished, "the command to end")


@pytest.mark.parametrize("width", [80, 140])
def test_a_listing_fills_the_width_and_says_when(ann, tmux, width):
    [message] = seed(ann, [BODY], subject="Fixed")
    sql(ann, "UPDATE messages SET sent_at = sent_at - 3 * 3600000")
    sql(ann, "UPDATE units SET status_at = status_at - 2 * 86400000")

    heading, row, _, *hints = screen(ann, tmux, width, "inbox")[3:]
    assert heading.split() == ["ID", "SENDER", "SENT", "READ", "PREVIEW"]
    assert re.fullmatch(rf"  {message}  .+  3h ago  no    Fixed · The test.*…", row)
    assert len(row) == width
    assert f"  cyberlegion mail read {message} --ack" in hints
    assert "2d ago" in screen(ann, tmux, width, "who")[-1]
    assert screen(ann, tmux, width, "who", "--fields=status")[2].split() == ["STATUS"]


@pytest.mark.parametrize("width", [80, 140])
def test_a_whole_body_is_a_wrapped_block(ann, tmux, width):
    seed(ann, [BODY])

    lines = screen(ann, tmux, width, "mail", "thread", "seeded")
    block = lines[lines.index("  body:") + 1 :]
    assert max(map(len, lines)) <= width
    assert " ".join(block).split() == BODY.split()
    assert block[-3:] == ["", "      - a fixture", "      - 日本語"]
