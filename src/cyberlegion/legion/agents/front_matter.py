"""Cuts a definition's text into top-level entries and instructions, without reading any value.

Published front matter is often not YAML, or is YAML only by accident: a description's sample dialogue
parses as keys. So where an entry ends is decided here, by lines, and never by a YAML parser.

Every line between the fences is blank, a comment, part of one entry, or a fault. Time is linear in
the size of the text.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from itertools import accumulate

from cyberlegion.contract.errors import quoted
from cyberlegion.legion.agents.faults import Fault

KEYS = ("name", "description", "harness", "model", "effort", "warm", "interactive")
MAX_ENTRIES = 1000

# Keys of other tools that read the same files. Like our own, they end a description in any letter case.
_FOREIGN_KEYS = (
    "tools",
    "allowed-tools",
    "disallowedtools",
    "color",
    "permissionmode",
    "maxturns",
    "skills",
    "hooks",
    "mcpservers",
)
# Words that label a line of sample dialogue.
_LABELS = ("user", "assistant", "human", "context", "commentary", "example", "examples", "note")

_OURS = "|".join(KEYS)
_FENCE = re.compile(r"(\s*)-{3,}")
_KEY = re.compile(r"""(["']?)([\w$@][\w .$@/-]*+)\1\s*:(?:\s+|$)(.*)""")
_OUR_KEY = re.compile(rf"()({_OURS})\s*:\s*(.*)", re.IGNORECASE)
_MISWRITTEN_KEY = re.compile(rf"(?:\s+(?:{_OURS}):|(?:{_OURS})\s*=)\s*\S+", re.IGNORECASE)
_QUOTED = r""""(?:[^"\\]|\\[\s\S])*+"|'(?:[^']|'')*+'"""
_QUOTED_VALUE = re.compile(rf"(?:{_QUOTED})(?:[ \t]+#.*)?$", re.MULTILINE)
_BRACKET = re.compile(rf"(?<![\w\\])(?:{_QUOTED})|\s#.*|([\[{{])|([\]}}])")
_TAG = re.compile(r"<(/?)(examples?|commentary)\b", re.IGNORECASE)


@dataclass
class Entry:
    """A key and its unread value: what follows the colon, then the lines that continue it."""

    key: str
    line: int
    lines: list[str]


def split(text: str) -> tuple[list[Entry], str, list[Fault]]:
    """The entries, the instructions and the faults of a definition's text. Our own keys are lower-cased."""
    lines = [line.rstrip() for line in text.replace("\r", "\n").split("\n")]
    opening = next((at for at, line in enumerate(lines) if line), 0)
    if not lines[opening]:
        return [], "", [Fault(None, "the file is empty", "write the agent's instructions in it")]
    fence = _FENCE.fullmatch(lines[opening])
    if not fence:
        return [], "\n".join(lines).strip("\n"), _misplaced_front_matter(lines, opening)

    # A deeper `---` belongs to a block of text.
    fences = (at for at in range(opening + 1, len(lines)) if _is_fence(lines[at], len(fence[1])))
    closing = next(fences, None)
    cutter = _Cutter(lines[opening + 1 : closing], opening + 2)
    cutter.cut()
    if closing is None:
        # The entries still tell which name the broken file answers to.
        fault = Fault(opening + 1, "the front matter is never closed", "add a line '---' after its last key")
        return cutter.entries, "", [fault]
    return cutter.entries, "\n".join(lines[closing + 1 :]).strip("\n"), cutter.faults


def _is_fence(line: str, indent: int = 0) -> bool:
    fence = _FENCE.fullmatch(line)
    return fence is not None and len(fence[1]) <= indent


def _misplaced_front_matter(lines: list[str], first: int) -> list[Fault]:
    """Settings that would otherwise pass for instructions, and so be ignored in silence."""
    for at, line in enumerate(lines):
        # A later code block is a sample; one on the first line wraps a file copied from a chat.
        if at > first and line.lstrip().startswith(("```", "~~~")):
            break
        if not _is_fence(line):
            continue
        if _OUR_KEY.fullmatch(lines[first]) and lines[at - 1]:
            return [Fault(first + 1, "the front matter is never opened", "add a line '---' above this one")]
        if at + 1 < len(lines) and _OUR_KEY.fullmatch(lines[at + 1]):
            return [Fault(first + 1, "text stands above the front matter", "remove it, or move it below")]
        break
    return []


def _key_and_value(line: str) -> tuple[str, str] | None:
    match = _OUR_KEY.fullmatch(line) or _KEY.fullmatch(line)
    if not match:
        return None
    key = match[2].rstrip()
    return key.lower() if key.lower() in KEYS else key, match[3]


def _is_filler(line: str) -> bool:
    return not line or line.startswith("#")


def _is_nested(line: str) -> bool:
    """Whether YAML would put this line under the key above it."""
    return line[:1].isspace() or line == "-" or line.startswith("- ")


def _reads_as_prose(key: str, value: str, *, plain: bool, spilled: bool) -> bool:
    """Whether `key: value`, straight after a description, continues it.

    `plain` says that the description has no quotes or block marker; `spilled`, that it has already
    run onto an unindented line.
    """
    if key.lower() in _LABELS:
        # `context: fork`, and `examples:` above a list, are settings.
        return spilled or not key.islower() or " " in value or value.startswith(("'", '"'))
    if " " in key:
        return plain or spilled
    return spilled and key[0].isupper() and (not value or " " in value)


class _Cutter:
    """Walks the lines between the fences. Positions index those lines; an end is one past the last."""

    def __init__(self, lines: list[str], first_line: int) -> None:
        content = [line for line in lines if not _is_filler(line.lstrip())]
        margin = min((len(line) - len(line.lstrip()) for line in content), default=0)
        self.lines = [line[margin:] if line[:margin].isspace() else line for line in lines]
        self.first_line = first_line
        self.text = "\n".join(self.lines)
        self.ends = list(accumulate(len(line) + 1 for line in self.lines))
        self.examples = self._example_lines()
        self.entries: list[Entry] = []
        self.faults: list[Fault] = []

    def cut(self) -> None:
        at = 0
        while at < len(self.lines):
            line = self.lines[at]
            if len(self.entries) + len(self.faults) > MAX_ENTRIES:
                self._fault(at, f"the front matter has over {MAX_ENTRIES:,} keys", "shorten it")
                return
            if pair := _key_and_value(line):
                key, value = pair
                end = self._description_end(at, value) if key == "description" else self._value_end(at, value)
                self.entries.append(Entry(key, self.first_line + at, [value, *self.lines[at + 1 : end]]))
                at = end
                continue
            if not _is_filler(line.lstrip()):
                self._fault(
                    at,
                    f"{quoted(line)} belongs to no key",
                    "write it as 'key: value', or move it below the closing '---'",
                )
            at += 1

    def _fault(self, at: int, problem: str, fix: str) -> None:
        self.faults.append(Fault(self.first_line + at, problem, fix))

    def _example_lines(self) -> set[int]:
        """The unindented lines of each closed `<example>`: text, even if they say `model: x`."""
        inside: set[int] = set()
        opened: dict[str, int] = {}
        for at, line in enumerate(self.lines):
            for slash, name in _TAG.findall(line):
                if not slash:
                    opened[name.lower()] = at
                elif (start := opened.pop(name.lower(), None)) is not None:
                    inside.update(range(start if self.lines[start].startswith("<") else start + 1, at + 1))
        return {at for at in inside if self.lines[at][:1].strip()}

    def _offset(self, at: int, value: str) -> int:
        return self.ends[at] - 1 - len(value)

    def _quote_end(self, at: int, value: str) -> int | None:
        """Where a value that is one quoted string ends."""
        match = _QUOTED_VALUE.match(self.text, self._offset(at, value))
        return at + 1 + match[0].count("\n") if match else None

    def _bracket_end(self, at: int, value: str) -> int:
        start, depth = self._offset(at, value), 0
        for match in _BRACKET.finditer(self.text, start):
            depth += bool(match[1]) - bool(match[2])
            if depth == 0:
                return at + 1 + self.text.count("\n", start, match.end())
        self._fault(at, f"the bracket in {quoted(value)} is never closed", "close it, or quote the value")
        return len(self.lines)

    def _value_end(self, at: int, value: str) -> int:
        end = self._bracket_end(at, value) if value.startswith(("[", "{")) else self._quote_end(at, value)
        end = end or at + 1
        for ahead in range(end, len(self.lines)):
            line = self.lines[ahead]
            if _is_nested(line) or ahead in self.examples:
                end = ahead + 1
            elif not _is_filler(line):
                break
        return end

    def _description_end(self, at: int, value: str) -> int:
        """A description runs to its last line of prose before the next key that we know."""
        quote_end = self._quote_end(at, value)
        plain = quote_end is None and not value.startswith(("|", ">"))
        end = quote_end or at + 1
        spilled = False
        # An unfamiliar key was passed. It joins the description only if more prose follows it.
        undecided = False
        for ahead in range(end, len(self.lines)):
            line = self.lines[ahead]
            if ahead in self.examples:
                prose = True
            elif _is_filler(line):
                continue
            elif pair := _key_and_value(line):
                key, rest = pair
                if key in KEYS or key.lower() in _FOREIGN_KEYS:
                    break
                prose = _reads_as_prose(key, rest, plain=plain, spilled=spilled)
                prose = prose and (spilled or not undecided)
                if not prose and self._runs_on(ahead, rest):
                    break
            elif undecided and _is_nested(line):
                continue
            else:
                prose = True
                if plain and not spilled and _MISWRITTEN_KEY.fullmatch(line):
                    self._fault(
                        ahead,
                        f"{quoted(line.strip())} could be a key or part of the description",
                        "write it unindented as 'key: value', or quote the description",
                    )
            undecided = not prose
            if prose:
                end = ahead + 1
                spilled = spilled or not line[0].isspace()
        return end

    def _runs_on(self, at: int, value: str) -> bool:
        """Whether a value opens a quote or bracket that a later line closes."""
        if value.startswith(("[", "{")):
            return value.endswith(("[", "{", ","))
        return (self._quote_end(at, value) or 0) > at + 1
