-- docs/alerts.md describes the columns.

CREATE OR REPLACE VIEW alerts AS
SELECT alerts.*, heirs.topic_label AS merged_into_label
FROM internal.alerts
LEFT JOIN merged_topics USING (topic)
LEFT JOIN internal.named_topics AS heirs ON heirs.topic = merged_topics.merged_into
ORDER BY fired_at, rule, alerts.topic;

CREATE OR REPLACE VIEW undelivered AS
SELECT destination, alert ->> 'id' AS id, alert ->> 'state' AS state, alert ->> 'title' AS title
FROM internal.outbox
ORDER BY serial;
