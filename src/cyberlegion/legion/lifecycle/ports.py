"""Each spawned unit's block of ten ports, so that the servers of two units don't collide."""

from __future__ import annotations

import os

from cyberlegion.contract.errors import CodedError
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.units import queries

# Below the ports that Linux and macOS give to outgoing connections.
_BLOCKS = range(20000, 30000, 10)
_LANDERS_BLOCKS = range(30000, 32760, 10)


def of_lander(key: int) -> int:
    """Always the same for one target, since a set-up may write it into files that stay."""
    return _LANDERS_BLOCKS[key % len(_LANDERS_BLOCKS)]


def allot(hub: Hub, former: int | None = None) -> int:
    """The first port of a block. Call it in the transaction that records it.

    A unit that comes back keeps its `former` block, which its set-up may have written into files. So an
    exited unit's goes to another only when no other is left.
    """
    running, exited = queries.ports(hub)
    if former and former not in running:
        return former
    free = [port for port in _BLOCKS if port not in running]
    if not free:
        message = f"all {len(_BLOCKS)} blocks of ports belong to running units; close some"
        raise CodedError("limit-reached", message, ["cyberlegion unit who"])
    choices = [port for port in free if port not in exited] or free
    # At random, since another hub has units too, and a closed unit's daemon may still listen.
    return choices[int.from_bytes(os.urandom(4)) % len(choices)]
