-- Each node now keeps its search indexes in memory.
DROP TRIGGER forget_words;
DROP TABLE search_index;
ALTER TABLE workspaces DROP COLUMN unindexed_since;
