-- Those that fired in the period, and earlier ones that lasted into it.
SELECT alerts.* REPLACE (coalesce(merged_into, topic) AS topic)
FROM alerts
LEFT JOIN merged_topics USING (topic)
WHERE fired_at <= {until} AND (fired_at >= {since} OR coalesce(resolved_at > {since}, state = 'firing'))
ORDER BY fired_at DESC, id
LIMIT 500
