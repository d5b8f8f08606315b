"""The schema, as the steps that build it. A released step never changes: add another."""

MIGRATIONS = (
    """
    CREATE TABLE seen (key TEXT PRIMARY KEY, at REAL NOT NULL) WITHOUT ROWID;

    CREATE TABLE tasks (
        id TEXT PRIMARY KEY,
        room TEXT NOT NULL,
        body TEXT NOT NULL,
        used_at REAL NOT NULL,
        tidied INTEGER NOT NULL DEFAULT 0
    );
    CREATE INDEX tasks_by_room ON tasks (room, used_at);

    CREATE TABLE requests (
        number INTEGER PRIMARY KEY,
        id TEXT NOT NULL UNIQUE,
        task TEXT NOT NULL REFERENCES tasks ON DELETE CASCADE,
        state TEXT NOT NULL CHECK (state IN ('queued', 'running', 'interrupted', 'done')),
        body TEXT NOT NULL,
        answer TEXT NOT NULL DEFAULT '',
        at REAL NOT NULL
    );
    CREATE INDEX requests_by_task ON requests (task, number);
    CREATE INDEX requests_open ON requests (state, task) WHERE state <> 'done';

    CREATE TABLE bindings (
        scope TEXT PRIMARY KEY,
        task TEXT REFERENCES tasks ON DELETE CASCADE,
        at REAL NOT NULL
    ) WITHOUT ROWID;
    CREATE INDEX bindings_by_task ON bindings (task);

    CREATE TABLE outbox (
        number INTEGER PRIMARY KEY,
        id TEXT NOT NULL UNIQUE,
        chat TEXT NOT NULL,
        body TEXT NOT NULL,
        file BLOB,
        sent INTEGER NOT NULL DEFAULT 0,
        at REAL NOT NULL
    );

    CREATE TABLE schedules (
        id TEXT PRIMARY KEY,
        task TEXT NOT NULL REFERENCES tasks,
        due REAL NOT NULL,
        body TEXT NOT NULL
    );

    CREATE TABLE people (
        chat TEXT NOT NULL,
        user_id TEXT NOT NULL,
        name TEXT NOT NULL,
        role TEXT NOT NULL CHECK (role IN ('sender', 'approver')),
        PRIMARY KEY (chat, user_id)
    );

    CREATE TABLE pairing_codes (
        digest TEXT PRIMARY KEY,
        role TEXT NOT NULL,
        chat TEXT,
        expires_at REAL NOT NULL,
        guesses_left INTEGER NOT NULL
    );

    CREATE TABLE usage (
        day TEXT NOT NULL,
        account TEXT NOT NULL,
        turns INTEGER NOT NULL,
        tokens INTEGER NOT NULL,
        cost_usd REAL NOT NULL,
        PRIMARY KEY (day, account)
    ) WITHOUT ROWID;

    CREATE TABLE notes (name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;
    """,
    """
    CREATE TABLE grants (
        task TEXT NOT NULL REFERENCES tasks ON DELETE CASCADE,
        holder TEXT NOT NULL,
        given_by TEXT NOT NULL,
        prefix TEXT NOT NULL,
        body TEXT NOT NULL
    );

    CREATE TABLE made_files (
        task TEXT NOT NULL REFERENCES tasks ON DELETE CASCADE,
        path BLOB NOT NULL,
        PRIMARY KEY (task, path)
    ) WITHOUT ROWID;
    """,
    """
    CREATE TABLE checks (
        task TEXT PRIMARY KEY REFERENCES tasks ON DELETE CASCADE,
        body TEXT NOT NULL
    ) WITHOUT ROWID;
    """,
    """
    CREATE TABLE pull_requests (
        task TEXT PRIMARY KEY REFERENCES tasks ON DELETE CASCADE,
        done INTEGER NOT NULL,
        body TEXT NOT NULL
    );

    CREATE TABLE pull_request_news (
        number INTEGER PRIMARY KEY,
        task TEXT NOT NULL REFERENCES pull_requests ON DELETE CASCADE,
        key TEXT NOT NULL,
        quote TEXT,
        heard INTEGER NOT NULL DEFAULT 0,
        UNIQUE (task, key)
    );
    """,
    """
    CREATE TABLE events (
        task TEXT NOT NULL REFERENCES tasks ON DELETE CASCADE,
        number INTEGER NOT NULL,
        body TEXT NOT NULL,
        PRIMARY KEY (task, number)
    );

    CREATE TABLE speakers (
        task TEXT NOT NULL REFERENCES tasks ON DELETE CASCADE,
        person TEXT NOT NULL,
        room TEXT NOT NULL,
        direct INTEGER NOT NULL,
        PRIMARY KEY (task, person, room)
    ) WITHOUT ROWID;
    INSERT OR IGNORE INTO speakers SELECT
        task,
        json_extract(body, '$.member.chat') || ':' || json_extract(body, '$.member.user_id'),
        json_extract(body, '$.address.chat') || ':' || json_extract(body, '$.address.place.room'),
        json_extract(body, '$.address.place.direct')
    FROM requests WHERE json_valid(body);

    CREATE INDEX tasks_by_use ON tasks (used_at);

    CREATE TABLE devices (id TEXT PRIMARY KEY, digest TEXT NOT NULL UNIQUE, body TEXT NOT NULL);
    """,
    """
    CREATE TABLE runners (name TEXT PRIMARY KEY, body TEXT NOT NULL) WITHOUT ROWID;

    CREATE TABLE placements (
        task TEXT PRIMARY KEY REFERENCES tasks ON DELETE CASCADE,
        runner TEXT NOT NULL,
        folder TEXT NOT NULL
    ) WITHOUT ROWID;
    """,
    """
    CREATE TABLE stray_cards (digest TEXT PRIMARY KEY, body TEXT NOT NULL, at REAL NOT NULL);
    """,
)
