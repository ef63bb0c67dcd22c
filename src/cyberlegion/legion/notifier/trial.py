"""`mux doctor --notify`: one run of `notify` for a message that is stored nowhere."""

from __future__ import annotations

from cyberlegion.contract.errors import CodedError
from cyberlegion.contract.shape import Payload
from cyberlegion.contract.times import instant, now
from cyberlegion.legion.actor import Actor
from cyberlegion.legion.hub import person
from cyberlegion.legion.hub.ids import mint
from cyberlegion.legion.lifecycle import owners
from cyberlegion.legion.mail import messages
from cyberlegion.legion.notifier import command
from cyberlegion.legion.notifier.places import Places
from cyberlegion.mux.git import overlaid


def run(actor: Actor) -> Payload:
    """`outcome` is `ran`, `failed` or `unset`. Whether the person saw anything, only they can say."""
    try:
        owner = actor.me() if actor.owner else owners.find(actor.hub, actor.find_me())
        persons = person.variables(actor.hub)
    except CodedError:
        owner, persons = None, {}  # The doctor names what is wrong with the hub.
    try:
        settings, folder = Places(persons).setting(
            "notify", [actor.cwd, (owner.repo or owner.cwd) if owner else None]
        )
        text = settings.notify
    except CodedError as error:
        return {"outcome": "failed", "command": None, "why": error.message}
    if text is None:
        return {"outcome": "unset", "command": None, "why": "set cyberlegion.notify with git config"}
    message = dict.fromkeys(messages.FIELDS.split()) | {
        "id": mint(),
        "kind": "notice",
        "fromHandle": "cyberlegion",
        "sender": messages.NOTICES,
        "to": owner.id if owner else None,
        "toHandle": owner.handle if owner else "owner",
        "subject": "A trial of notify",
        "thread": mint(),
        "body": "If you can read this, cyberlegion can reach you.",
        "sentAt": instant(now()),
        "read": False,
        "state": "stored",
    }
    why = command.run(text, folder, message, actor.hub.root, overlaid(actor.env, settings.variables))
    return {"outcome": "failed" if why else "ran", "command": text, "why": why}
