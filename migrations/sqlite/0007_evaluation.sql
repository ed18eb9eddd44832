-- The language model that a workspace's editors try things with.
CREATE TABLE models (
    workspace_id INTEGER PRIMARY KEY REFERENCES workspaces (id) ON DELETE CASCADE,
    settings TEXT NOT NULL,
    -- Encrypted for this workspace and address.
    sealed_key TEXT
);

-- The calls of the last day that had any. They are apart from the model, so that removing it does not reset them.
CREATE TABLE model_calls (
    workspace_id INTEGER PRIMARY KEY REFERENCES workspaces (id) ON DELETE CASCADE,
    day INTEGER NOT NULL,
    calls INTEGER NOT NULL
);

-- Each prompt's newest run over its examples.
CREATE TABLE comparisons (
    workspace_id INTEGER NOT NULL REFERENCES workspaces (id) ON DELETE CASCADE,
    item_id INTEGER NOT NULL,
    run TEXT NOT NULL,
    subject TEXT NOT NULL,
    -- One line of JSON for each example that is done.
    results TEXT NOT NULL,
    -- NULL while it runs, empty if it came to its end, and otherwise why it did not.
    ending TEXT,
    created_at INTEGER NOT NULL,
    alive_at INTEGER NOT NULL,
    PRIMARY KEY (workspace_id, item_id)
);

CREATE TABLE suggestions (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    workspace_id INTEGER NOT NULL REFERENCES workspaces (id) ON DELETE CASCADE,
    item_id INTEGER NOT NULL,
    -- The version that the author read.
    version_id INTEGER NOT NULL,
    author TEXT NOT NULL,
    reason TEXT NOT NULL,
    -- A JSON list, which is empty if the author only gave a reason.
    texts TEXT NOT NULL,
    state TEXT NOT NULL,
    decider TEXT NOT NULL,
    comment TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    decided_at INTEGER
);

CREATE INDEX suggestions_by_state ON suggestions (workspace_id, state);

-- The uses of daily_uses again, by version, app and outcome. The fault is empty for a success.
CREATE TABLE detailed_uses (
    workspace_id INTEGER NOT NULL REFERENCES workspaces (id) ON DELETE CASCADE,
    item_id INTEGER NOT NULL,
    day INTEGER NOT NULL,
    version_id INTEGER NOT NULL,
    app TEXT NOT NULL,
    fault TEXT NOT NULL,
    uses INTEGER NOT NULL,
    PRIMARY KEY (workspace_id, item_id, day, version_id, app, fault)
);

CREATE INDEX detailed_uses_by_age ON detailed_uses (day);

-- The last day on which each caller used each item. The caller is a hash, which serves only for counting.
CREATE TABLE item_callers (
    workspace_id INTEGER NOT NULL REFERENCES workspaces (id) ON DELETE CASCADE,
    item_id INTEGER NOT NULL,
    caller TEXT NOT NULL,
    day INTEGER NOT NULL,
    PRIMARY KEY (workspace_id, item_id, caller)
);

CREATE INDEX item_callers_by_age ON item_callers (day);

-- The name that the client gave in its handshake.
ALTER TABLE mcp_sessions ADD COLUMN app TEXT NOT NULL DEFAULT '';

-- The app gets drafts in place of what is published, while its member is an editor.
ALTER TABLE consents ADD COLUMN gets_drafts BOOLEAN NOT NULL DEFAULT FALSE;
