CREATE TABLE internal.trackers (
    tracker INTEGER NOT NULL,
    name VARCHAR NOT NULL,
    query VARCHAR NOT NULL,
    reading VARCHAR NOT NULL,
    accounts JSON NOT NULL,
    tracker_group VARCHAR,
    began TIMESTAMPTZ,
    configured BOOLEAN NOT NULL
);

CREATE TABLE internal.tracker_minutes (
    commit INTEGER NOT NULL,
    tracker INTEGER NOT NULL,
    minute TIMESTAMPTZ NOT NULL,
    role TINYINT NOT NULL,
    platform INTEGER NOT NULL,
    posts INTEGER NOT NULL,
    covered INTEGER NOT NULL,
    copies INTEGER NOT NULL,
    foreign_posts INTEGER NOT NULL,
    words INTEGER NOT NULL,
    terms INTEGER NOT NULL
);

CREATE TABLE internal.matches (
    tracker INTEGER NOT NULL,
    minute INTEGER NOT NULL,
    serial BIGINT NOT NULL
);

ALTER TABLE internal.alerts ADD COLUMN tracker VARCHAR;
