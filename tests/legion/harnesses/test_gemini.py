"""Gemini's launch and screens, in the cases that the real harness's tests don't reach."""

import pytest

from cyberlegion.legion.harnesses.gemini import HARNESS
from cyberlegion.legion.harnesses.wiring import Site
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.lifecycle import launch_files
from cyberlegion.legion.lifecycle.recipe import Recipe
from cyberlegion.mux.panes import Screen
from tests.support import recordings

CURSOR = "\x1b[7m \x1b[0m"
PLACEHOLDER = "Type your message or @path/to/file"


@pytest.mark.parametrize(
    ("rows", "composer"),
    [
        ([f" > {CURSOR} {PLACEHOLDER}"], ""),
        (["▄▄▄▄", f" * {CURSOR} {PLACEHOLDER}", "▀▀▀▀"], ""),
        ([f" > {PLACEHOLDER}{CURSOR}"], PLACEHOLDER),
        ([f" >   {CURSOR}"], " "),
        ([f" > one{CURSOR}", "", "   > two"], "one > two"),
        ([f" > {CURSOR} Press 'i' for INSERT mode."], ""),
        ([" > an earlier prompt", "✦ Done", f" ! {CURSOR} Type your shell command"], None),
        ([f" >   {PLACEHOLDER}{CURSOR}"], PLACEHOLDER),
        ([f" > one{CURSOR}", "", "             workspace", " [NORMAL]    /repo"], "one"),
        # Without the terminal's focus, no cursor is drawn.
        ([f" >   {PLACEHOLDER}"], ""),
        ([f" > {PLACEHOLDER}"], PLACEHOLDER),
        (["────", " > one", "────"], "one"),
        ([" > an earlier prompt", "✦ Done"], None),
        ([" > an earlier prompt", "", " ⠇ Thinking...", "────"], None),
        ([" > an earlier prompt", "", " !   Type your shell command"], None),
        ([" > an earlier prompt", "╭──╮", "│ Your answer │", "╰──╯"], None),
        (["╭──╮", "│ Enter to submit · Esc to cancel │", "╰──╯", "────", f" >   {PLACEHOLDER}"], None),
        (["┌──┐", "│ 1: bash (Focused) │", "└──┘", "────", f" >   {PLACEHOLDER}"], None),
        (["╭──╮", "│ An update is available │", "╰──╯", "────", f" >   {PLACEHOLDER}"], ""),
    ],
)
def test_only_the_placeholder_of_a_composer_that_has_the_keys_is_empty(rows, composer):
    assert HARNESS.look(Screen([*rows, " workspace"], None, None, "")).composer == composer


@pytest.mark.parametrize(("name", "state"), [("permission", "blocked"), ("busy", "working")])
def test_the_title_is_not_needed(name, state):
    assert HARNESS.look(Screen(recordings.screen(f"gemini-{name}").rows, None, None, "")).state == state


def test_only_a_notification_about_permission_blocks():
    name = "gemini-Notification-ToolPermission"
    assert HARNESS.hear(None, recordings.payload(name)).moment == "permission"
    assert HARNESS.hear(None, recordings.payload(name, notification_type="Other")) is None


def test_a_unit_that_spawns_or_runs_init_means_the_users_home_and_not_its_own(tmp_path):
    hub, env = Hub(str(tmp_path / "hub")), {"HOME": str(tmp_path), "GEMINI_CLI_HOME": str(tmp_path / "mine")}
    parent = Recipe("gemini").launch(hub, env, "parent", str(tmp_path), "parent", None, "go")
    launch_files.write(hub, "parent", parent)
    inside = env | parent.env

    child = Recipe("gemini").launch(hub, inside, "child", str(tmp_path), "child", None, "go")

    assert all(target.startswith(str(tmp_path / "mine")) for target in child.links.values())
    assert HARNESS.wiring(Site(None, inside))[0].file == str(tmp_path / "mine/.gemini/settings.json")


def test_mail_is_still_allowed_when_the_spawner_names_policies(tmp_path):
    hub = Hub(str(tmp_path / "hub"))
    recipe = Recipe("gemini", args=["--policy=theirs.toml"])
    launch = recipe.launch(hub, {"HOME": str(tmp_path)}, "unit", str(tmp_path), "unit", None, "go")
    launch_files.write(hub, "unit", launch)

    assert "--policy=theirs.toml" in launch.argv
    assert "--confined mail" in (tmp_path / launch.argv[launch.argv.index("--policy") + 1]).read_text()
