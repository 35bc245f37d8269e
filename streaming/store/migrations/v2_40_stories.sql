ALTER TABLE internal.snapshots ADD COLUMN size BIGINT;
