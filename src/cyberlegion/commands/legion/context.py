"""The session in which a command of `cyberlegion` runs."""

from __future__ import annotations

import os

from cyberlegion.commands.call import Call
from cyberlegion.legion.session import Session


def session(call: Call) -> Session:
    if isinstance(call.lent_session, Session):
        return call.lent_session
    opened = Session(
        os.environ, call.cwd, space=call["space"], owner=call["owner"], confined=call["confined"]
    )
    call.finally_(opened.hub.close)
    return opened
