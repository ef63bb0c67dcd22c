"""Every recorded screen is read rightly, and nothing else is taken for an empty composer."""

import pytest

from cyberlegion.legion import harnesses
from cyberlegion.mux.panes import Screen
from tests.support import recordings
from tests.support.harnesses import HARNESSES

# The end of a recording's name: its state, and whether the composer is there and holds a draft.
EXPECTED = {
    "idle": ("idle", False),
    "idle-after-turn": ("idle", False),
    "idle-first-run": ("idle", False),
    "interrupted": ("idle", False),
    "cleared": ("idle", False),
    "draft": ("idle", True),
    "async-wake": ("idle", True),
    "queue-wake": ("idle", True),
    "busy": ("working", False),
    "queued": ("working", False),
    "permission": ("blocked", None),
    "permission-with-draft": ("blocked", None),
    "trust": ("blocked", None),
    "api-quota": ("blocked", None),
    "api-usage-limit-weekly": ("blocked", None),
    "add-dir": ("blocked", None),
    "apikey": ("blocked", None),
    "mcp-approval": ("blocked", None),
    "hook-review": ("blocked", None),
    "command-center": ("unknown", None),
    "onboarding-offline": ("unknown", None),
}


def recorded_looks(harness):
    for path in sorted(recordings.LOOKS.glob(f"{harness}-*.json")):
        for state, screen in recordings.looks(path.stem).items():
            yield path.stem, state, screen


@pytest.mark.parametrize("cursor_known", [True, False])
@pytest.mark.parametrize("name", recordings.SCREENS)
def test_a_recording_is_classified_rightly(name, cursor_known):
    harness, _, state = name.partition("-")
    screen = recordings.screen(name)
    if not cursor_known:
        screen.cursor = screen.cursor_visible = None

    sight = harnesses.load(harness).look(screen)

    assert (sight.state, None if sight.composer is None else bool(sight.composer)) == EXPECTED[state]


@pytest.mark.parametrize("harness", HARNESSES)
def test_the_recordings_of_every_look_are_classified_rightly(harness):
    for name, state, screen in recorded_looks(harness):
        for shown in (screen, Screen(screen.rows, None, None, "")):
            sight = harnesses.load(harness).look(shown)
            seen = (sight.state, None if sight.composer is None else bool(sight.composer))
            assert seen == EXPECTED[state], (name, state, shown.cursor)


@pytest.mark.parametrize("harness", harnesses.NAMES)
def test_a_shell_or_another_harness_is_never_an_empty_composer(harness):
    shells = [Screen(rows, (2, 0), True, "") for rows in ([], [""], ["$ "], ["❯ "], ["› "], ["> "])]
    others = [recordings.screen(name) for name in recordings.SCREENS if not name.startswith(harness)]
    others += [screen for name in HARNESSES if name != harness for _, _, screen in recorded_looks(name)]
    sights = [harnesses.load(harness).look(screen) for screen in shells + others]
    assert not [sight for sight in sights if sight.state == "idle"]


def test_the_draft_is_read_as_it_was_typed():
    for harness in ("claude", "codex"):
        assert (
            harnesses.load(harness).look(recordings.screen(f"{harness}-draft")).holds("half typed human dra")
        )
