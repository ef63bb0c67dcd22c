"""One table of commands, held against each approver that is ours, the real shells and the declarations."""

import itertools
import json
import shlex
import shutil
import subprocess

import pytest

from cyberlegion.commands import LEGION
from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Command
from cyberlegion.contract import installation
from cyberlegion.contract.errors import CodedError
from cyberlegion.contract.shape import record
from cyberlegion.legion import harnesses
from cyberlegion.legion.harnesses.allowance import BY_NAME, FOR_UNITS, LEAD, MAIL, Allowance
from cyberlegion.legion.harnesses.wiring import Site
from cyberlegion.legion.wiring.wiring_up import Plan
from tests.support.approvers import copilot_approves, copilot_request, opencode_approves
from tests.support.system import UTF8_LOCALE

OURS = "cyberlegion --confined"
MINT = f"{OURS} mail mint"
# What follows OURS, and the words that the program must get for it.
ALLOWED = {
    "who": ["who"],
    "unit who --fields id,status": ["unit", "who", "--fields", "id,status"],
    "unit whoami\n": ["unit", "whoami"],
    "inbox  --unread ": ["inbox", "--unread"],
    "mail --help": ["mail", "--help"],
    "mail read abc --ack --full": ["mail", "read", "abc", "--ack", "--full"],
    "send --to=zoë@far --body 100%": ["send", "--to=zoë@far", "--body", "100%"],
    "send --body-file ./a+b/c:d.md ''": ["send", "--body-file", "./a+b/c:d.md", ""],
    "send 'a; `x` & $(y) > z! *'": ["send", "a; `x` & $(y) > z! *"],
    "send 'one\n\n# two\xa0日本 🙂'": ["send", "one\n\n# two\xa0日本 🙂"],
    "send 'It'\"'\"'s\ndone'": ["send", "It's\ndone"],
    r"send 'It'\''s'": ["send", "It's"],
    r"send 'C:\new' '=ls' '%self'": ["send", r"C:\new", "=ls", "%self"],
    r'''send "it's \"so\"; \$5 (a) \n\\"''': ["send", 'it\'s "so"; $5 (a) \\n\\'],
}
REFUSED = [
    # Another program, or something before ours.
    *(
        f"{start}{MINT}"
        for start in ("./", "A=b ", "true; ", "x", " ", "\n", "\xa0", "\ufeff", "\u2028", "\r")
    ),
    # Verbs that it doesn't name.
    *("", "cyberlegion mail inbox", OURS, f"{OURS} unit", f"{OURS} --space x mail inbox"),
    *(f"{OURS} {verb}" for verb in ("spawn", "unit close x", "task done", "mailbox", "whoami", "sendx")),
    *(f"{OURS} unit who{rest}" for rest in ("'x'", '"x"', "\xa0x", "\ntrue")),
    *(
        f"{MINT} {rest}"
        for rest in (
            # Chained or redirected.
            *("; true", "&& true", "&", "| cat", "\ntrue", "\rtrue", "# '\ntrue\n'", "\\\ntrue"),
            *("> file", "< file", "2>&1", "<(true)", "^file", "--body-file - <<'EOF'\ntext\nEOF"),
            # Expanded by every shell.
            *("$HOME", '"$HOME"', "`true`", '"$(true)"', '"`true`"', r'"\\$(true)"', "*", "?", "[a]", "~"),
            # Expanded, or quoted otherwise, by some.
            *("{a,b}", "(true)", "=ls", "''=ls", "--to==ls", "%self", '"!!"', r"\x41", r'"\`"', '"a\\\nb"'),
            *(r"'\'' ; echo SECOND #'", r"'\' '; echo SECOND #'", r"'a\\b'", r"$'\''; true #'"),
            # Left open, or acted on by a terminal.
            *("'open", '"open', r"\'; true \'", "'\x03'", "'\t'", '"\x1b"', "'\x7f'", "'\x9b'", "'\0'"),
            *("x\xa0", "x\u3000y", "'\ud800'"),
        )
    ),
]
SHELLS = {"sh": [], "bash": ["--norc"], "zsh": ["-f"], "fish": ["--no-config"]}


def approved_by_copilot(commands):
    consent = harnesses.load("copilot").consent
    return [command for command in commands if consent(MAIL.name, copilot_request(command))]


def approved_by_opencode(commands):
    [plugin] = harnesses.load("opencode").allowance(Site("/repo", {}), MAIL)
    return opencode_approves([plugin.text], commands)


def spellings():
    """Every short run of the characters on which shells disagree."""
    runs = (itertools.product("'\"\\ a=%;\n", repeat=length) for length in range(1, 6))
    return [f"{MINT} {''.join(run)}" for run in itertools.chain(*runs)]


def words_got(shell, commands, folder, *, define=""):
    """The words of each run of our program. Nothing else is on PATH, so any other would be complained of."""
    program = folder / "cyberlegion"
    program.write_text("#!/bin/sh\nprintf '%s\\0' \"$@\" END\n")
    program.chmod(0o755)
    (folder / "script").write_text("\n".join([define, *commands]))
    env = {"PATH": str(folder), "HOME": str(folder), "LANG": UTF8_LOCALE}
    argv = [shutil.which(shell), *SHELLS[shell], "script"]
    done = subprocess.run(argv, env=env, cwd=folder, capture_output=True, text=True, input="")
    *runs, rest = done.stdout.split("END\0")
    assert (done.returncode, done.stderr, rest) == (0, "", "")
    return [run.split("\0")[:-1] for run in runs]


@pytest.mark.parametrize("approved", [approved_by_copilot, approved_by_opencode])
def test_an_approver_allows_the_allowed_and_nothing_else(approved):
    starts = (OURS, f"{installation.absolute()} --confined")
    allowed = [f"{start} {rest}" for start in starts for rest in ALLOWED]
    assert approved([*allowed, *REFUSED]) == allowed


def test_the_hook_that_init_gives_copilot_answers(legion):
    legion.json("init", "--harness", "copilot", "--allow-mail", "--no-skills")
    assert copilot_approves(legion, f"{OURS} who")
    assert not copilot_approves(legion, f"{OURS} who; true")


@pytest.mark.parametrize("shell", SHELLS)
def test_an_allowed_command_runs_only_our_program_with_just_those_words(shell, tmp_path):
    got = words_got(shell, [f"{OURS} {rest}" for rest in ALLOWED], tmp_path)
    assert got == [["--confined", *words] for words in ALLOWED.values()]


def test_python_javascript_and_the_shells_agree_on_every_short_spelling(tmp_path, monkeypatch):
    monkeypatch.setattr(installation, "executable", lambda: ["/bin/cyberlegion"])
    monkeypatch.setattr(MAIL, "verbs", ("mail",))
    commands = spellings()
    allowed = list(filter(MAIL.covers, commands))
    assert len(allowed) > 1000
    assert approved_by_opencode(commands) == allowed

    # A function spares thousands of processes.
    body = "printf '%s\\0' {} END"
    posix, fish = (
        "cyberlegion() { " + body.format('"$@"') + "; }",
        f"function cyberlegion; {body.format('$argv')}; end",
    )
    expected = [shlex.split(command)[1:] for command in allowed]
    for shell in SHELLS:
        assert words_got(shell, allowed, tmp_path, define=fish if shell == "fish" else posix) == expected, (
            shell
        )


def reached(allowance):
    """The commands that it spares the prompt, by every name that they have."""
    names = [*LEGION.paths, *LEGION.aliases]
    return {name for name in names if allowance.covers(f"{OURS} {name}")}


def is_confined(name):
    return LEGION.load(LEGION.aliases.get(name, name)).confined


def test_every_confined_command_is_in_an_allowance_and_every_verb_names_one():
    """But for the home view, since a rule for bare `--confined` would take in every verb."""
    confined = set(filter(is_confined, [*LEGION.paths, *LEGION.aliases]))

    assert confined - set().union(*map(reached, BY_NAME.values())) == set()
    for verb in (verb for allowance in BY_NAME.values() for verb in allowance.verbs):
        assert reached(Allowance("one", (verb,))) & confined, verb


def test_allow_mail_grants_what_its_users_agreed_to():
    """A command with more power belongs in another allowance, and so outside the `mail` group."""
    mail = ("send", "reply", "inbox", "read", "ack", "await", "watch", "thread", "sent", "search", "mint")
    others = ("send", "inbox", "who", "unit who", "unit whoami")

    assert set(filter(is_confined, reached(MAIL))) == {*(f"mail {verb}" for verb in mail), *others}


def test_allow_lead_grants_what_its_users_agreed_to():
    units = {f"unit {verb}" for verb in ("spawn", "close", "read", "resume", "register")}
    agents = {f"agent {verb}" for verb in ("list", "show", "resolve", "path")}

    landing = {"unit diff", *(f"land {verb}" for verb in ("add", "list", "show", "cancel"))}
    verbs = ("import", "add", "run", "list", "show", "claim", "done", "stuck", "retry", "cancel", "stop")
    plans = {"run", "task report", *(f"task {verb}" for verb in verbs)}

    assert reached(LEAD) == {*units, *agents, *landing, *plans, "spawn", "mux mode", "mux doctor"}


def test_a_spawned_unit_gets_its_mail_and_only_the_verbs_for_its_own_task():
    assert reached(FOR_UNITS) - reached(MAIL) == {"task done", "task stuck", "task show"}


@pytest.mark.parametrize("name", harnesses.AGENTS)
def test_allow_lead_is_granted_only_by_name_and_is_taken_back(name, tmp_path):
    site = Site(str(tmp_path / "project"), {"HOME": str(tmp_path / "home")})
    (tmp_path / "project").mkdir()

    def init(*granted, remove=False):
        rows = Plan(harnesses.load(name), site, grant=granted, remove=remove).carry_out(dry_run=False)
        return {row["event"]: row["status"] for row in rows if row["event"] in BY_NAME}

    assert init(MAIL) == {"allow-mail": "added"}
    assert init(MAIL) == {"allow-mail": "unchanged"}
    assert init(MAIL, LEAD) == {"allow-mail": "unchanged", "allow-lead": "added"}
    assert init() == {"allow-mail": "unchanged", "allow-lead": "unchanged"}
    assert init(remove=True) == {"allow-mail": "removed", "allow-lead": "removed"}
    assert [path for path in tmp_path.rglob("*") if path.is_file() and "confined" in path.read_text()] == []


def test_a_new_mail_verb_is_refused_until_it_is_declared_confined(monkeypatch):
    def check(**declared):
        command = Command("New", print, shape=record("id"), effect="write", examples=[], **declared)
        monkeypatch.setattr(LEGION, "load", lambda path: command)
        Call(LEGION, "mail forward", {"confined": True}, print).check()

    with pytest.raises(CodedError) as raised:
        check()
    assert raised.value.code == "confined"
    check(confined=True)


@pytest.mark.parametrize("name", [name for name in harnesses.NAMES if name != "command"])
def test_a_harness_spells_no_verb_of_its_own_and_keeps_allowances_apart(name):
    def written(allowance):
        items = harnesses.load(name).allowance(Site("/repo", {"HOME": "/home/me"}), allowance)
        return {(item.file, None) if hasattr(item, "text") else item.value for item in items}, items

    places, items = written(Allowance("allow-other", ("frobnicate",)))
    text = json.dumps([item.text if hasattr(item, "text") else item.value for item in items])

    assert ("--event allow-other" if name == "copilot" else "frobnicate") in text
    assert "confined mail" not in text
    assert places.isdisjoint(written(MAIL)[0])
