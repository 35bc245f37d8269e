ALTER TABLE internal.alerts ADD COLUMN edition INTEGER;
ALTER TABLE internal.alerts ADD COLUMN speakers VARCHAR;
ALTER TABLE internal.judge ADD COLUMN columns TINYINT NOT NULL DEFAULT 8;
ALTER TABLE internal.measures ADD COLUMN columns TINYINT NOT NULL DEFAULT 8;
ALTER TABLE internal.measures ADD COLUMN baseline_for BIGINT;
ALTER TABLE internal.measures ADD COLUMN edition INTEGER;
