"""A definition's `tools` and `disallowedTools`: `Read`, `Bash(git log *)`, `Edit(docs/**)`, `mcp__server`.

Each harness has its own names for the same few tools, and a definition may use any of them.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

_SAME = {
    "bash": "shell execute terminal runshellcommand execcommand runcommands runinterminal powershell",
    "read": "view readfile readmanyfiles notebookread",
    "grep": "rg grepsearch searchfilecontent",
    "glob": "ls list listdirectory",
    "edit": "multiedit notebookedit replace patch applypatch editfiles strreplaceeditor",
    "write": "create writefile",
    "webfetch": "fetch",
    "websearch": "googlewebsearch",
    "task": "agent",
    "todowrite": "todo todos writetodos updateplan",
}
_NAMES = {other: {name} for name, others in _SAME.items() for other in others.split()}
_NAMES |= {"search": {"grep", "glob"}, "codebase": {"read", "grep", "glob"}, "web": {"webfetch", "websearch"}}
_RULE = re.compile(r"([^()]+?)\s*(?:\((.*)\))?", re.DOTALL)
_HELD_PATTERNS = {"bash", "edit", "write"}


def split(text: str) -> list[str]:
    """The rules in one line, parted by commas or spaces."""
    return re.findall(r"[^\s,()\[\]'\"“”‘’]+(?:\((?:[^()]|\([^()]*\))*\))?", text)


def covers(rules: Iterable[str], tools: Iterable[str], subject: str | None, *, in_doubt: bool) -> bool:
    """Whether a rule names one of these tools. `subject` is the command or the path that a rule's
    pattern must match; where there is none, the answer for such a rule is `in_doubt`."""
    wanted = {name for tool in tools for name in _names(tool)}
    for name, pattern in map(_parts, rules):
        if not any(_is_named(tool, named) for named in _names(name) for tool in wanted):
            continue
        if pattern is None or (in_doubt if subject is None else _matches(subject, pattern)):
            return True
    return False


def is_within(rules: Sequence[str] | None, wider: Sequence[str] | None) -> bool:
    """Whether `wider` surely gives all that `rules` do. None stands for every tool."""
    if rules is None or wider is None:
        return wider is None
    return all(
        rule in wider or all(covers(wider, [name], None, in_doubt=False) for name in _names(_parts(rule)[0]))
        for rule in rules
    )


def common(first: Sequence[str] | None, second: Sequence[str] | None) -> list[str] | None:
    """The rules of either that are within both."""
    if first is None and second is None:
        return None
    rules = dict.fromkeys([*(first or []), *(second or [])])
    return [rule for rule in rules if is_within([rule], first) and is_within([rule], second)]


def inexact(rules: Iterable[str]) -> list[str]:
    """The rules whose pattern we can't hold exactly."""
    return [rule for rule in rules if _parts(rule)[1] and not _names(_parts(rule)[0]) <= _HELD_PATTERNS]


def _parts(rule: str) -> tuple[str, str | None]:
    found = _RULE.fullmatch(rule.strip())
    return (found[1], None if found[2] in (None, "", "*") else found[2]) if found else (rule, None)


def _names(tool: str) -> set[str]:
    if tool.startswith("mcp__") or "*" in tool:
        return {tool.lower()}
    name = re.sub("[-_]", "", tool.lower())
    return _NAMES.get(name, {name})


def _is_named(tool: str, named: str) -> bool:
    return fnmatchcase(tool, named) or (named.startswith("mcp__") and tool.startswith(f"{named}__"))


def _matches(subject: str, pattern: str) -> bool:
    pattern = pattern.removeprefix("./")
    if pattern.endswith((":*", " *")):
        return fnmatchcase(subject, pattern[:-2]) or fnmatchcase(subject, f"{pattern[:-2]} *")
    # `**/` may stand for no folder, and a rule's `/x` is the top of the unit's folder.
    forms = {pattern, pattern.replace("**/", ""), pattern.removeprefix("/"), os.path.expanduser(pattern)}
    return any(fnmatchcase(subject, form) for form in forms)
