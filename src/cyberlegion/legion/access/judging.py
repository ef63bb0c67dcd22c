"""Whether a unit may do what it asks. One judge serves every harness.

Only what is recognised as within the access is allowed. This stops mistakes, and is no sandbox: an
allowed command runs whatever code the agent has written.
"""

from __future__ import annotations

import os
from collections.abc import Sequence

from cyberlegion.contract.errors import quoted
from cyberlegion.legion.access import programs, shell, tool_rules
from cyberlegion.legion.access.model import EDIT, Access, Request, Verdict

# What git and the harnesses take orders from. A unit that wrote these could widen itself.
_GUARDED = (
    *(".git", ".claude", ".codex", ".cursor", ".gemini", ".copilot", ".opencode"),
    *(".github/hooks", ".github/copilot", ".mcp.json", "opencode.json", "opencode.jsonc"),
)
_SINKS = ("/dev/null", "/dev/stdout", "/dev/stderr")
_READING = ("read", "grep", "glob")
_INSTEAD = "Go on without it, or say in your reply what you need."


class Judge:
    """`folder` is the unit's. `may_commit` is whether a branch of its own is checked out there. `ours`
    holds the first words of each of its mail commands, which nothing takes away."""

    def __init__(self, access: Access, folder: str, *, may_commit: bool, ours: Sequence[list[str]]) -> None:
        self._access = access
        self._folder = os.path.realpath(folder)
        self._may_commit = may_commit
        self._ours = ours

    def verdict(self, request: Request) -> Verdict:
        access = self._access
        if request.obstacle and access.is_unattended:
            return Verdict("deny", f"Denied: {request.obstacle}. {_INSTEAD}")
        if self._is_only_mail(request) and not request.leaves_sandbox:
            return Verdict("allow")
        if why := self._outside_its_tools(request):
            return Verdict("deny", f"Denied: {why}. {_INSTEAD}")
        if not access.is_unattended:
            return Verdict("ask" if access.relays and request.is_dialog else "pass")
        if (why := self._outside_its_access(request)) is None:
            return Verdict("allow")
        reason = f"Denied, since you have {access.level} access: {why}. {_INSTEAD}"
        return Verdict("ask" if access.relays and request.kind != "plan" else "deny", reason)

    def _is_only_mail(self, request: Request) -> bool:
        try:
            commands = shell.read(request.command) if request.kind == "shell" else []
        except shell.Unreadable:
            return False
        return bool(commands) and all(self._is_mail(it) and not it.writes for it in commands)

    def _is_mail(self, command: shell.Command) -> bool:
        return any(command.starts_with(prefix) for prefix in self._ours)

    # A definition's tools.

    def _outside_its_tools(self, request: Request) -> str | None:
        if not self._access.narrows_tools:
            return None
        if request.kind != "shell":
            paths = [os.path.relpath(self._real(path, request.cwd), self._folder) for path in request.paths]
            subjects: Sequence[str | None] = paths or [None]
            in_doubt = request.kind != "edit"
            is_permitted = all(self._has_tool(request.names, each, in_doubt=in_doubt) for each in subjects)
            return None if is_permitted else f"your definition does not give you {request.tool} for this"
        try:
            commands = shell.read(request.command)
        except shell.Unreadable as part:
            return None if self._has_tool(["bash"], None, in_doubt=False) else _not_plain(part)
        for command in commands:
            text = " ".join(command.words)
            if self._is_mail(command) or self._has_tool(["bash"], text, in_doubt=False):
                is_permitted = self._may_redirect() or all(path in _SINKS for path in command.writes)
            else:
                only_reads = bool(text) and programs.only_reads(command.words) and not command.writes
                is_permitted = request.reads_by_shell and only_reads and self._may_read()
            if not is_permitted:
                return f"your definition's tools do not cover {quoted(text)}"
        return None

    def _has_tool(self, names: Sequence[str], subject: str | None, *, in_doubt: bool) -> bool:
        tools, denied = self._access.tools, self._access.denied_tools
        if tool_rules.covers(denied, names, subject, in_doubt=True):
            return False
        return tools is None or tool_rules.covers(tools, names, subject, in_doubt=in_doubt)

    def _may_redirect(self) -> bool:
        """A rule for some commands, like the leave to use mail, does not let them write files."""
        tools, denied = self._access.tools, self._access.denied_tools
        is_given = tools is None or tool_rules.covers(tools, ["bash", "write"], None, in_doubt=False)
        return is_given and not tool_rules.covers(denied, ["bash"], None, in_doubt=False)

    def _may_read(self) -> bool:
        return any(self._has_tool([name], None, in_doubt=True) for name in _READING)

    # Its access.

    def _outside_its_access(self, request: Request) -> str | None:
        if request.leaves_sandbox:
            return "it would run outside your sandbox"
        if request.kind in ("read", "inert"):
            return None
        if request.kind == "edit":
            return self._cannot_write(request.paths, [request.cwd]) if request.paths else "it names no file"
        if request.kind == "shell":
            return self._cannot_run(request.command, request.cwd)
        if request.kind == "question":
            return "nobody is here to answer, so choose what seems best and name the choice in your reply"
        if request.kind == "plan":
            return "nobody is here to approve a plan, so just do the work"
        return f"it does not cover the tool {request.tool}"

    def _cannot_run(self, text: str, cwd: str | None) -> str | None:
        access = self._access
        if access.level == EDIT and text.strip() == access.check and self._is_inside(self._real(".", cwd)):
            return None
        try:
            commands = shell.read(text)
        except shell.Unreadable as part:
            return _not_plain(part)
        # A `cd` may fail or be passed over, so the command may run in any of these.
        folders: list[str | None] = [cwd]
        for command in commands:
            if command.starts_with(["cd"]):
                targets = [self._real(word, each) for word in command.words[1:] for each in folders]
                is_plain = len(command.words) == 2 and not command.words[1].expands
                if not (is_plain and command.words[1][:1] != "-" and all(map(self._is_inside, targets))):
                    return f"cd only inside {self._folder}, and name other places by their paths"
                folders = list({*folders, *targets})
            elif command.words and (why := self._cannot_start(command, folders)):
                return why
            if why := self._cannot_write([path for path in command.writes if path not in _SINKS], folders):
                return why
        return None

    def _cannot_start(self, command: shell.Command, folders: Sequence[str | None]) -> str | None:
        words, may_edit = command.words, self._access.level == EDIT
        if self._is_mail(command) or programs.only_reads(words):
            return None
        is_at_home = all(self._is_inside(self._real(".", folder)) for folder in folders)
        if may_edit and is_at_home and any(map(command.starts_with, self._prefixes())):
            return None
        if call := programs.git_call(words):
            places, verb, arguments = call
            if programs.git_only_reads(verb, arguments):
                return None
            if may_edit and programs.git_keeps_to_its_branch(verb, arguments):
                if not self._may_commit:
                    return "you have no branch of your own to commit on"
                place = os.path.join(".", *places)
                is_plain = not any(word.expands for word in words[: len(words) - len(arguments)])
                if is_plain and all(self._is_inside(self._real(place, folder)) for folder in folders):
                    return None
        elif (paths := programs.files_changed(words)) is not None:
            return self._cannot_write(paths, folders)
        return f"{quoted(' '.join(words))} is not among your commands. {self._what_it_may_run()}"

    def _prefixes(self) -> list[list[str]]:
        texts = [*self._access.allow, self._access.check or ""]
        return [words for text in texts if (words := shell.prefix_words(text))]

    def _what_it_may_run(self) -> str:
        access = self._access
        if access.level != EDIT:
            return "You may read files and git history"
        allowed = ", ".join(map(quoted, filter(None, [*access.allow, access.check])))
        text = "You may read, edit files in your folder, and commit and merge on your own branch"
        return f"{text}. In your folder you may also run {allowed}" if allowed else text

    def _cannot_write(self, paths: Sequence[str], folders: Sequence[str | None]) -> str | None:
        if paths and self._access.level != EDIT:
            return "you can't change files"
        for path in paths:
            # A pattern that stays below the folder can match nothing hidden or outside.
            parts = path.split(os.sep)
            is_unknown = getattr(path, "expands", False) and (
                path[0] in "~=" or any(part[:1] == "." != part for part in parts)
            )
            for folder in folders:
                real = self._real(path, folder)
                if is_unknown or path.startswith("~") or not self._is_inside(real):
                    return f"{quoted(path)} is outside your folder, {self._folder}"
                inner = f"/{os.path.relpath(real, self._folder).lower()}/"
                if any(f"/{name}/" in inner for name in _GUARDED):
                    return f"{quoted(path)} holds the settings of git or of an agent"
        return None

    def _real(self, path: str, cwd: str | None) -> str:
        return os.path.realpath(os.path.join(self._folder, cwd or ".", path))

    def _is_inside(self, real: str) -> bool:
        return os.path.commonpath([real, self._folder]) == self._folder


def _not_plain(part: shell.Unreadable) -> str:
    return (
        f"we can't tell what {part} would do. Use plain commands, with no variables, substitutions or loops"
    )
