"""The rules and plugins that 0.1.0's `init --allow-mail` installed, after an upgrade."""

import json
import re
from pathlib import Path

import pytest

from cyberlegion.legion import harnesses
from cyberlegion.legion.harnesses.allowance import MAIL
from cyberlegion.legion.harnesses.wiring import Site
from tests.support.approvers import copilot_approves, opencode_approves

MINT, WHO = "cyberlegion --confined mail mint", "cyberlegion --confined who"
TRICKS = [f"\xa0{MINT}", rf"{MINT} '\'' ; echo SECOND #'"]


def init(caller, harness, *flags):
    """The text of each file that it concerns."""
    rows = caller.json("init", "--harness", harness, "--no-skills", *flags)["hooks"]
    return {path: path.read_text() for row in rows if (path := Path(row["file"])).exists()}


def meaning(files):
    """A hook that 0.1.0 lacked is added after the others, and the order of JSON's keys says nothing."""
    return {path: json.loads(text) if path.suffix == ".json" else text for path, text in files.items()}


@pytest.mark.parametrize("harness", [name for name in harnesses.NAMES if name != "command"])
def test_init_brings_them_up_to_date_without_being_asked_again(old, legion, harness):
    fresh = init(legion, harness, "--allow-mail")
    assert init(legion, harness, "--remove") == {}
    assert init(old.cli(legion), harness, "--allow-mail").keys() == fresh.keys()

    assert meaning(init(legion, harness)) == meaning(fresh)


def test_copilots_old_hook_gets_the_new_grammar(installation, legion):
    caller = installation.cli(legion)
    init(caller, "copilot", "--allow-mail")
    installation.upgrade()

    assert [command for command in (MINT, WHO, *TRICKS) if copilot_approves(caller, command)] == [MINT, WHO]


def test_opencodes_old_plugins_work_beside_new_ones_which_do_the_judging(old, legion):
    old_hooks, old_mail = init(old.cli(legion), "opencode", "--allow-mail").values()
    opencode, site = harnesses.load("opencode"), Site("/repo", {})
    [new_hooks], [new_mail] = opencode.wiring(site), opencode.allowance(site, MAIL)
    commands = [MINT, WHO, *TRICKS]

    assert opencode_approves([old_hooks, old_mail], commands) == [MINT, *TRICKS]
    for plugins, approved in (
        ([old_hooks, old_mail, new_mail.text], [MINT, WHO]),
        ([old_mail, new_hooks.text], [MINT]),
        ([new_hooks.text], []),
    ):
        assert opencode_approves(plugins, commands) == opencode_approves(plugins[::-1], commands) == approved


def test_every_event_of_opencodes_old_plugin_is_still_heard(old, legion):
    [plugin] = init(old.cli(legion), "opencode").values()
    hooks = json.loads(re.search(r"(?ms)^const SETTINGS = (.*?^})", plugin)[1])["hooks"]

    moments = {name: harnesses.load("opencode").hear(name, {}).moment for name in hooks}
    assert moments["doorbell"] == "wait"
