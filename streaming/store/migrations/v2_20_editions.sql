-- Earlier posts left no terms to rescore, so the lexicon stays as it is.
INSERT INTO internal.facts VALUES ('frozen', 'true');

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

CREATE TABLE internal.files (name VARCHAR NOT NULL, piece BLOB NOT NULL USING COMPRESSION uncompressed);

CREATE TABLE internal.blocks (
    kind VARCHAR NOT NULL, first BIGINT NOT NULL, last BIGINT NOT NULL, piece BLOB NOT NULL
);
CREATE TABLE internal.stale (serial BIGINT NOT NULL);

ALTER TABLE internal.posts ADD COLUMN model_terms INTEGER;
ALTER TABLE internal.posts ADD COLUMN copied BOOLEAN NOT NULL DEFAULT false;
ALTER TABLE internal.posts ADD COLUMN standing FLOAT;
ALTER TABLE internal.minutes ADD COLUMN copies INTEGER NOT NULL DEFAULT 0;
ALTER TABLE internal.sealed ADD COLUMN sum_lean DOUBLE;
ALTER TABLE internal.sealed ADD COLUMN sum_lean_lean DOUBLE;
ALTER TABLE internal.sealed ADD COLUMN sum_posts_lean DOUBLE;
ALTER TABLE internal.sealed ADD COLUMN sum_posts_lean_lean DOUBLE;
ALTER TABLE internal.politicians ADD COLUMN listed BOOLEAN DEFAULT true;
