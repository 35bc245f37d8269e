ALTER TABLE internal.alerts ADD COLUMN notification VARCHAR;
UPDATE internal.alerts SET notification = id;
