-- What a run was started with, and how far it has got.

CREATE TABLE internal.facts (name VARCHAR NOT NULL, value JSON NOT NULL);

CREATE TABLE internal.positions (source VARCHAR NOT NULL, cursor VARCHAR NOT NULL);

CREATE TABLE internal.rejects (
    rejected_at TIMESTAMPTZ NOT NULL,
    reason VARCHAR NOT NULL,
    place VARCHAR NOT NULL,
    content VARCHAR
);

CREATE TABLE internal.gaps (
    source VARCHAR NOT NULL,
    reason VARCHAR NOT NULL,
    started_at TIMESTAMPTZ NOT NULL,
    ended_at TIMESTAMPTZ NOT NULL,
    lost BIGINT
);

CREATE TABLE internal.politicians (
    politician INTEGER NOT NULL,
    author VARCHAR NOT NULL,
    party VARCHAR,
    ideology DOUBLE,
    se DOUBLE,
    network DOUBLE,
    listed BOOLEAN NOT NULL          -- or else dropped by an update
);

-- Only the parties that guide the axis have a position.
CREATE TABLE internal.parties (party SMALLINT NOT NULL, name VARCHAR NOT NULL, position DOUBLE);

CREATE TABLE internal.platforms (platform INTEGER NOT NULL, name VARCHAR);

CREATE TABLE internal.topics (
    topic INTEGER NOT NULL,
    current INTEGER NOT NULL,        -- itself, or the topic at the end of its merges
    label VARCHAR NOT NULL,
    known BOOLEAN NOT NULL,
    born_at TIMESTAMPTZ,
    top_words VARCHAR NOT NULL,
    retired BOOLEAN NOT NULL,
    merged_into INTEGER,             -- the next topic on the way to `current`
    merged_at TIMESTAMPTZ,
    hidden BOOLEAN DEFAULT false,    -- these three follow from the edits: see store/edits.py
    joined INTEGER,                  -- the topic that an editor merged it into
    joined_at TIMESTAMPTZ
);

-- From a checked sample: each post `given` an area, or none (-1), counts `weight` towards `area`.
CREATE TABLE internal.corrections (area INTEGER NOT NULL, given INTEGER NOT NULL, weight DOUBLE NOT NULL);

CREATE TABLE internal.edits (
    edit INTEGER NOT NULL,
    made_at TIMESTAMPTZ,
    stream_time TIMESTAMPTZ,         -- how far the stream had got
    action VARCHAR NOT NULL,         -- rename, merge or hide
    topic INTEGER NOT NULL,
    other INTEGER,                   -- what it was merged into
    label VARCHAR,
    undone BOOLEAN NOT NULL
);

-- The arrays of the topic sampler and of the spellings: see streaming/store/snapshots.py.
CREATE TABLE internal.snapshots (
    commit INTEGER NOT NULL,
    name VARCHAR NOT NULL,
    cells BLOB USING COMPRESSION uncompressed,
    data BLOB NOT NULL USING COMPRESSION uncompressed,
    size BIGINT                      -- of `data`, before it was compressed and sealed
);

-- docs/database.md describes the columns.
CREATE TABLE internal.editions (
    edition INTEGER NOT NULL,
    fingerprint VARCHAR NOT NULL,
    began_at TIMESTAMPTZ,
    posts BIGINT NOT NULL,
    citizens BIGINT NOT NULL,
    terms BIGINT NOT NULL,
    new_terms BIGINT,
    to_left VARCHAR[],
    to_right VARCHAR[],
    moved DOUBLE,
    changed_side DOUBLE,
    agreement DOUBLE NOT NULL,
    post_agreement DOUBLE
);

-- The `model`, and the `edition` in force, each in many pieces.
CREATE TABLE internal.files (name VARCHAR NOT NULL, piece BLOB NOT NULL USING COMPRESSION uncompressed);

-- Posts that have no row, while they are within the duplicate horizon, and deleted accounts for
-- good (`serial` is null). See streaming/deletions.py.
CREATE TABLE internal.tombstones (
    key UBIGINT NOT NULL USING COMPRESSION uncompressed,
    revision BIGINT USING COMPRESSION rle,
    serial BIGINT
);

-- Keys that stand for a post's first copy: see streaming/store/aliases.py.
CREATE TABLE internal.aliases (alias UBIGINT NOT NULL, key UBIGINT NOT NULL, serial BIGINT NOT NULL);

-- Removed posts that Kafka's `scores` topic has yet to hear of.
CREATE TABLE internal.retractions (key UBIGINT NOT NULL);
