"""The output contract, held for every declared command of both programs.

A new command needs one line in `CASES`.
"""

import json
import re
import shlex
import signal
import subprocess
from pathlib import Path
from typing import NamedTuple

import pytest
import toon_format

from cyberlegion.commands import LEGION, PROGRAMS
from cyberlegion.commands.call import Call
from cyberlegion.contract.errors import CODES
from cyberlegion.frontends.cli import main
from cyberlegion.frontends.cli.mending import ANY_FLAG
from cyberlegion.frontends.cli.parser import ParsedLine
from tests.released.promises import check_payload
from tests.support import gates, landing_records
from tests.support.git import git
from tests.support.mail import seed
from tests.support.scripts import LINGER, script


class Case(NamedTuple):
    """Arguments that work, arguments that fail and with which code, and the keys that users rely on.

    `{name}` is a property of `World`. Leading `NAME=value` words are variables. `rows[a b]` gives
    the keys of a list's rows.
    """

    works: str | None
    fails: str
    code: str
    keys: str = ""


# For a command that can succeed only with a real agent at the other end, as in tests/e2e.
NEEDS_A_HARNESS = None
BAD_FIELD = ("--fields nonsense", "usage-error")
BAD_MUX = ("CYBER_MUX=nonsense", "invalid-config")
NO_UNIT = ("nobody", "unit-not-found")
NO_MESSAGE = ("nonsense", "message-not-found")
NO_APPROVAL = ("nonsense", "approval-not-found")
NO_LANDING = ("nonsense", "landing-not-found")
LANDINGS = "landings[id source commit onto state why]"
NO_TASK = ("nonsense --plan {ready}", "task-not-found")
NO_PLAN_FILE = ("nonsense", "path-not-found")
NO_TEMPLATE = ("nonsense", "template-not-found")
NO_AGENT = ("nobody", "agent-not-found")
NO_PANE = ("nowhere", "pane-not-found")
OPENED = "root branch pane workspace"
MESSAGE = "id kind from fromHandle to subject thread replyTo body sentAt read"
MESSAGES = f"messages[{MESSAGE}]"
SENT = "sent[id to thread wake why]"
UNITS = "units[id handle harness status pane unread agent repo worktree branch spawnedBy]"
DEFINITION = "name description harness model effort warm interactive instructions path"
SPAWNED = "id handle pane worktree branch brief thread status"
OLD = shlex.quote(str(Path(__file__).parent / "data" / "file-hub"))
SPAWN = "--harness command --task x --"
# Their cases ask for more than a confined caller may; see commands/test_confined.py.
BEYOND_CONFINED = ("unit spawn", "unit register", "unit read", "unit resume", "agent list")

CASES = {
    "cyberlegion": Case("", *BAD_FIELD, f"self unread {UNITS}"),
    "cyberlegion unit spawn": Case(f"{SPAWN} cat", f"{SPAWN} no-such-program", "harness-not-found", SPAWNED),
    "cyberlegion unit who": Case("--all", "--limit many", "usage-error", UNITS),
    "cyberlegion unit whoami": Case("", *BAD_FIELD, "id handle harness status spawnedBy"),
    "cyberlegion unit register": Case("--standing", "--handle boss", "handle-taken", "id handle status"),
    "cyberlegion unit read": Case("lead", *NO_UNIT, "pane text"),
    "cyberlegion unit diff": Case("{editor}", *NO_UNIT, "base commits dirty files[path added removed] patch"),
    "cyberlegion unit focus": Case("lead", *NO_UNIT, "pane"),
    "cyberlegion unit nudge": Case("boss", *NO_UNIT, "wake why"),
    "cyberlegion unit clear": Case(NEEDS_A_HARNESS, "lead", "not-an-agent"),
    "cyberlegion unit resume": Case("{exited}", "lead", "unit-running", "id pane"),
    "cyberlegion unit close": Case("{unit}", *NO_UNIT, "closed[id handle kept]"),
    "cyberlegion unit prune": Case("", *BAD_FIELD, "pruned"),
    "cyberlegion mail send": Case("--to boss --body x", "--to nobody --body x", "unit-not-found", SENT),
    "cyberlegion mail reply": Case("{message} --body x", "nonsense --body x", "message-not-found", SENT),
    "cyberlegion mail inbox": Case(
        "--thread {thread} --limit 1", "--from=", "usage-error", f"unread {MESSAGES}"
    ),
    "cyberlegion mail read": Case("{message}", *NO_MESSAGE, MESSAGE),
    "cyberlegion mail ack": Case("{message}", *NO_MESSAGE, "acked"),
    "cyberlegion mail delete": Case("{message}", *NO_MESSAGE, "deleted"),
    "cyberlegion mail await": Case("--thread {thread}", "--timeout 1ms", "timed-out", f"outcome {MESSAGES}"),
    "cyberlegion mail watch": Case("--thread {thread}", "--thread=", "usage-error", MESSAGE),
    "cyberlegion mail thread": Case("{thread}", "", "missing-argument", MESSAGES),
    "cyberlegion mail sent": Case("--limit 1", "--limit -1", "usage-error", MESSAGES),
    "cyberlegion mail search": Case("' --owner '", "", "missing-argument", MESSAGES),
    "cyberlegion mail mint": Case("", "extra", "usage-error", "thread"),
    "cyberlegion mail hook": Case(NEEDS_A_HARNESS, "--harness nonsense", "usage-error"),
    "cyberlegion task import": Case(
        "{plan_file}", "nonsense", "path-not-found", "plan added changed tasks[key after]"
    ),
    "cyberlegion task run": Case("{quick_plan}", *NO_PLAN_FILE, "plan onto tasks[key state commit] needsYou"),
    "cyberlegion task stop": Case("--plan {own_plan}", "--plan nonsense", "plan-not-found", "tasks"),
    "cyberlegion task add": Case(
        "Title --plan {message}", "Title --after nonsense", "invalid-plan", "key state"
    ),
    "cyberlegion task list": Case("--plan {ready}", *BAD_FIELD, "tasks[key title state attempts unit why]"),
    "cyberlegion task show": Case("t --plan {claimed}", *NO_TASK, "key title state brief history"),
    "cyberlegion task claim": Case("--plan {ready}", "t --plan {claimed}", "task-taken", "key brief base"),
    "cyberlegion task done": Case("t --plan {claimed}", "t --plan {ready}", "task-not-ready", "key state"),
    "cyberlegion task stuck": Case("t --plan {claimed} --why x", "t", "missing-argument", "key state"),
    "cyberlegion task retry": Case("t --plan {ready}", *NO_TASK, "tasks[key state]"),
    "cyberlegion task cancel": Case("t --plan {ready}", *NO_TASK, "tasks[key state]"),
    "cyberlegion task report": Case(
        "--plan {ready}",
        "--plan nonsense",
        "plan-not-found",
        "plan onto needsYou tasks[key title state attempts commit branch why summary seconds tokens]",
    ),
    "cyberlegion land add": Case("{editor} --commit {checked}", *NO_UNIT, LANDINGS),
    "cyberlegion land list": Case("--all {landings}", *BAD_FIELD, LANDINGS),
    "cyberlegion land show": Case(
        "{landing}", *NO_LANDING, "id source commit onto state why log paths flaky"
    ),
    "cyberlegion land cancel": Case("{landing}", *NO_LANDING, LANDINGS),
    "cyberlegion approval list": Case("--all {denied}", *BAD_FIELD, "approvals[id unit tool input]"),
    "cyberlegion approval show": Case("{denial}", *NO_APPROVAL, "id unit tool input state"),
    "cyberlegion approval allow": Case("{request}", "{denial}", "approval-closed", "id state"),
    "cyberlegion approval deny": Case("{request} --reason no", *NO_APPROVAL, "id state reason"),
    "cyberlegion init": Case(
        "--harness claude", "--dir absent", "path-not-found", "harness hooks[event status file] skills"
    ),
    "cyberlegion attach": Case("", "--show --clear", "usage-error", "mainPane"),
    "cyberlegion completion": Case("bash", "csh", "usage-error", "shell script"),
    "cyberlegion top": Case(NEEDS_A_HARNESS, "", "no-terminal"),
    "cyberlegion mcp": Case(NEEDS_A_HARNESS, "extra", "usage-error"),
    "cyberlegion agent list": Case("", "--dir absent", "path-not-found", f"agents[{DEFINITION}]"),
    "cyberlegion agent show": Case("reviewer", *NO_AGENT, DEFINITION),
    "cyberlegion agent resolve": Case("reviewer", *NO_AGENT, DEFINITION),
    "cyberlegion agent path": Case("reviewer", *NO_AGENT, "path"),
    "cyberlegion mux doctor": Case("", *BAD_FIELD, "mux pane via harness hubRoot selfId"),
    "cyberlegion admin check": Case("", *BAD_FIELD, "ok problems"),
    "cyberlegion admin backup": Case("../{message}", ".", "path-exists", "path"),
    "cyberlegion admin migrate": Case(f"--from {OLD}", "--from absent", "path-not-found", "units messages"),
    "cyberlegion admin link": Case(NEEDS_A_HARNESS, "--url x --name a.b", "usage-error"),
    "cyberlegion admin gc": Case("--older-than 0", "--older-than 7", "usage-error", "messages units"),
    "cyberlegion mux mode": Case("", *BAD_MUX, "mode canSpawn"),
    "cyber-mux": Case("", *BAD_MUX, "panes[id label cwd command tab workspace]"),
    "cyber-mux open": Case("", "--cwd absent", "path-not-found", "pane workspace"),
    "cyber-mux list": Case("", *BAD_MUX, "panes[id label cwd command tab workspace]"),
    "cyber-mux read": Case("{pane}", *NO_PANE, "pane text truncated"),
    "cyber-mux send text": Case("{pane} x", "nowhere x", "pane-not-found", "pane"),
    "cyber-mux send keys": Case("{pane} up", "nowhere nonsense", "usage-error", "pane"),
    "cyber-mux submit": Case("{pane}", *NO_PANE, "pane"),
    "cyber-mux wait": Case(
        "{pane} --regex .", "{pane} --match zzz --timeout 1ms", "timed-out", "pane matchedLine"
    ),
    "cyber-mux exists": Case("{pane}", "''", "usage-error", "pane live"),
    "cyber-mux focus": Case("{pane}", *NO_PANE, "pane"),
    "cyber-mux close": Case("{pane}", *NO_PANE, "pane"),
    "cyber-mux worktree add": Case("--branch {thread}", "--branch main", "worktree-conflict", OPENED),
    "cyber-mux worktree open": Case("{worktree}", "absent", "path-not-found", OPENED),
    "cyber-mux worktree list": Case("", *BAD_FIELD, "worktrees[root branch merged dirty inUse]"),
    "cyber-mux worktree remove": Case("{worktree}", ".", "worktree-conflict", "root"),
    "cyber-mux worktree prune": Case("", *BAD_FIELD, "worktrees"),
    "cyber-mux template list": Case("", *BAD_FIELD, "templates[name source shadowed panes]"),
    "cyber-mux template show": Case("dev --desugar", *NO_TEMPLATE, "name root"),
    "cyber-mux template validate": Case("dev", *NO_TEMPLATE, "name valid"),
    "cyber-mux template save": Case("new --force", "dev", "template-exists", "name path panes"),
    "cyber-mux template edit": Case("dev", *NO_TEMPLATE, "panes[pane label command dir]"),
    "cyber-mux doctor": Case("", *BAD_FIELD, "mux via pane version"),
    "cyber-mux completion": Case("fish", "csh", "usage-error", "shell script"),
    "cyber-mux mode": Case("", *BAD_MUX, "mode canSpawn"),
}

# Every way to name a command: its program and its path.
COMMANDS = {
    f"{program.name} {typed}".strip(): (program, program.aliases.get(typed, typed))
    for program in PROGRAMS.values()
    for typed in ("", *program.paths, *program.aliases)
}
GROUPS = [(program, group) for program in PROGRAMS.values() for group in program.groups]
# Long enough to be cut, with what could break a format or move a cursor.
AWKWARD = 'a, "b": --owner \n- c\t\x1b[2J\x9b 日本 ' * 200
CONTROL = re.compile("[\0-\x09\x0b-\x1f\x7f-\x9f]")


class World:
    """A lead in a pane, the standing `boss` and the definition `reviewer`. A property makes a new thing."""

    def __init__(self, lead):
        self.lead = lead
        self.boss = lead.but()
        self.boss.id = lead.json("unit", "register", "--standing", "--handle", "boss")["id"]
        self.actor = lead
        definition = lead.cwd / ".agents" / "agents" / "reviewer.md"
        definition.parent.mkdir(parents=True)
        definition.write_text(
            f"---\ndescription: {'Reviews, at length. ' * 9}\ntools: [a, b]\n---\n{AWKWARD}"
        )
        template = lead.cwd / ".cyber-mux" / "templates" / "dev.json"
        template.parent.mkdir(parents=True)
        template.write_text(json.dumps({"name": "dev", "description": AWKWARD, "panes": [{}, {}]}))
        seed(self.boss, [AWKWARD] * 2, sender=lead.id, acked_at=1)
        seed(lead, [AWKWARD] * 2, sender=self.boss.id, acked_at=1)

    @property
    def message(self):
        return seed(self.actor, [AWKWARD], sender=self.boss.id, subject=AWKWARD[:500])[0]

    @property
    def thread(self):
        token = self.message
        seed(self.actor, [AWKWARD], thread=token)
        return token

    @property
    def unit(self):
        return self.lead.json(*script(LINGER))["id"]

    @property
    def editor(self):
        unit = self.lead.json(*script(LINGER))
        # A patch keeps its tabs.
        Path(unit["worktree"], "notes.txt").write_text(unit["id"] + AWKWARD.replace("\t", ""))
        return unit["id"]

    @property
    def checked(self):
        """No word: it only sets the check."""
        git(self.lead.cwd, "config", "cyberlegion.check", "true")
        return ""

    @property
    def own_plan(self):
        return self.lead.json("task", "add", "Title", "--key", "a", "--plan", self.message)["plan"]

    @property
    def quick_plan(self):
        """One that has nothing left to do."""
        name = self.own_plan
        self.lead.json("task", "cancel", "a", "--plan", name)
        return f"--plan {name}"

    @property
    def plan_file(self):
        name = f"{self.message}.json"
        tasks = [{"key": "a", "title": AWKWARD[:99]}, {"key": "b", "after": "a"}]
        (self.lead.cwd / name).write_text(json.dumps({"tasks": tasks}))
        return name

    @property
    def landing(self):
        log = AWKWARD.replace("\t", "")
        return landing_records.recorded(self.lead, "failed", author=self.lead.id, why=log, log=log * 2).id

    @property
    def landings(self):
        """No word: it only makes one."""
        return self.landing[:0]

    @property
    def ready(self):
        """A plan with the one task `t`, which changes nothing."""
        name = self.message
        (self.lead.cwd / f"{name}.yaml").write_text("tasks: [{key: t, title: Look, changes: false}]")
        return self.lead.json("task", "import", f"{name}.yaml")["plan"]

    @property
    def claimed(self):
        return self.lead.json("task", "claim", "--plan", self.ready)["plan"]

    @property
    def exited(self):
        unit = self.lead.json(*script("true", "--cwd", "."))
        assert self.lead.error("mail", "await", "--thread", unit["thread"])["code"] == "unit-gone"
        return unit["id"]

    @property
    def request(self):
        return gates.Asker(self.lead, ask_timeout=60).ask(AWKWARD).id

    @property
    def denial(self):
        return gates.Asker(self.lead, relays=False).denied(AWKWARD)

    @property
    def denied(self):
        """No word: it only makes one."""
        return self.denial[:0]

    @property
    def pane(self):
        return self.lead.but(program="cyber-mux").json("open")["pane"]

    @property
    def worktree(self):
        return self.lead.but(program="cyber-mux").json("worktree", "add", "--branch", self.message)["root"]

    def __getitem__(self, name):
        return getattr(self, name)

    def run(self, name, arguments, format, flags):
        """The exit status and stdout. `flags` go before the verb, and the format after it."""
        program, path = COMMANDS[name]
        self.actor = self.boss if "--owner" in flags else self.lead
        words = shlex.split(arguments.format_map(self))
        variables = {}
        while words and re.match(r"[A-Z_]+=", words[0]):
            variables.update([words.pop(0).split("=", 1)])
        caller = self.lead.but(program=program.name, **variables)
        argv = [*flags, *name.split()[1:], *([] if format == "toon" else ["--format", format]), *words]
        if program.load(path).streams and arguments == case_of(name).works:
            return first_record(caller, argv)
        done = caller.run(*argv)
        assert done.stderr == ""
        return done.returncode, done.stdout

    def ways(self, name):
        """A format and the carried flags to try it with. Between them, every flag that the command takes."""
        program, path = COMMANDS[name]
        if program is not LEGION:
            return [("toon", []), ("json", []), ("text", [])]
        space = ["--space", str(self.lead.hub)]
        owned = path.startswith("mail ") or path == "unit spawn"
        confined = LEGION.load(path).confined and path not in BEYOND_CONFINED
        return [
            ("toon", [*space, "--confined"] if confined else space),
            ("json", [*space, "--owner", "boss"] if owned else space),
            ("text", []),
        ]


def first_record(caller, argv):
    """The exit status and stdout of a stream that is stopped with Ctrl-C once it has printed."""
    process = subprocess.Popen(caller.argv(*argv), env=caller.env, cwd=caller.cwd, stdout=subprocess.PIPE)
    with process:
        output = process.stdout.readline()
        while not output.startswith(b"{") and (line := process.stdout.readline()).strip(b"\n"):
            output += line
        process.send_signal(signal.SIGINT)
        process.stdout.read()
    return process.returncode, output.decode()


def case_of(name):
    program, path = COMMANDS[name]
    return CASES[f"{program.name} {path}".strip()]


def decode(output, format):
    assert output.endswith("\n")
    assert not CONTROL.search(output)
    return {"toon": toon_format.decode, "json": json.loads, "text": str}[format](output)


class FilledIn(ParsedLine):
    """Takes a placeholder also where a number or a choice must stand."""

    def store(self, arg, text):
        numeric = arg.kind in ("count", "duration")
        if text == arg.word and (numeric or arg.choices):
            text = "0" if numeric else arg.choices[0]
        super().store(arg, text)


def parse(line):
    """The request that a line makes of the real parser. Raises unless it is a complete command."""
    name, *argv = shlex.split(re.sub(f" {ANY_FLAG}( VALUE)?", "", line))
    request = FilledIn(PROGRAMS[name])
    request.parse(argv)
    assert not request.wants_help
    Call(request.program, request.path, request.values, print).check()
    return request


def check_help(lines, flags):
    for request in map(parse, lines):
        if request.program is LEGION and flags:
            expected = {"space": flags[1], "confined": None}
            if "--owner" in flags and request.path != "unit register":
                expected["owner"] = "boss"
            if "--confined" in flags and request.program.load(request.path).confined:
                expected["confined"] = True
            assert {key: request.values.get(key) for key in expected} == expected, lines


def check_lists(payload, shape, format):
    for key, table in shape.tables.items():
        rows = payload.get(key)
        if not isinstance(rows, list):
            continue
        assert table is not shape.picked_from or payload["count"] >= len(rows)
        for row in rows:
            if format == "json":
                assert set(row) == set(table.fields)
            else:
                assert list(row)[: len(table.shown) if table.notable else None] == table.shown
                assert 3 <= len(row) <= 5


def check_keys(payload, shape, keys):
    if shape.record:
        assert set(payload) - {"help"} <= set(shape.record.fields)
    for key, fields in re.findall(r"(\w+)(?:\[(.*?)\])?", keys):
        assert key in payload
        assert not fields or set(fields.split()) <= set(payload[key][0])


def test_every_declared_command_has_a_case():
    assert set(CASES) == {f"{program.name} {path}".strip() for program, path in COMMANDS.values()}


@pytest.mark.lengthy
@pytest.mark.parametrize("name", COMMANDS)
def test_success_and_failure_keep_the_contract_in_every_format(lead, name):
    program, path = COMMANDS[name]
    world, case, shape = World(lead), case_of(name), program.load(path).shape

    for format, flags in world.ways(name):
        status, output = world.run(name, case.fails, format, flags)
        payload = decode(output, format)
        assert status == CODES[case.code][0], output
        if format == "text":
            assert re.match(rf"error:\n  code: +{case.code}\n  message: ", output)
            continue
        [(key, error)] = payload.items()
        assert (key, error["code"]) == ("error", case.code)
        assert set(error) - {"candidates", "details"} == {"code", "message", "help"}
        assert error["help"]
        assert not re.search("--help|Traceback|sqlite|fatal:", error["message"])
        check_help(error["help"], flags)
        if format == "json":
            check_payload(f"{name} (failing)", payload)

    for format, flags in world.ways(name) if case.works is not NEEDS_A_HARNESS else []:
        status, output = world.run(name, case.works, format, flags)
        payload = decode(output, "text" if shape.bare and format == "toon" else format)
        assert status == 0, output
        if format == "text" or (shape.bare and format == "toon"):
            assert shape.raw or re.match(r"\w+:", output)
            continue
        assert "error" not in payload
        assert payload.get("help") != []
        check_help(payload.get("help", []), flags)
        check_lists(payload, shape, format)
        if format == "json":
            check_keys(payload, shape, case.keys)
            check_payload(name, payload)
        assert (" chars)" in output) == any("--full" in line for line in payload.get("help", []))


@pytest.mark.parametrize("name", COMMANDS)
def test_help_is_short_and_its_examples_parse(name, capfd):
    program, path = COMMANDS[name]
    command = program.load(path)
    assert main(program, [*name.split()[1:], "--help"]) == 0
    output, diagnostics = capfd.readouterr()

    assert (diagnostics, len(output.splitlines()) <= 35) == ("", True)
    assert command.examples
    for text in (*command.examples, *(arg.usage for arg in (*command.args, *program.flags))):
        assert text in output
    for request in map(parse, command.examples):
        assert request.path == path or not path


@pytest.mark.parametrize("name", COMMANDS)
def test_an_unknown_flag_names_itself_and_the_flags_of_that_command(name, capfd):
    program, path = COMMANDS[name]
    assert main(program, [*name.split()[1:], "--nonsense"]) == 2
    error = toon_format.decode(capfd.readouterr().out)["error"]

    valid = [arg.name for arg in (*program.load(path).args, *program.flags) if arg.is_flag]
    assert (error["code"], re.findall(r"--[a-z-]+", error["message"])) == (
        "unknown-flag",
        ["--nonsense", *valid],
    )


@pytest.mark.parametrize(("program", "group"), GROUPS, ids=[f"{each.name} {group}" for each, group in GROUPS])
def test_a_bare_group_is_a_usage_error_and_its_help_lists_its_verbs(program, group, capfd):
    assert main(program, [group]) == 2
    error = toon_format.decode(capfd.readouterr().out)["error"]
    assert error["code"] == "missing-argument"
    assert {parse(line).path.split()[0] for line in error["help"]} == {group}

    assert main(program, [group, "--help"]) == 0
    assert set(program.groups[group]) <= set(capfd.readouterr().out.split())
