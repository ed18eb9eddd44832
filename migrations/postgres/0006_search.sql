-- Each node now keeps its search indexes in memory.
DROP TABLE search_index;
ALTER TABLE workspaces DROP COLUMN unindexed_since;
