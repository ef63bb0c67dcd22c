"""Short ways to put mail in a hub, to look at it, and to wait for it."""

import contextlib
import json
import shutil
import sqlite3
import sys

from cyberlegion.contract.times import now
from cyberlegion.legion.hub.database import FILE_NAME, Hub
from cyberlegion.legion.mail import messages
from tests.support.system import is_asleep
from tests.support.waiting import until


def send(sender, to, body="hello", *flags):
    """The row that `mail send` prints for its one recipient."""
    [row] = sender.json("mail", "send", "--to", to, f"--body={body}", *flags)["sent"]
    return row


def bodies(payload):
    return [message["body"] for message in payload["messages"]]


def unread(unit):
    return bodies(unit.json("mail", "inbox", "--unread", "--limit=0"))


def seed(unit, texts, **columns):
    """The ids of messages stored for `unit` in one go, from the label `seed`. Nobody is rung."""
    columns = {"kind": "mail", "sender_name": "seed", "recipient": unit.id, "thread": "seeded", **columns}
    with contextlib.closing(Hub(str(unit.hub))) as hub, hub.transaction(durable=False):
        return [messages.insert(hub, text, **columns).id for text in texts]


def sql(cli, statement, *parameters):
    """Run a statement on the hub, to look behind the commands or to stage what only time or a crash would."""
    with contextlib.closing(sqlite3.connect(cli.hub / FILE_NAME, timeout=30, isolation_level=None)) as db:
        return db.execute(statement, parameters).fetchall()


def in_trouble(cli, unit_id, cause, message="the API's words", *, retry_in=None):
    """Stage an idle unit whose turn has just failed. `retry_in` is in seconds."""
    at = now()
    retry_at = None if retry_in is None else at + retry_in * 1000
    facts = json.dumps({"cause": cause, "message": message, "since": at, "retryAt": retry_at})
    sql(cli, "UPDATE units SET status = 'idle', status_at = ?, trouble = ? WHERE id = ?", at, facts, unit_id)


def blocked(unit, *args, **options):
    """A running `mail await` or `mail watch` that has looked at the mailbox and gone to sleep."""

    def bells():
        return {path for path in unit.hub.glob(f"bells/{unit.id}/*-*") if "." not in path.name}

    before = bells()
    process = unit.start("mail", *args, **options)
    until(lambda: bells() - before, "the listener's bell")
    until(lambda: is_asleep(process.pid), "the listener to sleep")
    return process


def with_backstop(unit, seconds):
    """The same caller, whose waits look at the hub unrung only after that many seconds."""
    code = (
        "import runpy, sys; from cyberlegion.legion.mail import waiting; "
        f"assert waiting.BACKSTOP; waiting.BACKSTOP = {seconds}; "
        "del sys.argv[0]; runpy.run_path(sys.argv[0], run_name='__main__')"
    )
    other = unit.but()
    other.prefix = [sys.executable, "-c", code]
    return other


def restore(cli, backup):
    """As docs/guarantees.md says: copy first, then swap, so that nobody sees half a database."""
    restored = shutil.copytree(backup, cli.hub.with_name("restored"))
    cli.hub.rename(f"{cli.hub}.replaced-{backup.name}")
    restored.rename(cli.hub)
