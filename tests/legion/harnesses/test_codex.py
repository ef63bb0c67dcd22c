"""Codex's launch with an access, and its side of the gate. tests/e2e/test_codex.py runs the real one."""

import pytest

from cyberlegion.contract.errors import CodedError
from cyberlegion.legion.access.model import Access
from cyberlegion.legion.harnesses.codex import HARNESS
from cyberlegion.legion.harnesses.launching import Order


def launch(folder, access, *args):
    order = Order(
        hub=f"{folder}/hub",
        cwd=str(folder),
        folder=f"{folder}/hub/units/a",
        handle="worker",
        prompt="go",
        resume=None,
        model=None,
        effort=None,
        instructions=None,
        args=args,
        env={"HOME": str(folder)},
        access=access,
    )
    return HARNESS.launch(order)


@pytest.mark.parametrize(
    "args",
    [
        "-s danger-full-access",
        "-sworkspace-write",
        "--sandbox=workspace-write",
        "--yolo",
        "--add-dir /",
        "-C /",
        "--search",
        "--disable hooks",
        "--enable=unified_exec_tty",
        "-c approval_policy=on-request",
        "-csandbox_mode=danger-full-access",
        "--config=hooks.PreToolUse=[]",
        "-c features={hooks=false}",
        "--config default_permissions=x",
    ],
)
def test_arguments_that_would_lift_an_access_are_refused(tmp_path, args):
    with pytest.raises(CodedError, match="would lift") as refused:
        launch(tmp_path, Access("read"), *args.split())
    assert refused.value.code == "usage-error"
    assert args.split()[0] in launch(tmp_path, None, *args.split()).argv


def test_other_arguments_are_passed_on(tmp_path):
    args = ["-m", "o9", "-c", "model_verbosity=low", "--disable", "pets"]
    assert launch(tmp_path, Access("edit"), *args).argv[-8:-2] == args
    assert "--yolo" in launch(tmp_path, Access(relays=True), "--yolo").argv


def test_every_access_has_the_same_hooks_and_those_of_other_units_keep_their_places(tmp_path):
    def hooks(access):
        return [word for word in launch(tmp_path / str(id(access)), access).argv if word.startswith("hooks.")]

    gated = hooks(Access("read"))
    assert gated == hooks(Access("edit", relays=True, ask_timeout=5)) == hooks(Access(tools=["Read"]))
    assert all(any(word.startswith(plain[:-1]) for word in gated) for plain in hooks(None))
    assert "gate-" not in str(hooks(None))


def test_a_patch_names_every_file_that_it_would_change():
    patch = (
        "*** Add File: a\n+*** Delete File: no\n  *** Delete File: b\n*** Update File: c\n*** Move to: d\n"
    )
    payload = {"tool_name": "apply_patch", "tool_input": {"command": patch}}
    assert HARNESS.request("PreToolUse", payload).paths == ["a", "b", "c", "d"]


def test_a_command_after_a_patch_is_not_taken_for_part_of_it():
    command = "apply_patch <<'EOF'\n*** Add File: a\nEOF\nsh other.sh\nEOF"
    payload = {"tool_name": "Bash", "tool_input": {"command": command}}
    assert HARNESS.request("PreToolUse", payload).kind == "shell"


def test_a_definition_that_takes_away_only_reading_gets_a_warning():
    assert "Grep can't be held" in HARNESS.unenforced(Access(denied_tools=["Grep"]))[0]
    assert HARNESS.unenforced(Access(tools=["Read", "Grep"])) == []
