"""Completion: what is offered, and what a real Tab puts on the line of each real shell."""

import json
import shlex
import shutil
import subprocess

import pytest

from cyberlegion.commands.completion import SHELLS
from tests.support import landing_records
from tests.support.waiting import until

# Each starts differently, so that its first two characters complete it.
AWKWARD = [
    "a1 two words",
    'b1 it\'s "so"',
    "c1$(touch ran)`touch ran`",
    "d1:x=y;z&|<>",
    "é1 日本",
    "f1*?[a]{b,c}!x\\n#~",
]
START = {
    "bash": ("bash --norc --noprofile", 'eval "$({} completion bash)"'),
    "zsh": ("zsh -f", "source <({} completion zsh)"),
    "fish": ("fish --no-config --private", "{} completion fish | source"),
}
# Stands in for a program when a line is entered, and writes down the words that the shell made of it.
RECORDER = """#!/bin/sh
case $1 in __complete | completion) exec {real} "$@" ;; esac
printf '%s\\0' "$@" >{record}.new && mv {record}.new {record}
"""


def offered(cli, line):
    """The candidates for the end of `line`, as zsh and fish get them."""
    done = cli.run("__complete", "fish", *line.split(" "))
    assert (done.returncode, done.stderr) == (0, "")
    kind, *lines = done.stdout.splitlines()
    return {lines[0] + each.partition("\t")[0] for each in lines[1:]} if kind == "words" else kind


def test_verbs_flags_and_choices_come_from_the_declarations(legion):
    assert {"unit", "mail", "who", "completion"} <= offered(legion, "")
    assert offered(legion, "--format json agent ") == {"list", "show", "resolve", "path"}
    flags = offered(legion, "send --to a --body x --")
    assert ({"--to", "--subject", "--space"} <= flags, "--body" in flags) == (True, False)
    assert offered(legion, "who --format ") == {"toon", "json", "text"}
    assert offered(legion, "who --format=j") == {"--format=toon", "--format=json", "--format=text"}
    assert offered(legion, "unit nudge x --fields wake,") == {"wake,why"}
    assert offered(legion, "send --body ") == set()
    assert [offered(legion, f"spawn {flag} ") for flag in ("--brief-file", "--cwd")] == ["files", "folders"]


def test_handles_come_from_the_hub_that_the_line_names(legion, ann, tmp_path):
    legion.json("unit", "register", "--standing", "--handle", "boss")
    legion.json("unit", "register", "--handle", "far", "--space", tmp_path / "home" / "other")

    assert offered(legion, "unit close ann ") == {"ann", "boss"}
    assert offered(legion, "send --to ") == {"ann", "boss", "@children", "@all"}
    assert offered(legion, "--owner ") == {"boss"}
    for line in ("--space ~/other unit read ", "unit read --space=$HOME/other "):
        assert offered(legion, line) == {"far"}


def test_branches_and_landings_are_offered(legion, ann, repo):
    person = legion.but(cwd=repo)
    entry = landing_records.recorded(person, "failed")

    assert offered(person, "land add ") == {"ann", "main"}
    assert offered(person, "land add ann --onto ") == {"main"}
    assert offered(person, "land show ") == {entry.id}


def test_definitions_templates_and_panes_are_offered(lead, tmux):
    for path, text in (
        (".agents/agents/reviewer.md", "---\ndescription: |\n  two\n  lines\n---\nReview."),
        (".cyber-mux/templates/dev.json", json.dumps({"panes": [{}]})),
        (".cyber-mux/templates/bad\x1b[2J\nname.json", "{}"),
    ):
        (lead.cwd / path).parent.mkdir(parents=True, exist_ok=True)
        (lead.cwd / path).write_text(text)
    mux = lead.but(program="cyber-mux")
    pane = mux.json("open", "--label", "tests")["pane"]

    assert offered(lead, "spawn --agent ") == offered(lead, "agent show ") == {"reviewer"}
    assert offered(mux, "open --template ") == offered(mux, "template show ") == {"dev"}
    assert offered(mux, "read ") >= {tmux.first_pane, pane, "tests"}
    assert "pageup" in offered(mux, "send keys tests enter ")


def test_completing_creates_no_hub_and_reports_no_error(legion):
    assert offered(legion, "unit read ") == set()
    assert not legion.hub.exists()

    legion.hub.mkdir()
    (legion.hub / "hub.db").write_text("not a database")
    assert offered(legion, "unit read ") == set()
    assert offered(legion.but(program="cyber-mux"), "read ") == set()


class Shell:
    """An interactive shell in a pane, with completion on for both programs."""

    def __init__(self, name, cli, tmux, folder):
        self._tmux, self._record = tmux, folder / "record"
        (folder / "bin").mkdir()
        for program in ("cyberlegion", "cyber-mux"):
            real = cli.but(program=program).argv()[0]
            text = RECORDER.format(real=shlex.quote(real), record=shlex.quote(str(self._record)))
            (folder / "bin" / program).write_text(text)
            (folder / "bin" / program).chmod(0o755)
        start, enable = START[name]
        program, *flags = start.split()
        env = cli.env | {"PATH": f"{folder / 'bin'}:{cli.env['PATH']}", "TERM": "screen"}
        argv = ["env", "-i", *(f"{key}={value}" for key, value in env.items()), shutil.which(program), *flags]
        self._pane = tmux.run("new-window", "-P", "-F", "#{pane_id}", "-c", str(cli.cwd), *argv)
        enabling = "; ".join(enable.format(program) for program in ("cyberlegion", "cyber-mux"))
        assert self.entered(f"{enabling}; cyberlegion ready") == ["ready"]

    def entered(self, keys):
        """The arguments that the program gets when `keys` are typed, and then Enter."""
        self._record.unlink(missing_ok=True)
        self._tmux.run("send-keys", "-t", self._pane, "-l", f"{keys}\n")
        try:
            until(self._record.exists, f"the shell to run {keys!r}")
        finally:
            print(self._tmux.run("capture-pane", "-p", "-t", self._pane).strip())
        return self._record.read_text().split("\0")[:-1]


@pytest.mark.parametrize("name", SHELLS)
def test_a_real_tab_inserts_candidates_literally(name, lead, tmux, tmp_path):
    for handle in (*AWKWARD, "'g1", "$(touch ran)"):
        lead.json("unit", "register", "--standing", "--handle", handle)
    lead.json("unit", "register", "--standing", "--handle", "far", "--space", tmp_path / "other hub")
    lead.but(program="cyber-mux").json("open", "--label", AWKWARD[2])
    (lead.cwd / "my brief.md").touch()
    (lead.cwd / "my folder").mkdir()
    shell = Shell(name, lead, tmux, tmp_path)
    # A Mac's bash 3.2 can't be told to offer only folders.
    offers_files = name == "bash" and subprocess.run(["bash", "-c", "type -t compopt"]).returncode
    folder = "my\\ f" if offers_files else "my"

    for quote in ("", "'", '"'):
        typed = "".join(f"{quote}{handle[:2]}\t" for handle in AWKWARD)
        assert shell.entered(f"cyberlegion unit close {typed}") == ["unit", "close", *AWKWARD]
    for typed, expected in {
        "cyberlegion ma\trep\t--subj\tx": ["mail", "reply", "--subject", "x"],
        "cyberlegion send --to @ch\t--to=a1\t": ["send", "--to", "@children", f"--to={AWKWARD[0]}"],
        "cyberlegion unit close d1:\ta1\\ t\t": ["unit", "close", AWKWARD[3], AWKWARD[0]],
        "cyberlegion unit close \\'\t\\$\t": ["unit", "close", "'g1", "$(touch ran)"],
        "cyberlegion --space '../other hub' --owner f\t": ["--space", "../other hub", "--owner", "far"],
        "cyberlegion who --fields id,han\t": ["who", "--fields", "id,handle"],
        "cyberlegion spawn --brief-file my\\ b\t": ["spawn", "--brief-file", "my brief.md"],
        "cyberlegion spawn --brief-file=my\\ b\t": ["spawn", "--brief-file=my brief.md"],
        f"cyberlegion spawn --cwd {folder}\t.": ["spawn", "--cwd", "my folder/."],
        "cyber-mux rea\tc1\t": ["read", AWKWARD[2]],
    }.items():
        assert shell.entered(typed) == expected
    assert not (lead.cwd / "ran").exists()
