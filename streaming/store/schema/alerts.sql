-- See schemas/alerts.py.
CREATE TABLE internal.alerts (
    id VARCHAR NOT NULL,
    rule VARCHAR NOT NULL,
    kind VARCHAR NOT NULL,
    state VARCHAR NOT NULL,
    started_at TIMESTAMPTZ NOT NULL,
    fired_at TIMESTAMPTZ NOT NULL,
    resolved_at TIMESTAMPTZ,
    topic INTEGER,
    topic_label VARCHAR,
    value DOUBLE NOT NULL,
    baseline DOUBLE NOT NULL,
    authors BIGINT NOT NULL,
    terms VARCHAR[] NOT NULL,
    title VARCHAR NOT NULL,
    message VARCHAR NOT NULL,
    tracker VARCHAR,
    notification VARCHAR,
    edition INTEGER,
    speakers VARCHAR
);

-- Notifications that a destination has not yet accepted. It is named by kind and place, not by URL.
CREATE TABLE internal.outbox (
    serial BIGINT NOT NULL,
    destination VARCHAR NOT NULL,
    alert JSON NOT NULL
);

-- What the rules saw, if the posts' rows will not last. See streaming/results/cells.py.
CREATE TABLE internal.measures (
    minutes INTEGER NOT NULL,        -- the windows' width
    cells BLOB NOT NULL,
    columns TINYINT NOT NULL,        -- of the cells
    baseline_for BIGINT,             -- a window, if they were measured again for it
    edition INTEGER                  -- under which that was done
);

-- The rules' state and their baseline; the highest `commit` counts. See streaming/alerts/judge.py.
CREATE TABLE internal.judge (
    commit INTEGER NOT NULL, state BLOB NOT NULL, cells BLOB NOT NULL, columns TINYINT NOT NULL
);
