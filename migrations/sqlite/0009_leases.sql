-- Only a Postgres store has leases. The table is here so that both engines have one schema.
-- A node with a row here may answer without asking the store, so an edit waits until it has seen the change.
CREATE TABLE leases (
    holder BIGINT PRIMARY KEY,
    process BIGINT NOT NULL,
    -- The number of the last change that the node has read.
    seen BIGINT NOT NULL
);
