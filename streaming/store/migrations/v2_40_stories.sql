ALTER TABLE internal.snapshots ADD COLUMN size BIGINT;

ALTER TABLE internal.posts ADD COLUMN excess BOOLEAN NOT NULL DEFAULT false;
ALTER TABLE internal.minutes ADD COLUMN excess INTEGER NOT NULL DEFAULT 0;

ALTER TABLE internal.topics ADD COLUMN hidden BOOLEAN DEFAULT false;
ALTER TABLE internal.topics ADD COLUMN joined INTEGER;
ALTER TABLE internal.topics ADD COLUMN joined_at TIMESTAMPTZ;

CREATE TABLE internal.edits (
    edit INTEGER NOT NULL,
    made_at TIMESTAMPTZ,
    stream_time TIMESTAMPTZ,
    action VARCHAR NOT NULL,
    topic INTEGER NOT NULL,
    other INTEGER,
    label VARCHAR,
    undone BOOLEAN NOT NULL
);
INSERT INTO internal.edits BY NAME
SELECT row_number() OVER (ORDER BY topic) AS edit, 'rename' AS action, *, false AS undone
FROM internal.labels;
DROP TABLE internal.labels;
