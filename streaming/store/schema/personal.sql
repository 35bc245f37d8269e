-- Rows about one post or one person. Under `--identities none` they exist only in memory.
-- No table has an index: rows are appended, and now and then deleted in bulk.
-- Columns name their compression, since trying each method takes longer than writing the rows.

CREATE TABLE internal.posts (
    serial BIGINT NOT NULL USING COMPRESSION uncompressed,   -- order of arrival
    key UBIGINT NOT NULL USING COMPRESSION uncompressed,     -- hash of the platform and the id
    id VARCHAR USING COMPRESSION zstd,                       -- only under `--identities keep`
    revision BIGINT NOT NULL USING COMPRESSION rle,
    author UBIGINT NOT NULL USING COMPRESSION uncompressed,
    politician INTEGER NOT NULL USING COMPRESSION rle,       -- -1 for a citizen
    role TINYINT NOT NULL USING COMPRESSION rle,             -- 0 public, 1 audience, 2 politician
    party SMALLINT NOT NULL USING COMPRESSION rle,           -- own, or of the one addressed; or -1
    platform INTEGER NOT NULL USING COMPRESSION rle,
    created_at TIMESTAMPTZ NOT NULL USING COMPRESSION rle,
    topic INTEGER NOT NULL USING COMPRESSION uncompressed,   -- before any merge; -1 for none
    area INTEGER NOT NULL USING COMPRESSION uncompressed,    -- a known topic, or -1
    probability FLOAT USING COMPRESSION uncompressed,
    profile BLOB USING COMPRESSION uncompressed,             -- see streaming/store/profiles.py
    axis_standing BLOB USING COMPRESSION uncompressed,
    language TINYINT NOT NULL USING COMPRESSION rle,         -- among the model's; -1 for another
    words INTEGER NOT NULL USING COMPRESSION uncompressed,
    model_terms INTEGER USING COMPRESSION uncompressed,      -- as `minutes` counted; or `terms`
    copied BOOLEAN NOT NULL USING COMPRESSION uncompressed,  -- others had just posted it
    excess BOOLEAN NOT NULL USING COMPRESSION uncompressed,  -- past its author's cap in salience
    -- The rest follows the edition in force.
    terms INTEGER NOT NULL USING COMPRESSION uncompressed,
    weight BIGINT NOT NULL USING COMPRESSION uncompressed,
    ideology FLOAT USING COMPRESSION uncompressed,           -- from this post's words alone
    standing FLOAT USING COMPRESSION uncompressed            -- its author's `estimate`, just after it
);

-- Posts' encrypted words, and the deleted posts that are still among them. See store/blocks.py.
CREATE TABLE internal.blocks (
    kind VARCHAR NOT NULL,
    first BIGINT NOT NULL USING COMPRESSION rle,             -- serials
    last BIGINT NOT NULL USING COMPRESSION rle,
    piece BLOB NOT NULL USING COMPRESSION uncompressed
);

CREATE TABLE internal.stale (serial BIGINT NOT NULL);

-- A log: each citizen's row with the highest `commit` counts.
CREATE TABLE internal.citizens (
    commit INTEGER NOT NULL USING COMPRESSION rle,
    author UBIGINT NOT NULL USING COMPRESSION uncompressed,
    posts INTEGER NOT NULL USING COMPRESSION uncompressed,
    terms BIGINT NOT NULL USING COMPRESSION uncompressed,
    weight BIGINT NOT NULL USING COMPRESSION uncompressed,
    links INTEGER NOT NULL USING COMPRESSION uncompressed,
    link_sum BIGINT NOT NULL USING COMPRESSION uncompressed,
    ideology DOUBLE USING COMPRESSION uncompressed,
    se DOUBLE USING COMPRESSION uncompressed,
    network DOUBLE USING COMPRESSION uncompressed,
    network_se DOUBLE USING COMPRESSION uncompressed,
    profile BLOB USING COMPRESSION uncompressed,
    party SMALLINT,                  -- the likeliest, among the fact `estimated_parties`
    party_chances FLOAT[],
    party_votes FLOAT[],
    axes FLOAT[],
    axes_se FLOAT[],
    axes_reliability FLOAT[],
    blend DOUBLE USING COMPRESSION uncompressed,
    blend_se DOUBLE USING COMPRESSION uncompressed
);

-- Only under `--identities keep`.
CREATE TABLE internal.names (author UBIGINT NOT NULL, name VARCHAR NOT NULL);

-- Follows and reposts of politicians. Any number of rows for one pair make one link.
CREATE TABLE internal.links (
    author UBIGINT NOT NULL,
    politician INTEGER NOT NULL,
    key UBIGINT,                     -- the repost, or the follow if it has an id
    revision BIGINT NOT NULL,
    follow BOOLEAN NOT NULL,
    created_at TIMESTAMPTZ,
    platform INTEGER NOT NULL
);

-- Each tracker's posts.
CREATE TABLE internal.matches (
    tracker INTEGER NOT NULL USING COMPRESSION rle,
    minute INTEGER NOT NULL USING COMPRESSION rle,           -- the post's, since 1970
    serial BIGINT NOT NULL USING COMPRESSION uncompressed
);
