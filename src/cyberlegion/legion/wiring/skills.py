"""Copying the Legate's skills to where a harness looks for them, and taking them out again.

A copy ends in a seal: a digest of its name and text. Only a copy whose seal still fits is ever
replaced or removed, so whatever the user wrote or edited stays.
"""

from __future__ import annotations

import hashlib
import os
from pathlib import Path

from cyberlegion.contract.errors import CodedError
from cyberlegion.contract.shape import Payload
from cyberlegion.legion import harnesses
from cyberlegion.legion.harnesses.base import Harness
from cyberlegion.legion.harnesses.wiring import Site
from cyberlegion.legion.hub.location import home
from cyberlegion.legion.wiring.merging import ABSENT, ADD, KEEP, REMOVE, REPAIR, SHARED
from cyberlegion.legion.wiring.settings_file import SettingsFile, holds_ours

_FILE = "SKILL.md"
_SEAL = "\n<!-- cyberlegion init "
_EDITED, _THEIRS = "kept-edited", "kept-not-ours"
_DONE = {ADD: "added", REPAIR: "updated", REMOVE: "removed"}
_PLANNED = {ADD: "would-add", REPAIR: "would-update", REMOVE: "would-remove"}


def shipped() -> dict[str, str]:
    """Each skill's text, by name. The tree is inside the package in a wheel, and beside `src` in a
    checkout."""
    package = Path(__file__).resolve().parents[2]
    for root in (package, package.parent.parent):
        if files := sorted(root.glob(f"plugin/skills/*/{_FILE}")):
            return {file.parent.name: file.read_text("utf-8") for file in files}
    raise CodedError(
        "path-not-found", f"{package}/plugin is missing; install cyberlegion again, or add --no-skills"
    )


def sealed(name: str, text: str) -> str:
    digest = hashlib.sha256(f"{name}\n{text}".encode()).hexdigest()
    return f"{text}{_SEAL}{digest[:12]} -->\n"


class Plan:
    """What `init` would do to the skills. Making one checks that it can be done, and writes nothing."""

    def __init__(self, harness: Harness, site: Site, *, remove: bool = False) -> None:
        self._folder = _folder(harness, site)
        self._steps: list[tuple[str, str]] = []
        self._writes: list[tuple[SettingsFile, str | None]] = []
        texts = shipped()
        is_shared = remove and _is_shared(harness, site)
        present = {os.path.basename(path.parent) for path in Path(self._folder).glob(f"*/{_FILE}")}
        for name in sorted({*texts, *present}):
            wanted = sealed(name, texts[name]) if name in texts and not remove else None
            step = self._plan(name, wanted, is_shared)
            # Another name is our concern only as a skill that an earlier version shipped.
            if name in texts or step in (REMOVE, SHARED):
                self._steps.append((name, step))

    def carry_out(self, *, dry_run: bool) -> list[Payload]:
        for file, text in [] if dry_run else self._writes:
            file.write(text)
            if text is None:
                self._tidy(os.path.dirname(file.path))
        words = {KEEP: "unchanged", **(_PLANNED if dry_run else _DONE)}
        return [
            {"skill": name, "status": words.get(step, step), "file": self._path(name)}
            for name, step in self._steps
        ]

    def _path(self, name: str) -> str:
        return os.path.join(self._folder, name, _FILE)

    def _plan(self, name: str, wanted: str | None, is_shared: bool) -> str:
        path = self._path(name)
        # We make no links, so one is the user's, and so is what it leads to.
        if os.path.islink(path) or os.path.islink(os.path.dirname(path)):
            return _THEIRS
        try:
            file = SettingsFile(path)
        except CodedError:
            return _THEIRS
        if file.text == wanted:
            return KEEP if wanted else ABSENT
        if file.text is not None:
            text, seal, _ = file.text.rpartition(_SEAL)
            if file.text != sealed(name, text):
                return _EDITED if seal else _THEIRS
        if is_shared:
            return SHARED
        try:
            file.check_writable()
        except CodedError as error:
            message = f"{error.message}; mend that, or add --no-skills"
            raise CodedError(error.code, message, details={"file": path}) from None
        self._writes.append((file, wanted))
        return REMOVE if wanted is None else ADD if file.text is None else REPAIR

    def _tidy(self, skill: str) -> None:
        """A harness's own folder stays, even if it is empty."""
        parent = os.path.dirname(self._folder)
        try:
            for folder in (skill, self._folder, *[parent] * (os.path.basename(parent) == ".agents")):
                os.rmdir(folder)
        except OSError:
            pass


def _folder(harness: Harness, site: Site) -> str:
    return os.path.join(site.folder(*harness.skills_home), "skills")


def _is_shared(harness: Harness, site: Site) -> bool:
    """Whether hooks of ours that will remain belong to a harness with the same skills folder."""
    folder = os.path.realpath(_folder(harness, site))
    # A project may be the home folder itself.
    sites = [Site(project, site.env) for project in {site.project, None, home(site.env)}]
    files = {
        item.file
        for other in map(harnesses.load, harnesses.NAMES)
        for place in sites
        if os.path.realpath(_folder(other, place)) == folder
        for item in other.wiring(place)
    }
    return any(map(holds_ours, files - {item.file for item in harness.wiring(site)}))
