"""Signals that the caller ignores, as under nohup or a supervisor, are ignored by what it starts too."""

import os
import sys

from tests.support.scripts import script
from tests.support.tmux import TmuxServer

SIGNALS = ("SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM", "SIGTSTP", "SIGCHLD")


def ignoring(*names):
    """The words that run a program with those signals ignored."""
    steps = [f"signal.signal(signal.{name}, signal.SIG_IGN)" for name in names]
    code = "; ".join(["import os, signal, sys", *steps, "os.execv(sys.argv[1], sys.argv[1:])"])
    return [sys.executable, "-c", code]


def test_a_unit_is_spawned_and_hears_every_signal_whatever_its_spawner_and_tmux_ignore(
    legion, repo, tmp_path
):
    server = TmuxServer(tmp_path / "tmux", prefix=ignoring(*SIGNALS))
    try:
        lead = legion.but(cwd=repo, **server.env_of(server.first_pane))
        lead.prefix = ignoring(*SIGNALS)
        lead.json("unit", "register", "--handle=lead")
        code = f"import signal as s; print([n for n in {SIGNALS} if s.getsignal(s.Signals[n]) == s.SIG_IGN])"
        os.mkfifo(go := tmp_path / "go")
        unit = lead.json(*script('cat "$0"; "$1" -c "$2"; exit 3'), go, sys.executable, code)
        go.write_text("")

        assert lead.error("mail", "await", "--thread", unit["thread"])["code"] == "unit-gone"
        [notice] = lead.json("inbox")["messages"]
        assert (notice["subject"][-8:], notice["body"].splitlines()[-1]) == ("status 3", "[]")
        assert lead.error(*script("true", "--branch=main"))["code"] == "worktree-conflict"
        assert lead.json("unit", "close", unit["id"])["closed"][0]["kept"] == []
    finally:
        server.stop()
