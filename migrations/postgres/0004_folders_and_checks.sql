-- A folder belongs to the item, and no longer to a version.
ALTER TABLE items ADD COLUMN folder TEXT;

-- Postgres reads no JSON that has a NUL anywhere in it.
UPDATE items SET folder = CAST(replace(outline, E'\\u0000', E'\\u0020') AS json) ->> 'folder' FROM versions
WHERE versions.id = COALESCE(draft_id, published_id) AND outline LIKE '%"folder":%';

-- The file that an import made the item from. It is empty where that file's name was not kept.
ALTER TABLE items ADD COLUMN origin TEXT;

UPDATE items SET origin = '' WHERE bundle IS NULL AND id IN (
    SELECT item_id FROM versions WHERE note = 'Imported' OR note LIKE 'Langfuse version %'
);

-- What the last check found wrong with the items that read the source, and when the next one is due.
ALTER TABLE sources ADD COLUMN defects TEXT NOT NULL DEFAULT '[]';
ALTER TABLE sources ADD COLUMN check_due_at BIGINT NOT NULL DEFAULT 0;

CREATE INDEX sources_by_check ON sources (check_due_at);
