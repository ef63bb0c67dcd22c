"""Reading a shell command far enough to know all that it would run and write. Pure.

Only a plain part of the language is read: words, quotes, pipes, lists and redirections. Anything that
a shell would compute, such as `$NAME` or a subshell, makes the command unreadable, and so not allowed.
"""

from __future__ import annotations

import re

# `"$(cat <<'END' … END)"`, with which agents write commit messages, and a quoted here-document.
_QUOTED_TEXT = r"\"\$\(cat <<'(?P<end>\w+)'\n(?P<text>(?:(?!(?P=end)\b).*\n)*)(?P=end)\n\s*\)\""
_HERE = re.compile(r"<< ?(['\"])(\w+)\1")
# Fish takes `\'` and `\\` between single quotes for escapes, and other shells don't.
_PIECE = re.compile(
    rf"""{_QUOTED_TEXT}
      | '(?P<single>(?:[^'\\]|\\(?!'))*)'
      | "(?P<double>(?:[^"$`\\]|\\[^\n`]|\$(?=["\s|)?]))*)"
      | \\(?P<escaped>[^\n\w])
      | (?P<bare>[^\s'"\\$`<>|&;()]+|\$\?(?![^\s|&;]))""".replace("cat <<", r"cat\ <<"),
    re.VERBOSE,
)
_REDIRECTION = re.compile(r"[12]?>&[12](?![^\s|&;])|(?P<writes>(?:[12]|&)?>>?)|<(?![<>&(])")
_SEPARATOR = re.compile(r"&&|\|\||[|;\n]")
_BLANK = re.compile(r"(?:[ \t]|(?<=[ \t])\\\n|\\\n(?=[ \t]))+")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f]")
_BRACES = re.compile(r"\{.*(,|\.\.).*\}", re.DOTALL)


class Unreadable(Exception):
    """Names the part of the command that is not plain."""


class Word(str):
    """`expands` if the shell would put file names or a home folder in its place."""

    expands = False


class Command:
    """One program with its arguments, and the files that its redirections would write.

    `follows` is the separator before it.
    """

    def __init__(self, follows: str = "") -> None:
        self.follows = follows
        self.words: list[Word] = []
        self.writes: list[Word] = []

    def starts_with(self, prefix: list[str]) -> bool:
        return self.words[: len(prefix)] == prefix


def read(text: str) -> list[Command]:
    """Every command in the text, in order. Raises `Unreadable`."""
    if _CONTROL.search(text):
        raise Unreadable("a control character")
    commands, position = [Command()], 0
    documents: list[str] = []
    while position < len(text):
        if found := _BLANK.match(text, position):
            position = found.end()
        elif found := _HERE.match(text, position):
            documents.append(found[2])
            position = _after_word(text, found.end())
        elif found := _REDIRECTION.match(text, position):
            position = found.end()
            if ">&" not in found[0]:
                blank = _BLANK.match(text, position)
                target, position = _word(text, blank.end() if blank else position)
                if found["writes"]:
                    commands[-1].writes.append(target)
        elif found := _SEPARATOR.match(text, position):
            commands.append(Command(found[0]))
            position = found.end()
            while documents and found[0] == "\n":
                position = _after_document(text, position, documents.pop(0))
        elif text[position] == "#":
            position = (text + "\n").index("\n", position)
        else:
            word, position = _word(text, position)
            commands[-1].words.append(word)
    return [command for command in commands if command.words or command.writes]


def prefix_words(text: str) -> list[str] | None:
    """The words of a prefix that someone has allowed. None unless it is the start of one command."""
    try:
        commands = read(text.strip().removesuffix(":*").removesuffix(" *"))
    except Unreadable:
        return None
    if len(commands) != 1 or commands[0].writes or commands[0].words == ["*"]:
        return None
    return [str(word) for word in commands[0].words]


def _word(text: str, start: int) -> tuple[Word, int]:
    value, bare, position = "", "", start
    while piece := _PIECE.match(text, position):
        position = piece.end()
        bare += piece["bare"] or ""
        if piece["double"] is not None:
            value += re.sub(r'\\([$"\\])', r"\1", piece["double"])
        else:
            value += piece["bare"] or piece["single"] or piece["escaped"] or piece["text"] or ""
    if position == start or _BRACES.search(bare):
        raise Unreadable(repr(text[start:].split("\n")[0][:20]))
    word = Word(value)
    word.expands = text[start] in "~=" or any(character in bare for character in "*?[")
    return word, _after_word(text, position)


def _after_word(text: str, position: int) -> int:
    if text[position : position + 1] not in " \t\n|&;<>":
        raise Unreadable(repr(text[position:].split("\n")[0][:20]))
    return position


def _after_document(text: str, position: int, end: str) -> int:
    found = re.compile(f"^{end}$", re.MULTILINE).search(text, position)
    if found is None:
        raise Unreadable("a here-document with no end")
    return found.end()
