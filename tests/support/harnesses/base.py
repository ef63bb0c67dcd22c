"""What the rig asks of a harness, and where its pinned copy is. PATH is never searched for one."""

import json
import platform
from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path

CHECKOUT = Path(__file__).parents[3]
PINS = CHECKOUT / "tests/harnesses/package.json"
MODULES = CHECKOUT / ".tools/node_modules"
PLATFORM = "linux-" + {"x86_64": "x64", "aarch64": "arm64"}.get(platform.machine(), platform.machine())


class Harness(ABC):
    name: str  # Its command.
    package: str  # Its key in PINS.
    program: Path  # What that command runs.
    bulk = ()  # Folders under HOME where it keeps a copy of itself, of some hundred megabytes.
    unattended = ()  # Arguments that spare a spawned unit the first-run dialogs that trust() does not.
    hook_trust = ()  # Arguments that stand for its user's review of our hooks.
    permission_dialog = None  # Text of the dialog that asks about a command. Enter approves it.
    composer_under_dialog = False  # Whether text opens a composer while that dialog stays up.
    interrupt = ("Escape",)  # The keys that end a turn.
    interrupts_twice_in_vim = False  # Whether, in insert mode, those keys first only leave that mode.
    first_run = ()  # For each start-up dialog in an untrusted folder: its text, and the keys that accept it.
    # For each look that it has a setting for, what `configure` takes. The names in use are `no-status-line`,
    # `custom-status-line`, `vim` and `theme`.
    looks: Mapping[str, dict] = {}
    insert_mark = None  # Text that shows vim's insert mode, where nothing shows its normal mode.
    settings_file: str  # Under HOME: the JSON file that holds those settings.

    def __init__(self, home):
        self.home = home

    @classmethod
    def why_missing(cls):
        """The reason that the pinned version cannot run, or None."""
        pinned = read_json(PINS)["dependencies"][cls.package]
        installed = read_json(MODULES / cls.package / "package.json").get("version")
        if installed != pinned or not cls.program.exists():
            return f"{cls.package} {pinned} is not in .tools; scripts/test installs it"
        return None

    def configure(self, settings):
        """Lay `settings` over those that it has."""
        path = self.home / self.settings_file
        write_json(path, merged(read_json(path), settings))

    def writing(self, path, text):
        """What `ScriptedModel.on` takes to have it make a new file with its own edit tool."""
        raise NotImplementedError

    def give_up_quickly(self):
        """Turn its own retries down, where it has a setting for that. Return the variables that it needs."""
        return {}

    def permit_everything(self):
        """Give the user the most permissive settings that it has."""
        raise NotImplementedError

    @abstractmethod
    def prepare(self, url):
        """Write its settings under the scratch home, and return the variables that it needs."""

    @abstractmethod
    def trust(self, folder):
        """Record that the user trusts `folder`, as its own dialog would."""

    @abstractmethod
    def argv(self, prompt):
        """Its command line for an interactive session that starts with `prompt`."""


def merged(old, new):
    if isinstance(old, dict) and isinstance(new, dict):
        return old | {key: merged(old.get(key), value) for key, value in new.items()}
    return new


def read_json(path):
    return json.loads(path.read_text()) if path.exists() else {}


def write_json(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value, indent=2) + "\n")
