SELECT
    internal.minute_number(start) AS start,
    coalesce(topic, -1) AS topic,
    coalesce(sum(posts) FILTER (role <> 'politician'), 0)::BIGINT AS citizens,
    coalesce(sum(posts) FILTER (role = 'politician'), 0)::BIGINT AS politicians,
    sum(covered)::BIGINT AS covered
FROM volume('{minutes} minutes', {since}, {until})
GROUP BY ALL
