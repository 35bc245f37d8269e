CREATE TABLE internal.aliases (alias UBIGINT NOT NULL, key UBIGINT NOT NULL, serial BIGINT NOT NULL);
CREATE TABLE internal.retractions (key UBIGINT NOT NULL);
