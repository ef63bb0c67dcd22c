"""Any program as a unit. It finds its brief through CYBERLEGION_BRIEF, and is never typed into."""

from __future__ import annotations

from cyberlegion.contract.errors import CodedError
from cyberlegion.legion.harnesses.base import Harness

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cyberlegion.legion.harnesses.launching import Launch, Order
    from cyberlegion.mux.processes import Process


class Command(Harness):
    name = "command"
    takes_doorbell = False
    grace = 0.05

    def launch(self, order: Order) -> Launch:
        from cyberlegion.legion.harnesses.launching import Launch

        if not order.args or not order.args[0]:
            message = "--harness command needs a program after --"
            raise CodedError("missing-argument", message, retries=[{"args": ["PROGRAM"]}])
        return Launch(list(order.args))

    def runs_as(self, process: Process) -> bool:
        return False


HARNESS = Command()
