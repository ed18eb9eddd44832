-- Documents of this revision and later ones may be missing from the search index.
ALTER TABLE workspaces ADD COLUMN unindexed_since BIGINT;

CREATE INDEX mcp_sessions_by_caller ON mcp_sessions (workspace_id, caller, expires_at);
CREATE INDEX mcp_sessions_by_age ON mcp_sessions (workspace_id, expires_at);
