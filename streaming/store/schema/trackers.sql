-- Saved searches. Their numbers are below -1, and stand where a topic's would in `internal.sealed`.
-- A number is never used again, and a changed query gets a new one.
CREATE TABLE internal.trackers (
    tracker INTEGER NOT NULL,
    name VARCHAR NOT NULL,
    query VARCHAR NOT NULL,
    reading VARCHAR NOT NULL,
    accounts JSON NOT NULL,          -- the politician behind each account in the query
    tracker_group VARCHAR,
    began TIMESTAMPTZ,               -- the minute from which it is whole; null for the beginning
    configured BOOLEAN NOT NULL      -- it comes from the settings
);

-- As `internal.minutes`, for each tracker's posts.
CREATE TABLE internal.tracker_minutes (
    commit INTEGER NOT NULL USING COMPRESSION rle,
    tracker INTEGER NOT NULL USING COMPRESSION rle,
    minute TIMESTAMPTZ NOT NULL USING COMPRESSION rle,
    role TINYINT NOT NULL USING COMPRESSION rle,
    platform INTEGER NOT NULL USING COMPRESSION rle,
    posts INTEGER NOT NULL USING COMPRESSION uncompressed,
    covered INTEGER NOT NULL USING COMPRESSION uncompressed,
    copies INTEGER NOT NULL USING COMPRESSION rle,
    foreign_posts INTEGER NOT NULL USING COMPRESSION rle,
    words INTEGER NOT NULL USING COMPRESSION uncompressed,
    terms INTEGER NOT NULL USING COMPRESSION uncompressed
);
