"""Reading Gemini CLI's screen, where an earlier prompt looks like the composer and the cursor is drawn."""

from __future__ import annotations

import re

from cyberlegion.legion.harnesses import screens
from cyberlegion.legion.harnesses.screens import Row, Sight
from cyberlegion.mux.panes import Screen

# In vim's normal mode too, a paste is taken as text and Enter sends it.
_VIM_NORMAL = "Press 'i' for INSERT mode."
_PLACEHOLDERS = ("Type your message or @path/to/file", "Press 'Esc' for NORMAL mode.", _VIM_NORMAL)
_VIM_MODES = (" [INSERT]", " [NORMAL]")
# Shell mode's glyph is `!`.
_PROMPTS = (" > ", " * ")
# In the status row over the composer.
_BACKGROUND = re.compile(r"\d Background process")
_EDGES = ("─", "▄", "▀")
# How an answer starts, and an earlier prompt when there is no colour.
_MESSAGES = ("✦", "> ", *_PROMPTS)


def look(screen: Screen) -> Sight:
    if screen.title.startswith("✋"):
        return screens.BLOCKED
    rows = screens.rows_of(screen)
    box = _last_prompt(rows)
    if box is None:
        return screens.BLOCKED if _ends_in_dialog(rows) else screens.UNKNOWN
    above, below = _since_last_message(rows[: box.start]), [row.text for row in rows[box.stop :]]
    has_cursor = any("inverse" in style for index in box for style in rows[index].styles)
    # No cursor is drawn while the terminal lacks focus, but neither while something else has the keys.
    if not has_cursor:
        if _ends_in_dialog(rows) or _asks(above):
            return screens.BLOCKED
        # A square frame is a background shell's.
        if not _is_footer(below) or any(line.startswith("└") for line in above):
            return screens.UNKNOWN
    text = screens.words([rows[index][3:] for index in box])
    # A placeholder isn't dim, but it has two spaces before it, and any cursor on the first.
    # Blanks are a draft too.
    first = rows[box.start]
    empty = text in _PLACEHOLDERS and first.text[3:5] == "  "
    empty = empty and (not has_cursor or "inverse" in first.styles[3])
    busy = screen.title.startswith(("✦", "⏲")) or any(map(_is_progress, above[-10:]))
    return screens.Sight(
        "working" if busy else "idle",
        "" if empty else text or " ",
        vim_normal=text == _VIM_NORMAL or any(line.startswith(" [NORMAL]") for line in below),
        background=any(_BACKGROUND.search(line) for line in above[-3:]),
    )


def dialog(screen: Screen) -> str:
    """The words of the dialog that has the keys, on one line. Empty if there is none."""
    if look(screen).state != "blocked":
        return ""
    rows = screens.rows_of(screen)
    # A setting keeps the composer on the screen below it.
    ends = [index for index, row in enumerate(rows) if row.text.lstrip().startswith("╰")]
    frame = _last_frame(rows[: ends[-1] + 1]) if ends else []
    return " ".join(word for line in frame for word in line.strip("│ ").split()) if _asks(frame) else ""


def _last_prompt(rows: list[Row]) -> range | None:
    """The rows of the composer or, if there is none, of an earlier prompt, which looks the same."""
    starts = [index for index, row in enumerate(rows) if row.text.startswith(_PROMPTS)]
    if not starts:
        return None
    end = starts[-1] + 1
    while end < len(rows) and not rows[end].text[:3].strip():
        end += 1
    # Vim's mode has no heading in the footer, so the row of headings starts with blanks.
    if end < len(rows) and rows[end].text.startswith(_VIM_MODES) and not rows[end - 1].text[:9].strip():
        end -= 1
    return range(starts[-1], end)


def _since_last_message(rows: list[Row]) -> list[str]:
    """What is drawn between the conversation and the composer: tools, dialogs, notices and the status."""
    lines: list[str] = []
    for row in reversed(rows):
        if row.text.startswith(_MESSAGES):
            break
        lines.insert(0, row.text)
    return lines


def _is_footer(lines: list[str]) -> bool:
    """Under an earlier prompt there is an answer, a frame, the status area's rule or another prompt."""
    if lines and lines[0].startswith(_EDGES):
        lines = lines[1:]
    return not any(line[:1].strip() or line.startswith((" ! ", " (r:)")) for line in lines)


def _is_progress(line: str) -> bool:
    """A full row cuts the hint short, and can lose the spinner, which is drawn in Braille."""
    _, opening, hint = line.rstrip().rpartition("(es")
    if opening and (hint.startswith("c to cancel, ") or "c to cancel,".startswith(hint)):
        return True
    return line.startswith(" ") and "\u2800" <= line[1:2] <= "\u28ff"


def _asks(lines: list[str]) -> bool:
    """Whether a frame here has a list of choices, or names the key that dismisses it."""
    framed = [line.strip("│ ") for line in lines if line.startswith("│")]
    return any(line.startswith("● ") for line in framed) or "Esc to" in " ".join(framed)


def _ends_in_dialog(rows: list[Row]) -> bool:
    return _asks(_last_frame(rows))


def _last_frame(rows: list[Row]) -> list[str]:
    """The lines of a frame that ends these rows."""
    lines = [row.text for row in rows if row.text.strip()]
    if not lines or not lines[-1].lstrip().startswith("╰"):
        return []
    frame: list[str] = []
    for line in reversed(lines[:-1]):
        if not line.lstrip().startswith("│"):
            break
        frame.insert(0, line.lstrip())
    return frame
