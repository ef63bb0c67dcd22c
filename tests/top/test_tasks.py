"""The view of the tasks."""

from contextlib import closing

from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.tasks.record import Spec
from tests.support.plan_records import Night


def test_a_task_of_any_repository_is_read_retried_and_cancelled(top, owner, repo):
    with closing(Hub(str(owner.hub))) as hub:
        night = Night(hub, repo, docs=[])
        night.add({"tax": Spec("Add tax", "[bold]\x1b[2J\nhistory: forged")})
        night.park("tax", "no rates")
        view = top(owner)
        view.see("s tasks", "q quit")
        view.press("s")
        view.see(
            "› parked    1/3   cart/tax  no rates", "park      no rates", "│ history: forged", "cart/docs"
        )
        assert "\x1b" not in view.text()
        view.press("enter")
        view.see("tax has no unit now")
        view.press("r")
        view.see("Retry tax of cart?")
        view.press("y")
        view.see("tax is ready", "› ready     1/4")
        view.press("r")
        view.see("Can't retry tax: it is ready")
        view.press("x")
        view.see("Cancel tax of cart?")
        view.press("y")
        view.see("tax is cancelled")
        assert (night["tax"].state, night["docs"].state) == ("cancelled", "ready")
