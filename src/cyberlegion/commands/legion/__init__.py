"""The commands of `cyberlegion`, and the actor as whom each runs."""

from __future__ import annotations

import os

from cyberlegion.commands.call import Call
from cyberlegion.legion.actor import Actor


def actor_of(call: Call) -> Actor:
    if isinstance(call.lent_actor, Actor):
        return call.lent_actor
    opened = Actor(os.environ, call.cwd, space=call["space"], owner=call["owner"], confined=call["confined"])
    call.finally_(opened.hub.close)
    return opened
