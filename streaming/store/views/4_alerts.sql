-- docs/alerts.md describes the columns.

CREATE OR REPLACE VIEW alerts AS FROM internal.alerts ORDER BY fired_at, rule, topic;

CREATE OR REPLACE VIEW undelivered AS
SELECT destination, alert ->> 'id' AS id, alert ->> 'state' AS state, alert ->> 'title' AS title
FROM internal.outbox
ORDER BY serial;
