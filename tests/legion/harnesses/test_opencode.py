"""What OpenCode's launch keeps, leaves out and refuses."""

import json

import pytest

from cyberlegion.contract.errors import CodedError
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
