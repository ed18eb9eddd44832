-- Documents of this revision and later ones may be missing from the search index.
ALTER TABLE workspaces ADD COLUMN unindexed_since BIGINT;

CREATE INDEX mcp_sessions_by_caller ON mcp_sessions (workspace_id, caller, expires_at);
CREATE INDEX mcp_sessions_by_age ON mcp_sessions (workspace_id, expires_at);

-- Whose sessions it counts among. 0 stands for nobody who is signed in, and a session from before counts for none.
ALTER TABLE web_sessions ADD COLUMN user_id BIGINT;
CREATE INDEX web_sessions_by_user ON web_sessions (user_id, expires_at);
