"""The hub's tables, and how they grow. Instants are milliseconds since the epoch.

Watchers, hooks and links of an older version keep running on an upgraded hub. So the schema grows
only by `ADDITIONS`, which those can ignore, and the hub counts how many it has had. An addition that
was released is never edited. It adds tables, indexes, triggers, and columns that have a default; it
gives no old column a new meaning, and a unit no new status. What must stay true whichever version
writes is kept by a trigger. A table may give way to a view that older versions can use just as they
used the table. An addition is one transaction, so its work must not grow with the mail.

`FORMAT` is SQLite's `user_version`. Every version refuses a hub with a higher one than its own, so it
rises only for a change that older processes must not meet.
"""

FORMAT = 1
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

_OPENS_THREAD = "NOT EXISTS (SELECT 1 FROM messages AS other WHERE thread = {0}.thread AND seq < {0}.seq)"
# Where a unit's last 500 messages of one direction begin. An upgrade looks no further back.
_RECENT = "coalesce((SELECT seq FROM messages WHERE {} = units.id ORDER BY seq DESC LIMIT 1 OFFSET 500), 0)"

_WHAT_IS_OWED = (
    "ALTER TABLE units ADD COLUMN home TEXT",
    "ALTER TABLE units ADD COLUMN owed_thread TEXT",
    "ALTER TABLE units ADD COLUMN untold_exit INTEGER NOT NULL DEFAULT 0",
    "ALTER TABLE units ADD COLUMN told_at INTEGER",
    "ALTER TABLE units ADD COLUMN told_idle_seq INTEGER NOT NULL DEFAULT 0",
    # A unit owes a reply to its brief, and after that to the last thread that its spawner opened.
    # Any message to the spawner is that reply.
    f"""CREATE TRIGGER replies_owed AFTER INSERT ON messages BEGIN
        UPDATE units SET owed_thread = NULL
        WHERE id = new.sender AND report_to = new.recipient AND owed_thread NOTNULL;
        UPDATE units SET owed_thread = new.thread
        WHERE id = new.recipient AND report_to NOTNULL AND (
            new.kind = 'brief' OR report_to = new.sender AND NOT new.quiet
            AND coalesce(owed_thread != units.thread, 1) AND {_OPENS_THREAD.format("new")});
    END""",
    f"""UPDATE units SET owed_thread = (
        SELECT thread FROM messages AS task WHERE recipient = units.id
        AND seq > max({_RECENT.format("recipient")}, coalesce((
            SELECT max(seq) FROM messages
            WHERE sender = units.id AND seq > {_RECENT.format("sender")} AND +recipient = units.report_to
        ), {_RECENT.format("sender")}))
        AND (kind = 'brief' OR +sender = units.report_to AND NOT quiet AND {_OPENS_THREAD.format("task")})
        ORDER BY kind, seq DESC LIMIT 1
    ) WHERE report_to NOTNULL AND status != 'closed'""",
)

_SURER_WAKES = (
    "ALTER TABLE units ADD COLUMN continued INTEGER NOT NULL DEFAULT 0",
    "ALTER TABLE units ADD COLUMN told_unwoken_seq INTEGER NOT NULL DEFAULT 0",
    # Rows of the outbox that NATS has taken, and that their host has not yet confirmed.
    """CREATE TABLE unconfirmed (
        number INTEGER PRIMARY KEY, host TEXT NOT NULL, message INTEGER NOT NULL, receipt TEXT
    )""",
    "CREATE INDEX unconfirmed_by_host ON unconfirmed (host, number)",
)

# A long body is stored once however many get it, under the `seq` of its first message; the others follow
# that one directly. Its rows in `texts` hold only its beginning and its length, which is all that a list
# needs. `bodies` still gives and takes whole bodies.
_LONG_BODIES = (
    "DROP TRIGGER IF EXISTS search_forgets",
    "ALTER TABLE bodies RENAME TO texts",
    "ALTER TABLE texts ADD COLUMN long_body INTEGER",
    "ALTER TABLE texts ADD COLUMN chars INTEGER",
    "CREATE TABLE long_bodies (id INTEGER PRIMARY KEY, whole TEXT NOT NULL)",
    """CREATE VIEW bodies AS
       SELECT seq, coalesce((SELECT whole FROM long_bodies WHERE id = long_body), body) AS body FROM texts""",
    """CREATE TRIGGER bodies_insert INSTEAD OF INSERT ON bodies BEGIN
        INSERT INTO texts (seq, body) VALUES (new.seq, new.body);
    END""",
    # 0.1.0's search makes a trigger of this name unless there is one, and could not make it on a view.
    """CREATE TRIGGER search_forgets INSTEAD OF DELETE ON bodies BEGIN
        DELETE FROM texts WHERE seq = old.seq;
    END""",
    """CREATE TRIGGER last_copy AFTER DELETE ON texts WHEN old.long_body BEGIN
        DELETE FROM long_bodies WHERE id = old.long_body
        AND id IS NOT (SELECT long_body FROM texts WHERE seq >= old.long_body ORDER BY seq LIMIT 1);
    END""",
)
# For a hub that may only be read.
UNTIL_UPGRADED = (
    "CREATE TEMP VIEW texts AS SELECT seq, body, NULL AS long_body, NULL AS chars FROM bodies",
    "CREATE TEMP VIEW long_bodies AS SELECT NULL AS id WHERE FALSE",
)

_SETUP = (
    "ALTER TABLE units ADD COLUMN port INTEGER",
    "ALTER TABLE units ADD COLUMN setup_due INTEGER NOT NULL DEFAULT 0",
    "ALTER TABLE units ADD COLUMN setup_process TEXT",
    "ALTER TABLE units ADD COLUMN started_at INTEGER",
    "CREATE INDEX units_by_port ON units (port) WHERE port NOTNULL AND status != 'closed'",
)

# The columns are explained at approvals.record.Approval and units.record.Unit.
_APPROVALS = (
    """CREATE TABLE approvals (
        id TEXT PRIMARY KEY,
        unit TEXT NOT NULL,
        kind TEXT NOT NULL,
        tool TEXT NOT NULL,
        cwd TEXT,
        session TEXT,
        subagent TEXT,
        state TEXT NOT NULL,
        reason TEXT,
        asked_at INTEGER NOT NULL,
        expires_at INTEGER,
        ended_at INTEGER,
        listener TEXT,
        message TEXT,
        in_pane INTEGER NOT NULL,
        input TEXT NOT NULL
    )""",
    "CREATE INDEX approvals_by_unit ON approvals (unit, ended_at)",
    "CREATE INDEX approvals_by_end ON approvals (ended_at)",
    """CREATE TRIGGER approvals_go_with_unit AFTER DELETE ON units BEGIN
        DELETE FROM approvals WHERE unit = old.id;
    END""",
    "ALTER TABLE units ADD COLUMN asking INTEGER NOT NULL DEFAULT 0",
    "ALTER TABLE units ADD COLUMN after_asking TEXT",
    "ALTER TABLE units ADD COLUMN denials INTEGER NOT NULL DEFAULT 0",
)

# A session that someone starts by hand clears a unit's recipe. Its limits must still hold at a resume.
_FORMER_ACCESS = (
    "ALTER TABLE units ADD COLUMN former_recipe TEXT",
    """CREATE TRIGGER access_kept AFTER UPDATE OF recipe ON units
       WHEN new.recipe ISNULL AND instr(old.recipe, '"access": {') BEGIN
        UPDATE units SET former_recipe = old.recipe WHERE id = new.id;
    END""",
)

_TROUBLE = (
    "ALTER TABLE units ADD COLUMN transcript TEXT",
    "ALTER TABLE units ADD COLUMN trouble TEXT",
)

# The columns are explained at mail.notices and notifier.queue. Both tables name messages by id.
_THE_OWNER = (
    "CREATE TABLE notices (unit TEXT, topic TEXT, message TEXT NOT NULL, once TEXT, folder TEXT, escalates)",
    "CREATE INDEX notices_by_unit ON notices (unit, topic)",
    "CREATE INDEX notices_by_message ON notices (message)",
    "CREATE INDEX notices_escalating ON notices (escalates) WHERE escalates",
    """CREATE TABLE to_notify (
        message TEXT PRIMARY KEY, queued_at, failures DEFAULT 0, retry_at DEFAULT 0, error, process
    )""",
    """CREATE TRIGGER mail_to_notify AFTER INSERT ON messages WHEN NOT new.quiet BEGIN
        INSERT OR IGNORE INTO to_notify (message, queued_at) SELECT new.id, strftime('%s', 'now') * 1000
        FROM units WHERE id = new.recipient AND status = 'standing' AND host ISNULL;
    END""",
)
_BACKGROUND = ("ALTER TABLE units ADD COLUMN background TEXT",)

_RECOVERY = (
    "ALTER TABLE units ADD COLUMN odd_failure TEXT",
    "ALTER TABLE units ADD COLUMN recovered_at INTEGER NOT NULL DEFAULT 0",
)

# See units.usage. The trigger remembers the transcript of a session that is cleared before it is read.
_USAGE = (
    "ALTER TABLE units ADD COLUMN usage TEXT",
    """CREATE TABLE transcripts (
        unit TEXT NOT NULL, path TEXT NOT NULL, harness TEXT, place TEXT NOT NULL, PRIMARY KEY (unit, path)
    ) WITHOUT ROWID""",
    """CREATE TABLE uses (
        unit TEXT NOT NULL,
        key TEXT NOT NULL UNIQUE,
        input INTEGER,
        cached INTEGER,
        output INTEGER,
        cost REAL,
        PRIMARY KEY (unit, key)
    ) WITHOUT ROWID""",
    """CREATE TRIGGER transcript_named AFTER UPDATE OF transcript ON units WHEN new.transcript NOTNULL BEGIN
        INSERT OR IGNORE INTO transcripts VALUES (new.id, new.transcript, new.harness, '{}');
    END""",
    """CREATE TRIGGER usage_goes_with_unit AFTER DELETE ON units BEGIN
        DELETE FROM transcripts WHERE unit = old.id;
        DELETE FROM uses WHERE unit = old.id;
    END""",
)

_LIMITS = (
    "ALTER TABLE units ADD COLUMN deadline INTEGER",
    "ALTER TABLE units ADD COLUMN time_used INTEGER NOT NULL DEFAULT 0",
    "ALTER TABLE units ADD COLUMN counted_at INTEGER",
    "ALTER TABLE units ADD COLUMN exit_cause TEXT",
    "ALTER TABLE units ADD COLUMN mux_process TEXT",
)

# The columns are explained at landing.record.Landing.
_LANDINGS = (
    """CREATE TABLE landings (
        seq INTEGER PRIMARY KEY,
        id TEXT NOT NULL UNIQUE,
        repo TEXT NOT NULL,
        onto TEXT NOT NULL,
        source TEXT NOT NULL,
        "commit" TEXT NOT NULL,
        checks TEXT NOT NULL,
        message TEXT NOT NULL,
        own_check TEXT,
        squash INTEGER NOT NULL,
        protect TEXT NOT NULL,
        author TEXT,
        submitter TEXT,
        quiet INTEGER NOT NULL,
        state TEXT NOT NULL,
        submitted_at INTEGER NOT NULL,
        state_at INTEGER NOT NULL,
        cause TEXT,
        why TEXT,
        flaky INTEGER NOT NULL,
        held_at TEXT,
        held_as TEXT,
        home TEXT,
        landed_as TEXT,
        paths TEXT NOT NULL,
        log TEXT
    )""",
    "CREATE INDEX landings_open ON landings (repo, onto, seq) WHERE state IN ('queued', 'checking', 'held')",
    "CREATE INDEX landings_by_repo ON landings (repo, seq)",
    "CREATE INDEX landings_by_author ON landings (author) WHERE author NOTNULL",
)

# The columns are explained in tasks.record.
_TASKS = (
    """CREATE TABLE plans (
        id TEXT PRIMARY KEY,
        repo TEXT NOT NULL,
        name TEXT NOT NULL,
        onto TEXT NOT NULL,
        base TEXT NOT NULL,
        "check" TEXT,
        setup TEXT,
        timeout REAL NOT NULL,
        protect TEXT NOT NULL,
        squash INTEGER NOT NULL,
        made_by TEXT,
        owner TEXT,
        created_at INTEGER NOT NULL,
        written TEXT NOT NULL DEFAULT '{}',
        home TEXT,
        UNIQUE (repo, name)
    )""",
    """CREATE TABLE tasks (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        plan TEXT NOT NULL,
        key TEXT NOT NULL,
        state TEXT NOT NULL,
        state_at INTEGER NOT NULL,
        attempts INTEGER NOT NULL DEFAULT 0,
        last_attempt INTEGER NOT NULL,
        attempt INTEGER,
        unit TEXT,
        why TEXT,
        "commit" TEXT,
        branch TEXT,
        summary TEXT,
        note TEXT,
        spec TEXT NOT NULL,
        UNIQUE (plan, key)
    )""",
    "CREATE INDEX tasks_by_plan ON tasks (plan)",
    "CREATE INDEX tasks_by_state ON tasks (plan, state)",
    "CREATE INDEX tasks_by_unit ON tasks (unit) WHERE unit NOTNULL",
    """CREATE TABLE task_needs (
        task INTEGER NOT NULL, needs INTEGER NOT NULL, PRIMARY KEY (task, needs)
    ) WITHOUT ROWID""",
    "CREATE INDEX task_needs_by_need ON task_needs (needs)",
    """CREATE TABLE attempts (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        task INTEGER NOT NULL,
        number INTEGER NOT NULL,
        unit TEXT,
        base TEXT NOT NULL,
        started_at INTEGER NOT NULL,
        claimant TEXT,
        reminded_at INTEGER,
        landing TEXT,
        held_at INTEGER,
        ended_at INTEGER,
        outcome TEXT,
        why TEXT,
        detail TEXT
    )""",
    "CREATE INDEX attempts_by_task ON attempts (task)",
    "CREATE INDEX attempts_by_unit ON attempts (unit) WHERE unit NOTNULL",
    """CREATE TABLE task_events (
        seq INTEGER PRIMARY KEY, plan TEXT NOT NULL, task INTEGER, at INTEGER NOT NULL,
        event TEXT NOT NULL, why TEXT
    )""",
    "ALTER TABLE units ADD COLUMN plan TEXT",
    "CREATE INDEX units_by_plan ON units (plan, status) WHERE plan NOTNULL",
    "CREATE INDEX task_events_by_plan ON task_events (plan)",
    "CREATE INDEX task_events_by_task ON task_events (task) WHERE task NOTNULL",
)

ADDITIONS: tuple[tuple[str, ...], ...] = (
    _WHAT_IS_OWED,
    _SURER_WAKES,
    _LONG_BODIES,
    _SETUP,
    _APPROVALS,
    _FORMER_ACCESS,
    _TROUBLE,
    _THE_OWNER,
    _BACKGROUND,
    _RECOVERY,
    _USAGE,
    _LIMITS,
    _LANDINGS,
    _TASKS,
)
