"""An unfinished shell line as words, and a candidate as text that bash reads back literally. Pure.

shlex is not used: it refuses an open quote, and doesn't say which one it is.
"""

from __future__ import annotations

import re
from typing import NamedTuple


class Line(NamedTuple):
    """The last word is the one at the cursor, and may be empty. `quote` is the one that is still open."""

    words: list[str]
    quote: str


def split(line: str) -> Line:
    """Removes quotes and backslashes, and expands nothing."""
    words, quote, started = [""], "", False
    characters = iter(line)
    for character in characters:
        if character in " \t\n" and not quote:
            words += [""] * started
            started = False
            continue
        if character == "\\" and quote != "'":
            following = next(characters, "")
            if following == "\n":
                continue
            words[-1] += f"\\{following}" if quote and following not in '$`"\\' else following
        elif character == quote:
            quote = ""
        elif character in "'\"" and not quote:
            quote = character
        else:
            words[-1] += character
        started = True
    return Line(words, quote)


def for_readline(text: str, quote: str) -> str:
    """`text` as it must be typed after the open `quote`, which it closes."""
    if not quote:
        escaped = re.sub(r"[^\w%+,./:=@\x80-\U0010ffff-]", r"\\\g<0>", text)
        # After one of these, escaped or not, bash would complete the next word as a command.
        return f"{escaped}''" if text.endswith(tuple(";|&{(`")) else escaped
    if quote == "'":
        inside = text.replace("'", r"'\''")
    else:
        # Within double quotes, a backslash that stops history expansion would stay in the word.
        inside = re.sub(r'[$`"\\]', r"\\\g<0>", text).replace("!", r'"\!"')
    # Readline takes a reply's leading quote for the open one, and drops it.
    return (quote if f"{inside}{quote}".startswith(quote) else "") + inside + quote
