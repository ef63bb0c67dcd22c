import pytest

from cyberlegion.legion.harnesses.screens import Sight
from cyberlegion.legion.units.record import Status
from cyberlegion.legion.watcher.rules import believed_status, way_to_wake


@pytest.mark.parametrize(
    ("status", "status_age", "screen", "screen_age", "hooked", "believed"),
    [
        ("working", 99, "unknown", 99, True, "working"),
        ("starting", 5, "unknown", 5, False, "starting"),
        ("starting", 21, "unknown", 21, False, "active"),
        ("starting", 0, "blocked", 0, True, "blocked"),
        ("working", 1, "idle", 99, True, "working"),
        ("working", 99, "idle", 1, True, "working"),
        ("working", 3, "idle", 3, True, "idle"),
        ("blocked", 3, "idle", 3, True, "idle"),
        ("blocked", 3, "working", 0, True, "working"),
        ("working", 3, "blocked", 0, True, "blocked"),
        ("idle", 3, "working", 0, True, "idle"),
        ("idle", 3, "working", 3, True, "working"),
        ("idle", 0, "working", 0, False, "working"),
    ],
)
def test_the_screen_overrules_a_hook_only_once_both_have_settled(
    status, status_age, screen, screen_age, hooked, believed
):
    assert believed_status(Status(status), status_age, Sight(screen), screen_age, hooked=hooked) == believed


@pytest.mark.parametrize(
    ("status", "facts", "way"),
    [
        ("idle", "hooked rewake queue keyboard", "rewake"),
        ("idle", "hooked queue keyboard", "queue"),
        ("active", "keyboard", "keyboard"),
        ("idle", "hooked", "none"),
        ("working", "hooked rewake queue keyboard", "hook"),
        ("working", "keyboard", "wait"),
        ("blocked", "hooked rewake queue keyboard", "wait"),
        ("starting", "hooked doubtful rewake queue keyboard", "wait"),
        ("working", "hooked doubtful rewake", "rewake"),
        ("blocked", "hooked doubtful rewake", "rewake"),
        ("blocked", "hooked doubtful queue keyboard", "wait"),
    ],
)
def test_the_gentlest_open_way_is_taken(status, facts, way):
    flags = {name: name in facts.split() for name in ("hooked", "doubtful", "rewake", "queue", "keyboard")}
    chosen, why = way_to_wake(Status(status), **flags)
    assert (chosen, bool(why)) == (way, way in ("wait", "none"))
