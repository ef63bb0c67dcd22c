"""One definition: what its keys mean, and how a file becomes one.

A file gives a whole definition or a coded error that lists its faults. A value that could mean two things
is a fault, never a guess. Only regular files are opened, so loading can't block.
"""

from __future__ import annotations

import os
import stat
import unicodedata
from dataclasses import dataclass, field

from cyberlegion.contract import text
from cyberlegion.contract.errors import CodedError, quoted
from cyberlegion.legion.agents import front_matter, limits, values
from cyberlegion.legion.agents.faults import Fault, InvalidDefinition
from cyberlegion.legion.agents.limits import Limits

LIMIT = text.MIB

_BOOLEANS = dict.fromkeys(("true", "yes", "y", "on", "1"), True) | dict.fromkeys(
    ("false", "no", "n", "off", "0"), False
)
# Products' full names, with `-` between the words.
_HARNESS_SPELLINGS = {
    "claude-code": "claude",
    "claudecode": "claude",
    "codex-cli": "codex",
    "openai-codex": "codex",
    "copilot-cli": "copilot",
    "github-copilot": "copilot",
    "github-copilot-cli": "copilot",
    "cursor-agent": "cursor",
    "cursor-cli": "cursor",
    "gemini-cli": "gemini",
    "open-code": "opencode",
}


@dataclass(kw_only=True)
class Definition:
    """A template for a unit. None leaves a choice to whoever spawns it."""

    name: str
    description: str = ""
    harness: str | None = None
    model: str | None = None
    effort: str | None = None
    warm: bool = False
    interactive: bool = False
    # Its keys stay in `extra` too, as they were written.
    limits: Limits = field(default_factory=Limits)
    instructions: str = ""
    path: str
    extra: dict[str, object] = field(default_factory=dict)


def load(path: str | os.PathLike[str]) -> Definition:
    """The definition in a file. Fails with path-not-found, too-large or invalid-definition."""
    path = os.path.abspath(path)
    try:
        regular = stat.S_ISREG(os.stat(path).st_mode)
    except OSError as error:
        raise CodedError("path-not-found", f"can't read {path}: {text.reason(error)}") from None
    if not regular:
        raise InvalidDefinition(path, [Fault(None, "it is not a regular file", "put a Markdown file there")])
    try:
        source = text.read_file(path, LIMIT)
    except CodedError as error:
        if error.code != "invalid-text":
            raise
        problem, _, fix = error.message.replace(path, "it", 1).rpartition("; ")
        raise InvalidDefinition(path, [Fault(None, problem, fix)]) from None
    return parse(source, path)


def parse(source: str, path: str) -> Definition:
    """The definition in a text with LF line ends. `path` gives the default name and is not opened."""
    entries, instructions, faults = front_matter.split(source)
    reader = values.Reader()
    found: dict[str, object] = {}
    lines: dict[str, int] = {}
    for entry in entries:
        try:
            value = _meaning(entry, reader)
        except Fault as fault:
            faults.append(fault)
            if reader.exhausted:
                break
            continue
        first = lines.setdefault(entry.key, entry.line)
        if found.setdefault(entry.key, value) != value:
            problem = f"{quoted(entry.key)} has another value on line {first}"
            faults.append(Fault(entry.line, problem, "keep one of the two"))

    def word(key: str) -> str | None:
        return str(found[key]) if found.get(key) else None

    limited = limits.read(found, lines, faults)
    if faults:
        raise InvalidDefinition(path, faults, word("name"))
    return Definition(
        name=word("name") or stem(path),
        description=word("description") or "",
        harness=word("harness"),
        model=word("model"),
        effort=word("effort"),
        warm=bool(found.get("warm")),
        interactive=bool(found.get("interactive")),
        limits=limited,
        instructions=instructions,
        path=path,
        extra={key: value for key, value in found.items() if key not in front_matter.KEYS},
    )


def stem(path: str) -> str:
    """A file's name without its extension, the same in every locale."""
    return os.fsencode(os.path.splitext(os.path.basename(path))[0]).decode("utf-8", "replace")


def _meaning(entry: front_matter.Entry, reader: values.Reader) -> object:
    """An entry's value in its one spelling, so that two entries which agree compare equal."""
    key = entry.key
    if key == "description":
        return reader.description(entry)
    if key not in front_matter.KEYS:
        try:
            return values.json_safe(reader.value(entry))
        except values.NotYaml:
            return values.as_written(entry)

    word = _one_line(entry, reader)
    if key == "name":
        return word
    # An East Asian keyboard may type a keyword in full-width letters.
    keyword = unicodedata.normalize("NFKC", word).lower()
    if key in ("warm", "interactive"):
        if keyword and keyword not in _BOOLEANS:
            raise Fault(entry.line, f"{key} is {quoted(word)}", f"write '{key}: true' or '{key}: false'")
        return _BOOLEANS.get(keyword, False)
    if keyword in ("", "inherit"):
        return None
    if key == "harness":
        spelling = "-".join(keyword.replace("_", " ").split())
        return _HARNESS_SPELLINGS.get(spelling, keyword)
    return keyword if key == "effort" else word


def _one_line(entry: front_matter.Entry, reader: values.Reader) -> str:
    """The text of a key that takes a single value; empty for a null."""
    try:
        value = reader.value(entry)
    except values.NotYaml:
        value = None
    if isinstance(value, str):
        if values.is_null(value):
            return ""
        word = value.strip()
        # These reach a command line and a screen. Typed curly quotes would be passed on as part of the word.
        if " ".join(word.split()).isprintable() and "\n" not in word and not word.startswith(("“", "‘")):
            return str(word)
    raise Fault(
        entry.line,
        f"{entry.key} is {quoted(values.as_written(entry))}, which is not one value",
        f"write '{entry.key}: VALUE' on one line, bare or in matching straight quotes",
    )
