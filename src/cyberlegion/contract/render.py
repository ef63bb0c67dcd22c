"""A payload becomes TOON or JSON, for agents and programs.

A character that a terminal would obey is printed as an escape. Both formats decode back to the
very same text.
"""

from __future__ import annotations

import json
import re

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cyberlegion.contract.errors import CodedError
    from cyberlegion.contract.shape import Payload

FORMATS = ("toon", "json", "text")

# Both encoders escape C0 controls and leave these raw: DEL, C1, line separators, direction overrides.
UNESCAPED = "\x7f-\x9f\u2028-\u202e\u2066-\u2069"


def render(payload: Payload, format: str) -> str:
    """The text to print, without a final newline."""
    if format == "json":
        return _json(payload)
    return _toon(payload)


def failure(error: CodedError) -> Payload:
    fields: Payload = {"code": error.code, "message": error.message, "help": error.help}
    if error.candidates:
        fields["candidates"] = error.candidates
    if error.details:
        fields["details"] = error.details
    return {"error": fields}


def _json(payload: Payload) -> str:
    text = json.dumps(payload, ensure_ascii=False, separators=(",", ":"))
    if _is_plain(text):
        return text
    return re.sub(f"[{UNESCAPED}]", lambda found: f"\\u{ord(found[0]):04x}", _well_formed(text))


def _toon(payload: Payload) -> str:
    as_json = json.dumps(payload, ensure_ascii=False)
    if _is_plain(as_json):
        return _encode(payload)
    # An escape is only valid inside quotes. So each such character goes in as NUL plus its code,
    # which makes the encoder quote the string, and the pair is folded into one escape afterwards.
    marked = re.sub(
        rf"\\\\|\\u0000|[{UNESCAPED}]",
        lambda found: found[0] if found[0] == "\\\\" else f"\\u0000{_code(found[0]):04x}",
        _well_formed(as_json),
    )
    return re.sub(
        r"\\\\|\\u0000(....)",
        lambda found: f"\\u{found[1]}" if found[1] else found[0],
        _encode(json.loads(marked)),
    )


def _encode(payload: Payload) -> str:
    """TOON puts a list of strings on one line. Several commands are easier to tell apart on a line each."""
    import toons

    lines = []
    for line in toons.dumps(payload).split("\n"):
        key = line.lstrip(" ").partition(" ")[0]
        if key.startswith("help[") and key.endswith("]:") and key != "help[1]:" and not line.endswith(key):
            indent = line[: line.index(key)]
            lines.append(indent + key)
            lines += [f"{indent}  - {toons.dumps(item)}" for item in toons.loads(line.lstrip(" "))["help"]]
        else:
            lines.append(line)
    return "\n".join(lines)


def _code(character: str) -> int:
    return ord(character) if len(character) == 1 else 0


def _is_plain(text: str) -> bool:
    return text.replace("…", "").isascii() and "\x7f" not in text


def _well_formed(text: str) -> str:
    """Names from the system arrive with surrogates where the locale could not decode them."""
    try:
        return text.encode("utf-8", "surrogateescape").decode("utf-8", "replace")
    except UnicodeEncodeError:
        return text.encode("utf-8", "replace").decode()
