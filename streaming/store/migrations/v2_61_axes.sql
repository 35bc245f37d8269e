ALTER TABLE internal.posts ADD COLUMN profile BLOB;
ALTER TABLE internal.posts ADD COLUMN axis_standing BLOB;
ALTER TABLE internal.citizens ADD COLUMN profile BLOB;
ALTER TABLE internal.citizens ADD COLUMN party SMALLINT;
ALTER TABLE internal.citizens ADD COLUMN party_chances FLOAT[];
ALTER TABLE internal.citizens ADD COLUMN party_votes FLOAT[];
ALTER TABLE internal.citizens ADD COLUMN axes FLOAT[];
ALTER TABLE internal.citizens ADD COLUMN axes_se FLOAT[];
ALTER TABLE internal.citizens ADD COLUMN axes_reliability FLOAT[];
ALTER TABLE internal.sealed ADD COLUMN axis VARCHAR;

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
