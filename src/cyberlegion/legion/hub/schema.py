"""The hub's first tables, and how a hub's version is told. Instants are milliseconds since the epoch.

All that came later is in `additions`, which is loaded only to make a hub or to upgrade one.

`FORMAT` is SQLite's `user_version`. Every version refuses a hub with a higher one than its own, so it
rises only for a change that older processes must not meet.
"""

FORMAT = 1
# The length of `additions.ADDITIONS`, and the name under which a hub counts those that it has had.
ADDITIONS_KNOWN = 15
ADDITIONS_COUNT = "schema.additions"
APPLICATION_ID = 0x434C474E

TABLES = (
    # The columns are explained at units.record.Unit.
    """CREATE TABLE units (
        id TEXT PRIMARY KEY,
        handle TEXT NOT NULL,
        named_at INTEGER NOT NULL,
        created_at INTEGER NOT NULL,
        status TEXT NOT NULL,
        status_at INTEGER NOT NULL,
        pruned INTEGER NOT NULL DEFAULT 0,
        harness TEXT,
        session TEXT,
        hooked INTEGER NOT NULL DEFAULT 0,
        agent TEXT,
        spawned_by TEXT,
        report_to TEXT,
        brief TEXT,
        thread TEXT,
        cwd TEXT,
        repo TEXT,
        branch TEXT,
        worktree TEXT,
        pane TEXT,
        pane_key TEXT,
        shell TEXT,
        process TEXT,
        harness_process TEXT,
        shared_process INTEGER NOT NULL DEFAULT 0,
        recipe TEXT,
        exit_status INTEGER,
        last_output TEXT,
        pending TEXT,
        pending_by TEXT,
        first_prompt TEXT,
        conversed INTEGER NOT NULL DEFAULT 0,
        interrupted INTEGER NOT NULL DEFAULT 0,
        primed TEXT,
        primed_at INTEGER NOT NULL DEFAULT 0,
        hook_key INTEGER,
        nudged_at INTEGER,
        rung_seq INTEGER NOT NULL DEFAULT 0,
        wake_report TEXT,
        host TEXT
    )""",
    "CREATE UNIQUE INDEX units_holding_handle ON units (handle) WHERE status NOT IN ('exited', 'closed')",
    "CREATE INDEX units_by_handle ON units (handle, named_at)",
    "CREATE INDEX units_by_pane ON units (pane_key) WHERE pane_key IS NOT NULL",
    "CREATE INDEX units_by_parent ON units (spawned_by) WHERE spawned_by IS NOT NULL",
    "CREATE INDEX units_by_thread ON units (thread) WHERE thread IS NOT NULL",
    "CREATE INDEX units_by_hook ON units (hook_key) WHERE hook_key IS NOT NULL",
    "CREATE INDEX units_by_status ON units (status, pruned, host)",
    "CREATE TABLE aliases (name TEXT PRIMARY KEY, unit TEXT NOT NULL) WITHOUT ROWID",
    # `sender` is null for a label and for a notice. AUTOINCREMENT keeps `seq` from being reused,
    # since streams and the search index remember how far they have got.
    """CREATE TABLE messages (
        seq INTEGER PRIMARY KEY AUTOINCREMENT,
        id TEXT NOT NULL UNIQUE,
        kind TEXT NOT NULL,
        sender TEXT,
        sender_name TEXT NOT NULL,
        recipient TEXT NOT NULL,
        thread TEXT NOT NULL,
        reply_to TEXT,
        subject TEXT,
        sent_at INTEGER NOT NULL,
        quiet INTEGER NOT NULL DEFAULT 0,
        surfaced_at INTEGER,
        acked_at INTEGER,
        claim TEXT
    )""",
    "CREATE INDEX messages_by_recipient ON messages (recipient, seq)",
    "CREATE INDEX messages_unread ON messages (recipient, seq) WHERE acked_at IS NULL",
    """CREATE INDEX messages_unseen ON messages (recipient, seq)
       WHERE acked_at IS NULL AND surfaced_at IS NULL""",
    "CREATE INDEX messages_by_sender ON messages (sender, seq) WHERE sender IS NOT NULL",
    "CREATE INDEX messages_by_thread ON messages (thread, seq)",
    # Bodies stand apart so that an ack never rewrites 16 MiB.
    "CREATE TABLE bodies (seq INTEGER PRIMARY KEY, body TEXT NOT NULL)",
    # For other machines: a message, or a receipt that says what became of one of theirs.
    """CREATE TABLE outbox (
        number INTEGER PRIMARY KEY AUTOINCREMENT, host TEXT NOT NULL, message INTEGER NOT NULL, receipt TEXT
    )""",
    "CREATE INDEX outbox_by_host ON outbox (host, number)",
    """CREATE TRIGGER outbox_mail AFTER INSERT ON messages WHEN instr(new.recipient, '@') BEGIN
        INSERT INTO outbox (host, message)
        SELECT host, new.seq FROM units WHERE id = new.recipient AND host NOTNULL;
    END""",
    """CREATE TRIGGER outbox_receipt AFTER UPDATE OF surfaced_at, acked_at ON messages
       WHEN instr(new.sender, '@') AND old.acked_at ISNULL AND (new.acked_at OR old.surfaced_at ISNULL) BEGIN
        INSERT INTO outbox (host, message, receipt)
        SELECT host, new.seq, iif(new.acked_at, 'acked', 'surfaced')
        FROM units WHERE id = new.sender AND host NOTNULL;
    END""",
    "CREATE TABLE settings (name TEXT PRIMARY KEY, value) WITHOUT ROWID",
)

# For a hub that may only be read.
UNTIL_UPGRADED = (
    "CREATE TEMP VIEW texts AS SELECT seq, body, NULL AS long_body, NULL AS chars FROM bodies",
    "CREATE TEMP VIEW long_bodies AS SELECT NULL AS id WHERE FALSE",
)
