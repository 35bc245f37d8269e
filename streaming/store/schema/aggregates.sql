-- Sums over many posts. They outlive the posts. Rows with the same keys add up.

CREATE TABLE internal.minutes (
    commit INTEGER NOT NULL USING COMPRESSION rle,
    minute TIMESTAMPTZ NOT NULL USING COMPRESSION rle,
    topic INTEGER NOT NULL USING COMPRESSION uncompressed,
    area INTEGER NOT NULL USING COMPRESSION uncompressed,
    role TINYINT NOT NULL USING COMPRESSION rle,
    party SMALLINT NOT NULL USING COMPRESSION rle,
    platform INTEGER NOT NULL USING COMPRESSION rle,
    posts INTEGER NOT NULL USING COMPRESSION uncompressed,    -- negative for posts taken out
    covered INTEGER NOT NULL USING COMPRESSION uncompressed,  -- posts with a term of the lexicon
    foreign_posts INTEGER NOT NULL USING COMPRESSION uncompressed,
    copies INTEGER NOT NULL USING COMPRESSION uncompressed,
    excess INTEGER NOT NULL USING COMPRESSION rle,
    words INTEGER NOT NULL USING COMPRESSION uncompressed,
    terms INTEGER NOT NULL USING COMPRESSION uncompressed
);

-- What `internal.people` said of windows whose post rows have since gone.
CREATE TABLE internal.sealed (
    commit INTEGER NOT NULL,
    minutes INTEGER NOT NULL,        -- the window's width
    start TIMESTAMPTZ NOT NULL,
    topic INTEGER,                   -- null for all topics together
    axis VARCHAR,                    -- in lower case; null for left and right
    bin TINYINT,
    authors BIGINT NOT NULL,
    posts BIGINT NOT NULL,
    sum_x DOUBLE,
    sum_xx DOUBLE,
    sum_error DOUBLE,
    sum_posts_x DOUBLE,
    sum_posts_posts DOUBLE,
    sum_lean DOUBLE,                 -- these are null in windows that format 1 sealed
    sum_lean_lean DOUBLE,
    sum_posts_lean DOUBLE,
    sum_posts_lean_lean DOUBLE
);

-- Likewise for `internal.party_sums`.
CREATE TABLE internal.sealed_parties (
    commit INTEGER NOT NULL,
    minutes INTEGER NOT NULL,
    start TIMESTAMPTZ NOT NULL,
    party VARCHAR NOT NULL,
    authors BIGINT NOT NULL,
    sum_v DOUBLE,
    sum_w DOUBLE,
    sum_vv DOUBLE,
    sum_vw DOUBLE,
    sum_ww DOUBLE
);

CREATE TABLE internal.words (
    commit INTEGER NOT NULL,
    hour TIMESTAMPTZ NOT NULL,
    topic INTEGER NOT NULL,
    area INTEGER NOT NULL,
    role TINYINT NOT NULL,
    party SMALLINT NOT NULL,
    platform INTEGER NOT NULL,
    side TINYINT NOT NULL,           -- -1 left, 1 right, 0 not known
    uses BLOB NOT NULL USING COMPRESSION uncompressed  -- see streaming/store/words.py
);

CREATE TABLE internal.vocabulary (number INTEGER NOT NULL, key UBIGINT NOT NULL, word VARCHAR);

CREATE TABLE internal.ingest (
    commit INTEGER NOT NULL,
    outcome VARCHAR NOT NULL,
    reason VARCHAR NOT NULL,
    count BIGINT NOT NULL
);
