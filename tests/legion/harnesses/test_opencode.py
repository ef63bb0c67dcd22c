"""What OpenCode's launch keeps, leaves out and refuses, and how its calls are put to the gate."""

import json
import shutil
import subprocess

import pytest

from cyberlegion.contract.errors import CodedError
from cyberlegion.legion.access.judging import Judge
from cyberlegion.legion.access.model import Access, Verdict
from cyberlegion.legion.harnesses.allowance import MAIL
from cyberlegion.legion.harnesses.launching import Order
from cyberlegion.legion.harnesses.opencode import HARNESS
from cyberlegion.legion.harnesses.wiring import SIGNATURES, Site

CONFIG = "OPENCODE_CONFIG_CONTENT"


def launch(folder, **given):
    unset = dict.fromkeys(("prompt", "resume", "model", "effort", "instructions"))
    order = {"hub": "/hub", "cwd": "/repo", "handle": "w", "args": [], "env": {}, **unset, **given}
    return HARNESS.launch(Order(folder=folder, **order))


def test_a_unit_passes_on_its_users_settings_but_not_its_own_plugin_or_instructions():
    theirs = {"plugin": ["their-plugin"], "instructions": ["house.md"], "share": "disabled"}
    parent = launch("/hub/parent", instructions="Lead.", env={CONFIG: json.dumps(theirs)})

    child = launch("/hub/a child", env=parent.env)

    plugins = ["their-plugin", "file:///hub/a%20child/cyberlegion-unit.js"]
    assert json.loads(child.env[CONFIG]) == {**theirs, "plugin": plugins}


@pytest.mark.parametrize(
    ("given", "code"),
    [
        ({"model": "sonnet"}, "usage-error"),
        ({"model": "anthropic/"}, "usage-error"),
        ({"env": {CONFIG: "{"}}, "invalid-config"),
        ({"env": {CONFIG: "[]"}}, "invalid-config"),
        ({"env": {CONFIG: '{"plugin": 1}'}}, "invalid-config"),
        ({"env": {CONFIG: '{"agent": {"build": 1}}'}, "access": Access("read")}, "invalid-config"),
        ({"args": ["--pure"], "access": Access("ask", tools=["Read"])}, "usage-error"),
        ({"args": ["--auto=true"], "access": Access("ask", relays=True)}, "usage-error"),
        ({"args": ["--dangerouslySkipPermissions"], "access": Access("edit")}, "usage-error"),
        ({"args": ["--agent", "plan"], "access": Access("edit")}, "usage-error"),
        ({"args": ["attach", "http://localhost:1"], "access": Access("read")}, "usage-error"),
    ],
)
def test_what_would_be_dropped_is_refused(given, code):
    with pytest.raises(CodedError) as raised:
        launch("/hub/unit", **given)
    assert raised.value.code == code


@pytest.mark.parametrize(
    ("site", "folder"),
    [
        (Site("/repo", {}), "/repo/.opencode/plugins/"),
        (Site(None, {"HOME": "/home/me"}), "/home/me/.config/opencode/plugins/"),
        (Site(None, {"XDG_CONFIG_HOME": "/settings"}), "/settings/opencode/plugins/"),
    ],
)
def test_init_writes_signed_plugins_where_opencode_looks(site, folder):
    files = [*HARNESS.wiring(site), *HARNESS.allowance(site, MAIL)]
    for own, signature in zip(files, SIGNATURES, strict=True):
        assert own.file.startswith(folder)
        assert [each for each in SIGNATURES if each in own.text] == [signature]


def test_a_limited_unit_passes_on_neither_its_gate_nor_its_lock():
    theirs = {"permission": "ask", "default_agent": "mine", "plugin": [["their-plugin", {}]]}
    env = {CONFIG: json.dumps(theirs)}
    parent = launch("/hub/parent", env=env, access=Access("read"))

    child = launch("/hub/child", env=parent.env, args=["--pure"])

    assert json.loads(parent.env[CONFIG])["permission"] == {"*": "ask", "**": "deny"}
    assert vars(child) == vars(launch("/hub/child", env=env, args=["--pure"]))
    assert list(child.env) == [CONFIG]


def patch(*lines):
    return {"patchText": "\n".join(["*** Begin Patch", *lines, "*** End Patch"])}


def request_for(tool, args, cwd):
    payload = {"tool": tool, "args": args, "cwd": str(cwd), "dialog": False, "servers": ["git", "git.hub"]}
    return HARNESS.request("tool", payload)


EDIT = Access("edit", allow=["make"])


@pytest.mark.parametrize(
    ("access", "tool", "args", "outcome"),
    [
        (EDIT, "bash", {"command": "make", "workdir": "deep"}, "allow"),
        (EDIT, "bash", {"command": "touch x", "workdir": ".."}, "deny"),
        (EDIT, "bash", {"command": "make", "workdir": "link/../.."}, "deny"),
        (EDIT, "bash", {"command": ["make"]}, "deny"),
        (EDIT, "edit", {"filePath": "a.py"}, "allow"),
        (EDIT, "edit", {"path": "a.py"}, "deny"),
        (EDIT, "write", {"filePath": "link/../../x"}, "deny"),
        (EDIT, "apply_patch", patch("*** Add File: a", "+*** Add File: /b", "*** Delete File: c"), "allow"),
        (EDIT, "apply_patch", patch("*** Add File: a", "+", "*** Delete File:../c"), "deny"),
        (EDIT, "apply_patch", patch("*** Update File: a", "*** Move to: ../b"), "deny"),
        (EDIT, "apply_patch", patch("*** Add File: \ufeff/b"), "deny"),
        (EDIT, "apply_patch", patch("*** Add File: opencode.json\r"), "deny"),
        (EDIT, "webfetch", {}, "deny"),
        (EDIT, "plan_enter", {}, "deny"),
        (Access("read"), "task", {}, "allow"),
        (Access(tools=["Write"]), "apply_patch", patch("*** Add File: a"), "pass"),
        (Access(tools=["Write"]), "apply_patch", patch("*** Delete File: a"), "deny"),
        (Access(tools=["mcp__git"]), "git_log", {}, "pass"),
        (Access(tools=["mcp__git"]), "git_hub_merge", {}, "deny"),
        (Access(denied_tools=["AskUserQuestion"]), "question", {}, "deny"),
    ],
)
def test_a_call_is_judged_by_all_that_it_would_touch(tmp_path, access, tool, args, outcome):
    (tmp_path / "deep/deeper").mkdir(parents=True)
    (tmp_path / "link").symlink_to("deep/deeper")
    judge = Judge(access, str(tmp_path), may_commit=True, ours=[])
    assert judge.verdict(request_for(tool, args, tmp_path)).outcome == outcome


def test_a_question_that_the_owner_allows_is_not_put_on_the_screen():
    answer = json.loads(HARNESS.answer("tool", request_for("question", {}, "/"), Verdict("allow")))
    assert answer["outcome"] == "deny"
    assert "Choose what seems best" in answer["reason"]


CALL_A_TOOL = """
const plugin = await (await import(process.argv[1])).CyberlegionGate({ directory: "/" })
const call = plugin["tool.execute.before"]({ tool: "read" }, { args: {} })
console.log(await call.then(() => "ran", (error) => error.message))
"""
ALLOW = """echo '{"outcome": "allow"}'"""


@pytest.mark.skipif(not shutil.which("node"), reason="node not found")
@pytest.mark.parametrize(
    ("script", "result"),
    [(ALLOW, "ran"), *((script, "Denied") for script in (None, "", "echo {", f"{ALLOW}; exit 1"))],
)
def test_the_plugin_denies_when_the_gate_is_gone_silent_or_broken(tmp_path, monkeypatch, script, result):
    program = [str(tmp_path / "gone")] if script is None else ["/bin/sh", "-c", script]
    monkeypatch.setattr("cyberlegion.contract.installation.executable", lambda: program)
    plugin = tmp_path / "gate.mjs"
    plugin.write_text(launch("/hub/unit", access=Access("read")).files["cyberlegion-gate.js"])

    printed = subprocess.check_output(["node", "--input-type=module", "-e", CALL_A_TOOL, plugin], text=True)

    assert printed.startswith(result)
