"""What 0.1.0's `init` and launches left in the harnesses' settings, once the package has been upgraded."""

import json
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.support import recordings
from tests.support.cli import Cli, finish, scratch_env
from tests.support.mail import send, sql
from tests.support.released import Installation
from tests.support.waiting import until
from tests.wake.stage import Stage

HARNESSES = ("claude", "codex", "copilot", "cursor", "gemini", "opencode")
# A harness's names for a session's start, a prompt, a tool's end, a dialog, a turn's end and the session's.
COMMON = "SessionStart UserPromptSubmit PostToolUse PermissionRequest Stop SessionEnd"
EVENTS = {
    "claude": COMMON,
    "codex": COMMON,
    "copilot": "sessionStart userPromptSubmitted postToolUse notification agentStop sessionEnd",
    "cursor": "sessionStart beforeSubmitPrompt postToolUse - stop sessionEnd",
    "gemini": "SessionStart BeforeAgent AfterTool Notification AfterAgent SessionEnd",
}
RECORDED_AS = {
    "notification": "notification-permission_prompt",
    "Notification": "Notification-ToolPermission",
}
# Where it reads what a hook says at a turn's end.
ANSWER = {"claude": "hookSpecificOutput", "cursor": "followup_message"}
# Run by 0.1.0: every text that a launch hands to the harness.
LAUNCH = """
import json, os, sys
from cyberlegion.legion import harnesses
from cyberlegion.legion.harnesses.base import Order
unset = dict.fromkeys(["prompt", "resume", "model", "effort", "instructions"])
order = Order(hub="/hub", cwd=os.getcwd(), folder="/hub/u", handle="u", args=[], env=os.environ, **unset)
launch = harnesses.load(sys.argv[1]).launch(order)
print(json.dumps([*launch.argv, *launch.files.values()]))
"""


@pytest.fixture(scope="module")
def upgraded(old_tree, tmp_path_factory):
    """An installation that was 0.1.0 when it set up each harness, in a folder that is home and project."""
    folder = tmp_path_factory.mktemp("installed")
    installation = Installation(folder / "venv", old_tree)
    launches = {}
    for harness in HARNESSES:
        (folder / harness).mkdir()
        cli = installation.cli(Cli("cyberlegion", scratch_env(folder), folder / harness))
        cli = cli.but(HOME=cli.cwd)
        cli.json("init", "--harness", harness, "--allow-mail")
        printed = subprocess.check_output(
            [installation.python, "-c", LAUNCH, harness], env=cli.env, cwd=cli.cwd
        )
        launches[harness] = json.loads(printed)
    installation.upgrade()
    return SimpleNamespace(installation=installation, folder=folder, launches=launches)


@pytest.fixture
def stage(upgraded, legion, tmp_path):
    stage = Stage(upgraded.installation.cli(legion), tmp_path, None)
    for name in ("copilot", "cursor-agent", "gemini"):
        shutil.copy(stage.bin / "claude", stage.bin / name)
    yield stage
    stage.end()
    assert not (stage.cli.hub / "watcher.log").exists()


def files_in(folder):
    return {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*") if path.is_file()}


def hook_commands(folder):
    """Each installed command, by the event that it names."""
    found = []

    def note(entry):
        found.extend(entry[key] for key in ("command", "bash") if key in entry)

    for name, text in files_in(folder).items():
        if name.endswith(".json"):
            json.loads(text, object_hook=note)
        elif name.endswith(".js"):
            settings = text.partition("const SETTINGS = ")[2]
            found.extend(json.JSONDecoder().raw_decode(settings)[0].get("hooks", {}).values())
    return {command.rpartition(" --event ")[2]: command for command in found}


@pytest.mark.parametrize("harness", HARNESSES)
def test_a_launch_gave_the_commands_that_init_did_so_these_tests_hold_for_both(upgraded, harness):
    launch = "\n".join(upgraded.launches[harness])
    commands = hook_commands(upgraded.folder / harness).values()
    given = [launch.count(json.dumps(command)) for command in commands]
    assert all(given)
    assert sum(given) == launch.count(" mail hook --harness ") > 0


@pytest.mark.parametrize("harness", EVENTS)
def test_old_hook_commands_track_a_session_and_show_its_mail(upgraded, stage, harness):
    commands = hook_commands(upgraded.folder / harness)
    start, prompt, tool, dialog, stop, end = EVENTS[harness].split()
    process = stage.harness("cursor-agent" if harness == "cursor" else harness)

    def fire(event, **changes):
        # Cursor can't be run, so none of its payloads is recorded.
        payload = (
            {} if harness == "cursor" else recordings.payload(f"{harness}-{RECORDED_AS.get(event, event)}")
        )
        session = {"copilot": "sessionId", "cursor": "conversation_id"}.get(harness, "session_id")
        payload |= {session: process.session, "cwd": str(stage.folder), **changes}
        output = process.run(commands[event], json.dumps(payload).encode())
        assert process.errors == ""
        return json.loads(output or "{}")

    fire(start)
    fire(prompt)
    assert stage.column(process, "harness") == harness
    if dialog in commands:
        fire(dialog)
        assert stage.who()[process.id] == "blocked"
    fire(tool)
    assert stage.who()[process.id] == "working"
    if harness != "cursor":
        stage.send(process, "in the middle")
        assert "in the middle" in str(fire(tool))
    stage.send(process, "at the end")
    assert "at the end" in str(fire(stop)[ANSWER.get(harness, "reason")])
    assert fire(stop) == {}
    assert stage.who()[process.id] == "idle"

    if harness == "copilot":
        mail = f"{stage.cli.program} --confined mail inbox --unread"
        assert fire("permissionRequest", toolInput={"command": mail}) == {"behavior": "allow"}
        assert fire("permissionRequest", toolInput={"command": f"{mail} > file"}) == {}
    # A session may end and its process go on, so this one changes no status.
    assert fire(end) == {}


@pytest.mark.parametrize("source", ["init", "launch"])
def test_the_old_opencode_plugin_allows_mail_and_is_woken_by_its_doorbell(upgraded, stage, tmp_path, source):
    if source == "init":
        texts = [
            text for name, text in files_in(upgraded.folder / "opencode").items() if name.endswith(".js")
        ]
    else:
        texts = upgraded.launches["opencode"][-1:]
    plugins = [tmp_path / f"plugin{number}.mjs" for number in range(len(texts))]
    for plugin, text in zip(plugins, texts, strict=True):
        plugin.write_text(text)
    host = Path(__file__).with_name("opencode.mjs")
    argv = [shutil.which("node"), host, "cyberlegion --confined mail inbox", *plugins]

    process = subprocess.Popen(argv, env=stage.cli.env, cwd=tmp_path, stdout=subprocess.PIPE)
    with process:
        try:
            [bell] = until(
                lambda: [it for it in stage.cli.hub.glob("bells/*/rewake-*") if it.is_fifo()],
                "the waiting hook",
            )
            assert sql(stage.cli, "SELECT harness, status FROM units") == [("opencode", "idle")]
            send(stage.cli, bell.parent.name, "news", "--from=a-script")
            seen = finish(process)
        finally:
            process.kill()
    assert (seen["approved"], "mail" in seen["doorbell"], "news" in seen["shown"]) == (["mail"], True, True)


def test_the_commands_that_old_rules_allow_still_run(upgraded, legion):
    """Every harness's rule is for the program, by either name, followed by `--confined mail`."""
    cli = upgraded.installation.cli(legion)
    for harness in set(HARNESSES) - {"copilot"}:
        assert any(
            cli.program in line and "--confined" in line
            for text in files_in(upgraded.folder / harness).values()
            for line in text.splitlines()
        )
    ann = cli.registered("ann")

    def mail(*args):
        return ann.json("--confined", "mail", *args)

    thread = mail("mint")["thread"]
    [sent] = mail("send", "--to=ann", "--body=question", "--thread", thread)["sent"]
    assert mail("read", sent["id"])["body"] == "question"
    mail("ack", sent["id"])
    mail("reply", sent["id"], "--body=answer")
    for args in (
        ["inbox"],
        ["sent"],
        ["thread", thread],
        ["search", "answer"],
        ["await", "--thread", thread],
    ):
        assert "answer" in [message["body"] for message in mail(*args)["messages"]]
    assert ann.error("--confined", "mail", "delete", sent["id"])["code"] == "confined"


def test_doctor_says_what_init_would_add_to_the_old_hooks(upgraded, stage, tmp_path):
    shutil.copytree(upgraded.folder / "claude", tmp_path / "project")
    cli = stage.cli.but(cwd=tmp_path / "project", CLAUDE_CODE_SESSION_ID="a-session")
    file = str(cli.cwd / ".claude/settings.local.json")

    doctor = cli.json("mux", "doctor")
    assert {"harness": "claude", "event": "StopFailure", "status": "would-add", "file": file} in doctor[
        "outdated"
    ]
    assert "cyberlegion init --harness claude" in doctor["help"]
    done = cli.json("init", "--harness", "claude")["hooks"]
    assert [row["event"] for row in done if row["status"] != "unchanged"] == [
        row["event"] for row in doctor["outdated"]
    ]
    assert cli.json("mux", "doctor")["outdated"] is None


@pytest.mark.parametrize("harness", HARNESSES)
def test_init_takes_the_old_files_for_its_own(upgraded, legion, tmp_path, harness):
    def init(name, *flags):
        folder = tmp_path / name
        if name == "fresh":
            folder.mkdir()
        else:
            shutil.copytree(upgraded.folder / harness, folder)
        upgraded.installation.cli(legion).but(cwd=folder, HOME=folder).json(
            "init", "--harness", harness, *flags
        )
        files = files_in(folder)
        return {name: json.loads(text) if name.endswith(".json") else text for name, text in files.items()}

    # With no flag, since an allowance that was once asked for is kept up to date.
    assert init("again") == init("fresh", "--allow-mail") != {}
    assert init("removed", "--remove") == {}
