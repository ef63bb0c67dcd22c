"""What Gemini CLI and Copilot CLI refuse to launch with, whom Gemini trusts, and calls that no mock makes."""

import json
from pathlib import Path

import pytest

from cyberlegion.contract.errors import CodedError
from cyberlegion.legion import harnesses
from cyberlegion.legion.access.judging import Judge
from cyberlegion.legion.access.model import Access
from cyberlegion.legion.harnesses.launching import Order
from tests.support.git import git, make_repo
from tests.support.harnesses.base import write_json

TRUST_FILE = "GEMINI_CLI_TRUSTED_FOLDERS_PATH"


def launch(harness, home, cwd=None, *, access=None, args=(), workplace=None, env=None):
    order = Order(
        hub=str(home / "hub"),
        cwd=str(cwd or home / "repo"),
        folder=str(home / "hub/units/one"),
        handle="one",
        **dict.fromkeys(("prompt", "resume", "model", "effort", "instructions")),
        args=args,
        env={"HOME": str(home), **(env or {})},
        access=access,
        workplace=workplace and str(workplace),
    )
    return harnesses.load(harness).launch(order)


def refusal(*args, **options):
    with pytest.raises(CodedError) as caught:
        launch(*args, **options)
    return caught.value.code


@pytest.mark.parametrize(
    ("harness", "word"),
    [
        *(("gemini", word) for word in ("--yolo", "-dy", "--y", "--approvalMode=yolo", "--policy=x", "-e")),
        *(("copilot", word) for word in ("--yolo", "--allow-tool=write", "--autopilot", "-C/tmp")),
    ],
)
def test_an_argument_that_would_lift_an_access_is_refused(tmp_path, harness, word):
    assert refusal(harness, tmp_path, access=Access("read"), args=[word]) == "usage-error"
    assert word in launch(harness, tmp_path, args=[word]).argv


@pytest.mark.parametrize("harness", ["gemini", "copilot"])
def test_relaying_needs_an_access_and_a_wait_that_the_hook_outlasts(tmp_path, harness):
    assert refusal(harness, tmp_path, access=Access(relays=True)) == "access-unsupported"
    month = Access("edit", relays=True, ask_timeout=30 * 86400)
    assert refusal(harness, tmp_path, access=month) == "usage-error"


@pytest.mark.parametrize(
    ("harness", "file", "settings"),
    [
        ("gemini", ".gemini/settings.json", {"hooksConfig": {"enabled": False}}),
        ("gemini", "repo/.gemini/settings.json", {"hooksConfig": {"disabled": ["cyberlegion"]}}),
        ("copilot", "repo/.github/copilot/settings.json", {"disableAllHooks": True}),
        ("copilot", "repo/.claude/settings.local.json", {"disableAllHooks": True}),
    ],
)
def test_settings_that_turn_the_gate_off_are_refused(tmp_path, harness, file, settings):
    (tmp_path / file).parent.mkdir(parents=True)
    (tmp_path / file).write_text(f"// Mine.\n{json.dumps(settings)}")

    assert refusal(harness, tmp_path, access=Access(tools=["Read"])) == "access-unsupported"
    assert launch(harness, tmp_path).argv[0] == harness


def test_gemini_trusts_only_a_real_worktree_of_a_trusted_repository(tmp_path):
    home = tmp_path.resolve()
    repo, tree, forged = make_repo(home / "repo"), home / "tree", home / "forged"
    theirs = home / ".gemini/trustedFolders.json"

    def added(rules, cwd, **options):
        write_json(theirs, {str(path): level for path, level in rules.items()})
        started = launch("gemini", home, cwd, **options)
        if started.env[TRUST_FILE] == str(theirs):
            return set()
        copy = Path(started.env[TRUST_FILE]).relative_to(home / "hub/units/one")
        return set(map(Path, json.loads(started.files[str(copy)]))) - rules.keys()

    trusted = {repo: "TRUST_FOLDER"}
    assert added(trusted, repo, workplace=tree) == {tree}
    git(repo, "worktree", "add", "--quiet", str(tree))
    forged.mkdir()
    (forged / ".git").write_text((tree / ".git").read_text())
    assert added(trusted, tree) == {tree}
    assert added({repo / "src": "TRUST_PARENT"}, tree) == {tree}
    assert not added(trusted, forged)
    assert not added({}, tree)
    assert not added({repo: "DO_NOT_TRUST"}, tree)
    assert not added(trusted | {tree: "DO_NOT_TRUST"}, tree)


def test_a_gemini_units_child_starts_from_the_users_trust_file(tmp_path):
    home = tmp_path.resolve()
    repo, theirs = make_repo(home / "repo"), home / ".gemini/trustedFolders.json"
    write_json(theirs, {str(repo): "TRUST_FOLDER"})
    parent = launch("gemini", home, workplace=home / "tree")
    for name, target in parent.links.items():
        link = home / "hub/units/one" / name
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(target)

    assert parent.env[TRUST_FILE] != str(theirs)
    assert launch("gemini", home, env=parent.env).env[TRUST_FILE] == str(theirs)


def patch(*lines):
    return {"toolName": "apply_patch", "toolArgs": "\n".join(["*** Begin Patch", *lines, "*** End Patch"])}


@pytest.mark.parametrize(
    ("harness", "payload", "outcome"),
    [
        ("copilot", patch("*** Add File: a", "+text"), "allow"),
        ("copilot", patch("*** Add File: a", "*** Update File: b", "*** Move to: ../b"), "ask"),
        ("copilot", {"toolName": "bash", "toolArgs": '{"command":"ls"}'}, "allow"),
        ("copilot", {"toolName": "bash", "toolArgs": {"command": "ls", "requestSandboxBypass": 1}}, "deny"),
        ("gemini", {"tool_name": "invoke_agent", "tool_input": {"agent_name": "browser_agent"}}, "ask"),
        ("gemini", {"tool_name": "replace", "tool_input": {"file_path": "a/Dockerfile.dev"}}, "deny"),
        (
            "gemini",
            {"tool_name": "glob", "tool_input": {}, "mcp_context": {"server_name": "s", "tool_name": "glob"}},
            "deny",
        ),
    ],
)
def test_the_owner_is_asked_only_about_what_could_then_run(tmp_path, harness, payload, outcome):
    request = harnesses.load(harness).request("", payload | {"cwd": str(tmp_path)})

    judge = Judge(Access("edit", relays=True), str(tmp_path), may_commit=True, ours=[])
    assert judge.verdict(request).outcome == outcome
