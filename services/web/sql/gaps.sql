-- A gap that lost nothing is an outage whose posts the feed sent again.
SELECT
    epoch(started_at) / 60 AS since, epoch(ended_at) / 60 AS until, reason,
    coalesce(lost, 0) AS lost
FROM gaps
WHERE lost IS DISTINCT FROM 0 AND ended_at >= {since} AND started_at < {until}
ORDER BY started_at
