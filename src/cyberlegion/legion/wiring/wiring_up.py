"""`init`, and what `doctor` says of it: plan every change to a harness's settings, then make them."""

from __future__ import annotations

import copy
import os
from collections.abc import Collection, Sequence

from cyberlegion.contract import rewriting
from cyberlegion.contract.errors import CodedError
from cyberlegion.contract.shape import Payload
from cyberlegion.legion import harnesses
from cyberlegion.legion.actor import Actor
from cyberlegion.legion.harnesses.allowance import BY_NAME, Allowance
from cyberlegion.legion.harnesses.base import Harness
from cyberlegion.legion.harnesses.wiring import SIGNATURES, Entry, OwnFile, Site
from cyberlegion.legion.wiring import sharing
from cyberlegion.legion.wiring.editing import Editor
from cyberlegion.legion.wiring.merging import ABSENT, ADD, KEEP, REMOVE, REPAIR, SHARED, Mismatch, merge
from cyberlegion.legion.wiring.settings_file import SettingsFile
from cyberlegion.mux import programs, repository

_DONE = {
    ADD: "added",
    REPAIR: "repaired",
    REMOVE: "removed",
    KEEP: "unchanged",
    ABSENT: "absent",
    SHARED: SHARED,
}


class Plan:
    """What `init` would do. Making one reads and checks every file, and writes none."""

    def __init__(
        self, harness: Harness, site: Site, *, grant: Collection[Allowance] = (), remove: bool = False
    ) -> None:
        self._harness = harness
        self._site = site
        items = harness.wiring(site)
        for each in BY_NAME.values():
            rules = harness.allowance(site, each)
            # One that was once granted is kept up to date along with the hooks. Its first rule shows that.
            if each in grant or any(step != ABSENT for _, step, _ in self._plan(rules[:1], True)[0]):
                items = [*items, *rules]
        self._steps, self._writes = self._plan(items, remove)
        self._shared = {item.file for item in items if isinstance(item, OwnFile) and item.shared}

    @property
    def state(self) -> str:
        """How the hooks stand now: `wired`, `missing` or `stale`."""
        # A shared file may be there for another project, and so doesn't show that this one was wired.
        if all(step == ADD for _, step, path in self._steps if path not in self._shared):
            return "missing"
        return "wired" if all(step == KEEP for _, step, _ in self._steps) else "stale"

    @property
    def changes(self) -> list[Payload]:
        """The rows of a dry run, but for what is unchanged."""
        return [row for row in self._rows(dry_run=True) if row["status"].startswith("would-")]

    def carry_out(self, *, dry_run: bool) -> list[Payload]:
        for file, _ in self._writes:
            file.check_writable()
        if not dry_run:
            for file, text in self._writes:
                file.write(text)
        return self._rows(dry_run=dry_run)

    def _rows(self, *, dry_run: bool) -> list[Payload]:
        return [
            {
                "event": event,
                "status": f"would-{step}" if dry_run and step in (ADD, REPAIR, REMOVE) else _DONE[step],
                "file": path,
            }
            for event, step, path in self._steps
        ]

    def _plan(
        self, items: Sequence[Entry | OwnFile], remove: bool
    ) -> tuple[list[tuple[str, str, str]], list[tuple[SettingsFile, str | None]]]:
        steps, writes = [], []
        for path in dict.fromkeys(item.file for item in items):
            file = SettingsFile(path)
            here = [item for item in items if item.file == path]
            if isinstance(here[-1], OwnFile):
                done, text = self._own_file(file, here[-1], remove)
            else:
                entries = [item for item in here if isinstance(item, Entry)]
                done, text = _users_file(file, entries, remove, comments=self._harness.allows_comments)
            steps += [(event, step, path) for event, step in done]
            if text != file.text:
                writes.append((file, text))
        return steps, writes

    def _own_file(
        self, file: SettingsFile, own: OwnFile, remove: bool
    ) -> tuple[list[tuple[str, str]], str | None]:
        if file.text and not any(signature in file.text for signature in SIGNATURES):
            raise file.invalid("it has the name of our file, but is not ours; move it")
        old, projects = sharing.split(file.text or "")
        this_project = sharing.to_list(self._site) if own.shared else set()
        text: str | None = None
        if not remove:
            step = ADD if file.text is None else KEEP if old == own.text else REPAIR
            text = sharing.joined(own.text, projects | this_project)
        elif file.text is None:
            step = ABSENT
        elif own.shared and sharing.is_used_elsewhere(self._harness, self._site, projects):
            step, text = SHARED, sharing.joined(old, projects - this_project)
        else:
            step = REMOVE
        return [(event, step) for event in own.events], text


def _users_file(
    file: SettingsFile, entries: Sequence[Entry], remove: bool, *, comments: bool
) -> tuple[list[tuple[str, str]], str | None]:
    settings = file.parse(file.text, comments=comments)
    done = []
    # Two allowances may share a list, and each gets a row of its own.
    for place in dict.fromkeys((entry.path, entry.event) for entry in entries):
        together = copy.deepcopy([entry for entry in entries if (entry.path, entry.event) == place])
        try:
            done.append((together[0].event, merge(settings, together, remove=remove)))
        except Mismatch as cause:
            raise file.invalid(str(cause)) from None
    if all(step in (KEEP, ABSENT) for _, step in done):
        return done, file.text
    if not (file.text and file.text.strip()):
        return done, rewriting.formatted_like("", settings)
    editor = Editor(file.text)
    editor.change_to(settings)
    is_spent = file.parse(editor.text, comments=comments) in ({}, entries[0].defaults)
    if is_spent and not editor.is_users and not os.path.islink(file.path):
        return done, None
    return done, editor.text


def project_of(actor: Actor) -> str:
    checkout = repository.locate(actor.cwd)
    return checkout.root if checkout else actor.cwd


def installed(actor: Actor) -> list[Harness]:
    """The harnesses on the caller's PATH, and the one that it runs in."""
    agent = actor.caller.agent
    return [
        harness
        for harness in map(harnesses.load, harnesses.NAMES)
        if harness.events
        and (
            (agent and agent.harness == harness.name)
            or programs.which(harness.program, actor.env.get("PATH"))
        )
    ]


def detect(actor: Actor, project: str | None) -> Harness:
    """The harness that the caller runs in, else the only one installed, else the only one that the
    project uses."""
    if agent := actor.caller.agent:
        return harnesses.load(agent.harness)
    found = installed(actor)
    used = [
        it
        for it in map(harnesses.load, harnesses.NAMES)
        if project and os.path.isdir(f"{project}/.{it.name}")
    ]
    for candidates in (found, [harness for harness in used if harness in found or not found]):
        if len(candidates) == 1:
            return candidates[0]
    names = [harness.name for harness in found]
    raise CodedError(
        "missing-argument",
        f"{'several harnesses are' if names else 'no harness is'} installed; name one with --harness",
        [f"cyberlegion init --harness {name}" for name in names or ["claude"]],
    )


def survey(actor: Actor, space: str | None) -> tuple[list[Payload], list[Payload]]:
    """For each installed harness, how its hooks stand in the project and in the user's settings. And what
    `init` would change where they are stale."""
    rows: list[Payload] = []
    changes: list[Payload] = []
    for harness in installed(actor):
        row: Payload = {"harness": harness.name}
        for scope, project in (("project", project_of(actor)), ("user", None)):
            try:
                plan = Plan(harness, Site(project, actor.env, space))
            except CodedError:
                row[scope] = "unreadable"
                continue
            row[scope] = plan.state
            if plan.state == "stale":
                found = [{"harness": harness.name, **change} for change in plan.changes]
                # In the home folder, a project's file may be the user's too.
                changes += [change for change in found if change not in changes]
        rows.append(row)
    return rows, changes
