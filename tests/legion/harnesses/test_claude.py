"""Claude Code's launch for a unit with limits. tests/e2e shows what comes of it."""

import json

import pytest

from cyberlegion.contract.errors import CodedError
from cyberlegion.legion.access.model import Access
from cyberlegion.legion.harnesses import claude
from cyberlegion.legion.harnesses.launching import Order


def launch(access, *args):
    unset = dict.fromkeys(("prompt", "resume", "model", "effort", "instructions"))
    order = Order(hub="/h", cwd="/c", folder="/f", handle="a", args=args, env={}, access=access, **unset)
    return claude.HARNESS.launch(order)


def settings(launched):
    return json.loads(launched.argv[launched.argv.index("--settings") + 1])


def offered(access):
    [flag] = [word for word in launch(access).argv if word.startswith("--tools=")]
    return set(flag.removeprefix("--tools=").split(","))


def test_a_unit_with_no_limits_has_no_gate_and_keeps_its_spawners_flags():
    launched = launch(None, "--permission-mode", "auto")
    assert (launched.argv[6:], launched.env) == (["--permission-mode", "auto"], {})
    assert set(settings(launched)) == {"permissions", "hooks"}
    assert "PreToolUse" not in settings(launched)["hooks"]


@pytest.mark.parametrize(
    "args",
    [
        ["--dangerously-skip-permissions"],
        ["--permission-mode", "acceptEdits"],
        ["--permission-mode=bypassPermissions"],
        ["--allowedTools", "Bash"],
        ["--tools=default"],
        ["-wother"],
        ["--bare"],
        ["--settings", "{}", "--settings={}"],
    ],
)
def test_arguments_that_would_lift_an_access_are_refused(args):
    with pytest.raises(CodedError, match="would lift the unit's limits") as refusal:
        launch(Access("read"), *args)
    assert refusal.value.code == "usage-error"


def test_a_unit_that_asks_may_have_any_mode_but_not_lose_its_hooks():
    access = Access(tools=["Read"])
    assert launch(access, "--permission-mode=auto").argv[6:] == ["--permission-mode=auto"]
    with pytest.raises(CodedError, match="--safe-mode"):
        launch(access, "--safe-mode")


def test_the_spawners_settings_are_kept_but_cannot_turn_the_gate_off():
    theirs = {"disableAllHooks": True, "apiKeyHelper": "key", "permissions": {"deny": ["Read(.env)"]}}
    merged = settings(launch(Access("edit"), "--settings", json.dumps(theirs)))
    assert merged["disableAllHooks"] is False
    assert (merged["apiKeyHelper"], merged["permissions"]["deny"]) == ("key", ["Read(.env)"])


def test_only_tools_that_could_be_allowed_are_offered():
    assert offered(Access("edit")) - offered(Access("read")) == {"Edit", "Write", "NotebookEdit"}
    assert offered(Access("read", tools=["Read", "Edit"])) == {"Bash", "Read"}
    assert offered(Access("edit")) - offered(Access("edit", denied_tools=["Write", "Edit(a/*)"])) == {"Write"}


@pytest.mark.parametrize("name", ["managed-settings.json", "managed-settings.d/hooks.json"])
def test_no_access_is_promised_where_an_administrator_has_turned_hooks_off(tmp_path, monkeypatch, name):
    monkeypatch.setattr(claude, "_MANAGED", (str(tmp_path),))
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text('{"allowManagedHooksOnly": true}')
    with pytest.raises(CodedError, match="allowManagedHooksOnly") as refusal:
        launch(Access("read"))
    assert refusal.value.code == "access-unsupported"
    assert launch(None).argv[0] == "claude"
