"""A plan's text as YAML nodes, which keep their lines and leave every scalar as it was written.

Nothing is constructed, so `1.10` and `no` stay text, and an alias costs only what is read through it.
"""

from __future__ import annotations

import json
import re
from dataclasses import dataclass

import yaml

from cyberlegion.contract.errors import CodedError, command_line, quoted

# libyaml is ten times as fast, but PyYAML can be built without it.
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_DEEPEST = 20
_JSON_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*+"|null|[\t\r]')
_NUMBER_SIGN = re.compile(r" #\d")
_PLAIN_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("str", "int", "bool", "seq", "map", "merge")}


@dataclass(frozen=True)
class Fault:
    """`line` counts from 1. It is None for a fault of the whole plan, or of one that has no file."""

    line: int | None
    problem: str
    fix: str


def invalid(path: str | None, faults: list[Fault]) -> CodedError:
    faults = sorted(dict.fromkeys(faults), key=lambda fault: fault.line or 0)
    first = faults[0]
    place = f"{path}, line {first.line}" if first.line else path
    more = f" (and {len(faults) - 1} more)" if len(faults) > 1 else ""
    message = f"{first.problem}; {first.fix}{more}"
    details: dict[str, object] = {"path": path} if path else {}
    return CodedError(
        "invalid-plan",
        f"{place}: {message}" if place else message,
        [command_line("cyberlegion task import", path, "--dry-run") if path else "cyberlegion task list"],
        details=details | {"faults": [vars(fault) for fault in faults]},
    )


def line_of(node: yaml.Node) -> int:
    return int(node.start_mark.line) + 1


def compose(text: str, faults: list[Fault]) -> yaml.Node | None:
    """The document, or None with a fault that says why there is none."""
    text = _json_as_yaml(text)
    try:
        if not _survey(text, faults):
            return None
        node: yaml.Node | None = yaml.compose(text, _LOADER)
    except yaml.MarkedYAMLError as error:
        faults.append(_syntax_fault(error, text))
        return None
    except yaml.reader.ReaderError:
        found = yaml.reader.Reader.NON_PRINTABLE.search(text)
        line = text.count("\n", 0, found.start()) + 1 if found else None
        faults.append(Fault(line, "there is a control character", "remove it"))
        return None
    if node is None:
        faults.append(Fault(None, "the file is empty", "list the plan's tasks under 'tasks:'"))
    return node


def _json_as_yaml(text: str) -> str:
    """JSON is YAML, but for its tabs, surrogate pairs and some bare characters. Lines are kept."""
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return text
    return _JSON_TOKEN.sub(_yaml_token, text)


def _yaml_token(match: re.Match[str]) -> str:
    if not match[0].startswith('"'):
        return "~" if match[0] == "null" else " "
    escaped: str = json.loads(match[0]).encode("unicode_escape").decode()
    return '"' + escaped.replace('"', '\\"') + '"'


def _survey(text: str, faults: list[Fault]) -> bool:
    """Find what composing would hide, or die of. False if it can't be composed."""
    depth, lines = 0, text.splitlines()
    for event in yaml.parse(text, _LOADER):
        tag = getattr(event, "tag", None)
        line = event.start_mark.line + 1 if event.start_mark else None
        # `check: ! grep TODO` would lose its `!`, and pass where it should fail.
        if tag and tag not in _PLAIN_TAGS:
            problem = f"YAML takes {quoted(tag)} for a tag, and drops it"
            faults.append(Fault(line, problem, "put the whole value in quotes"))
        if isinstance(event, yaml.ScalarEvent) and _is_cut_short(event, lines):
            problem = f"YAML ends {quoted(event.value)} at ' #', and drops the rest as a comment"
            faults.append(Fault(line, problem, "put the whole value in quotes"))
        elif isinstance(event, yaml.CollectionStartEvent):
            depth += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            depth -= 1
        if depth > _DEEPEST:
            faults.append(Fault(line, f"this is nested over {_DEEPEST} deep", "close the brackets"))
            return False
    return True


def _is_cut_short(event: yaml.ScalarEvent, lines: list[str]) -> bool:
    """As `Fix #12 in the cart` is. Nobody starts a comment so."""
    end = event.end_mark
    if event.style or end is None or end.line >= len(lines):
        return False
    return bool(_NUMBER_SIGN.match(lines[end.line], end.column))


def _syntax_fault(error: yaml.MarkedYAMLError, text: str) -> Fault:
    lines = text.rstrip("\n").split("\n")
    mark = error.problem_mark
    # What was never closed, or lacks its colon, is noticed only further on.
    if error.context_mark and (not mark or mark.line >= len(lines) or "scanning" in (error.context or "")):
        mark = mark if "tab" in (error.problem or "") else error.context_mark
    at = min(mark.line if mark else 0, len(lines) - 1)
    if isinstance(error, yaml.composer.ComposerError):
        if "single document" in (error.context or ""):
            return Fault(at + 1, "a second document starts here", "keep one plan in a file")
        problem = "an alias (*) has no anchor (&) above it, or an anchor is given twice"
        return Fault(at + 1, problem, "correct its name, or put the value in quotes")
    if lines[at].lstrip(" ").startswith("\t"):
        return Fault(at + 1, "this line is indented with a tab", "use spaces")
    for number, line in enumerate(lines[: at + 1], 1):
        if line.startswith("```"):
            return Fault(number, "a Markdown fence is no part of a plan", "remove it")
        if line.lstrip().startswith(("//", "/*")):
            return Fault(number, "neither YAML nor JSON has such comments", "remove it")
        if ":\N{NO-BREAK SPACE}" in line or line.startswith("\N{NO-BREAK SPACE}"):
            return Fault(number, "this line has a no-break space", "use ordinary spaces")
    fix = "check the indentation and brackets, and quote a value that holds ': ' or starts with a sign"
    return Fault(at + 1, f"{quoted(lines[at].strip())} can't be read as YAML or JSON", fix)
