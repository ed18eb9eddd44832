-- The libraries that a workspace follows. Of two with an item of one name, the one with the lower id wins.
CREATE TABLE follows (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    workspace_id INTEGER NOT NULL REFERENCES workspaces (id) ON DELETE CASCADE,
    library_id INTEGER NOT NULL REFERENCES workspaces (id),
    -- Both are JSON. No collections means the whole library.
    collections TEXT NOT NULL,
    attributes TEXT NOT NULL,
    UNIQUE (workspace_id, library_id)
);

CREATE INDEX follows_by_library ON follows (library_id);

-- What a follower's editors have decided about a library's item. It outlasts the following.
CREATE TABLE library_choices (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    workspace_id INTEGER NOT NULL REFERENCES workspaces (id) ON DELETE CASCADE,
    -- NULL in a restored workspace, until it follows a library that has an item of these names.
    item_id INTEGER,
    library TEXT NOT NULL,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    hidden BOOLEAN NOT NULL,
    collections TEXT NOT NULL,
    -- The follower's own copy, and the version of the original that its editors saw last.
    copy_id INTEGER,
    copied_version_id INTEGER,
    UNIQUE (workspace_id, item_id)
);

-- The record of calls. A row for each call would cost more than answering it does.
CREATE TABLE call_batches (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    workspace_id INTEGER NOT NULL REFERENCES workspaces (id) ON DELETE CASCADE,
    first_at INTEGER NOT NULL,
    last_at INTEGER NOT NULL,
    calls INTEGER NOT NULL,
    -- It is one call of a tool that writes, which no cap removes.
    writes BOOLEAN NOT NULL,
    -- One line of JSON for each call, oldest first.
    lines TEXT NOT NULL
);

CREATE INDEX call_batches_by_workspace ON call_batches (workspace_id, id, writes, calls);
CREATE INDEX call_batches_by_age ON call_batches (writes, last_at);

CREATE TABLE dropped_calls (
    workspace_id INTEGER NOT NULL REFERENCES workspaces (id) ON DELETE CASCADE,
    day INTEGER NOT NULL,
    calls INTEGER NOT NULL,
    PRIMARY KEY (workspace_id, day)
);

-- The next three tables are for billing. They go by the workspace's name, and so outlive it.
CREATE TABLE billed_uses (
    workspace TEXT NOT NULL,
    day INTEGER NOT NULL,
    -- It is below 0 for a built-in tool.
    item_id INTEGER NOT NULL,
    uses INTEGER NOT NULL,
    errors INTEGER NOT NULL,
    PRIMARY KEY (workspace, day, item_id)
);

CREATE INDEX billed_uses_by_age ON billed_uses (day);

INSERT INTO billed_uses SELECT name, day, item_id, uses, errors FROM daily_uses JOIN workspaces ON id = workspace_id;

-- The caller is a hash, which serves only for counting.
CREATE TABLE billed_callers (
    workspace TEXT NOT NULL,
    day INTEGER NOT NULL,
    caller TEXT NOT NULL,
    is_person BOOLEAN NOT NULL,
    PRIMARY KEY (workspace, day, caller)
);

CREATE INDEX billed_callers_by_age ON billed_callers (day);

-- A day has a row only if the workspace changed. Its last size holds until the next row.
CREATE TABLE billed_storage (
    workspace TEXT NOT NULL,
    day INTEGER NOT NULL,
    last_bytes INTEGER NOT NULL,
    peak_bytes INTEGER NOT NULL,
    revision INTEGER NOT NULL,
    PRIMARY KEY (workspace, day)
);

-- A workspace's own OpenID provider.
CREATE TABLE company_providers (
    workspace_id INTEGER PRIMARY KEY REFERENCES workspaces (id) ON DELETE CASCADE,
    issuer TEXT NOT NULL,
    -- No other way of signing in opens the workspace.
    is_required BOOLEAN NOT NULL,
    settings TEXT NOT NULL,
    -- Encrypted for this workspace and issuer.
    sealed_secret TEXT
);

CREATE INDEX company_providers_by_issuer ON company_providers (issuer);

-- A password hash that was made under another installation's key. The next sign-in replaces it.
CREATE TABLE moved_passwords (
    user_id INTEGER PRIMARY KEY REFERENCES users (id) ON DELETE CASCADE,
    hash TEXT NOT NULL
);
