"""How the hub's tables have grown since `schema.TABLES`. Append here, and raise `schema.ADDITIONS_KNOWN`.

Watchers, hooks and links of an older version keep running on an upgraded hub. So the schema grows
only by `ADDITIONS`, which those can ignore, and the hub counts how many it has had. An addition that
was released is never edited. It adds tables, indexes, triggers, and columns that have a default; it
gives no old column a new meaning, and a unit no new status. What must stay true whichever version
writes is kept by a trigger. A table may give way to a view that older versions can use just as they
used the table. An addition is one transaction, so its work must not grow with the mail.
"""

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

_LANDED_ON = ("ALTER TABLE landings ADD COLUMN landed_on TEXT",)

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
    _LANDED_ON,
)
