"""Reading a harness's screen. Pure: a screen goes in, and what is seen comes out.

Only what is positively recognised counts. Anything else is `unknown`, into which nothing is typed.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from cyberlegion.mux.panes import Screen

_ESCAPE = re.compile(r"\x1b\[([0-9;:]*)m|\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)|[\x0e\x0f]")
_FRAME = re.compile(r"^[\s\u2500-\u259f]+|(?<![\s\u2500-\u259f])[\s\u2500-\u259f]+$")
_DIALOG_LINES, _DIALOG_CHARACTERS = 24, 2000


@dataclass(frozen=True)
class Sight:
    """`state` is idle, working, blocked or unknown.

    `composer` is what has been typed and not sent: empty if nothing, None if no composer has the keys.
    `sessionless` means that no conversation is open, so a turn in the last one would run out of sight.
    `veto` is working or blocked where only the multiplexer says so. It holds back typing, and no more.
    `vim_normal` means that the composer is in vim's normal mode, where letters are commands.
    `background` means that the agent has left work running, where only its screen says so.
    `question` is what a dialog says, for a person to read. Nothing is decided by it.
    """

    state: str
    composer: str | None = None
    sessionless: bool = False
    veto: str | None = None
    vim_normal: bool = False
    background: bool = False
    question: str | None = field(default=None, compare=False)

    def holds(self, text: str) -> bool:
        """Whether the composer holds just this text, however it was wrapped."""
        return self.composer is not None and self.composer.replace(" ", "") == text.replace(" ", "")


UNKNOWN = Sight("unknown")
BLOCKED = Sight("blocked")


@dataclass(frozen=True)
class Row:
    """One row's `text`, and for each character its style: `dim`, `inverse`, `bold`, `fg:…`, `bg:…`."""

    text: str
    styles: Sequence[frozenset[str]]

    def __getitem__(self, part: slice) -> Row:
        return Row(self.text[part], self.styles[part])


def rows_of(screen: Screen) -> list[Row]:
    """Styles carry over from one row to the next, as they do in a capture."""
    style: frozenset[str] = frozenset()
    rows = []
    for raw in screen.rows:
        text, styles = "", []
        for index, part in enumerate(_ESCAPE.split(raw)):
            if index % 2 == 0:
                text += part
                styles += [style] * len(part)
            elif part is not None:
                style = _restyle(style, part)
        rows.append(Row(text, styles))
    return rows


def words(rows: Sequence[Row]) -> str:
    """The rows as one line, so that a phrase is found however it was wrapped."""
    return " ".join(word for row in rows for word in row.text.split())


def dialog_text(rows: Sequence[Row]) -> str:
    """The dialog at the foot of a screen, without its frame: from its top edge, if it has one."""
    lines: list[str] = []
    for row in reversed(rows):
        is_edge = row.text.startswith(("──", "╭─"))
        # A composer's rules, or one among the choices, have only a line or two below them.
        if (is_edge and len(lines) > 3) or len(lines) == _DIALOG_LINES:
            break
        if line := _FRAME.sub("", row.text):
            lines.append(line)
    return "\n".join(reversed(lines))[-_DIALOG_CHARACTERS:]


def last_entry(rows: Sequence[Row]) -> Sequence[Row]:
    """The last row that starts at the left edge, and all below it, however many a narrow pane makes."""
    starts = [index for index, row in enumerate(rows) if row.text[:1].strip()]
    return rows[starts[-1] :] if starts else rows


def typed(rows: Sequence[Row]) -> str:
    """What a person typed in these rows: not a dim suggestion, nor the cursor cell on its first letter."""
    cells = [
        (character, style)
        for row in rows
        for character, style in zip(f"{row.text} ", (*row.styles, frozenset()), strict=True)
    ]
    marks = [style for character, style in cells if not character.isspace()]
    if len(marks) > 1 and "inverse" in marks[0]:
        marks = marks[1:]
    if all("dim" in style for style in marks):
        return ""
    return words(rows)


def between_rules(rows: Sequence[Row], glyph: str, screen: Screen) -> range | None:
    """The rows of a composer that starts with `glyph`, lies between two rules and has the cursor."""
    if screen.cursor is None:
        starts = [index for index, row in enumerate(rows) if row.text.startswith(glyph)]
        inside = starts[-1] if starts else -1
    else:
        inside = screen.cursor[1]
    rules = [index for index, row in enumerate(rows) if row.text.startswith("──")]
    # A label on the upper rule can leave nothing of it but its end.
    labelled = [index for index, row in enumerate(rows) if row.text.rstrip().endswith(" ─")]
    top = max((index for index in rules + labelled if index < inside), default=None)
    bottom = min((index for index in rules if index > inside), default=None)
    if top is None or bottom is None or not rows[top + 1].text.startswith(glyph):
        return None
    return range(top + 1, bottom)


_ON = {"1": "bold", "2": "dim", "7": "inverse"}
_OFF = {"22": ("bold", "dim"), "27": ("inverse",), "39": ("fg:",), "49": ("bg:",)}


def _restyle(style: frozenset[str], parameters: str) -> frozenset[str]:
    codes = parameters.replace(":", ";").split(";")
    while codes:
        code = codes.pop(0).lstrip("0")
        if code in ("38", "48", "58"):
            length = 2 if codes[:1] == ["5"] else 4
            code, codes = ";".join([code, *codes[:length]]), codes[length:]
        if not code:
            style = frozenset()
        elif code in _ON:
            style |= {_ON[code]}
        elif code in _OFF:
            style = frozenset(name for name in style if not name.startswith(_OFF[code]))
        elif colour := re.fullmatch(r"(3\d|9\d)(?:;.*)?|(?:4\d|10\d)(?:;.*)?", code):
            layer = "fg:" if colour[1] else "bg:"
            style = frozenset(name for name in style if not name.startswith(layer)) | {layer + code}
    return style
