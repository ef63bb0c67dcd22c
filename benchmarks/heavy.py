"""What the heaviest commands cost everyone else: the slowest send while each runs, at two sizes."""

import base64
import random
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from unittest import mock

from benchmarks.hubs import BODY, LEGION
from benchmarks.timing import execute, peak_megabytes
from cyberlegion.legion.hub import additions
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.mail import messages
from cyberlegion.legion.mail.sending import BODY_LIMIT

GC = ["admin", "gc", "--older-than", "1d", "--apply"]


def add_units(hub, names, status="active"):
    sql = """INSERT INTO units (id, handle, named_at, created_at, status, status_at)
             VALUES (?1, ?1, 1, 1, ?2, 1)"""
    with hub.transaction():
        for name in names:
            hub.change(sql, name, status)


def add_mail(hub, count, *, acked_at=None, thread="'t' || i"):
    """Old mail from `lead` to `lead`."""
    hub.change(
        f"""WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?)
            INSERT INTO messages (id, kind, sender, sender_name, recipient, thread, sent_at, acked_at)
            SELECT 'm' || lower(hex(randomblob(8))), 'mail', 'lead', 'lead', 'lead', {thread}, 1, ? FROM n""",
        count,
        acked_at,
    )
    hub.change("INSERT INTO bodies SELECT seq, ? || ' ' || id FROM messages", BODY)


def longest_body():
    return base64.b64encode(random.Random(0).randbytes(BODY_LIMIT // 4 * 3)).decode()


def add_long_mail(hub, count):
    body = longest_body()
    columns = {"kind": "mail", "sender": "lead", "sender_name": "lead", "recipient": "lead", "thread": "t"}
    return [messages.insert(hub, body, **columns).id for _ in range(count)]


# Each of these fills a hub, and returns the command to run on it.


def wait(_hub, size, _env):
    return ["mail", "await", "--max-wait", f"{size}s"]


def with_mail(*args, **options):
    def prepare(hub, size, _):
        add_mail(hub, size, **options)
        return args

    return prepare


def with_long_mail(*args):
    def prepare(hub, size, _):
        add_long_mail(hub, size)
        return args

    return prepare


def gc_of_indexed_mail(hub, size, env):
    add_mail(hub, size, acked_at=1)
    execute([LEGION, "mail", "search", "flaky"], env)
    return GC


def delete_long_mail(hub, size, _):
    return ["mail", "delete", *add_long_mail(hub, size)]


def send_to_many(hub, size, _):
    names = [f"worker{number}" for number in range(size)]
    add_units(hub, names)
    with open(path := f"{hub.root}/body.txt", "w") as file:
        file.write(longest_body())
    return ["send", "--no-nudge", "--body-file", path, *(f"--to={name}" for name in names)]


def adopt(hub, size, _):
    add_mail(hub, size)
    add_units(hub, ["earlier"], "exited")
    return ["unit", "register", "--adopt", "earlier", "--handle", "back"]


def prune(hub, size, _):
    add_units(hub, [f"worker{number}" for number in range(size)], "exited")
    for number in range(size):
        hub.folder("bells", f"gone{number:08}")
    return ["unit", "prune"]


def migrate(hub, size, _):
    with closing(Hub(f"{hub.root}-source")) as source:
        add_units(source, ["lead"])
        add_mail(source, size, acked_at=1)
    return ["admin", "migrate", "--from", source.root]


def back_up(hub, size, _):
    add_mail(hub, size)
    return ["admin", "backup", f"{hub.root}-copy"]


def upgrade(hub, size, _):
    hub.close()
    shutil.rmtree(hub.root)
    with mock.patch.object(additions, "ADDITIONS", ()), closing(Hub(hub.root)) as old:
        add_units(old, ["lead", "bystander"])
        add_mail(old, size)
        old.change("UPDATE units SET report_to = 'bystander' WHERE id = 'lead'")
    return ["unit", "whoami"]


# What is measured, its usual size, and how it is set up.
CASES = (
    ("For comparison: an idle `mail await`, seconds", 0.5, wait),
    ("`admin gc --apply`, messages on one thread", 5000, with_mail(*GC, acked_at=1, thread="'t'")),
    ("`admin gc --apply`, indexed messages", 2000, gc_of_indexed_mail),
    ("`mail ack --all`, messages", 20_000, with_mail("mail", "ack", "--all")),
    ("The first `mail search`, messages", 5000, with_mail("mail", "search", "flaky")),
    ("The first `mail search`, bodies of 16 MiB", 2, with_long_mail("mail", "search", "flaky")),
    ("`inbox`, bodies of 16 MiB", 2, with_long_mail("inbox")),
    ("`mail delete`, bodies of 16 MiB", 2, delete_long_mail),
    ("`send` of 16 MiB, recipients", 20, send_to_many),
    ("`register --adopt`, messages", 10_000, adopt),
    ("`unit prune`, units", 100, prune),
    ("`admin migrate`, messages", 2000, migrate),
    ("`admin backup`, messages", 30_000, back_up),
    ("`admin check`, messages", 30_000, with_mail("admin", "check")),
    ("The upgrade of a 0.1.0 hub, messages", 30_000, upgrade),
)


def measure(folder, env, prepare, size):
    """The slowest send and the command's own time, in seconds, and its megabytes."""
    folder.mkdir()
    env = {**env, "CYBERLEGION_ROOT": str(folder / "hub"), "CYBERLEGION_AGENT_ID": "lead"}
    with closing(Hub(env["CYBERLEGION_ROOT"])) as hub:
        add_units(hub, ["lead", "bystander"])
        args = prepare(hub, size, env)
    send = [LEGION, "send", "--to", "bystander", "--body", BODY, "--no-nudge"]
    sends = []
    with ThreadPoolExecutor(1) as pool:
        command = pool.submit(timed, peak_megabytes, [LEGION, *args], env)
        while not (sends and command.done()):
            sends.append(timed(execute, send, {**env, "CYBERLEGION_AGENT_ID": "bystander"})[0])
    shutil.rmtree(folder)
    return max(sends), *command.result()


def timed(function, *args):
    started = time.perf_counter()
    result = function(*args)
    return time.perf_counter() - started, result


def report(folder, env):
    print("| What | Size | Slowest send, s | Its own time, s | Its memory, MB |")
    print("|---|---|---|---|---|")
    for name, usual, prepare in CASES:
        sizes = (usual, 10 * usual)
        sends, seconds, megabytes = zip(
            *(measure(folder / "heavy", env, prepare, size) for size in sizes), strict=True
        )
        cells = (
            name,
            both(sizes, ","),
            both(sends, ".2f"),
            both(seconds, ".1f"),
            both(megabytes, ".0f"),
        )
        print(f"| {' | '.join(cells)} |", flush=True)


def both(figures, form):
    return " → ".join(format(figure, form) for figure in figures)
