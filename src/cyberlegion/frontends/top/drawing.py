"""What the dashboard shows, as styled text.

Nothing here is parsed as markup, and whatever another party wrote passes through `line` or `block`.
Colour only repeats what a word or a mark says.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence

from rich.cells import cell_len, set_cell_size
from rich.text import Text

from cyberlegion.contract.errors import CodedError
from cyberlegion.contract.shape import Payload
from cyberlegion.contract.times import now, span
from cyberlegion.frontends.text_layout import inert
from cyberlegion.frontends.top.jobs import PREVIEW_CHARS
from cyberlegion.frontends.top.tree import Node
from cyberlegion.legion.mail.messages import Message
from cyberlegion.legion.operations.supervising import Member, Overview

BODY_CHARS = 20_000

_ALARM = "bold red"
_WANTED = "bold yellow"
_STATUSES = {
    "blocked": ("!! BLOCKED", _ALARM),
    "working": ("●  working", "green"),
    "starting": ("◌  starting", "cyan"),
    "active": ("◆  active", "cyan"),
    "idle": ("○  idle", ""),
    "exited": ("×  exited", "dim"),
    "standing": ("·  standing", "dim"),
}
# The columns of fixed width, and the gaps between all seven.
_HARNESS, _STATUS, _AGE, _COUNT, _GAPS = 8, 11, 4, 6, 6


def block(text: str) -> str:
    return inert(text).expandtabs(4)


def line(text: str | None) -> str:
    return block(text or "").replace("\n", " ↵ ")


def usage(used: Payload) -> list[str]:
    """A unit's `tokens` and `cost`, without what is not known."""
    parts = [f"{count:,} {name}" for name, count in (used["tokens"] or {}).items() if count is not None]
    if used["cost"] is not None:
        parts.append(f"${used['cost']:,.2f}")
    return parts


def failure(error: CodedError) -> Text:
    return Text.assemble((f"{error.code}: ", _ALARM), line(error.message))


def summary(look: Overview) -> Text:
    counts = Counter(member.status for member in look.members)
    parts = []
    if counts["blocked"]:
        parts.append(Text(f" !! {counts['blocked']} BLOCKED ", f"{_ALARM} reverse"))
    if stalled := sum(member.is_stalled for member in look.members):
        parts.append(Text(f" !! {stalled} STALLED ", f"{_ALARM} reverse"))
    if retrying := sum(bool(member.trouble and member.trouble["retryAt"]) for member in look.members):
        parts.append(Text(f"{retrying} to retry", _WANTED))
    if look.unread:
        parts.append(Text(f"{look.unread} unread for you", _WANTED))
    parts += [
        Text(f"{counts[status]} {status}", style)
        for status, (_, style) in _STATUSES.items()
        if counts[status] and status not in ("blocked", "standing")
    ]
    return Text("  ").join(parts or [Text("Nothing is running", "dim")])


def unit_heading(width: int) -> Text:
    names = ("UNIT", "STATUS", "FOR", "HARNESS", "BRANCH", "UNREAD", "TO YOU")
    return _unit_columns([Text(name, "bold") for name in names], width)


def unit_row(node: Node, width: int) -> Text:
    member, unit = node.member, node.member.unit
    word, style = _STATUSES.get(member.status, (line(member.status), ""))
    place = Text(line(unit.branch))
    if member.trouble:
        place = Text(line(member.trouble["cause"] or "unknown"), _WANTED)
        if member.status not in ("blocked", "working"):
            retry_at = member.trouble["retryAt"]
            word, style = (f"↻  {_due(retry_at)}", _WANTED) if retry_at else ("!! STALLED", _ALARM)
    room = _name_width(width)
    guides = node.guides if len(node.guides) <= room // 2 else f"…{node.guides[1 - room // 2 :]}"
    below = f" !{node.blocked_below} below" if node.blocked_below else ""
    handle = _cut(line(unit.handle), room - len(guides) - len(below))
    emphasis = style if member.status in ("blocked", "exited") else ""
    # Nobody noted the time of an exit that only this look has found.
    timed = member.status == unit.status != "standing"
    cells = [
        Text.assemble((guides, "dim"), (handle, emphasis), (below, _ALARM)),
        Text(word, style),
        Text(_age(unit.status_at) if timed else "", emphasis),
        Text(line(unit.harness)),
        place,
        Text(str(member.unread or "")),
        Text(f"* {member.for_you}" if member.for_you else "", _WANTED),
    ]
    row = _unit_columns(cells, width)
    row.style = _ALARM if member.needs_help else ""
    return row


def trouble(member: Member) -> Text:
    facts = member.trouble
    if facts is None:
        return Text()
    outlook = f"next try {_due(facts['retryAt'])}" if facts["retryAt"] else "no retry"
    heading = f"{line(facts['cause'] or 'unknown')}, {outlook}: "
    return Text.assemble((heading, _WANTED if facts["retryAt"] else _ALARM), line(facts["message"]))


def inbox_row(message: Message, width: int) -> Text:
    mark, style = ("* ", "bold") if message.acked_at is None else ("  ", "dim")
    sender = set_cell_size(_cut(line(message.shown_sender), 16), 16)
    gist = _cut(line(message.subject or message.body.strip()), width - 24)
    return Text.assemble((mark, _WANTED), (f"{sender} {_age(message.sent_at):>4} {gist}", style))


def request_row(request: Payload, width: int) -> Text:
    """Only a pointer: nothing is answered from this row."""
    who = set_cell_size(_cut(line(request["handle"]), 16), 16)
    return Text.assemble(
        (who, _ALARM), " ", _cut(line(f"{request['tool']} {request['input'][:width]}"), width - 17)
    )


def tally(work: Payload) -> str:
    """A unit's diff in one line."""
    commits = "1 commit" if work["commits"] == 1 else f"{work['commits']} commits"
    files = "1 file" if work["count"] == 1 else f"{work['count']} files"
    edits = " and uncommitted edits" if work["dirty"] else ""
    return f"{commits}{edits} since {work['base'][:10]}, in {files}"


def letter(message: Message, whole: str) -> Text:
    """`whole` is the command that prints a body too long to show."""
    text = Text(f"{line(message.subject)}\n" if message.subject else "", "bold")
    text = Text.assemble(text, block(message.body[:BODY_CHARS]))
    if (more := len(message.body) - BODY_CHARS) > 0:
        text.append(f"\n… {more:,} more characters: {line(whole)}", "dim")
    return text


def threads(latest: Sequence[Message]) -> Text:
    """The thread with the latest message first, each in its own order. A message takes one paragraph."""
    grouped: dict[str, list[Message]] = defaultdict(list)
    for message in latest:
        grouped[message.thread].insert(0, message)
    lines = []
    for token, found in grouped.items():
        lines.append(Text(f"thread {line(token)}", "dim"))
        for message in found:
            parties = f"{line(message.shown_sender)} → {line(message.recipient_name)}"
            facts = [
                _age(message.sent_at),
                "brief" * (message.kind == "brief"),
                "unread" * (not message.acked_at),
            ]
            words = ": ".join(filter(None, [message.subject, message.body[:PREVIEW_CHARS].strip()]))
            more = "…" * (len(message.body) > PREVIEW_CHARS)
            note = f" ({', '.join(filter(None, facts))}) "
            lines.append(Text.assemble((parties, "bold"), (note, "dim"), line(words), more))
    return Text("\n").join(lines or [Text("No mail yet", "dim")])


def _unit_columns(cells: Sequence[Text], width: int) -> Text:
    name = _name_width(width)
    widths = (name, _STATUS, _AGE, _HARNESS, _spare(width) - name, _COUNT, _COUNT)
    for cell, room in zip(cells, widths, strict=True):
        cell.truncate(max(room, 1), overflow="ellipsis", pad=True)
    return Text(" ").join(cells)


def _spare(width: int) -> int:
    return width - _HARNESS - _STATUS - _AGE - 2 * _COUNT - _GAPS


def _name_width(width: int) -> int:
    return max(_spare(width) * 4 // 7, 12)


def _cut(text: str, room: int) -> str:
    return text if cell_len(text) <= room else f"{set_cell_size(text, max(room - 1, 1))}…"


def _due(millis: int) -> str:
    return f"in {span((millis - now()) / 1000)}" if millis > now() else "now"


def _age(millis: int) -> str:
    return span((now() - millis) / 1000)
