WITH dated AS (
    SELECT internal.moment(start) AS start, if({by_topic}, topic, NULL) AS topic, posts, score, error
    FROM posters
), sums AS (
    FROM internal.binned('dated')
)
FROM internal.with_sealed('sums', {minutes}, {since}, {until}, {by_topic}, {sample})
WHERE topic IS DISTINCT FROM -1  -- posts that are too short to have one
